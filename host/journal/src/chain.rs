//! Writes the records of one thread, each linked to the one before.

use std::collections::HashMap;
use std::fmt::Write as _;
use std::sync::Arc;

use crate::body::Body;
use crate::digest::Digest;
use crate::payload::{self, Payload};
use crate::record::{Record, Time};

/// Storing a shorter payload again costs less than remembering it.
const SHARED_FROM_BYTES: usize = 128;

/// The growing end of a thread.
#[derive(Debug)]
pub struct Chain {
    thread: Arc<str>,
    clock: u64,
    head: Option<Digest>,
    /// The salted digest of each part stored so far, by the plain digest of its content.
    stored: HashMap<Digest, Digest>,
    /// The latest payload of several parts under each name.
    lists: HashMap<&'static str, List>,
}

#[derive(Debug, Default)]
struct List {
    clock: u64,
    bytes: Vec<u8>,
    cuts: Vec<usize>,
    digests: Vec<Digest>,
}

impl Chain {
    /// An empty thread.
    pub fn new(thread: Arc<str>) -> Self {
        Self { thread, clock: 0, head: None, stored: HashMap::new(), lists: HashMap::new() }
    }

    /// A thread that has `clock` records, ending in `head`, and holds `parts` by their salted digests.
    pub(crate) fn after(
        thread: Arc<str>,
        clock: u64,
        head: Option<Digest>,
        parts: &HashMap<Digest, Arc<[u8]>>,
    ) -> Self {
        Self {
            clock,
            head,
            stored: parts.iter().map(|(salted, bytes)| (Digest::of(bytes), *salted)).collect(),
            ..Self::new(thread)
        }
    }

    /// The clock of the next record.
    pub fn clock(&self) -> u64 {
        self.clock
    }

    /// The thread's id.
    pub fn thread(&self) -> &Arc<str> {
        &self.thread
    }

    /// The next record.
    pub fn append<'a>(
        &mut self,
        actor: &Arc<str>,
        kind: &'static str,
        at: Time,
        body: &impl Body,
        payloads: impl IntoIterator<Item = Payload<'a>>,
    ) -> Record {
        let mut json = Vec::with_capacity(384);
        body.write(&mut json);
        let mut body = String::from_utf8(json).expect("JSON is UTF-8");
        let mut parts = Vec::new();
        let mut payloads = payloads.into_iter();
        if let Some(first) = payloads.next() {
            body.pop();
            body.push_str(",\"payloads\":{");
            self.refer(first, &mut body, &mut parts);
            for payload in payloads {
                body.push(',');
                self.refer(payload, &mut body, &mut parts);
            }
            body.push_str("}}");
        }
        let mut record = Record {
            id: Digest([0; 32]),
            thread: self.thread.clone(),
            clock: self.clock,
            parent: self.head,
            actor: actor.clone(),
            kind: kind.into(),
            at,
            body,
            parts,
        };
        record.id = record.compute_id();
        self.head = Some(record.id);
        self.clock += 1;
        record
    }

    /// Writes `payload`'s reference to `body`, and its new parts to `parts`. The JSON is spliced
    /// by hand because this runs for every host call, and none of it needs escaping.
    fn refer(&mut self, payload: Payload<'_>, body: &mut String, parts: &mut Vec<u8>) {
        body.extend(["\"", payload.name, "\":{"]);
        if payload.cuts.is_empty() {
            let digest = match payload.bytes.len() {
                ..SHARED_FROM_BYTES => payload::encode_part(parts, payload.bytes),
                _ => self.store(payload.bytes, parts),
            };
            return write_parts(body, &[digest]);
        }
        // Comparing with the last payload spares hashing a whole transcript again each turn.
        let mut list = self.lists.remove(payload.name).unwrap_or_default();
        let earlier = Payload { bytes: &list.bytes, cuts: &list.cuts, ..payload }.parts().take(list.digests.len());
        let shared = earlier.zip(payload.parts()).take_while(|(old, new)| old == new).count();
        if shared > 0 {
            let _ = write!(body, "\"extends\":[{},{shared}],", list.clock);
        }
        list.digests.truncate(shared);
        list.digests.extend(payload.parts().skip(shared).map(|part| self.store(part, parts)));
        write_parts(body, &list.digests[shared..]);
        self.lists.insert(
            payload.name,
            List { clock: self.clock, bytes: payload.bytes.into(), cuts: payload.cuts.into(), ..list },
        );
    }

    fn store(&mut self, part: &[u8], parts: &mut Vec<u8>) -> Digest {
        *self.stored.entry(Digest::of(part)).or_insert_with(|| payload::encode_part(parts, part))
    }
}

fn write_parts(body: &mut String, digests: &[Digest]) {
    body.push_str("\"parts\":[");
    for (index, digest) in digests.iter().enumerate() {
        body.push_str(if index == 0 { "\"" } else { ",\"" });
        digest.write_to(body);
        body.push('"');
    }
    body.push_str("]}");
}
