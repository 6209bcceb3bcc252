//! `remit diff`: whether a new version of an agent may do more than the old one.

use std::path::PathBuf;

use anyhow::Result;
use remit_definition::{Change, Direction, diff};

use crate::Exit;
use crate::session::{self, Examined, Session};
use crate::terminal::{BAD, DIM, GOOD, line, out, print_json};

#[derive(clap::Args)]
pub struct Diff {
    /// The version that was reviewed: a component, a definition or a folder
    old: PathBuf,
    /// The version that is proposed
    new: PathBuf,
}

impl Diff {
    pub fn execute(self, session: &Session) -> Result<Exit> {
        let config = session.config()?;
        let (old, new) = (session::examine(&self.old, &config)?, session::examine(&self.new, &config)?);
        let changes = compare(&old, &new);
        let widens = changes.iter().any(|change| change.direction == Direction::Wider);
        let breaks = changes.iter().any(|change| change.direction == Direction::Breaking);
        if session.json {
            print_json(&serde_json::json!({ "widens": widens, "breaking": breaks, "changes": changes }))?;
        } else {
            changes.iter().for_each(show);
            out!("{}", if widens { "Authority widens." } else { "Authority does not widen." });
        }
        Ok(Exit::done_if(!widens && !breaks))
    }
}

/// Every difference between two versions of an agent, widenings first.
fn compare(old: &Examined, new: &Examined) -> Vec<Change> {
    let mut changes = diff(&old.agent, &new.agent);
    // Another instance may have what this one lacks, and would grant it.
    let requests = new.left_out.iter().filter(|name| !old.left_out.contains(name));
    changes.extend(requests.map(|name| Change {
        direction: Direction::Wider,
        subject: "request".into(),
        old: None,
        new: Some(name.clone()),
    }));
    if let Some(digests) = old.digest.zip(new.digest).filter(|(old, new)| old != new) {
        let [old, new] = <[_; 2]>::from(digests).map(|digest| Some(digest.to_string()));
        changes.push(Change { direction: Direction::Neutral, subject: "digest".into(), old, new });
    }
    changes.sort_by_key(|change| change.direction);
    changes
}

fn show(change: &Change) {
    let (label, style) = match change.direction {
        Direction::Wider => ("wider", BAD),
        Direction::Breaking => ("breaking", BAD),
        Direction::Narrower => ("narrower", GOOD),
        Direction::Neutral => ("changed", DIM),
    };
    let how = match (&change.old, &change.new) {
        (Some(old), Some(new)) => format!(": {old} → {new}"),
        (None, Some(new)) => format!(": adds {new}"),
        (Some(old), None) => format!(": removes {old}"),
        (None, None) => String::new(),
    };
    out!("{style}{label:9}{style:#}{}", line(format_args!("{}{how}", change.subject)));
}
