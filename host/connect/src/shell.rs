//! Runs a command that bubblewrap confines to a workspace: no network, a clean environment, and
//! nothing else of the host but system programs and the toolchains that the operator lists.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::{Value, json};
use tempfile::NamedTempFile;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::Command;

use crate::failure::Failure;

const WORKSPACE: &str = "/workspace";
const SYSTEM: [&str; 9] =
    ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc/alternatives", "/etc/ld.so.cache", "/etc/localtime"];
const SYSTEM_PATH: &str = "/usr/local/bin:/usr/bin:/bin";
const TMP_BYTES: &str = "1073741824";
const DEFAULT_TIMEOUT_MS: u64 = 120_000;
const DEFAULT_MEMORY_MB: u32 = 8192;
const DEFAULT_FILE_MB: u32 = 4096;
const DEFAULT_PROCESSES: u32 = 2048;
/// How much of each end of a command's output is kept.
const KEPT_BYTES: usize = 64 << 10;
/// Keeps bubblewrap under its limit on arguments.
const MAX_COVERS: usize = 1000;
const TIMED_OUT: i32 = 124;

/// The operator's `[shell]` settings. They enable nothing: only `--allow-shell` does.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ShellConfig {
    read_only: Vec<PathBuf>,
    env: BTreeMap<String, String>,
    timeout_ms: Option<u64>,
    memory_mb: Option<NonZeroU32>,
    file_mb: Option<NonZeroU32>,
    processes: Option<NonZeroU32>,
}

/// What a command is kept from.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Cover {
    /// It appears empty.
    Hidden,
    /// It cannot be changed.
    ReadOnly,
}

/// What one command may touch.
#[derive(Debug, Clone)]
pub struct Confinement {
    /// The workspace.
    pub root: PathBuf,
    /// Whether all of it is read-only.
    pub read_only: bool,
    /// Absolute paths, within the workspace or a toolchain.
    pub covers: BTreeMap<PathBuf, Cover>,
}

/// A shell that this system has been seen to confine.
#[derive(Debug)]
pub struct Shell {
    /// The directories that commands can read, beside the workspace.
    pub toolchains: Vec<PathBuf>,
    config: ShellConfig,
    home: PathBuf,
    /// Stands in for each hidden file.
    empty: NamedTempFile,
}

/// What a guest asks the shell.
#[derive(Debug, Deserialize)]
pub struct ShellRequest {
    command: String,
}

/// How a command ended.
#[derive(Debug, serde::Serialize)]
pub struct Finished {
    exit_code: i32,
    /// Standard output and error together.
    pub output: String,
}

impl ShellRequest {
    /// Reads a guest's request.
    pub fn parse(json: &str) -> Result<Self, Failure> {
        let request =
            crate::parse_json(json).and_then(|value| Self::deserialize(value).map_err(|error| error.to_string()));
        request.map_err(|cause| Failure::invalid(format!("the arguments do not fit: {cause}")))
    }
}

impl Shell {
    /// What a model is told of the shell, and the schema of its arguments.
    pub fn describe(&self) -> (String, Value) {
        let seconds = self.timeout().as_secs();
        let description = format!(
            "Run a bash command in the workspace, at {WORKSPACE}. There is no network. It and all that it starts end within {seconds} s."
        );
        (
            description,
            json!({ "type": "object", "properties": { "command": { "type": "string" } }, "required": ["command"] }),
        )
    }

    /// A shell that is only described, for a test whose stubs stand in for its commands.
    pub fn stand_in(config: &ShellConfig) -> Result<Self> {
        Ok(Self { toolchains: Vec::new(), config: config.clone(), home: "/tmp".into(), empty: NamedTempFile::new()? })
    }

