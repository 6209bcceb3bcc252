//! `remit tools`.

mod import;

use anyhow::Result;

use crate::Exit;
use crate::session::Session;

#[derive(clap::Args)]
pub struct Tools {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Draft an HTTP tool from an OpenAPI document, for you to classify
    Import(import::Import),
}

impl Tools {
    pub fn execute(self, session: &Session) -> Result<Exit> {
        match self.command {
            Command::Import(command) => command.execute(session),
        }
    }
}
