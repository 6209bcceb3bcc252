//! The instance's signing key.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};
use remit_journal::proof::{Key, PublicKey};

/// Holds the signing key, where it is not to be kept on disk.
pub(crate) const KEY_VARIABLE: &str = "REMIT_SIGNING_KEY";
const KEY_FILE: &str = "signing.key";

fn from_environment() -> Result<Option<Key>> {
    std::env::var(KEY_VARIABLE)
        .ok()
        .filter(|text| !text.is_empty())
        .map(|text| text.parse().context(KEY_VARIABLE))
        .transpose()
}

fn from_file(data: &Path) -> Result<Option<Key>> {
    let path = data.join(KEY_FILE);
    let read = || anyhow::Ok(std::fs::read_to_string(&path)?.parse()?);
    path.exists().then(read).transpose().with_context(|| path.display().to_string())
}

/// The key from the environment, or else the one in `data`, which is made on first use.
pub(crate) fn signing_key(data: &Path) -> Result<Key> {
    if let Some(key) = from_environment()?.map_or_else(|| from_file(data), |key| Ok(Some(key)))? {
        return Ok(key);
    }
    let mut file = tempfile::NamedTempFile::new_in(data)?;
    file.write_all(Key::generate_text().as_bytes())?;
    file.as_file().sync_all()?;
    // Where another process gets there first, its key is the one that is read below.
    drop(file.persist_noclobber(data.join(KEY_FILE)));
    from_file(data)?.context("cannot write the signing key")
}

/// The keys that this instance signs with, the one in use first. Makes none.
pub fn public_keys(data: &Path) -> Result<Vec<PublicKey>> {
    Ok([from_environment()?, from_file(data)?].into_iter().flatten().map(|key| key.public()).collect())
}