    /// Tries the confinement once, and refuses where it does not work.
    pub fn open(config: &ShellConfig) -> Result<Self> {
        let home = std::env::home_dir().filter(|home| home.parent().is_some()).unwrap_or("/tmp".into());
        let toolchains = config.read_only.iter().map(|path| {
            let path = path.strip_prefix("~").map_or(path.clone(), |rest| home.join(rest));
            ensure!(
                path.is_absolute() && path.exists(),
                "`read_only` under [shell] lists {}, which is not an absolute path that exists",
                path.display()
            );
            Ok(path)
        });
        let shell = Self {
            toolchains: toolchains.collect::<Result<_>>()?,
            config: config.clone(),
            home,
            empty: NamedTempFile::new()?,
        };
        const REFUSED: &str = "the shell is refused, because this system cannot confine it; it needs Linux, bubblewrap 0.8 and user namespaces";
        let trial =
            shell.sandbox().args(["/bin/bash", "-c", &shell.bounded(), ":"]).as_std_mut().output().context(REFUSED)?;
        ensure!(trial.status.success(), "{REFUSED}: {}", String::from_utf8_lossy(&trial.stderr).trim());
        Ok(shell)
    }

    fn timeout(&self) -> Duration {
        Duration::from_millis(self.config.timeout_ms.unwrap_or(DEFAULT_TIMEOUT_MS))
    }

    /// A script that runs its `$0` under limits that it cannot raise, and at a low priority.
    fn bounded(&self) -> String {
        let ShellConfig { memory_mb, file_mb, processes, .. } = self.config;
        let kib = |mb: u32| u64::from(mb) << 10;
        let limits = [
            ('d', kib(memory_mb.map_or(DEFAULT_MEMORY_MB, u32::from))),
            ('f', kib(file_mb.map_or(DEFAULT_FILE_MB, u32::from))),
            ('u', processes.map_or(DEFAULT_PROCESSES, u32::from).into()),
            ('c', 0),
        ];
        // Setting one fails only where a lower one is inherited.
        let limits = limits.map(|(flag, most)| format!("ulimit -{flag} {most} 2>/dev/null; ")).concat();
        limits + "exec /usr/bin/nice /bin/bash -c \"$0\" 2>&1"
    }

    fn sandbox(&self) -> Command {
        // Named in full, since a `PATH` can lead into a workspace.
        let mut bwrap = Command::new("/usr/bin/bwrap");
        bwrap.env_clear().stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
        bwrap.args([
            "--unshare-all",
            "--unshare-user",
            "--disable-userns",
            "--cap-drop",
            "ALL",
            "--new-session",
            "--die-with-parent",
        ]);
        bwrap.args(["--proc", "/proc", "--dev", "/dev"]);
        for scratch in [Path::new("/dev/shm"), Path::new("/tmp"), &self.home] {
            bwrap.args(["--size", TMP_BYTES, "--tmpfs"]).arg(scratch);
        }
        for path in SYSTEM.iter().map(Path::new).chain(self.toolchains.iter().map(PathBuf::as_path)) {
            bwrap.arg("--ro-bind-try").args([path, path]);
        }
        let programs = self.toolchains.iter().map(|path| path.join("bin")).filter(|path| path.is_dir());
        let path: String = programs.map(|path| format!("{}:", path.display())).chain([SYSTEM_PATH.into()]).collect();
        bwrap.args(["--setenv", "HOME"]).arg(&self.home);
        for (name, value) in [("PATH", path.as_str()), ("LANG", "C.UTF-8")]
            .into_iter()
            .chain(self.config.env.iter().map(|(name, value)| (name.as_str(), value.as_str())))
        {
            bwrap.args(["--setenv", name, value]);
        }
        bwrap
    }

    fn confine(
        &self,
        bwrap: &mut Command,
        Confinement { root, read_only, covers }: &Confinement,
    ) -> std::io::Result<Vec<NamedTempFile>> {
        let (bind, mut stand_ins) = (if *read_only { "--ro-bind" } else { "--bind" }, Vec::new());
        bwrap.arg(bind).arg(root).args([WORKSPACE, "--chdir", WORKSPACE]);
        let inside = |path: &Path| path.strip_prefix(root).ok().map(|rest| Path::new(WORKSPACE).join(rest));
        // A mount point cannot be renamed. So nothing that is covered can be moved out from under its cover.
        let above: BTreeSet<&Path> =
            covers.keys().flat_map(|path| path.ancestors().skip(1)).filter(|path| path != root).collect();
        for (directory, place) in above.into_iter().filter_map(|directory| Some((directory, inside(directory)?))) {
            bwrap.arg(bind).arg(directory).arg(place);
        }
        for (path, cover) in covers {
            let in_toolchain = self.toolchains.iter().any(|toolchain| path.starts_with(toolchain));
            for place in inside(path).into_iter().chain(in_toolchain.then(|| path.clone())) {
                match cover {
                    Cover::ReadOnly => bwrap.arg("--ro-bind").arg(path).arg(place),
                    Cover::Hidden if path.is_dir() => bwrap.arg("--tmpfs").arg(&place).arg("--remount-ro").arg(place),
                    Cover::Hidden if path.ends_with(".git/config") => {
                        bwrap.arg("--ro-bind").arg(stand_ins.push_mut(plain_git_config(path)?).path()).arg(place)
                    }
                    Cover::Hidden => bwrap.arg("--ro-bind").arg(self.empty.path()).arg(place),
                };
            }
        }
        // These are held in memory too, but with no size of their own.
        bwrap.args(["--remount-ro", "/dev", "--remount-ro", "/"]);
        Ok(stand_ins)
    }

