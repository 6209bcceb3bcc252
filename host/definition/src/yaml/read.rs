//! The one way in which YAML is parsed: `no` and `on` stay words, and size has limits.

use serde::de::DeserializeOwned;
use serde_saphyr::{Location, UserMessageFormatter};

use crate::diagnostic::{Diagnostic, Position};

/// How much a YAML document may hold, once its aliases are expanded.
#[derive(Debug, Clone, Copy)]
pub struct YamlLimits {
    /// Keys, values, lists and maps.
    pub nodes: usize,
    /// Levels of nesting.
    pub depth: usize,
    /// Bytes of text.
    pub bytes: usize,
}

/// Parses `source` as a `T`.
pub fn read_yaml<T: DeserializeOwned>(source: &str, limits: YamlLimits) -> Result<T, Diagnostic> {
    let options = serde_saphyr::options! {
        strict_booleans: true,
        with_snippet: false,
        budget: serde_saphyr::budget! {
            max_nodes: limits.nodes,
            max_events: 2 * limits.nodes,
            max_depth: limits.depth,
            max_total_scalar_bytes: limits.bytes,
        },
    };
    serde_saphyr::from_str_with_options(source, options).map_err(|error| {
        let mut diagnostic = Diagnostic::error(error.render_with_formatter(&UserMessageFormatter));
        diagnostic.at = error.location().map(position);
        diagnostic
    })
}

pub(super) fn position(location: Location) -> Position {
    Position { line: location.line().max(1) as usize, column: location.column().max(1) as usize }
}
