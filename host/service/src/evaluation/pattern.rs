//! Compares a value with what a case says of it, and finds the first difference.

use std::fmt::Display;

use anyhow::{Result, anyhow, bail, ensure};
use remit_definition::{Contract, count_patterns};
use serde_json::Value;

/// Each may take milliseconds to compile.
const MAX_EXPRESSIONS: usize = 500;
/// The most characters of a value that a difference shows.
const SHOWN: usize = 160;
/// How much of what two texts share is shown before the place where they part.
const LEAD: usize = 40;

/// Whether `name`, an import or its package, means `import`.
pub(super) fn covers(name: &str, import: &str) -> bool {
    import.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// The name and the operand of `{ $name: operand }`.
fn operator(pattern: &Value) -> Option<(&str, &Value)> {
    let (key, operand) = pattern.as_object().filter(|entries| entries.len() == 1)?.iter().next()?;
    Some((key.strip_prefix('$')?, operand))
}

/// Counts the operators, and refuses one that could never match. A schema is compiled each time that it
/// is compared, so it is allowed only where that happens once. `expressions` counts the regular ones in schemas.
pub(super) fn check(pattern: &Value, is_compared_once: bool, expressions: &mut usize) -> Result<usize> {
    let inner = |part| check(part, is_compared_once, expressions);
    match (operator(pattern), pattern) {
        (Some(("exactly", _)), _) => Ok(1),
        (Some(("contains", part)), _) => Ok(1 + check(part, false, expressions)?),
        (Some(("schema", schema)), _) => {
            ensure!(is_compared_once, "`$schema` cannot be inside `with` or `$contains`");
            *expressions += count_patterns(schema);
            ensure!(*expressions <= MAX_EXPRESSIONS, "a suite's schemas have at most {MAX_EXPRESSIONS} patterns");
            Contract::new(schema).map(|_| 1).map_err(|cause| anyhow!("`$schema` is {cause}"))
        }
        (Some((other, _)), _) => bail!("`${other:.100}` is none of `$contains`, `$exactly` and `$schema`"),
        (None, Value::Array(items)) => items.iter().map(inner).sum(),
        (None, Value::Object(entries)) => entries.values().map(inner).sum(),
        (None, _) => Ok(0),
    }
}

/// Where a value departs from a pattern. It is put into words only when it is shown.
pub(super) struct Difference<'a> {
    /// From the inside out.
    path: Vec<String>,
    expected: Option<&'a Value>,
    found: Option<&'a Value>,
}

/// Unless it is `exact`, an object need only have the keys of `pattern`, and operators apply.
pub(super) fn difference<'a>(pattern: &'a Value, value: &'a Value, exact: bool) -> Option<Difference<'a>> {
    let part = |step: &dyn Fn() -> String, expected: Option<&'a Value>, found: Option<&'a Value>| {
        let mut inner = match expected.zip(found) {
            Some((pattern, value)) => difference(pattern, value, exact)?,
            None => Difference { path: Vec::new(), expected, found },
        };
        inner.path.push(step());
        Some(inner)
    };
    let matches = match (operator(pattern).filter(|_| !exact), pattern, value) {
        (Some(("exactly", whole)), ..) => return difference(whole, value, true),
        (Some(("contains", Value::String(piece))), _, Value::String(text)) => text.contains(piece),
        (Some(("contains", one)), _, Value::Array(items)) => {
            items.iter().any(|item| difference(one, item, false).is_none())
        }
        (Some(("schema", schema)), ..) => Contract::new(schema).is_ok_and(|contract| contract.check(value).is_ok()),
        (Some(_), ..) => false,
        (None, Value::Object(expected), Value::Object(found)) => {
            let extra = found.keys().filter(|key| exact && !expected.contains_key(*key));
            let mut keys = expected.keys().chain(extra);
            return keys.find_map(|key| part(&|| format!(".{key:.SHOWN$}"), expected.get(key), found.get(key)));
        }
        (None, Value::Array(expected), Value::Array(found)) => {
            let mut places = 0..expected.len().max(found.len());
            return places.find_map(|at| part(&|| format!("[{at}]"), expected.get(at), found.get(at)));
        }
        (None, Value::Number(left), Value::Number(right)) if left.is_f64() || right.is_f64() => {
            left.as_f64() == right.as_f64()
        }
        (None, ..) => pattern == value,
    };
    (!matches).then_some(Difference { path: Vec::new(), expected: Some(pattern), found: Some(value) })
}

/// A value as JSON, cut short where it is long.
pub(super) fn shown(value: &Value) -> String {
    let json = value.to_string();
    if json.chars().nth(SHOWN).is_some() { format!("{json:.SHOWN$}…") } else { json }
}

impl Display for Difference<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.path.iter().rev().try_for_each(|step| f.write_str(step))?;
        let (expected, found) = match (self.expected, self.found) {
            (Some(Value::String(expected)), Some(Value::String(found))) => {
                let shared = expected.chars().zip(found.chars()).take_while(|(left, right)| left == right).count();
                let skipped = shared.saturating_sub(LEAD);
                let rest = |text: &str| {
                    let rest: String =
                        (skipped > 0).then_some('…').into_iter().chain(text.chars().skip(skipped)).collect();
                    shown(&rest.into())
                };
                (rest(expected), rest(found))
            }
            sides => <[_; 2]>::from(sides).map(|side| side.map_or("nothing".into(), shown)).into(),
        };
        write!(f, ": expected {expected}, got {found}")
    }
}
