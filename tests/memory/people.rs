//! What a person does with `remit memory`.

use super::*;

#[test]
fn a_person_commits_and_rejects_and_each_is_a_record() {
    let home = Home::new("[memory]\ncommitted_by = \"people\"");
    let ids = home.remember(json!([["profile.propose", "true"], ["profile.propose", "false"]]), &[]).result().clone();
    let [good, bad] = [0, 1].map(|at| ids[at].as_str().unwrap());
    assert_eq!(home.memory(&["commit", good])[0]["committer"], "did:remit:operator:tester");
    assert_eq!(home.memory(&["reject", bad, "--reason", "untrue"])[0]["reason"], "untrue");
    assert_has(home.remit(&["memory", "commit", bad]).refusal(), "rejected already");
    assert_eq!(home.recall(json!([["profile.recent"]])), [["true"]]);
    let history = home.remit(&["project", "history", "local", "--json"]).expect(0).json();
    let commands: Vec<_> = history.as_array().unwrap().iter().map(|record| &record["body"]["command"]).collect();
    assert_eq!(commands, ["commit_memory", "reject_memory"]);
}

#[test]
fn an_import_is_read_as_people_save_it_and_is_all_or_nothing() {
    let home = Home::new("");
    let lines = [
        json!({ "tier": " Profile", "subject": "ada", "key": "drink", "text": "Likes tea" }),
        json!({ "tier": "graph", "source": "a", "relation": "owns", "target": "b" }),
        json!({ "tier": "temporal", "series": "price", "value": 5, "at": "1970-01-01T00:01:40Z" }),
        json!({ "tier": "canonical", "key": "limit", "value": 10 }),
    ];
    home.write("bad.jsonl", format!("{}\n\n{}", lines[0], json!({ "tier": "graph", "source": "a" })));
    assert_has(home.remit(&["memory", "import", "bad.jsonl"]).refusal(), "record 2: `relation` is required");
    assert_eq!(home.memory(&["list"]), json!([]));

    home.write("good.jsonl", format!("\u{feff}{}\r\n\r\n", lines.map(|line| format!(" {line} ")).join("\r\n")));
    assert_eq!(home.memory(&["import", "good.jsonl"]), json!({ "imported": 4, "duplicates": 0 }));
    assert_eq!(home.memory(&["import", "good.jsonl"]), json!({ "imported": 2, "duplicates": 2 }));
    let found =
        home.recall(json!([["graph.neighbours", "b"], ["temporal.as_of", "price", 100], ["canonical.get", "limit"]]));
    assert_eq!(found, [["a owns b"], ["5"], ["10"]]);
    assert_eq!(texts(&home.memory(&["search", "tea"])), ["Likes tea"]);
    assert_eq!(home.memory(&["search", "tea", "--subject", "bob"]), json!([]));
    assert_eq!(home.memory(&["search", "tea", "--tenant", "other"]), json!([]));
}

#[test]
fn remembered_text_stays_text_in_a_terminal() {
    let home = Home::new("");
    home.know(&["\u{1b}[2Jwiped\nline"], &[]);
    assert_has(home.remit(&["memory", "list"]).expect(0).stdout, r"\u{1b}[2Jwiped\nline");
}

#[test]
fn reference_documents_are_mounted_read_only_for_the_tier_alone() {
    let home = Home::new("");
    home.write("returns.md", "Thirty days.");
    home.write("prices.md", "Secret.");
    home.remit(&["files", "put", "returns.md", "--mount", "procedural"]).expect(0);
    home.remit(&["files", "put", "prices.md", "--mount", "semantic"]).expect(0);
    let run = home.remember(json!([["document", "returns.md"], ["document", "prices.md"], ["document", "../x"]]), &[]);
    assert_eq!(run.result(), &json!(["Thirty days.", { "failed": "not_found" }, { "failed": "outside_mount" }]));

    let check = |yaml: &str| {
        home.write("a.agent.yaml", yaml);
        home.remit(&["check", "a.agent.yaml"]).expect(1).stderr
    };
    assert_has(
        check("files: { procedural: read }\nmemory_profile: { procedural_memory_access: read }"),
        "needs the right to read",
    );
    assert_has(check("files: { procedural: write }"), "read-only");
}
