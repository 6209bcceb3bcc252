//! The conventions of well-formed `.agent.md` files, which `check --strict` holds them to.

use crate::diagnostic::{Diagnostic, Position};
use crate::markdown::{items, section};
use crate::names::fold;
use crate::yaml::Node;

const MAX_SOUL_SENTENCES: usize = 5;
const MAX_REPEATS_SHOWN: usize = 20;

/// `text` is the whole file, and `body` the end of it below the frontmatter `root`.
pub(crate) fn check(root: &Node, text: &str, body: &str, found: &mut Vec<Diagnostic>) {
    let mut lint = |offset: Option<usize>, message: String, help: &str| {
        let line = offset.map_or(1, |offset| text[..text.len() - body.len() + offset].lines().count().max(1));
        found.push(Diagnostic::error(message).help(help).at(Position { line, column: 1 }));
    };
    for keys in [&["description"][..], &["user-invocable"], &["agents"], &["name"], &["agent", "agent_id"]] {
        if keys.iter().all(|key| root.find(key).is_none()) {
            lint(None, format!("the frontmatter has no `{}`", keys[0]), "add it; an empty list is `[]`");
        }
    }
    let [soul, duties, workflow] = ["Soul", "Duties", "Workflow"].map(|title| {
        let range = section(body, title);
        if range.is_none() {
            lint(None, format!("there is no `## {title}` section"), "an agent has a Soul, Duties and a Workflow");
        }
        range
    });
    if let Some(range) = soul {
        let (at, soul) = (Some(range.start), body[range].trim());
        if !soul.starts_with("You") {
            lint(at, "the Soul is not in the second person".into(), "start it with `You are`");
        }
        let sentences =
            soul.split_whitespace().filter(|word| word.trim_end_matches('*').ends_with(['.', '!', '?'])).count();
        if sentences > MAX_SOUL_SENTENCES {
            lint(at, format!("the Soul has {sentences} sentences"), "keep to five; the rest is Duties or Workflow");
        }
    }
    let (listed, steps) = (items(body, "Duties"), items(body, "Workflow"));
    if let Some(range) = duties.filter(|_| listed.is_empty() || listed.iter().any(|duty| duty.is_numbered)) {
        lint(Some(range.start), "the Duties are not an unordered list".into(), "start each with `- `");
    }
    if let Some(range) = workflow {
        if !steps.iter().any(|step| step.is_numbered) {
            lint(Some(range.start), "the Workflow has no numbered steps".into(), "start each with `1. `");
        }
        let opening = body[range.clone()].trim_start().split("\n\n").next().unwrap_or_default();
        if !(opening.contains("Before executing") && opening.contains(".tailoring.md")) {
            let help = "begin with: Before executing, read NAME.tailoring.md for any project-specific clarifications or overrides.";
            lint(Some(range.start), "the Workflow does not begin with its preflight sentence".into(), help);
        }
    }
    let plain = |text: &str| fold(&text.replace(['*', '.'], ""));
    let duty_texts: std::collections::HashSet<_> = listed.iter().map(|duty| plain(duty.text)).collect();
    for step in steps.iter().filter(|step| duty_texts.contains(&plain(step.text))).take(MAX_REPEATS_SHOWN) {
        lint(Some(step.range.start + 1), "this is both a duty and a step".into(), "keep it in one of the two");
    }
}
