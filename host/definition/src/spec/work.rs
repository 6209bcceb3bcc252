//! The sections that say what an agent's work is, and what it may spend on it.

use std::collections::BTreeMap;

use serde_json::Value;

sections! {
    /// Why an agent exists.
    pub struct Purpose {
        /// What the agent is for.
        pub mission: Option<String>,
        /// What it is not for.
        pub non_goals: Vec<String>,
        /// How to tell that it works.
        pub success_criteria: Vec<String>,
    }

    /// The layers of the system prompt, each a `prompt://` reference.
    pub struct PromptPolicy {
        /// Stable identity and stance.
        pub base_prompt_ref: Option<String>,
        /// This agent's behaviour.
        pub role_prompt_ref: Option<String>,
        /// Platform-wide restrictions.
        pub safety_overlay_ref: Option<String>,
        /// A domain's vocabulary and constraints.
        pub domain_overlay_ref: Option<String>,
        /// One tenant's thresholds and habits.
        pub tenant_overlay_ref: Option<String>,
        /// Guidance for one environment, such as production.
        pub environment_overlay_ref: Option<String>,
        /// The names that `{{name}}` stands for in the prompt, filled from a run's context.
        pub placeholders: Vec<String>,
        /// The items under `## Duties` to leave out, each by its number or its first words.
        pub disabled_duties: Vec<String>,
        /// A label for this set of layers.
        pub version: Option<String>,
    }

    /// What goes in and what comes out. Each schema is a `schema://` reference or a JSON Schema.
    pub struct Contracts {
        /// The input of a run.
        pub accepted_inputs_schema: Option<Value>,
        /// The context of a run.
        pub context_requirements_schema: Option<Value>,
        /// The result of a completed run.
        pub output_schema: Option<Value>,
        /// Short for `output_schema`: each field of the result, with its type.
        #[serde(skip_serializing)]
        pub output_fields: Option<Value>,
        /// Further checks on the result.
        pub validators: Vec<Validator>,
        /// How often the model is told what is wrong with its result and asked again, from 0 to 5.
        pub retries: Option<u64>,
        /// The confidence that comes with a result. Defaults to an optional number from 0 to 1.
        pub confidence_schema: Option<Value>,
        /// The events that the agent may emit.
        pub emitted_events: Vec<String>,
        /// The writes that the agent may make.
        pub side_effect_declarations: Vec<String>,
    }

    /// A further check on a result.
    pub struct Validator {
        /// What records call it.
        pub name: String,
        /// A `schema://` reference or a JSON Schema.
        pub schema: Value,
        /// Whether a result that fails it is refused, or only recorded as failing.
        pub phase: super::ValidatorPhase,
    }

    /// The classes of task that an agent handles.
    pub struct TaskSurface {
        /// Every class.
        pub supported_task_classes: Vec<String>,
        /// The input of each class.
        pub input_schema_per_class: BTreeMap<String, Value>,
        /// How many tasks may be under way at once.
        pub max_concurrent_tasks: Option<u64>,
        /// A task's time limit. The shorter of this and `latency_budget_ms` applies.
        pub task_timeout_ms: Option<u64>,
        /// A shorter time limit for each class, in milliseconds.
        #[serde(skip_serializing_if = "BTreeMap::is_empty")]
        pub timeout_ms_per_class: BTreeMap<String, u64>,
        /// Whether a task that runs out of time is escalated.
        pub escalation_on_timeout: bool,
        /// The classes that may run unattended.
        pub autonomous_task_classes: Vec<String>,
        /// The classes whose effects need approval.
        pub approval_required_task_classes: Vec<String>,
    }

    /// Budgets, models and retries. The operator's limits cap every budget.
    pub struct RuntimePolicy {
        /// A label. The engine is always this host.
        pub runtime_engine: Option<String>,
        /// The models to use.
        pub model_routing: ModelRouting,
        /// Wall-clock time for a run, in milliseconds.
        pub latency_budget_ms: Option<u64>,
        /// Model tokens for a run, input and output together.
        pub token_budget: Option<u64>,
        /// US dollars for a run. Every model that it may use must have a price.
        pub usd_budget: Option<f64>,
        /// Fuel for a run: about one unit for each Wasm instruction.
        pub fuel_budget: Option<u64>,
        /// All of the guest's memories and tables together, in MiB.
        pub memory_budget_mb: Option<u64>,
        /// Host calls in a run, denied ones included.
        pub call_budget: Option<u64>,
        /// Tool calls in a run.
        pub max_tool_hops: Option<u64>,
        /// Model calls in a run.
        pub max_turns: Option<u64>,
        /// Any one input, argument or result, in KiB.
        pub payload_budget_kb: Option<u64>,
        /// A run's records and payloads, in MiB.
        pub journal_budget_mb: Option<u64>,
        /// What a run may add to its mounts, in MiB.
        pub storage_budget_mb: Option<u64>,
        /// How often a call that is safe to repeat is tried again, from 0 to 5.
        pub retry_policy: Option<String>,
        /// What happens when the model keeps failing: `block`, or `route:NAME` to try another first.
        pub fallback_policy: Option<String>,
        /// How many runs may be under way at once.
        pub concurrency_limit: Option<u64>,
    }

    /// The models that an agent uses, by their names in the instance's config.
    pub struct ModelRouting {
        /// The first of these that is configured; with none, the `default` route.
        pub route: Vec<String>,
        /// Routes from cheap to strong. Each result that fails validation moves one along.
        pub upgrade_chain: Vec<String>,
    }
}

