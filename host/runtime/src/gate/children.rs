//! The runs that this one has started, and not yet settled with.

use std::collections::BTreeMap;

use anyhow::Result;
use remit_connect::Failure;
use remit_definition::spec::{SideEffectClass, WorkflowRole};
use remit_definition::{Budget, Capability};
use remit_journal::delegation::{Loan, Settlement};
use remit_journal::kind;
use tokio_util::sync::CancellationToken;

use super::Gate;
use crate::link::Link;

#[derive(Default)]
pub(crate) struct Children {
    /// By call.
    pub loans: BTreeMap<u32, Loan>,
    /// For each that waits for a person, its request and why.
    pub awaited: Vec<(Option<String>, String)>,
    /// Stops them all.
    pub cancel: Option<CancellationToken>,
}

impl Gate {
    /// Replaces a child's reservation with what it used.
    pub fn repay(&mut self, settlement: &Settlement) {
        if let Some(loan) = self.children.loans.remove(&settlement.call) {
            self.meter.settle(loan.reserved, settlement.used);
            // A full journal stops the run at its next record.
            drop(self.meter.spend(Budget::Journal, settlement.journal_bytes));
            drop(self.record(kind::CHILD_OUTCOME, settlement, None));
        }
    }

    /// Ends the children that are left, since none outlives its parent.
    pub async fn dismiss_children(&mut self) -> Result<()> {
        // A process that has lost this run must leave its children to the one that takes it up.
        self.recorder.sync(None).await?;
        while let Some((loan, team)) = self.children.loans.values().next().zip(self.setting.team.as_ref()) {
            let settlement = team.dismiss(loan).await?;
            self.repay(&settlement);
        }
        Ok(())
    }

    /// Who each matrix of the runs above says must approve calls to `link`. `None` for one that the instance lacks.
    pub(super) fn inherited_matrices(&self, link: &Link) -> impl Iterator<Item = Option<Vec<String>>> {
        let names = self.setting.lineage.iter().flat_map(|lineage| &lineage.matrices);
        names.map(|name| self.agent.policy.matrix(name, &link.grant.import))
    }

    /// The role that a workflow has given this run.
    pub fn role(&self) -> Option<&WorkflowRole> {
        let part = self.setting.lineage.as_ref()?.part.as_ref()?;
        self.agent.agent.definition().role(&part.workflow, part.role.as_ref()?).ok()
    }

    /// In a workflow, an agent has effects and delegates only as its role allows.
    pub fn out_of_role(&self, link: &Link) -> Option<Failure> {
        let part = self.setting.lineage.as_ref()?.part.as_ref()?;
        let is_deed = match link.grant.capability {
            Capability::Agent(_) => true,
            Capability::Tool(_) => link.class != SideEffectClass::None,
            _ => link.class.needs_execute(),
        };
        (is_deed && !self.role().is_some_and(|role| role.allows(&link.grant))).then(|| {
            let why =
                format!("{} is not among the `allowed_actions` of its part in `{}`", link.grant.import, part.workflow);
            Failure::denied("not_permitted", why)
        })
    }
}
