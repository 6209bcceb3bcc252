//! Compiles a Rust agent's project to a core module that holds no path of this machine.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use remit_build::{GENERATED_DIR, WORLD_FILE, rust_project_files};
use remit_definition::Agent;
use remit_service::Config;
use serde::Deserialize;

const TARGET: &str = "wasm32-unknown-unknown";

/// Everything in a project that decides what its next build does.
pub fn inputs(project: &Path) -> impl Iterator<Item = PathBuf> {
    let own = ["Cargo.toml", "Cargo.lock", "build.rs", "src", "target", GENERATED_DIR, WORLD_FILE];
    let inherited = [".cargo", "rust-toolchain", "rust-toolchain.toml"];
    let project = project.canonicalize().unwrap_or_else(|_| project.to_owned());
    let above = project.ancestors().flat_map(|folder| inherited.map(|name| folder.join(name)));
    above.chain(own.map(|name| project.join(name))).collect::<Vec<_>>().into_iter()
}

/// Writes the SDK, the world and the grants. An unchanged file is left, so that cargo stays fresh.
pub fn generate(project: &Path, agent: &Agent, config: &Config) -> Result<()> {
    for (name, text) in rust_project_files(agent, &config.signatures(agent)?) {
        let path = project.join(name);
        if std::fs::read(&path).ok().as_deref() != Some(text.as_bytes()) {
            write_file(&path, &text)?;
        }
    }
    Ok(())
}

/// Writes a file, creating the directories above it.
pub fn write_file(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    let written = path.parent().map_or(Ok(()), std::fs::create_dir_all).and_then(|()| std::fs::write(path, contents));
    written.with_context(|| format!("cannot write {}", path.display()))
}

/// Builds the project. This runs its build scripts and macros, unsandboxed, as cargo always does.
pub fn build(project: &Path, agent: &Agent, config: &Config) -> Result<Vec<u8>> {
    ensure!(
        project.join("Cargo.toml").is_file(),
        "`code: rust` needs a Cargo.toml beside the definition; `remit new NAME --rust` makes one"
    );
    generate(project, agent, config)?;
    let toolchain = Toolchain { project: project.canonicalize()?, config };
    let flags = serde_json::to_string(&toolchain.prepare()?)?;
    let mut cargo = toolchain.command("cargo");
    cargo.args(["rustc", "--lib", "--release", "--target", TARGET, "--message-format=json-render-diagnostics"]);
    cargo.args(["--config", &format!("target.{TARGET}.rustflags={flags}")]);
    // Progress is for the first build, which is long. Errors and warnings are always shown.
    cargo.args(project.join("Cargo.lock").exists().then_some("--quiet"));
    // Given to the last crate alone, so that projects can share compiled dependencies.
    cargo.args(["--", &remap(&toolchain.project, ".")]);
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
    Ok(std::fs::read(
        module.context("cargo made no module; set `crate-type = [\"cdylib\"]` under [lib] in Cargo.toml")?,
    )?)
}

struct Toolchain<'a> {
    project: PathBuf,
    config: &'a Config,
}

impl Toolchain<'_> {
    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.project).stdin(Stdio::null()).stderr(Stdio::inherit());
        for variable in
            self.config.credential_variables().chain(["RUSTFLAGS", "CARGO_ENCODED_RUSTFLAGS"].map(String::from))
        {
            command.env_remove(variable);
        }
        command
    }

    /// Installs the Wasm target if need be, and gives the flags that keep local paths out.
    fn prepare(&self) -> Result<Vec<String>> {
        let sysroot = output(self.command("rustc").args(["--print", "sysroot"]))
            .context("install Rust from https://rustup.rs")?;
        let libraries = Path::new(sysroot.trim()).join("lib/rustlib");
        if !libraries.join(TARGET).exists() {
            output(self.command("rustup").args(["target", "add", TARGET]))
                .with_context(|| format!("install Rust's {TARGET} target"))?;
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

fn output(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = command.output().with_context(|| format!("cannot run {program}"))?;
    ensure!(output.status.success(), "{program} ended with {}", output.status);
    Ok(String::from_utf8(output.stdout)?)
}
