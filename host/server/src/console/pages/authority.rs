//! Every active agent, against every tool, memory tier and mount that any of them reaches.

use std::collections::{BTreeMap, BTreeSet};

use remit_definition::{Agent, Capability, Catalog};
use remit_service::insight::Profile;
use remit_service::insight::authority::{Reach, describe, reach};

use super::prelude::*;

pub(super) fn routes() -> Vec<Route> {
    vec![page(Permission::Read, "/authority", show)]
}

/// The groups of columns, by the namespace of their imports.
const GROUPS: [(&str, &str); 3] = [("tool", "Tools"), ("memory", "Memory"), ("files", "Files")];

/// The place of its group, and its name.
type Column = (usize, String);

/// One thing that an agent may do in a column.
struct Mark {
    name: String,
    meaning: String,
    reach: Reach,
    /// The agent that it must delegate to for that.
    through: Option<String>,
}

struct Row {
    profile: Profile,
    marks: BTreeMap<Column, Vec<Mark>>,
}

#[derive(Template)]
#[template(path = "authority.html")]
struct Matrix {
    visit: Visit,
    columns: BTreeSet<Column>,
    rows: Vec<Row>,
    next: Option<String>,
}

impl Row {
    fn of(profile: Profile, catalog: &Catalog) -> Self {
        let mut marks = BTreeMap::<_, Vec<_>>::new();
        let team = profile.team.iter().map(|member: &Agent| (member, Some(member.id())));
        for (agent, through) in [(&*profile.agent, None)].into_iter().chain(team) {
            for grant in agent.grants() {
                let ([namespace, package, name], capability) = (grant.parts(), &grant.capability);
                let Some(group) = GROUPS.iter().position(|(own, _)| *own == namespace) else { continue };
                let column = if let Capability::Tool(tool) = capability { &tool.tool } else { package };
                let (meaning, reach) = (describe(capability, agent, catalog), reach(capability, agent, catalog));
                let mark = Mark { name: name.into(), meaning, reach, through: through.map(String::from) };
                marks.entry((group, column.to_owned())).or_default().push(mark);
            }
        }
        Self { profile, marks }
    }

    fn cell(&self, column: &Column) -> &[Mark] {
        self.marks.get(column).map_or(&[], Vec::as_slice)
    }
}

impl Matrix {
    /// Each group that has columns, and how many.
    fn groups(&self) -> impl Iterator<Item = (&str, usize)> {
        let width = |group| self.columns.iter().filter(|column| column.0 == group).count();
        GROUPS.iter().enumerate().map(move |(group, (_, name))| (*name, width(group))).filter(|(_, width)| *width > 0)
    }

    fn has_idle(&self) -> bool {
        self.rows.iter().any(|row| row.marks.is_empty())
    }

    /// Whether it is a tool that the project may not use, so that each call to it is denied.
    fn is_withheld(&self, (group, name): &Column) -> bool {
        *group == 0 && super::agents::withholds(&self.visit, name)
    }
}

async fn show(visit: Visit, cursor: Query<Cursor>) -> Answer<Response> {
    let (Page { items, next }, catalog) = (visit.profiles(&cursor.of(50)).await?, visit.instance().config().catalog());
    let rows: Vec<_> = items.into_iter().map(|profile| Row::of(profile, &catalog)).collect();
    html(Matrix { visit, columns: rows.iter().flat_map(|row| row.marks.keys().cloned()).collect(), rows, next })
}
