//! The instance's signing key.

use std::io::Write;
use std::path::Path;
use std::str::FromStr;

use anyhow::{Context, Result};
use remit_definition::read_text;
use remit_journal::proof::{BadKey, Key, PublicKey};

/// Holds the signing key, where it is not to be kept on disk.
pub(crate) const KEY_VARIABLE: &str = "REMIT_SIGNING_KEY";
/// Holds the public key that a database's signing key is to replace.
const REPLACES_VARIABLE: &str = "REMIT_REPLACES_KEY";
const KEY_FILE: &str = "signing.key";

fn variable<T: FromStr<Err = BadKey>>(name: &'static str) -> Result<Option<T>> {
    std::env::var(name).ok().filter(|text| !text.is_empty()).map(|text| text.parse().context(name)).transpose()
}

fn from_environment() -> Result<Option<Key>> {
    variable(KEY_VARIABLE)
}

fn from_file(data: &Path) -> Result<Option<Key>> {
    let path = data.join(KEY_FILE);
    let read = || anyhow::Ok(read_text(std::fs::File::open(&path)?)?.parse()?);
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

/// The key of a database that nodes share, and the one that it replaces, if any.
pub(crate) fn shared_key() -> Result<(Key, Option<PublicKey>)> {
    let missing = || {
        format!(
            "--database needs {KEY_VARIABLE}, the same on every node; make one with `openssl rand -hex 32`, and keep it secret"
        )
    };
    Ok((from_environment()?.with_context(missing)?, variable(REPLACES_VARIABLE)?))
}

/// The keys that this instance signs with, the one in use first, and the one that it replaces. Makes none.
pub fn public_keys(data: &Path) -> Result<Vec<PublicKey>> {
    let own = [from_environment()?, from_file(data)?].into_iter().flatten().map(|key| key.public());
    Ok(own.chain(variable(REPLACES_VARIABLE)?).collect())
}
