//! A model that says what a test tells it to, over Chat Completions.

use serde_json::{Value, json};

use super::{Home, Reply, Request, Run, Server};

/// A message with no call.
pub fn says(text: &str) -> Value {
    json!({ "role": "assistant", "content": text })
}

/// A message that makes calls, each a name and its arguments. A string is sent as it is.
pub fn calls<const N: usize>(calls: [(&str, Value); N]) -> Value {
    let calls = calls.map(|(name, arguments)| {
        json!({ "type": "function", "function": { "name": name, "arguments": arguments.as_str().map_or(arguments.to_string(), String::from) } })
    });
    json!({ "role": "assistant", "content": null, "tool_calls": calls.as_slice() })
}

/// A whole response, which used 100 tokens in and 10 out.
pub fn chat(message: &Value, finish: &str) -> Value {
    json!({ "choices": [{ "message": message, "finish_reason": finish }], "usage": { "prompt_tokens": 100, "completion_tokens": 10 } })
}

impl Request {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }

    /// The text of each message in `role`.
    pub fn said(&self, role: &str) -> Vec<String> {
        let body = self.json();
        let messages = body["messages"].as_array().unwrap().iter().filter(|message| message["role"] == role);
        messages.map(|message| message["content"].as_str().unwrap().to_owned()).collect()
    }

    pub fn tool_names(&self) -> Vec<String> {
        self.json()["tools"]
            .as_array()
            .unwrap()
            .iter()
            .map(|tool| tool["function"]["name"].as_str().unwrap().to_owned())
            .collect()
    }
}

impl Server {
    /// Gives `messages` in turn, and then the last for ever.
    pub fn model<const N: usize>(messages: [Value; N]) -> Self {
        Self::start(move |request, _| Reply::ok(chat(&messages[request.index.min(N - 1)], "stop")))
    }

    /// A config for this server as the model `route`. Further settings can follow it.
    pub fn as_route(&self, route: &str) -> String {
        format!("[models.{route}]\napi = \"openai-chat\"\nbase_url = \"{}/v1\"\nmodel = \"{route}-model\"\n", self.url)
    }

    pub fn home(&self) -> Home {
        Home::new(&self.as_route("default"))
    }

    pub fn last(&self) -> Request {
        self.requests().pop().unwrap()
    }
}

impl Home {
    /// Adds a guard that asks `model`, which is the route `default`, at $1 for a million tokens.
    pub fn guard_with(&self, model: &Server) {
        let contracts = "contracts: { output_schema: { type: object } }";
        let authority = "authority: { decision_scope: approve, can_approve: true, risk_tier: critical }";
        self.write("g.agent.md", format!("---\n{authority}\n{contracts}\ntools: []\n---\nJudge."));
        let digest =
            self.remit(&["build", "g.agent.md", "-o", "config/remit/g.wasm", "--json"]).expect(0).json()["digest"]
                .take();
        let config = format!(
            "\n[policy.guard]\ncomponent = 'g.wasm'\ndigest = {digest}\n{}price = {{ input = 1, output = 1 }}",
            model.as_route("default")
        );
        self.write("config/remit/remit.toml", self.read("config/remit/remit.toml") + &config);
    }

    /// Runs a Markdown agent with this frontmatter, in the workspace `work`.
    pub fn ask(&self, frontmatter: &str, arguments: &[&str]) -> Run {
        self.write("a.agent.md", format!("---\n{frontmatter}\n---\nYou help.\n"));
        self.finished(
            self.remit(&[&["run", "a.agent.md", "Do it.", "--json", "--workspace", "work"], arguments].concat()),
        )
    }
}

impl Run {
    /// The body of each turn's record.
    pub fn turns(&self) -> Vec<&Value> {
        self.of_kind("core.work.turn.v1").into_iter().map(|record| &record["body"]).collect()
    }
}
