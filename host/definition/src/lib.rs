//! Agent definitions: from text to a validated definition, its grants and its WIT world.
//!
//! [`load`] reads a file into an [`Agent`], whose [`Grant`]s are the one value from which the
//! world, admission, linking, `inspect` and `diff` all derive. No engine and no database here.

mod agent;
mod budgets;
mod catalog;
mod contract;
mod diagnostic;
mod diff;
mod editor;
mod frontmatter;
mod grants;
mod keys;
mod labels;
mod load;
mod names;
mod prose;
mod resources;
mod rules;
mod shorthand;
pub mod spec;
pub mod wit;
mod yaml;

pub use agent::{Agent, Manifest};
pub use budgets::{Budget, Budgets};
pub use catalog::Catalog;
pub use contract::Contract;
pub use diagnostic::{Diagnostic, Position, Severity, suggestion};
pub use diff::{Change, Direction, diff};
pub use editor::json_schema;
pub use grants::{Capability, Grant, MemoryAction, ToolGrant};
pub use load::{Loaded, Purpose, definitions_in, find_definition, is_definition, load, read_limited, read_text};
pub use names::wit_name;
pub use prose::{RateLimit, RateScope};
