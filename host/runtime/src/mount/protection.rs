//! What a guest may not see or change in a directory of the host, even where it is granted it.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::Result;
use globset::{GlobBuilder, GlobSet};
use regex::bytes::Regex;
use remit_connect::Failure;
use serde::Deserialize;

use super::Intent;

/// Paths that hold secrets, wherever they are. `.env.*` is covered too, less its templates.
const SECRETS: &str = ".env .envrc .ssh .gnupg .aws .kube .netrc .npmrc .pypirc .pgpass .git-credentials \
    .docker/config.json .cargo/credentials .cargo/credentials.toml id_rsa id_dsa id_ecdsa id_ecdsa_sk id_ed25519 id_ed25519_sk";
const SECRET_ENDINGS: &str = ".env .key .p12 .pfx .jks .keystore .ppk";
const ENV_TEMPLATES: &str = ".example .sample .template .dist";
/// Paths whose content CI systems run with the repository's credentials.
const CI: &str = ".ci .github/workflows .github/actions .gitea/workflows .forgejo/workflows .gitlab-ci.yml .gitlab/ci \
    .circleci .buildkite .woodpecker .woodpecker.yml .woodpecker.yaml .drone.yml .travis.yml jenkinsfile \
    azure-pipelines.yml bitbucket-pipelines.yml appveyor.yml .appveyor.yml cloudbuild.yaml buildspec.yml";

/// The operator's `[workspace]` settings. Globs are relative to the workspace.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct WorkspaceRules {
    /// More to hide.
    pub hide: Vec<String>,
    /// Secrets to show after all.
    pub reveal: Vec<String>,
    /// CI configuration that may be changed after all.
    pub allow_write: Vec<String>,
    /// The most that one tenant's workspace holds, in MiB.
    pub tenant_quota_mb: Option<u64>,
}

/// Why a path is protected. The first two are hidden, and the rest are read-only.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Standing {
    Own,
    Secret,
    /// Part of the running agent, or of the instance.
    Source,
    Git,
    Ci,
    /// Above a protected path, so that replacing it would change what that path leads to.
    OnTheWay,
}

/// The paths that are out of a guest's reach. Names match in any letter case, as they do on
/// some file systems.
#[derive(Debug)]
pub struct Protection {
    own: Vec<PathBuf>,
    /// In lower case, by every path that leads to them.
    hidden: Vec<PathBuf>,
    fixed: Vec<PathBuf>,
    hide: GlobSet,
    reveal: GlobSet,
    allow_write: GlobSet,
}

impl Protection {
    /// Hides `hidden` and makes `fixed` read-only, whether or not they exist yet. No rule lifts either.
    pub fn new(rules: &WorkspaceRules, hidden: &[PathBuf], fixed: &[PathBuf]) -> Result<Self> {
        Ok(Self {
            own: hidden.to_vec(),
            hidden: hidden.iter().flat_map(|path| spellings(path)).collect(),
            fixed: fixed.iter().flat_map(|path| spellings(path)).collect(),
            hide: globs(&rules.hide)?,
            reveal: globs(&rules.reveal)?,
            allow_write: globs(&rules.allow_write)?,
        })
    }

    /// Extends the protection of each well-known name in `root` to wherever it really is: behind
    /// a link, or for `.git`, where a `gitdir:` file says.
    pub(super) fn follow_links(&mut self, root: &Path) {
        let present = root.read_dir().into_iter().flatten().flatten().map(|entry| entry.file_name().into());
        let names = CI.split(' ').chain(SECRETS.split(' ')).chain([".git/hooks", ".git/config"]).map(PathBuf::from);
        let pointer = std::fs::read_to_string(root.join(".git")).unwrap_or_default();
        let git = root.join(pointer.strip_prefix("gitdir:").map_or(".git", str::trim));
        let places = present.chain(names).map(|name: PathBuf| (root.join(&name), name));
        for (place, name) in
            places.chain([(git.join("config"), ".git/config".into()), (git, ".git".into())]).collect::<Vec<_>>()
        {
            let Some(real) = place.canonicalize().ok().filter(|real| *real != root.join(&name) && real != root) else {
                continue;
            };
            if self.permit(root, &name, Intent::Read).is_err() {
                self.hidden.push(lowercase(&real));
            } else if self.permit(root, &name, Intent::Change).is_err() {
                self.fixed.push(lowercase(&real));
            }
        }
    }

    pub(super) fn standing(&self, root: &Path, relative: &Path) -> Option<Standing> {
        let path = lowercase(&root.join(relative));
        let is_below = |places: &[PathBuf]| places.iter().any(|place| path.starts_with(place));
        if is_below(&self.hidden) {
            Some(Standing::Own)
        } else if matches(&self.hide, relative) || is_secret(&path) && !matches(&self.reveal, relative) {
            Some(Standing::Secret)
        } else if is_below(&self.fixed) {
            Some(Standing::Source)
        } else if contains(&path, ".git") {
            Some(Standing::Git)
        } else if contains(&path, CI) && !matches(&self.allow_write, relative) {
            Some(Standing::Ci)
        } else {
            self.fixed.iter().chain(&self.hidden).any(|place| place.starts_with(&path)).then_some(Standing::OnTheWay)
        }
    }

