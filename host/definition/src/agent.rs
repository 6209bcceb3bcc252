//! A definition that has passed every check, with what it resolves to.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::bounds;
use crate::budgets::Budgets;
use crate::contract::Contract;
use crate::diagnostic::Diagnostic;
use crate::grants::{self, Capability, Grant, ToolGrant};
use crate::memory::MemoryAction;
use crate::prose::{self, Reading};
use crate::resources::is_per_project;
use crate::rules;
use crate::spec::{Definition, Language};
use crate::workflow::Workflow;

/// Everything about an agent but its code. A built component carries one.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Manifest {
    /// The definition, with its short forms written out.
    pub definition: Definition,
    /// The text of each `prompt://` reference.
    pub prompts: BTreeMap<String, String>,
    /// The content of each `schema://` reference.
    pub schemas: BTreeMap<String, Value>,
    /// The text of the tailoring file.
    pub tailoring: Option<String>,
    /// The name of a tailoring file that the Workflow demands, and that was not there.
    pub missing_tailoring: Option<String>,
    /// What a prompt file says before the goal.
    pub opening: Option<String>,
    /// The steps, where it is a workflow.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workflow: Option<Workflow>,
}

impl Manifest {
    /// The schema that a field holds or refers to; `None` where the reference is unresolved.
    pub fn schema<'a>(&'a self, field: &'a Value) -> Option<&'a Value> {
        match field {
            Value::String(reference) => self.schemas.get(reference),
            inline => Some(inline),
        }
    }

    /// Every schema that the definition or a step names or holds, with the path of its key.
    pub(crate) fn schema_fields(&self) -> impl Iterator<Item = (String, &Value)> {
        let steps = self.workflow.iter().flat_map(|workflow| workflow.steps.iter().enumerate());
        let of_steps = steps.filter_map(|(index, step)| {
            Some((format!("steps/{index}/output_schema_ref"), step.output_schema_ref.as_ref()?))
        });
        self.definition.schemas().chain(of_steps)
    }

    /// A reference in the definition whose content is not here.
    pub fn unresolved(&self) -> Option<&str> {
        let mut schemas = self.schema_fields().filter(|(_, field)| self.schema(field).is_none());
        let mut prompts = self
            .definition
            .prompt_policy
            .layers()
            .filter(|layer| !is_per_project(layer))
            .map(|(_, reference)| reference);
        schemas.find_map(|(_, field)| field.as_str()).or_else(|| prompts.find(|name| !self.prompts.contains_key(*name)))
    }
}

/// A manifest without contradictions, and its grants.
///
/// The grants are always derived here and never read from a file, so they cannot be forged.
#[derive(Debug, Clone)]
pub struct Agent {
    manifest: Manifest,
    grants: Vec<Grant>,
    retries: u32,
}

impl Agent {
    /// Checks `manifest`, adding to `found`. Gives no agent where `found` then holds an error.
    pub fn resolve(manifest: Manifest, found: &mut Vec<Diagnostic>) -> Option<Self> {
        bounds::of_manifest(&manifest).map_err(|error| found.push(error)).ok()?;
        let definition = &manifest.definition;
        rules::check(definition, found);
        if manifest.workflow.is_some() != (definition.code == Some(Language::Workflow)) {
            found.push(Diagnostic::error("a workflow is a file named NAME.workflow.yaml, with `steps`").key("code"));
        }
        for (key, field) in manifest.schema_fields() {
            if let Some(Err(cause)) = manifest.schema(field).map(Contract::new) {
                found.push(Diagnostic::error(format!("this is {cause}")).key(key));
            }
        }
        let retry_policy = definition.runtime_policy.retry_policy.as_deref();
        let retries = take(prose::retries(retry_policy), "runtime_policy/retry_policy", found);
        let grants = grants::resolve(&manifest, found);
        crate::a2a::check(definition, &grants, found);
        (!found.iter().any(Diagnostic::is_error)).then_some(Self { manifest, grants, retries })
    }

    /// The agent's identifier.
    pub fn id(&self) -> &str {
        &self.definition().agent_id
    }

    /// The definition, with its prompts and schemas.
    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    /// The definition.
    pub fn definition(&self) -> &Definition {
        &self.manifest.definition
    }

    /// One grant for each import that the agent's component has.
    pub fn grants(&self) -> &[Grant] {
        &self.grants
    }

    /// The name of each import, without a version.
    pub fn imports(&self) -> impl Iterator<Item = &str> {
        self.grants.iter().map(|grant| grant.import.as_str())
    }

    /// The grants that go through a tool, memory included, each with its import.
    pub fn tools(&self) -> impl Iterator<Item = (&str, &ToolGrant)> {
        self.grants.iter().filter_map(|grant| Some((grant.import.as_str(), grant.capability.tool()?)))
    }

    /// Whether a project of its own must be compiled to make it, where others are joined to a shipped guest.
    pub fn has_project(&self) -> bool {
        self.definition().code.is_some_and(|code| code != Language::Workflow)
    }

    /// Whether a person may start it.
    pub fn is_invocable(&self) -> bool {
        self.definition().user_invocable != Some(false)
    }

    /// Whether it takes tasks of `class`. Any agent takes one of no class.
    pub fn supports(&self, class: Option<&str>) -> bool {
        class.is_none_or(|class| self.definition().task_surface.supported_task_classes.iter().any(|own| own == class))
    }

    /// Whether any use of memory is granted.
    pub fn uses_memory(&self) -> bool {
        self.grants.iter().any(|grant| matches!(grant.capability, Capability::Memory(..)))
    }

    /// Whether it, or an agent that it delegates to, may use memory.
    pub fn reaches_memory(&self) -> bool {
        self.uses_memory() || !self.definition().agents.is_empty()
    }

    /// Whether it, or an agent that it delegates to, may use tokens.
    pub fn may_spend(&self) -> bool {
        let spends = |grant: &Grant| matches!(grant.capability, Capability::Model | Capability::Agent(_));
        self.searches_memory() || self.grants.iter().any(spends)
    }

    /// Whether it may read or write a tier that is searched.
    pub fn searches_memory(&self) -> bool {
        self.grants.iter().any(|grant| {
            matches!(grant.capability, Capability::Memory(MemoryAction::Read(tier) | MemoryAction::Propose(tier), _) if tier.is_searched())
        })
    }

    /// The budgets that the definition asks for, before the operator's ceilings.
    pub fn budgets(&self) -> Budgets {
        Budgets::requested(self.definition())
    }

    /// The route to try when the model keeps failing.
    pub fn fallback_route(&self) -> Option<&str> {
        self.definition().runtime_policy.fallback_policy.as_deref().and_then(prose::fallback_route)
    }

    /// How often a result that fails validation is sent back to the model.
    pub fn output_retries(&self) -> u64 {
        self.definition().contracts.retries.unwrap_or(prose::DEFAULT_RETRIES.into())
    }

    /// How often a call that is safe to repeat may be tried again.
    pub fn retries(&self) -> u32 {
        self.retries
    }
}

/// The value of a reading, with whatever it had to say reported against `key`.
pub(crate) fn take<T: Default>(reading: Reading<T>, key: &str, found: &mut Vec<Diagnostic>) -> T {
    let (value, remark) = reading.unwrap_or_else(|error| (T::default(), Some(error)));
    found.extend(remark.map(|remark| remark.key(key)));
    value
}
