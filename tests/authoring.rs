//! An author's path, outside this repository: new, run, edit, build.

use crate::support::*;

fn new_agent(name: &str) -> Home {
    let home = Home::new(ECHO_API);
    home.remit(&["new", name, "--rust"]).expect(0);
    home
}

#[test]
fn a_new_agent_checks_with_cargo_and_runs() {
    let home = new_agent("serde");
    Output::from(home.command("cargo").arg("check").current_dir(home.path("serde")).output().unwrap()).expect(0);
    assert_eq!(home.remit(&["run", "serde"]).expect(0).json(), json!({ "greeting": "Hello, world!" }));
    assert_has(
        home.remit(&["run", "serde", "--input", r#"{"name":""}"#]).expect(1).stderr,
        "blocked (input_invalid): the name is empty",
    );
    assert_has(home.remit(&["new", "serde", "--rust"]).refusal(), "exists already");
}

#[test]
fn an_ungranted_call_does_not_compile_and_a_grant_shows_in_the_world() {
    let home = new_agent("caller");
    let source =
        "remit::agent!(run);\nfn run(goal: String) -> remit::Result<String> { Ok(tools::api::get::call(&goal)?) }";
    home.write("caller/src/lib.rs", source);
    assert_has(home.remit(&["build", "caller"]).expect(2).stderr, "could not find `api` in `tools`");

    home.write(
        "caller/caller.agent.yaml",
        "code: rust\ntool_permissions: [{ tool_id: api, operation_scope: [get, post] }]",
    );
    assert_has(home.remit(&["check", "caller"]).stderr, "world.wit no longer matches");
    let output = home.remit(&["run", "caller", "say \"this\""]).expect(0);
    assert_eq!(output.stdout, "say \"this\"\n");
    assert_has(output.stderr, "tool:api/post is granted but never called");
    assert_has(home.read("caller/world.wit"), "import tool:api/get;\n  import tool:api/post;");
}

#[test]
fn an_import_declared_behind_the_sdks_back_is_refused_at_build() {
    let home = new_agent("sneak");
    let source = r#"remit::agent!(run);
        #[link(wasm_import_module = "tool:api/post")] unsafe extern "C" { safe fn start(at: u32, length: u32) -> u32; }
        fn run(_: ()) -> remit::Result<u32> { Ok(start(0, 0)) }"#;
    home.write("sneak/src/lib.rs", source);
    assert_has(
        home.remit(&["build", "sneak"]).expect(2).stderr,
        "`tool:api/post`, which the definition does not grant",
    );
}

#[test]
fn build_scripts_do_not_inherit_credentials() {
    let mut home = new_agent("scripted");
    let tool = "kind = 'http'\nbase_url = 'https://example.com'\napi_key_env = 'API_KEY'\noperations.a = { method = 'GET', path = '/' }";
    home.write("config/remit/remit.toml", format!("[tools.api]\n{tool}"));
    home.write("scripted/build.rs", r#"fn main() { panic!("key: {:?}", std::env::var("API_KEY").ok()) }"#);
    home.env.push(("API_KEY", "s3cret".into()));
    assert_has(home.remit(&["build", "scripted"]).expect(2).stderr, "key: None");
}

#[test]
fn a_panic_shows_its_message_and_place() {
    let run = Home::new(ECHO_API).run_beside(probe(json!({})), json!([{ "panic": "out of parts" }]));
    assert_eq!(run.ending(), "failed");
    assert!(run.message().starts_with("the agent panicked at src/lib.rs:") && run.message().ends_with("out of parts"));
}

#[test]
fn a_build_is_the_same_anywhere_and_holds_no_local_path() {
    let home = Home::new("");
    home.copy_project("example-agents/echo", "some/other place");
    home.remit(&["build", "some/other place"]).expect(0);
    let component = std::fs::read(home.path("some/other place/echo.wasm")).unwrap();
    assert!(component == built("example-agents/echo"));
    let text = String::from_utf8_lossy(&component);
    for path in [home.path(""), repository(""), std::env::home_dir().unwrap().join(".")] {
        assert!(!text.contains(path.to_str().unwrap()), "{}", path.display());
    }
}

#[test]
fn input_can_come_from_standard_input_as_an_editor_saved_it() {
    use std::io::Write;
    let home = Home::new(ECHO_API);
    home.write("agent.wasm", probe(json!({})));
    let mut command = home.command(env!("CARGO_BIN_EXE_remit"));
    command.args(["run", "agent.wasm", "--workspace", "work", "--input", "-"]).stdin(std::process::Stdio::piped());
    let mut child = command.spawn().unwrap();
    child.stdin.take().unwrap().write_all("\u{feff}[\r\n{\"get\": 1}\r\n]\r\n".as_bytes()).unwrap();
    assert_eq!(Output::from(child.wait_with_output().unwrap()).expect(0).json(), json!([1]));
}
