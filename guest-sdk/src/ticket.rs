//! Slow calls: start several, then wait for them together.

use std::marker::PhantomData;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Failure;
use crate::bindings::remit::agent::context as host;
use crate::typed::{Request, with_integers};

/// A queued call whose reply is a `T`. The first wait on any ticket sets all queued calls going.
#[derive(Debug)]
#[must_use = "a call that is never waited for may never be made"]
pub struct Ticket<T>(u32, PhantomData<T>);

impl<T> Ticket<T> {
    pub(crate) fn new(number: u32) -> Self {
        Self(number, PhantomData)
    }

    /// The call's number in the run, as the timeline shows it.
    pub fn number(&self) -> u32 {
        self.0
    }
}

impl<T: DeserializeOwned> Ticket<T> {
    /// Waits for the reply.
    pub fn wait(self) -> Result<T, Failure> {
        decode(host::wait(&[self.0]).reply)
    }
}

/// Waits for all of `tickets`, which run concurrently. The replies come in the same order.
pub fn wait_all<T: DeserializeOwned>(tickets: impl IntoIterator<Item = Ticket<T>>) -> Vec<Result<T, Failure>> {
    // Collecting first starts every call of a lazy iterator before the first wait.
    tickets.into_iter().collect::<Vec<_>>().into_iter().map(Ticket::wait).collect()
}

/// Waits for one of `tickets`, removes it, and gives the position that it had with its reply.
/// `None` where the list is empty.
pub fn wait_any<T: DeserializeOwned>(tickets: &mut Vec<Ticket<T>>) -> Option<(usize, Result<T, Failure>)> {
    let numbers: Vec<u32> = tickets.iter().map(Ticket::number).collect();
    let finished = (!numbers.is_empty()).then(|| host::wait(&numbers))?;
    let position = numbers.iter().position(|number| *number == finished.ticket)?;
    drop(tickets.remove(position));
    Some((position, decode(finished.reply)))
}

/// Queues `request` through the `start` function of an import.
pub fn start<A, T>(import: fn(&str) -> u32, request: &impl Request<A, T>) -> Ticket<T> {
    Ticket::new(import(&request.json()))
}

/// Panics on the few values that JSON cannot hold, such as a map whose keys are lists.
pub fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).unwrap_or_else(|error| panic!("this value cannot be written as JSON: {error}"))
}

/// A reply, as the type that its caller expects.
pub fn decode<T: DeserializeOwned>(reply: Result<String, Failure>) -> Result<T, Failure> {
    let reply = reply?;
    let read = serde_json::from_str(&reply);
    read.or_else(|error| serde_json::from_str(&with_integers(&reply)).map_err(|_| error)).map_err(|error| Failure {
        denied: false,
        code: "unexpected_result".into(),
        message: format!("the call was made, but its result is not of the expected type: {error}"),
    })
}
