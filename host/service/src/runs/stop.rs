//! Cancelling a run, and the kill switches.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use remit_journal::{Envelope, Time};
use remit_store::{Switch, Transaction};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use crate::access::{Member, Permission, Refusal};
use crate::command::Command;
use crate::history::find_run;
use crate::launch::place_name;
use crate::unfinished::cancellation;

/// How long a cancellation waits to be able to say that the run has ended.
const PATIENCE: Duration = Duration::from_secs(2);

/// What a kill switch stops: one of the two.
#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Target {
    /// An agent's id.
    pub agent: Option<String>,
    /// A `kill_switch_group`.
    pub group: Option<String>,
}

/// The switches that are on.
#[derive(Debug, Serialize, ToSchema)]
pub struct Switches {
    /// Each has a `kind`, a `name`, and who turned it on and when.
    #[schema(value_type = Vec<Object>)]
    pub switches: Vec<Switch>,
    /// The waiting runs that this request has ended.
    cancelled: Vec<String>,
}

pub(crate) enum StopCommand {
    Cancel { switch: Switch, is_own: bool },
    On(Switch),
    Off(Switch),
}

impl StopCommand {
    pub fn rule(&self) -> (&'static str, Permission) {
        match self {
            Self::Cancel { is_own, .. } => ("cancel_run", if *is_own { Permission::Run } else { Permission::Stop }),
            Self::On(_) => ("turn_switch_on", Permission::Stop),
            Self::Off(_) => ("turn_switch_off", Permission::Stop),
        }
    }

    pub async fn apply(self, transaction: &mut Transaction) -> Result<Value> {
        let (Self::Cancel { switch, .. } | Self::On(switch) | Self::Off(switch)) = &self;
        let Switch { kind, name, .. } = switch;
        if !matches!(self, Self::Off(_)) {
            transaction.set_switch(switch).await?;
        } else if !transaction.lift_switch(kind, name).await? {
            bail!(Refusal::conflict("switch_is_off", format!("no switch is on for the {kind} `{name}`")));
        }
        Ok(json!({ kind: name }))
    }
}

impl Member {
    /// Ends a run as `cancelled`. Another's needs the permission `stop`.
    pub async fn cancel(&self, name: &str) -> Result<Envelope> {
        let run = find_run(&self.project, name).await?;
        let (switch, is_own) =
            (cancellation(&run.run, &self.did), run.start.caller == self.did && !self.owns_instance());
        ensure!(run.end.is_none(), Refusal::conflict("run_ended", format!("{} has ended already", run.run)));
        self.command(Command::Stop(StopCommand::Cancel { switch: switch.clone(), is_own })).await?;
        self.instance().enforce(&self.project, &switch).await?;
        drop(tokio::time::timeout(PATIENCE, self.run(&run.run, true)).await);
        // It may have parked, or ended by itself, just as the switch went on.
        self.instance().enforce(&self.project, &switch).await?;
        if find_run(&self.project, &run.run).await?.end.is_some() {
            self.project.lift_cancellation(&run.run).await?;
        }
        self.run(&run.run, false).await
    }

    /// The switches that are on.
    pub async fn switches(&self) -> Result<Switches> {
        self.require(Permission::Read)?;
        Ok(Switches { switches: self.project.switches().await?, cancelled: Vec::new() })
    }

    /// Turns a kill switch on, which ends the runs that it covers, or off.
    pub async fn switch(&self, Target { agent, group }: Target, is_on: bool) -> Result<Switches> {
        ensure!(agent.is_some() != group.is_some(), Refusal::invalid("bad_target", "name an `agent` or a `group`"));
        let kind = if agent.is_some() { "agent" } else { "group" };
        let switch = Switch {
            kind: kind.into(),
            name: place_name(kind, &agent.or(group))?,
            by: self.did.to_string(),
            at: Time::now(),
        };
        if !is_on {
            self.command(Command::Stop(StopCommand::Off(switch))).await?;
            return self.switches().await;
        }
        self.command(Command::Stop(StopCommand::On(switch.clone()))).await?;
        let cancelled = self.instance().enforce(&self.project, &switch).await?;
        Ok(Switches { cancelled, ..self.switches().await? })
    }
}
