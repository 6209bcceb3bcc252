//! What bounds the load across nodes: daily caps, seats, rate limits and idempotency keys.

mod daily;
mod keys;
mod rates;
mod seats;
mod usage;

use std::collections::HashMap;

pub use daily::Amount;
pub(crate) use daily::amount;
pub use usage::Spending;
pub(crate) use usage::spent;

/// A run that has no row this long after it was admitted, in microseconds, has lost its process and never will.
const STILLBORN_AFTER: i64 = 120_000_000;

/// What a transaction has counted. Nobody else can add to that meanwhile, so those who share it need not count again.
#[derive(Default)]
pub(crate) struct Counted {
    /// What is used and what is reserved, by tier and day.
    daily: HashMap<(String, i64), [Amount; 2]>,
    /// The seats that are taken, by lane.
    seats: HashMap<String, u64>,
}
