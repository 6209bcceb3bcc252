//! The work loop: asks the model, makes the calls that it asks for, and repeats until it answers.
//!
//! It is built against the shapes. `remit build` joins it to one agent's grants, so it can reach
//! nothing else, and the host enforces every budget, `max_turns` included.

mod conversation;
mod fence;
mod files;
mod guardrail;
mod handover;
mod toolbox;

use serde::Deserialize;
use serde_json::value::RawValue;

use conversation::{Conversation, Finish};
use exports::remit::agent::task::{Completion, Guest, Request, Stop};
use remit::agent::context;
use toolbox::{Setback, Toolbox};

wit_bindgen::generate!({
    path: "../../wit",
    inline: "
        package remit:shipped;
        world work-loop {
          include remit:agent/base@1.0.0;
          import remit:agent/model@1.0.0;
          import remit:agent/operation@1.0.0;
          import remit:agent/files-read@1.0.0;
          import remit:agent/files-write@1.0.0;
          /// Chooses the grant that calls to the shapes go to.
          import select: func(slot: u32);
        }",
    world: "remit:shipped/work-loop",
    generate_all,
});

/// What the host says of the agent that the loop is playing.
#[derive(Deserialize)]
struct Brief {
    system: String,
    opening: Option<String>,
    #[serde(rename = "messages")]
    history: Vec<Box<RawValue>>,
    tools: Vec<toolbox::Operation>,
    mounts: Vec<files::Mount>,
    /// What a result must match. With none, it is the model's text.
    output_schemas: Vec<Box<RawValue>>,
    wants_text: bool,
    retries: u32,
}

struct WorkLoop;

export!(WorkLoop);

impl Guest for WorkLoop {
    fn run(request: Request) -> Result<Completion, Stop> {
        std::panic::set_hook(Box::new(|panic| context::log("panic", &panic.to_string())));
        let brief = context::brief().map_err(|failure| blocked(&failure.code, failure.message))?;
        let Brief { system, opening, history, tools, mounts, output_schemas, wants_text, retries } =
            serde_json::from_str(&brief).expect("the host's brief is well formed");
        let mut toolbox = Toolbox::new(tools, mounts);
        let system = system + &result_instructions(&output_schemas, wants_text);
        let opening = opening.filter(|_| history.is_empty());
        let mut conversation = Conversation::new(toolbox.definitions(), &system, history);
        conversation.say(&goal(opening, &request.input)?);

        let (mut answer, mut rejections) = (String::new(), 0);
        loop {
            let reply = conversation.ask(rejections)?;
            if let [call] = reply.calls.as_slice()
                && let Some(heir) = toolbox.heir(call)
            {
                match handover::hand_over(heir, call, &conversation) {
                    Ok(completion) => return Ok(completion),
                    Err(Setback::Stop(stop)) => return Err(stop),
                    Err(Setback::Error(message)) => conversation.report(call, &Err(message)),
                }
                continue;
            }
            if !reply.calls.is_empty() {
                answer.clear();
                for (call, result) in reply.calls.iter().zip(toolbox.run(&reply.calls, reply.finish == Finish::Length)?)
                {
                    conversation.report(call, &result);
                }
                continue;
            }
            answer += &reply.text;
            if reply.finish == Finish::Length {
                conversation.say("Your reply was cut off. Continue from exactly where it stopped.");
                continue;
            }
            match accept(&std::mem::take(&mut answer), wants_text, !output_schemas.is_empty()) {
                Ok(output) => return Ok(Completion { output, quality: None }),
                Err(fault) if rejections == retries => {
                    return Err(blocked("internal_error", format!("the model gave no acceptable result: {fault}")));
                }
                Err(fault) => conversation.say(&format!("That answer was not accepted: {fault}. Answer again.")),
            }
            rejections += 1;
        }
    }
}

fn blocked(reason: &str, message: impl Into<String>) -> Stop {
    Stop { outcome: "blocked".into(), reason: Some(reason.into()), message: message.into() }
}

fn result_instructions(schemas: &[Box<RawValue>], wants_text: bool) -> String {
    match schemas.iter().map(|schema| schema.get()).collect::<Vec<_>>().join("\nand\n") {
        schemas if schemas.is_empty() => String::new(),
        schemas if wants_text => format!("\n\nThe text of your final answer must satisfy this JSON Schema:\n{schemas}"),
        schemas => format!("\n\nYour final answer must be JSON alone, matching this JSON Schema:\n{schemas}"),
    }
}

/// The first thing that the model is told: text as it is, and any other input as JSON.
fn goal(opening: Option<String>, input: &str) -> Result<String, Stop> {
    let input =
        serde_json::from_str::<String>(input).ok().or_else(|| (input != "{}" && input != "null").then(|| input.into()));
    let parts: Vec<String> = opening.into_iter().chain(input).filter(|text| !text.trim().is_empty()).collect();
    if parts.is_empty() {
        return Err(blocked("input_invalid", "the agent was given no goal; say what it should do"));
    }
    Ok(parts.join("\n\n"))
}

/// The result that `answer` amounts to, or what to tell the model about it.
fn accept(answer: &str, wants_text: bool, has_contract: bool) -> Result<String, String> {
    let answer = answer.trim();
    let output = match wants_text {
        true if answer.is_empty() => return Err("it was empty".into()),
        true => serde_json::Value::from(answer).to_string(),
        false => fence::unfence(answer).to_owned(),
    };
    if has_contract {
        context::validate(&output).map_err(|failure| failure.message)?;
    }
    Ok(output)
}
