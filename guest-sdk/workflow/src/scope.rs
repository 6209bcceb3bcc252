//! What expressions can read, and their evaluation. A value is never itself read as Jinja.

use std::collections::BTreeMap;

use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior, context};
use serde_json::Value;

pub struct Scope {
    environment: Environment<'static>,
    request: [minijinja::Value; 2],
    steps: BTreeMap<String, minijinja::Value>,
}

/// The expression that is the whole of `text`, if one is.
fn whole(text: &str) -> Option<&str> {
    text.trim().strip_circumfix("{{", "}}").filter(|inner| !inner.contains("{{"))
}

/// Jinja puts null below every number, so a missing amount would be under any limit. This is the same
/// expression, with each side of an ordering multiplied by one, which fails for null.
fn refusing_null(source: &str) -> String {
    let (mut guarded, mut quote, mut chars) = (String::new(), None, source.chars().peekable());
    while let Some(c) = chars.next() {
        match (c, quote) {
            ('<' | '>', None) => guarded += &format!(" * 1 {c}{} 1 * ", chars.next_if_eq(&'=').map_or_default(|_| "=")),
            ('\\', Some(_)) => guarded.extend([Some(c), chars.next()].into_iter().flatten()),
            ('"' | '\'', _) if quote.is_none_or(|open| open == c) => {
                (quote, ()) = (quote.xor(Some(c)), guarded.push(c))
            }
            _ => guarded.push(c),
        }
    }
    guarded
}

impl Scope {
    pub fn new(input: &str, context: &str) -> Self {
        let mut environment = Environment::new();
        environment.set_undefined_behavior(UndefinedBehavior::Strict);
        let read = |json| Serde(serde_json::from_str::<Value>(json).expect("the host has checked it")).into();
        Self { environment, request: [input, context].map(read), steps: BTreeMap::new() }
    }

    pub fn has(&self, step: &str) -> bool {
        self.steps.contains_key(step)
    }

    pub fn set(&mut self, step: String, result: &Value) {
        self.steps.insert(step, Serde(result).into());
    }

    /// An expression alone keeps its type, and anything else is text.
    pub fn evaluate(&self, text: &str) -> Result<minijinja::Value, String> {
        let [input, context] = self.request.clone();
        let names = context! { input, context, steps => minijinja::Value::from_object(self.steps.clone()) };
        let evaluate = |source: &str| self.environment.compile_expression(source)?.eval(names.clone());
        let value = match whole(text) {
            Some(source) => evaluate(source),
            None => self.environment.render_str(text, names.clone()).map(Into::into),
        };
        if value.is_ok()
            && whole(text)
                .is_some_and(|source| source.contains(['<', '>']) && evaluate(&refusing_null(source)).is_err())
        {
            return Err(format!("null is compared in {:.200}", text.trim()));
        }
        match value {
            Ok(value) if value.is_undefined() => Err(format!("{} is undefined", text.trim())),
            Ok(value) => Ok(value),
            Err(error) => Err(format!(
                "{} in {:.200}",
                error.detail().map_or(error.kind().to_string(), String::from),
                text.trim()
            )),
        }
    }

    /// `template`, with each text within it evaluated.
    pub fn fill(&self, template: &Value) -> Result<Value, String> {
        match template {
            Value::String(text) if !text.contains("{{") && !text.contains("{%") => Ok(template.clone()),
            Value::String(text) => serde_json::to_value(self.evaluate(text)?).map_err(|error| error.to_string()),
            Value::Array(items) => items.iter().map(|item| self.fill(item)).collect(),
            Value::Object(fields) => fields.iter().map(|(key, field)| Ok((key.clone(), self.fill(field)?))).collect(),
            other => Ok(other.clone()),
        }
    }
}
