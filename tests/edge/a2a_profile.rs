//! What `check` and `diff` make of `interop`.

use crate::support::*;

fn define(home: &Home, folder: &str, interop: &str) -> String {
    let rest = "tool_permissions: [{ tool_id: api, operation_scope: [get] }]\ntask_surface: { supported_task_classes: [a, b] }";
    let path = format!("{folder}/quoter.agent.md");
    home.write(
        &path,
        format!("---\nauthority: {{ escalation_path: [caller] }}\n{rest}\ninterop: {interop}\n---\nQuote."),
    );
    path
}

fn profile(terms: &str) -> String {
    let base = ["endpoint_ids: desk", "accepted_task_types: a"].into_iter().filter(|key| !terms.contains(&key[..10]));
    format!("{{ a2a_profile: {{ {} }} }}", Vec::from_iter(base.chain([terms])).join(", "))
}

#[test]
fn a_profile_that_could_not_be_enforced_as_written_is_refused() {
    let home = Home::new(ECHO_API);
    let check = |interop: &str, code| {
        let output = home.remit(&["check", &define(&home, "new", interop)]).expect(code);
        output.stdout + &output.stderr
    };
    for (terms, cause) in [
        ("timeout: 5", "did you mean `timeout_ms`?"),
        ("endpoint_ids: []", "opens no endpoint"),
        ("endpoint_ids: [a/b]", "`a/b` cannot be used"),
        ("accepted_task_types: c", "`c` is not one that the agent supports"),
        ("accepted_task_types: []", "accepts none of the agent's classes"),
        ("authentication: none", "unknown value `none`"),
        ("data_scopes: [tool:erp]", "`tool:erp` is none of the agent's imports"),
        ("redaction: { patterns: ['('] }", "unclosed group"),
        ("redaction: { patterns: ['a*'] }", "matches empty text"),
        (r"redaction: { patterns: ['\w{9999}'] }", "size limit"),
        ("timeout_ms: 0", "a limit of 0"),
    ] {
        assert_has(check(&profile(terms), 1), cause);
    }
    home.write("mute.agent.yaml", "interop: { a2a_profile: { endpoint_ids: desk, peer_answers_questions: true } }");
    let mute = home.remit(&["check", "mute.agent.yaml"]).expect(1);
    assert_has(mute.stdout + &mute.stderr, "asks no questions");
    assert_has(check("{ a2a_profile: open }", 1), "expected keys and values");
    assert_has(check(&format!("{}\nuser-invocable: false", profile("")), 1), "cannot take a peer's tasks");
    assert_has(check(&profile(""), 0), "denied to a peer's task: `tool:api/get`");
    assert!(!check(&profile("data_scopes: tool:api"), 0).contains("denied"));
    assert!(!check("{ a2a_profile: None, mcp_profile: none }", 0).contains("_profile"));
    assert_has(check("{ mcp_profile: read-first }", 0), "not enforced: `interop.mcp_profile`");
}

#[test]
fn opening_or_loosening_a_profile_is_wider_and_the_reverse_is_not() {
    let home = Home::new(ECHO_API);
    let loosenings = [
        ("", "endpoint_ids: [desk, side]"),
        ("", "accepted_task_types: [a, b]"),
        ("contract_versions: 1", ""),
        ("trust_tiers: gold", "trust_tiers: [gold, standard]"),
        ("allowed_peers: ada", ""),
        ("", "authentication: member-token"),
        ("", "public_card: true"),
        ("data_scopes: tool:api/get", "data_scopes: ['*']"),
        ("redaction: { fields: cost }", ""),
        ("redaction: { patterns: [a] }", ""),
        ("require_correlation_id: true", ""),
        ("require_lineage: true", ""),
        ("", "effect_approval: policy"),
        ("timeout_ms: 5", ""),
        ("", "rerun_on_retry: true"),
        ("", "peer_answers_questions: true"),
    ];
    let openings =
        [("{ a2a_profile: none }".into(), profile("timeout_ms: 5")), ("{ mcp_profile: none }".into(), "{}".into())];
    for (strict, loose) in
        loosenings.map(|(strict, loose)| (profile(strict), profile(loose))).into_iter().chain(openings)
    {
        let (old, new) = (define(&home, "old", &strict), define(&home, "new", &loose));
        let codes = [[&old, &new], [&new, &old]].map(|[from, to]| home.remit(&["diff", from, to]).code);
        assert_eq!(codes, [1, 0], "{strict} to {loose}");
    }
}
