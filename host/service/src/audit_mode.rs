//! Erases, as soon as a run has ended, the payloads that its agent's `audit_mode`s do not keep.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use remit_definition::Agent;
use remit_definition::spec::AuditMode;
use remit_definition::wit::MODEL;
use remit_journal::{Digest, kind};
use remit_store::Project;
use serde::Deserialize;

use crate::history::{find_run, read_run};

/// Whether an `audit_mode` of `agent` keeps less than all. A compliance label keeps everything.
pub(crate) fn is_thinned(agent: &Agent) -> bool {
    let definition = agent.definition();
    definition.policy_bindings.compliance_labels.is_empty()
        && definition.tool_permissions.iter().any(|entry| entry.audit_mode != AuditMode::Full)
}

/// Erases what a finished run's `audit_mode`s do not keep.
pub(crate) async fn thin(project: &Project, run: &str, agent: &Agent) -> Result<()> {
    let modes: HashMap<_, _> = agent
        .tools()
        .filter(|(_, tool)| tool.audit != AuditMode::Full)
        .map(|(import, tool)| (import, tool.audit))
        .collect();
    #[derive(Deserialize)]
    struct Concerns {
        #[serde(default)]
        import: String,
    }
    let (mut erased, mut kept, mut records) = (HashSet::<Digest>::new(), HashSet::new(), Vec::new());
    read_run(project, &mut find_run(project, run).await?, |record, payloads| {
        let Concerns { import } = record.body()?;
        // A transcript repeats what tools were given, and what they gave.
        let is_transcript =
            import == MODEL || record.kind == kind::CALL && record.body.contains(r#""function":"brief""#);
        let mode = modes.get(import.as_str()).or(is_transcript.then_some(&AuditMode::None));
        for name in payloads.names() {
            let goes = mode.is_some_and(|mode| name != "message" || *mode == AuditMode::None);
            if goes { &mut erased } else { &mut kept }.extend(payloads.digests(name));
        }
        records.push(record.clone());
        Ok(())
    })
    .await?;
    // Equal parts are stored once, so one that is to be kept anywhere stays.
    erased.retain(|digest| !kept.contains(digest));
    let thinned = records.iter().map(|record| (record, record.parts_without(|digest| erased.contains(digest))));
    let thinned: Vec<_> = thinned
        .filter(|(record, parts)| parts.len() < record.parts.len())
        .map(|(record, parts)| (record.clock, parts))
        .collect();
    if !thinned.is_empty() {
        project.erase(run, thinned).await?;
        project.purge().await?;
    }
    Ok(())
}
