//! The commands that manage a shared instance.

use anyhow::Result;

use crate::Exit;
use crate::session::Session;

#[derive(clap::Subcommand)]
pub enum Command {}

impl Command {
    pub fn execute(self, _: &Session) -> Result<Exit> {
        match self {}
    }
}
