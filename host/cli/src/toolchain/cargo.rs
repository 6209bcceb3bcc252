//! Compiles a Rust agent's project to a component that holds no path of this machine.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use remit_build::Built;
use serde::Deserialize;

use super::{Project, output};

pub const MANIFESTS: &[&str] = &["Cargo.toml", "Cargo.lock", "build.rs", "target"];
pub const INHERITED: &[&str] = &[".cargo", "rust-toolchain", "rust-toolchain.toml"];
/// Growing a memory costs two system calls, each of which interrupts the host's other threads.
const FIRST_HEAP: &str = "-Clink-arg=--initial-heap=524288";

/// Builds the project. This runs its build scripts and macros, unsandboxed, as cargo always does.
pub fn build(project: &Project<'_>) -> Result<Built> {
    ensure!(
        project.folder.join("Cargo.toml").is_file(),
        "`code: rust` needs a Cargo.toml beside the definition; `remit new NAME --rust` makes one"
    );
    project.generate()?;
    let has_wasi = project.agent.definition().wasi;
    let target = if has_wasi { "wasm32-wasip2" } else { "wasm32-unknown-unknown" };
    let toolchain = Toolchain { project, target };
    let flags = serde_json::to_string(&toolchain.prepare()?)?;
    let mut cargo = toolchain.command("cargo");
    cargo.args(["rustc", "--lib", "--release", "--target", target, "--message-format=json-render-diagnostics"]);
    cargo.args(["--config", &format!("target.{target}.rustflags={flags}")]);
    // Progress is for the first build, which is long. Errors and warnings are always shown.
    cargo.args(project.folder.join("Cargo.lock").exists().then_some("--quiet"));
    // Given to the last crate alone, so that projects can share compiled dependencies.
    cargo.args(["--", &remap(&project.folder, "."), FIRST_HEAP]);
    let messages = output(&mut cargo).context("the agent did not compile")?;

    #[derive(Deserialize)]
    struct Artifact {
        filenames: Vec<PathBuf>,
    }
    let files = messages
        .lines()
        .rev()
        .filter_map(|line| serde_json::from_str::<Artifact>(line).ok())
        .flat_map(|artifact| artifact.filenames);
    let module = files.into_iter().find(|file| file.extension().is_some_and(|ending| ending == "wasm"));
    let code = std::fs::read(
        module.context("cargo made no module; set `crate-type = [\"cdylib\"]` under [lib] in Cargo.toml")?,
    )?;
    // For WASI, the linker has made a component already.
    if has_wasi { remit_build::adopt(code, project.agent) } else { remit_build::encode(&code, project.agent) }
}

struct Toolchain<'a> {
    project: &'a Project<'a>,
    target: &'static str,
}

impl Toolchain<'_> {
    fn command(&self, program: &str) -> Command {
        let mut command = self.project.command(program);
        command.env_remove("RUSTFLAGS").env_remove("CARGO_ENCODED_RUSTFLAGS");
        command
    }

    /// Installs the Wasm target if need be, and gives the flags that keep local paths out.
    fn prepare(&self) -> Result<Vec<String>> {
        let sysroot = output(self.command("rustc").args(["--print", "sysroot"]))
            .context("install Rust from https://rustup.rs")?;
        let libraries = Path::new(sysroot.trim()).join("lib/rustlib");
        if !libraries.join(self.target).exists() {
            output(self.command("rustup").args(["target", "add", self.target]))
                .with_context(|| format!("install Rust's {} target", self.target))?;
        }
        let home =
            std::env::var_os("CARGO_HOME").map(PathBuf::from).or_else(|| Some(std::env::home_dir()?.join(".cargo")));
        let mut flags: Vec<String> = home.iter().map(|home| remap(home, "/cargo")).collect();
        let sources = libraries.join("src/rust");
        if sources.exists() {
            // With the library's source installed, rustc names it in place of its usual stand-in.
            let version = output(self.command("rustc").arg("-vV"))?;
            let commit = version.lines().find_map(|line| line.strip_prefix("commit-hash: ")).unwrap_or_default();
            flags.push(remap(&sources, &format!("/rustc/{commit}")));
        }
        Ok(flags)
    }
}

fn remap(from: &Path, to: &str) -> String {
    format!("--remap-path-prefix={}={to}", from.display())
}
