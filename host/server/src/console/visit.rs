//! What every page of a project knows: who looks at it, and where they are.

use std::ops::Deref;

use axum::extract::FromRequestParts;
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::Redirect;
use remit_service::access::{Member, Permission};

use super::cookie;
use super::show::Text;
use super::table::PROJECTS;

/// Each part of the console: its path, its name, the other paths that belong to it, and who finds it.
const SECTIONS: [(&str, &str, &[&str], Permission); 9] = [
    ("runs", "Runs", &[], Permission::Read),
    ("decisions", "Decisions", &[], Permission::Read),
    ("launch", "Launch", &["threads"], Permission::Read),
    ("agents", "Agents", &["publish-agent"], Permission::Read),
    ("prompts", "Prompts", &["publish-prompt"], Permission::Read),
    ("authority", "Authority", &[], Permission::Read),
    ("memory", "Memory", &[], Permission::Read),
    ("operations", "Operations", &[], Permission::Read),
    ("tokens", "Tokens", &[], Permission::Tokens),
];

/// What a page may say has just been done. An address only picks among these, so that no link can put words on a page.
const NOTICES: [(&str, &str); 13] = [
    ("approved", "Approved. The run goes on."),
    ("declined", "Declined. The run is told so."),
    ("cancelled", "The run was told to stop."),
    ("reviewed", "Your review is recorded, and counts towards the agent's trust."),
    ("published", "Published. This is now the active version."),
    ("archived", "Archived. Nothing new can use this version."),
    ("activated", "This is now the active version."),
    ("committed", "The proposal is committed."),
    ("rejected", "The proposal is rejected, and its content is gone."),
    ("forgotten", "Forgotten, with the payloads of the runs that held it."),
    ("stopped", "The kill switch is on."),
    ("lifted", "The kill switch is off."),
    ("revoked", "The token is revoked, and so are its sessions."),
];

/// A member at one address.
#[derive(Clone)]
pub(super) struct Visit {
    member: Member,
    /// What the path of each of the project's pages starts with.
    pub base: String,
    pub path: String,
    query: String,
    /// What the session's forms carry.
    pub seal: String,
    /// How many runs wait for a person.
    pub waiting: u64,
    /// Whether another site linked here.
    pub is_foreign: bool,
}

impl Deref for Visit {
    type Target = Member;

    fn deref(&self) -> &Member {
        &self.member
    }
}

impl<S: Send + Sync> FromRequestParts<S> for Visit {
    type Rejection = StatusCode;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, StatusCode> {
        parts.extensions.remove().ok_or(StatusCode::INTERNAL_SERVER_ERROR)
    }
}

impl Visit {
    const MOST_COUNTED: u32 = 1000;

    pub async fn new(member: Member, request: &Parts, seal: String) -> anyhow::Result<Self> {
        Ok(Self {
            base: format!("{PROJECTS}{}", member.project.name()),
            path: request.uri.path().into(),
            query: request.uri.query().unwrap_or_default().into(),
            waiting: member.count_waiting(Self::MOST_COUNTED).await?,
            is_foreign: cookie::is_foreign(&request.headers),
            member,
            seal,
        })
    }

    pub fn has_uncounted(&self) -> bool {
        self.waiting == u64::from(Self::MOST_COUNTED)
    }

    pub fn may(&self, permission: Permission) -> bool {
        self.require(permission).is_ok()
    }

    /// The path and the name of each part that they may open, and whether they are in it.
    pub fn sections(&self) -> impl Iterator<Item = (&str, &str, bool)> {
        let here = self.path.split('/').nth(3).unwrap_or_default();
        let open = SECTIONS.iter().filter(|(.., permission)| self.may(*permission));
        open.map(move |(path, name, others, _)| (*path, *name, *path == here || others.contains(&here)))
    }

    pub fn notice(&self) -> Option<&str> {
        let done = self.query.split('&').find_map(|pair| pair.strip_prefix("done="))?;
        NOTICES.iter().find(|(name, _)| *name == done).map(|(_, notice)| *notice)
    }

    /// This page's address, with `value` for the parameter `name`.
    pub fn with(&self, name: &str, value: impl ToString) -> String {
        let is_kept = |pair: &&str| pair.split_once('=').is_some_and(|(key, _)| key != name && key != "done");
        let kept: String = self.query.split('&').filter(is_kept).flat_map(|pair| [pair, "&"]).collect();
        format!("{}?{kept}{name}={}", self.path, value.to_string().encoded())
    }

    /// Goes to a page of the project, which then says what was `done`.
    pub fn go(&self, path: &str, done: &str) -> Redirect {
        Redirect::to(&format!("{}{path}?done={done}", self.base))
    }
}