impl PromptPolicy {
    /// The layers that are set, in the order in which they are joined, each with its key.
    pub fn layers(&self) -> impl Iterator<Item = (&'static str, &str)> {
        [
            ("base_prompt_ref", &self.base_prompt_ref),
            ("role_prompt_ref", &self.role_prompt_ref),
            ("safety_overlay_ref", &self.safety_overlay_ref),
            ("domain_overlay_ref", &self.domain_overlay_ref),
            ("tenant_overlay_ref", &self.tenant_overlay_ref),
            ("environment_overlay_ref", &self.environment_overlay_ref),
        ]
        .into_iter()
        .filter_map(|(key, reference)| Some((key, reference.as_deref()?)))
    }
}

impl super::Definition {
    /// Every schema that the definition names or holds, with the path of its key.
    pub(crate) fn schemas(&self) -> impl Iterator<Item = (String, &Value)> {
        let contracts = &self.contracts;
        let validators = contracts.validators.iter().enumerate();
        let per_class = self.task_surface.input_schema_per_class.iter();
        [
            ("accepted_inputs_schema", &contracts.accepted_inputs_schema),
            ("context_requirements_schema", &contracts.context_requirements_schema),
            ("output_schema", &contracts.output_schema),
            ("confidence_schema", &contracts.confidence_schema),
        ]
        .into_iter()
        .filter_map(|(key, schema)| Some((format!("contracts/{key}"), schema.as_ref()?)))
        .chain(validators.map(|(index, validator)| (format!("contracts/validators/{index}"), &validator.schema)))
        .chain(per_class.map(|(class, schema)| (format!("task_surface/input_schema_per_class/{class}"), schema)))
    }
}

impl TaskSurface {
    /// Whether the effects of a task of `class` need a person. A task with no class could be of any that is supported.
    pub(crate) fn needs_approval(&self, class: Option<&str>) -> bool {
        let (required, autonomous) = (&self.approval_required_task_classes, &self.autonomous_task_classes);
        let lists = |classes: &[String], class: &str| classes.iter().any(|each| each.eq_ignore_ascii_case(class));
        let is_attended = |class: &str| !autonomous.is_empty() && !lists(autonomous, class);
        match class {
            Some(class) => lists(required, class) || is_attended(class),
            None => !required.is_empty() || self.supported_task_classes.iter().any(|class| is_attended(class)),
        }
    }
}
