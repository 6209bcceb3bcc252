//! Who may do what: projects, members, roles and tokens.
//!
//! A token gives a [`Principal`], and entering a project gives a [`Member`]. Neither can be made
//! in any other way, and whatever is done for a caller is done through their `Member`.

mod archive;
mod cache;
mod custody;
mod erase;
mod export;
mod member;
pub(crate) mod members;
mod page;
mod principal;
pub(crate) mod projects;
mod refusal;
mod role;
pub(crate) mod room;
mod sessions;
pub(crate) mod tokens;

use std::sync::Arc;

use anyhow::{Result, ensure};
use remit_journal::Digest;
use remit_store::access::Settings;
use tokio::sync::Semaphore;

pub use member::{Member, Standing};
pub(crate) use member::{speaks_for_instance, suspended};
pub use members::MemberInfo;
pub use page::{Page, Paging};
pub use principal::{Identity, Principal};
pub use projects::{NewProject, ProjectChange, ProjectInfo};
pub use refusal::{Refusal, RefusalKind};
pub use role::{Permission, Role};
pub use room::Hold;
pub use sessions::SESSION_SECONDS;
pub use tokens::{IssuedToken, NewOwnerToken, NewToken, TokenInfo};

use crate::insight::Chores;
use crate::instance::Instance;
use crate::registry::Published;
use cache::Cache;

/// The name of the instance's own scope, which no project can have.
pub(crate) const INSTANCE: &str = "";
const MAX_NAME_BYTES: usize = 64;
const BUILDS_AT_ONCE: usize = 2;

/// The way into a shared instance. Clones share what was recently looked up.
#[derive(Clone)]
pub struct Access(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    instance: Instance,
    tokens: Cache<Digest, principal::Holder>,
    projects: Cache<String, Arc<Settings>>,
    pub agents: Cache<(Arc<str>, String), Arc<Published>>,
    /// Keeps uploads from taking every core.
    pub builds: Arc<Semaphore>,
    /// Apart from builds, so that slow cases hold up only those who publish with cases.
    pub evaluations: Semaphore,
    pub chores: Chores,
}

impl Access {
    /// Opens the way in. The first to do so on a database creates the instance's own scope.
    pub async fn open(instance: Instance) -> Result<Self> {
        let (tokens, projects, agents) = Default::default();
        let access = Self(Arc::new(Shared {
            instance,
            tokens,
            projects,
            agents,
            builds: Semaphore::new(BUILDS_AT_ONCE).into(),
            evaluations: Semaphore::new(BUILDS_AT_ONCE),
            chores: Chores::default(),
        }));
        access.create_own_scope().await.map(|()| access)
    }

    /// The instance behind it.
    pub fn instance(&self) -> &Instance {
        &self.0.instance
    }

    /// Makes this node see a change at once.
    pub(crate) fn forget(&self) {
        self.0.tokens.clear();
        self.0.projects.clear();
        self.0.agents.clear();
    }
}

/// The name of a project or a person, in the one spelling that is kept, so that none can pass for another.
fn checked_name(text: &str) -> Result<String> {
    let name = text.trim_matches(' ').to_ascii_lowercase();
    let is_valid = name.len() <= MAX_NAME_BYTES
        && name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "._@+-".contains(c));
    let rule =
        format!("a name is up to {MAX_NAME_BYTES} letters, digits and `._@+-`, and starts with a letter or digit");
    ensure!(is_valid, Refusal::invalid("bad_name", rule));
    Ok(name)
}

/// A new id, such as `tok_01J...`. Ids sort by the time at which they were made.
pub(crate) fn new_id(prefix: &str) -> String {
    format!("{prefix}{}", ulid::Ulid::generate())
}
