//! The workflow runner: begins each step once those that it needs are over, and stops at the first that fails.
//!
//! It is built against the shapes. `remit build` joins it to one workflow's grants, so it can reach nothing else.

#[path = "../../work-loop/src/fence.rs"]
mod fence;
mod scope;
mod step;

use serde::Deserialize;
use serde_json::Value;

use exports::remit::agent::task::{Completion, Guest, Request, Stop};
use remit::agent::context;
use scope::Scope;
use step::{Progress, Step};

wit_bindgen::generate!({
    path: "../../wit",
    inline: "
        package remit:shipped;
        world workflow {
          include remit:agent/base@1.0.0;
          import remit:agent/model@1.0.0;
          import remit:agent/operation@1.0.0;
          /// Chooses the grant that calls to the shapes go to.
          import select: func(slot: u32);
        }",
    world: "remit:shipped/workflow",
    generate_all,
});

/// What the host says of the workflow.
#[derive(Deserialize)]
struct Brief {
    system: String,
    steps: Vec<Step>,
    output: Option<Value>,
}

struct Runner;

export!(Runner);

impl Guest for Runner {
    fn run(request: Request) -> Result<Completion, Stop> {
        std::panic::set_hook(Box::new(|panic| context::log("panic", &panic.to_string())));
        let brief = context::brief().map_err(|failure| blocked(&failure.code, failure.message))?;
        let Brief { system, steps, output } = serde_json::from_str(&brief).expect("the host's brief is well formed");
        let mut scope = Scope::new(&request.input, &request.context);
        let last = steps.last().map(|step| format!("{{{{ steps.{} }}}}", step.id));
        let (mut waiting, mut running) = (steps, Vec::<Progress>::new());
        loop {
            while let Some(ready) = waiting.iter().position(|step| step.needs.iter().all(|need| scope.has(need))) {
                let step = waiting.remove(ready);
                match step.is_wanted(&scope)? {
                    true => running.push(Progress::begin(step, &scope, &system)?),
                    false => scope.set(step.id, &Value::Null),
                }
            }
            if running.is_empty() {
                let output = scope.fill(&output.unwrap_or(last.into()));
                let output = output.map_err(|cause| blocked("input_invalid", format!("`output`: {cause}")))?;
                return Ok(Completion { output: output.to_string(), quality: None });
            }
            let finished = context::wait(&Vec::from_iter(running.iter().map(|progress| progress.ticket)));
            let at = running.iter().position(|progress| progress.ticket == finished.ticket).expect("it was waited for");
            if let Some(result) = running[at].advance(finished.reply)? {
                scope.set(running.remove(at).step.id, &result);
            }
        }
    }
}

fn blocked(reason: &str, message: impl Into<String>) -> Stop {
    Stop { outcome: "blocked".into(), reason: Some(reason.into()), message: message.into() }
}
