//! What an agent may do in a role that it declares for a workflow.

use crate::diagnostic::quoted;
use crate::grants::{Capability, Grant};
use crate::names::fold;
use crate::spec::{Definition, WorkflowRole};

impl Definition {
    /// The role `name` that it declares for `workflow`.
    pub fn role(&self, workflow: &str, name: &str) -> Result<&WorkflowRole, String> {
        let is_it = |role: &&WorkflowRole| fold(&role.workflow_id) == fold(workflow) && fold(&role.role) == fold(name);
        let found = self.workflow_roles.iter().find(is_it);
        found.ok_or_else(|| format!("its `workflow_roles` have no role `{name}` in the workflow `{workflow}`"))
    }
}

impl WorkflowRole {
    fn lists(&self, action: &str) -> bool {
        self.allowed_actions.iter().any(|allowed| fold(allowed) == fold(action))
    }

    /// The class of a task in this role, if it may be given one of the class `task` that asks for `action`.
    pub fn class_for(&self, task: Option<&str>, action: Option<&str>) -> Result<Option<String>, String> {
        if let Some(action) = action.filter(|action| !self.lists(action)) {
            return Err(format!("its role allows {}, and not `{action}`", quoted(&self.allowed_actions)));
        }
        match (self.task_class.as_deref(), task) {
            (Some(own), Some(task)) if fold(own) != fold(task) => {
                Err(format!("its role is for `{own}`, and not `{task}`"))
            }
            (own, task) => Ok(own.or(task).map(String::from)),
        }
    }

    /// Whether `allowed_actions` names `grant`: as `TOOL/OPERATION` or the operation alone, and an agent by name or as `delegate`.
    pub fn allows(&self, grant: &Grant) -> bool {
        let [_, package, interface] = grant.parts();
        match &grant.capability {
            Capability::Agent(name) => self.lists("delegate") || self.lists(name),
            _ => self.lists(interface) || self.lists(&format!("{package}/{interface}")),
        }
    }
}
