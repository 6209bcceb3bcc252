//! A record, and how its id is computed.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::ser::{Error as _, SerializeStruct};
use serde::{Serialize, Serializer};
use serde_json::value::RawValue;

use crate::digest::Digest;

/// Microseconds since the Unix epoch, shown in RFC 3339 form.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time(pub i64);

impl Time {
    /// The microseconds in a day.
    pub const DAY: i64 = 86_400_000_000;

    /// Whether it can be written as a date.
    pub fn is_valid(self) -> bool {
        jiff::Timestamp::from_microsecond(self.0).is_ok()
    }

    /// The time on the system's clock.
    pub fn now() -> Self {
        Self(SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |elapsed| elapsed.as_micros() as i64))
    }
}

impl std::fmt::Display for Time {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let digits = f.precision().unwrap_or(6);
        write!(f, "{:.digits$}", jiff::Timestamp::from_microsecond(self.0).unwrap_or(jiff::Timestamp::MAX))
    }
}

impl std::str::FromStr for Time {
    type Err = String;

    /// Reads `2027-01-02T08:00:00Z`, a date in UTC, or a time ago such as `90m` or `7d`.
    fn from_str(text: &str) -> Result<Self, String> {
        let days = text
            .strip_suffix('d')
            .and_then(|days| days.parse::<u16>().ok())
            .map(|days| jiff::SignedDuration::from_hours(24 * i64::from(days)));
        let ago = days.or_else(|| text.parse().ok()).and_then(|ago| jiff::Timestamp::now().checked_sub(ago.abs()).ok());
        let time = ["", "Z", "T00:00Z"]
            .iter()
            .find_map(|rest| format!("{text}{rest}").parse::<jiff::Timestamp>().ok())
            .or(ago);
        time.map(|time| Self(time.as_microsecond()))
            .ok_or_else(|| "write a time such as 2027-01-02, 2027-01-02T08:00:00Z or 7d".into())
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// From microseconds, or from text as [`Time::from_str`](std::str::FromStr) reads it.
impl<'de> serde::Deserialize<'de> for Time {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = serde_json::Value::deserialize(deserializer)?;
        let written = || value.as_str().unwrap_or_default().trim().parse().map_err(serde::de::Error::custom);
        value.as_i64().map_or_else(written, |micros| Ok(Self(micros)))
    }
}

/// The DID of an actor of some kind, such as `agent` or `operator`, that this instance names.
pub fn did(kind: &str, name: &str) -> Arc<str> {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
    ["did:remit:", kind, ":", &Cow::from(utf8_percent_encode(name, ESCAPED))].concat().into()
}

/// The DID of the host itself.
pub fn host_did() -> Arc<str> {
    did("host", "remit")
}

/// One thing that a person or an agent did.
#[derive(Debug, Clone, PartialEq)]
pub struct Record {
    /// The hash of the other seven fields.
    pub id: Digest,
    /// The run that it belongs to.
    pub thread: Arc<str>,
    /// Its place in the thread, from 0.
    pub clock: u64,
    /// The id of the record before it.
    pub parent: Option<Digest>,
    /// The DID of who did it.
    pub actor: Arc<str>,
    /// One of [`kind`](crate::kind).
    pub kind: Cow<'static, str>,
    /// When it was made.
    pub at: Time,
    /// A JSON object, whose `payloads` refer to parts by salted digest.
    pub body: String,
    /// The salts and bytes of the parts that this record is the first to refer to.
    /// They are not hashed into `id`, so they can be erased.
    pub parts: Vec<u8>,
}

impl Record {
    /// What `id` must be, given the other fields.
    pub fn compute_id(&self) -> Digest {
        // Hashing one buffer is faster than feeding the hasher each short field.
        let mut input = Vec::with_capacity(192 + self.body.len());
        input.extend_from_slice(b"remit.record.v1\0");
        input.extend_from_slice(&self.parent.map_or([0; 32], |parent| parent.0));
        input.extend_from_slice(&self.clock.to_be_bytes());
        input.extend_from_slice(&self.at.0.to_be_bytes());
        for field in [&*self.thread, &self.actor, &self.kind, &self.body] {
            input.extend_from_slice(&(field.len() as u32).to_be_bytes());
            input.extend_from_slice(field.as_bytes());
        }
        Digest::of(&input)
    }

    /// The body, as one of the types in [`body`](crate::body).
    pub fn body<'a, T: serde::Deserialize<'a>>(&'a self) -> serde_json::Result<T> {
        serde_json::from_str(&self.body)
    }

    /// What `parts` becomes when those that `is_erased` are removed.
    pub fn parts_without(&self, is_erased: impl Fn(&Digest) -> bool) -> Vec<u8> {
        let (mut rest, mut kept) = (self.parts.as_slice(), Vec::new());
        while let (before, Some((digest, _))) = (rest, crate::payload::decode_part(&mut rest)) {
            if !is_erased(&digest) {
                kept.extend_from_slice(&before[..before.len() - rest.len()]);
            }
        }
        kept
    }

    /// Roughly the bytes that storing this takes.
    pub fn size(&self) -> u64 {
        (80 + self.thread.len() + self.actor.len() + self.kind.len() + self.body.len() + self.parts.len()) as u64
    }
}

impl Serialize for Record {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut record = serializer.serialize_struct("Record", 8)?;
        record.serialize_field("id", &self.id)?;
        record.serialize_field("thread", &self.thread)?;
        record.serialize_field("clock", &self.clock)?;
        record.serialize_field("parent", &self.parent)?;
        record.serialize_field("actor", &self.actor)?;
        record.serialize_field("kind", &self.kind)?;
        record.serialize_field("at", &self.at)?;
        record.serialize_field("body", self.body::<&RawValue>().map_err(S::Error::custom)?)?;
        record.end()
    }
}
