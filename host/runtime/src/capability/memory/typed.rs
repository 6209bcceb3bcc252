//! The typed functions of each tier. Each writes the JSON form, and decodes the reply that was recorded.

use remit_definition::spec::RecallScope;
use remit_journal::Time;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use wasmtime::component::{HasSelf, LinkerInstance};

use super::arguments::{Arguments, Moment};
use super::{Direction, plan};
use crate::bindings::{shapes, types};
use crate::gate::Gate;
use crate::link::Slot;

type Answer<T> = wasmtime::Result<Result<T, types::Failure>>;
type Scope = Option<types::Scope>;

/// A record, as a reply has it.
#[derive(Deserialize)]
struct Found {
    id: String,
    #[serde(alias = "source")]
    key: Option<String>,
    relation: Option<String>,
    target: Option<String>,
    #[serde(default)]
    text: String,
    value: Option<Box<RawValue>>,
    version: u64,
    at: Time,
    subject: Option<String>,
    run: Option<String>,
    proposer: String,
    #[serde(default)]
    committer: String,
}

#[derive(Deserialize)]
struct Proposed {
    id: String,
}

#[derive(Deserialize)]
struct Pending {
    tier: String,
    scope: RecallScope,
    retention: String,
    is_duplicate: bool,
    content: Found,
}

fn memory(found: Found) -> types::Memory {
    let Found { id, key, text, value, version, at, subject, run, proposer, committer, .. } = found;
    let value = value.map(|value| value.get().to_owned());
    types::Memory { id, key, text, value, version, at: at.0, subject, run, proposer, committer }
}

fn all(found: Vec<Found>) -> Vec<types::Memory> {
    found.into_iter().map(memory).collect()
}

fn first(found: Vec<Found>) -> Option<types::Memory> {
    found.into_iter().next().map(memory)
}

fn edges(found: Vec<Found>) -> Vec<types::Edge> {
    let edge = |Found { id, key, relation, target, value, .. }| {
        let [source, relation, target] = [key, relation, target].map(Option::unwrap_or_default);
        types::Edge { id, source, relation, target, value: value.map(|value| value.get().to_owned()) }
    };
    found.into_iter().map(edge).collect()
}

fn proposed(reply: Proposed) -> String {
    reply.id
}

fn nothing(_: serde::de::IgnoredAny) {}

fn proposal(pending: Option<Pending>) -> Option<types::Proposal> {
    let Pending { tier, scope, retention, is_duplicate, content } = pending?;
    let (scope, _) = SCOPES.into_iter().find(|(_, own)| *own == scope)?;
    Some(types::Proposal { tier, scope, retention, is_duplicate, content: memory(content) })
}

const SCOPES: [(types::Scope, RecallScope); 4] = [
    (types::Scope::Session, RecallScope::Session),
    (types::Scope::Agent, RecallScope::Agent),
    (types::Scope::Subject, RecallScope::Subject),
    (types::Scope::Tenant, RecallScope::Tenant),
];

/// Arguments that so far say only how far the call reaches.
fn within(scope: Scope, limit: Option<u32>) -> Arguments {
    Arguments { scope: scope.map(|scope| SCOPES[scope as usize].1), limit, ..Arguments::default() }
}

fn way(direction: types::Direction) -> Option<Direction> {
    Some([Direction::Outgoing, Direction::Incoming, Direction::Both][direction as usize])
}

fn moment(micros: i64) -> Option<Moment> {
    Some(Moment(Time(micros)))
}

