//! Judges what goes into a sandbox and what comes out, against the agent's contracts.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow};
use remit_connect::parse_json;
use remit_definition::spec::{Validator, ValidatorPhase};
use remit_definition::{Budget, Budgets, Contract, Manifest};
use remit_journal::{Outcome, Reason};
use serde_json::Value;
use serde_json::value::RawValue;
use wasmtime::Trap;

use crate::bindings::task;
use crate::halt::Halt;

pub(crate) struct Contracts {
    input: Option<Contract>,
    context: Option<Contract>,
    output: Option<Contract>,
    confidence: Option<Contract>,
    validators: Vec<(Validator, Contract)>,
    /// The input of each class of task.
    classes: BTreeMap<String, Contract>,
    /// The answer of each of a workflow's steps that asks a model.
    steps: BTreeMap<String, Contract>,
}

/// A result that has passed its contracts.
pub(crate) struct Completed {
    pub result: Box<RawValue>,
    pub quality: Option<Box<RawValue>>,
}

impl Contracts {
    pub fn of(manifest: &Manifest) -> Result<Self> {
        let compile = |field: &Option<Value>| {
            let schema = field.as_ref().and_then(|field| manifest.schema(field));
            schema.map(Contract::new).transpose().map_err(|cause| anyhow!(cause))
        };
        let contracts = &manifest.definition.contracts;
        let validators = contracts.validators.iter().map(|validator| {
            Ok(compile(&Some(validator.schema.clone()))?.map(|contract| (validator.clone(), contract)))
        });
        let named =
            |(name, field): (&String, Option<Value>)| compile(&field).transpose().map(|each| Ok((name.clone(), each?)));
        let classes = manifest.definition.task_surface.input_schema_per_class.iter();
        let steps = manifest.workflow.iter().flat_map(|workflow| &workflow.steps);
        Ok(Self {
            classes: classes
                .map(|(class, field)| (class, Some(field.clone())))
                .filter_map(named)
                .collect::<Result<_>>()?,
            steps: steps
                .map(|step| (&step.id, step.output_schema_ref.clone()))
                .filter_map(named)
                .collect::<Result<_>>()?,
            validators: validators.filter_map(Result::transpose).collect::<Result<_>>()?,
            input: compile(&contracts.accepted_inputs_schema)?,
            context: compile(&contracts.context_requirements_schema)?,
            output: compile(&contracts.output_schema)?,
            confidence: compile(&contracts.confidence_schema)?,
        })
    }

    pub fn check_request(&self, request: &task::Request, class: Option<&str>) -> Result<(), Halt> {
        check("input", self.input.as_ref(), &request.input)
            .and_then(|()| check("input", class.and_then(|class| self.classes.get(class)), &request.input))
            .and_then(|()| check("context", self.context.as_ref(), &request.context))
            .map_err(|cause| Halt::blocked(Reason::InputInvalid, cause).reproducible())
    }

    /// Checks what a guest has in hand before it goes on: a result, or from a workflow, a step's id and its answer.
    pub fn check_draft(&self, draft: &str) -> Result<(), String> {
        if self.steps.is_empty() {
            return self.check_result(draft);
        }
        let (step, answer): (String, &RawValue) = serde_json::from_str(draft).map_err(|cause| cause.to_string())?;
        check("answer", self.steps.get(&step), answer.get())
    }

    /// Checks a result against its schema, and the validators that can refuse it.
    fn check_result(&self, output: &str) -> Result<(), String> {
        check("result", self.output.as_ref(), output)?;
        self.validate(ValidatorPhase::Output, output)
            .try_for_each(|(name, verdict)| verdict.map_err(|cause| format!("{name}: {cause}")))
    }

    /// Each validator of `phase`, with what it makes of `output`.
    pub fn validate(&self, phase: ValidatorPhase, output: &str) -> impl Iterator<Item = (&str, Result<(), String>)> {
        let validators = self.validators.iter().filter(move |(validator, _)| validator.phase == phase);
        validators.map(move |(validator, contract)| (validator.name.as_str(), check("result", Some(contract), output)))
    }

