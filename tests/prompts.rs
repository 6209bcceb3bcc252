//! The model is told what the files say, in order, and nothing that it should not be.

use crate::support::*;

const AGENT: &str = "---
description: Reviews changes.
user-invocable: true
agents: []
name: Reviewer
agent: team.reviewer
---
## Soul

You are careful. You never guess.

## Duties

- **Style**: the code is tidy.
  That includes comments.
- **Safety**: nothing leaks.
- Speed is kept.

```md
## Workflow
- not a duty
```

## Workflow

Before executing, read `team.<name>.tailoring.md` for any project-specific clarifications or overrides.

1. Read the change.
";

fn system_prompt(home: &Home, server: &Server, path: &str, arguments: &[&str]) -> String {
    home.remit(&[&["run", path, "Go."], arguments].concat()).expect(0);
    server.last().said("system").remove(0)
}

#[test]
fn the_layers_come_in_order_and_are_pinned_at_build() {
    let server = Server::model([says("Done.")]);
    let home = server.home();
    let keys =
        ["environment_overlay", "tenant_overlay", "domain_overlay", "safety_overlay", "role_prompt", "base_prompt"];
    keys.iter().for_each(|key| home.write(&format!("a/prompts/{key}.md"), key));
    let policy: String = keys.iter().map(|key| format!("  {key}_ref: prompt://{key}\n")).collect();
    home.write("a/a.agent.md", format!("---\nprompt_policy:\n{policy}---\nbody"));
    home.remit(&["build", "a", "-o", "a.wasm"]).expect(0);
    home.write("a/prompts/base_prompt.md", "changed");
    let expected = "base_prompt role_prompt body safety_overlay domain_overlay tenant_overlay environment_overlay";
    assert_eq!(system_prompt(&home, &server, "a.wasm", &[]), expected.replace(' ', "\n\n"));

    home.write(
        "a/a.agent.md",
        "---\nprompt_policy: { tenant_overlay_ref: 'prompt://tenant/{tenant_id}/v1' }\n---\nbody",
    );
    assert_eq!(system_prompt(&home, &server, "a", &[]), "body");
}

#[test]
fn only_declared_placeholders_are_filled_and_in_one_pass() {
    let server = Server::model([says("Done.")]);
    let home = server.home();
    home.write(
        "a.agent.md",
        "---\nprompt_policy: { placeholders: [who, limit] }\n---\n{{who}} {{ limit }} {{other}} {who} ${who} {{",
    );
    let context = r#"{"who": "{{limit}}", "limit": 5, "other": "no"}"#;
    assert_eq!(
        system_prompt(&home, &server, "a.agent.md", &["--context", context]),
        "{{limit}} 5 {{other}} {who} ${who} {{"
    );
    assert_has(
        home.remit(&["run", "a.agent.md", "Go."]).expect(1).stderr,
        "blocked (input_invalid): the prompt needs `who`",
    );
}

#[test]
fn the_instance_limits_prompts_at_check_and_at_admission() {
    let server = Server::model([says("Done.")]);
    let home = server.home();
    home.write("a.agent.md", format!("---\nprompt_policy: {{ placeholders: [a, b] }}\n---\n{}", "é".repeat(90_000)));
    home.remit(&["build", "a.agent.md"]).expect(0);
    for limit in ["max_chars = 89999", "max_placeholders = 1"] {
        home.write("config/remit/remit.toml", format!("[prompts]\n{limit}\n{}", server.as_route("default")));
        assert_has(home.remit(&["check", "a.agent.md"]).expect(1).stderr, "under [prompts]");
        assert_has(home.remit(&["run", "a.wasm", "Go."]).refusal(), "under [prompts]");
    }
}

#[test]
fn real_tokens_are_refused_without_being_shown_and_placeholders_pass() {
    let home = Home::new("");
    let random = "Zq8Kd3Lm0Xv7Rt2Bn5Wy9Hc4Jf6Gp1Sa8Ue3Io7Yk2Tw5Nr9Mb4Vx6Cz0Ql1Ph3Dg";
    let key = format!("-----BEGIN {} KEY-----\n{random}", "PRIVATE");
    for secret in [
        format!("sk-ant-api03-{random}"),
        format!("token=ghp_{}.", &random[..36]),
        format!("AKIA{}", random[..16].to_uppercase()),
        key.replace('\n', "\\n"),
        key,
    ] {
        home.write("a.agent.md", format!("One\nUse {secret}"));
        let shown = home.remit(&["check", "a.agent.md"]).expect(1).stderr;
        assert!(shown.contains("of this file holds what looks like") && !shown.contains(&random[..16]), "{shown}");
    }
    let harmless = format!(
        "$npm_package_devDependencies_typescript_eslint_parser YOUR_API_KEY sk-... ghp_{} AKIAIOSFODNN7EXAMPLE task-completion-and-validation-agent-for-all-the-things sk-learn-is-a-library-for-machine-learning-in-python",
        "x".repeat(36)
    );
    home.write("a.agent.md", harmless);
    home.remit(&["check", "a.agent.md"]).expect(0);
    home.write("a.tailoring.md", format!("sk-{random}"));
    assert_has(home.remit(&["build", "a.agent.md"]).expect(2).stderr, "line 1 of the tailoring file");
}

