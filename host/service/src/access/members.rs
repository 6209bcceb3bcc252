//! A project's members, and who may change whom.

use anyhow::{Result, ensure};
use remit_journal::did;
use remit_store::Transaction;
use remit_store::access::Seat;
use serde::Serialize;
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::custody::{keepers, within_reach};
use super::{Member, Page, Paging, Permission, Refusal, Role};
use crate::command::Command;

/// A member of a project.
#[derive(Debug, Serialize, ToSchema)]
pub struct MemberInfo {
    /// Who they are in records.
    pub did: String,
    /// Their name.
    pub name: String,
    /// Their role.
    pub role: Role,
    /// Their tier.
    pub tier: String,
    /// Who issued their first token.
    pub issuer: String,
}

impl TryFrom<Seat> for MemberInfo {
    type Error = anyhow::Error;

    fn try_from(Seat { did, name, role, tier, issuer, .. }: Seat) -> Result<Self> {
        Ok(Self { did, name, role: role.parse()?, tier, issuer })
    }
}

pub(super) fn found(seat: Option<Seat>) -> Result<Seat> {
    Ok(seat.ok_or_else(|| Refusal::not_found("member_not_found", "this project has no such member"))?)
}

/// The DID that a person's name, or a DID, means.
fn did_of(member: &str) -> String {
    let member = member.trim();
    if member.starts_with("did:") { member.into() } else { did("user", &member.to_ascii_lowercase()).to_string() }
}

impl Member {
    /// The project's members, by DID.
    pub async fn members(&self, paging: &Paging) -> Result<Page<MemberInfo>> {
        self.require(Permission::Read)?;
        let seats = self.project.seats(paging.after(), paging.fetch()?).await?;
        paging.page(seats, |member: &MemberInfo| member.did.clone())
    }

    /// Sets the role of `member`, a person's name or a DID.
    pub async fn set_role(&self, member: &str, role: Role) -> Result<MemberInfo> {
        self.command(Command::SetRole { member: did_of(member), role }).await?;
        found(self.project.seat(&did_of(member)).await?)?.try_into()
    }

    /// Sets the tier of `member`. With none, they follow the project's.
    pub async fn set_tier(&self, member: &str, tier: Option<String>) -> Result<MemberInfo> {
        self.command(Command::SetTier { member: did_of(member), tier }).await?;
        found(self.project.seat(&did_of(member)).await?)?.try_into()
    }

    /// Refuses a role above this member's own, as `system` is above everyone's.
    pub(super) fn require_rank(&self, role: Role) -> Result<()> {
        let detail = format!("the role `{role}` is above your own, `{}`", self.role);
        ensure!(role <= self.role, Refusal::forbidden("role_too_high", detail));
        Ok(())
    }

    fn has_brought_in(&self, other: &Seat) -> bool {
        self.owns_instance() || *self.did == other.did || *self.did == other.issuer
    }

    /// Refuses unless `other` is this member, below them, or an equal whom they brought in.
    fn require_charge_of(&self, other: &Seat) -> Result<()> {
        let role = other.role.parse()?;
        self.require_rank(role)?;
        let detail = format!("`{}` is your equal, and you did not bring them in", other.name);
        ensure!(self.has_brought_in(other) || role < self.role, Refusal::forbidden("not_your_member", detail));
        Ok(())
    }
}

/// Makes `did` a member who is about to get a token from `by`, or checks that one who is may get it.
pub(super) async fn admit(transaction: &mut Transaction, by: &Member, did: &str, name: &str, role: Role) -> Result<()> {
    by.require_rank(role)?;
    ensure!(
        role != Role::Removed,
        Refusal::invalid("bad_role", "a removed member can hold no token; set their role first")
    );
    // Whoever issues a token can act as its holder.
    let is_named = by.instance().config().policy.names(name);
    let detail =
        format!("the instance's policy names `{name}` as an approver, so only its owner can issue their tokens");
    ensure!(!is_named || by.owns_instance() || *by.did == *did, Refusal::forbidden("not_your_member", detail));
    let Some(seat) = transaction.seat(did).await? else {
        let (tier, own_tier) = (by.tier.clone(), transaction.seat(&by.did).await?.and_then(|issuer| issuer.own_tier));
        let (role, issuer) = (role.to_string(), by.did.to_string());
        return transaction.put_seat(&Seat { did: did.into(), name: name.into(), role, own_tier, tier, issuer }).await;
    };
    by.require_charge_of(&seat)?;
    let detail = format!("you did not bring `{name}` in, so you cannot issue their tokens");
    ensure!(by.has_brought_in(&seat), Refusal::forbidden("not_your_member", detail));
    let detail = format!("`{name}` has another tier than yours, so only the instance's owner can issue their tokens");
    ensure!(by.owns_instance() || seat.tier == by.tier, Refusal::forbidden("not_your_tier", detail));
    let detail = format!("`{name}` has the role `{}`; ask for that one, or set their role first", seat.role);
    ensure!(seat.role == role.to_string(), Refusal::conflict("role_differs", detail));
    Ok(())
}

pub(crate) async fn set_role(transaction: &mut Transaction, by: &Member, did: &str, role: Role) -> Result<Value> {
    let seat = found(transaction.seat(did).await?)?;
    by.require_rank(role)?;
    by.require_charge_of(&seat)?;
    let (before, tokens, mut revoked) = (seat.role.parse::<Role>()?, transaction.tokens().await?, Vec::<String>::new());
    if role > before {
        // Whoever could have kept one of their tokens would rise with them.
        for keeper in keepers(&tokens, did) {
            let Some(keeper) = transaction.seat(keeper).await? else { continue };
            let detail = format!("first revoke their tokens that came from `{}`, who is below `{role}`", keeper.name);
            ensure!(role <= keeper.role.parse()?, Refusal::conflict("issued_from_below", detail));
        }
    }
    transaction.put_seat(&Seat { role: role.to_string(), ..seat }).await?;
    if role < before {
        // For the same reason, they would keep through others' tokens what they are losing.
        for token in within_reach(&tokens, did) {
            if found(transaction.seat(&token.actor).await?)?.role.parse::<Role>()? > role {
                transaction.revoke_tokens(Some(revoked.push_mut(token.id.clone()).as_str())).await?;
            }
        }
    }
    if role == Role::Removed {
        revoked.extend(transaction.revoke_tokens_of(did).await?);
    }
    Ok(json!({ "member": did, "role": role, "revoked": revoked }))
}

pub(crate) async fn set_tier(
    transaction: &mut Transaction,
    by: &Member,
    did: &str,
    tier: Option<String>,
) -> Result<Value> {
    let seat = found(transaction.seat(did).await?)?;
    let seat = Seat { own_tier: tier.map(|tier| by.checked_tier(&tier)).transpose()?, ..seat };
    transaction.put_seat(&seat).await?;
    Ok(json!({ "member": did, "tier": seat.own_tier }))
}
