//! Verifies the records of one thread, and puts their payloads back together.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use serde::Deserialize;

use crate::chain::Chain;
use crate::commit::RunEnd;
use crate::digest::Digest;
use crate::kind;
use crate::payload::{self, Reference, Shared};
use crate::record::Record;

/// A part is stored once however often it is named, so a small file could stand for a payload of any size.
const MAX_REPEATED_BYTES: usize = 64 << 20;

/// The place where a thread stops verifying.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("record {clock} {fault}")]
pub struct Broken {
    /// The first record that is wrong or missing.
    pub clock: u64,
    /// What is wrong with it.
    pub fault: &'static str,
}

/// Takes a thread's records in order.
#[derive(Debug, Default)]
pub struct Reader {
    /// The clock that it began at.
    first: u64,
    clock: u64,
    head: Option<Digest>,
    sealed: bool,
    stored_bytes: usize,
    parts: HashMap<Digest, Arc<[u8]>>,
    /// The latest payload of several parts under each name, which the next may extend.
    lists: HashMap<String, (u64, Vec<Digest>)>,
}

/// The payloads of one record.
#[derive(Debug)]
pub struct Payloads<'a> {
    parts: &'a HashMap<Digest, Arc<[u8]>>,
    lists: BTreeMap<String, Vec<Digest>>,
}

#[derive(Deserialize)]
struct Body {
    #[serde(default)]
    payloads: BTreeMap<String, Reference>,
}

impl Reader {
    /// A reader that begins at `record`, taking the ones before it on trust. A payload with parts among those reads
    /// as erased.
    pub fn at(record: &Record) -> Self {
        Self { first: record.clock, clock: record.clock, head: record.parent, ..Self::default() }
    }

    /// Takes the parts of a record from before the one that it began at. A part is known by its own digest.
    pub fn take_parts(&mut self, earlier: &Record) {
        let mut stored = earlier.parts.as_slice();
        let parts = std::iter::from_fn(|| payload::decode_part(&mut stored));
        self.parts.extend(parts.map(|(digest, bytes)| (digest, bytes.into())));
    }

    /// Checks that `record` is the next in the thread and is as it was written.
    pub fn push(&mut self, record: &Record) -> Result<Payloads<'_>, Broken> {
        let clock = self.clock;
        let require = |holds: bool, fault| if holds { Ok(()) } else { Err(Broken { clock, fault }) };
        require(record.clock == clock, "is missing")?;
        require(!self.sealed, "comes after the outcome")?;
        require(record.id == record.compute_id(), "does not match its id")?;
        require(record.parent == self.head, "does not follow the record before it")?;

        let body: Body = record.body().map_err(|_| Broken { clock, fault: "has a malformed body" })?;
        let mut stored = record.parts.as_slice();
        let mut named = Vec::from_iter(body.payloads.values().flat_map(|payload| &payload.parts));
        named.sort_unstable();
        while !stored.is_empty() {
            let part = payload::decode_part(&mut stored).filter(|(digest, _)| named.binary_search(&digest).is_ok());
            let (digest, bytes) =
                part.ok_or(Broken { clock, fault: "has a payload that does not match its digest" })?;
            self.stored_bytes += bytes.len();
            self.parts.insert(digest, bytes.into());
        }
        let mut lists = BTreeMap::new();
        for (name, Reference { extends, parts }) in body.payloads {
            let earlier = match extends {
                None => Some([].as_slice()),
                Some(_) if self.first > 0 => Some([Digest([0; 32])].as_slice()),
                Some((at, count)) => {
                    self.lists.get(&name).filter(|(of, _)| *of == at).and_then(|(_, list)| list.get(..count))
                }
            };
            let list =
                [earlier.ok_or(Broken { clock, fault: "extends a payload that is not there" })?, &parts].concat();
            if list.len() > 1 {
                let bytes: usize = list.iter().filter_map(|digest| self.parts.get(digest)).map(|part| part.len()).sum();
                require(bytes <= self.stored_bytes + MAX_REPEATED_BYTES, "repeats more than 64 MiB within a payload")?;
                self.lists.insert(name.clone(), (clock, list.clone()));
            }
            lists.insert(name, list);
        }
        self.clock += 1;
        self.head = Some(record.id);
        self.sealed = record.kind == kind::OUTCOME;
        Ok(Payloads { parts: &self.parts, lists })
    }

    /// The chain with which the thread that has been read goes on.
    pub fn chain(&self, thread: Arc<str>) -> Chain {
        Chain::after(thread, self.clock, self.head, &self.parts)
    }

    /// Checks that the thread has ended, or has not, as the run's outcome row says.
    pub fn finish(&self, end: Option<&RunEnd>) -> Result<(), Broken> {
        match (self.sealed, end) {
            (false, Some(_)) => {
                Err(Broken { clock: self.clock, fault: "should lead to the run's outcome, but is missing" })
            }
            _ if self.clock == 0 => Err(Broken { clock: 0, fault: "is missing" }),
            _ => Ok(()),
        }
    }
}

impl Payloads<'_> {
    /// The names of the record's payloads, erased or not.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.lists.keys().map(String::as_str)
    }

    /// The digests of the parts of the payload called `name`.
    pub fn digests(&self, name: &str) -> &[Digest] {
        self.lists.get(name).map_or(&[], Vec::as_slice)
    }

    /// The payload called `name`, unless the record has none or it has been erased.
    pub fn get(&self, name: &str) -> Option<Vec<u8>> {
        self.shared(name).map(|payload| payload.to_vec())
    }

    /// The same, without a copy of its bytes.
    pub fn shared(&self, name: &str) -> Option<Shared> {
        self.lists.get(name)?.iter().map(|digest| self.parts.get(digest).cloned()).collect::<Option<_>>().map(Shared)
    }
}
