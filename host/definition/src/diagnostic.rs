//! What is wrong with a definition, where, and what to do about it.

use serde::Serialize;

use crate::names::fold;

/// How much a diagnostic matters.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// The definition cannot be used.
    Error,
    /// The definition can be used, but may not mean what its author wanted.
    Warning,
    /// How something was read.
    Note,
}

/// A place in a file, counted from 1.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Position {
    /// The line.
    pub line: usize,
    /// The character in that line.
    pub column: usize,
}

/// One finding about a definition.
#[derive(Debug, Clone, Serialize)]
pub struct Diagnostic {
    /// How much it matters.
    pub severity: Severity,
    /// The cause.
    pub message: String,
    /// The remedy.
    pub help: Option<String>,
    /// Where it is, when that is known.
    #[serde(flatten)]
    pub at: Option<Position>,
    /// The key that it concerns, as `section/index/key`, by which the loader finds `at`.
    #[serde(skip)]
    pub(crate) key: String,
}

impl Diagnostic {
    fn new(severity: Severity, message: String) -> Self {
        Self { severity, message, help: None, at: None, key: String::new() }
    }

    /// A fault that stops the definition from loading.
    pub fn error(message: impl Into<String>) -> Self {
        Self::new(Severity::Error, message.into())
    }

    /// Something that is likely a mistake, and does not stop the definition from loading.
    pub fn warning(message: impl Into<String>) -> Self {
        Self::new(Severity::Warning, message.into())
    }

    pub(crate) fn note(message: impl Into<String>) -> Self {
        Self::new(Severity::Note, message.into())
    }

    /// The same, with a remedy.
    pub fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    pub(crate) fn key(self, key: impl Into<String>) -> Self {
        Self { key: key.into(), ..self }
    }

    /// Gives the diagnostic a position, unless it has a more exact one already.
    pub(crate) fn at(self, at: Position) -> Self {
        Self { at: self.at.or(Some(at)), ..self }
    }

    /// Whether this stops the definition from being used.
    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}

impl std::fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Diagnostic {}

/// The candidate that `word` is most likely a misspelling of.
pub fn suggestion<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    /// Comparing two words takes the product of their lengths.
    const LONGEST: usize = 300;
    let word = fold(word);
    candidates
        .into_iter()
        .filter(|candidate| word.len() <= 2 * candidate.len() && candidate.len() <= LONGEST)
        .map(|candidate| (strsim::osa_distance(&word, &fold(candidate)), candidate))
        .filter(|(distance, _)| *distance <= word.len().div_ceil(4))
        .min()
        .map(|(_, candidate)| candidate)
}

/// Names joined for a message: `` `a`, `b` ``.
pub(crate) fn quoted<T: std::fmt::Display>(names: impl IntoIterator<Item = T>) -> String {
    names.into_iter().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ")
}
