//! Definitions mean what they say, however they are saved, and contradictions say where and why.

use remit_definition::{Agent, Budget, Catalog, Contract, Loaded, Purpose, Severity, json_schema, load};

use crate::support::*;

const BUYER: &str = "\
agent_id: buyer
description: Reorders parts when a delivery is late.
version: 1.10
authority: { can_execute: true, risk_tier: high }
tool_permissions:
  - { tool_id: erp, operation_scope: [get-order], side_effect_class: none }
  - { tool_id: erp, operation_scope: [place-order], side_effect_class: external-write, approval_tier: policy }
  - { tool_id: memory-recall }
memory_profile: { episodic_memory_access: read, recall_scope: agent }
files: { workspace: read }
runtime_policy: { token_budget: 20000, latency_budget_ms: 60000 }
";

fn read(name: &str, text: impl AsRef<[u8]>) -> Loaded {
    let home = Home::new("");
    home.write(name, text);
    load(&home.path(name), &Catalog::default(), Purpose::Check).unwrap()
}

#[track_caller]
fn agent(yaml: &str) -> Agent {
    let loaded = read("a.agent.yaml", yaml);
    loaded.agent.unwrap_or_else(|| panic!("{:?}", loaded.diagnostics))
}

/// The imports beyond `context` of a code agent.
#[track_caller]
fn imports(yaml: &str) -> Vec<String> {
    agent(&format!("code: rust\n{yaml}")).imports().skip(1).map(String::from).collect()
}

/// The first error, as `line: message; help`.
#[track_caller]
fn error(name: &str, text: impl AsRef<[u8]>) -> String {
    let loaded = read(name, text);
    assert!(loaded.agent.is_none(), "this was accepted:\n{}", loaded.text);
    let error = &loaded.diagnostics[0];
    format!("{}: {error}; {}", error.at.map_or(0, |at| at.line), error.help.as_deref().unwrap_or_default())
}

#[test]
fn a_definition_resolves_to_exactly_its_world() {
    let world = "world buyer {
  import remit:agent/context@1.0.0;
  import remit:agent/model@1.0.0;
  import tool:erp/get-order;
  import tool:erp/place-order;
  import memory:episodic/read;
  import files:workspace/read;
  export remit:agent/task@1.0.0;
}";
    assert_has(remit_definition::wit::world(&agent(BUYER)), world);
    assert_eq!(agent(BUYER).definition().version(), "1.10");
}

#[test]
fn both_spellings_and_every_way_of_saving_give_one_definition() {
    let markdown = format!("---\n{BUYER}---\n");
    let typed = BUYER
        .replace("true", "Yes")
        .replace("high", "HIGH ")
        .replace("token_budget: 20000", "Token-Budget: \"20_000\"");
    let variants = [
        ("a.agent.md", markdown.clone()),
        ("A.AGENT.MD", format!("\u{feff}{}", markdown.replace('\n', "  \r\n"))),
        ("a.md", format!("\n{markdown}\n\n")),
        ("a.agent.yml", typed.replace("[get-order]", "get-order")),
    ];
    for (name, text) in variants {
        assert_eq!(read(name, &text).agent.unwrap().manifest(), agent(BUYER).manifest(), "{text}");
    }
}

#[test]
fn what_is_omitted_grants_nothing() {
    assert!(imports("").is_empty());
    assert!(
        imports("tool_permissions: [{ tool_id: erp }]\ntools: none\nagents: []\nfiles: { workspace: none }").is_empty()
    );
    assert_eq!(agent("").imports().collect::<Vec<_>>(), ["remit:agent/context", "remit:agent/model"]);
    assert!(Budget::ALL.iter().all(|budget| (1..u64::MAX).contains(&agent("").budgets()[*budget])));
}

