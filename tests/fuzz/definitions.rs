//! No text makes the reader of definitions panic, and what it accepts survives being built into a component.

use std::collections::BTreeMap;

use remit_definition::load::load_text;
use remit_definition::{Agent, Catalog, Diagnostic, Loaded, Purpose, diff, load, wit};

use super::*;

const FULL: &str = "---
name: Buyer
description: Use when: a delivery is late
agent: buyer
user-invocable: yes
agents: []
tools: Read, Edit, memory-recall, Agent(x, y), mcp__erp__get
disallowedTools: [Bash]
version: 1.10
tool_permissions:
  - &entry { tool_id: erp, operation_scope: [getOrder, 2fa], rate_limits: ['1,000 calls/min', 5 per day per run] }
  - { tool_id: crm, operation_scope: put, side_effect_class: external-write, approval_tier: hitl }
authority: { can_execute: true, can_delegate: true, escalation_path: ada }
memory_profile: { semantic_memory_access: read only what is needed, recall_scope: agent }
prompt_policy: { placeholders: [city], disabled_duties: [2, Never guess] }
contracts:
  output_fields: { total: number, 'lines?': 'string[]', kind: [a, b] }
  accepted_inputs_schema: { $ref: '#/$defs/a', $defs: { a: { pattern: '^a+$' } } }
runtime_policy: { retry_policy: 3 retries, fallback_policy: 'route:large', token_budget: 20_000 }
---
## Soul
You are careful.
## Duties
- Order parts in {{city}}.
- Check
  the price.
- **Never guess**.
## Workflow
1. Check the price.
```
## Duties
```
";

fn from_text(name: &str, text: &str) -> Loaded {
    load_text(name, text, &BTreeMap::new(), &Catalog::default())
}

/// Says whether `loaded` was accepted.
fn is_sound(loaded: &Loaded) -> bool {
    assert_eq!(loaded.agent.is_none(), loaded.diagnostics.iter().any(Diagnostic::is_error), "{loaded:?}");
    assert!(loaded.diagnostics.iter().filter_map(|found| found.at).all(|at| at.line > 0 && at.column > 0));
    let Some(agent) = &loaded.agent else { return false };
    let embedded = serde_json::from_str(&serde_json::to_string(agent.manifest()).unwrap()).unwrap();
    let again = Agent::resolve(embedded, &mut Vec::new()).unwrap_or_else(|| panic!("{}", loaded.text));
    assert_eq!((again.grants(), wit::world(&again)), (agent.grants(), wit::world(agent)), "{}", loaded.text);
    assert_eq!(diff(agent, &again), [], "{}", loaded.text);
    true
}

#[test]
fn damaged_text_is_read_or_refused_and_line_endings_never_matter() {
    let seeds = [
        ("a.agent.md", FULL.to_owned()),
        ("a.agent.md", source("host/service/src/registry/seeds/triage.agent.md")),
        ("a.agent.yaml", source("example-agents/procurement/scout/scout.agent.yaml")),
        ("a.workflow.yaml", source("example-agents/procurement/reorder.workflow.yaml")),
    ];
    assert!(is_sound(&from_text("a.agent.md", FULL)));
    let folder = tempfile::tempdir().unwrap();
    trials(200, |dice| {
        let (name, text) = dice.pick(&seeds);
        let (path, text) = (folder.path().join(name), dice.damaged_text(&text).replace('\r', ""));
        std::fs::write(&path, format!("\u{feff}{}", text.replace('\n', "\r\n"))).unwrap();
        let (plain, saved) = (from_text(name, &text), load(&path, &Catalog::default(), Purpose::Build).unwrap());
        assert_eq!(plain.agent.as_ref().map(Agent::manifest), saved.agent.as_ref().map(Agent::manifest), "{text}");
        is_sound(&load(&path, &Catalog::default(), Purpose::Lint).unwrap());
        is_sound(&plain)
    });
}

#[test]
fn any_value_under_any_key_is_read_or_refused() {
    let written = serde_json::to_value(from_text("a.agent.md", FULL).agent.unwrap().definition()).unwrap();
    trials(200, |dice| is_sound(&from_text("a.agent.yaml", &dice.altered(&written).to_string())));
}

#[test]
fn prose_never_grants_a_write_or_more_than_five_retries() {
    let words = [
        "read ", "write ", "no ", "never ", "only ", "fail ", "open ", "retry ", "retries ", "3 ", "60 ", "per ", "/",
        "min ", "run ", "block ", "route:", "allow ",
    ];
    trials(300, |dice| {
        let (text, mut definition) =
            (dice.phrase(4, &words), json!({ "tool_permissions": ["memory-recall", "memory-propose"] }));
        match dice.below(4) {
            0 => definition["memory_profile"]["semantic_memory_access"] = json!(text),
            1 => definition["runtime_policy"]["retry_policy"] = json!(text),
            2 => definition["runtime_policy"]["fallback_policy"] = json!(text),
            _ => {
                definition["tool_permissions"][0] =
                    json!({ "tool_id": "a", "operation_scope": "b", "rate_limits": text })
            }
        }
        let loaded = from_text("a.agent.yaml", &definition.to_string());
        if let Some(agent) = &loaded.agent {
            let is_word = ["write", "readwrite"].contains(&&*text.replace(|c: char| !c.is_alphanumeric(), ""));
            assert!(
                agent.retries() <= 5 && (is_word || agent.imports().all(|import| !import.ends_with("/propose"))),
                "{text}"
            );
        }
        is_sound(&loaded)
    });
}

#[test]
fn a_prompt_changes_only_at_its_placeholders_and_values_stay_text() {
    let agent = from_text("a.agent.md", FULL).agent.unwrap();
    rounds(1000, |dice| {
        let between = dice.several(4, |dice| dice.phrase(4, &["{{other}}", "{{", "}}", "}", "x city "]) + ".");
        let value = dice.phrase(4, &["{{city}}", "$1", "Oslo"]);
        let text = between.join(dice.pick(&["{{city}}", "{{ city }}"]));
        assert_eq!(agent.manifest().fill(&text, &json!({ "city": value })), Ok(between.join(&value)), "{text}");
    });
}

#[test]
fn an_expression_that_is_accepted_reads_no_step_that_is_still_to_come() {
    let tokens = [
        "input ",
        "steps.first ",
        "1 ",
        "'a' ",
        "+ ",
        "* ",
        "~ ",
        "not ",
        "if ",
        "else ",
        "| length ",
        "( ",
        ") ",
        "[ ",
        "] ",
        ".x ",
        "== ",
        "}}{% if 1 %}{{ ",
        "}}{% endif %}{{ ",
    ];
    trials(300, |dice| {
        let (expression, is_early) = (dice.phrase(4, &tokens), dice.one_in(4));
        let text = format!("{}{{{{ {expression} }}}}", if is_early { "{{ steps.last }}" } else { "" });
        let steps =
            [("first", "?"), ("second", &text), ("last", "?")].map(|(id, text)| json!({ "id": id, "approval": text }));
        let is_accepted = is_sound(&from_text("a.workflow.yaml", &json!({ "steps": steps }).to_string()));
        assert!(!(is_accepted && is_early), "{text}");
        is_accepted
    });
}
