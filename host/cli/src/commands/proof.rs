//! `remit verify`, `export`, `replay`, `key` and `checkpoint`: proving what a run did.

use std::fs::{File, Permissions};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use remit_definition::read_text;
use remit_journal::proof::PublicKey;
use remit_runtime::EngineOptions;
use remit_service::insight::Rerun;
use remit_service::{Bundle, Report, public_keys, verify_store};
use serde_json::json;

use crate::Exit;
use crate::session::{Session, block_on};
use crate::terminal::{BAD, GOOD, count, line, out, print_json};

#[derive(clap::Args)]
pub struct Verify {
    /// An exported file, or a run [default: the whole store]
    #[arg(value_name = "FILE|RUN")]
    target: Option<String>,
    /// A public key to trust, as `remit key` prints it [default: this instance's]
    #[arg(long = "key", value_name = "DID")]
    keys: Vec<PublicKey>,
    /// A checkpoint from earlier, which the store's log must still begin with
    #[arg(long, value_name = "FILE", conflicts_with = "target")]
    checkpoint: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct Export {
    /// A run's id, the start of one, or `last`
    run: String,
    /// Where to write it
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
}

#[derive(clap::Args)]
pub struct Replay {
    /// A run, or an exported file
    #[arg(value_name = "RUN|FILE")]
    target: String,
}

/// A run's id has neither a dot nor a slash, so a missing file is not looked for among the runs.
fn is_file(target: &str) -> bool {
    target.contains(['.', '/']) || Path::new(target).is_file()
}

pub fn bundle(session: &Session, target: &str) -> Result<Bundle> {
    match is_file(target) {
        true => Bundle::open(Path::new(target)).context(target.to_owned()),
        false if session.url.is_some() => session.with_client(async |api| api.bundle(target, "export").await),
        false => session
            .read_store(async |project| Bundle::from_store(&project.context("nothing has run yet")?, target).await),
    }
}

impl Verify {
    pub fn execute(self, session: &Session) -> Result<Exit> {
        let keys = if self.keys.is_empty() { public_keys(&session.locations.data_dir()?)? } else { self.keys };
        ensure!(
            !keys.is_empty(),
            "this instance has no key, since nothing has run here; for another's file, give the signer's with --key, as `remit key` prints it there"
        );
        let report = match &self.target {
            Some(target) => bundle(session, target)?.verify(&keys),
            None => {
                let read = |path: &PathBuf| anyhow::Ok(serde_json::from_str(&read_text(File::open(path)?)?)?);
                let kept = self.checkpoint.as_ref().map(read).transpose().context("--checkpoint")?;
                session.with_store(async |store| verify_store(store, &keys, kept.as_ref()).await)?
            }
        };
        let Report { runs, records, unsigned, faults } = &report;
        if session.json {
            print_json(
                &json!({ "ok": faults.is_empty(), "runs": runs, "records": records, "unsigned": unsigned, "faults": faults }),
            )?;
        } else if faults.is_empty() {
            let open = if *unsigned > 0 {
                format!("; {unsigned} under way or dead, and chained but not yet signed")
            } else {
                String::new()
            };
            out!("{GOOD}verified{GOOD:#}: {}, {}{open}", count(*runs, "run"), count(*records, "record"));
        } else {
            faults.iter().for_each(|fault| out!("{BAD}failed{BAD:#}: {}", line(fault)));
        }
        Ok(Exit::done_if(faults.is_empty()))
    }
}

impl Export {
    pub fn execute(self, session: &Session) -> Result<Exit> {
        let bundle = bundle(session, &self.run)?;
        let (run, file) = (bundle.run.clone(), self.output.display().to_string());
        // It holds all that the run read and wrote, so it is as private as the store.
        let created = File::options().write(true).create(true).truncate(true).mode(0o600).open(&self.output);
        let created = created.with_context(|| format!("cannot write {file}"))?;
        if created.metadata()?.is_file() {
            created.set_permissions(Permissions::from_mode(0o600))?;
        }
        bundle.write(std::io::BufWriter::new(created))?;
        if session.json {
            print_json(&json!({ "run": run, "file": file }))?
        } else {
            out!("{}", line(file))
        }
        Ok(Exit::Done)
    }
}

impl Replay {
    pub fn execute(self, session: &Session) -> Result<Exit> {
        let (bundle, config) = (bundle(session, &self.target)?, session.config()?);
        let (run, cache) = (
            bundle.run.clone(),
            if is_file(&self.target) || session.url.is_some() { None } else { Some(session.locations.data_dir()?) },
        );
        let engine = EngineOptions { state: cache, ..config.server.own_engine(1)? };
        let rerun = Rerun::of(block_on(bundle.replay(engine, config.ceilings())))?;
        match (session.json, rerun.is_confirmed) {
            (true, _) => {
                let mut report = rerun.report;
                (report["run"], report["ok"]) = (run.into(), rerun.is_confirmed.into());
                print_json(&report)?
            }
            (_, true) => out!("{GOOD}confirmed{GOOD:#}: {}", rerun.finding),
            (_, false) => out!("{BAD}diverged{BAD:#}: {}", rerun.finding),
        }
        Ok(Exit::done_if(rerun.is_confirmed))
    }
}

pub fn key(session: &Session) -> Result<Exit> {
    let key = session.with_instance(async |instance, _| Ok(instance.public_keys()?[0].to_string()))?;
    if session.json {
        print_json(&json!({ "key": key }))?
    } else {
        out!("{key}")
    }
    Ok(Exit::Done)
}

pub fn checkpoint(session: &Session) -> Result<Exit> {
    let checkpoint =
        session.with_instance(async |instance, _| instance.store().snapshot().await?.checkpoint().await)?;
    print_json(&checkpoint.context("no run has been signed yet")?)?;
    Ok(Exit::Done)
}
