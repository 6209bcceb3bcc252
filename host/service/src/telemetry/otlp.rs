//! Spans in the JSON encoding of OTLP/HTTP.
//!
//! They are made after the fact, with the journal's times and ids that any node can derive, so
//! an SDK's contexts, clocks and samplers would have nothing to do.

use remit_journal::{Digest, Time};
use serde_json::{Map, Value, json};

const INTERNAL: u8 = 1;
const CLIENT: u8 = 3;
const ERROR: u8 = 2;

/// A span that has begun.
pub(super) struct Span {
    pub name: String,
    pub id: String,
    pub parent: Option<String>,
    pub start: Time,
    /// Whether it is a request to another service.
    pub is_client: bool,
    pub attributes: Map<String, Value>,
}

/// The id of the trace that `run` begins.
pub(super) fn trace_id(run: &str) -> String {
    const_hex::encode(&Digest::of(run.as_bytes()).0[..16])
}

/// The id of the span that the record at `clock` begins.
pub(super) fn span_id(run: &str, clock: u64) -> String {
    const_hex::encode(&Digest::of(format!("{run}/{clock}").as_bytes()).0[..8])
}

impl Span {
    /// Sets an attribute, unless `value` is null.
    pub fn set(&mut self, key: &str, value: impl Into<Value>) {
        self.attributes
            .extend(Some((key.into(), value.into())).filter(|(_, value): &(String, Value)| !value.is_null()));
    }

    /// Its JSON. One with an `error.type` has failed.
    pub fn end(self, trace: &str, end: Time) -> String {
        let nanos = |time: Time| format!("{}000", time.0);
        json!({
            "traceId": trace,
            "spanId": self.id,
            "parentSpanId": self.parent.unwrap_or_default(),
            "name": self.name,
            "kind": if self.is_client { CLIENT } else { INTERNAL },
            "startTimeUnixNano": nanos(self.start),
            "endTimeUnixNano": nanos(end.max(self.start)),
            "status": if self.attributes.contains_key("error.type") { json!({ "code": ERROR }) } else { json!({}) },
            "attributes": self.attributes.into_iter().map(|(key, value)| attribute(&key, value)).collect::<Value>(),
        })
        .to_string()
    }
}

fn attribute(key: &str, value: Value) -> Value {
    let value = match value {
        Value::Bool(flag) => json!({ "boolValue": flag }),
        Value::Number(number) if number.is_f64() => json!({ "doubleValue": number }),
        Value::Number(number) => json!({ "intValue": number.to_string() }),
        Value::String(text) => json!({ "stringValue": text }),
        nested => json!({ "stringValue": nested.to_string() }),
    };
    json!({ "key": key, "value": value })
}

/// The body of a request that exports `spans`.
pub(super) fn request(spans: &[String]) -> String {
    let version = env!("CARGO_PKG_VERSION");
    let resource = json!({ "attributes": [attribute("service.name", "remit".into()), attribute("service.version", version.into())] });
    let (scope, spans) = (json!({ "name": "remit", "version": version }), spans.join(","));
    format!(r#"{{"resourceSpans":[{{"resource":{resource},"scopeSpans":[{{"scope":{scope},"spans":[{spans}]}}]}}]}}"#)
}
