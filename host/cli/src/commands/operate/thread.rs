//! `remit thread`: a project's conversations.

use anyhow::Result;
use remit_journal::Outcome;
use serde_json::{Value, json};

use super::client::{Client, encode};
use crate::Exit;
use crate::terminal::{BOLD, DIM, block, line, out, print_json, unquoted};

#[derive(clap::Subcommand)]
pub enum Thread {
    /// List the threads
    List,
    /// Show a thread's messages, and how its runs stand
    Show { id: String },
    /// Add a message; one that starts with @agent, or @ and an agent's key, hands off to a run as you
    Say {
        text: String,
        /// The thread [default: a new one]
        #[arg(long, value_name = "ID")]
        to: Option<String>,
    },
}

impl Thread {
    pub async fn execute(self, api: &Client<'_>) -> Result<Exit> {
        let threads = format!("{}/threads", api.project().await?);
        let of = |id: &str| format!("{threads}/{}/messages", encode(id));
        let (messages, outcome) = match self {
            Self::List => {
                return api.print_all(&api.list(&threads, &[]).await?, ["id", "created_at"]).map(|()| Exit::Done);
            }
            Self::Show { id } => (api.list(&of(&id), &[]).await?, None),
            Self::Say { text, to } => {
                let path = to.map_or(threads.clone(), |id| of(&id));
                let mut reply = api.post(&path, &json!({ "text": text, "wait": true })).await?;
                let messages: Vec<Value> = serde_json::from_value(reply["items"].take())?;
                let outcome = messages.last().and_then(|last| Outcome::parse(last["run"]["outcome"].as_str()?));
                (messages, outcome)
            }
        };
        let exit = outcome.map_or(Exit::Done, Exit::from);
        if api.session.json {
            return Ok(print_json(&messages).map(|()| exit)?);
        }
        messages.first().inspect(|first| anstream::eprintln!("{DIM}{}{DIM:#}", line(unquoted(&first["thread"]))));
        for message in &messages {
            let run = &message["run"];
            let who = if run.is_null() {
                unquoted(&message["actor"])
            } else {
                ["agent", "run", "outcome"].map(|field| unquoted(&run[field])).join(" ")
            };
            let said = [&message["text"], &run["result"], &run["message"]].into_iter().find(|said| !said.is_null());
            let absent = if run.is_null() { "(erased)" } else { "" };
            out!(
                "{BOLD}{}{BOLD:#}\n  {}",
                line(who),
                block(&said.map_or_else(|| absent.into(), unquoted)).replace('\n', "\n  ")
            );
        }
        Ok(exit)
    }
}
