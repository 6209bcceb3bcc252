//! The signed log of runs. Each entry commits to one run's records, and to every entry before it.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use aws_lc_rs::signature::{ED25519, Ed25519KeyPair, KeyPair, UnparsedPublicKey};
use serde::{Deserialize, Serialize};

use crate::digest::Digest;

const DID_PREFIX: &str = "did:key:z";
const HANDOVER: &str = "handover:";
const ED25519_CODEC: [u8; 2] = [0xed, 0x01];
/// The points of small order, less their sign. Anyone can sign for such a key.
const WEAK_KEYS: [&str; 7] = [
    "0000000000000000000000000000000000000000000000000000000000000000",
    "0100000000000000000000000000000000000000000000000000000000000000",
    "26e8958fc2b227b045c3f489f2ef98f0d5dfac05d3c63339b13802886d53fc05",
    "c7176a703d4dd84fba3c0b760d10670f2a2053fa2c39ccc64ec7fd7792ac037a",
    "ecffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff7f",
    "edffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff7f",
    "eeffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff7f",
];

/// An instance's private key. Has no `Debug`, so that it cannot reach a log.
#[derive(Clone)]
pub struct Key(Arc<Ed25519KeyPair>);

/// An instance's public key, written as a `did:key`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct PublicKey([u8; 32]);

/// Text that is not a key.
#[derive(Debug, thiserror::Error)]
#[error("this is not {0}")]
pub struct BadKey(&'static str);

/// The state of the log after `size` entries.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Head {
    /// How many entries there are.
    pub size: u64,
    /// The hash of the last, or all zero.
    pub hash: Digest,
}

/// Says that a run had reached a record: its outcome, or a point at which it waited or was taken up.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    /// The log before this entry.
    pub after: Head,
    /// The run.
    pub run: String,
    /// The record's clock.
    pub clock: u64,
    /// The record's id.
    pub record: Digest,
    /// Of this entry's hash.
    #[serde(with = "const_hex::serde::no_prefix")]
    pub signature: [u8; 64],
}

/// A signed head. Whoever keeps one can later show that nothing before it was removed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Checkpoint {
    /// The head.
    #[serde(flatten)]
    pub head: Head,
    /// Of the head. An entry's signature cannot stand in for it.
    #[serde(with = "const_hex::serde::no_prefix")]
    pub signature: [u8; 64],
}

impl Head {
    /// The head of a log with no entries.
    pub const EMPTY: Self = Self { size: 0, hash: Digest([0; 32]) };

    fn message(&self) -> Vec<u8> {
        [b"remit.checkpoint.v1\0".as_slice(), &self.size.to_be_bytes(), &self.hash.0].concat()
    }
}

impl Entry {
    /// The log with this entry in it.
    pub fn head(&self) -> Head {
        let Self { after, run, clock, record, .. } = self;
        let input = [
            b"remit.entry.v1\0".as_slice(),
            &after.size.to_be_bytes(),
            &after.hash.0,
            &clock.to_be_bytes(),
            &record.0,
            run.as_bytes(),
        ];
        Head { size: after.size.saturating_add(1), hash: Digest::of(&input.concat()) }
    }

    /// The checkpoint that this entry holds in place of a run, if it is from [`Key::take_over`].
    pub fn handover(&self) -> Option<Checkpoint> {
        Some(Checkpoint {
            head: self.after,
            signature: const_hex::decode_to_array(self.run.strip_prefix(HANDOVER)?).ok()?,
        })
    }

    /// Whether one of `keys` signed this.
    pub fn is_signed_by(&self, keys: &[PublicKey]) -> bool {
        is_signed(keys, &self.head().hash.0, &self.signature)
    }
}

impl Checkpoint {
    /// Whether one of `keys` signed this.
    pub fn is_signed_by(&self, keys: &[PublicKey]) -> bool {
        is_signed(keys, &self.head.message(), &self.signature)
    }
}

fn is_signed(keys: &[PublicKey], message: &[u8], signature: &[u8; 64]) -> bool {
    keys.iter().any(|key| UnparsedPublicKey::new(&ED25519, key.0).verify(message, signature).is_ok())
}

impl Key {
    /// The text of a new key: 64 hex digits.
    pub fn generate_text() -> String {
        const_hex::encode(rand::random::<[u8; 32]>())
    }

    /// The key that verifies this one's signatures.
    pub fn public(&self) -> PublicKey {
        PublicKey(self.0.public_key().as_ref().try_into().expect("an Ed25519 key has 32 bytes"))
    }

    fn sign(&self, message: &[u8]) -> [u8; 64] {
        self.0.sign(message).as_ref().try_into().expect("an Ed25519 signature has 64 bytes")
    }

    /// The entry for `record`, at `clock` in `run`, that follows `after`.
    pub fn enter(&self, after: Head, run: &str, clock: u64, record: Digest) -> Entry {
        let unsigned = Entry { after, run: run.into(), clock, record, signature: [0; 64] };
        Entry { signature: self.sign(&unsigned.head().hash.0), ..unsigned }
    }

    /// The entry that must follow `latest`, where this key did not sign that. It is an earlier key's or
    /// a forgery, and the entry keeps it in the log, so that going on from it vouches for nothing.
    pub fn take_over(&self, latest: &Checkpoint) -> Option<Entry> {
        let name = || format!("{HANDOVER}{}", const_hex::encode(latest.signature));
        (self.checkpoint(latest.head) != *latest).then(|| self.enter(latest.head, &name(), 0, Head::EMPTY.hash))
    }

    /// Signs `head`.
    pub fn checkpoint(&self, head: Head) -> Checkpoint {
        Checkpoint { head, signature: self.sign(&head.message()) }
    }
}

impl FromStr for Key {
    type Err = BadKey;

    fn from_str(text: &str) -> Result<Self, BadKey> {
        let seed: Option<[u8; 32]> = const_hex::decode_to_array(text.trim()).ok();
        let pair = seed.and_then(|seed| Ed25519KeyPair::from_seed_unchecked(&seed).ok());
        pair.map(|pair| Self(pair.into())).ok_or(BadKey("a signing key of 64 hex digits"))
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{DID_PREFIX}{}", bs58::encode([ED25519_CODEC.as_slice(), &self.0].concat()).into_string())
    }
}

impl FromStr for PublicKey {
    type Err = BadKey;

    fn from_str(text: &str) -> Result<Self, BadKey> {
        let parse = || {
            let bytes = bs58::decode(text.trim().strip_prefix(DID_PREFIX)?).into_vec().ok()?;
            let key: [u8; 32] = bytes.strip_prefix(&ED25519_CODEC)?.try_into().ok()?;
            let mut unsigned = key;
            unsigned[31] &= 0x7f;
            (!WEAK_KEYS.contains(&const_hex::encode(unsigned).as_str())).then_some(key)
        };
        parse().map(Self).ok_or(BadKey("a public key as `remit key` prints it (did:key:z6Mk...)"))
    }
}
