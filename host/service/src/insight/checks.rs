//! Verifies and replays a run on the instance itself.

use anyhow::Result;
use remit_journal::Broken;
use remit_runtime::Replayed;
use remit_store::Run;
use serde_json::{Value, json};

use super::text::{count, line};
use crate::access::{Member, Permission};
use crate::bundle::Bundle;

/// What came of replaying a run.
#[derive(Debug)]
pub struct Rerun {
    /// Whether it went as its journal says.
    pub is_confirmed: bool,
    /// What was confirmed, or the first difference.
    pub finding: String,
    /// The same, for programs.
    pub report: Value,
}

impl Rerun {
    /// A journal that does not chain is a finding, and no error.
    pub fn of(replayed: Result<Replayed>) -> Result<Self> {
        let (finding, report) = match replayed {
            Ok(replayed) => {
                let how = if replayed.as_recorded { "; it then stopped as recorded:" } else { ", and the outcome:" };
                (
                    format!("{}{how} {}", count(replayed.calls, "call"), replayed.ending.outcome.as_str()),
                    json!(replayed),
                )
            }
            Err(error) => {
                let divergence = format!("the journal has been altered: {}", error.downcast::<Broken>()?);
                (String::new(), json!({ "divergence": divergence }))
            }
        };
        let divergence = report["divergence"].as_str().map(line);
        Ok(Self { is_confirmed: divergence.is_none(), finding: divergence.unwrap_or(finding), report })
    }
}

impl Member {
    /// What `remit verify` finds wrong with `run`, which has so many records, or nothing while that is being checked.
    pub async fn faults_of(&self, run: &Run, length: u64) -> Result<Option<Vec<String>>> {
        self.require(Permission::Read)?;
        let (member, id) = (self.clone(), run.run.clone());
        let verify = async move {
            let (bundle, keys) = (Bundle::from_store(&member.project, &id).await?, member.instance().public_keys()?);
            Ok(tokio::task::spawn_blocking(move || bundle.verify(&keys).faults).await?)
        };
        let name = format!("verifying {length} records of {} in {}", run.run, self.project.name());
        match self.access().0.chores.finding(name, false, verify).await? {
            // One that was taken up meanwhile has records that are not signed yet.
            Some(faults) if !faults.is_empty() && self.project.length(&run.run).await? != length => Ok(None),
            found => Ok(found),
        }
    }

    /// Executes the run `name` again, against its journal alone.
    pub async fn replay(&self, name: &str) -> Result<Rerun> {
        self.require(Permission::Export)?;
        // One of a project's at a time, as it may compute for as long as the run did.
        let _turn = self.project.line("replays").lock_owned().await;
        let _permit = self.access().0.evaluations.acquire().await?;
        let (bundle, instance) = (Bundle::from_store(&self.project, name).await?, self.instance().clone());
        let replay = async move { bundle.replay_on(&instance.0.engine, instance.config().ceilings()).await };
        // It may have to compile.
        Rerun::of(tokio::task::spawn_blocking(|| tokio::runtime::Handle::current().block_on(replay)).await?)
    }
}
