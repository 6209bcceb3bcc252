//! The files of a commit or of the work tree, copied to a folder from which no link leads out.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{Seek, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use remit_definition::read_limited;
use tempfile::TempDir;

/// No definition, prompt, schema, config or pack can be larger, so a larger file is never copied.
const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_TREE_BYTES: u64 = 512 << 20;
const LINK_MODE: &str = "120000";

/// A repository, by its top folder.
pub struct Repository(pub PathBuf);

/// A file that has yet to be copied.
struct Listed {
    /// With none, it is in the work tree.
    blob: Option<String>,
    size: u64,
    is_link: bool,
}

/// One side of a comparison.
pub struct Tree<'a> {
    repository: &'a Repository,
    /// A level below the folder, since a prompt file looks for its agent one level up.
    root: PathBuf,
    _folder: TempDir,
    listed: BTreeMap<PathBuf, Listed>,
}

impl Repository {
    pub fn here() -> Result<Self> {
        let top = Self(".".into()).git(&["rev-parse", "--show-toplevel"], Stdio::null())?;
        Ok(Self(OsStr::from_bytes(top.trim_suffix(b"\n")).into()))
    }

    /// Only commands that run no hook or filter are used, and nothing is fetched.
    fn git(&self, arguments: &[&str], input: Stdio) -> Result<Vec<u8>> {
        let mut git = Command::new("git");
        let is_its = |name: &str| name.starts_with("GIT_") || ["PATH", "HOME", "XDG_CONFIG_HOME"].contains(&name);
        git.env_clear().envs(std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_its)));
        git.current_dir(&self.0).env("GIT_NO_LAZY_FETCH", "1").args(["-c", "core.fsmonitor=false"]);
        let output = git.args(arguments).stdin(input).output().context("cannot run git")?;
        ensure!(output.status.success(), "git says: {}", String::from_utf8_lossy(&output.stderr).trim());
        Ok(output.stdout)
    }

    fn line(&self, arguments: &[&str]) -> Result<String> {
        Ok(String::from_utf8(self.git(arguments, Stdio::null())?)?.trim().into())
    }

    /// The commit at which `HEAD` parted from `reference`, or where a shallow clone hides that, the reference's own.
    pub fn fork_point(&self, reference: &str) -> Result<String> {
        let Ok(commit) = self.line(&["rev-parse", "--verify", "--end-of-options", &format!("{reference}^{{commit}}")])
        else {
            bail!("`{reference}` is not a commit of this repository; fetch it first");
        };
        Ok(self.line(&["merge-base", &commit, "HEAD"]).unwrap_or(commit))
    }

    pub fn at(&self, commit: &str) -> Result<Tree<'_>> {
        let listing = self.git(&["ls-tree", "-r", "-l", "-z", commit], Stdio::null())?;
        self.tree(listing.split(|byte| *byte == 0).filter_map(|row| {
            let (about, path) = row.split_at(row.iter().position(|byte| *byte == b'\t')?);
            let [mode, "blob", blob, size] = str::from_utf8(about).ok()?.split_whitespace().collect::<Vec<_>>()[..]
            else {
                return None;
            };
            Some((&path[1..], Listed { blob: Some(blob.into()), size: size.parse().ok()?, is_link: mode == LINK_MODE }))
        }))
    }

    /// What is on disk, committed or not, unless git ignores it.
    pub fn work_tree(&self) -> Result<Tree<'_>> {
        let listing = self.git(&["ls-files", "-z", "--cached", "--others", "--exclude-standard"], Stdio::null())?;
        self.tree(listing.split(|byte| *byte == 0).filter_map(|path| {
            let found = self.0.join(OsStr::from_bytes(path)).symlink_metadata().ok()?;
            (found.is_file() || found.is_symlink())
                .then(|| (path, Listed { blob: None, size: found.len(), is_link: found.is_symlink() }))
        }))
    }

    fn tree<'p>(&self, files: impl Iterator<Item = (&'p [u8], Listed)>) -> Result<Tree<'_>> {
        let files = files.map(|(path, listed)| (PathBuf::from(OsStr::from_bytes(path)), listed));
        let listed = files.filter(|(path, _)| path.components().all(|part| matches!(part, Component::Normal(_))));
        let folder = TempDir::with_prefix("remit-diff-")?;
        let root = folder.path().canonicalize()?.join("tree");
        std::fs::create_dir(&root)?;
        Ok(Tree { repository: self, root, _folder: folder, listed: listed.collect() })
    }
}

