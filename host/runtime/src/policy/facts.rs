//! What a rule can see of a call.

use cedar_policy::{Context, EntityId, EntityUid, RestrictedExpression as Expression};
use serde::Serialize;
use serde_json::Value;

pub(super) const PRINCIPAL: [&str; 3] = ["version", "risk_tier", "digest"];
pub(super) const CONTEXT: [&str; 15] = [
    "actor",
    "agent",
    "version",
    "risk_tier",
    "action",
    "tool",
    "operation",
    "class",
    "workflow",
    "task",
    "project",
    "correlation",
    "arguments",
    "decimals",
    "trust",
];

/// A proposed call. A guard agent gets the same as its input.
#[derive(Clone, Default, PartialEq, Serialize)]
pub struct Proposal {
    /// The DID of the run's caller.
    pub actor: String,
    /// The agent's id.
    pub agent: String,
    /// Its version.
    pub version: String,
    /// Its risk tier.
    pub risk_tier: String,
    /// The import.
    pub action: String,
    /// The tool or mount.
    pub tool: String,
    /// The operation, or the function of a mount.
    pub operation: String,
    /// The side-effect class.
    pub class: String,
    /// The run's workflow, or nothing.
    pub workflow: String,
    /// The run's task class, or nothing.
    pub task: String,
    /// The call's correlation id.
    pub correlation: String,
    /// The call's arguments.
    pub arguments: Value,
    /// The run's project. A guard is not told it.
    #[serde(skip)]
    pub project: String,
    /// The agent's trust in the run's domain. A guard is not told it.
    #[serde(skip)]
    pub trust: f64,
}

pub(super) fn uid(kind: &str, id: &str) -> EntityUid {
    EntityUid::from_type_name_and_id(kind.parse().expect("the type's name is valid"), EntityId::new(id))
}

impl Proposal {
    /// Where none of what is `wanted` differs from one call to the next, drops all that does, and says so.
    pub(super) fn forget_call_unless_read(&mut self, wanted: [bool; CONTEXT.len()]) -> bool {
        let is_of_call = |name: &str| matches!(name, "correlation" | "arguments" | "decimals");
        let is_read = CONTEXT.into_iter().zip(wanted).any(|(name, is_wanted)| is_wanted && is_of_call(name));
        if !is_read {
            (self.correlation, self.arguments) = Default::default();
        }
        !is_read
    }

    /// Built value by value, and never through Cedar's JSON, in which an argument could name an entity.
    pub(super) fn context(&self, wanted: [bool; CONTEXT.len()]) -> Option<Context> {
        let texts = [
            &self.actor,
            &self.agent,
            &self.version,
            &self.risk_tier,
            &self.action,
            &self.tool,
            &self.operation,
            &self.class,
            &self.workflow,
            &self.task,
            &self.project,
            &self.correlation,
        ];
        let value = |at: usize| match texts.get(at) {
            Some(text) => Some(Expression::new_string(text.to_string())),
            None if CONTEXT[at] == "trust" => Some(decimal(&format!("{:.4}", self.trust))),
            None => convert(&self.arguments, CONTEXT[at] == "decimals"),
        };
        let fields = (0..CONTEXT.len()).filter(|at| wanted[*at]);
        Context::from_pairs(fields.filter_map(|at| Some((CONTEXT[at].to_owned(), value(at)?)))).ok()
    }
}

/// Cedar has integers and four-place decimals, which do not compare. With `all_decimal`, every
/// number is a decimal, and so is text that spells one. A number that fits neither stays text,
/// so that comparing it is an error, which escalates.
fn convert(value: &Value, all_decimal: bool) -> Option<Expression> {
    Some(match value {
        Value::Null => return None,
        Value::Bool(truth) => Expression::new_bool(*truth),
        Value::Number(number) => match number.as_i64().filter(|_| !all_decimal) {
            Some(integer) => Expression::new_long(integer),
            None => decimal(&number.to_string()),
        },
        Value::String(text) if all_decimal => decimal(text),
        Value::String(text) => Expression::new_string(text.clone()),
        Value::Array(items) => Expression::new_set(items.iter().filter_map(|item| convert(item, all_decimal))),
        Value::Object(fields) => Expression::new_record(
            fields.iter().filter_map(|(name, field)| Some((name.clone(), convert(field, all_decimal)?))),
        )
        .ok()?,
    })
}

fn decimal(text: &str) -> Expression {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, "0"));
    let has_digits = |digits: &str, most: usize| {
        (1..=most).contains(&digits.len()) && digits.bytes().all(|byte| byte.is_ascii_digit())
    };
    match has_digits(whole.trim_prefix('-'), 14) && has_digits(fraction, 4) {
        true => Expression::new_decimal(format!("{whole}.{fraction}")),
        false => Expression::new_string(text.into()),
    }
}
