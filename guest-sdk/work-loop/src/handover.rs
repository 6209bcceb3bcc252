//! Passes the conversation on to another agent, whose result becomes this run's.

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::conversation::{Call, Conversation};
use crate::remit::agent::{context, operation};
use crate::toolbox::Setback;
use crate::{Completion, select};

#[derive(Deserialize)]
struct Report {
    result: Box<RawValue>,
    quality: Option<Box<RawValue>>,
}

pub fn hand_over(slot: u32, call: &Call, conversation: &Conversation) -> Result<Completion, Setback> {
    let note = serde_json::from_str::<Value>(&call.arguments).unwrap_or_default()["note"].take();
    let input =
        format!("You are taking over this conversation:\n{}\nThe note for you is: {note}", conversation.quoted());
    select(slot);
    let ticket = operation::start(&json!({ "handover": true, "input": input }).to_string());
    let Report { result, quality } =
        serde_json::from_str(&context::wait(&[ticket]).reply?).expect("the host's report is well formed");
    Ok(Completion { output: result.get().into(), quality: quality.map(|quality| quality.get().into()) })
}
