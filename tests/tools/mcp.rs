//! An MCP server's tools are operations like any other, and the server gets only what the config names.

use remit_build::Package;
use remit_service::{Caller, Config, Instance, Launch, Options};

use super::*;

#[test]
fn both_revisions_are_spoken_on_both_transports() {
    for flags in ["", "current", "brittle"] {
        let home = Home::new(&mock_config(flags, ""));
        assert_eq!(probed(&home, [get(""), json!({ "post": null })]).statuses(), ["ok", "denied invalid_arguments"]);
        assert_eq!(seen(&home, "initialize") == 0, flags == "current");
    }
    for flags in ["", "stream", "current", "current stream"] {
        let mut home = Home::new("");
        let (_server, address) = Listening::start(&home, flags);
        let config =
            format!("[tools.api]\nkind = \"mcp\"\nurl = \"http://{address}/mcp\"\napi_key_env = \"KEY\"{CLASSES}");
        home.write("config/remit/remit.toml", config);
        home.env.push(("KEY", "s3cret-key".into()));
        assert_eq!(probed(&home, [get("")]).result(), &json!(["done for Bearer [redacted]"]), "{flags}");
        assert!(seen(&home, "Bearer s3cret-key") > 0 && seen(&home, "None") == 0);
    }
}

#[test]
fn every_kind_of_answer_reaches_the_agent() {
    let home = Home::new(&mock_config("", ""));
    let run = probed(
        &home,
        [
            get("kinds"),
            get("fail"),
            get("refuse"),
            json!({ "post": { "do": "meta" } }),
            json!({ "post": { "do": "fail" } }),
        ],
    );
    assert_eq!(run.statuses(), ["ok", "error tool_error", "error server_error", "ok", "error tool_error"]);
    let kinds: Vec<_> = run.result()[0]["content"].as_array().unwrap().iter().map(|block| &block["type"]).collect();
    assert_eq!(kinds, ["text", "image", "audio", "resource_link", "resource"]);
    assert_eq!(run.result()[1]["message"], "no such order");
    assert_eq!(run.result()[3]["structuredContent"]["remit/idempotency-key"], format!("{}-4", run.id()));
}

#[test]
fn calls_that_are_started_together_or_never_waited_for_all_end() {
    let home = Home::new(&mock_config("", ""));
    let run = probed(
        &home,
        [
            json!({ "race": [{}, {}, {}] }),
            json!({ "forget": { "gets": [], "posts": [{}] } }),
            json!({ "sleep": 1 }),
            get(""),
        ],
    );
    assert_eq!((run.statuses(), seen(&home, "tools/call")), (vec!["ok".to_owned(); 6], 5));
}

#[test]
fn the_pinned_schemas_are_enforced_both_ways() {
    let home = Home::new(&mock_config("typed", "").replace("approval_tier = \"none\"", "side_effect_class = \"none\""));
    // The pattern of `to` looks ahead, so only the server checks it.
    let calls = [
        json!({ "n": 1, "to": "x", "code": "a" }),
        json!({ "n": "one" }),
        json!({ "n": 1, "code": "A" }),
        json!({ "n": 1, "give": "one" }),
    ];
    let run = probed(&home, calls.map(|arguments| json!({ "post": arguments })));
    assert_eq!(run.statuses(), ["ok", "denied invalid_arguments", "denied invalid_arguments", "error invalid_result"]);
    assert_eq!((&run.result()[0], seen(&home, "tools/call")), (&json!({ "n": 1 }), 2));
}

