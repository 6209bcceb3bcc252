//! `remit new`: an agent that runs as it is.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use remit_definition::{Purpose, wit_name};
use remit_service::Config;

use crate::Exit;
use crate::session::Session;
use crate::source;
use crate::terminal::{line, out, print_json};
use crate::toolchain::{Project, write_file};

macro_rules! template {
    ($name:literal) => {
        include_str!(concat!("../../templates/", $name))
    };
}

/// What follows `code:` in the definition, and the project's other files.
type Template = (&'static str, &'static [(&'static str, &'static str)]);

const RUST: Template = (
    "rust",
    &[
        ("Cargo.toml", template!("rust.manifest.toml")),
        ("src/lib.rs", template!("rust.lib.rs")),
        (".gitignore", "/target\n*.wasm\n"),
    ],
);
const PYTHON: Template = (
    "python\nwasi: true",
    &[
        ("pyproject.toml", template!("python.manifest.toml")),
        ("src/agent.py", template!("python.agent.py")),
        (".gitignore", "/.venv\n*.wasm\n"),
    ],
);
const NODE: [(&str, &str); 3] = [
    ("package.json", template!("js.manifest.json")),
    ("tsconfig.json", template!("js.tsconfig.json")),
    (".gitignore", "/node_modules\n*.wasm\n"),
];
const JAVASCRIPT: Template =
    ("javascript\nwasi: true", &[NODE[0], NODE[1], NODE[2], ("src/agent.js", template!("js.agent.js"))]);
const TYPESCRIPT: Template = (JAVASCRIPT.0, &[NODE[0], NODE[1], NODE[2], ("src/agent.ts", template!("ts.agent.ts"))]);

#[derive(clap::Args)]
pub struct New {
    /// The folder to create; its name is the agent's id
    name: PathBuf,
    /// Write the agent in Rust, and not in Markdown
    #[arg(long, group = "language")]
    rust: bool,
    /// Write it in Python
    #[arg(long, group = "language")]
    python: bool,
    /// Write it in JavaScript
    #[arg(long, group = "language", alias = "javascript")]
    js: bool,
    /// Write it in TypeScript
    #[arg(long, group = "language", alias = "typescript")]
    ts: bool,
}

impl New {
    pub fn execute(self, session: &Session) -> Result<Exit> {
        let folder = &self.name;
        let id =
            folder.file_name().and_then(|name| name.to_str()).context("give the agent a name, such as `greeter`")?;
        let is_plain =
            id.starts_with(char::is_alphanumeric) && id.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c));
        ensure!(
            is_plain && id.len() <= 64,
            "`{id}` cannot be an agent's name; use up to 64 letters, digits, hyphens and underscores"
        );
        let is_free = folder.read_dir().map_or(!folder.exists(), |mut entries| entries.next().is_none());
        ensure!(is_free, "{} exists already; choose another name", folder.display());

        let chosen = [(self.rust, RUST), (self.python, PYTHON), (self.js, JAVASCRIPT), (self.ts, TYPESCRIPT)];
        let (definition, arguments) = match chosen.into_iter().find(|(is_chosen, _)| *is_chosen) {
            Some((_, template)) => (project(folder, id, template)?, ""),
            None => (markdown_agent(folder, id)?, " \"What is in this folder?\" --workspace . --model PROVIDER/NAME"),
        };
        if session.json {
            print_json(&serde_json::json!({ "agent": id, "definition": definition }))?;
        } else {
            out!(
                "Created {}. Run it with:\n\n    remit run {}{arguments}",
                line(definition.display()),
                line(folder.display())
            );
        }
        Ok(Exit::Done)
    }
}

fn markdown_agent(folder: &Path, id: &str) -> Result<PathBuf> {
    let definition = folder.join(format!("{id}.agent.md"));
    write_file(&definition, template!("markdown.agent.md").replace("{id}", id))?;
    write_file(&folder.join(format!("{id}.tailoring.md")), "").map(|()| definition)
}

fn project(folder: &Path, id: &str, (code, files): Template) -> Result<PathBuf> {
    let definition = folder.join(format!("{id}.agent.yaml"));
    write_file(&definition, template!("code.agent.yaml").replace("{code}", code))?;
    // The suffix keeps a name such as `serde` or `test` from colliding with another package.
    let package = format!("{}-agent", wit_name(id));
    files.iter().try_for_each(|(name, text)| write_file(&folder.join(name), text.replace("{package}", &package)))?;
    let config = Config::default();
    let loaded = source::load(&definition, &config, Purpose::Build)?;
    Project::new(folder, source::agent_of(&loaded)?, &config)?.generate().map(|_| definition)
}
