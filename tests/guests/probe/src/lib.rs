//! A guest that takes a list of steps, so that tests can attempt anything through the real SDK.

use std::hint::black_box;
use std::time::{Duration, UNIX_EPOCH};

use remit::{Failure, Reason, Ticket, Value, json};
use serde::Deserialize;

remit::agent!(run);

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Step {
    Get(Value),
    Post(Value),
    /// A string argument of this many bytes.
    GetBytes(usize),
    /// Starts one `get` for each, and gives their positions in the order that they finish.
    Race(Vec<Value>),
    /// Starts calls and never waits for them.
    Forget {
        gets: Vec<Value>,
        posts: Vec<Value>,
    },
    Repeat(u32, Box<Step>),
    Emit(String),
    Log(String),
    Sleep(u64),
    Now,
    Random,
    Budget,
    Context,
    Confidence(f64),
    Working(FileStep),
    Workspace(FileStep),
    Block,
    Panic(String),
    Spin,
    Recurse,
    Allocate(usize),
    Nan,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum FileStep {
    Read(String),
    Range(String, u64, u64),
    List(String),
    Find(String, String),
    Search(String, String, Option<String>),
    Stat(String),
    Write(String, String),
    Fill(String, usize),
    Remove(String),
}

macro_rules! on_mount {
    ($mount:ident, $step:expr) => {{
        use files::$mount as mount;
        let paths =
            |listing: remit::Listing| json!(listing.entries.iter().map(|entry| &entry.path).collect::<Vec<_>>());
        let lines = |found: remit::Hits| {
            found.hits.iter().map(|hit| format!("{}:{}:{}", hit.path, hit.line, hit.text)).collect()
        };
        report(match $step {
            FileStep::Read(path) => mount::read_to_string(path).map(Value::from),
            FileStep::Range(path, from, length) => {
                mount::read_range(path, *from, *length).map(|bytes| json!(String::from_utf8_lossy(&bytes)))
            }
            FileStep::List(path) => mount::list(path).map(paths),
            FileStep::Find(path, glob) => mount::find(path, glob).map(paths),
            FileStep::Search(path, pattern, glob) => mount::search(path, pattern, glob.as_deref()).map(lines),
            FileStep::Stat(path) => mount::stat(path).map(|entry| json!([entry.kind, entry.size])),
            FileStep::Write(path, text) => mount::write(path, text).map(Value::from),
            FileStep::Fill(path, bytes) => mount::write(path, vec![b'x'; *bytes]).map(Value::from),
            FileStep::Remove(path) => mount::remove(path).map(Value::from),
        })
    }};
}

fn run(steps: Vec<Step>) -> remit::Result<Vec<Value>> {
    steps.iter().map(take).collect()
}

fn take(step: &Step) -> remit::Result<Value> {
    Ok(match step {
        Step::Get(arguments) => report(tools::api::get::call(arguments)),
        Step::Post(arguments) => report(tools::api::post::call(arguments)),
        Step::GetBytes(bytes) => report(tools::api::get::call(&"x".repeat(*bytes)).map(|_: Value| Value::Null)),
        Step::Race(calls) => {
            let mut tickets: Vec<Ticket<Value>> = calls.iter().map(tools::api::get::start).collect();
            let mut positions: Vec<usize> = (0..calls.len()).collect();
            std::iter::from_fn(|| remit::wait_any(&mut tickets))
                .map(|(at, reply)| json!([positions.remove(at), report(reply)]))
                .collect()
        }
        Step::Forget { gets, posts } => {
            let tickets =
                gets.iter().map(tools::api::get::start::<Value>).chain(posts.iter().map(tools::api::post::start));
            tickets.map(|ticket| ticket.number()).collect()
        }
        Step::Repeat(times, step) => (0..*times).try_fold(Value::Null, |_, _| take(step))?,
        Step::Emit(name) => report(events::emit(name, &json!({ "n": 1 })).map(Value::from)),
        Step::Log(message) => {
            remit::log(message);
            Value::Null
        }
        Step::Sleep(milliseconds) => {
            remit::sleep(Duration::from_millis(*milliseconds));
            Value::Null
        }
        Step::Now => json!(remit::now().duration_since(UNIX_EPOCH)?.as_micros() as u64),
        Step::Random => json!(remit::random()),
        Step::Budget => json!(remit::budget()),
        Step::Context => remit::context()?,
        Step::Confidence(confidence) => {
            remit::set_confidence(*confidence);
            Value::Null
        }
        Step::Working(step) => on_mount!(working, step),
        Step::Workspace(step) => on_mount!(workspace, step),
        Step::Block => return Err(remit::blocked(Reason::AmbiguousGoal, "this or that?")),
        Step::Panic(message) => panic!("{message}"),
        Step::Spin => loop {
            black_box(());
        },
        Step::Recurse => json!(recurse(0)),
        Step::Allocate(bytes) => json!(black_box(vec![0_u8; *bytes]).len()),
        Step::Nan => json!((black_box(0.0_f64) / black_box(0.0)).to_bits()),
    })
}

fn recurse(depth: u64) -> u64 {
    if depth == u64::MAX { 0 } else { black_box(recurse as fn(u64) -> u64)(depth + 1).wrapping_mul(3) ^ depth }
}

fn report(reply: Result<Value, Failure>) -> Value {
    reply.unwrap_or_else(
        |failure| json!({ if failure.denied { "denied" } else { "error" }: failure.code, "message": failure.message }),
    )
}