impl Gate {
    async fn on_memory<R: DeserializeOwned, T>(
        &mut self,
        (slot, function): (Slot, &'static str),
        arguments: Arguments,
        value: Option<String>,
        decode: fn(R) -> T,
    ) -> Answer<T> {
        let request = match value.clone().map(RawValue::from_string).transpose() {
            Ok(value) => serde_json::to_string(&Arguments { value, ..arguments })?,
            // Recorded as it came, and then refused as any request that is not JSON is.
            Err(_) => value.unwrap_or_default(),
        };
        let call = self.enter(slot, function, request, None)?;
        match self.call(call, plan).await? {
            Ok(json) => Ok(Ok(decode(serde_json::from_slice(&json)?))),
            Err(failure) => Ok(Err(failure.into())),
        }
    }
}

/// Each function gives its arguments, the JSON value that goes with them, and how its reply is read.
macro_rules! shapes {
    ($($shape:ident $($start:ident)? { $(fn $function:ident($($name:ident: $type:ty),*) -> $result:ty = $arguments:expr, $value:expr, $decode:expr;)+ })+) => {
        $(impl shapes::$shape::Host for Gate {
            $(async fn $function(&mut self, slot: Slot, $($name: $type),*) -> Answer<$result> {
                self.on_memory((slot, stringify!($function)), $arguments, $value, $decode).await
            })+

            $(async fn $start(&mut self, slot: Slot, request: String) -> wasmtime::Result<u32> {
                shapes::operation::Host::start(self, slot, request)
            })?
        })+

        impl Gate {
            /// Links the copy of `shape` that is the import at `slot`.
            pub fn link_memory(instance: &mut LinkerInstance<'_, Box<Self>>, shape: &str, slot: Slot) -> wasmtime::Result<()> {
                match shape.replace('-', "_").as_str() {
                    $(stringify!($shape) => shapes::$shape::add_to_linker_instance::<_, HasSelf<Self>>(instance, slot, |gate| gate),)+
                    _ => unreachable!("every shape of memory is listed"),
                }
            }
        }
    };
}

shapes! {
    working_read start {
        fn get(key: String) -> Option<String> =
            Arguments { key: Some(key), ..within(None, None) }, None, |found| first(found)?.value;
        fn keys(limit: u32) -> Vec<String> =
            within(None, Some(limit)), None, |found: Vec<Found>| found.into_iter().filter_map(|found| found.key).collect();
    }
    working_propose start {
        fn set(key: String, value: Option<String>) -> () = Arguments { key: Some(key), ..within(None, None) }, value, nothing;
    }
    canonical_read start {
        fn get(key: String, version: Option<u64>, scope: Scope) -> Option<types::Memory> =
            Arguments { key: Some(key), version, ..within(scope, None) }, None, first;
    }
    canonical_propose start {
        fn propose(key: String, value: String, replaces: u64, scope: Scope) -> String =
            Arguments { key: Some(key), replaces: Some(replaces), ..within(scope, None) }, Some(value), proposed;
    }
    semantic_read start {
        fn search(query: String, limit: u32, scope: Scope) -> Vec<types::Memory> =
            Arguments { query: Some(query), ..within(scope, Some(limit)) }, None, all;
    }
    notes_read start {
        fn get(key: String, scope: Scope) -> Option<types::Memory> = Arguments { key: Some(key), ..within(scope, None) }, None, first;
        fn recent(limit: u32, scope: Scope) -> Vec<types::Memory> = within(scope, Some(limit)), None, all;
        fn search(query: String, limit: u32, scope: Scope) -> Vec<types::Memory> =
            Arguments { query: Some(query), ..within(scope, Some(limit)) }, None, all;
    }
    notes_propose start {
        fn propose(key: Option<String>, text: String, value: Option<String>, scope: Scope) -> String =
            Arguments { key, text: Some(text), ..within(scope, None) }, value, proposed;
    }
    graph_read start {
        fn neighbours(node: String, relation: Option<String>, direction: types::Direction, limit: u32, scope: Scope) -> Vec<types::Edge> =
            Arguments { node: Some(node), relation, direction: way(direction), ..within(scope, Some(limit)) }, None, edges;
        fn path(source: String, target: String, direction: types::Direction, max_hops: u32, scope: Scope) -> Vec<types::Edge> =
            Arguments { node: Some(source), target: Some(target), direction: way(direction), max_hops: Some(max_hops), ..within(scope, None) },
            None, edges;
    }
    graph_propose start {
        fn propose(source: String, relation: String, target: String, value: Option<String>, scope: Scope) -> String =
            Arguments { source: Some(source), relation: Some(relation), target: Some(target), ..within(scope, None) }, value, proposed;
    }
    temporal_read start {
        fn range(series: String, since: i64, until: i64, limit: u32, scope: Scope) -> Vec<types::Memory> =
            Arguments { series: Some(series), since: moment(since), until: moment(until), ..within(scope, Some(limit)) }, None, all;
        fn as_of(series: String, at: i64, scope: Scope) -> Option<types::Memory> =
            Arguments { series: Some(series), at: moment(at), ..within(scope, None) }, None, first;
    }
    temporal_propose start {
        fn propose(series: String, value: String, at: Option<i64>, scope: Scope) -> String =
            Arguments { series: Some(series), at: at.and_then(moment), ..within(scope, None) }, Some(value), proposed;
    }
    audit_read start {
        fn recent(limit: u32, scope: Scope) -> Vec<types::Memory> = within(scope, Some(limit)), None, all;
        fn journal(limit: u32, scope: Scope) -> String =
            Arguments { journal: Some(true), ..within(scope, Some(limit)) }, None, |json: Box<RawValue>| json.get().to_owned();
    }
    forget start {
        fn forget(id: String) -> String = Arguments { id: Some(id), ..within(None, None) }, None, proposed;
    }
    curate {
        fn next(after: Option<String>) -> Option<types::Proposal> = Arguments { id: after, ..within(None, None) }, None, proposal;
        fn commit(id: String, scope: Scope, days: Option<u32>) -> () =
            Arguments { verdict: Some("commit".into()), id: Some(id), days, ..within(scope, None) }, None, nothing;
        fn merge(id: String) -> () = Arguments { verdict: Some("merge".into()), id: Some(id), ..within(None, None) }, None, nothing;
        fn reject(id: String, reason: String) -> () =
            Arguments { verdict: Some("reject".into()), id: Some(id), reason: Some(reason), ..within(None, None) }, None, nothing;
    }
}
