//! Tokens: random, kept only as a hash, and of limited life.

use anyhow::{Result, ensure};
use remit_journal::{Digest, Time, did};
use remit_store::Transaction;
use remit_store::access::Token;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::member::OWNER_KIND;
use super::{Access, Member, Page, Paging, Permission, Refusal, Role, checked_name, members, new_id};
use crate::command::Command;

pub(super) const PREFIX: &str = "remit_";
/// The name of whoever holds the owner's token.
pub(super) const OWNER_NAME: &str = "owner";
const DAY: u64 = 24 * 3600;
const DEFAULT_LIFE: u64 = 90 * DAY;
const MAX_LIFE: u64 = 3650 * DAY;
const HAS_OWNER: &str = "owner_token_exists";

/// A token, without its secret.
#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct TokenInfo {
    /// What it is listed and revoked by.
    pub id: String,
    /// The DID of its holder.
    pub actor: String,
    /// The DID of who issued it.
    pub issuer: String,
    /// When it stops working.
    #[schema(value_type = String, format = DateTime)]
    pub expires_at: Time,
    /// When it was revoked.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub revoked_at: Option<Time>,
}

/// A new token, the only time that its secret is shown.
#[derive(Serialize, ToSchema)]
pub struct IssuedToken {
    /// The secret.
    pub token: String,
    /// The rest.
    #[serde(flatten)]
    pub info: TokenInfo,
}

/// A token to issue.
#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewToken {
    /// A person's name, or `agent:KEY` for a published agent.
    #[schema(pattern = "^ *([A-Za-z0-9][A-Za-z0-9._@+-]{0,63} *|agent:.+)$")]
    pub actor: String,
    /// The role of a new member, or the one that an existing member has.
    pub role: Role,
    /// How many seconds it lasts, if not 90 days.
    #[schema(minimum = 1, maximum = 315_360_000)]
    pub expires_in: Option<u64>,
}

/// A token to replace the instance owner's with.
#[derive(Debug, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewOwnerToken {
    /// How many seconds it lasts, if not 90 days.
    #[schema(minimum = 1, maximum = 315_360_000)]
    pub expires_in: Option<u64>,
}

/// What is kept of a new token. The secret is not here, so it cannot reach a record.
pub(crate) struct Minted {
    token: Token,
    hash: Digest,
    name: String,
    role: Role,
}

impl From<Token> for TokenInfo {
    fn from(Token { id, actor, issuer, expires_at, revoked_at }: Token) -> Self {
        Self { id, actor, issuer, expires_at, revoked_at }
    }
}

fn found(token: Option<Token>) -> Result<Token> {
    Ok(token.ok_or_else(|| Refusal::not_found("token_not_found", "this project has no token with that id"))?)
}

impl Access {
    /// The owner's token, if the instance has never had one.
    pub async fn first_owner_token(&self) -> Result<Option<IssuedToken>> {
        let owner = self.local_operator(OWNER_NAME).enter_instance()?;
        let (issued, token) = owner.mint(OWNER_KIND, OWNER_NAME.into(), Role::Owner, None)?;
        match owner.command(Command::IssueOwnerToken { token, replaces: false }).await {
            Err(error) if error.downcast_ref::<Refusal>().is_some_and(|refusal| refusal.code == HAS_OWNER) => Ok(None),
            done => done.map(|_| Some(issued)),
        }
    }
}

impl Member {
    /// The project's tokens, oldest first.
    pub async fn tokens(&self, paging: &Paging) -> Result<Page<TokenInfo>> {
        self.require(Permission::Tokens)?;
        let tokens = self.project.tokens(paging.after(), paging.fetch()?).await?;
        paging.page(tokens, |token: &TokenInfo| token.id.clone())
    }

    /// Issues a token, and makes its holder a member if they are not one yet.
    pub async fn issue_token(&self, NewToken { actor, role, expires_in }: NewToken) -> Result<IssuedToken> {
        self.require(Permission::Tokens)?;
        ensure!(
            !self.is_instance_scope() && !self.is_local(),
            Refusal::invalid("no_project", "a token belongs to a project; say which --project")
        );
        let (kind, name) = match actor.trim_start_matches(' ').strip_prefix("agent:") {
            Some(agent) => ("agent", self.resolve_agent(agent).await?.agent_id.clone()),
            None => ("user", checked_name(&actor)?),
        };
        let (issued, token) = self.mint(kind, name, role, expires_in)?;
        self.command(Command::IssueToken(token)).await.map(|_| issued)
    }

    /// Issues a new token to the instance's owner, and revokes the one before.
    pub async fn replace_owner_token(&self, new: NewOwnerToken) -> Result<IssuedToken> {
        self.require(Permission::Instance)?;
        let owner = self.access.local_operator(&self.name).enter_instance()?;
        let (issued, token) = owner.mint(OWNER_KIND, OWNER_NAME.into(), Role::Owner, new.expires_in)?;
        owner.command(Command::IssueOwnerToken { token, replaces: true }).await.map(|_| issued)
    }

    /// Revokes the token `id`.
    pub async fn revoke_token(&self, id: &str) -> Result<TokenInfo> {
        self.command(Command::RevokeToken(id.trim().into())).await?;
        found(self.project.token(id.trim()).await?).map(Into::into)
    }

    fn mint(&self, kind: &str, name: String, role: Role, seconds: Option<u64>) -> Result<(IssuedToken, Minted)> {
        let seconds = seconds.unwrap_or(DEFAULT_LIFE);
        let detail = format!("a token lasts from a second to {} days", MAX_LIFE / DAY);
        ensure!((1..=MAX_LIFE).contains(&seconds), Refusal::invalid("bad_expiry", detail));
        let token = Token {
            id: new_id("tok_"),
            actor: did(kind, &name).to_string(),
            issuer: self.did.to_string(),
            expires_at: Time(Time::now().0 + seconds as i64 * 1_000_000),
            revoked_at: None,
        };
        let secret = format!("{PREFIX}{}", const_hex::encode(rand::random::<[u8; 32]>()));
        let minted = Minted { token: token.clone(), hash: Digest::of(secret.as_bytes()), name, role };
        Ok((IssuedToken { token: secret, info: token.into() }, minted))
    }
}

pub(crate) async fn issue(transaction: &mut Transaction, by: &Member, minted: Minted) -> Result<Value> {
    let Minted { token, hash, name, role } = minted;
    members::admit(transaction, by, &token.actor, &name, role).await?;
    transaction.add_token(&token, hash).await?;
    Ok(json!({ "token": token.id, "member": token.actor, "role": role, "expires_at": token.expires_at }))
}

pub(crate) async fn issue_to_owner(
    transaction: &mut Transaction,
    by: &Member,
    minted: Minted,
    replaces: bool,
) -> Result<Value> {
    let is_first = transaction.seat(&minted.token.actor).await?.is_none();
    ensure!(replaces || is_first, Refusal::conflict(HAS_OWNER, "the instance has an owner's token already"));
    transaction.revoke_tokens(None).await?;
    issue(transaction, by, minted).await
}

pub(crate) async fn revoke(transaction: &mut Transaction, by: &Member, id: &str) -> Result<Value> {
    let token = found(transaction.token(id).await?)?;
    by.require_rank(members::found(transaction.seat(&token.actor).await?)?.role.parse()?)?;
    transaction.revoke_tokens(Some(id)).await?;
    Ok(json!({ "token": id, "member": token.actor }))
}
