use remit::{Reason, blocked};
use serde::{Deserialize, Serialize};

remit::agent!(run);

#[derive(Deserialize)]
struct Input {
    name: Option<String>,
}

#[derive(Serialize)]
struct Output {
    greeting: String,
}

fn run(input: Input) -> remit::Result<Output> {
    match input.name.as_deref().unwrap_or("world") {
        "" => Err(blocked(Reason::InputInvalid, "the name is empty")),
        name => Ok(Output { greeting: format!("Hello, {name}!") }),
    }
}
