//! `remit test`: the cases beside each definition, with no key, no network and no store.

mod junit;
pub mod suites;

use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use remit_runtime::EngineOptions;
use remit_service::Config;
use remit_service::evaluation::{Bench, Suite};
use serde::Serialize;

use crate::Exit;
use crate::session::{Session, block_on};
use crate::source;
use crate::terminal::{BAD, DIM, GOOD, line, out, print_json, warn};
use crate::toolchain::write_file;

#[derive(clap::Args)]
pub struct Test {
    /// Definitions, components, or folders to search for definitions
    #[arg(default_value = ".", value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Run only the cases with this text in their name or their file's path
    #[arg(long, value_name = "TEXT", conflicts_with = "record")]
    only: Option<String>,
    /// Fail for an agent that has no case
    #[arg(long, conflicts_with = "record")]
    require_cases: bool,
    /// Write the results to this file too, as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Turn this run, or exported file, into a new suite beside its agent, and run that
    #[arg(long, value_name = "RUN|FILE")]
    record: Option<String>,
    /// What to call that suite [default: the run's id]
    #[arg(long, requires = "record", value_name = "ID")]
    name: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Standing {
    Passed,
    Failed,
    /// An agent or a suite cannot be read or built.
    Error,
    Skipped,
}

/// What came of a case, or of a file whose cases could not be run.
#[derive(Serialize)]
struct Tested {
    file: String,
    name: String,
    status: Standing,
    #[serde(skip_serializing_if = "Option::is_none")]
    message: Option<String>,
    seconds: f64,
}

struct Runner<'a> {
    options: &'a Test,
    config: Config,
    data: Option<PathBuf>,
    is_quiet: bool,
    results: Vec<Tested>,
}

impl Test {
    pub fn execute(self, session: &Session) -> Result<Exit> {
        let config = session.config()?;
        config.policy()?;
        let agents = self.paths.iter().map(|path| suites::agents_under(path)).collect::<Result<Vec<_>>>()?.concat();
        ensure!(!agents.is_empty(), "there is no definition to test; name a folder that holds one");
        let mut runner = Runner {
            options: &self,
            config,
            data: session.locations.data_dir().ok(),
            is_quiet: session.json,
            results: Vec::new(),
        };
        if let Some(run) = &self.record {
            let (agent, suite) = self.record(session, &runner.config, run, &agents)?;
            runner.suites(agent, [suite])?;
        }
        for agent in agents.iter().filter(|_| self.record.is_none()) {
            if let Err(error) = runner.agent(agent) {
                runner.note(agent, "the agent", Standing::Error, Some(error), 0.0);
            }
        }

        let results = runner.results;
        self.junit.iter().try_for_each(|file| write_file(file, junit::report(&results)))?;
        let of = |standing| results.iter().filter(|tested| tested.status == standing).count();
        let (passed, failed) = (of(Standing::Passed), of(Standing::Failed) + of(Standing::Error));
        let is_empty_search = self.only.is_some() && passed == 0;
        if is_empty_search && failed == 0 {
            crate::terminal::warn("no case matches --only");
        }
        let exit = if of(Standing::Error) > 0 { Exit::Refused } else { Exit::done_if(failed == 0 && !is_empty_search) };
        if session.json {
            print_json(
                &serde_json::json!({ "ok": exit == Exit::Done, "passed": passed, "failed": failed, "cases": results }),
            )?;
        } else {
            out!("{passed} passed, {failed} failed");
        }
        Ok(exit)
    }