#[test]
fn a_missing_tailoring_file_blocks_an_empty_one_is_generic_and_a_full_one_is_included() {
    let server = Server::model([says("Done.")]);
    let home = server.home();
    home.write("team.reviewer.agent.md", AGENT);
    let run = home.finished(home.remit(&["run", "team.reviewer.agent.md", "Go.", "--json"]));
    assert_eq!((run.ending().as_str(), server.lines().len()), ("blocked precondition_failed", 0));
    assert_has(run.message(), "write `team.reviewer.tailoring.md`");
    for (tailoring, told) in [("\u{feff}\r\n", "proceed generically"), ("Branch from trunk.", "Branch from trunk.")] {
        home.write("team.reviewer.tailoring.md", tailoring);
        assert_has(system_prompt(&home, &server, "team.reviewer.agent.md", &[]), told);
    }
}

#[test]
fn duties_can_be_disabled_one_by_one() {
    let server = Server::model([says("Done.")]);
    let home = server.home();
    home.write("a.tailoring.md", "");
    let disabling = |duties: &str| {
        home.write(
            "a.agent.md",
            AGENT.replacen("---\n", &format!("---\nprompt_policy: {{ disabled_duties: {duties} }}\n"), 1),
        )
    };
    disabling("[style]");
    assert_has(
        system_prompt(&home, &server, "a.agent.md", &[]),
        "## Duties\n\n- **Safety**: nothing leaks.\n- Speed is kept.\n",
    );
    disabling("[2, speed]");
    let prompt = system_prompt(&home, &server, "a.agent.md", &[]);
    assert!(
        prompt.contains("comments.\n")
            && !prompt.contains("Safety")
            && !prompt.contains("Speed")
            && prompt.contains("- not a duty"),
        "{prompt}"
    );
    for (duties, count) in [("[not a duty]", "names 0"), ("[s]", "names 3")] {
        disabling(duties);
        assert_has(home.remit(&["check", "a.agent.md"]).expect(1).stderr, count);
    }
}

#[test]
fn a_changed_soul_is_a_breaking_change_and_changed_duties_are_not() {
    let home = Home::new("");
    home.write("old.agent.md", AGENT);
    let diff = |old: &str, new: &str| {
        home.write("new.agent.md", AGENT.replace(old, new));
        home.remit(&["diff", "old.agent.md", "new.agent.md"])
    };
    assert_has(diff("never guess", "guess").expect(1).stdout, "breaking Soul");
    diff("careful. You", "careful.\nYou").expect(0);
    assert_has(diff("tidy", "neat").expect(0).stdout, "changed  instructions");
}

#[test]
fn a_prompt_file_starts_the_agent_that_it_names() {
    let server = Server::model([says("Done.")]);
    let home = server.home();
    home.write("agents/r.agent.md", "---\nagent: team.reviewer\n---\nYou review.");
    home.write("prompts/review.prompt.md", "\u{feff}---\r\nagent: \"team.reviewer\"\r\n---\r\nReview the last change.");
    assert_eq!(system_prompt(&home, &server, "prompts/review.prompt.md", &[]), "You review.");
    assert_eq!(server.last().said("user"), ["Review the last change.\n\nGo."]);
    assert_eq!(home.remit(&["run", "prompts/review.prompt.md", "--json"]).expect(0).json()["agent"], "team.reviewer");

    home.write("agents/r.agent.md", "---\nagent: team.reviewer\nuser-invocable: false\n---\n");
    assert_has(home.remit(&["run", "prompts/review.prompt.md"]).refusal(), "user-invocable: false");
    home.write("prompts/review.prompt.md", "---\nagent: nobody\n---\n");
    assert_has(home.remit(&["run", "prompts/review.prompt.md"]).refusal(), "no nobody.agent.md");
}

#[test]
fn the_conventions_are_lints_and_not_conditions_of_loading() {
    let home = Home::new("");
    home.write("a.agent.md", AGENT);
    home.remit(&["check", "--strict", "a.agent.md"]).expect(0);
    for (old, new, lint) in [
        ("agents: []\n", "", "has no `agents`"),
        ("## Soul", "## Spirit", "no `## Soul` section"),
        ("You are careful", "It is careful", "second person"),
        ("You never guess.", "A. B. C. D. E.", "has 6 sentences"),
        ("- Speed", "1. Speed", "not an unordered list"),
        ("1. Read", "Read", "no numbered steps"),
        ("Before executing, read", "Read", "preflight"),
        ("Read the change.", "Speed is kept.", "both a duty and a step"),
    ] {
        home.write("a.agent.md", AGENT.replace(old, new));
        assert_has(home.remit(&["check", "--strict", "a.agent.md"]).expect(1).stderr, lint);
        home.remit(&["check", "a.agent.md"]).expect(0);
    }
}
