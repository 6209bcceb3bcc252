//! Reads YAML as the JSON that it stands for.

use anyhow::{Result, anyhow};
use remit_definition::{YamlLimits, read_yaml};
use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

use super::MAX_DOCUMENT_BYTES;

const LIMITS: YamlLimits = YamlLimits { nodes: 2_000_000, depth: 128, bytes: MAX_DOCUMENT_BYTES as usize };

pub(super) fn parse(text: &str) -> Result<Value> {
    read_yaml(text, LIMITS)
        .map(|Json(value)| value)
        .map_err(|error| anyhow!("this is not valid YAML: {}", error.message))
}

/// Takes an integer beyond 64 bits as a float, as JSON's reader does and `Value` does not. Documents that have been
/// through JavaScript give `-9223372036854776000` as the least `int64`.
struct Json(Value);

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self(Value::Null)).map(Self)
    }
}

macro_rules! scalars {
    ($($method:ident: $type:ty as $kept:ty),+) => {$(
        fn $method<E>(self, value: $type) -> Result<Value, E> {
            Ok(Value::from(value as $kept))
        }
    )+};
}

impl<'de> Visitor<'de> for Json {
    type Value = Value;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("what JSON can hold")
    }

    scalars!(visit_bool: bool as bool, visit_str: &str as &str, visit_f64: f64 as f64);
    scalars!(visit_i64: i64 as i64, visit_u64: u64 as u64, visit_i128: i128 as f64, visit_u128: u128 as f64);

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(self.0)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| list.next_element().transpose()).map(|item| item.map(|Self(value)| value)).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Value, A::Error> {
        let entries = std::iter::from_fn(|| map.next_entry::<String, Self>().transpose());
        entries.map(|entry| entry.map(|(key, Self(value))| (key, value))).collect()
    }
}
