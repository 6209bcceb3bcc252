//! The functions of each granted memory tier. Those that propose give the proposal's id.

#![allow(clippy::crate_in_macro_def, reason = "the bindings are in the agent's crate")]

use std::cell::Cell;
use std::time::{Duration, SystemTime};

use serde::de::DeserializeOwned;

use crate::ticket::decode;
use crate::{Failure, Memory, Scope};

thread_local! {
    static SCOPE: Cell<Option<Scope>> = const { Cell::new(None) };
}

/// Has the uses of memory in `work` ask for `scope`. The host never goes beyond `recall_scope`.
pub fn within<T>(scope: Scope, work: impl FnOnce() -> T) -> T {
    let outer = SCOPE.replace(Some(scope));
    let done = work();
    SCOPE.set(outer);
    done
}

/// The scope of the innermost [`within`].
pub fn scope() -> Option<Scope> {
    SCOPE.get()
}

/// `time` as the host counts it.
pub fn micros(time: SystemTime) -> i64 {
    let count = |span: Duration| i64::try_from(span.as_micros()).unwrap_or(i64::MAX);
    time.duration_since(SystemTime::UNIX_EPOCH).map_or_else(|before| -count(before.duration()), count)
}

impl Memory {
    /// Its value, which is `null` where it has none.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, Failure> {
        decode(Ok(self.value.clone().unwrap_or("null".into())))
    }

    /// The time that it speaks of.
    pub fn time(&self) -> SystemTime {
        let span = Duration::from_micros(self.at.unsigned_abs());
        if self.at < 0 { SystemTime::UNIX_EPOCH - span } else { SystemTime::UNIX_EPOCH + span }
    }
}

