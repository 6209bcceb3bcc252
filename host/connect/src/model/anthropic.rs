//! Anthropic Messages, with prompt caching and thinking blocks.

use serde_json::{Value, json};

use super::message::{Finish, Message, ModelRequest, Parsed, Raw, Role, Tokens, list, text};

pub(super) fn request(request: &ModelRequest, route: &str) -> Value {
    // Results and what follows them go in one user turn.
    let (mut system, mut turns) = (Vec::new(), Vec::<(&str, Vec<Value>)>::new());
    for message in &request.messages {
        let (role, blocks) =
            (if message.role == Role::Assistant { "assistant" } else { "user" }, blocks(message, route));
        match turns.last_mut() {
            _ if message.role == Role::System => system.extend(blocks),
            Some((last, earlier)) if *last == role => earlier.extend(blocks),
            _ if blocks.is_empty() => {}
            _ => turns.push((role, blocks)),
        }
    }
    // One breakpoint serves the agent's other runs, and the other serves the next turn.
    let newest = turns.last_mut().filter(|(role, _)| *role == "user").and_then(|(_, blocks)| blocks.last_mut());
    for block in system.last_mut().into_iter().chain(newest) {
        block["cache_control"] = json!({ "type": "ephemeral" });
    }

    let mut body = json!({});
    body["messages"] = turns
        .into_iter()
        .map(|(role, blocks)| Value::from_iter([("role", Value::from(role)), ("content", blocks.into())]))
        .collect();
    if !system.is_empty() {
        body["system"] = system.into();
    }
    if !request.tools.is_empty() {
        let tools = request
            .tools
            .iter()
            .map(|tool| json!({ "name": tool.name, "description": tool.description, "input_schema": tool.parameters }));
        body["tools"] = tools.collect();
    }
    body
}

fn blocks(message: &Message, route: &str) -> Vec<Value> {
    match (message.role, message.raw_for(route)) {
        (Role::Tool, _) => {
            vec![
                json!({ "type": "tool_result", "tool_use_id": message.tool_call_id, "content": message.content, "is_error": message.is_error }),
            ]
        }
        (Role::Assistant, Some(Value::Array(blocks))) => blocks.clone(),
        _ => {
            let said = (!message.content.trim().is_empty()).then(|| json!({ "type": "text", "text": message.content }));
            let calls = message
                .tool_calls
                .iter()
                .map(|call| json!({ "type": "tool_use", "id": call.id, "name": call.name, "input": call.object() }));
            said.into_iter().chain(calls).collect()
        }
    }
}

pub(super) fn response(mut body: Value, route: &str, call: u32) -> Option<Parsed> {
    let mut blocks = list(body.get_mut("content").filter(|content| content.is_array())?);
    let mut message = Message::default();
    for block in &mut blocks {
        if block["type"] == "tool_use" {
            let (name, input) = (block["name"].clone(), block["input"].clone());
            message.push_call(call, &mut block["id"], &name, &input)?;
        } else if block["type"] == "text" {
            message.content += text(&block["text"]);
        }
    }
    // A turn that ends in thinking was cut short, and is refused if it is sent back.
    while blocks.pop_if(|block| text(&block["type"]).ends_with("thinking")).is_some() {}
    if blocks.iter().any(|block| !matches!(text(&block["type"]), "text" | "tool_use")) {
        message.raw = Some(Raw { route: route.into(), value: blocks.into() });
    }
    let finish = match text(&body["stop_reason"]) {
        "max_tokens" | "pause_turn" => Finish::Length,
        "refusal" => Finish::Refusal,
        "model_context_window_exceeded" => Finish::ContextWindow,
        _ => Finish::Stop,
    };
    // Here the cached tokens are counted beside the input, not within it.
    let [cached, cache_write] = ["cache_read_input_tokens", "cache_creation_input_tokens"]
        .map(|key| body["usage"][key].as_u64().unwrap_or_default());
    let tokens = Tokens::read(&body["usage"], "input_tokens", "output_tokens").map(|tokens| Tokens {
        input: tokens.input.saturating_add(cached).saturating_add(cache_write),
        cached,
        cache_write,
        ..tokens
    });
    Some(Parsed { message, finish, tokens })
}
