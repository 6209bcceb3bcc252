//! Builds a Python agent with componentize-py, from a copy of its sources and the dependencies that it declares.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use remit_build::{GENERATED_DIR, python_module};
use remit_definition::{read_text, wit};

use super::cache::{self, Sources};
use super::{Project, SOURCES, output, progress, snapshot, write_file};

const PYPROJECT: &str = "pyproject.toml";
const REQUIREMENTS: &str = "requirements.txt";
pub const MANIFESTS: &[&str] = &[PYPROJECT, REQUIREMENTS];
const PINS: &[(&str, &str)] =
    &[(REQUIREMENTS, include_str!("../../../../guest-sdk/python/toolchain/requirements.txt"))];
/// The Python that the pinned componentize-py holds.
const VERSION: &str = "3.14";
/// `-I` keeps a file in the project from standing in for pip.
const PIP: [&str; 7] = ["-I", "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--only-binary=:all:"];

pub fn build(project: &Project<'_>) -> Result<(Vec<u8>, Vec<PathBuf>)> {
    ensure!(
        ["agent.py", "agent/__init__.py"].iter().any(|name| project.folder.join(SOURCES).join(name).is_file()),
        "`code: python` needs src/agent.py beside the definition; `remit new NAME --python` makes one"
    );
    cache::built(project, MANIFESTS, PINS, |sources, component| {
        let tools = cache::tool("componentize-py", PINS, |folder| {
            output(project.command("python3").current_dir(folder).args(["-I", "-m", "venv", "."]))
                .context("install Python 3.9 or later, with its module `venv`")?;
            let mut pip = project.command(folder.join("bin/python"));
            output(pip.current_dir(folder).args(PIP).args(["-r", REQUIREMENTS])).map(drop)
        })?;
        componentize(project, &tools, sources, component).map(|()| Vec::new())
    })
}

fn componentize(project: &Project<'_>, tools: &Path, sources: &Sources, component: &Path) -> Result<()> {
    let stage = project.stage()?;
    let [generated, own, packages, empty] =
        [GENERATED_DIR, "own", "packages", "lib/site-packages"].map(|name| stage.path().join(name));
    [&packages, &empty].into_iter().try_for_each(std::fs::create_dir_all)?;
    sources.iter().try_for_each(|(path, bytes)| write_file(&own.join(path), bytes))?;
    install(project, tools, &packages)?;

    let mut command = project.command(tools.join("bin/python"));
    command.arg("-I").arg(tools.join("bin/componentize-py")).args(["--quiet", "--wit-path"]).arg(generated.join("wit"));
    let imports = project.agent.grants().iter().map(|grant| (grant.versioned_import(), grant.import.as_str()));
    for (import, name) in imports.chain([(format!("{}@{}", wit::TYPES, wit::VERSION), wit::TYPES)]) {
        command.arg(format!("--import-interface-name={import}={}", python_module(name)));
    }
    command.arg(format!("--export-interface-name={}@{}=task", wit::TASK, wit::VERSION));
    command.args(["componentize", "remit_entry", "--output"]).arg(component);
    // The SDK knows these by their places. An empty environment keeps this machine's packages out.
    for folder in [own, packages, generated.join("sdk")] {
        command.arg("--python-path").arg(folder);
    }
    snapshot(command.env("VIRTUAL_ENV", stage.path()), complaint)
}

/// What the agent's own code raised as it was imported, without the tool's frames around that.
fn complaint(said: &str) -> String {
    let said = said.split("\n\nCaused by:").next().unwrap_or(said).replace("File \"/0/", "File \"src/");
    let own = said.find("  File \"src/").map(|start| format!("Traceback (most recent call last):\n{}", &said[start..]));
    own.as_deref().or(said.split_once("AssertionError: ").map(|(_, cause)| cause)).unwrap_or(&said).trim_end().into()
}

/// Installs the project's dependencies in `target`. Only wheels of pure Python can run in a sandbox.
fn install(project: &Project<'_>, tools: &Path, target: &Path) -> Result<()> {
    let mut wanted = declared(&project.folder.join(PYPROJECT)).context(PYPROJECT)?;
    if project.folder.join(REQUIREMENTS).is_file() {
        // It is the lock, where there are both.
        wanted = vec!["--requirement".into(), REQUIREMENTS.into()];
    } else if wanted.is_empty() {
        return Ok(());
    } else {
        wanted.insert(0, "--".into());
    }
    progress("Installing its dependencies");
    let mut pip = project.command(tools.join("bin/python"));
    pip.args(PIP).args(["--no-compile", "--no-warn-conflicts", "--platform=any", "--implementation=py", "--abi=none"]);
    pip.args(["--python-version", VERSION, "--target"]).arg(target).args(wanted).env("PIP_ROOT_USER_ACTION", "ignore");
    output(&mut pip)
        .map(drop)
        .context("cannot install the agent's dependencies, each of which needs a pure-Python wheel")
}

fn declared(pyproject: &Path) -> Result<Vec<String>> {
    let Ok(file) = File::open(pyproject) else { return Ok(Vec::new()) };
    let settings: serde_json::Value = toml::from_str(&read_text(file)?)?;
    let listed = settings.pointer("/project/dependencies").cloned().map(serde_json::from_value);
    Ok(listed.transpose().context("`dependencies` is a list of strings")?.unwrap_or_default())
}
