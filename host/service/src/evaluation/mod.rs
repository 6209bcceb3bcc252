//! Tests of agents. A case runs the real component through the real gate, and stubs play the outside world.

mod bench;
mod case;
mod judge;
mod pattern;
mod play;
mod publishing;
mod record;
mod stubs;
mod suite;
mod trace;

pub use bench::Bench;
pub use case::Case;
pub use publishing::{Passed, TestedComponent};
pub use suite::{CASES_FOLDER, MAX_SUITE_BYTES, Suite};
