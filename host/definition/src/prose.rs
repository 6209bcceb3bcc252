//! Reads the enforced fields that may hold prose. Prose gets its narrowest reading.

use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;

use crate::diagnostic::Diagnostic;
use crate::names::fold;

pub(crate) const DEFAULT_RETRIES: u32 = 2;
pub(crate) const MAX_RETRIES: u32 = 5;
const PERIODS: [(&str, u64, &[&str]); 4] = [
    ("second", 1, &["s", "sec", "second"]),
    ("minute", 60, &["m", "min", "minute"]),
    ("hour", 3600, &["h", "hr", "hour"]),
    ("day", 86_400, &["d", "day"]),
];

/// Whose calls a rate limit counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RateScope {
    /// Those of all the agent's runs in the project.
    Agent,
    /// Those of one run.
    Run,
}

/// At most `calls` calls in any `period`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct RateLimit {
    /// How many calls.
    pub calls: u32,
    /// In how long.
    pub period: Duration,
    /// Whose calls.
    pub scope: RateScope,
}

impl RateLimit {
    /// Reads `60/min`, `5 calls per second` or `500 evaluations/min per workflow`.
    pub(crate) fn parse(text: &str) -> Result<Self, Diagnostic> {
        static FORM: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"^([0-9][0-9,_]*)(?: +[a-z -]*?)? *(?:/|per |an? ) *([a-z]+)(?: +per +(run|workflow|agent))?$")
                .expect("the pattern is valid")
        });
        let parse = |text: &str| {
            let parts = FORM.captures(text)?;
            let (_, seconds, _) = PERIODS.iter().find(|(.., spellings)| spellings.contains(&&parts[2]))?;
            Some(Self {
                calls: parts[1].replace([',', '_'], "").parse().ok()?,
                period: Duration::from_secs(*seconds),
                scope: match parts.get(3).map(|scope| scope.as_str()) {
                    Some("run" | "workflow") => RateScope::Run,
                    _ => RateScope::Agent,
                },
            })
        };
        parse(&text.to_lowercase()).ok_or_else(|| {
            Diagnostic::error(format!("`{text}` is not a rate limit"))
                .help("write calls per second, minute, hour or day, such as `60/min` or `500/hour per run`")
        })
    }

    /// Whether every sequence of calls that this limit permits is one that `other` permits too.
    pub(crate) fn implies(&self, other: &Self) -> bool {
        let windows = other.period.as_secs().div_ceil(self.period.as_secs());
        u64::from(self.calls) * windows <= u64::from(other.calls)
            && (self.scope == RateScope::Agent || other.scope == RateScope::Run)
    }
}

impl std::fmt::Display for RateLimit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let period = PERIODS.iter().find(|(_, seconds, _)| *seconds == self.period.as_secs());
        let scope = if self.scope == RateScope::Run { " per run" } else { "" };
        write!(f, "{}/{}{scope}", self.calls, period.map_or("period", |(name, ..)| name))
    }
}

/// What a field means, and a note for its author where that took interpreting.
pub(crate) type Reading<T> = Result<(T, Option<Diagnostic>), Diagnostic>;

fn narrowest<T>(value: T, meaning: &str) -> Reading<T> {
    let note = format!("this prose is kept as a description, and its narrowest reading applies: {meaning}");
    Ok((value, Some(Diagnostic::note(note))))
}

fn words(text: &str) -> Vec<String> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
}

fn mentions(words: &[String], any: &[&str]) -> bool {
    words.iter().any(|word| any.contains(&word.as_str()))
}

/// Whether a tier may be read, and whether writes to it may be proposed.
pub(crate) fn memory_access(text: &str) -> Reading<(bool, bool)> {
    let words = words(text);
    match words.concat().as_str() {
        "none" => Ok(((false, false), None)),
        "read" | "readonly" => Ok(((true, false), None)),
        "propose" => Ok(((false, true), None)),
        "write" | "readwrite" => Ok(((true, true), None)),
        _ if words.len() < 2 => {
            Err(Diagnostic::error(format!("unknown value `{text}`"))
                .help("use one of `none`, `read`, `propose`, `write`"))
        }
        _ if mentions(&words, &["read"]) && !mentions(&words, &["no", "none", "not", "never"]) => {
            narrowest((true, false), "`read`")
        }
        _ => narrowest((false, false), "`none`"),
    }
}

/// How often a call that is safe to repeat may be tried again.
pub(crate) fn retries(text: Option<&str>) -> Reading<u32> {
    let Some(text) = text else { return Ok((DEFAULT_RETRIES, None)) };
    let folded = fold(text);
    let count = folded.strip_suffix("retries").or(folded.strip_suffix("retry")).unwrap_or(&folded);
    match count.parse::<u64>() {
        Ok(count) if count <= MAX_RETRIES.into() => Ok((count as u32, None)),
        Ok(_) => {
            Err(Diagnostic::error(format!("`{text}` is too many retries")).help(format!("use 0 to {MAX_RETRIES}")))
        }
        Err(_) if matches!(count, "none" | "no" | "never") => Ok((0, None)),
        Err(_) => narrowest(0, "no retries"),
    }
}

/// The route in `route:NAME`.
pub(crate) fn fallback_route(text: &str) -> Option<&str> {
    text.split_once(':').filter(|(kind, _)| fold(kind) == "route").map(|(_, route)| route.trim())
}

/// Whether a fallback asks to go ahead when a check cannot be made.
pub(crate) fn fails_open(text: &str) -> Reading<bool> {
    const OPEN: [&str; 6] = ["allow", "approve", "permit", "proceed", "continue", "skip"];
    const NEGATION: [&str; 6] = ["never", "not", "no", "t", "than", "of"];
    let opens = |clause: &str| {
        let words = words(clause);
        (0..words.len()).any(|at| {
            let fails_open =
                words[at].starts_with("fail") && words[at..].iter().take(2).any(|word| word.ends_with("open"));
            (fails_open || OPEN.contains(&words[at].as_str())) && !mentions(&words[at.saturating_sub(1)..at], &NEGATION)
        })
    };
    match fold(text).as_str() {
        "none" | "block" | "deny" | "failclosed" => Ok((false, None)),
        "escalate" => narrowest(false, "the run is blocked"),
        _ if fallback_route(text).is_some() => Ok((false, None)),
        "open" => Ok((true, None)),
        _ if text.split([',', ';', '.']).any(opens) => Ok((true, None)),
        _ if words(text).len() < 2 => Err(Diagnostic::error(format!("unknown value `{text}`"))
            .help("write `block`, or `route:NAME` to try another model first")),
        _ => narrowest(false, "the run is blocked"),
    }
}
