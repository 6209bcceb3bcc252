//! Whom a message hands off to, and what that run is told of its thread.

use anyhow::{Result, ensure};
use remit_journal::body;
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

use super::{DEFAULT_AGENT, Message};
use crate::access::{Member, Permission, Refusal};
use crate::delegation::handed_to;
use crate::history::find_run;
use crate::runs::start::Ready;
use crate::runs::{NewRun, ShownEnvelope};

/// How much of a thread a run is told.
const RECALLED_RECORDS: u64 = 40;
const RECALLED_BYTES: usize = 4000;

/// Whom a message hands off to, and what it follows in its thread.
struct Address<'a> {
    agent: String,
    goal: &'a str,
    length: u64,
    last_run: Option<String>,
}

impl Message {
    /// Its line in what a later run is told.
    fn quoted(&self) -> Option<String> {
        let (who, said) = match &self.run {
            None => (self.actor.rsplit(':').next()?, self.text.clone()?),
            Some(ShownEnvelope(run)) => {
                let result = run
                    .result
                    .as_ref()
                    .map(|json| serde_json::from_str(json.get()).unwrap_or_else(|_| json.get().to_owned()));
                (&*run.agent, result.or_else(|| run.message.clone())?)
            }
        };
        // As JSON, so that nobody's words can pass for another's line.
        Some(format!("{who}: {}\n", Value::from(&said[..said.floor_char_boundary(RECALLED_BYTES)])))
    }
}

/// The agent that `text` opens by naming, and the rest of it.
fn mention(text: &str) -> Option<(&str, &str)> {
    let named = text.trim_start_matches(['\u{feff}', ' ', '\t', '\r', '\n']).strip_prefix('@')?;
    let (name, goal) = named.split_once(char::is_whitespace).unwrap_or((named, ""));
    Some((name.trim_end_matches([':', ',']), goal.trim()))
}

impl Member {
    /// The agent that a thread was handed over to in the run `last`, or in one that it follows.
    async fn heir(&self, last: &str) -> Result<Option<String>> {
        let mut next = Some(last.to_owned());
        for _ in 0..RECALLED_RECORDS {
            let Some(id) = next.take() else { break };
            let run = find_run(&self.project, &id).await?;
            // Finding out takes reading the whole run.
            let may_hand_over =
                self.instance().definition(&self.project, run.start.digest).await?.definition().handover.is_some();
            let heir = if may_hand_over { handed_to(&self.project, run).await? } else { run };
            if heir.run != id {
                return Ok(Some(heir.start.agent.to_string()));
            } else if let Some(start) = self.project.some_records(&id, 0, 1).await?.first() {
                next = start.body::<body::Start<'_>>()?.continues.map(String::from);
            }
        }
        Ok(None)
    }

    /// The agent that `text` would hand off to, in `thread` or in a new one.
    pub async fn addressee(&self, thread: Option<&str>, text: &str) -> Result<Option<String>> {
        self.require(Permission::Read)?;
        let thread = if let Some(id) = thread { self.thread(id).await? } else { String::new() };
        Ok(self.address(&thread, text).await?.map(|address| address.agent))
    }

    /// A name that is no agent's is just somebody's.
    async fn address<'a>(&self, thread: &str, text: &'a str) -> Result<Option<Address<'a>>> {
        let (agent, goal) = match mention(text) {
            Some((name, goal)) if name.eq_ignore_ascii_case("agent") => (None, goal),
            Some((name, goal)) => match self.resolve_agent(name).await {
                Err(error) if error.is::<Refusal>() => return Ok(None),
                resolved => resolved.map(|_| (Some(name.to_owned()), goal))?,
            },
            None => return Ok(None),
        };
        let length = self.project.length(thread).await?;
        let earlier = self.project.records(thread, length.saturating_sub(RECALLED_RECORDS)).await?;
        let mut last_run = None;
        for record in earlier.iter().rev() {
            if let Some(id) = record.body::<Value>()?["run"].as_str().filter(|_| last_run.is_none()) {
                last_run = self.project.run(id).await?.map(|run| run.run);
            }
        }
        let agent = match (agent, &last_run) {
            (None, Some(last)) => self.heir(last).await?,
            (named, _) => named,
        };
        Ok(Some(Address { agent: agent.unwrap_or(DEFAULT_AGENT.into()), goal, length, last_run }))
    }

    /// The run that `text` asks for, if any.
    pub(super) async fn hand_off(&self, thread: &str, text: &str) -> Result<Option<Ready>> {
        let Some(Address { agent, goal, length, last_run }) = self.address(thread, text).await? else {
            return Ok(None);
        };
        ensure!(!goal.is_empty(), Refusal::invalid("no_goal", "say what the agent is to do, after its name"));
        let definition = self.instance().definition(&self.project, self.resolve_agent(&agent).await?.digest).await?;
        let input = match RawValue::from_string(goal.into()) {
            // Code and workflows hold no conversation, and most take no plain text.
            Ok(json) if definition.definition().code.is_some() && goal.starts_with(['{', '[']) => json,
            _ => {
                let earlier = self.read_messages(thread, length.saturating_sub(RECALLED_RECORDS), RECALLED_RECORDS);
                to_raw_value(&match earlier.await?.iter().filter_map(Message::quoted).collect::<String>() {
                    quoted if quoted.is_empty() => goal.to_owned(),
                    quoted => format!("Earlier in this thread:\n{quoted}\n{} now asks:\n{goal}", self.name),
                })?
            }
        };
        let new = NewRun { agent, input: Some(input), session: Some(thread.into()), ..NewRun::default() };
        let mut ready = self.prepare(new, Some((thread.into(), last_run)), Default::default()).await?;
        self.account(&mut ready, None).await.map(|_| Some(ready))
    }
}
