//! The shell, which exists only in the operator's own workspace.

use std::sync::Arc;

use remit_connect::{Failure, Shell, ShellRequest};

use crate::gate::{Act, Call, Gate};
use crate::halt::{Halt, Setback};

pub(super) fn plan(gate: &mut Gate, call: &Call, shell: Arc<Shell>) -> Result<Act, Setback> {
    let request = ShellRequest::parse(&call.request)?;
    let survey = gate
        .mounts
        .survey()
        .ok_or_else(|| Failure::denied("unavailable", "the shell needs the operator's own workspace"))?;
    let read_only = gate.agent.agent.definition().disallows("edit");
    Ok(Act::Outward(Box::pin(async move {
        // One command at a time, so that none can act between another's end and its sweep.
        let mut survey = survey.lock_owned().await;
        let toolchains = shell.toolchains.clone();
        let (mut watch, confinement) = tokio::task::spawn_blocking(move || {
            let confinement = survey.confine(&toolchains, read_only);
            (crate::mount::Watch::new(survey), confinement)
        })
        .await
        .map_err(Halt::fault)?;
        let finished = shell.run(&request, &confinement).await;
        let notices = tokio::task::spawn_blocking(move || watch.sweep()).await.map_err(Halt::fault)??;
        let mut finished = finished?;
        finished.output.extend(notices);
        Ok(serde_json::to_vec(&finished).map_err(Halt::fault)?)
    })))
}
