//! Builds a JavaScript or TypeScript agent with jco, which bundles it with its packages into QuickJS.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use remit_build::GENERATED_DIR;
use remit_definition::read_text;

use super::{Project, SOURCES, cache, output, progress, snapshot};

pub const MANIFESTS: &[&str] = &["package.json", "package-lock.json", "npm-shrinkwrap.json", "tsconfig.json", ".npmrc"];
pub const INHERITED: &[&str] = &["node_modules"];
const PINS: &[(&str, &str)] = &[
    ("package.json", include_str!("../../../../guest-sdk/js/toolchain/package.json")),
    ("package-lock.json", include_str!("../../../../guest-sdk/js/toolchain/package-lock.json")),
];
const NPM: [&str; 4] = ["--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error"];
const NEEDS_NODE: &str = "this needs Node.js 26 or later, with npm";

pub fn build(project: &Project<'_>) -> Result<(Vec<u8>, Vec<PathBuf>)> {
    let names = ["agent.ts", "agent.mts", "agent.js", "agent.mjs"];
    let source = names.iter().map(|name| project.folder.join(SOURCES).join(name)).find(|path| path.is_file()).context(
        "`code: javascript` needs src/agent.ts or src/agent.js beside the definition; `remit new NAME --js` makes one",
    )?;
    install(project).context("package.json")?;
    cache::built(project, MANIFESTS, PINS, |_, component| {
        let tools = cache::tool("jco", PINS, |folder| {
            output(project.command("npm").current_dir(folder).arg("ci").args(NPM)).map(drop).context(NEEDS_NODE)
        })?;
        let stage = project.stage()?;
        let (wit, modules) = (stage.path().join(GENERATED_DIR).join("wit"), stage.path().join("modules.json"));
        let (sdk, mut jco) =
            (project.folder.join(GENERATED_DIR).join("sdk"), project.command(tools.join("node_modules/.bin/jco")));
        jco.arg("componentize").arg(sdk.join("entry.ts")).args(["--backend=quickjs", "--backend-qjs-disable-async"]);
        jco.arg("--wit").arg(wit).arg("--out").arg(component);
        jco.arg("--bundle-config").arg(sdk.join("bundle.config.mjs"));
        let places: [(_, &Path); 5] = [
            ("REMIT_PROJECT", &project.folder),
            ("REMIT_SOURCE", &source),
            ("REMIT_SDK", &sdk),
            ("REMIT_TOOLCHAIN", &tools),
            ("REMIT_MODULES", &modules),
        ];
        // It tells the author to commit what it adds to the world, of which it has only a copy.
        snapshot(jco.envs(places), |said| {
            said.split_inclusive('\n').filter(|line| !line.contains(" Jco added ")).collect()
        })?;
        Ok(serde_json::from_slice(&std::fs::read(&modules)?)?)
    })
}

/// Runs `npm install` where a dependency is missing. Those that another package manager has installed are left.
fn install(project: &Project<'_>) -> Result<()> {
    let Ok(file) = File::open(project.folder.join("package.json")) else { return Ok(()) };
    let manifest: serde_json::Value = serde_json::from_str(&read_text(file)?)?;
    let is_there = |name: &String| project.folder.ancestors().any(|above| above.join(INHERITED[0]).join(name).exists());
    if manifest["dependencies"].as_object().is_some_and(|wanted| !wanted.keys().all(is_there)) {
        progress("Installing its dependencies");
        output(project.command("npm").arg("install").args(NPM)).context("cannot install its dependencies")?;
    }
    Ok(())
}
