//! `remit diff`: whether a new version of an agent may do more than the old one.

mod base;
mod markdown;
mod packs;
mod settings;
mod tree;

use std::path::PathBuf;

use anyhow::{Context, Result};
use remit_definition::{Change, Direction};
use remit_service::insight::changes::{Verdict, between, how, label};
use serde_json::json;

use crate::Exit;
use crate::session::Session;
use crate::source::{self, Examined};
use crate::terminal::{line, out, print_json};
use crate::timeline::style;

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
        let changes = compare(&source::examine(&old, &config)?, &source::examine(&new, &config)?);
        let verdict = Verdict::on(changes.iter());
        if session.json {
            print_json(&json!({ "widens": verdict.widens, "breaking": verdict.breaks, "changes": changes }))?;
        } else {
            changes.iter().for_each(show);
            out!("{}{}", verdict.sentence(), if verdict.breaks { " A change is breaking." } else { "" });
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

/// Every difference between two versions of an agent, widenings first.
fn compare(old: &Examined, new: &Examined) -> Vec<Change> {
    let mut changes = between((&old.agent, &old.team), (&new.agent, &new.team));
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
    let (label, tone) = label(change.direction);
    let style = style(tone);
    out!("{style}{label:9}{style:#}{}{}", line(&change.subject), how(change, |value| line(value)));
}
