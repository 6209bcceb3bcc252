//! OpenAI Chat Completions, as LiteLLM, Ollama, vLLM and llama.cpp speak it too.

use serde_json::{Map, Value, json};

use super::message::{Finish, Message, ModelRequest, Parsed, Raw, Role, Tokens, list, text};

/// What some servers need back with a turn that made calls.
const THINKING: [&str; 3] = ["reasoning_content", "thinking_blocks", "reasoning_details"];
/// Where Gemini keeps a call's thought signature.
const CALL_EXTRA: &str = "extra_content";

pub(super) fn request(request: &ModelRequest, route: &str) -> Value {
    // Strict servers refuse an empty assistant turn, and a user turn straight after a result.
    let (mut messages, mut previous) = (Vec::new(), Role::System);
    for message in request.messages.iter().filter(|message| {
        message.role != Role::Assistant || !message.content.is_empty() || !message.tool_calls.is_empty()
    }) {
        if (std::mem::replace(&mut previous, message.role), message.role) == (Role::Tool, Role::User) {
            messages.push(json!({ "role": "assistant", "content": "I have stopped there." }));
        }
        messages.push(encode(message, route));
    }
    let mut body = json!({});
    body["messages"] = messages.into();
    if !request.tools.is_empty() {
        body["tools"] = request.tools.iter().map(|tool| json!({ "type": "function", "function": tool })).collect();
    }
    body
}

fn encode(message: &Message, route: &str) -> Value {
    let mut encoded = json!({ "role": message.role, "content": message.content });
    if message.role == Role::Tool {
        encoded["tool_call_id"] = message.tool_call_id.as_str().into();
    }
    let raw = message.raw_for(route).unwrap_or(&Value::Null);
    for key in THINKING.into_iter().filter(|key| !raw[key].is_null()) {
        encoded[key] = raw[key].clone();
    }
    if !message.tool_calls.is_empty() {
        let calls = message.tool_calls.iter().map(|call| {
            let function = json!({ "name": call.name, "arguments": call.object().to_string() });
            let mut encoded = json!({ "id": call.id, "type": "function", "function": function });
            if let Some(extra) = raw[CALL_EXTRA].get(&call.id) {
                encoded[CALL_EXTRA] = extra.clone();
            }
            encoded
        });
        encoded["tool_calls"] = calls.collect();
    }
    encoded
}

pub(super) fn response(mut body: Value, route: &str, call: u32) -> Option<Parsed> {
    let tokens = Tokens::read(&body["usage"], "prompt_tokens", "completion_tokens");
    let choice = body.pointer_mut("/choices/0")?;
    let mut sent = choice.get_mut("message").filter(|message| message.is_object())?.take();
    let mut message = Message::default();
    message.content.extend([text(&sent["content"]), text(&sent["refusal"])]);
    message.content.extend(list(&mut sent["content"]).iter().map(|part| text(&part["text"])));

    let mut raw: Map<_, _> =
        THINKING.into_iter().filter(|key| !sent[key].is_null()).map(|key| (key.into(), sent[key].clone())).collect();
    for sent in list(&mut sent["tool_calls"]) {
        let mut id = sent["id"].clone();
        message.push_call(call, &mut id, &sent["function"]["name"], &sent["function"]["arguments"])?;
        if let Some(extra) = sent.get(CALL_EXTRA) {
            raw.entry(CALL_EXTRA).or_insert(json!({}))[text(&id)] = extra.clone();
        }
    }
    message.raw = (!raw.is_empty()).then(|| Raw { route: route.into(), value: raw.into() });
    let finish = match text(&choice["finish_reason"]) {
        "length" => Finish::Length,
        "content_filter" => Finish::Refusal,
        _ if !text(&sent["refusal"]).is_empty() => Finish::Refusal,
        _ => Finish::Stop,
    };
    Some(Parsed { message, finish, tokens })
}
