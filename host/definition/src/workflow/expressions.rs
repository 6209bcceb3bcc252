//! Checks a workflow's Jinja without evaluating it: its syntax, and that it reads only what is there by then.

use std::collections::BTreeSet;

use minijinja::Environment;
use minijinja::machinery::{Token, tokenize};
use serde_json::Value;

use super::Step;
use crate::diagnostic::{Diagnostic, suggestion};

/// A longer chain of operators would be too deep to compile safely.
const MAX_TAG_TOKENS: usize = 200;
const MAX_TOKENS: usize = 2000;
const NAMES: [&str; 6] = ["input", "context", "steps", "range", "dict", "namespace"];

/// What is wrong with each key of `step`, which begins once the steps `over` are.
pub(super) fn of_step(step: &mut Step, over: &BTreeSet<String>) -> Vec<(&'static str, Diagnostic)> {
    if let Some(bare) = step.condition.as_mut().filter(|text| !text.trim_start().starts_with("{{")) {
        *bare = format!("{{{{ {bare} }}}}");
    }
    let texts = [("if", &step.condition), ("model", &step.model), ("approval", &step.approval)];
    let values = texts.map(|(key, text)| (key, text.clone().map(Value::from))).into_iter();
    let values = values.chain([("with", step.with.clone())]);
    let is_whole = |text: &String| text.trim_end().ends_with("}}") && text.matches("{{").count() == 1;
    let mixed =
        Diagnostic::error("this would be text, which is always true").help("write one expression, with no braces");
    let mixed = step.condition.as_ref().filter(|text| !is_whole(text)).map(|_| ("if", mixed));
    mixed.into_iter().chain(values.filter_map(|(key, value)| Some((key, check(&value?, over).err()?)))).collect()
}

/// Checks each text within `value`.
pub(super) fn check(value: &Value, over: &BTreeSet<String>) -> Result<(), Diagnostic> {
    match value {
        Value::String(text) => check_text(text, over),
        Value::Array(items) => items.iter().try_for_each(|item| check(item, over)),
        Value::Object(fields) if fields.keys().any(|key| key.starts_with('{')) => {
            Err(Diagnostic::error("YAML reads a bare `{{` as a table").help("put the expression in quotes"))
        }
        Value::Object(fields) => fields.values().try_for_each(|field| check(field, over)),
        _ => Ok(()),
    }
}

fn check_text(text: &str, over: &BTreeSet<String>) -> Result<(), Diagnostic> {
    let malformed = |error: minijinja::Error| {
        Diagnostic::error(format!("this is not valid Jinja: {}", error.detail().unwrap_or("it cannot be read")))
    };
    let mut opened = 0;
    for (count, token) in tokenize(text, false, Default::default()).enumerate() {
        if matches!(token.map_err(malformed)?.0, Token::VariableStart | Token::BlockStart) {
            opened = count;
        }
        if count > MAX_TOKENS || count - opened > MAX_TAG_TOKENS {
            let limit = format!("an expression has at most {MAX_TAG_TOKENS} tokens, and a text {MAX_TOKENS}");
            return Err(Diagnostic::error(limit).help("leave this much logic to an agent"));
        }
    }
    let environment = Environment::empty();
    let paths = environment.template_from_str(text).map_err(malformed)?.undeclared_variables(true);
    for path in BTreeSet::from_iter(paths) {
        let (name, step) = (path.split('.').next().unwrap_or_default(), path.split('.').nth(1));
        if !NAMES.contains(&name) {
            return Err(
                Diagnostic::error(format!("there is no `{name}`")).help("read `input`, `context` or `steps.ID`")
            );
        }
        if let Some(step) = step.filter(|step| name == "steps" && !over.contains(*step)) {
            let nearest = suggestion(step, over.iter().map(String::as_str));
            let help = nearest.map_or("add it to `needs`".into(), |nearest| format!("did you mean `{nearest}`?"));
            return Err(Diagnostic::error(format!("`{step}` is no step that is over by then")).help(help));
        }
    }
    Ok(())
}
