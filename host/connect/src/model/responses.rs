//! OpenAI Responses, with nothing kept on the server.

use serde_json::{Value, json};

use super::message::{Finish, Message, ModelRequest, Parsed, Raw, Role, Tokens, list, text};

pub(super) fn request(request: &ModelRequest, route: &str, reasons: bool) -> Value {
    let mut body = json!({ "store": false });
    if reasons {
        body["include"] = json!(["reasoning.encrypted_content"]);
    }
    body["input"] = request.messages.iter().flat_map(|message| encode(message, route)).collect();
    if !request.tools.is_empty() {
        // Strict mode, the default here, would make every optional parameter required.
        let tools = request.tools.iter().map(|tool| {
            json!({ "type": "function", "name": tool.name, "description": tool.description, "parameters": tool.parameters, "strict": false })
        });
        body["tools"] = tools.collect();
    }
    body
}

fn encode(message: &Message, route: &str) -> Vec<Value> {
    match (message.role, message.raw_for(route)) {
        (Role::Tool, _) => {
            vec![json!({ "type": "function_call_output", "call_id": message.tool_call_id, "output": message.content })]
        }
        (Role::Assistant, Some(Value::Array(items))) => items.clone(),
        (Role::Assistant, _) => {
            let said = json!({ "type": "message", "role": "assistant", "content": [{ "type": "output_text", "text": message.content }] });
            let calls = message.tool_calls.iter().map(|call| {
                json!({ "type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.object().to_string() })
            });
            (!message.content.is_empty()).then_some(said).into_iter().chain(calls).collect()
        }
        (role, _) => vec![json!({ "role": role, "content": message.content })],
    }
}

pub(super) fn response(mut body: Value, route: &str, call: u32) -> Option<Parsed> {
    let mut items = list(body.get_mut("output").filter(|output| output.is_array())?);
    let (mut message, mut refused) = (Message::default(), false);
    for item in &mut items {
        if item["type"] == "function_call" {
            let (name, arguments) = (item["name"].clone(), item["arguments"].clone());
            message.push_call(call, &mut item["call_id"], &name, &arguments)?;
        } else if item["type"] == "message" {
            for part in item["content"].as_array().into_iter().flatten() {
                refused |= part["type"] == "refusal";
                message.content.extend([text(&part["text"]), text(&part["refusal"])]);
            }
        }
    }
    // Reasoning with nothing after it was cut short, and is refused if it is sent back.
    if items.iter().any(|item| item["type"] == "reasoning")
        && items.last().is_some_and(|last| last["type"] != "reasoning")
    {
        message.raw = Some(Raw { route: route.into(), value: items.into() });
    }
    let finish = match (text(&body["status"]), text(&body["incomplete_details"]["reason"])) {
        ("failed" | "cancelled", _) => return None,
        (_, "content_filter") => Finish::Refusal,
        ("incomplete", _) => Finish::Length,
        _ if refused => Finish::Refusal,
        _ => Finish::Stop,
    };
    Some(Parsed { message, finish, tokens: Tokens::read(&body["usage"], "input_tokens", "output_tokens") })
}
