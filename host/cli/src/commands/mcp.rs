//! `remit mcp`.

use anyhow::Result;

use crate::Exit;
use crate::session::Session;

#[derive(clap::Args)]
pub struct Mcp {}

impl Mcp {
    pub fn execute(self, _: &Session) -> Result<Exit> {
        Ok(Exit::Refused)
    }
}
