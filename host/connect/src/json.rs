//! Reads JSON from guests so that the host and whatever it calls cannot read it differently.

use std::path::Path;

use anyhow::anyhow;
use remit_definition::read_limited;
use serde::Deserialize;
use serde::de::{DeserializeOwned, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

const MAX_FILE_BYTES: u64 = 128 << 20;

/// Checks that `text` is one JSON value, without building it.
pub fn check_json(text: &str) -> Result<(), String> {
    serde_json::from_str::<IgnoredAny>(text).map(drop).map_err(describe)
}

/// Parses `text`, refusing an object that has a key twice: readers disagree on which one counts.
pub fn parse_json(text: &str) -> Result<Value, String> {
    serde_json::from_str::<Unambiguous>(text).and_then(|_| serde_json::from_str(text)).map_err(describe)
}

/// Reads one of the operator's files of schemas.
pub fn read_json<T: DeserializeOwned>(path: &Path) -> anyhow::Result<T> {
    let bytes = read_limited(std::fs::File::open(path)?, MAX_FILE_BYTES)?;
    serde_json::from_slice(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes))
        .map_err(|error| anyhow!(describe(error)))
}

fn describe(error: serde_json::Error) -> String {
    format!("not valid JSON: {error}")
}

struct Unambiguous;

impl<'de> Deserialize<'de> for Unambiguous {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self)
    }
}

macro_rules! accept {
    ($($method:ident($($type:ty)?)),+) => {$(
        fn $method<E>(self $(, _: $type)?) -> Result<Self, E> {
            Ok(self)
        }
    )+};
}

impl<'de> Visitor<'de> for Unambiguous {
    type Value = Self;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("a JSON value")
    }

    accept!(visit_unit(), visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64), visit_str(&str));

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self, A::Error> {
        while items.next_element::<Self>()?.is_some() {}
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Self, A::Error> {
        let mut keys = std::collections::BTreeSet::new();
        while let Some((key, Self)) = entries.next_entry::<String, Self>()? {
            if let Some(key) = keys.replace(key) {
                return Err(A::Error::custom(format!("the key `{key}` appears twice")));
            }
        }
        Ok(self)
    }
}