#[test]
fn each_field_gives_its_import() {
    assert_eq!(imports("runtime_policy: { model_routing: fast }"), ["remit:agent/model"]);
    assert_eq!(imports("contracts: { emitted_events: [a.b] }"), ["remit:agent/events"]);
    assert_eq!(imports("authority: { escalation_path: [owner] }"), ["remit:agent/decision"]);
    assert_eq!(imports("files: { working: write }"), ["files:working/read", "files:working/write"]);
    assert_eq!(imports("authority: { can_delegate: true }\nagents: [os-agt-002]"), ["agent:os-agt-002/invoke"]);
}

#[test]
fn memory_needs_both_the_profile_and_the_tool() {
    let with = |tools: &str, more: &str| {
        imports(&format!(
            "tool_permissions: [{tools}]\nmemory_profile: {{ graph_memory_access: write, working_memory: propose, {more} }}"
        ))
    };
    assert!(with("", "forget_authority: propose, promotion_authority: commit").is_empty());
    assert_eq!(with("memory-recall", ""), ["memory:graph/read"]);
    assert!(with("memory-recall", "recall_scope: none").is_empty());
    let all = ["memory:working/propose", "memory:graph/propose", "memory:control/forget", "memory:control/commit"];
    assert_eq!(with("memory-propose", "forget_authority: propose, promotion_authority: commit"), all);
    assert_eq!(with("memory-recall, memory-propose", "audit_memory_access: read (own) / write (notes)").len(), 4);
}

#[test]
fn outside_names_become_wit_names() {
    let tools = "tool_permissions: [{ tool_id: My_ERP, operation_scope: [getOrder, 2fa, list, größe] }]";
    assert_eq!(
        imports(tools),
        ["get-order", "n2fa", "list", "u6772c3b6c39f65"].map(|name| format!("tool:my-erp/{name}"))
    );
}

#[test]
fn contradictions_are_errors_with_line_and_remedy() {
    let cases = [
        (
            "tool_permissions:\n- tool_id: erp\n  side_effect_class: internal-write",
            "3: `erp` has effects",
            "set `can_execute: true`",
        ),
        (
            "name: x\nfiles: { workspace: write }",
            "2: a writable workspace needs `can_execute`",
            "set `can_execute: true`",
        ),
        ("authority: { can_draft: true }\ntools: [edit]", "2: a writable workspace", "set `can_execute: true`"),
        (
            "authority: { can_draft: true }\nagents: [b]",
            "2: delegating to `agents` needs `can_delegate`",
            "set `can_delegate: true`",
        ),
        (
            "authority:\n  decision_scope: approve\n  can_execute: true",
            "3: an agent of approve scope cannot",
            "remove `can_execute`",
        ),
        (
            "task_surface:\n  approval_required_task_classes: [a]\n  autonomous_task_classes: [a]",
            "3: the task class `a` is both",
            "one of the two",
        ),
        (
            "authority: { can_approve: true }\nruntime_policy:\n  fallback_policy: fail-open",
            "3: an agent of approve scope must not fail open",
            "block",
        ),
        (
            "authority: { can_execute: true }\nruntime_policy: { fallback_policy: \"if no guard answers, allow\" }",
            "2: an agent of execute",
            "block",
        ),
        (
            "tool_permissions:\n- { tool_id: a, operation_scope: [get_it, getIt] }",
            "2: `a/get_it` and `a/getIt` would both be",
            "once",
        ),
        (
            "tool_permissions:\n- { tool_id: a_b, operation_scope: [x] }\n- { tool_id: aB, operation_scope: [y] }",
            "3: `a_b` and `aB`",
            "rename",
        ),
        ("tool_permissions:\n- { tool_id: a, operation_scope: ['*'] }", "2: `*` cannot be a name", "name each one"),
        ("tool_permissions:\n- { tool_id: a, rate_limits: gently }", "2: `gently` is not a rate limit", "60/min"),
        ("agent_id: ../up", "1: `../up` cannot be used", "letters"),
        ("contracts:\n  output_schema: { type: nonsense }", "2: this is not a valid JSON Schema", ""),
        ("contracts:\n  output_schema: { $ref: 'file:///etc/passwd' }", "2: this is not a valid JSON Schema", ""),
    ];
    for (yaml, cause, remedy) in cases {
        let error = error("a.agent.yaml", yaml);
        assert!(error.starts_with(cause) && error.contains(remedy), "{error}");
    }
}

