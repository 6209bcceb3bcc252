//! A caller inside one project.

use std::ops::Deref;
use std::sync::Arc;

use anyhow::Result;
use remit_journal::did;
use remit_store::Project;

use super::{Access, INSTANCE, Permission, Refusal, Role};
use crate::instance::{Instance, LOCAL_PROJECT};
use crate::tiers::Allowance;

/// The kind of DID that the instance's owner has, whether by token or on the machine itself.
pub(super) const OWNER_KIND: &str = "operator";

/// Proof that a caller is in a project. Its [`Standing`] can be read, and not changed.
#[derive(Clone)]
pub struct Member {
    pub(super) access: Access,
    pub(super) standing: Arc<Standing>,
}

/// What a member is and may use, as of at most a second before their request.
#[derive(Debug, Clone)]
pub struct Standing {
    /// The project's data.
    pub project: Project,
    /// Who they are in records.
    pub did: Arc<str>,
    /// Their name.
    pub name: String,
    /// Their role.
    pub role: Role,
    /// Their tier, which is never the operator's.
    pub tier: String,
    /// The tools and model routes that the project may use.
    pub enabled: Vec<String>,
    /// Whether the project is suspended.
    pub is_suspended: bool,
    /// What the project takes in the store.
    pub stored_bytes: u64,
}

impl Deref for Member {
    type Target = Standing;

    fn deref(&self) -> &Standing {
        &self.standing
    }
}

/// Whether `did` is of an actor of `kind`.
pub(super) fn is_kind(did: &str, kind: &str) -> bool {
    did.split(':').nth(2) == Some(kind)
}

/// Whether `did` is the instance's owner, or the instance itself.
pub(crate) fn speaks_for_instance(did: &str) -> bool {
    is_kind(did, OWNER_KIND) || is_kind(did, "system")
}

impl Member {
    /// The instance that the project is on.
    pub fn instance(&self) -> &Instance {
        self.access.instance()
    }

    pub(crate) fn access(&self) -> &Access {
        &self.access
    }

    /// Whether they own the instance, and so every project on it.
    pub fn owns_instance(&self) -> bool {
        is_kind(&self.did, OWNER_KIND)
    }

    /// Whether this is the instance's own scope, and not a project.
    pub(crate) fn is_instance_scope(&self) -> bool {
        **self.project.name() == *INSTANCE
    }

    /// Whether this is the command line's own project, which no token reaches.
    pub(crate) fn is_local(&self) -> bool {
        **self.project.name() == *LOCAL_PROJECT
    }

    /// What their project and tier allow their runs. The command line's own project has no such limits.
    pub(crate) fn allowance(&self) -> Option<Allowance> {
        (!self.is_local()).then(|| Allowance { tier: self.tier.clone(), enabled: self.enabled.clone() })
    }

    /// Refuses unless they have `permission`.
    pub fn require(&self, permission: Permission) -> Result<()> {
        Ok(self.check(permission)?)
    }

    /// The same, for where a refusal is routine and should not cost a backtrace.
    pub(crate) fn check(&self, permission: Permission) -> Result<(), Refusal> {
        let cause = match permission {
            _ if self.is_suspended && (permission == Permission::Run || !self.owns_instance()) => {
                return Err(suspended());
            }
            Permission::Instance if self.owns_instance() => return Ok(()),
            Permission::Instance => "only the instance's owner may do this".into(),
            // An agent that could issue tokens could approve under a person's name.
            Permission::Approve | Permission::Tokens if is_kind(&self.did, "agent") => {
                format!("an agent never has the permission `{}`", permission.name())
            }
            _ if self.role.allows(permission) => return Ok(()),
            _ => format!("the role `{}` lacks the permission `{}`", self.role, permission.name()),
        };
        Err(Refusal::forbidden("permission_denied", cause))
    }

    /// Whether `other` is this member, or either or a third has issued tokens to the rest, directly or
    /// through others, and so could be acting as both. The instance's owner does not count as an issuer.
    pub async fn answers_for(&self, other: &str) -> Result<bool> {
        match (self.owns_instance(), is_kind(other, OWNER_KIND)) {
            (false, false) => Ok(*self.did == *other || self.project.are_linked_by_tokens(&self.did, other).await?),
            (this, other) => Ok(this && other),
        }
    }

    /// The instance itself, in this member's project.
    pub(super) fn system(&self) -> Self {
        let name = "seed".to_owned();
        let standing = Standing { did: did("system", &name), name, role: Role::System, ..Standing::clone(self) };
        Self { access: self.access.clone(), standing: standing.into() }
    }
}

pub(crate) fn suspended() -> Refusal {
    Refusal::forbidden("project_suspended", "this project is suspended; the instance's owner can resume it")
}
