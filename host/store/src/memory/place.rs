//! Where a record was formed, and the digests under which each scope finds it.

use remit_definition::spec::RecallScope;
use remit_journal::Digest;
use serde::Serialize;

/// The scopes from the widest. Each lies within the one before.
const SCOPES: [RecallScope; 4] = [RecallScope::Tenant, RecallScope::Subject, RecallScope::Agent, RecallScope::Session];

/// Whose a record is. What is not named is empty.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Place {
    /// The tenant within the project; empty for the project itself.
    pub tenant: String,
    /// Who or what it is about.
    pub subject: String,
    /// The agent that formed it.
    pub agent: String,
    /// The session that it was formed in.
    pub session: String,
}

/// One scope around a place, in one project.
#[derive(Clone, Copy)]
pub(super) struct Scope(Digest);

impl Place {
    /// The narrowest scope that it names.
    pub fn narrowest(&self) -> RecallScope {
        SCOPES[[&self.subject, &self.agent, &self.session]
            .iter()
            .rposition(|name| !name.is_empty())
            .map_or(0, |at| at + 1)]
    }

    /// Whether `other` lies within `scope` of this place.
    pub fn holds(&self, scope: RecallScope, other: &Self) -> bool {
        self.scope("", scope).0 == other.scope("", scope).0
    }

    pub(super) fn scope(&self, project: &str, scope: RecallScope) -> Scope {
        let depth = SCOPES.iter().position(|each| *each == scope).unwrap_or(SCOPES.len() - 1);
        Scope(digest(&[], &[project, &self.tenant, &self.subject, &self.agent, &self.session][..depth + 2]))
    }

    /// The scopes that hold what is formed here, from the widest. No run lacks an agent or a session.
    pub(super) fn scopes(&self, project: &str) -> impl Iterator<Item = Scope> {
        let depth = 2 + [&self.agent, &self.session].iter().take_while(|name| !name.is_empty()).count();
        SCOPES[..depth].iter().map(move |scope| self.scope(project, *scope))
    }
}

impl Scope {
    /// What `names` are found under in this scope, and in no other.
    pub fn lookup(self, names: &[&str]) -> Vec<u8> {
        digest(&self.0.0, names).0[..16].into()
    }
}

/// Each name goes in with its length, so no two lists have the same digest.
fn digest(prefix: &[u8], names: &[&str]) -> Digest {
    let mut input = [&[prefix.len() as u8], prefix].concat();
    for name in names {
        input.extend((name.len() as u32).to_be_bytes());
        input.extend(name.as_bytes());
    }
    Digest::of(&input)
}
