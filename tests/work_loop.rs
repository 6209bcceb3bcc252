//! A Markdown file becomes a loop that uses exactly its grants, and always ends with a clear outcome.

use crate::support::*;

#[test]
fn a_new_agent_builds_with_no_toolchain_and_imports_exactly_its_grants() {
    let mut home = Home::new(ECHO_API);
    home.env.push(("PATH", String::new()));
    home.remit(&["new", "reader"]).expect(0);
    home.remit(&["check", "--strict", "reader"]).expect(0);
    let digest = |home: &Home| home.remit(&["build", "reader", "--json"]).expect(0).json()["digest"].take();
    assert_eq!(digest(&home), digest(&home));

    let imports = |tools: &str| {
        home.write("a.agent.md", format!("---\ntools: {tools}\n---\n"));
        home.remit(&["build", "a.agent.md"]).expect(0);
        let wit_component::DecodedWasm::Component(resolve, world) =
            wit_component::decode(&std::fs::read(home.path("a.wasm")).unwrap()).unwrap()
        else {
            panic!()
        };
        let names = resolve.worlds[world].imports.keys().map(|key| resolve.name_world_key(key));
        let mut names: Vec<_> = names.filter(|name| !name.starts_with("remit:agent/")).collect();
        names.sort();
        names.join(" ")
    };
    assert_eq!(imports("none"), "");
    assert_eq!(imports("Read, Grep, mcp__api__get, todo"), "files:workspace/read tool:api/get");
    assert_eq!(
        imports("[edit/editFiles, api/*]"),
        "files:workspace/read files:workspace/write tool:api/get tool:api/post"
    );
    assert_eq!(imports("[WebFetch, bash, 'Agent(a, b)']"), "agent:a/invoke tool:shell/run tool:web/fetch");
    assert_eq!(imports("Read, Write, Bash\ndisallowedTools: Edit, Bash(rm:*)"), "files:workspace/read");
    assert_eq!(imports("['Bash(git:*)', execute/getTerminalOutput]"), "");
}

#[test]
fn several_calls_a_turn_are_made_in_order_and_shown() {
    let server = Server::model([
        calls([
            ("list", json!({})),
            ("search", json!({ "pattern": "two" })),
            ("read", json!({ "path": "a.txt", "start_line": 2, "line_count": 1 })),
        ]),
        calls([
            ("edit", json!({ "path": "a.txt", "old_string": "one\ntwo", "new_string": "1\n2" })),
            ("write", json!({ "path": "new/b.txt", "content": "b" })),
            ("remove", json!({ "path": "old.txt" })),
            ("scratch_write", json!({ "path": "note", "content": "kept apart" })),
            ("scratch_read", json!({ "path": "note" })),
            ("api_get", json!({ "n": 1 })),
        ]),
        says("Done."),
    ]);
    let home = Home::new(&(server.as_route("default") + ECHO_API));
    home.write("work/a.txt", "\u{feff}one\r\ntwo\r\nthree\r\n");
    home.write("work/old.txt", "");
    let run = home.ask("tools: [read, search, edit, api/get]\nfiles: { working: write }", &[]);
    assert_eq!(run.result(), "Done.");
    let read = "two\r\n[truncated: the file has 3 lines; go on with start_line 3]";
    let results = [
        "a.txt\nold.txt",
        "a.txt:2:two",
        read,
        "Wrote a.txt",
        "Wrote new/b.txt",
        "Removed old.txt",
        "Wrote note",
        "kept apart",
        r#"{"n":1}"#,
    ];
    assert_eq!(server.last().said("tool"), results);
    assert_eq!(home.read("work/a.txt"), "\u{feff}1\r\n2\r\nthree\r\n");
    assert_eq!((run.turns().len(), &run.envelope["usage"]["tokens"]), (3, &json!(330)));

    let shown = [
        "granted  tool:api/get, files:",
        "requestable  nothing",
        "budget  1,000,000 tokens, 50 turns",
        "turn    1 on default-model",
        "[list] [search] [read]",
        "turn    3",
        "changed  a.txt",
        "changed  new/b.txt",
        "removed  old.txt",
    ];
    shown.iter().fold(run.progress.as_str(), |rest, part| {
        rest.split_once(part).unwrap_or_else(|| panic!("no `{part}` in {}", run.progress)).1
    });
}

