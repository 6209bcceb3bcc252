//! `remit build`: one file that holds an agent's code, definition, prompts and schemas.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use remit_definition::{Purpose, is_definition};

use crate::Exit;
use crate::session::Session;
use crate::source::{self, Sourced};
use crate::terminal::{line, out, print_json, size};
use crate::toolchain::write_file;

#[derive(clap::Args)]
pub struct Build {
    /// A definition, or the folder that holds it
    #[arg(default_value = ".")]
    path: PathBuf,
    /// Where to write the component [default: ID.wasm beside the definition]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl Build {
    pub fn execute(self, session: &Session) -> Result<Exit> {
        if let Some(output) = &self.output {
            ensure!(!is_definition(output), "{} names a folder or a definition; give a .wasm file", output.display());
        }
        let config = session.config()?;
        let loaded = source::load(&self.path, &config, Purpose::Build)?;
        let Sourced { package, .. } = source::build(&loaded, &config)?;
        let agent = package.agent();
        let file = self.output.unwrap_or_else(|| source::default_output(&loaded, agent));
        write_file(&file, package.bytes())?;
        if session.json {
            print_json(&serde_json::json!({
                "file": file.display().to_string(),
                "agent": agent.id(),
                "version": agent.definition().version(),
                "digest": package.digest(),
                "imports": agent.imports().collect::<Vec<_>>(),
            }))?;
        } else {
            out!("{} ({}, {})", line(file.display()), size(package.bytes().len()), package.digest());
        }
        Ok(Exit::Done)
    }
}
