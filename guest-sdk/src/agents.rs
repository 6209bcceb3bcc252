//! Hands work to other agents. Each call is a run of its own, on a share of this one's budget.

use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Value, json};

/// Work for another agent.
#[derive(Debug, Default)]
pub struct Assignment {
    /// Its input.
    pub input: Value,
    /// Its context.
    pub context: Option<Value>,
    /// The class of the task, of those that it supports.
    pub task: Option<String>,
    /// Passes this run's thread on to it. It must be the definition's `handover`.
    pub handover: bool,
}

/// What an agent that completed its work says. Any other outcome is a failure, with that as its code.
#[derive(Debug)]
pub struct Report<T> {
    /// The id of its run.
    pub run: String,
    /// Its result.
    pub result: T,
    /// What it says of its result, such as its `confidence`.
    pub quality: Value,
}

// Both by hand, so that an agent need not compile serde's macros.
impl Serialize for Assignment {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { input, context, task, handover } = self;
        let mut fields = json!({ "input": input, "context": context, "task": task, "handover": handover });
        fields
            .as_object_mut()
            .into_iter()
            .for_each(|fields| fields.retain(|key, value| key == "input" || !value.is_null()));
        fields.serialize(serializer)
    }
}

impl<'de, T: DeserializeOwned> Deserialize<'de> for Report<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut fields = serde_json::Map::deserialize(deserializer)?;
        let [run, result, quality] = ["run", "result", "quality"].map(|key| fields.remove(key).unwrap_or_default());
        let result = serde_json::from_value(result).map_err(D::Error::custom)?;
        Ok(Self { run: run.as_str().unwrap_or_default().into(), result, quality })
    }
}

#[doc(hidden)]
#[macro_export]
#[allow(clippy::crate_in_macro_def, reason = "the bindings are in the agent's crate")]
macro_rules! __agent {
    ($($import:ident)::+) => {
        /// Runs the agent on `input`, and waits for its result.
        pub fn call<T: $crate::__private::serde::de::DeserializeOwned>(
            input: &impl $crate::__private::serde::Serialize,
        ) -> Result<T, $crate::Failure> {
            start(input).wait().map(|report: $crate::Report<T>| report.result)
        }

        /// Queues a run on `input`, to go beside the others that are queued before the next wait.
        pub fn start<T>(input: &impl $crate::__private::serde::Serialize) -> $crate::Ticket<$crate::Report<T>> {
            assign(&$crate::Assignment { input: $crate::json!(input), ..Default::default() })
        }

        /// The same, with a context or a class of task.
        pub fn assign<T>(assignment: &$crate::Assignment) -> $crate::Ticket<$crate::Report<T>> {
            $crate::__private::start::<(), _>(crate::__bindings::$($import)::+::start, assignment)
        }

        /// How good its record at the class `task` is, from 0 to 1. Fails where it could not be given such a task.
        pub fn trust(task: Option<&str>) -> Result<f64, $crate::Failure> {
            let request = $crate::json!({ "trust": true, "task": task });
            $crate::__private::start::<(), _>(crate::__bindings::$($import)::+::start, &request).wait()
        }
    };
}