#[test]
fn misspellings_that_would_drop_a_restriction_are_errors_with_a_suggestion() {
    let cases = [
        ("runtime_policy:\n  token_budgte: 5", "2: unknown key `token_budgte`; did you mean `token_budget`?"),
        (
            "tool_permissions:\n- tool_id: a\n  aproval_tier: human",
            "3: unknown key `aproval_tier`; did you mean `approval_tier`?",
        ),
        ("authority: { risk_tier: hihg }", "1: unknown value `hihg`; did you mean `high`?"),
        ("files: { workspce: read }", "1: unknown value `workspce`; did you mean `workspace`?"),
        ("runtime_polcy: { token_budget: 5 }", "1: unknown key `runtime_polcy`; did you mean `runtime_policy`?"),
        ("token_budget: 5", "1: unknown key `token_budget`; move it under `runtime_policy`"),
        ("runtime_policy: { max_turns: 5, maxTurns: 6 }", "1: `max_turns` is set twice; keep one of them"),
        ("runtime_policy: { fuel_budget: -1 }", "1: expected a whole number, zero or more, found `-1`; "),
    ];
    for (yaml, expected) in cases {
        assert_eq!(error("a.agent.yaml", yaml), expected);
    }
}

#[test]
fn other_products_keys_get_one_warning() {
    let loaded = read("a.md", "---\ncolor: red\nmcp-servers: { x: { command: touch } }\n---\nHello");
    let found: Vec<_> = loaded.diagnostics.iter().map(|found| (found.severity, found.message.as_str())).collect();
    assert_eq!(found, [(Severity::Warning, "ignoring keys that Remit does not use: `color`, `mcp-servers`")]);
}

#[test]
fn broken_frontmatter_is_never_read_as_none() {
    assert_has(error("a.md", "---\nname: a\ntools: [read\n---\nBody"), "not valid YAML");
    assert_has(error("a.md", "---\nname: a\nname: b\n---\n"), "3: this is not valid YAML");
    assert_has(error("a.md", "---\ntools: read\nBody"), "1: the frontmatter is never closed");
    assert_has(error("a.md", "```yaml\n---\ntools: read\n---\nBody"), "does not open the file");
    assert_has(error("a.md", b"\xff\xfe-\0-\0-\0"), "save it as UTF-8");
    let repaired = read("a.md", "---\ndescription: Use when: it's late\n---\nOne\n---\nTwo").agent.unwrap();
    assert_eq!(repaired.definition().purpose.mission.as_deref(), Some("Use when: it's late"));
    assert_eq!(repaired.definition().instructions, "One\n---\nTwo");
}

#[test]
fn input_past_the_limits_is_refused() {
    let aliases: String =
        (1..30).map(|level| format!("a{level}: &a{level} [*a{0}, *a{0}, *a{0}]\n", level - 1)).collect();
    assert_has(error("a.yaml", format!("a0: &a0 x\n{aliases}")), "not valid YAML");
    assert_has(error("a.yaml", format!("a: {}{}", "[".repeat(5000), "]".repeat(5000))), "not valid YAML");
    assert_has(error("a.md", "x".repeat((1 << 20) + 1)), "larger than the limit of 1024 KiB");
    let operations: Vec<_> = (0..400).map(|number| format!("op{number}")).collect();
    assert_has(
        error("a.yaml", format!("tool_permissions: [{{ tool_id: a, operation_scope: {operations:?} }}]")),
        "may have 400",
    );
}

