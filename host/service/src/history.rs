//! Reads earlier runs back.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use remit_build::Package;
use remit_definition::wit::MODEL;
use remit_journal::{Broken, Payloads, Reader, Record, body, kind};
use remit_runtime::Continuation;
use remit_store::{Project, Run, RunFilter};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::access::Refusal;
use crate::delegation::handed_to;
use crate::launch::Setup;

/// The run that `name` means: an id, the start of one, or `last`.
pub async fn find_run(project: &Project, name: &str) -> Result<Run> {
    let id = name.trim().to_uppercase();
    let (prefix, limit) = match id.as_str() {
        "LAST" => (String::new(), 1),
        id => (format!("run_{}", id.trim_start_matches("RUN_")), 2),
    };
    match project
        .runs(RunFilter { prefix: &prefix, is_top_level: prefix.is_empty(), limit, ..Default::default() })
        .await?
        .as_slice()
    {
        [run] => Ok(run.clone()),
        [] => bail!(Refusal::not_found(
            "run_not_found",
            format!("there is no run `{name}` in the project `{}`; `remit runs` lists them", project.name())
        )),
        _ => bail!(Refusal::conflict(
            "run_ambiguous",
            format!("more than one run starts with `{name}`; give more of its id")
        )),
    }
}

/// Shows `visit` the records of `run` for as long as they verify, and counts them.
/// Fails with [`Broken`] where one does not.
pub async fn read_run(
    project: &Project,
    run: &mut Run,
    visit: impl FnMut(&Record, &Payloads<'_>) -> Result<()>,
) -> Result<u64> {
    read_run_with(project, run, &mut Reader::default(), visit).await
}

pub(crate) async fn read_run_with(
    project: &Project,
    run: &mut Run,
    reader: &mut Reader,
    mut visit: impl FnMut(&Record, &Payloads<'_>) -> Result<()>,
) -> Result<u64> {
    let (mut pages, mut count) = (project.pages(&run.run), 0);
    while let Some(page) = pages.next().await? {
        for record in &page {
            if record.kind == kind::OUTCOME && run.end.is_none() {
                // The run may have ended since it was looked up.
                *run = find_run(project, &run.run).await?;
            }
            let confirmed = |payloads| run.start.confirm(run.end.as_ref(), record).map(|()| payloads);
            let payloads: Result<_, Broken> = reader.push(record).and_then(confirmed);
            visit(record, &payloads?)?;
            count += 1;
        }
    }
    Ok(reader.finish(run.end.as_ref()).map(|()| count)?)
}

/// A record as it is shown.
#[derive(Debug, Serialize)]
pub struct WithPayloads {
    /// Its eight fields.
    #[serde(flatten)]
    pub record: Record,
    #[serde(skip_serializing_if = "Option::is_none")]
    payloads: Option<BTreeMap<String, Value>>,
}

impl WithPayloads {
    /// Each payload is text, `{"bytes": [...]}` where it is not text, or null where it is erased.
    pub fn new(record: Record, payloads: Option<&Payloads<'_>>) -> Self {
        let content =
            |bytes| String::from_utf8(bytes).map_or_else(|other| json!({ "bytes": other.into_bytes() }), Value::from);
        let contents = |payloads: &Payloads<'_>| {
            payloads.names().map(|name| (name.into(), payloads.get(name).map_or(Value::Null, content))).collect()
        };
        Self { record, payloads: payloads.map(contents) }
    }

    /// Roughly the bytes that it takes in memory.
    pub(crate) fn size(&self) -> u64 {
        let listed = |content: &Value| content["bytes"].as_array().map_or(0, |bytes| size_of_val(bytes.as_slice()));
        let contents = self.payloads.iter().flat_map(BTreeMap::values);
        self.record.size()
            + contents.map(|content| content.as_str().map_or(listed(content), str::len) as u64).sum::<u64>()
    }
}

/// What a follow-up to a run starts from.
pub struct Earlier {
    /// The very component that ran.
    pub package: Package,
    /// Its conversation.
    pub continuation: Continuation,
    /// How its caller set it up.
    pub setup: Setup,
    /// Its context.
    pub context: String,
}

#[derive(Deserialize)]
struct Messages {
    #[serde(default)]
    messages: Vec<Box<RawValue>>,
    message: Option<Box<RawValue>>,
}

impl Earlier {
    /// Reads the finished run that `name` means, or the one that it handed over to.
    pub async fn read(project: &Project, name: &str) -> Result<Self> {
        let run = find_run(project, name).await?;
        ensure!(run.end.is_some(), "{} has not finished", run.run);
        let mut run = handed_to(project, run).await?;
        let (mut setup, mut context, mut request, mut reply) = (None, None, None, None);
        read_run(project, &mut run, |record, payloads| {
            if record.kind == kind::START {
                (setup, context) = (payloads.get("setup"), payloads.get("context"));
            } else if let Ok(call) = record.body::<body::Call<'_>>()
                && call.import == MODEL
            {
                request = payloads.get("request").or(request.take());
                reply = payloads.get("result");
            }
            Ok(())
        })
        .await?;
        let package = Package::read(project.component(run.start.digest).await?)?;
        ensure!(
            package.agent().definition().code.is_none(),
            "{} is a run of code, which holds no conversation",
            run.run
        );
        let missing = || format!("{} has no conversation to continue; start a new run", run.run);
        let mut messages = serde_json::from_slice::<Messages>(&request.with_context(missing)?)?.messages;
        messages.extend(
            reply.map(|reply| serde_json::from_slice::<Messages>(&reply)).transpose()?.and_then(|reply| reply.message),
        );
        Ok(Self {
            setup: serde_json::from_slice(&setup.with_context(missing)?)?,
            context: String::from_utf8(context.with_context(missing)?)?,
            continuation: Continuation { run: run.run, messages },
            package,
        })
    }
}

/// Every run with no outcome, newest first.
pub(crate) async fn unended(project: &Project) -> Result<Vec<Run>> {
    project.runs(RunFilter { outcome: Some("unended"), limit: u32::MAX, ..Default::default() }).await
}
