//! Lets a caller in to an agent's A2A endpoint, on the terms of its profile.

use anyhow::{Result, ensure};
use remit_definition::Agent;
use remit_definition::spec::{A2aProfile, Authentication, Status};
use serde::Deserialize;

use super::roster::Version;
use crate::access::{Access, Member, Permission, Principal, Refusal, Role};

/// Where an endpoint is.
#[derive(Debug, Clone, Deserialize)]
pub struct Address {
    project: String,
    agent: String,
    endpoint: String,
}

/// Proof that a caller has been let in to one endpoint. It reaches their own tasks there, and nothing else.
pub struct Endpoint {
    pub(super) member: Member,
    pub(super) version: Version,
    /// As the profile spells it.
    pub(super) id: String,
}

impl Endpoint {
    /// An agent with no such endpoint is answered just as one that does not exist.
    async fn find(member: &Member, address: &Address) -> Result<Self> {
        let open = |version: Version| {
            let definition =
                Some(version.agent.definition()).filter(|definition| definition.status == Status::Active)?;
            let ids = &definition.interop.a2a()?.endpoint_ids;
            let id = ids.iter().find(|id| id.eq_ignore_ascii_case(&address.endpoint))?.clone();
            Some(Self { member: member.at_edge(), version, id })
        };
        let found = member.version(&address.agent).await?.filter(|_| !member.is_local()).and_then(open);
        Ok(found.ok_or_else(|| Refusal::not_found("endpoint_not_found", "there is no such A2A endpoint"))?)
    }

    /// The agent behind it.
    pub fn agent(&self) -> &Agent {
        &self.version.agent
    }

    /// That agent's profile.
    pub fn profile(&self) -> &A2aProfile {
        self.agent().definition().interop.a2a().expect("an endpoint is found in a profile")
    }
}

impl Principal {
    /// The endpoint at `address`, if its profile lets this caller in.
    pub async fn enter_endpoint(&self, address: &Address) -> Result<Endpoint> {
        let member = self.enter(&address.project).await?;
        let endpoint = Endpoint::find(&member, address).await?;
        let profile = endpoint.profile();
        if member.role != Role::Peer {
            let refusal = Refusal::forbidden("not_a_peer", "this endpoint takes only tokens of the role `peer`");
            ensure!(profile.authentication == Authentication::MemberToken, refusal);
            member.require(Permission::Run)?;
        }
        let lets_in =
            |names: &[String], own| names.is_empty() || names.iter().any(|name| name.eq_ignore_ascii_case(own));
        let detail = format!("this endpoint does not take the tier `{}`", member.tier);
        ensure!(lets_in(&profile.trust_tiers, &member.tier), Refusal::forbidden("tier_not_trusted", detail));
        let detail = format!("this endpoint does not take the peer `{}`", member.name);
        ensure!(lets_in(&profile.allowed_peers, &member.name), Refusal::forbidden("peer_not_allowed", detail));
        Ok(endpoint)
    }
}

impl Access {
    /// What `describe` makes of the agent at `address`, if its profile shows its card to anyone.
    pub async fn public_card<T>(
        &self,
        address: &Address,
        describe: impl FnOnce(&Agent, &A2aProfile) -> T,
    ) -> Result<Option<T>> {
        let find = async { Endpoint::find(&self.local_operator("card").enter(&address.project).await?, address).await };
        let endpoint = match find.await {
            Err(error) if error.is::<Refusal>() => return Ok(None),
            found => found?,
        };
        let is_public = endpoint.profile().public_card && !endpoint.member.is_suspended;
        Ok(is_public.then(|| describe(endpoint.agent(), endpoint.profile())))
    }
}
