//! Python and JavaScript agents can do what a Rust one can, and no more. One probe in each has the same deeds.

use std::sync::LazyLock;

use super::{check_parking, payloads, reach_out, sharing};
use crate::support::*;

static PYTHON: LazyLock<Vec<u8>> = LazyLock::new(|| compiled("tests/guests/python-probe"));
static JAVASCRIPT: LazyLock<Vec<u8>> = LazyLock::new(|| compiled("tests/guests/js-probe"));

fn home() -> Home {
    sharing(&format!("{ECHO_API}\n[models.default]\napi = 'openai-chat'\nbase_url = '{}'\nmodel = 'm'", MODEL.url))
}

/// No deed that is really run asks it anything.
static MODEL: LazyLock<Server> = LazyLock::new(|| Server::start(|_, _| Reply::ok(json!({}))));

/// Runs it once, so that the tests do not all compile it at the same time.
fn compiled(project: &str) -> Vec<u8> {
    let home = home();
    home.remit(&["build", repository(project).to_str().unwrap(), "-o", "out.wasm"]).expect(0);
    let component = std::fs::read(home.path("out.wasm")).unwrap();
    let run = home.run_with(component.clone(), json!({ "deed": "use_a_package" }), &[]);
    assert_eq!(run.result(), &json!([true, 2]), "a dependency from the language's registry works");
    component
}

