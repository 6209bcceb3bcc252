//! What an `a2a_profile` must not contradict, which data it lets a task reach, and what it redacts.

use serde_json::Value;

use crate::diagnostic::{Diagnostic, quoted};
use crate::grants::Grant;
use crate::names::{fold, is_identifier};
use crate::spec::{A2aProfile, Definition, Pattern, Redaction};

const MAX_ITEMS: usize = 100;
const MAX_PATTERNS: usize = 32;
const REDACTED: &str = "[redacted]";
/// The kinds of import that reach data.
const SCOPED: [&str; 3] = ["tool:", "memory:", "files:"];
/// These hold only what the peer's own tasks have put there.
const SCRATCH: [&str; 2] = ["files:working/", "memory:working/"];

/// Whether a task with these `data_scopes` may call `import`.
pub fn is_in_scope(scopes: &[String], import: &str) -> bool {
    let starts = |start: &&str| import.starts_with(start);
    !SCOPED.iter().any(starts) || SCRATCH.iter().any(starts) || scopes.iter().any(|scope| covers(scope, import))
}

/// Whether `scope` is `*`, `import` itself, or its package.
pub(crate) fn covers(scope: &str, import: &str) -> bool {
    let package = import.split('/').next().unwrap_or(import);
    scope == "*" || scope.eq_ignore_ascii_case(import) || scope.eq_ignore_ascii_case(package)
}

pub(crate) fn check(definition: &Definition, grants: &[Grant], found: &mut Vec<Diagnostic>) {
    let written = definition.interop.a2a_profile.as_ref();
    let Some(profile) = written.filter(|profile| **profile != A2aProfile::default()) else { return };
    let mut say = |key: &str, said: Diagnostic| found.push(said.key(format!("interop/a2a_profile/{key}")));
    let lists = [
        ("endpoint_ids", &profile.endpoint_ids),
        ("accepted_task_types", &profile.accepted_task_types),
        ("contract_versions", &profile.contract_versions),
        ("trust_tiers", &profile.trust_tiers),
        ("allowed_peers", &profile.allowed_peers),
        ("data_scopes", &profile.data_scopes),
        ("redaction/fields", &profile.redaction.fields),
    ];
    if let Some((key, _)) = lists.iter().find(|(_, list)| list.len() > MAX_ITEMS) {
        return say(key, Diagnostic::error(format!("this lists more than {MAX_ITEMS}")));
    } else if profile.redaction.patterns.len() > MAX_PATTERNS {
        return say("redaction/patterns", Diagnostic::error(format!("this lists more than {MAX_PATTERNS}")));
    } else if profile.endpoint_ids.is_empty() {
        let error = Diagnostic::error("this profile opens no endpoint");
        return found.push(error.help("add `endpoint_ids: [NAME]`, or write `none`").key("interop/a2a_profile"));
    }
    if definition.user_invocable == Some(false) {
        let error = Diagnostic::error("an agent with `user-invocable: false` cannot take a peer's tasks");
        say("endpoint_ids", error.help("remove one of the two"));
    }
    for (key, names) in [lists[0], lists[2]] {
        for name in names.iter().filter(|name| !is_identifier(name)) {
            let error = Diagnostic::error(format!("`{name}` cannot be used in `{key}`"));
            say(key, error.help("use up to 128 letters, digits, dots, hyphens and underscores"));
        }
    }
    let supported = &definition.task_surface.supported_task_classes;
    for class in profile.accepted_task_types.iter().filter(|class| !supported.contains(class)) {
        let error = Diagnostic::error(format!("the task class `{class}` is not one that the agent supports"));
        say("accepted_task_types", error.help("add it to `task_surface.supported_task_classes`"));
    }
    if profile.accepted_task_types.is_empty() && !supported.is_empty() {
        let error = Diagnostic::error("this profile accepts none of the agent's classes of task");
        say("endpoint_ids", error.help(format!("list some of {} as `accepted_task_types`", quoted(supported))));
    }
    if profile.peer_answers_questions && definition.authority().escalation_path.is_empty() {
        let error = Diagnostic::error("an agent with no `escalation_path` asks no questions");
        say("peer_answers_questions", error.help("add `escalation_path: [caller]` under `authority`, or remove this"));
    }
    if profile.timeout_ms == Some(0) {
        say("timeout_ms", Diagnostic::error("with a limit of 0, no task could ever end well").help("use 1 or more"));
    }
    for pattern in &profile.redaction.patterns {
        let cause = match pattern.regex() {
            Ok(regex) if regex.is_match("") => "it matches empty text".to_owned(),
            Ok(_) => continue,
            Err(cause) => cause.to_string().lines().last().unwrap_or_default().replace("error: ", ""),
        };
        say("redaction/patterns", Diagnostic::error(format!("`{}` is not a usable pattern: {cause}", pattern.text)));
    }

    let imports = || grants.iter().map(|grant| grant.import.as_str());
    for scope in profile.data_scopes.iter().filter(|scope| *scope != "*") {
        // The imports of the agents that it delegates to are not known here.
        let may_be_a_childs = !definition.agents.is_empty() && SCOPED.iter().any(|kind| scope.starts_with(kind));
        if !may_be_a_childs && !imports().any(|import| covers(scope, import)) {
            let error = Diagnostic::error(format!("the scope `{scope}` is none of the agent's imports"));
            say("data_scopes", error.help("write an import, such as `tool:erp/get-order`, or its start, `tool:erp`"));
        }
    }
    let outside = quoted(imports().filter(|import| !is_in_scope(&profile.data_scopes, import)));
    if !outside.is_empty() {
        let denied = format!("outside `data_scopes`, and so denied to a peer's task: {outside}");
        let is_forgotten = profile.data_scopes.is_empty();
        say("endpoint_ids", if is_forgotten { Diagnostic::warning(denied) } else { Diagnostic::note(denied) });
    }
}

impl Redaction {
    /// Removes from `value` what a peer may not see.
    pub fn apply(&self, value: &mut Value) {
        if *self != Self::default() {
            self.walk(&Vec::from_iter(self.fields.iter().map(|field| fold(field))), value);
        }
    }

    fn walk(&self, fields: &[String], value: &mut Value) {
        match value {
            Value::Object(entries) => {
                entries.retain(|key, _| !fields.contains(&fold(key)) && !self.finds(key));
                entries.values_mut().for_each(|value| self.walk(fields, value));
            }
            Value::Array(items) => items.iter_mut().for_each(|value| self.walk(fields, value)),
            Value::Number(number) if self.finds(&number.to_string()) => *value = REDACTED.into(),
            Value::String(text) => self.blot(text),
            _ => {}
        }
    }

    fn regexes(&self) -> impl Iterator<Item = &regex::Regex> {
        self.patterns.iter().map(Pattern::regex).map(|regex| regex.expect("an agent's patterns have been checked"))
    }

    fn finds(&self, text: &str) -> bool {
        self.regexes().any(|regex| regex.is_match(text))
    }

    /// Finds every match before it replaces any, so that one cannot hide another that it overlaps.
    fn blot(&self, text: &mut String) {
        let mut matches = Vec::from_iter(self.regexes().flat_map(|regex| regex.find_iter(text)));
        matches.sort_by_key(regex::Match::start);
        let (mut blotted, mut done) = (String::new(), 0);
        for found in matches {
            if found.start() >= done {
                blotted.extend([&text[done..found.start()], REDACTED]);
            }
            done = done.max(found.end());
        }
        *text = blotted + &text[done..];
    }
}
