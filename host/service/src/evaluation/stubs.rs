//! Plays the outside world from a case.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use remit_connect::{Failure, Tokens};
use remit_definition::wit::{CONTEXT, MODEL};
use remit_journal::{Digest, Time};
use remit_runtime::{Cleared, Stubbed, Stubs};
use serde_json::{Value, json};

use super::case::{Case, Fault, Stub, TokenCounts};
use super::trace::Seen;

/// 2030-01-01T00:00:00Z, where a case's clock starts unless it says otherwise.
const FIRST_TIME: i64 = 1_893_456_000_000_000;
const MICROS_BETWEEN_READINGS: i64 = 1000;
const BYTES_IN_A_TOKEN: u64 = 4;

pub(super) struct Stubber {
    case: Arc<Case>,
    is_for_guard: bool,
    /// The first call that had no stub.
    unstubbed: Arc<OnceLock<String>>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// How often each stub has answered.
    uses: Vec<u64>,
    /// The stub that answered each call.
    chosen: HashMap<u32, usize>,
    clock_readings: usize,
    random_readings: usize,
}

impl Stubber {
    pub fn new(case: &Arc<Case>, is_for_guard: bool, unstubbed: &Arc<OnceLock<String>>) -> Arc<Self> {
        let uses = vec![0; case.stubs.len().max(case.guard_stubs.len())];
        let state = State { uses, ..State::default() }.into();
        Arc::new(Self { case: case.clone(), is_for_guard, unstubbed: unstubbed.clone(), state })
    }

    fn stubs(&self) -> &[Stub] {
        if self.is_for_guard { &self.case.guard_stubs } else { &self.case.stubs }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("nothing panics under this lock")
    }

    /// The stubs for the import and function of `seen` that are not used up.
    fn candidates<'a>(&'a self, uses: &'a [u64], seen: &'a Seen) -> impl Iterator<Item = (usize, &'a Stub)> {
        let is_left = move |(at, stub): &(usize, &Stub)| uses[*at] < stub.times.unwrap_or(1);
        self.stubs().iter().enumerate().filter(is_left).filter(|(_, stub)| seen.is(&stub.call, &stub.function))
    }

    /// What a call with no stub gets, where that is not the real thing: a steady clock, and an empty memory.
    fn default_reply(&self, state: &mut State, call: Cleared<'_>) -> Option<Vec<u8>> {
        let next = |count: &mut usize| std::mem::replace(count, *count + 1);
        let json = match (call.import, call.function) {
            (CONTEXT, "now") => {
                let (times, at) = (&self.case.clock, next(&mut state.clock_readings));
                let beyond = (at + 1).saturating_sub(times.len().max(1)) as i64;
                json!(
                    times.get(at).or(times.last()).map_or(FIRST_TIME, |time| time.0) + beyond * MICROS_BETWEEN_READINGS
                )
            }
            (CONTEXT, "random") => {
                let at = next(&mut state.random_readings);
                let given = self.case.random.get(at).and_then(|hex| const_hex::decode(hex).ok());
                return Some(given.unwrap_or_else(|| Digest::of(at.to_string().as_bytes()).0.into()));
            }
            (import, _) if !import.starts_with("memory:") => return None,
            (_, "next") => Value::Null,
            (import, _) if import.ends_with("/read") => json!([]),
            _ => json!({ "id": format!("mem_{}", call.number) }),
        };
        Some(json.to_string().into())
    }
}

fn seen(call: Cleared<'_>) -> Seen {
    Seen::new(call.import, call.function, call.request.as_bytes(), call.data)
}

impl Stubs for Stubber {
    fn reply(&self, call: Cleared<'_>) -> Option<Stubbed> {
        let (mut state, seen) = (self.state(), seen(call));
        if let Some(earlier) = state.chosen.get(&call.number).filter(|_| call.is_retry) {
            return Some(self.stubs()[*earlier].play(call));
        }
        let found =
            self.candidates(&state.uses, &seen).find(|(_, stub)| seen.departure(&stub.with, self.case.exact).is_none());
        let Some(at) = found.map(|(at, _)| at) else {
            return self.default_reply(&mut state, call).map(|reply| Stubbed::Reply(Ok(reply), Tokens::default()));
        };
        state.uses[at] += 1;
        state.chosen.insert(call.number, at);
        Some(self.stubs()[at].play(call))
    }