    /// What the guest's own answer amounts to.
    pub fn judge(&self, answer: Result<task::Completion, task::Stop>, budgets: &Budgets) -> Result<Completed, Halt> {
        let size = match &answer {
            Ok(completion) => completion.output.len().max(completion.quality.as_ref().map_or(0, String::len)),
            Err(stop) => stop.message.len(),
        };
        if size as u64 > budgets.limit(Budget::Payload) {
            return Err(Halt::exhausted(Budget::Payload, budgets));
        }
        let task::Completion { output, quality } = answer.map_err(stopped)?;
        self.check_result(&output).map_err(Halt::failed)?;
        self.check_confidence(quality.as_deref()).map_err(Halt::failed)?;
        let raw = |json| {
            RawValue::from_string(json).map_err(|error| Halt::failed(format!("the result is not valid JSON: {error}")))
        };
        Ok(Completed { result: raw(output)?, quality: quality.map(raw).transpose()? })
    }

    fn check_confidence(&self, quality: Option<&str>) -> Result<(), String> {
        let quality = quality.map(parse_json).transpose().map_err(|cause| format!("the quality is {cause}"))?;
        match (&self.confidence, quality.as_ref().and_then(|quality| quality.get("confidence"))) {
            (Some(contract), Some(confidence)) => {
                contract.check(confidence).map_err(|cause| broken("confidence", &cause))
            }
            (Some(_), None) => Err("the result has no confidence, which `confidence_schema` requires".into()),
            (None, Some(confidence)) if !confidence.as_f64().is_some_and(|number| (0.0..=1.0).contains(&number)) => {
                Err("the confidence is not a number from 0 to 1".into())
            }
            (None, _) => Ok(()),
        }
    }
}

fn broken(what: &str, cause: &str) -> String {
    format!("the {what} breaks its contract: {cause}")
}

fn check(what: &str, contract: Option<&Contract>, json: &str) -> Result<(), String> {
    contract.map_or(Ok(()), |contract| {
        parse_json(json).and_then(|value| contract.check(&value)).map_err(|cause| broken(what, &cause))
    })
}

/// A guest chooses among its own outcomes. Those that only the host can know of are not its to claim.
fn stopped(stop: task::Stop) -> Halt {
    match (Outcome::parse(&stop.outcome), stop.reason.as_deref().map(Reason::parse)) {
        (Some(Outcome::Blocked), Some(Some(reason))) => Halt::blocked(reason, stop.message),
        (Some(outcome @ (Outcome::MaxTurns | Outcome::GuardrailHalt | Outcome::Failed)), None) => {
            Halt::new(outcome, stop.message)
        }
        _ => Halt::failed(format!(
            "the agent stopped with an outcome or reason that is not its to give: {}",
            stop.message
        )),
    }
}

/// What a trap amounts to. `panic` is what the guest said before it.
pub(crate) fn trapped(error: &wasmtime::Error, panic: Option<String>, budgets: &Budgets) -> Halt {
    if let Some(halt) = error.downcast_ref::<Halt>() {
        return halt.clone();
    }
    let cause = error.root_cause().to_string();
    let halt = match (error.downcast_ref::<Trap>(), panic) {
        (Some(Trap::OutOfFuel), _) => Halt::exhausted(Budget::Fuel, budgets),
        (Some(Trap::HostcallFuelExhausted), _) => Halt::exhausted(Budget::Payload, budgets),
        (Some(Trap::StackOverflow), _) => return Halt::failed("the agent overflowed its stack"),
        (Some(_), Some(panic)) => Halt::failed(format!("the agent {panic}")),
        _ => Halt::failed(format!("the agent crashed: {cause}")),
    };
    halt.reproducible()
}
