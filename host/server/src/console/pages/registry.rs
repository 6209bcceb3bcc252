//! What the pages of agents and of prompts share: their history, and the differences between two texts.

use std::time::Duration;

use remit_definition::Change;
use remit_service::insight::changes::{Verdict, how, label};
use remit_service::registry::{Entry, Kind, Scope, Status};
use similar::{ChangeTag, TextDiff};

use super::prelude::*;

/// How long the shortest difference is looked for. A longer one is as true.
const PATIENCE: Duration = Duration::from_millis(30);

/// The routes that archive and activate the versions of `kind`.
pub(super) fn changes(kind: Kind) -> [Route; 2] {
    let (name, permission) = (kind.name(), managing(kind));
    let archive = async move |visit: Visit, Id(id)| -> Answer<Redirect> {
        Ok(visit.go(&format!("/{name}s/{}", visit.archive(kind, &id).await?.id), "archived"))
    };
    let activate = async move |visit: Visit, Id(id)| -> Answer<Redirect> {
        Ok(visit.go(&format!("/{name}s/{}", visit.activate(kind, &id).await?.id), "activated"))
    };
    [
        change(permission, &format!("/{name}s/{{{name}}}/archive"), archive),
        change(permission, &format!("/{name}s/{{{name}}}/activate"), activate),
    ]
}

fn managing(kind: Kind) -> Permission {
    if kind == Kind::Agent { Permission::ManageAgents } else { Permission::ManagePrompts }
}

/// The versions of one key.
pub(super) struct History {
    pub versions: Page<Entry>,
    /// What the address of each starts with.
    pub base: String,
    pub kind: Kind,
    pub may_manage: bool,
}

impl History {
    pub async fn of(visit: &Visit, kind: Kind, entry: &Entry, cursor: &Cursor) -> Answer<Self> {
        let (versions, base) =
            (visit.history(kind, &entry.key, &cursor.of(20)).await?, format!("{}/{}s", visit.base, kind.name()));
        Ok(Self { versions, base, kind, may_manage: visit.may(managing(kind)) })
    }
}

pub(super) trait Listed {
    fn is_active(&self) -> bool;
    fn is_shared(&self) -> bool;
}

impl Listed for Entry {
    fn is_active(&self) -> bool {
        self.status == Status::Active
    }

    fn is_shared(&self) -> bool {
        self.scope == Scope::Instance
    }
}

/// Which version to compare one with.
#[derive(Deserialize)]
pub(super) struct Other {
    with: Option<String>,
}

impl Other {
    /// Unless one is named, the version before `entry`. The first is compared with itself.
    pub async fn id(&self, visit: &Visit, kind: Kind, entry: &Entry) -> Answer<String> {
        if let Some(named) = self.with.as_ref().and_then(Text::given) {
            return Ok(named);
        }
        let earlier =
            visit.history(kind, &entry.key, &Cursor { after: Some(entry.id.clone()) }.of(1)).await?.items.pop();
        Ok(earlier.map_or(entry.id.clone(), |earlier| earlier.id))
    }
}

/// Goes to what has just been published, and where it has a version before it, to how the two differ.
pub(super) async fn published(visit: &Visit, kind: Kind, entry: Entry) -> Answer<Response> {
    let is_first = Other { with: None }.id(visit, kind, &entry).await? == entry.id;
    let path = format!("/{}s/{}{}", kind.name(), entry.id, if is_first { "" } else { "/compare" });
    Ok(visit.go(&path, "published").into_response())
}

/// A line of two texts' differences: its class, its sign and its text.
pub(super) type Line = (&'static str, &'static str, String);

/// The lines that differ, each stretch with a few around it.
pub(super) fn differences(old: &str, new: &str) -> Vec<Vec<Line>> {
    let diff = TextDiff::configure().timeout(PATIENCE).diff_lines(old, new);
    let line = |change: similar::Change<&str>| {
        let (class, sign) = match change.tag() {
            ChangeTag::Equal => ("same", " "),
            ChangeTag::Delete => ("removed", "-"),
            ChangeTag::Insert => ("added", "+"),
        };
        (class, sign, change.value().trim_end_matches('\n').to_owned())
    };
    let stretch = |edits: &Vec<_>| edits.iter().flat_map(|edit| diff.iter_changes(edit)).map(line).collect();
    diff.grouped_ops(3).iter().map(stretch).collect()
}

/// Two versions of an agent or of a prompt.
#[derive(Template)]
#[template(path = "compare.html")]
pub(super) struct Comparison {
    pub visit: Visit,
    pub history: History,
    pub old: Entry,
    pub new: Entry,
    /// For agents, how their authority differs.
    pub changes: Option<Vec<Change>>,
    pub lines: Vec<Vec<Line>>,
}

impl Comparison {
    fn how(&self, change: &Change) -> String {
        how(change, str::line)
    }
}