#[test]
fn errors_and_malformed_arguments_go_back_to_the_model() {
    let edit = |old: &str| ("edit", json!({ "path": "a", "old_string": old, "new_string": "" }));
    let mistakes = calls([
        ("read", json!("{\"path\": ")),
        ("read", json!({})),
        ("Read", json!({ "path": "gone" })),
        ("read", json!({ "path": "../x" })),
        ("read", json!({ "path": ".env" })),
        edit("x"),
        edit("y"),
    ]);
    let server = Server::model([mistakes, says("Sorry.")]);
    let home = server.home();
    home.write("work/a", "xx");
    home.ask("tools: [edit]", &[]).result();
    let causes = [
        "not valid",
        "`path` is required",
        "does not exist",
        "outside the mount",
        "hidden",
        "occurs 2 times",
        "not in the file",
    ];
    let results = server.last().said("tool");
    assert_eq!(results.len(), causes.len());
    results.iter().zip(causes).for_each(|(result, cause)| assert_has(result, cause));
    assert_eq!(server.last().json()["messages"][2]["tool_calls"][0]["function"]["arguments"], "{}");
}

#[test]
fn a_tool_outside_the_grant_blocks_the_turn_before_any_of_it() {
    let server =
        Server::model([calls([("read", json!({ "path": "a" })), ("write", json!({ "path": "a", "content": "" }))])]);
    let run = server.home().ask("tools: [read, search, execute, web]\ndisallowedTools: Grep", &[]);
    assert_eq!((run.ending().as_str(), run.calls().len()), ("blocked tool_unavailable", 2));
    assert_eq!(server.last().tool_names(), ["read", "list", "blocked"]);
    assert_has(&run.progress, "denied  tool:shell/run (the shell is not enabled; pass --allow-shell");
    assert_has(&run.progress, "denied  tool:web/fetch (no host may be fetched");
}

#[test]
fn each_blocked_reason_has_its_coercion_record() {
    for reason in [
        "tool_unavailable",
        "ambiguous_goal",
        "precondition_failed",
        "decision_required",
        "input_invalid",
        "internal_error",
    ] {
        let server = Server::model([
            calls([("blocked", json!({ "reason": "bored" }))]),
            calls([("blocked", json!({ "reason": reason, "message": "Why." }))]),
        ]);
        let run = server.home().ask("", &[]);
        assert_eq!((run.ending(), run.message()), (format!("blocked {reason}"), "Why."));
        assert_eq!(run.of_kind("core.work.coercion.v1")[0]["body"]["reason"], reason);
    }
}