#[test]
fn only_the_operator_classifies_a_tool() {
    let home = Home::new(&mock_config("", "").replace(CLASSES, ""));
    home.remit(&["tools"]).expect(0);
    assert_eq!((probed(&home, [get("")]).ending().as_str(), seen(&home, "tools/call")), ("waiting", 0));

    home.write(
        "config/remit/remit.toml",
        mock_config("", "").replace(CLASSES, r#"operations."*".side_effect_class = "none""#),
    );
    assert_eq!(probed(&home, [get("")]).statuses(), ["ok"]);
}

#[test]
fn access_mode_holds_an_agent_to_one_way_of_reaching_a_tool() {
    for (config, expected) in
        [(mock_config("", ""), ["ok", "denied unavailable"]), (ECHO_API.into(), ["denied unavailable", "ok"])]
    {
        let statuses = ["mcp", "native"].map(|mode| {
            let entry = json!({ "tool_id": "api", "operation_scope": ["get", "post"], "access_mode": mode });
            Home::new(&config).run(probe(json!({ "tool_permissions": [entry] })), json!([get("")])).statuses().concat()
        });
        assert_eq!(statuses, expected);
    }
    let refusing = probe(json!({ "interop": { "mcp_profile": "none" } }));
    assert_eq!(Home::new(&mock_config("", "")).run(refusing, json!([get("")])).statuses(), ["denied not_permitted"]);
}

#[test]
fn a_server_gets_only_the_environment_that_the_config_names() {
    assert_eq!(probed(&Home::new(&mock_config("", "")), [get("env")]).result(), &json!([""]));

    let settings = "env = { MODE = \"dry\" }\ninherit_env = [\"USER\", \"UNSET\"]\nsecret_env = { TOKEN = \"KEY\" }";
    let mut home = Home::new(&mock_config("", settings));
    home.env.extend([("KEY", "s3cret\"key\ns3cret\\again".into()), ("OTHER", "not for it".into())]);
    let run = probed(&home, [get("env"), get("env-as-json"), get("crash")]);
    assert_eq!(run.result()[0], "MODE=dry TOKEN=[redacted] USER=tester ");
    assert!(!home.stored_bytes().contains("s3cret") && !run.progress.contains("s3cret"));
}

#[test]
fn projects_share_no_server_and_each_has_its_own_credential() {
    let home = Home::new("");
    let [shared, own] = ["shared", "own"].map(|name| home.path(name).display().to_string());
    // What is removed from `MODE` shows which of the two a server was given.
    home.write("shared", "one");
    home.write("own", "two");
    let config = mock_config("", &format!("secret_env = {{ TOKEN = \"{shared}\" }}\nenv = {{ MODE = 'one two' }}"));
    home.write("config/remit/remit.toml", format!("{config}[projects.b.credentials]\n\"api/TOKEN\" = \"{own}\""));
    home.remit(&["key"]).expect(0);
    let results = block_on(async {
        let instance = Instance::open(home.locations(), Config::load(&home.locations()).unwrap(), 1).await.unwrap();
        let mut results = Vec::new();
        for (project, version) in [("a", "1.0.0"), ("a", "2.0.0"), ("b", "1.0.0")] {
            let (project, package) =
                (instance.store().project(project), Package::read(probe(json!({ "version": version }))));
            let agent = instance.admit(&project, package.unwrap(), &Options::default()).await.unwrap();
            let launch = Launch {
                input: json!([get("pid"), get("env")]).to_string(),
                ..Launch::new(Caller::Tenant("t".into()))
            };
            let envelope =
                instance.run(&project, &agent, instance.task(&project, &agent, launch).unwrap()).await.unwrap();
            results.push(serde_json::from_str::<[String; 2]>(envelope.result.unwrap().get()).unwrap());
        }
        instance.close().await;
        results
    });
    assert_eq!(results[0], results[1]);
    assert_ne!(results[0][0], results[2][0]);
    assert_eq!(
        [&results[0][1], &results[2][1]],
        ["MODE=[redacted] two TOKEN=[redacted] ", "MODE=one [redacted] TOKEN=[redacted] "]
    );
}

#[test]
fn an_agent_can_change_neither_its_servers_code_nor_its_pins() {
    let home = Home::new("");
    home.write("work/server.py", std::fs::read(repository("tests/tools/server.py")).unwrap());
    home.write(
        "work/remit.toml",
        format!("[tools.api]\nkind = \"mcp\"\ncommand = [\"{}\", \"server.py\"]{CLASSES}", *PYTHON),
    );
    let steps =
        ["server.py", "remit.pins/api.json", "ssl.py"].map(|file| json!({ "workspace": { "write": [file, ""] } }));
    let run = home.run_with(probe(json!({})), json!(steps), &["--workspace", "work", "--config", "work/remit.toml"]);
    assert_eq!(run.statuses(), ["denied protected"; 3]);

    home.write("work/out/old", "");
    let below = ["--workspace", "work/out", "--config", "work/remit.toml"];
    assert_eq!(home.run_with(probe(json!({})), json!([steps[2]]), &below).statuses(), ["ok"]);
}

#[test]
fn mistakes_in_a_binding_are_named() {
    let cases = [
        ("kind = \"mcp\"", "it has neither a `command` nor a `url`"),
        (
            "kind = \"mcp\"\ncommand = [\"x\"]\nurl = \"http://127.0.0.1\"",
            "`command`, which an `mcp` tool with a `url` does not",
        ),
        (
            "kind = \"mcp\"\ncommand = [\"x\"]\napi_key_env = \"K\"",
            "`api_key_env`, which an `mcp` tool with a `command` does not",
        ),
        ("kind = \"mcp\"\ncommand = [\"x\"]\nenv.A = \"\"\ninherit_env = [\"A\"]", "`A` is given twice"),
        ("kind = \"mcp\"\ncommand = [\"x\"]\n[projects.a.credentials]\napi = \"K\"", "say which of its `secret_env`"),
        ("kind = \"a2a\"\nurl = \"http://127.0.0.1\"\noperations.\"*\" = {}", "which an `a2a` tool does not use"),
        ("kind = \"component\"", "it has no `path`"),
    ];
    for (settings, cause) in cases {
        assert_has(Home::new(&format!("[tools.api]\n{settings}")).remit(&["tools"]).refusal(), cause);
    }
    let absent = Home::new("[tools.api]\nkind = \"mcp\"\ncommand = [\"no-such-server\"]").remit(&["tools"]).expect(1);
    assert_has(absent.stdout, "there is no `no-such-server` on the PATH");
}
