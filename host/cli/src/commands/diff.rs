//! `remit diff`: whether a new version of an agent may do more than the old one.

mod base;
mod markdown;
mod packs;
mod settings;
mod tree;

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::builder::styling::Style;
use remit_definition::{Change, Direction, diff};
use serde_json::json;

use crate::Exit;
use crate::session::{self, Examined, Session};
use crate::terminal::{BAD, DIM, GOOD, line, out, print_json};

#[derive(clap::Args)]
pub struct Diff {
    /// The version that was reviewed: a component, a definition or a folder
    #[arg(required_unless_present = "base")]
    old: Option<PathBuf>,
    /// The version that is proposed
    #[arg(required_unless_present = "base")]
    new: Option<PathBuf>,
    /// Compare this repository's agents, configs and policy packs with a git ref instead, as Markdown
    #[arg(long, value_name = "REF", conflicts_with_all = ["old", "new"])]
    base: Option<String>,
}

/// What some changes come to.
struct Verdict {
    widens: bool,
    breaks: bool,
}

impl Diff {
    pub fn execute(self, session: &Session) -> Result<Exit> {
        let Verdict { widens, breaks } = match &self.base {
            Some(reference) => against_base(session, reference)?,
            None => self.between_two(session)?,
        };
        Ok(Exit::done_if(!widens && !breaks))
    }

    fn between_two(self, session: &Session) -> Result<Verdict> {
        let (config, (old, new)) = (session.config()?, self.old.zip(self.new).context("name two versions")?);
        let changes = compare(&session::examine(&old, &config)?, &session::examine(&new, &config)?);
        let verdict = Verdict::on(changes.iter());
        if session.json {
            print_json(&json!({ "widens": verdict.widens, "breaking": verdict.breaks, "changes": changes }))?;
        } else {
            changes.iter().for_each(show);
            out!("{}", verdict.sentence());
        }
        Ok(verdict)
    }
}

fn against_base(session: &Session, reference: &str) -> Result<Verdict> {
    let (commit, files) = base::since(session, reference)?;
    let verdict = Verdict::on(files.iter().flat_map(|file| &file.changes));
    if session.json {
        print_json(&json!({ "widens": verdict.widens, "breaking": verdict.breaks, "base": commit, "files": files }))?;
    } else {
        markdown::show(verdict.sentence(), &commit, &files);
    }
    Ok(verdict)
}

impl Verdict {
    fn on<'a>(changes: impl Iterator<Item = &'a Change> + Clone) -> Self {
        let any = |direction| changes.clone().any(|change| change.direction == direction);
        Self { widens: any(Direction::Wider), breaks: any(Direction::Breaking) }
    }

    fn sentence(&self) -> &'static str {
        if self.widens { "Authority widens." } else { "Authority does not widen." }
    }
}

/// Every difference between two versions of an agent, widenings first.
fn compare(old: &Examined, new: &Examined) -> Vec<Change> {
    let mut changes = diff(&old.agent, &new.agent);
    changes.extend(crate::team::changes(&old.team, &new.team));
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

fn label(direction: Direction) -> (&'static str, Style) {
    match direction {
        Direction::Wider => ("wider", BAD),
        Direction::Breaking => ("breaking", BAD),
        Direction::Narrower => ("narrower", GOOD),
        Direction::Neutral => ("changed", DIM),
    }
}

/// What follows a change's subject, with its values as `quote` writes them.
fn how(change: &Change, quote: fn(&str) -> String) -> String {
    match (change.old.as_deref().map(quote), change.new.as_deref().map(quote)) {
        (Some(old), Some(new)) => format!(": {old} → {new}"),
        (None, Some(new)) => format!(": adds {new}"),
        (Some(old), None) => format!(": removes {old}"),
        (None, None) => String::new(),
    }
}

fn show(change: &Change) {
    let (label, style) = label(change.direction);
    out!("{style}{label:9}{style:#}{}{}", line(&change.subject), how(change, |value| line(value)));
}