fn in_each_language(check: impl Fn(&Home, &dyn Fn(&str) -> Run)) {
    for probe in [&JAVASCRIPT, &PYTHON] {
        let home = home();
        check(&home, &|deed| {
            home.run_with(probe.to_vec(), json!({ "deed": deed }), &["--context", r#"{"depth":800}"#])
        });
    }
}

#[test]
#[ignore = "needs pip"]
fn python_gets_no_socket_file_environment_or_subprocess() {
    let (reached, denied) = reach_out(&home(), PYTHON.clone());
    let mut expected = json!({ "environment": null });
    ["socket", "name", "read", "write", "subprocess", "stdin"].iter().for_each(|way| expected[way] = json!("refused"));
    assert_eq!(reached, expected);
    assert_eq!(denied[..3], ["wasi:cli/environment", "wasi:cli/stdin", "wasi:filesystem/preopens"]);
    assert_eq!(denied[3..], ["wasi:sockets/ip-name-lookup", "wasi:sockets/tcp-create-socket"]);
}

#[test]
#[ignore = "needs pip and npm"]
fn they_park_resume_and_replay() {
    [&JAVASCRIPT, &PYTHON].into_iter().for_each(|probe| check_parking(&home(), probe));
}

#[test]
#[ignore = "needs pip and npm"]
fn calls_that_are_awaited_together_are_sent_together() {
    in_each_language(|_, deed| {
        let run = deed("together");
        assert_eq!(run.result(), &json!([{ "n": 0 }, { "n": 1 }, { "n": 2 }, "late"]));
        let posts = run.records.iter().filter(|record| record["body"]["import"] == "tool:api/post");
        let has_ended = Vec::from_iter(posts.map(|record| record["body"]["status"].is_string()));
        assert_eq!(has_ended, [false, false, false, true, true, true]);
    });
}

#[test]
#[ignore = "needs pip and npm"]
fn every_tier_of_memory_is_within_reach() {
    in_each_language(|_, deed| {
        assert_eq!(deed("remember").result(), &json!([[1], ["k"]]));
        let texts = ["bearings wear out", "a visit", "checked"];
        assert_eq!(deed("recall").result(), &json!([[5, 1], texts, { "n": 1 }, [7, 7], [true, 1], 1]));
    });
}

#[test]
#[ignore = "needs pip and npm"]
fn files_events_the_model_and_other_agents_are_within_reach() {
    let suite = r#"
name: all of them
input: { deed: capabilities }
context: { shift: night }
stubs:
  - { call: model, with: { system: { $contains: Be brief. }, last: Well? }, reply: Quite. }
  - { call: helper, with: { input: { n: 1 } }, reply: { result: 7 } }
  - { call: helper, with: { input: 2, task: sum }, reply: { result: 8, quality: { confidence: 1 } } }
  - { call: helper, with: { trust: true, task: sum }, reply: 0.25 }
expect:
  quality: { confidence: 0.5 }
  calls: [{ call: events, with: { name: probed, payload: { n: 1 } } }]
  result:
    text: "one\ntwo"
    bytes: [111, 110]
    listed: [{ path: a/é.txt, kind: file, size: 10 }]
    found: [{ path: a/é.txt, line: 2, text: two }]
    size: 10
    gone: [not_found, false]
    outside: [outside_mount, true]
    context: { shift: night }
    calls: true
    said: Quite.
    helped: 7
    report: { confidence: 1 }
    trust: 0.25
"#;
    for probe in [&JAVASCRIPT, &PYTHON] {
        let home = home();
        home.write("probe/probe.wasm", probe.as_slice());
        home.write("probe/cases/all.yaml", suite);
        assert_has(home.remit(&["test", "probe/probe.wasm"]).expect(0).stdout, "1 passed");
    }
}

#[test]
#[ignore = "needs pip and npm"]
fn an_exception_shows_the_line_that_raised_it() {
    let languages = [
        (&JAVASCRIPT, "js-probe/src/agent.ts", "src/agent.ts:"),
        (&PYTHON, "python-probe/src/agent.py", "File \"src/agent.py\", line "),
    ];
    for (probe, source, place) in languages {
        let source = std::fs::read_to_string(repository("tests/guests").join(source)).unwrap();
        let line = 1 + source.lines().position(|line| line.contains("the shelf is empty")).unwrap();
        let home = home();
        let run = home.run_with(probe.to_vec(), json!({ "deed": "crash" }), &[]);
        assert_eq!(run.ending(), "failed");
        assert!(payloads(&run, "wasi:filesystem/preopens", "request").is_empty());
        let shown = home.remit(&["run", "agent.wasm", "--input", r#"{"deed":"crash"}"#]).expect(1).stderr;
        for text in [run.message(), &shown] {
            assert_has(text, "Error: the shelf is empty");
            assert_has(text, &format!("{place}{line}"));
        }
    }
}

#[test]
#[ignore = "needs pip and npm"]
fn each_way_of_going_wrong_has_its_outcome() {
    in_each_language(|_, deed| {
        assert_eq!(deed("be_refused").ending(), "blocked precondition_failed");
        assert_has(deed("overstep").message(), "`tools.api.delete` is not granted to this agent");
        assert_eq!(deed("descend").result(), 800);
        assert_eq!(deed("recurse").ending(), "failed");
    });
    let run = |probe: &[u8], input| home().run_with(probe.to_vec(), input, &[]);
    assert_has(run(&JAVASCRIPT, json!({ "deed": "forget_to_await" })).message(), "nobody heard");
    assert_has(run(&JAVASCRIPT, json!({ "deed": "hang" })).message(), "a promise that nothing will settle");
    let misfit = run(&PYTHON, json!({ "deed": "crash", "paths": ["a", 1] }));
    assert_eq!(misfit.ending(), "blocked input_invalid");
    assert_has(misfit.message(), "`input.paths[1]` is not text");
}

#[test]
#[ignore = "needs pip and npm"]
fn a_component_names_no_folder_of_its_builder() {
    for probe in [&JAVASCRIPT, &PYTHON] {
        let text = String::from_utf8_lossy(probe);
        assert!(!text.contains(repository("").to_str().unwrap()) && !text.contains("hunter2"));
    }
}

#[test]
#[ignore = "needs pip"]
fn a_python_agent_is_published_under_the_default_limits() {
    let home = home();
    home.write("probe.wasm", PYTHON.as_slice());
    home.write("helper.agent.md", "You help.");
    home.remit(&["project", "create", "acme", "--enable", "api", "--enable", "default"]).expect(0);
    for agent in ["helper.agent.md", "probe.wasm"] {
        home.remit(&["publish", agent, "--project", "acme"]).expect(0);
    }
    let arguments = ["run", "python-probe", "--project", "acme", "--input", r#"{"deed":"use_a_package"}"#, "--json"];
    assert_eq!(home.remit(&arguments).expect(0).json()["result"], json!([true, 2]));
}

/// Runs the example's cases, and gives it built.
fn tested(home: &Home, example: &str) -> Vec<u8> {
    let folder = repository("example-agents").join(example);
    let config = Some(folder.join("remit.toml")).filter(|config| config.exists());
    let mut test = home.command(env!("CARGO_BIN_EXE_remit"));
    test.args(["test", "--require-cases"]).arg(&folder).envs(config.map(|config| ("REMIT_CONFIG", config)));
    Output::from(test.output().unwrap()).expect(0);
    home.remit(&["build", folder.to_str().unwrap(), "-o", "out.wasm"]).expect(0);
    std::fs::read(home.path("out.wasm")).unwrap()
}

#[test]
#[ignore = "needs pip"]
fn the_python_example_passes_its_cases_and_replays() {
    let erp = Server::start(|_, _| Reply::ok(json!({ "supplier": "Acme", "unit_cents": 1200, "received": 10 })));
    let read = |name| std::fs::read_to_string(repository("example-agents/invoice-match").join(name)).unwrap();
    let home = sharing(&read("remit.toml").replace("https://erp.example.com", &erp.url));
    home.write("config/remit/order.json", read("order.json"));
    home.write("work/invoices.csv", "\u{feff}invoice,order,supplier,quantity,unit_price\r\nA-1, PO-1 ,ACME,6,12\r\n");
    assert_eq!(home.run(tested(&home, "invoice-match"), json!({})).result(), &json!({ "pay": ["A-1"], "hold": [] }));
}

#[test]
#[ignore = "needs npm"]
fn the_typescript_example_passes_its_cases_and_replays() {
    let home = sharing("");
    home.write("work/a.md", "# Café au lait\r\n[here](#caf%C3%A9-au-lait) [out](../b.md)\r\n");
    let broken = json!([{ "path": "a.md", "line": 2, "link": "../b.md", "why": "it leaves the workspace" }]);
    assert_eq!(home.run(tested(&home, "link-check"), json!({})).result(), &json!({ "links": 2, "broken": broken }));
}
