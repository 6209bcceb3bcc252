//! Payloads: lists of salted parts, each part stored once in a run.

use std::sync::Arc;

use serde::Deserialize;

use crate::digest::Digest;

type Salt = [u8; 16];

/// Bytes to record under a name.
#[derive(Debug, Clone, Copy)]
pub struct Payload<'a> {
    /// Its name in the record's `payloads`.
    pub name: &'static str,
    /// Its content.
    pub bytes: &'a [u8],
    /// The offsets, in rising order, at which to cut it into parts. Cutting a transcript between
    /// its messages lets each be stored once, however many requests repeat it.
    pub cuts: &'a [usize],
}

impl<'a> Payload<'a> {
    /// A payload of one part.
    pub fn whole(name: &'static str, bytes: &'a (impl AsRef<[u8]> + ?Sized)) -> Self {
        Self { name, bytes: bytes.as_ref(), cuts: &[] }
    }

    pub(crate) fn parts(self) -> impl Iterator<Item = &'a [u8]> {
        let ends = self.cuts.iter().copied().chain([self.bytes.len()]);
        ends.scan(0, move |start, end| Some(&self.bytes[std::mem::replace(start, end)..end]))
    }
}

/// A payload that has been read. Its parts are held once, however many payloads have them.
#[derive(Debug, Clone, Default)]
pub struct Shared(pub(crate) Vec<Arc<[u8]>>);

impl Shared {
    /// Its bytes.
    pub fn to_vec(&self) -> Vec<u8> {
        self.0.concat()
    }

    /// Its bytes, as text.
    pub fn text(&self) -> String {
        String::from_utf8_lossy_owned(self.to_vec())
    }
}

/// A payload as a record's body gives it.
#[derive(Debug, Deserialize)]
pub(crate) struct Reference {
    /// The clock of an earlier record, and how many parts of its payload of this name come first.
    pub extends: Option<(u64, usize)>,
    pub parts: Vec<Digest>,
}

/// The digest by which records refer to a part. Without the salt it reveals nothing.
fn salted(salt: &Salt, bytes: &[u8]) -> Digest {
    Digest::of(&[salt, bytes].concat())
}

/// Adds a part to `stored` under a fresh salt, and gives its digest.
pub(crate) fn encode_part(stored: &mut Vec<u8>, bytes: &[u8]) -> Digest {
    let salt: Salt = rand::random::<u128>().to_ne_bytes();
    stored.reserve((salt.len() + 4 + bytes.len()).max(256));
    stored.extend_from_slice(&salt);
    stored.extend_from_slice(&(bytes.len() as u32).to_be_bytes());
    stored.extend_from_slice(bytes);
    salted(&salt, bytes)
}

/// Takes the next part from `stored`, with its digest. `None` where it is cut short.
pub(crate) fn decode_part<'a>(stored: &mut &'a [u8]) -> Option<(Digest, &'a [u8])> {
    let (salt, rest) = stored.split_first_chunk()?;
    let (length, rest) = rest.split_first_chunk()?;
    let (bytes, rest) = rest.split_at_checked(u32::from_be_bytes(*length) as usize)?;
    *stored = rest;
    Some((salted(salt, bytes), bytes))
}
