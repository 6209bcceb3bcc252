//! Agent definitions: from text to a validated definition, its grants and its WIT world.
//!
//! [`load`] reads a file into an [`Agent`], whose [`Grant`]s are the one value from which the
//! world, admission, linking, `inspect` and `diff` all derive. No engine and no database here.

mod a2a;
mod agent;
mod bounds;
mod budgets;
mod catalog;
mod contract;
mod diagnostic;
mod diff;
mod editor;
mod entry_point;
mod frontmatter;
mod grants;
mod keys;
mod labels;
mod lints;
pub mod load;
mod markdown;
mod memory;
mod names;
mod output_fields;
mod prompt;
mod prose;
mod resources;
mod roles;
mod rules;
pub mod secrets;
mod shorthand;
pub mod spec;
mod text;
mod visible;
pub mod wit;
pub mod workflow;
mod yaml;

pub use a2a::is_in_scope;
pub use agent::{Agent, Manifest};
pub use budgets::{Budget, Budgets, Ceilings};
pub use catalog::{Catalog, SHELL, Signature, Signatures, WEB};
pub use contract::{Contract, UsablePatterns, count_patterns, nodes};
pub use diagnostic::{Diagnostic, Position, Severity, suggestion};
pub use diff::{Change, Direction, diff};
pub use editor::json_schema;
pub use grants::{Capability, Grant, ToolGrant};
pub use load::{Loaded, Purpose, definitions_in, find_definition, is_definition, load};
pub use memory::MemoryAction;
pub use names::wit_name;
pub use prompt::PromptLimits;
pub use prose::{RateLimit, RateScope};
pub use spec::TraceLevel;
pub use text::{read_limited, read_text, read_utf8};
pub use visible::{is_visible, visible_line};
pub use yaml::{YamlLimits, read_yaml};
