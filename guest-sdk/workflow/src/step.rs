//! One step: its request, its retries, and what its reply amounts to.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::fence::unfence;
use crate::remit::agent::types::Failure;
use crate::remit::agent::{context, model, operation};
use crate::scope::Scope;
use crate::{Stop, blocked, select};

const FIRST_PAUSE_MS: u64 = 250;

/// A step as the brief gives it: as it was written, with the grants that it goes through.
#[derive(Deserialize)]
pub struct Step {
    pub id: String,
    pub needs: Vec<String>,
    #[serde(rename = "if")]
    condition: Option<String>,
    slots: Vec<u32>,
    agent: Vec<String>,
    role: Option<String>,
    task: Option<String>,
    action: Option<String>,
    model: Option<Value>,
    agent_ref: Option<String>,
    output_schema_ref: Option<Value>,
    approval: Option<Value>,
    with: Option<Value>,
    retries: u32,
}

/// A step that has begun.
pub struct Progress {
    pub step: Step,
    /// Its call, or the pause before the next attempt.
    pub ticket: u32,
    /// With none, the call goes to the model.
    slot: Option<u32>,
    request: Value,
    failures: u32,
    is_pausing: bool,
}

fn start(slot: Option<u32>, request: &Value) -> u32 {
    let Some(slot) = slot else { return model::start(&request.to_string()) };
    select(slot);
    operation::start(&request.to_string())
}

fn error(code: &str, message: impl Into<String>) -> Failure {
    Failure { denied: false, code: code.into(), message: message.into() }
}

impl Step {
    fn stop(&self, reason: &str, cause: &str) -> Stop {
        blocked(reason, format!("the step `{}`: {cause}", self.id))
    }

    pub fn is_wanted(&self, scope: &Scope) -> Result<bool, Stop> {
        match self.condition.as_ref().map(|condition| scope.evaluate(condition)).transpose() {
            Ok(value) => Ok(value.is_none_or(|value| value.is_true())),
            Err(cause) => Err(self.stop("input_invalid", &cause)),
        }
    }

    /// The slot of the eligible agent with the best record. Of equals, the first listed.
    fn choose(&self) -> Result<u32, Stop> {
        let question = json!({ "trust": true, "role": self.role, "task": self.task, "action": self.action });
        let trust = |slot: &u32| context::wait(&[start(Some(*slot), &question)]).reply.ok()?.parse::<f64>().ok();
        let rated = self.slots.iter().zip(&self.agent).filter_map(|(slot, name)| Some((trust(slot)?, *slot, name)));
        let best = rated.reduce(|best, next| if next.0 > best.0 { next } else { best });
        let (trust, slot, name) =
            best.ok_or_else(|| self.stop("tool_unavailable", "none of its agents can take it"))?;
        context::log("info", &format!("the step `{}` goes to {name}, whose trust is {trust}", self.id));
        Ok(slot)
    }

    fn request(&self, scope: &Scope, system: &str) -> Result<Value, String> {
        let with = scope.fill(self.with.as_ref().unwrap_or(&json!({})))?;
        let text = |template| scope.fill(template).map(|value| value.as_str().map_or(value.to_string(), String::from));
        Ok(match (&self.model, &self.approval) {
            (Some(question), _) if self.agent_ref.is_some() => json!({ "input": scope.fill(question)? }),
            (Some(question), _) => {
                let form = self
                    .output_schema_ref
                    .iter()
                    .map(|schema| format!("\n\nAnswer with JSON alone, matching this JSON Schema:\n{schema}"));
                let system = system.to_owned() + &form.collect::<String>();
                let system = (!system.trim().is_empty()).then(|| json!({ "role": "system", "content": system.trim() }));
                json!({ "messages": Vec::from_iter(system.into_iter().chain([json!({ "role": "user", "content": text(question)? })])) })
            }
            (_, Some(question)) => json!({ "question": text(question)?, "with": with }),
            _ if self.agent.is_empty() => with,
            _ => json!({ "input": with, "role": self.role, "task": self.task, "action": self.action }),
        })
    }
}

impl Progress {
    pub fn begin(step: Step, scope: &Scope, system: &str) -> Result<Self, Stop> {
        let request = step.request(scope, system).map_err(|cause| step.stop("input_invalid", &cause))?;
        let slot = if step.slots.len() > 1 { Some(step.choose()?) } else { step.slots.first().copied() };
        Ok(Self { ticket: start(slot, &request), step, slot, request, failures: 0, is_pausing: false })
    }

    /// Takes the reply to its ticket, and gives the step's result once it has one.
    pub fn advance(&mut self, reply: Result<String, Failure>) -> Result<Option<Value>, Stop> {
        if std::mem::take(&mut self.is_pausing) {
            self.ticket = start(self.slot, &self.request);
            return Ok(None);
        }
        let failure = match reply.and_then(|json| self.read(&json)) {
            Ok(result) => return Ok(Some(result)),
            Err(failure) => failure,
        };
        let reason = match failure.code.as_str() {
            "declined" | "expired" | "cancelled" => "decision_required",
            "invalid_arguments" => "input_invalid",
            _ if failure.denied => "tool_unavailable",
            // Another attempt would be blocked too, or would repeat what the first has done.
            "blocked" | "partly_done" => "precondition_failed",
            _ if self.failures < self.step.retries => {
                (self.ticket, self.is_pausing) = (context::start_timer(FIRST_PAUSE_MS << self.failures), true);
                self.failures += 1;
                return Ok(None);
            }
            _ => "internal_error",
        };
        Err(self.step.stop(reason, &failure.message))
    }

    fn read(&mut self, json: &str) -> Result<Value, Failure> {
        let mut reply: Value = serde_json::from_str(json).map_err(|cause| error("unreadable", cause.to_string()))?;
        match &self.step {
            step if step.agent_ref.is_some() || !step.agent.is_empty() => Ok(reply["result"].take()),
            step if step.model.is_some() => self.read_answer(&reply),
            step if step.approval.is_some() && reply["approved"] != true => {
                let why = reply["answer"].as_str().map(|why| format!(": {why}")).unwrap_or_default();
                Err(error("declined", format!("{} declined{why}", reply["by"].as_str().unwrap_or_default())))
            }
            _ => Ok(reply),
        }
    }

    /// Where the answer breaks its schema, the next attempt is told how.
    fn read_answer(&mut self, reply: &Value) -> Result<Value, Failure> {
        let text = reply["message"]["content"].as_str().filter(|_| reply["finish"] == "stop");
        let text =
            text.ok_or_else(|| error("unfinished", format!("the model did not finish: {}", reply["finish"])))?.trim();
        if self.step.output_schema_ref.is_none() {
            return Ok(text.into());
        }
        let checked = serde_json::from_str::<Value>(unfence(text))
            .map_err(|cause| error("invalid_result", format!("the answer is not JSON: {cause}")))
            .and_then(|result| context::validate(&json!([self.step.id, result]).to_string()).map(|()| result));
        if let (Err(fault), Some(messages)) = (&checked, self.request["messages"].as_array_mut()) {
            let correction = format!("That answer was not accepted: {}. Answer again.", fault.message);
            messages.extend([reply["message"].clone(), json!({ "role": "user", "content": correction })]);
        }
        checked
    }
}
