//! What the console asks, in queries whose cost does not grow with the store.

mod calls;
mod find;
mod tally;

pub use find::RunRange;
pub use tally::Total;
