//! What people are shown of agents and runs, in a terminal and in the console alike.

mod activity;
pub mod authority;
pub mod changes;
mod checks;
mod chores;
mod effect;
mod profile;
mod source;
mod story;
pub mod text;
pub mod timeline;

pub use activity::{Activity, RunSearch};
pub use checks::Rerun;
pub(crate) use chores::Chores;
pub use effect::explain;
pub use profile::{Profile, Uses};
pub use remit_store::insight::Total;
pub use remit_store::load::Amount;
pub use remit_store::{Run, Switch};
pub use source::Written;
pub use story::{Gauge, STEPS, Step, Story};
