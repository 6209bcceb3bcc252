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

/// Where each `<`, `<=`, `>` and `>=` of the expressions in `text` is.
fn orderings(text: &str) -> impl Iterator<Item = Range<usize>> {
    let tokens = tokenize(text, false, Default::default()).map_while(Result::ok);
    let orderings = tokens.filter(|(token, _)| matches!(token, Token::Lt | Token::Lte | Token::Gt | Token::Gte));
    orderings.map(|(_, span)| span.start_offset as usize..span.end_offset as usize)
}

/// `text` with a filter on each operand of arithmetic or of an ordering, where Jinja would take `false` for 0.
fn refusing_booleans(text: &str) -> String {
    use Token::*;
    let (mut filtered, mut copied) = (std::string::String::new(), 0);
    // The depths of brackets at which an operator's right side has yet to end.
    let (mut open, mut depth) = (Vec::new(), 0);
    let (mut follows_operand, mut follows_dot, mut awaits_test) = (false, false, false);
    for (token, span) in tokenize(text, false, Default::default()).map_while(Result::ok) {
        let word = if let (Ident(word), false) = (&token, follows_dot) { *word } else { "" };
        let is_keyword = matches!(word, "and" | "or" | "not" | "in" | "if" | "elif" | "else" | "recursive");
        let is_operator =
            follows_operand && matches!(token, Lt | Lte | Gt | Gte | Plus | Minus | Mul | Div | FloorDiv | Mod | Pow);
        let closes = matches!(token, ParenClose | BracketClose | BraceClose);
        let parts = matches!(token, Eq | Ne | Comma | Colon | Tilde | VariableEnd | BlockEnd);
        let ends_operand = is_operator || is_keyword || closes || parts;
        if open.pop_if(|level| *level == depth && ends_operand).is_some() || is_operator {
            filtered += &format!("|{NO_BOOLEAN} ");
        }
        filtered += &text[copied..span.end_offset as usize];
        copied = span.end_offset as usize;

        open.extend(is_operator.then_some(depth));
        depth += i32::from(matches!(token, ParenOpen | BracketOpen | BraceOpen)) - i32::from(closes);
        let is_value = matches!(token, Ident(_) | Str(_) | String(_) | Int(_) | Int128(_) | Float(_));
        follows_operand = closes || is_value && !is_keyword && !awaits_test;
        (follows_dot, awaits_test) = (matches!(token, Dot), word == "is" || awaits_test && word == "not");
    }
    filtered + &text[copied..]
}

fn not_a_number(value: &minijinja::Value) -> Error {
    Error::new(ErrorKind::InvalidOperation, format!("{value} is not a number"))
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
        ValueKind::Bool => Err(not_a_number(&value)),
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
                [first, ..] if first.kind() == ValueKind::Bool => Err(not_a_number(first)),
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
        let is_sound = |at: Range<usize>| {
            let (left, operator, right) = (&text[..at.start], &text[at.clone()], &text[at.end..]);
            ["0", "''"].iter().any(|none| evaluate(&format!("{left} + {none} {operator} {none} + {right}")).is_ok())
        };
        let value = evaluate(&refusing_booleans(text));
        if value.is_ok() && !orderings(text).all(is_sound) {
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