    /// Runs a command to its end. Dropping the future kills it, and everything that it started.
    pub async fn run(&self, request: &ShellRequest, confinement: &Confinement) -> Result<Finished, Failure> {
        let failed =
            |cause: &dyn std::fmt::Display| Failure::error("sandbox", format!("the command could not be run: {cause}"));
        let mut bwrap = self.sandbox();
        if confinement.covers.len() > MAX_COVERS {
            return Err(failed(&format_args!(
                "the workspace has over {MAX_COVERS} protected paths; `hide` their directory under [workspace], or `reveal` them"
            )));
        }
        let _stand_ins = self.confine(&mut bwrap, confinement).map_err(|error| failed(&error))?;
        bwrap.args(["/bin/bash", "-c", &self.bounded(), &request.command]);
        let mut child = bwrap.spawn().map_err(|error| failed(&error))?;
        let (stdout, stderr) = (child.stdout.take(), child.stderr.take());
        let end = async {
            let status = tokio::time::timeout(self.timeout(), child.wait()).await.ok();
            drop(child.kill().await);
            status
        };
        // The pipes close only when the last process in the sandbox is gone.
        let (mut output, complaint, status) = tokio::join!(ends(stdout), ends(stderr), end);
        let exit_code = match status.transpose().map_err(|error| failed(&error))? {
            Some(_) if complaint.starts_with("bwrap:") => return Err(failed(&complaint.trim())),
            Some(status) => status.code().unwrap_or(-1),
            None => {
                output += &format!("\n[stopped after {} ms]", self.timeout().as_millis());
                TIMED_OUT
            }
        };
        Ok(Finished { exit_code, output })
    }
}

/// The settings without which git would misread a checkout. The rest can hold credentials.
fn plain_git_config(path: &Path) -> std::io::Result<NamedTempFile> {
    const KEPT: [&str; 8] = [
        "repositoryformatversion",
        "objectformat",
        "refstorage",
        "filemode",
        "autocrlf",
        "eol",
        "symlinks",
        "ignorecase",
    ];
    let is_kept = |line: &&str| {
        matches!(line.trim(), "[core]" | "[extensions]")
            || line.split_once('=').is_some_and(|(key, _)| KEPT.contains(&key.trim().to_lowercase().as_str()))
    };
    let file = NamedTempFile::new()?;
    std::fs::write(
        &file,
        std::fs::read_to_string(path).unwrap_or_default().lines().filter(is_kept).collect::<Vec<_>>().join("\n"),
    )
    .map(|()| file)
}

/// The start and the end of what comes through `pipe`.
async fn ends(pipe: Option<impl AsyncRead + Unpin>) -> String {
    let (Some(mut pipe), mut bytes, mut cut) = (pipe, Vec::with_capacity(8192), 0) else { return String::new() };
    while pipe.read_buf(&mut bytes).await.is_ok_and(|read| read > 0) {
        if bytes.len() > 3 * KEPT_BYTES {
            cut += bytes.drain(KEPT_BYTES..bytes.len() - KEPT_BYTES).len();
        }
    }
    if cut > 0 {
        bytes.splice(KEPT_BYTES..KEPT_BYTES, format!("\n[... truncated: {cut} bytes cut here ...]\n").into_bytes());
    }
    String::from_utf8_lossy(&bytes).into_owned()
}
