//! From a token, or from being on the machine, to a member of a project.

use std::sync::Arc;

use anyhow::{Result, ensure};
use remit_journal::{Digest, Time, did};
use remit_store::access::Settings;
use serde::Serialize;
use utoipa::ToSchema;

use super::member::{OWNER_KIND, suspended};
use super::{Access, INSTANCE, Member, MemberInfo, Permission, Refusal, RefusalKind, Role, Standing, projects};
use crate::instance::LOCAL_PROJECT;

/// Proof of who a caller is: a member of one project, or the instance's owner.
#[derive(Clone)]
pub struct Principal {
    pub(super) home: Member,
    /// Whether they are on the machine itself, from where alone the command line's project is reached.
    is_local: bool,
}

/// Whose a token is, and until when.
#[derive(Clone)]
pub(super) struct Holder {
    standing: Arc<Standing>,
    expires_at: Time,
}

/// Who a caller is, and what they may do.
#[derive(Debug, Serialize, ToSchema)]
pub struct Identity {
    /// Who they are in records.
    pub did: String,
    /// Their name.
    pub name: String,
    /// Their project. Null for the instance's owner, who owns every one.
    pub project: Option<String>,
    /// Their role.
    pub role: Role,
    /// Their tier. Null for the instance's owner, who has each project's.
    pub tier: Option<String>,
    /// The names of their permissions.
    pub permissions: Vec<&'static str>,
}

pub(super) fn unauthenticated() -> Refusal {
    let detail = "this needs `Authorization: Bearer TOKEN`, with a token that has not expired or been revoked";
    Refusal::new(RefusalKind::Unauthenticated, "unauthenticated", detail)
}

pub(super) fn no_such_project() -> Refusal {
    Refusal::not_found("project_not_found", "there is no such project")
}

impl Access {
    /// The holder of `token`.
    pub async fn authenticate(&self, token: &str) -> Result<Principal> {
        let token = token.trim();
        ensure!(token.starts_with(super::tokens::PREFIX), unauthenticated());
        self.holder_of(Digest::of(token.as_bytes())).await
    }

    /// The holder of the token with `hash`.
    pub(super) async fn holder_of(&self, hash: Digest) -> Result<Principal> {
        let Holder { standing, expires_at } = self.0.tokens.get(hash, || self.holder(hash)).await?;
        ensure!(Time::now() < expires_at, unauthenticated());
        Ok(Principal { home: Member { access: self.clone(), standing }, is_local: false })
    }

    async fn holder(&self, hash: Digest) -> Result<Holder> {
        let (project, seat, expires_at) =
            self.instance().store().token_holder(hash).await?.ok_or_else(unauthenticated)?;
        let MemberInfo { did, name, role, tier, .. } = seat.try_into()?;
        let standing = Standing { did: did.into(), name, role, tier, ..self.owner_in(&project, "") };
        Ok(Holder { standing: standing.into(), expires_at })
    }

    /// The instance's owner, for a caller who is on the machine itself and so needs no token.
    pub fn local_operator(&self, name: &str) -> Principal {
        Principal { home: self.owner(&projects::defaults(INSTANCE), name), is_local: true }
    }

    /// The instance's owner, under `name`, as a member of `project`.
    pub(super) fn owner(&self, project: &Settings, name: &str) -> Member {
        Member { access: self.clone(), standing: self.owner_in(project, name).into() }
    }

    fn owner_in(&self, project: &Settings, name: &str) -> Standing {
        Standing {
            project: self.instance().store().project(&project.name),
            did: did(OWNER_KIND, name),
            name: name.into(),
            role: Role::Owner,
            tier: project.tier.clone(),
            enabled: project.enabled.clone(),
            is_suspended: project.suspended,
            stored_bytes: project.stored_bytes,
        }
    }
}

impl Principal {
    /// The caller in `project`. One that is another's is refused just as one that does not exist is.
    pub async fn enter(&self, project: &str) -> Result<Member> {
        let home = &self.home;
        if !home.owns_instance() {
            ensure!(home.project.name().eq_ignore_ascii_case(project.trim()), no_such_project());
            ensure!(!home.is_suspended, suspended());
            return Ok(home.clone());
        }
        let name = super::checked_name(project).map_err(|_| no_such_project())?;
        if self.is_local && name == LOCAL_PROJECT {
            return Ok(home.access.owner(&projects::defaults(LOCAL_PROJECT), &home.name));
        }
        let find = || async { projects::settings_of(&home.instance().store().project(&name)).await.map(Arc::new) };
        let project = home.access.0.projects.get(name.clone(), find).await?;
        Ok(home.access.owner(&project, &home.name))
    }

    /// The caller in the one project that their token is for.
    pub async fn enter_own(&self) -> Result<Member> {
        ensure!(
            !self.home.owns_instance(),
            Refusal::invalid("no_project", "the owner's token has no project of its own")
        );
        self.enter(self.home.project.name()).await
    }

    /// The instance's owner, in the instance's own scope.
    pub fn enter_instance(&self) -> Result<Member> {
        self.home.require(Permission::Instance).map(|()| self.home.clone())
    }

    /// Who they are.
    pub fn identity(&self) -> Identity {
        let home = &self.home;
        let permissions = Permission::all().filter(|permission| home.require(*permission).is_ok());
        Identity {
            did: home.did.to_string(),
            name: home.name.clone(),
            project: (!home.owns_instance()).then(|| home.project.name().to_string()),
            role: home.role,
            tier: (!home.owns_instance()).then(|| home.tier.clone()),
            permissions: permissions.map(Permission::name).collect(),
        }
    }
}