impl Tree<'_> {
    /// Where the copies are.
    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.listed.keys().map(PathBuf::as_path)
    }

    pub fn has(&self, path: &Path) -> bool {
        self.listed.contains_key(path)
    }

    pub fn is_link(&self, path: &Path) -> bool {
        self.listed.get(path).is_some_and(|listed| listed.is_link)
    }

    /// The copy of a file, where there is one.
    pub fn read(&self, path: &Path) -> Option<Vec<u8>> {
        let real = self.root().join(path).canonicalize().ok()?;
        real.starts_with(self.root()).then(|| std::fs::read(real).ok())?
    }

    /// Copies every link, and the files that are `wanted`.
    pub fn copy(&self, wanted: impl Fn(&Path) -> bool) -> Result<()> {
        let is_new = |path: &Path| self.root().join(path).symlink_metadata().is_err();
        // A commit can be forged to have a path below a link, through which a copy would be written.
        let is_sound = |path: &Path| !path.ancestors().skip(1).any(|above| self.has(above));
        let files = self
            .listed
            .iter()
            .filter(|(path, listed)| listed.size <= MAX_FILE_BYTES && (listed.is_link || wanted(path)));
        let files: Vec<_> = files.filter(|(path, _)| is_sound(path) && is_new(path)).collect();
        let size: u64 = files.iter().map(|(_, listed)| listed.size).sum();
        ensure!(size <= MAX_TREE_BYTES, "the repository's text files are more than {} MiB", MAX_TREE_BYTES >> 20);

        let mut blobs = tempfile::tempfile()?;
        files.iter().filter_map(|(_, listed)| listed.blob.as_ref()).try_for_each(|blob| writeln!(blobs, "{blob}"))?;
        blobs.rewind()?;
        let batch = self.repository.git(&["cat-file", "--batch=%(objectname)"], blobs.into())?;
        let mut batch = batch.as_slice();
        for (path, Listed { blob, size, is_link }) in &files {
            let (source, copy) = (self.repository.0.join(path), self.root().join(path));
            let content = match blob {
                // Each comes as its name and its content, on a line each.
                Some(blob) => {
                    let entry = batch.split_off(..blob.len() + *size as usize + 2);
                    let content =
                        entry.and_then(|entry| entry.strip_prefix(format!("{blob}\n").as_bytes())?.strip_suffix(b"\n"));
                    content.with_context(|| format!("this clone lacks the base's {}", path.display()))?.to_vec()
                }
                None if *is_link => source.read_link()?.as_os_str().as_bytes().to_vec(),
                None => read_limited(File::open(source)?, MAX_FILE_BYTES)?,
            };
            copy.parent().map_or(Ok(()), std::fs::create_dir_all)?;
            match is_link {
                true => std::os::unix::fs::symlink(OsStr::from_bytes(&content), copy)?,
                false => File::create_new(copy)?.write_all(&content)?,
            }
        }
        let root = self.root();
        let links = self
            .listed
            .iter()
            .filter(|(path, listed)| listed.is_link && is_sound(path))
            .map(|(path, _)| root.join(path));
        let leading_out = links.filter(|link| link.canonicalize().is_ok_and(|real| !real.starts_with(root)));
        Ok(leading_out.collect::<Vec<_>>().into_iter().try_for_each(std::fs::remove_file)?)
    }
}