    /// Writes the suite, and gives its agent's path and its own.
    fn record<'a>(
        &self,
        session: &Session,
        config: &Config,
        run: &str,
        agents: &'a [PathBuf],
    ) -> Result<(&'a Path, PathBuf)> {
        let bundle = super::proof::bundle(session, run)?;
        let name = self.name.as_deref().unwrap_or(&bundle.run).trim();
        let is_plain = name.chars().all(|c| c.is_alphanumeric() || " -_".contains(c));
        ensure!(
            is_plain && !name.is_empty(),
            "a suite's name is letters, digits, spaces, `-` and `_`; give one with --name"
        );
        let (id, text) = bundle.to_suite(name).with_context(|| format!("{} cannot be recorded", bundle.run))?;
        let is_its = |agent: &&PathBuf| source::examine(agent, config).is_ok_and(|examined| examined.agent.id() == id);
        let agent = match agents.iter().filter(is_its).collect::<Vec<_>>().as_slice() {
            [only] => *only,
            [] => bail!("{} is a run of `{id}`, which is not here; name its definition", bundle.run),
            [first, second, ..] => bail!("both {} and {} are `{id}`; name one", first.display(), second.display()),
        };
        if let Some(taken) = suites::of(agent, &id)?.get(&name.to_lowercase()) {
            bail!("{} exists; remove it, or give another --name", taken.display());
        }
        let file = suites::folder(agent, &id)?.join(format!("{name}.yaml"));
        write_file(&file, text)?;
        warn(format_args!("{} holds the run's input and replies; read it before you commit it", file.display()));
        Ok((agent, file))
    }
}

impl Runner<'_> {
    fn agent(&mut self, path: &Path) -> Result<()> {
        let agent = source::examine(path, &self.config)?.agent;
        let (suites, folder) = (suites::of(path, agent.id())?, suites::folder(path, agent.id())?);
        for id in agent.definition().observability.eval_suite_ids.iter().map(|id| id.trim().to_lowercase()) {
            if !suites.contains_key(&id) {
                let cause = anyhow::anyhow!("it is among `eval_suite_ids`, and {} has no {id}.yaml", folder.display());
                self.note(path, &id, Standing::Failed, Some(cause), 0.0);
            }
        }
        if suites.is_empty() {
            let status = if self.options.require_cases { Standing::Failed } else { Standing::Skipped };
            self.note(path, agent.id(), status, Some(anyhow::anyhow!("it has no case in {}", folder.display())), 0.0);
        }
        self.suites(path, suites.into_values())
    }

    /// The agent is built only where a case is to run.
    fn suites(&mut self, agent: &Path, files: impl IntoIterator<Item = PathBuf>) -> Result<()> {
        let only = self.options.only.as_deref().unwrap_or_default().trim().to_lowercase();
        let mut cases = Vec::new();
        for file in files {
            match suites::read(&file).and_then(|text| Suite::parse(&text)) {
                Ok(suite) => cases.extend(suite.cases.into_iter().map(|case| (file.clone(), case))),
                Err(error) => self.note(&file, "the suite", Standing::Error, Some(error), 0.0),
            }
        }
        cases.retain(|(file, case)| format!("{} {}", file.display(), case.name).to_lowercase().contains(&only));
        if cases.is_empty() {
            return Ok(());
        }
        let package = source::package(agent, &self.config)?.package;
        // Only an interpreter takes so long to compile that it is worth creating a data directory for.
        let cache = self.data.clone().filter(|data| data.is_dir() || package.agent().definition().wasi);
        let bench = Bench::new(&self.config, package, EngineOptions { cache, ..self.config.server.own_engine(1)? })?;
        block_on(async {
            for (file, case) in cases {
                let (name, started) = (case.name.clone(), Instant::now());
                let failure = bench.run(case).await.err();
                let status = if failure.is_some() { Standing::Failed } else { Standing::Passed };
                self.note(&file, &name, status, failure, started.elapsed().as_secs_f64());
            }
            Ok(())
        })
    }

    fn note(&mut self, file: &Path, name: &str, status: Standing, cause: Option<anyhow::Error>, seconds: f64) {
        let file = file.trim_prefix(".").display().to_string();
        let message = cause.map(|cause| format!("{cause:#}"));
        let (label, style) = match status {
            Standing::Passed => ("ok", GOOD),
            Standing::Failed => ("failed", BAD),
            Standing::Error => ("error", BAD),
            Standing::Skipped => ("skipped", DIM),
        };
        if !self.is_quiet {
            out!("{style}{label:8}{style:#}{}: {}", line(&file), line(name));
            message.iter().for_each(|message| out!("{:8}{}", "", line(message)));
        }
        self.results.push(Tested { file, name: name.into(), status, message, seconds });
    }
}