    pub(super) fn permit(&self, root: &Path, relative: &Path, intent: Intent) -> Result<(), Failure> {
        let cause = match (self.standing(root, relative), intent) {
            (Some(Standing::Own), _) => "is hidden, because it is Remit's own or holds secrets",
            (Some(Standing::Secret), _) => "is hidden, because it may hold secrets",
            (None, _) | (_, Intent::Read) => return Ok(()),
            (Some(Standing::Git), _) => "is read-only, because it belongs to git",
            (Some(Standing::Ci), _) => "is read-only, because it configures CI",
            (Some(Standing::Source | Standing::OnTheWay), _) => {
                "is read-only, because it defines this agent, this instance or the repository"
            }
        };
        Err(protected(relative, cause))
    }

    /// What must stay hidden in a toolchain that the shell can read: the secrets at its top,
    /// and Remit's own files wherever they are.
    pub(super) fn hidden_within(&self, toolchain: &Path) -> Vec<PathBuf> {
        let present = toolchain.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        let secrets = present
            .chain(SECRETS.split(' ').map(|name| toolchain.join(name)))
            .filter(|path| is_secret(&lowercase(path)));
        let real = toolchain.canonicalize().unwrap_or_default();
        let own = self
            .own
            .iter()
            .filter_map(|path| Some(toolchain.join(path.canonicalize().ok()?.strip_prefix(&real).ok()?)));
        secrets.chain(own).collect()
    }

    /// Refuses a file where a private key begins in `part` of it, whatever its name.
    pub(super) fn permit_content(&self, relative: &Path, part: &[u8]) -> Result<(), Failure> {
        const MARK: &[u8] = b"PRIVATE KEY";
        static KEY: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(
                r"(?-u)-----BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----(\\r|\\n|\s)+([A-Za-z0-9+/]{32}|[A-Za-z-]+: )",
            )
            .expect("the pattern is valid")
        });
        match memchr::memmem::find(part, MARK).is_some() && KEY.is_match(part) && !matches(&self.reveal, relative) {
            true => Err(protected(relative, "is hidden, because it holds a private key")),
            false => Ok(()),
        }
    }
}

fn protected(path: &Path, cause: &str) -> Failure {
    Failure::denied("protected", format!("`{}` {cause}", path.display()))
}

fn lowercase(path: &Path) -> PathBuf {
    path.to_string_lossy().to_lowercase().into()
}

/// Every absolute path that leads to `path`, as each link on the way to it is resolved.
fn spellings(path: &Path) -> Vec<PathBuf> {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let resolved = path
        .ancestors()
        .filter_map(|ancestor| Some(ancestor.canonicalize().ok()?.join(path.strip_prefix(ancestor).ok()?)));
    let mut spellings: Vec<PathBuf> = resolved.map(|path| lowercase(&path)).collect();
    spellings.dedup();
    spellings
}

/// Whether one of the space-separated `places` is `path` or a directory above it.
fn contains(path: &Path, places: &str) -> bool {
    let text = format!("{}/", path.display());
    let is_whole = |place: &str, at: usize| text[..at].ends_with('/') && text[at + place.len()..].starts_with('/');
    places.split(' ').any(|place| text.contains(place) && text.match_indices(place).any(|(at, _)| is_whole(place, at)))
}

/// Whether `relative` starts with a name of CI configuration.
pub(super) fn is_top_level_ci(relative: &Path) -> bool {
    CI.split(' ').any(|place| lowercase(relative).starts_with(place))
}

fn is_secret(path: &Path) -> bool {
    let ends_with = |name: &str, endings: &str| endings.split(' ').any(|ending| name.ends_with(ending));
    let is_env = |name: &str| {
        [".env.", ".env-", ".env_"].iter().any(|start| name.starts_with(start)) && !ends_with(name, ENV_TEMPLATES)
    };
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    contains(path, SECRETS)
        || ends_with(&name, SECRET_ENDINGS)
        || path.iter().any(|name| is_env(&name.to_string_lossy()))
        || name.starts_with("config") && contains(path, ".git")
}

fn globs(patterns: &[String]) -> Result<GlobSet> {
    let globs = patterns.iter().map(|pattern| {
        let anywhere = if pattern.trim_end_matches('/').contains('/') { "" } else { "**/" };
        let pattern = format!("{anywhere}{}", pattern.trim_start_matches("./").trim_matches('/'));
        GlobBuilder::new(&pattern).case_insensitive(true).literal_separator(true).build()
    });
    Ok(GlobSet::new(globs.collect::<Result<Vec<_>, _>>()?)?)
}

/// Whether a glob matches `path` or a directory above it.
fn matches(globs: &GlobSet, path: &Path) -> bool {
    !globs.is_empty() && path.ancestors().any(|path| !path.as_os_str().is_empty() && globs.is_match(path))
}
