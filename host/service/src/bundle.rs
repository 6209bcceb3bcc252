//! One run with its component and its proof, from the store or from an exported file.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use remit_build::Package;
use remit_definition::{Ceilings, PromptLimits, read_limited};
use remit_journal::proof::{Entry, PublicKey};
use remit_journal::{Broken, Digest, Payloads, Reader, Record, Time, body, kind};
use remit_runtime::{Engine, EngineOptions, Purpose, Replayed, Script, Terms};
use remit_store::Project;
use serde::{Deserialize, Serialize};

use crate::history::find_run;
use crate::proof::Report;

/// The largest exported file that is read.
pub const MAX_EXPORT_BYTES: u64 = 2 << 30;
const FORMAT: u32 = 1;

/// All that is needed to verify and replay a run. Nothing in it is trusted until it is verified.
pub struct Bundle {
    /// The run's id.
    pub run: String,
    component: Vec<u8>,
    records: Vec<Record>,
    proof: Option<Entry>,
}

/// The first line of an export.
#[derive(Serialize, Deserialize)]
struct Header {
    remit_export: u32,
    run: String,
    proof: Option<Entry>,
    #[serde(with = "const_hex::serde::no_prefix")]
    component: Vec<u8>,
}

/// Each further line. The body is a string, so that its exact text survives any JSON tool.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Line {
    id: Digest,
    thread: Arc<str>,
    clock: u64,
    parent: Option<Digest>,
    actor: Arc<str>,
    kind: String,
    at: i64,
    body: String,
    #[serde(with = "const_hex::serde::no_prefix")]
    parts: Vec<u8>,
}

impl Bundle {
    /// The run that `name` means, as the store has it.
    pub async fn from_store(project: &Project, name: &str) -> Result<Self> {
        let run = find_run(project, name).await?;
        let (mut pages, mut records) = (project.pages(&run.run), Vec::new());
        while let Some(page) = pages.next().await? {
            records.extend(page);
        }
        let component = project.component_unchecked(run.start.digest).await?.unwrap_or_default();
        Ok(Self { proof: project.entry(&run.run).await?, run: run.run, component, records })
    }

    /// Reads an exported file. One that says it is too large is not read.
    pub fn open(path: &Path) -> Result<Self> {
        let file = File::open(path)?;
        ensure!(
            file.metadata()?.len() <= MAX_EXPORT_BYTES,
            "this is larger than the limit of {} GiB",
            MAX_EXPORT_BYTES >> 30
        );
        Self::parse(&read_limited(file, MAX_EXPORT_BYTES)?)
    }

    /// Reads the exported form.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let mut lines =
            bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes).trim_ascii().split(|byte| *byte == b'\n');
        let header: Header = serde_json::from_slice(lines.next().unwrap_or_default())
            .map_err(|_| anyhow!("this is not a file from `remit export`, or its first line is damaged"))?;
        ensure!(header.remit_export <= FORMAT, "a newer Remit exported this; upgrade Remit");
        let records = lines.zip(2..).map(|(line, number)| {
            let Line { id, thread, clock, parent, actor, kind, at, body, parts } =
                serde_json::from_slice(line).with_context(|| format!("line {number} is not a record"))?;
            Ok(Record { id, thread, clock, parent, actor, kind: kind.into(), at: Time(at), body, parts })
        });
        Ok(Self {
            records: records.collect::<Result<_>>()?,
            run: header.run,
            component: header.component,
            proof: header.proof,
        })
    }

    /// Writes the exported form: JSON, one object a line.
    pub fn write(self, mut file: impl Write) -> Result<()> {
        serde_json::to_writer(
            &mut file,
            &Header { remit_export: FORMAT, run: self.run, proof: self.proof, component: self.component },
        )?;
        for Record { id, thread, clock, parent, actor, kind, at, body, parts } in self.records {
            writeln!(file)?;
            serde_json::to_writer(
                &mut file,
                &Line { id, thread, clock, parent, actor, kind: kind.into(), at: at.0, body, parts },
            )?;
        }
        writeln!(file)?;
        Ok(file.flush()?)
    }

    /// Leaves the component out, for a reader who wants only the records.
    pub fn without_component(self) -> Self {
        Self { component: Vec::new(), ..self }
    }

    /// Leaves the payloads out, as if they had been erased.
    pub(crate) fn without_payloads(mut self) -> Self {
        self.records.iter_mut().for_each(|record| record.parts.clear());
        self
    }

    /// The records, unchecked.
    pub fn records(&self) -> &[Record] {
        &self.records
    }

    /// Checks the chain and the component, showing each record to `visit`.
    pub(crate) fn walk(&self, mut visit: impl FnMut(&Record, &Payloads<'_>) -> Result<()>) -> Result<()> {
        let mut reader = Reader::default();
        for record in &self.records {
            visit(record, &reader.push(record)?)?;
            if *record.thread != self.run {
                return Err(Broken { clock: record.clock, fault: "belongs to another run" }.into());
            }
        }
        let start = self
            .records
            .first()
            .filter(|first| first.kind == kind::START)
            .and_then(|first| first.body::<body::Start<'_>>().ok());
        match start {
            None => Err(Broken { clock: 0, fault: "is missing" }.into()),
            Some(start) if start.digest != Digest::of(&self.component) => {
                Err(Broken { clock: 0, fault: "names another component than the one that is here" }.into())
            }
            Some(_) => Ok(()),
        }
    }

    /// Checks the chain, the component, and that one of `keys` signed the last record.
    pub fn verify(&self, keys: &[PublicKey]) -> Report {
        let count = self.records.len() as u64;
        let fault = self.walk(|_, _| Ok(())).err().map(|broken| broken.to_string()).or_else(|| match &self.proof {
            None => Some("it is not signed; a run is signed when it ends or waits".into()),
            Some(proof) if !proof.is_signed_by(keys) || proof.run != self.run => {
                Some("it is not signed by the key".into())
            }
            Some(proof) if proof.clock >= count => {
                Some(format!("records {count} to {} were signed, and have been removed", proof.clock))
            }
            Some(proof) if self.records[proof.clock as usize].id != proof.record => {
                Some(format!("the records up to {} are not the ones that were signed", proof.clock))
            }
            Some(proof) => {
                (proof.clock + 1 < count).then(|| format!("the records after {} are not signed", proof.clock))
            }
        });
        Report {
            runs: 1,
            records: count,
            unsigned: 0,
            faults: fault.map(|fault| format!("{}: {fault}", self.run)).into_iter().collect(),
        }
    }

    /// Executes the component against the records. Fails with [`Broken`] where they do not chain.
    pub async fn replay(self, options: EngineOptions, ceilings: &Ceilings) -> Result<Replayed> {
        self.replay_on(&Engine::new(&EngineOptions { sandboxes: 1, ..options })?, ceilings).await
    }

    /// The same, on an engine that there is already.
    pub(crate) async fn replay_on(self, engine: &Engine, ceilings: &Ceilings) -> Result<Replayed> {
        let mut script = Script::default();
        self.walk(|record, payloads| script.push(record, payloads))?;
        if let Some(proof) = &self.proof
            && self.records.get(proof.clock as usize).is_none()
        {
            return Err(Broken { clock: self.records.len() as u64, fault: "is missing" }.into());
        }
        let prompt_limits = PromptLimits { max_chars: usize::MAX, max_placeholders: usize::MAX };
        let terms = Terms { purpose: Purpose::Replay, ceilings: ceilings.clone(), prompt_limits, ..Terms::default() };
        let agent = engine.admit(&Package::read(self.component)?, &terms)?;
        Arc::new(agent).replay(script).await
    }
}
