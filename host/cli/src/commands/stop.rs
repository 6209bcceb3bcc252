//! `remit cancel` and `remit kill`: stopping one run, or all of an agent's or a group's.

use anyhow::Result;
use serde_json::{Value, json};

use super::operate::client::Client;
use crate::Exit;
use crate::terminal::{count, line, out, print_json};

#[derive(clap::Args)]
pub struct Cancel {
    /// A run's id, the start of one, or `last`
    run: String,
}

#[derive(clap::Args)]
pub struct Kill {
    /// Stop this agent
    #[arg(long, value_name = "ID", group = "target")]
    agent: Option<String>,
    /// Stop the agents with this `kill_switch_group`
    #[arg(long, value_name = "NAME", group = "target")]
    group: Option<String>,
    /// Turn the switch off again
    #[arg(long, requires = "target")]
    lift: bool,
}

impl Cancel {
    pub async fn execute(self, api: &Client<'_>) -> Result<Exit> {
        let envelope = api.post(&format!("{}/cancel", api.run(&self.run).await?), &Value::Null).await?;
        let [run, outcome] = ["run", "outcome"].map(|field| line(envelope[field].as_str().unwrap_or_default()));
        match (api.session.json, outcome == "running") {
            (true, is_running) => print_json(&json!({ "run": run, "ended": !is_running }))?,
            (false, true) => out!("{run} has been told to stop"),
            (false, false) => out!("{run} is {outcome}"),
        }
        Ok(Exit::Done)
    }
}

impl Kill {
    pub async fn execute(self, api: &Client<'_>) -> Result<Exit> {
        let project = api.project().await?;
        let (path, target) = (format!("{project}/switches"), json!({ "agent": self.agent, "group": self.group }));
        let reply = match (self.agent.or(self.group), self.lift) {
            (None, _) => api.get(&path).await?,
            (_, lift) => api.post(&format!("{path}/{}", if lift { "off" } else { "on" }), &target).await?,
        };
        if api.session.json {
            return Ok(print_json(&reply).map(|()| Exit::Done)?);
        }
        let [switches, ended] =
            ["switches", "cancelled"].map(|field| reply[field].as_array().map_or_default(Vec::as_slice));
        for switch in switches {
            let [kind, name, by, at] =
                ["kind", "name", "by", "at"].map(|field| switch[field].as_str().unwrap_or_default());
            out!("{}", line(format_args!("{kind} {name}: stopped by {by} at {at}")));
        }
        let on = count(switches.len() as u64, "kill switch").replace("chs", "ches");
        let (name, ended) = (project.rsplit('/').next().unwrap_or_default(), count(ended.len() as u64, "waiting run"));
        anstream::eprintln!("{on} on in the project `{name}`, and no other is covered; {ended} cancelled");
        Ok(Exit::Done)
    }
}
