//! What expressions can read, and their evaluation. A value is never itself read as Jinja.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::ops::Range;

use minijinja::machinery::{Token, tokenize};
use minijinja::value::{Rest, Serde, ValueKind, ValueOrKwargs};
use minijinja::{Environment, Error, ErrorKind, State, UndefinedBehavior, context, filters};
use serde_json::Value;

const UNLIKE: &str = "only two numbers or two texts can be ordered";
const NO_BOOLEAN: &str = "no_boolean";

pub struct Scope {
    environment: Environment<'static>,
    request: [minijinja::Value; 2],
    steps: BTreeMap<String, minijinja::Value>,
}

/// The expression that is the whole of `text`, if one is.
fn whole(text: &str) -> Option<&str> {
    text.trim().strip_circumfix("{{", "}}").filter(|inner| !inner.contains("{{"))
}

/// Where each `<`, `<=`, `>` and `>=` of the expressions in `text` is, and where the operand after it ends.
fn orderings(text: &str) -> Vec<(Range<usize>, usize)> {
    use Token::*;
    let (mut found, mut open, mut depth, mut is_name, mut end) = (Vec::new(), Vec::new(), 0, false, 0);
    for (token, span) in tokenize(text, false, Default::default()).map_while(Result::ok) {
        let at = span.start_offset as usize..span.end_offset as usize;
        let closes = matches!(token, ParenClose | BracketClose | BraceClose);
        let is_keyword = !is_name && matches!(token, Ident("and" | "or" | "not" | "in" | "if" | "else"));
        let is_break = matches!(token, Lt | Lte | Gt | Gte | Eq | Ne | Comma | Colon | VariableEnd | BlockEnd);
        if let Some((operator, _)) = open.pop_if(|(_, level)| *level == depth && (closes || is_keyword || is_break)) {
            found.push((operator, end));
        }
        (is_name, end) = (matches!(token, Dot), at.end);
        match token {
            Lt | Lte | Gt | Gte => open.push((at, depth)),
            ParenOpen | BracketOpen | BraceOpen => depth += 1,
            _ => depth -= i32::from(closes),
        }
    }
    found
}

/// Has the tests that order, and the filters that make a number, refuse what the operators do.
fn refuse_unlike(environment: &mut Environment<'_>) {
    type Holds = fn(Ordering) -> bool;
    let tests: [(&str, Holds); 4] = [
        ("lt lessthan <", Ordering::is_lt),
        ("le <=", Ordering::is_le),
        ("gt greaterthan >", Ordering::is_gt),
        ("ge >=", Ordering::is_ge),
    ];
    for (name, holds) in tests.into_iter().flat_map(|(names, holds)| names.split(' ').map(move |name| (name, holds))) {
        environment.add_test(name, move |left: &minijinja::Value, right: &minijinja::Value| {
            match (left.kind(), right.kind()) {
                (ValueKind::Number, ValueKind::Number) | (ValueKind::String, ValueKind::String) => {
                    Ok(holds(left.cmp(right)))
                }
                _ => Err(Error::new(ErrorKind::InvalidOperation, UNLIKE)),
            }
        });
    }
    environment.add_filter(NO_BOOLEAN, |value: minijinja::Value| match value.kind() {
        ValueKind::Bool => Err(Error::new(ErrorKind::InvalidOperation, UNLIKE)),
        _ => Ok(value),
    });
    let numbers = [
        ("int", minijinja::Value::from_function(filters::int)),
        ("float", minijinja::Value::from_function(filters::float)),
    ];
    for (name, number) in numbers {
        environment.add_filter(name, move |state: &mut State<'_, '_>, arguments: Rest<ValueOrKwargs>| {
            match &Vec::from_iter(arguments.0.into_iter().map(minijinja::Value::from))[..] {
                [alone] if alone.is_none() => Err(Error::new(ErrorKind::InvalidOperation, "a number is missing")),
                [first, ..] if first.kind() == ValueKind::Bool => {
                    Err(Error::new(ErrorKind::InvalidOperation, format!("{first} is not a number")))
                }
                arguments => number.call(state, arguments),
            }
        });
    }
}

impl Scope {
    pub fn new(input: &str, context: &str) -> Self {
        let mut environment = Environment::new();
        environment.set_undefined_behavior(UndefinedBehavior::Strict);
        refuse_unlike(&mut environment);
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
        let evaluate = |text: &str| match whole(text) {
            Some(source) => self.environment.compile_expression(source)?.eval(names.clone()),
            None => self.environment.render_str(text, names.clone()).map(Into::into),
        };
        // Jinja orders null below every number and text above, so a missing or quoted amount would pass a limit.
        // Adding nothing to both sides changes no result, and fails unless both are of that kind.
        // It adds `false` as 0, so a filter refuses that.
        let is_sound = |(at, end): (Range<usize>, usize)| {
            let (left, operator, right, rest) =
                (&text[..at.start], &text[at.clone()], &text[at.end..end], &text[end..]);
            let probe = |none| format!("{left}|{NO_BOOLEAN} + {none} {operator} {none} + {right}|{NO_BOOLEAN} {rest}");
            ["0", "''"].iter().any(|none| evaluate(&probe(none)).is_ok())
        };
        let value = evaluate(text);
        if value.is_ok() && !orderings(text).into_iter().all(is_sound) {
            return Err(format!("{UNLIKE} in {:.200}", text.trim()));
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