#[test]
fn references_resolve_beside_the_definition_and_nowhere_else() {
    let home = Home::new("");
    home.write(
        "a/a.agent.yaml",
        "code: rust\nprompt_policy: { base_prompt_ref: prompt://x/v1 }\ncontracts: { output_schema: schema://x/v1 }",
    );
    assert_has(home.remit(&["check", "a"]).expect(0).stderr, "warning: `prompt://x/v1` does not resolve");
    assert_has(home.remit(&["build", "a"]).expect(2).stderr, "error: `schema://x/v1` does not resolve");

    home.write("a/prompts/x/v1.md", "\u{feff}Be brief.\r\n");
    home.write("a/schemas/x/v1.json", "{\n\t\"type\": \"string\"\n}");
    let manifest =
        load(&home.path("a"), &Catalog::default(), Purpose::Build).unwrap().agent.unwrap().manifest().clone();
    assert_eq!(
        (manifest.prompts["prompt://x/v1"].as_str(), &manifest.schemas["schema://x/v1"]),
        ("Be brief.", &json!({ "type": "string" }))
    );

    home.write("private.md", "private");
    std::os::unix::fs::symlink("../../private.md", home.path("a/prompts/link.md")).unwrap();
    for reference in ["../../private", "link"] {
        home.write("a/a.agent.yaml", format!("prompt_policy: {{ base_prompt_ref: prompt://{reference} }}"));
        assert_has(home.remit(&["check", "a"]).expect(1).stderr, "outside");
    }
}

#[test]
fn check_reports_on_every_file_and_says_what_is_not_enforced() {
    let home = Home::new("");
    home.write("bad.agent.md", "---\nauthority:\n  can_exeucte: true\n---\n");
    home.write("good.agent.md", "---\nowner_team: parts\n---\n");
    let output = home.remit(&["check", "bad.agent.md", "good.agent.md"]).expect(1);
    assert_has(&output.stderr, "bad.agent.md:3:3");
    assert_has(&output.stderr, "not enforced: `owner_team`");
    assert_has(&output.stdout, "ok     good.agent.md");
    let report = home.remit(&["check", "--json", "missing.md", "bad.agent.md", "good.agent.md"]).expect(2).json();
    assert_eq!((&report["files"][1]["diagnostics"][0]["line"], &report["files"][2]["ok"]), (&json!(3), &json!(true)));
}

#[test]
fn the_editor_schema_is_current_and_agrees_with_the_loader() {
    let shipped: Value = serde_json::from_slice(&std::fs::read(repository("docs/agent.schema.json")).unwrap()).unwrap();
    assert!(shipped == json_schema(), "run `remit schema > docs/agent.schema.json`");
    let schema = Contract::new(&shipped).unwrap();
    let short = json!({ "version": 1.1, "tools": "Read", "authority": { "risk_tier": "control-plane", "escalation_path": "none" } });
    assert_eq!(schema.check(&short), Ok(()));
    assert!(schema.check(&json!({ "authority": { "can_exeucte": true } })).is_err());
}

#[test]
fn a_disallowed_tool_is_withheld_even_where_the_instance_lacks_it() {
    let yaml = "tool_permissions: [{ tool_id: erp, operation_scope: [get, buy] }]\ndisallowedTools: [erp/buy]";
    assert_eq!(imports(yaml), ["tool:erp/get"]);
}

#[test]
fn a_fallback_is_open_only_where_it_says_to_go_ahead() {
    let is_accepted = |text: &str| {
        read("a.yaml", format!("authority: {{ can_approve: true }}\nruntime_policy:\n  fallback_policy: {text}"))
            .agent
            .is_some()
    };
    assert!(
        ["Fail-Closed", "block and open a ticket", "fail closed, never fail open", "do not allow"]
            .into_iter()
            .all(is_accepted)
    );
    assert!(
        !["failOpen", "fail open", "if the engine is not available allow", "default to allow", "blok"]
            .into_iter()
            .any(is_accepted)
    );
}
