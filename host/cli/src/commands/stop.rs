//! `remit cancel` and `remit kill`: stopping one run, or all of an agent's or a group's.

use anyhow::{Result, ensure};
use remit_journal::{Time, did};
use remit_service::find_run;
use remit_store::Switch;
use serde_json::json;

use crate::Exit;
use crate::session::{Session, operator_name};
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

fn switch(kind: &str, name: String) -> Switch {
    Switch { kind: kind.into(), name, by: did("operator", &operator_name()).to_string(), at: Time::now() }
}

impl Cancel {
    pub fn execute(self, session: &Session) -> Result<Exit> {
        session.with_instance(async |instance, project| {
            let run = find_run(project, &self.run).await?;
            ensure!(run.end.is_none(), "{} has ended already", run.run);
            let has_ended = !instance.kill(project, &switch("run", run.run.clone())).await?.is_empty();
            match session.json {
                true => print_json(&json!({ "run": run.run, "ended": has_ended }))?,
                false => out!("{} {}", run.run, if has_ended { "is cancelled" } else { "has been told to stop" }),
            }
            Ok(Exit::Done)
        })
    }
}

impl Kill {
    pub fn execute(self, session: &Session) -> Result<Exit> {
        let target = self.agent.map(|name| switch("agent", name)).or(self.group.map(|name| switch("group", name)));
        session.with_instance(async |instance, project| {
            let mut ended = Vec::new();
            match &target {
                Some(Switch { kind, name, .. }) if self.lift => {
                    ensure!(project.lift_switch(kind, name).await?, "no switch is on for the {kind} `{name}`")
                }
                Some(switch) => ended = instance.kill(project, switch).await?,
                None => {}
            }
            let switches = project.switches().await?;
            if session.json {
                return Ok(print_json(&json!({ "switches": switches, "cancelled": ended })).map(|()| Exit::Done)?);
            }
            switches.iter().for_each(|Switch { kind, name, by, at }| {
                out!("{}", line(format_args!("{kind} {name}: stopped by {by} at {at:.0}")))
            });
            anstream::eprintln!(
                "{} on; {} cancelled",
                count(switches.len() as u64, "kill switch").replace("chs", "ches"),
                count(ended.len() as u64, "waiting run")
            );
            Ok(Exit::Done)
        })
    }
}
