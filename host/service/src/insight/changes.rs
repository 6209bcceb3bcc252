//! How two versions of an agent differ, with what each reaches through others.

use remit_definition::{Agent, Change, Direction, diff};

use super::timeline::Tone;

/// What some changes come to.
pub struct Verdict {
    /// Whether the agent may do more.
    pub widens: bool,
    /// Whether it is no longer who it was.
    pub breaks: bool,
}

impl Verdict {
    /// Of `changes`.
    pub fn on<'a>(changes: impl Iterator<Item = &'a Change> + Clone) -> Self {
        let any = |direction| changes.clone().any(|change| change.direction == direction);
        Self { widens: any(Direction::Wider), breaks: any(Direction::Breaking) }
    }

    /// In words.
    pub fn sentence(&self) -> &'static str {
        if self.widens { "Authority widens." } else { "Authority does not widen." }
    }
}

/// Every difference between two agents, each given with all that it can delegate to. Widenings come first.
pub fn between((old, old_team): (&Agent, &[Agent]), (new, new_team): (&Agent, &[Agent])) -> Vec<Change> {
    let mut changes = diff(old, new);
    changes.extend(delegated(old_team, new_team));
    changes.sort_by_key(|change| change.direction);
    changes
}

/// How the authority that is reached through delegation differs.
fn delegated(old: &[Agent], new: &[Agent]) -> Vec<Change> {
    let whole = |agent: &Agent, others: &[Agent], direction| {
        let imports = agent.imports().skip(1).filter(|_| others.iter().all(|other| other.id() != agent.id()));
        let change = |import: &str| {
            let (old, new) =
                if direction == Direction::Wider { (None, Some(import.into())) } else { (Some(import.into()), None) };
            (agent.id().to_owned(), Change { direction, subject: "import".into(), old, new })
        };
        imports.map(change).collect::<Vec<_>>()
    };
    let added = new.iter().flat_map(|agent| whole(agent, old, Direction::Wider));
    let removed = old.iter().flat_map(|agent| whole(agent, new, Direction::Narrower));
    let pairs = new.iter().filter_map(|after| Some((old.iter().find(|before| before.id() == after.id())?, after)));
    let changed =
        pairs.flat_map(|(before, after)| diff(before, after).into_iter().map(|change| (after.id().to_owned(), change)));
    let through =
        |(id, change): (String, Change)| Change { subject: format!("through {id}, {}", change.subject), ..change };
    added.chain(removed).chain(changed).map(through).collect()
}

/// The word for a direction, and how it stands out.
pub fn label(direction: Direction) -> (&'static str, Tone) {
    match direction {
        Direction::Wider => ("wider", Tone::Bad),
        Direction::Breaking => ("breaking", Tone::Bad),
        Direction::Narrower => ("narrower", Tone::Good),
        Direction::Neutral => ("changed", Tone::Faint),
    }
}

/// What follows a change's subject, with its values as `quote` writes them.
pub fn how(change: &Change, quote: fn(&str) -> String) -> String {
    match (change.old.as_deref().map(quote), change.new.as_deref().map(quote)) {
        (Some(old), Some(new)) => format!(": {old} → {new}"),
        (None, Some(new)) => format!(": adds {new}"),
        (Some(old), None) => format!(": removes {old}"),
        (None, None) => String::new(),
    }
}
