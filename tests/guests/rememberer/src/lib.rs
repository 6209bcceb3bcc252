//! A guest that takes a list of calls to memory, and makes each through the SDK's typed functions.

use std::time::{Duration, UNIX_EPOCH};

use memory::{audit, canonical, control, episodic, graph, procedural, profile, semantic, temporal, working};
use remit::{Direction, Edge, Failure, Memory, Scope, Value, json};

remit::agent!(run);

/// A step is a function's name and its arguments. One that starts with a scope is the rest, within that.
fn run(steps: Vec<Vec<Value>>) -> remit::Result<Vec<Value>> {
    Ok(steps.iter().map(|step| take(step).unwrap_or_else(|failure| json!({ "failed": failure.code }))).collect())
}

fn one(Memory { id, key, text, value, version, at, subject, run, proposer, committer }: Memory) -> Value {
    json!({ "id": id, "key": key, "text": text, "value": value, "version": version, "at": at, "subject": subject, "run": run,
        "proposer": proposer, "committer": committer })
}

fn all(found: impl IntoIterator<Item = Memory>) -> Value {
    found.into_iter().map(one).collect()
}

fn edges(found: Vec<Edge>) -> Value {
    found.iter().map(|edge| json!({ "text": format!("{} {} {}", edge.source, edge.relation, edge.target) })).collect()
}

fn take(step: &[Value]) -> Result<Value, Failure> {
    let text = |at: usize| step.get(at).and_then(Value::as_str).unwrap_or_default();
    let maybe = |at: usize| step.get(at).and_then(Value::as_str);
    let number = |at: usize| step.get(at).and_then(Value::as_u64).unwrap_or(10);
    let limit = |at: usize| number(at) as u32;
    let time = |at: usize| UNIX_EPOCH + Duration::from_secs(number(at));
    let way = |at: usize| match text(at) {
        "out" => Direction::Outgoing,
        "in" => Direction::Incoming,
        _ => Direction::Both,
    };
    let within = |scope| remit::within(scope, || take(&step[1..]));
    let note = |propose: fn(&str) -> _, keyed: fn(&str, &str) -> Result<String, Failure>| {
        maybe(2).map_or_else(|| propose(text(1)), |key| keyed(key, text(1))).map(Value::from)
    };
    match text(0) {
        "session" => within(Scope::Session),
        "agent" => within(Scope::Agent),
        "subject" => within(Scope::Subject),
        "tenant" => within(Scope::Tenant),
        "working.get" => working::get(text(1)).map(Option::unwrap_or_default),
        "working.keys" => working::keys(100).map(Value::from),
        "working.set" => working::set(text(1), &step[2]).map(Value::from),
        "working.remove" => working::remove(text(1)).map(Value::from),
        "canonical.get" => canonical::get(text(1)).map(all),
        "canonical.version" => canonical::get_version(text(1), number(2)).map(all),
        "canonical.propose" => canonical::propose(text(1), &step[2], number(3)).map(Value::from),
        "semantic.search" => semantic::search(text(1), limit(2)).map(all),
        "semantic.propose" => note(semantic::propose, semantic::propose_as),
        "graph.neighbours" => graph::neighbours(text(1), maybe(3), way(2), 1000).map(edges),
        "graph.path" => graph::path(text(1), text(2), way(3), limit(4)).map(edges),
        "graph.propose" => graph::propose(text(1), text(2), text(3)).map(Value::from),
        "temporal.range" => temporal::range(text(1), time(2)..time(3), 1000).map(all),
        "temporal.as_of" => temporal::as_of(text(1), time(2)).map(all),
        "temporal.propose" => temporal::propose(text(1), &step[2], Some(time(3))).map(Value::from),
        "audit.recent" => audit::recent(limit(1)).map(all),
        "audit.journal" => audit::journal(limit(1)).map(Value::from),
        "audit.propose" => note(audit::propose, audit::propose_as),
        "episodic.get" => episodic::get(text(1)).map(all),
        "episodic.recent" => episodic::recent(limit(1)).map(all),
        "episodic.search" => episodic::search(text(1), limit(2)).map(all),
        "episodic.propose" => note(episodic::propose, episodic::propose_as),
        "procedural.get" => procedural::get(text(1)).map(all),
        "procedural.recent" => procedural::recent(limit(1)).map(all),
        "procedural.search" => procedural::search(text(1), limit(2)).map(all),
        "procedural.propose" => note(procedural::propose, procedural::propose_as),
        "profile.get" => profile::get(text(1)).map(all),
        "profile.recent" => profile::recent(limit(1)).map(all),
        "profile.search" => profile::search(text(1), limit(2)).map(all),
        "profile.propose" => note(profile::propose, profile::propose_as),
        "forget" => control::forget(text(1)).map(Value::from),
        "commit" => control::commit(text(1), None, None).map(Value::from),
        "document" => files::procedural::read_to_string(text(1)).map(Value::from),
        "ask" => decision::call(&"May I go on?"),
        "sleep" => {
            remit::sleep(Duration::from_millis(number(1)));
            Ok(Value::Null)
        }
        other => panic!("there is no step `{other}`"),
    }
}