#[test]
fn the_host_blocks_a_missing_goal_an_unapproved_effect_and_a_failing_model() {
    let server = Server::model([calls([("api_post", json!({}))])]);
    let home = Home::new(&(server.as_route("default") + &ECHO_API.replace(r#", approval_tier = "none""#, "")));
    assert_eq!(home.ask("tools: api/post", &["--no-wait"]).ending(), "blocked decision_required");
    assert_eq!(home.finished(home.remit(&["run", "a.agent.md", "--json"])).ending(), "blocked input_invalid");
    let run = Server::start(|_, _| Reply::status(401, "bad key")).home().ask("", &[]);
    assert_eq!(run.ending(), "blocked internal_error");
    assert_has(run.message(), "bad key");
}

#[test]
fn the_loop_ends_at_its_last_turn() {
    let server = Server::model([calls([("list", json!({}))])]);
    assert_eq!(server.home().ask("tools: read\nmaxTurns: 4", &[]).ending(), "max_turns");
    assert_eq!(server.lines().len(), 4);
}

#[test]
fn repeating_one_failing_call_halts_unless_something_changed() {
    let missing = || ("read", json!({ "path": "gone" }));
    let server = Server::model([
        calls([missing()]),
        calls([("list", json!({})), ("read", json!("{ \"path\" : \"gone\" }"))]),
        calls([missing()]),
    ]);
    assert_eq!((server.home().ask("tools: read", &[]).ending().as_str(), server.lines().len()), ("guardrail_halt", 3));
    let server = Server::model([calls([("write", json!({ "path": "a", "content": "" })), missing()])]);
    assert_eq!(server.home().ask("tools: edit\nmaxTurns: 6", &[]).ending(), "max_turns");
}

#[test]
fn a_loop_is_cancelled_while_it_waits_and_its_reservation_counts() {
    let server = Server::start(|_, _| Reply::Hang);
    let home = server.home();
    home.write("a.agent.md", "You help.");
    let child = home.spawn(&["run", "a.agent.md", "Do it.", "--json"]);
    server.wait_for(1);
    home.command("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap();
    let run = home.finished(child.wait_with_output().unwrap().into());
    assert_eq!(run.ending(), "cancelled");
    assert_eq!(run.envelope["usage"]["tokens"], run.of_kind("core.call.intent.v1")[0]["body"]["reserved"][0]);
}

#[test]
fn a_loop_whose_result_breaks_the_contract_on_confidence_has_failed() {
    assert_eq!(
        Server::model([says("Done.")]).home().ask("contracts: { confidence_schema: { type: number } }", &[]).ending(),
        "failed"
    );
}

#[test]
fn long_results_are_cut_with_a_notice() {
    let server = Server::model([
        calls([("read", json!({ "path": "lines" })), ("read", json!({ "path": "line" }))]),
        says("Done."),
    ]);
    let home = server.home();
    home.write("work/lines", "é line\n".repeat(20_000));
    home.write("work/line", "é".repeat(100_000) + "the end");
    home.ask("tools: read", &[]).result();
    let results = server.last().said("tool");
    assert!(results.iter().all(|result| result.len() < 31_000));
    assert_has(&results[0], "go on with start_line 3501]");
    assert!(results[1].contains("bytes cut here") && results[1].ends_with("the end"));
}

#[test]
fn a_full_context_window_ends_cleanly_and_is_not_retried() {
    let server = Server::start(|_, _| Reply::status(400, r#"{"error":{"code":"context_length_exceeded"}}"#));
    let run = server.home().ask("", &[]);
    assert_eq!((run.ending().as_str(), server.lines().len()), ("blocked precondition_failed", 1));
    assert_has(run.message(), "context window");
}

#[test]
fn a_reply_that_is_cut_off_is_continued_and_never_passed_off_as_whole() {
    let server = Server::start(|request, _| {
        Reply::ok(if request.index == 0 { chat(&says("First ha"), "length") } else { chat(&says("lf."), "stop") })
    });
    assert_eq!(server.home().ask("", &[]).result(), "First half.");
}

#[test]
fn a_follow_up_goes_on_with_the_conversation_the_workspace_and_its_protections() {
    let ask = calls([("blocked", json!({ "reason": "ambiguous_goal", "message": "Which?" }))]);
    let write = |path: &str| ("write", json!({ "path": path, "content": "x" }));
    let server = Server::model([ask, calls([write("b"), write("a.agent.md")]), says("Done.")]);
    let home = Home::new(&server.as_route("other"));
    home.write("work/a.agent.md", "---\ntools: edit\n---\nYou help.");
    let first =
        home.finished(home.remit(&["run", "work", "Do it.", "--json", "--workspace", "work", "--model", "other"]));
    let id = first.envelope["run"].as_str().unwrap();
    let second = home.finished(home.remit(&["run", "--continue", id, "The first.", "--json"]));
    assert_eq!((second.result(), &second.records[0]["body"]["continues"]), (&json!("Done."), &json!(id)));
    assert_eq!(
        (home.read("work/b").as_str(), server.last().said("user")),
        ("x", vec!["Do it.".into(), "The first.".into()])
    );
    assert_has(&server.last().said("tool")[2], "read-only");

    home.remit(&["run", "work", "Again.", "--continue", "last"]).expect(0);
    let messages = server
        .requests()
        .iter()
        .map(|request| request.json()["messages"].as_array().unwrap().clone())
        .collect::<Vec<_>>();
    assert!(messages.windows(2).all(|pair| pair[1].starts_with(&pair[0])));
    assert_has(home.remit(&["run", "--continue", "last", "Mine now.", "--tenant", "ann"]).refusal(), "someone else");
}

#[test]
fn omitted_tools_are_the_instances_defaults_and_the_run_says_how_to_grant_them() {
    let server = Server::model([says("Done.")]);
    assert_has(server.home().ask("", &[]).progress, "--tools read,search");
    assert_eq!(server.last().tool_names(), ["blocked"]);
    server.home().ask("", &["--tools", "read,search"]);
    assert_eq!(server.last().tool_names(), ["read", "list", "search", "blocked"]);
    let home = Home::new(&format!("default_tools = [\"edit\"]\n{}", server.as_route("default")));
    home.ask("", &[]);
    assert!(server.last().tool_names().contains(&"write".into()));
    assert_has(home.ask("tools: [jira]", &[]).progress, "bind it under `[tools.NAME]`");
    assert_eq!(server.last().tool_names(), ["blocked"]);
}

#[test]
fn two_hundred_turns_store_each_message_once() {
    let server = Server::start(|request, _| {
        let mut message = if request.index < 199 { calls([("list", json!({}))]) } else { says("") };
        message["content"] = format!("thought {:03} {}", request.index, "and so on ".repeat(20)).into();
        Reply::ok(chat(&message, "stop"))
    });
    let home = server.home();
    let run = home.ask("tools: read\nmaxTurns: 200", &[]);
    assert_eq!((run.ending().as_str(), run.turns().len()), ("completed", 200));
    let stored = block_on(async {
        let store = home.store().await;
        store.project("local").records(run.envelope["run"].as_str().unwrap(), 0).await.unwrap()
    });
    let parts = String::from_utf8_lossy(&stored.iter().flat_map(|record| record.parts.clone()).collect::<Vec<_>>())
        .into_owned();
    assert!((0..199).all(|turn| parts.matches(&format!("thought {turn:03}")).count() == 1));
    let bytes = |records: &[remit_journal::Record]| records.iter().map(|record| record.size()).sum::<u64>();
    let (early, late) = (bytes(&stored[40..200]), bytes(&stored[600..760]));
    assert!(late < early + early / 50, "{early} bytes for 40 early turns, and {late} for 40 late ones");
}

#[test]
fn a_call_that_is_cut_off_is_not_made() {
    let write = |path: &str| ("write", json!({ "path": path, "content": "half" }));
    let replies = [chat(&calls([write("whole"), write("cut")]), "length"), chat(&says("Done."), "stop")];
    let server = Server::start(move |request, _| Reply::ok(&replies[request.index]));
    let home = server.home();
    home.ask("tools: edit", &[]).result();
    assert!(home.path("work/whole").exists() && !home.path("work/cut").exists());
    assert_has(&server.last().said("tool")[1], "cut off");
}

#[test]
fn every_way_of_withholding_a_tool_holds() {
    let home = Home::new(&format!("default_tools = [\"read\", \"edit\", \"execute\", \"api\"]\n{ECHO_API}"));
    let imports = |name: &str, frontmatter: &str| {
        home.write(name, format!("---\n{frontmatter}\n---\n"));
        home.remit(&["inspect", name, "--json"]).expect(0).json()["imports"].to_string()
    };
    for frontmatter in [
        "disallowedTools: Write Edit Bash",
        "allowed-tools: Read",
        "readonly: true",
        "permissionMode: plan",
        "permission: { edit: deny, bash: deny }",
    ] {
        let imports = imports("a.agent.md", frontmatter);
        assert!(
            imports.contains("workspace/read") && !imports.contains("write") && !imports.contains("shell"),
            "{frontmatter}: {imports}"
        );
    }
    assert!(!imports("a.prompt.md", "agent: Ask").contains("write"));
    assert!(!imports("a.agent.md", "tools: '*'\ndisallowedTools: mcp__*").contains("api"));
    let narrowed = imports("a.agent.md", "disallowedTools: mcp__api__po*");
    assert!(narrowed.contains("api/get") && !narrowed.contains("api/post"));
    home.write("b.prompt.md", "---\nagent: a\nmaxTurns: 2\n---\n");
    assert_has(home.remit(&["build", "b.prompt.md"]).refusal(), "cannot set `maxTurns`");
}
