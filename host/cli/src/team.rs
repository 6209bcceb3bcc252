//! Finds the agents that an agent delegates to, among the files around it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use remit_definition::load::MEMBER_ENDINGS;
use remit_definition::{Agent, find_definition, is_definition};
use remit_service::{MAX_TEAM, Pin, Pins};

use crate::source::Sourced;
use crate::terminal::warn;

/// An agent, and every other that it can reach.
pub struct Team<T> {
    /// The first is the agent itself.
    pub members: Vec<T>,
    /// Which member calls which by what name.
    links: Vec<(usize, String, usize)>,
}

/// The file of the agent that `file` calls `name`: beside it, or in a folder of that name there or one above.
/// A built component's team is looked for among built components first.
fn locate(file: &Path, name: &str) -> Option<PathBuf> {
    let folder = file.parent()?;
    let endings = (!is_definition(file)).then_some(".wasm").into_iter().chain(MEMBER_ENDINGS);
    let beside = endings.map(|ending| folder.join(format!("{name}{ending}"))).find(|file| file.is_file());
    let folders = [folder.join(name), folder.join("..").join(name)].into_iter().filter(|folder| folder.is_dir());
    beside.or_else(|| folders.filter_map(|folder| find_definition(&folder).ok()).next())?.canonicalize().ok()
}

impl<T: AsRef<Agent>> Team<T> {
    /// The team of `first`, which is what `path` holds. A workflow needs all of its own; any other agent does without.
    pub fn gather(path: &Path, first: T, read: impl Fn(&Path) -> Result<T>) -> Result<Self> {
        let mut team = Self { members: vec![first], links: Vec::new() };
        if team.members[0].as_ref().definition().agents.is_empty() {
            return Ok(team);
        }
        let (mut files, mut next) = (vec![find_definition(path)?.canonicalize()?], 0);
        while let Some(parent) = team.members.get(next).map(|member| member.as_ref().clone()) {
            for name in &parent.definition().agents {
                ensure!(team.links.len() < MAX_TEAM, "an agent reaches at most {MAX_TEAM} others");
                let mut find = || {
                    let Some(file) = locate(&files[next], name) else {
                        bail!("there is no {name}.agent.md or {name}/ beside it")
                    };
                    let at = files.iter().position(|known| *known == file).unwrap_or(files.len());
                    if at == files.len() {
                        team.members.push(read(&file)?);
                        files.push(file);
                    }
                    Ok(at)
                };
                match (
                    find().with_context(|| format!("`{}` cannot delegate to `{name}`", parent.id())),
                    &parent.manifest().workflow,
                ) {
                    (Err(error), None) => warn(format_args!("{error:#}")),
                    (at, workflow) => {
                        let at = at?;
                        let cast = workflow
                            .as_ref()
                            .map(|steps| steps.cast(parent.id(), name, team.members[at].as_ref().definition()));
                        cast.transpose().map_err(|cause| anyhow!(cause))?;
                        team.links.push((next, name.clone(), at));
                    }
                }
            }
            next += 1;
        }
        Ok(team)
    }
}

impl Team<Sourced> {
    pub fn pins(&self) -> Pins {
        let (mut pins, digest) = (Pins::new(), |at: &usize| self.members[*at].package.digest());
        for (parent, name, member) in &self.links {
            pins.entry(digest(parent))
                .or_default()
                .insert(name.clone(), Pin { digest: digest(member), definition: None });
        }
        pins
    }
}