#[doc(hidden)]
#[macro_export]
macro_rules! __working_read {
    ($($import:ident)::+) => {
        use crate::__bindings::$($import)::+ as reader;

        /// The value under a key.
        pub fn get<T: $crate::__private::serde::de::DeserializeOwned>(key: &str) -> Result<Option<T>, $crate::Failure> {
            reader::get(key)?.map(|json| $crate::__private::decode(Ok(json))).transpose()
        }

        /// The keys that have a value, the latest first.
        pub fn keys(limit: u32) -> Result<Vec<String>, $crate::Failure> {
            reader::keys(limit)
        }
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __working_propose {
    ($($import:ident)::+) => {
        use crate::__bindings::$($import)::+ as writer;

        /// Sets the value under a key.
        pub fn set(key: &str, value: &impl $crate::__private::serde::Serialize) -> Result<(), $crate::Failure> {
            writer::set(key, Some(&$crate::__private::to_json(value)))
        }

        /// Removes the value under a key.
        pub fn remove(key: &str) -> Result<(), $crate::Failure> {
            writer::set(key, None)
        }
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __canonical_read {
    ($($import:ident)::+) => {
        use crate::__bindings::$($import)::+ as reader;

        /// The latest version of a record.
        pub fn get(key: &str) -> Result<Option<$crate::Memory>, $crate::Failure> {
            reader::get(key, None, $crate::__private::scope())
        }

        /// One version of a record.
        pub fn get_version(key: &str, version: u64) -> Result<Option<$crate::Memory>, $crate::Failure> {
            reader::get(key, Some(version), $crate::__private::scope())
        }
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __canonical_propose {
    ($($import:ident)::+) => {
        use crate::__bindings::$($import)::+ as writer;

        /// Proposes the version after `replaces`, which is 0 for a new key.
        pub fn propose(key: &str, value: &impl $crate::__private::serde::Serialize, replaces: u64) -> Result<String, $crate::Failure> {
            writer::propose(key, &$crate::__private::to_json(value), replaces, $crate::__private::scope())
        }
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __semantic_read {
    ($($import:ident)::+) => {
        use crate::__bindings::$($import)::+ as reader;

        /// The best matches for plain text, the best first.
        pub fn search(query: &str, limit: u32) -> Result<Vec<$crate::Memory>, $crate::Failure> {
            reader::search(query, limit, $crate::__private::scope())
        }
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __notes_read {
    ($($import:ident)::+) => {
        use crate::__bindings::$($import)::+ as reader;

        /// The latest record with this key.
        pub fn get(key: &str) -> Result<Option<$crate::Memory>, $crate::Failure> {
            reader::get(key, $crate::__private::scope())
        }

        /// The latest records first.
        pub fn recent(limit: u32) -> Result<Vec<$crate::Memory>, $crate::Failure> {
            reader::recent(limit, $crate::__private::scope())
        }

        /// The best matches for plain text, the best first.
        pub fn search(query: &str, limit: u32) -> Result<Vec<$crate::Memory>, $crate::Failure> {
            reader::search(query, limit, $crate::__private::scope())
        }
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __notes_propose {
    ($($import:ident)::+) => {
        use crate::__bindings::$($import)::+ as writer;

        /// Proposes a text.
        pub fn propose(text: &str) -> Result<String, $crate::Failure> {
            writer::propose(None, text, None, $crate::__private::scope())
        }

        /// Proposes a text under a key.
        pub fn propose_as(key: &str, text: &str) -> Result<String, $crate::Failure> {
            writer::propose(Some(key), text, None, $crate::__private::scope())
        }

        /// Proposes a text, with a value that is kept beside it and not searched.
        pub fn propose_with(key: Option<&str>, text: &str, value: &impl $crate::__private::serde::Serialize) -> Result<String, $crate::Failure> {
            writer::propose(key, text, Some(&$crate::__private::to_json(value)), $crate::__private::scope())
        }
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __graph_read {
    ($($import:ident)::+) => {
        use crate::__bindings::$($import)::+ as reader;

        /// A node's edges, the latest first.
        pub fn neighbours(node: &str, relation: Option<&str>, direction: $crate::Direction, limit: u32) -> Result<Vec<$crate::Edge>, $crate::Failure> {
            reader::neighbours(node, relation, direction, limit, $crate::__private::scope())
        }

        /// A shortest path of at most `max_hops` edges; empty where there is none.
        pub fn path(source: &str, target: &str, direction: $crate::Direction, max_hops: u32) -> Result<Vec<$crate::Edge>, $crate::Failure> {
            reader::path(source, target, direction, max_hops, $crate::__private::scope())
        }
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __graph_propose {
    ($($import:ident)::+) => {
        use crate::__bindings::$($import)::+ as writer;

        /// Proposes an edge.
        pub fn propose(source: &str, relation: &str, target: &str) -> Result<String, $crate::Failure> {
            writer::propose(source, relation, target, None, $crate::__private::scope())
        }

        /// Proposes an edge that carries a value.
        pub fn propose_with(source: &str, relation: &str, target: &str, value: &impl $crate::__private::serde::Serialize) -> Result<String, $crate::Failure> {
            writer::propose(source, relation, target, Some(&$crate::__private::to_json(value)), $crate::__private::scope())
        }
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __temporal_read {
    ($($import:ident)::+) => {
        use crate::__bindings::$($import)::+ as reader;

        /// The values in a span of time, the earliest first.
        pub fn range(series: &str, span: std::ops::Range<std::time::SystemTime>, limit: u32) -> Result<Vec<$crate::Memory>, $crate::Failure> {
            let [since, until] = [span.start, span.end].map($crate::__private::micros);
            reader::range(series, since, until, limit, $crate::__private::scope())
        }

        /// The last value at or before a time.
        pub fn as_of(series: &str, at: std::time::SystemTime) -> Result<Option<$crate::Memory>, $crate::Failure> {
            reader::as_of(series, $crate::__private::micros(at), $crate::__private::scope())
        }
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __temporal_propose {
    ($($import:ident)::+) => {
        use crate::__bindings::$($import)::+ as writer;

        /// Proposes the value of a series at a time, or else now.
        pub fn propose(series: &str, value: &impl $crate::__private::serde::Serialize, at: Option<std::time::SystemTime>) -> Result<String, $crate::Failure> {
            writer::propose(series, &$crate::__private::to_json(value), at.map($crate::__private::micros), $crate::__private::scope())
        }
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __audit_read {
    ($($import:ident)::+) => {
        use crate::__bindings::$($import)::+ as reader;

        /// The latest records first.
        pub fn recent(limit: u32) -> Result<Vec<$crate::Memory>, $crate::Failure> {
            reader::recent(limit, $crate::__private::scope())
        }

        /// The latest journal records of the runs in scope, without their payloads.
        pub fn journal(limit: u32) -> Result<Vec<$crate::Value>, $crate::Failure> {
            $crate::__private::decode(reader::journal(limit, $crate::__private::scope()))
        }
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __forget {
    ($($import:ident)::+) => {
        pub use crate::__bindings::$($import)::+::forget;
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __curate {
    ($($import:ident)::+) => {
        #[allow(unused_imports)]
        pub use crate::__bindings::$($import)::+::{commit, merge, next, reject};
    };
}
