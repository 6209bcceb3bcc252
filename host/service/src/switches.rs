//! The kill switches that are on, read once for all of this process's runs.

use std::collections::HashMap;
use std::sync::{Arc, Once};
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use remit_definition::Agent;
use remit_runtime::Admitted;
use remit_store::{Project, Store, Switch};
use tokio::sync::{Mutex, watch};

use crate::access::Refusal;

/// How long a switch that another process turned on can go unseen by a run that is committing nothing.
const POLL: Duration = Duration::from_millis(250);

type ByProject = HashMap<String, Vec<Switch>>;

pub(crate) fn covers(switch: &Switch, agent: &Agent, run: Option<&str>) -> bool {
    let own = match switch.kind.as_str() {
        "project" => return true,
        "agent" => Some(agent.id()),
        "group" => agent.definition().policy_bindings.kill_switch_group.as_deref(),
        _ => run,
    };
    own.is_some_and(|own| own.eq_ignore_ascii_case(&switch.name))
}

pub(crate) fn explain(switch: &Switch) -> String {
    match switch.kind.as_str() {
        "run" => format!("{} cancelled the run", switch.by),
        kind => format!("{} turned on the kill switch for the {kind} `{}`", switch.by, switch.name),
    }
}

pub(crate) struct Switchboard {
    store: Store,
    on: watch::Sender<ByProject>,
    /// When the last reading that worked began, and when the last that met an outage ended.
    readings: Mutex<(Option<Instant>, Option<Instant>)>,
    poller: Once,
}

impl Switchboard {
    pub fn new(store: Store) -> Arc<Self> {
        Arc::new(Self { store, on: watch::Sender::default(), readings: Mutex::default(), poller: Once::new() })
    }

    /// Reads the switches, unless that was done within `age`.
    pub async fn refresh(&self, age: Duration) -> Result<()> {
        let arrived = Instant::now();
        let (read_at, failed_at) = &mut *self.readings.lock().await;
        // Otherwise each who stood in line would wait out the same outage in turn.
        ensure!(failed_at.is_none_or(|at| at < arrived), Refusal::store_unavailable());
        if read_at.is_none_or(|at| at.elapsed() >= age) {
            let (began, mut now) = (Instant::now(), ByProject::new());
            let read = Box::pin(self.store.switches()).await;
            *failed_at = read.as_ref().is_err_and(remit_store::is_outage).then(Instant::now);
            for (project, switch) in read? {
                now.entry(project).or_default().push(switch);
            }
            self.on.send_if_modified(|known| std::mem::replace(known, now) != *known);
            *read_at = Some(began);
        }
        Ok(())
    }

    /// Refuses an agent that a switch covers, or whose guard one does.
    pub async fn refuse_stopped(&self, project: &Project, agent: &Admitted) -> Result<()> {
        self.refresh(POLL).await?;
        let is_stopped = |switch: &&Switch| {
            [Some(agent), agent.guard()].into_iter().flatten().any(|each| covers(switch, each.agent(), None))
        };
        match self.on.borrow().get(&**project.name()).into_iter().flatten().find(is_stopped) {
            None => Ok(()),
            Some(switch) if switch.kind == "project" => bail!(crate::access::suspended()),
            Some(switch @ Switch { kind, name, .. }) => {
                bail!(Refusal::conflict(
                    "kill_switch",
                    format!(
                        "{}; `remit kill --{kind} {name} --lift --project {}` turns it off",
                        explain(switch),
                        project.name()
                    )
                ))
            }
        }
    }

    /// Resolves when a switch that covers `run` is on.
    pub async fn stops(self: &Arc<Self>, project: &str, agent: &Agent, run: &str) {
        self.poller.call_once(|| {
            let board = Arc::downgrade(self);
            tokio::spawn(async move {
                while let ((), Some(board)) = (tokio::time::sleep(POLL).await, board.upgrade()) {
                    if board.on.receiver_count() > 0 {
                        // A store that cannot be read stops each run at its next commit.
                        drop(board.refresh(POLL / 2).await);
                    }
                }
            });
        });
        let is_stopped =
            |on: &ByProject| on.get(project).is_some_and(|on| on.iter().any(|switch| covers(switch, agent, Some(run))));
        drop(self.on.subscribe().wait_for(is_stopped).await);
    }
}
