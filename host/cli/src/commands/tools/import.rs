//! `remit tools import`.

use anyhow::Result;

use crate::Exit;
use crate::session::Session;

#[derive(clap::Args)]
pub struct Import {}

impl Import {
    pub fn execute(self, _: &Session) -> Result<Exit> {
        Ok(Exit::Refused)
    }
}
