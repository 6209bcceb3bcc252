//! What bounds the load across nodes: daily caps, seats, rate limits and idempotency keys.

mod daily;
mod keys;
mod rates;
mod seats;
mod usage;

pub use daily::Amount;
pub(crate) use daily::amount;
pub use usage::Spending;
pub(crate) use usage::spent;

/// A run that has no row this long after it was admitted, in microseconds, has lost its process and never will.
const STILLBORN_AFTER: i64 = 120_000_000;
