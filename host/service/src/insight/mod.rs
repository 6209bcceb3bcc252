//! What people are shown of agents and runs, in a terminal and in the console alike.

pub mod authority;
pub mod changes;
pub mod text;
pub mod timeline;