    fn missing(&self, call: Cleared<'_>) -> String {
        let (state, seen) = (self.state(), seen(call));
        let nearest = self.candidates(&state.uses, &seen).find_map(|(at, stub)| {
            Some(format!("; stub {} differs at with{}", at + 1, seen.departure(&stub.with, self.case.exact)?))
        });
        let is_used_up = self.stubs().iter().any(|stub| seen.is(&stub.call, &stub.function));
        let hint = nearest.or(is_used_up.then(|| "; its stubs are used up, and `times` repeats one".into()));
        let whose = if self.is_for_guard { "the guard's call" } else { "the call" };
        self.unstubbed.get_or_init(|| format!("no stub answers {whose} to {seen}{}", hint.unwrap_or_default())).clone()
    }

    fn rank(&self, number: u32) -> usize {
        self.state().chosen.get(&number).copied().unwrap_or(usize::MAX)
    }
}

impl Stub {
    fn play(&self, call: Cleared<'_>) -> Stubbed {
        let reply = match self.clone() {
            Self { hangs: Some(true), .. } => return Stubbed::Silence,
            Self { error: Some(Fault { code, message }), .. } => Err(Failure::error(code, message)),
            Self { denied: Some(Fault { code, message }), .. } => Err(Failure::denied(code, message)),
            Self { unknown: Some(cause), .. } => Err(Failure::Unknown(cause)),
            Self { hex: Some(hex), .. } => Ok(const_hex::decode(hex).unwrap_or_default()),
            _ if call.import == MODEL => return self.speak(call),
            Self { text: Some(text), .. } => Ok(text.into()),
            Self { reply: Some(Value::Array(mut records)), .. }
                if call.import.starts_with("memory:") && call.function != "journal" =>
            {
                records.iter_mut().enumerate().for_each(complete_memory);
                Ok(Value::from(records).to_string().into())
            }
            Self { reply, .. } => Ok(reply.unwrap_or_default().to_string().into()),
        };
        Stubbed::Reply(reply, Tokens::default())
    }

    /// A reply in the one form in which guests hear from every model.
    fn speak(&self, call: Cleared<'_>) -> Stubbed {
        let as_text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
        let content = self.text.clone().or(self.reply.as_ref().map(as_text)).unwrap_or_default();
        let mut message = json!({ "role": "assistant", "content": content });
        let calls = self.tool_calls.iter().flatten().enumerate().map(|(index, asked)| {
            let id = asked.id.clone().unwrap_or_else(|| format!("c{:06}{index:02}", call.number));
            json!({ "id": id, "name": asked.name, "arguments": asked.arguments.as_ref().map_or("{}".into(), as_text) })
        });
        let calls: Vec<Value> = calls.collect();
        let finish = self.finish.as_deref().unwrap_or(if calls.is_empty() { "stop" } else { "tool_calls" });
        if !calls.is_empty() {
            message["tool_calls"] = calls.into();
        }
        let estimate = |text: &str| (text.len() as u64).div_ceil(BYTES_IN_A_TOKEN);
        let TokenCounts { input, output, cached, cache_write } = self.tokens.unwrap_or_else(|| TokenCounts {
            input: estimate(call.request),
            output: estimate(&message.to_string()),
            ..TokenCounts::default()
        });
        let usage = Tokens { input, output, cached, cache_write };
        let reply = json!({ "message": message, "finish": finish, "model": self.model.as_deref().unwrap_or("stub"), "usage": usage });
        Stubbed::Reply(Ok(reply.to_string().into()), usage)
    }
}

/// Gives a record of memory the fields that every one has, so that a case need write only its content.
fn complete_memory((index, record): (usize, &mut Value)) {
    let Some(fields) = record.as_object_mut() else { return };
    let usual = [
        ("id", json!(format!("mem_{index}"))),
        ("version", json!(1)),
        ("at", json!(Time(FIRST_TIME))),
        ("proposer", json!("")),
    ];
    for (key, value) in usual {
        fields.entry(key).or_insert(value);
    }
}
