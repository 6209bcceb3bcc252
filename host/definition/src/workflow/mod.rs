//! Workflows: a definition whose work is a list of steps, and whose grants are what those steps name.

mod expand;
mod expressions;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::spec::Definition;
pub(crate) use expand::{expand, split};

/// The steps of a workflow, and what it makes of their results.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Workflow {
    /// The steps. Each follows the one before, unless it says what it `needs`.
    pub steps: Vec<Step>,
    /// The workflow's result. Without this, it is the last step's.
    pub output: Option<Value>,
}

/// One step. It has one of `agent`, `model`, `tool`, `write` and `approval`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Step {
    /// What later steps call its result.
    pub id: String,
    /// The earlier steps that must be over first.
    pub needs: Option<Vec<String>>,
    /// The step is skipped unless this expression is true.
    #[serde(rename = "if")]
    pub condition: Option<String>,
    /// The agent to hand a task to. Of several, the one with the best record gets it.
    pub agent: Vec<String>,
    /// The role, of those that the agent declares for this workflow.
    pub role: Option<String>,
    /// The class of the task, if not the role's.
    pub task: Option<String>,
    /// What is asked, of the role's `allowed_actions`.
    pub action: Option<String>,
    /// A question for a model.
    pub model: Option<String>,
    /// The agent whose prompt and output schema the model answers under. It may only read.
    pub agent_ref: Option<String>,
    /// The schema of the model's answer.
    pub output_schema_ref: Option<Value>,
    /// `TOOL/OPERATION`, which changes nothing.
    pub tool: Option<String>,
    /// `TOOL/OPERATION`, which has an effect.
    pub write: Option<String>,
    /// What a person must agree to.
    pub approval: Option<String>,
    /// The input of the agent, or the arguments of the call.
    pub with: Option<Value>,
    /// How often a step that goes wrong is tried again.
    pub retries: u64,
}

impl Step {
    /// The tool and the operation that it calls.
    pub fn operation(&self) -> Option<(&str, &str)> {
        let (tool, operation) = self.tool.as_ref().or(self.write.as_ref())?.split_once('/')?;
        Some((tool.trim(), operation.trim()))
    }

    /// The agents that may be given it.
    pub fn agents(&self) -> impl Iterator<Item = &String> {
        self.agent.iter().chain(&self.agent_ref)
    }

    /// Whether it calls the workflow's own model.
    pub fn calls_model(&self) -> bool {
        self.model.is_some() && self.agent_ref.is_none()
    }
}

impl Workflow {
    /// Refuses `member`, which the workflow `id` calls `name`, where it does not declare a role that a step gives it.
    pub fn cast(&self, id: &str, name: &str, member: &Definition) -> Result<(), String> {
        for step in self.steps.iter().filter(|step| step.agent.iter().any(|agent| agent == name)) {
            let role = member.role(id, step.role.as_deref().unwrap_or_default());
            let fits = role.and_then(|role| role.class_for(step.task.as_deref(), step.action.as_deref()));
            fits.map_err(|cause| format!("`{name}` cannot take the step `{}`: {cause}", step.id))?;
        }
        Ok(())
    }
}
