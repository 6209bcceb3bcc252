//! Takes over a run that no process holds, perhaps with a person's answer.

use std::sync::Arc;

use anyhow::{Result, ensure};
use remit_build::Package;
use remit_journal::body;
use remit_runtime::{Admitted, CancellationToken, Pending, Purpose, Resumption, Said, Task};
use remit_store::Project;

use super::Unfinished;
use crate::access::{Permission, Refusal, Role};
use crate::admit::Admission;
use crate::history::Earlier;
use crate::instance::{Instance, LOCAL_PROJECT};
use crate::launch::{Caller, Launch, Observer, Setup};
use crate::proof::check_signature;
use crate::tiers::Allowance;

/// Someone's taking up of a run.
pub struct Takeover {
    /// Their name, as a request's approvers have it.
    pub name: String,
    /// Their DID.
    pub by: Arc<str>,
    /// The request that they answer, and what they say.
    pub answer: Option<(String, Said)>,
    /// Follows the run, from its first record.
    pub observer: Option<Observer>,
    /// Ends the run as `cancelled`.
    pub cancel: CancellationToken,
}

impl Instance {
    /// What a caller of `tier` may have in `project` as it now stands. With no tier, they are at the command line.
    pub(crate) async fn allowance(&self, project: &Project, tier: Option<&str>) -> Result<Option<Allowance>> {
        let Some(tier) = tier else { return Ok(None) };
        let enabled = project.settings().await?.map(|settings| settings.enabled).unwrap_or_default();
        Ok(Some(Allowance { tier: tier.into(), enabled }))
    }

    /// Takes over `unfinished`, and gives the rest of it to run. Everything that could refuse
    /// comes first, so that a refusal leaves the run and its requests as they were.
    pub async fn take_up(
        &self,
        project: &Project,
        unfinished: Unfinished,
        takeover: Takeover,
    ) -> Result<(Arc<Admitted>, Task)> {
        let Takeover { name, by, answer, observer, cancel } = takeover;
        let answer = answer.map(|(id, said)| anyhow::Ok((unfinished.request(&id)?, said))).transpose()?;
        check_signature(project, &unfinished.run, &unfinished.records, &self.public_keys()?).await?;
        if let Some(parent) = unfinished.run.start.parent.as_ref().filter(|_| unfinished.lineage().is_some()) {
            let orphaned = Refusal::conflict("parent_ended", format!("{parent}, which it works for, has ended"));
            ensure!(project.run(parent).await?.is_some_and(|parent| parent.end.is_none()), orphaned);
        }
        let (start, row) = (unfinished.records[0].body::<body::Start<'_>>()?, &unfinished.run.start);
        // A run with no setup has no workspace or memory, so its caller matters only by DID, which is set below.
        let Setup { mut caller, options } = unfinished.setup.clone().unwrap_or_else(|| Setup {
            caller: match &start.tier {
                Some(tier) => Caller::Member { did: row.caller.clone(), tier: tier.to_string() },
                None => Caller::Tenant(row.caller.to_string()),
            },
            options: Default::default(),
        });
        // The journal of a dead run is unsigned, so it must not be able to have a server mount a path of the host.
        let is_of_host = matches!(caller, Caller::Operator { workspace: Some(_), .. });
        ensure!(
            !is_of_host || **project.name() == *LOCAL_PROJECT,
            "{} was not started by a member",
            unfinished.run.run
        );
        // It acts as its caller, with what they may do now.
        if let Caller::Member { did, tier } = &mut caller
            && let Some(seat) = project.seat(did).await?
        {
            let demoted = Refusal::conflict(
                "caller_demoted",
                format!("`{}` may no longer run agents; cancel this run", seat.name),
            );
            let (role, is_task) = (seat.role.parse::<Role>()?, start.a2a.is_some());
            ensure!(role.allows(Permission::Run) || is_task && role == Role::Peer, demoted);
            *tier = seat.tier;
        }
        let tier = if let Caller::Member { tier, .. } = &caller { Some(tier.as_str()) } else { None };
        let allowance = self.allowance(project, tier).await?;
        let admission = Admission { project, purpose: Purpose::Run, allowance: allowance.as_ref(), options: &options };
        let load = || async { Ok(Package::read(project.component(row.digest).await?)?) };
        let agent = self.admit_as(admission, row.digest, load).await?;
        if let Some((Pending { request, .. }, _)) = &answer {
            let import = request.call.as_ref().map(|call| call.import.as_str());
            let (_, now) = agent.addressees(request.subject, import, unfinished.lineage());
            for (approvers, when) in [
                (&request.approvers, ""),
                (&now, ", as the config now stands; if none of them was asked, cancel the run"),
            ] {
                let detail = format!("only {} may answer {}{when}", approvers.join(" or "), request.decision);
                ensure!(
                    approvers.is_empty() || approvers.contains(&name),
                    Refusal::forbidden("not_an_approver", detail)
                );
            }
        }
        let answer = answer.map(|(pending, said)| (pending.record, said));
        let continues = match start.continues.filter(|_| options.thread.is_none()) {
            Some(earlier) => Some(Earlier::read(project, earlier).await?.continuation),
            None => None,
        };
        let [input, context] = unfinished.script.request.clone();
        let launch = Launch { caller, options, input, context, continues, cancel, observer: observer.clone() };
        let mut task = self.any_task(project, &agent, launch)?;
        (task.id, task.caller, task.parent) =
            (unfinished.run.run.as_str().into(), row.caller.clone(), row.parent.clone());
        let restored_at = self.store().restored_at().await?;
        let is_restored =
            restored_at.zip(unfinished.records.last()).is_some_and(|(restored_at, last)| last.at < restored_at);

        let epoch = unfinished.take_over(project).await?;
        let Unfinished { script, records, reader, .. } = unfinished;
        observer.inspect(|observer| observer(records));
        let chain = reader.chain(task.id.clone());
        task.resumes = Some(Box::new(Resumption { script, chain, epoch, by, answer, is_restored }));
        Ok((agent, task))
    }
}
