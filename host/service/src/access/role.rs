//! Roles, permissions, and the one table that relates them.

use serde::de::IntoDeserializer;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Member, Standing};

/// What a member is in a project, from the lowest to the highest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// Has left the project, and can hold no token. The seat stays, so that who issued tokens to whom is remembered.
    Removed,
    /// Gives tasks to A2A endpoints, on the terms of their profiles. It has no permission.
    Peer,
    /// Reads.
    ReadOnly,
    /// Answers requests, and exports.
    Reviewer,
    /// Starts runs. This is a role, and has nothing to do with the operator's tier.
    Operator,
    /// Runs the project from day to day, and cannot change its agents or its members.
    Manager,
    /// Does everything in the project, short of managing its owners.
    Admin,
    /// Does everything in the project.
    Owner,
    /// The instance itself, when it seeds a project. Nobody can be given it.
    System,
}

/// Something that a role may allow.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Permission {
    /// Read what the project holds.
    Read,
    /// Publish, archive and activate prompts.
    ManagePrompts,
    /// Publish, archive and activate agents.
    ManageAgents,
    /// Start runs.
    Run,
    /// Answer a run's requests.
    Approve,
    /// Take data out, with its payloads.
    Export,
    /// Erase data.
    Forget,
    /// Commit, reject and import memory.
    Curate,
    /// Issue and revoke tokens, and set roles.
    Tokens,
    /// Say whom a run or a memory is about.
    NameSubject,
    /// Use the kill switches, and cancel others' runs.
    Stop,
    /// Manage the instance and what its projects may use. No role allows it.
    Instance,
}

/// Each permission, its name, and the only roles that have it.
const TABLE: [(Permission, &str, &[Role]); 12] = {
    use Role::*;
    [
        (Permission::Read, "read", &[Owner, Admin, Manager, Operator, Reviewer, ReadOnly]),
        (Permission::ManagePrompts, "prompt:manage", &[Owner, Admin, System]),
        (Permission::ManageAgents, "agent_definition:manage", &[Owner, Admin, System]),
        (Permission::Run, "run", &[Owner, Admin, Manager, Operator]),
        (Permission::Approve, "approve", &[Owner, Admin, Manager, Reviewer]),
        (Permission::Export, "export", &[Owner, Admin, Manager, Reviewer]),
        (Permission::Forget, "forget", &[Owner, Admin]),
        (Permission::Curate, "curate", &[Owner, Admin, Manager]),
        (Permission::Tokens, "tokens", &[Owner, Admin]),
        (Permission::NameSubject, "name-subject", &[Owner, Admin, Manager]),
        (Permission::Stop, "stop", &[Owner, Admin, Manager]),
        (Permission::Instance, "instance", &[]),
    ]
};

impl Permission {
    pub(super) fn all() -> impl Iterator<Item = Self> {
        TABLE.iter().map(|(permission, ..)| *permission)
    }

    /// Its name in the API.
    pub fn name(self) -> &'static str {
        TABLE.iter().find(|(permission, ..)| *permission == self).map_or("unknown", |(_, name, _)| name)
    }
}

impl Role {
    pub(crate) fn allows(self, wanted: Permission) -> bool {
        TABLE.iter().any(|(permission, _, roles)| *permission == wanted && roles.contains(&self))
    }
}

impl Member {
    /// This caller as the A2A edge acts for them, once an endpoint's profile has let them in. The edge must reach
    /// nothing through it but their own tasks.
    pub(crate) fn at_edge(&self) -> Self {
        let role = if self.owns_instance() { self.role } else { Role::Operator };
        Self { access: self.access.clone(), standing: Standing { role, ..Standing::clone(self) }.into() }
    }
}

impl std::fmt::Display for Role {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

impl std::str::FromStr for Role {
    type Err = serde::de::value::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Self::deserialize(text.trim().to_lowercase().replace('-', "_").into_deserializer())
    }
}
