//! The memory tiers. A committed record is indexed under each scope that holds it, and a [`Reach`]
//! reads the index of one scope, so nothing is ever filtered out of a wider result.

mod erase;
mod graph;
mod place;
mod recall;
mod record;
mod review;
mod search;
mod terms;
mod write;

pub use erase::Erasure;
pub use graph::Way;
pub use place::Place;
pub use recall::Reach;
pub use record::{Memory, State, class_name};
pub use review::MemoryFilter;
