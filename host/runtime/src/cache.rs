//! Compiled code on disk. It is native code, so only what this instance wrote is ever loaded.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use aws_lc_rs::constant_time::verify_slices_are_equal;
use aws_lc_rs::hmac;
use remit_journal::Digest;
use tempfile::NamedTempFile;
use wasmtime::Engine;
use wasmtime::component::Component;

const KEY_BYTES: usize = 32;
const KEPT_FILES: usize = 256;
const KEPT_BYTES: u64 = 2 << 30;

/// Each file is code followed by an HMAC, under this instance's key, of its name and that code.
pub(crate) struct Cache {
    dir: PathBuf,
    key: hmac::Key,
}

impl Cache {
    pub fn open(dir: PathBuf) -> Result<Self> {
        let key_file = dir.with_extension("key");
        std::fs::DirBuilder::new().recursive(true).mode(0o700).create(&dir)?;
        if !key_file.exists() {
            let key = staged(&dir, &rand::random::<[u8; KEY_BYTES]>())?;
            key.as_file().sync_all()?;
            // Where another process gets there first, its key is the one that is read below.
            drop(key.persist_noclobber(&key_file));
        }
        let key = std::fs::read(&key_file).with_context(|| format!("cannot read {}", key_file.display()))?;
        ensure!(key.len() == KEY_BYTES, "{} is damaged; delete it, and a new one is made", key_file.display());
        Ok(Self { dir, key: hmac::Key::new(hmac::HMAC_SHA256, &key) })
    }

    /// The compiled form of `code`, from the cache or else freshly made.
    pub fn component(
        &self,
        engine: &Engine,
        code: &[u8],
        compile: impl FnOnce() -> wasmtime::Result<Component>,
    ) -> wasmtime::Result<Component> {
        let mut settings = DefaultHasher::new();
        engine.precompile_compatibility_hash().hash(&mut settings);
        let name = format!("{}-{:016x}", Digest::of(code).hex(), settings.finish());
        if let Some(component) = self.load(engine, &name) {
            return Ok(component);
        }
        let component = compile()?;
        if let Err(error) = self.save(&name, &component) {
            tracing::warn!("cannot cache compiled code: {error:#}");
        }
        Ok(component)
    }

    fn tag(&self, name: &str, code: &[u8]) -> hmac::Tag {
        let mut mac = hmac::Context::with_key(&self.key);
        mac.update(name.as_bytes());
        mac.update(code);
        mac.sign()
    }

    fn load(&self, engine: &Engine, name: &str) -> Option<Component> {
        let file = std::fs::read(self.dir.join(name)).ok()?;
        let (code, tag) = file.split_last_chunk::<32>()?;
        verify_slices_are_equal(self.tag(name, code).as_ref(), tag).ok()?;
        #[allow(unsafe_code, reason = "wasmtime cannot check native code itself")]
        // SAFETY: the tag proves that these bytes, now in our own memory, came from `serialize`.
        unsafe { Component::deserialize(engine, code) }.ok()
    }

    fn save(&self, name: &str, component: &Component) -> Result<()> {
        let mut file = component.serialize()?;
        file.extend_from_slice(self.tag(name, &file).as_ref());
        staged(&self.dir, &file)?.persist(self.dir.join(name))?;

        let entries = self.dir.read_dir()?.flatten().filter_map(|entry| Some((entry.metadata().ok()?, entry.path())));
        let mut files: Vec<_> = entries.collect();
        files.sort_by_key(|(data, _)| std::cmp::Reverse(data.modified().ok()));
        let mut bytes = 0;
        for (newer, (data, path)) in files.iter().enumerate() {
            if newer >= KEPT_FILES || bytes >= KEPT_BYTES {
                std::fs::remove_file(path)?;
            }
            bytes += data.len();
        }
        Ok(())
    }
}

/// A private file that holds `bytes`, to be renamed into place whole.
fn staged(dir: &Path, bytes: &[u8]) -> std::io::Result<NamedTempFile> {
    let mut file = NamedTempFile::new_in(dir)?;
    file.write_all(bytes)?;
    Ok(file)
}
