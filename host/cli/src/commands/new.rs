//! `remit new`: an agent that runs as it is.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use remit_definition::{Purpose, wit_name};
use remit_service::Config;

use crate::Exit;
use crate::cargo::{self, write_file};
use crate::session::{self, Session};
use crate::terminal::{line, out, print_json};

#[derive(clap::Args)]
pub struct New {
    /// The folder to create; its name is the agent's id
    name: PathBuf,
    /// Write the agent in Rust, and not in Markdown
    #[arg(long)]
    rust: bool,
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

        let (definition, arguments) = match self.rust {
            true => (rust_project(folder, id)?, ""),
            false => (markdown_agent(folder, id)?, " \"What is in this folder?\" --workspace . --model PROVIDER/NAME"),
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
    write_file(&definition, include_str!("../../templates/markdown.agent.md").replace("{id}", id))?;
    write_file(&folder.join(format!("{id}.tailoring.md")), "").map(|()| definition)
}

fn rust_project(folder: &Path, id: &str) -> Result<PathBuf> {
    let definition = folder.join(format!("{id}.agent.yaml"));
    write_file(&definition, include_str!("../../templates/rust.agent.yaml"))?;
    // The suffix keeps a name such as `serde` or `test` from colliding with another crate.
    let manifest =
        include_str!("../../templates/rust.manifest.toml").replace("{crate}", &format!("{}-agent", wit_name(id)));
    write_file(&folder.join("Cargo.toml"), manifest)?;
    write_file(&folder.join("src/lib.rs"), include_str!("../../templates/rust.lib.rs"))?;
    write_file(&folder.join(".gitignore"), "/target\n*.wasm\n")?;
    let loaded = session::load(&definition, &Config::default(), Purpose::Build)?;
    cargo::generate(folder, session::agent_of(&loaded)?, &Config::default()).map(|()| definition)
}
