//! `remit prune`: erases what is past its retention.

use anyhow::Result;
use remit_service::Pruned;
use serde_json::json;

use crate::Exit;
use crate::session::Session;
use crate::terminal::{count, line, out, print_json};

#[derive(clap::Args)]
pub struct Prune {
    /// Only list the runs that are due
    #[arg(long)]
    dry_run: bool,
    /// Then write the whole store afresh, to give its free space back; every write waits meanwhile
    #[arg(long, conflicts_with = "dry_run")]
    compact: bool,
}

impl Prune {
    pub fn execute(self, session: &Session) -> Result<Exit> {
        let Pruned { runs, memories, messages } = session.with_instance(async |instance, project| {
            let pruned = instance.prune(project, self.dry_run).await?;
            if self.compact {
                project.compact().await?;
            }
            Ok(pruned)
        })?;
        if session.json {
            print_json(&json!({ "runs": runs, "memories": memories, "messages": messages, "erased": !self.dry_run }))?;
        } else {
            runs.iter().for_each(|run| out!("{}", line(run)));
            anstream::eprintln!(
                "The payloads of {}, {} of memory and {} in threads {}.",
                count(runs.len() as u64, "run"),
                count(memories, "record"),
                count(messages, "message"),
                if self.dry_run { "are due to be erased" } else { "were erased" }
            );
        }
        Ok(Exit::Done)
    }
}
