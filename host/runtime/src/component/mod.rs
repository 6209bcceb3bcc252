//! Ordinary components as tools.

mod exports;

pub use exports::{Export, read_tool};
