//! A new project runs as it is, is built again only when it has changed, and says what is wrong with it.

use super::sharing;
use crate::support::*;

fn greeting(home: &Home) -> (Value, String) {
    let output = home.remit(&["run", "hello", "--json"]).expect(0);
    (output.json()["result"]["greeting"].clone(), output.stderr)
}

#[test]
#[ignore = "needs pip and npm"]
fn a_new_project_runs_and_is_built_and_compiled_once() {
    for language in ["--js", "--ts", "--python"] {
        let home = sharing("");
        home.remit(&["new", "hello", language]).expect(0);
        assert_eq!(greeting(&home).0, "Hello, world!");
        let definition = home.read("hello/hello.agent.yaml");
        home.write("hello/hello.agent.yaml", definition + "runtime_policy: { call_budget: 9 }\n");
        assert_eq!(greeting(&home), (json!("Hello, world!"), String::new()), "only its budget has changed");
        let refused = home.remit(&["run", "hello", "--json", "--input", r#"{"name":""}"#]).expect(1).json();
        assert_eq!(refused["reason"], "input_invalid");
    }
}

#[test]
#[ignore = "needs npm"]
fn what_is_bundled_is_watched_for_changes_and_kept_from_the_agent() {
    let home = sharing("");
    home.write(
        "hello/hello.agent.yaml",
        "{ code: javascript, wasi: true, files: { workspace: write }, authority: { can_execute: true } }",
    );
    let source = r#"import { files } from "remit"; import { word } from "../../shared.js";
        const write = (path) => { try { files.workspace.write(path, "") } catch (error) { return error.code } };
        export default (paths) => [word, ...paths.map(write)];"#;
    home.write("hello/src/agent.js", source);
    let own =
        ["shared.js", "hello/src/new.js", "hello/package.json", "hello/.remit/sdk/run.ts", "node_modules/x/index.js"];
    for word in ["one", "two"] {
        home.write("shared.js", format!("export const word = '{word}';"));
        let arguments = ["run", "hello", "--json", "--workspace", ".", "--input", &json!(own).to_string()];
        assert_eq!(home.remit(&arguments).expect(0).json()["result"], json!([&[word][..], &["protected"; 5]].concat()));
    }
}

#[test]
#[ignore = "needs pip and npm"]
fn a_name_that_is_not_granted_or_not_there_fails_the_build() {
    let faults = [
        (
            "--js",
            "agent.js",
            "import { model } from 'remit'; export default () => model.ask('');",
            "\"model\" is not exported",
        ),
        ("--js", "agent.js", "import pad from 'left-out'; export default pad;", "left-out"),
        ("--js", "agent.js", "import fs from 'node:fs'; export default () => fs.readFileSync('a');", "does not grant"),
        ("--python", "agent.py", "from remit import model", "`model` is not granted to this agent"),
    ];
    for (language, file, source, cause) in faults {
        let home = sharing("");
        home.remit(&["new", "hello", language]).expect(0);
        home.write(&format!("hello/src/{file}"), source);
        assert_has(home.remit(&["build", "hello"]).expect(2).stderr, cause);
    }
}

#[test]
fn the_tools_get_no_credential_and_a_missing_source_is_named() {
    let mut home = Home::new("");
    let path = format!("{}:{}", home.path("bin").display(), std::env::var("PATH").unwrap());
    let tools = home.path("tools").display().to_string();
    home.env.extend([("ANTHROPIC_API_KEY", "hunter2".into()), ("PATH", path), ("REMIT_TOOLCHAINS", tools)]);
    for (name, tool, source, advice) in
        [("python", "python3", "agent.py", "install Python"), ("js", "npm", "agent.js", "Node.js")]
    {
        home.write(&format!("bin/{tool}"), "#!/bin/sh\necho \"key: [$ANTHROPIC_API_KEY]\" >&2; exit 1");
        std::fs::set_permissions(home.path("bin").join(tool), std::os::unix::fs::PermissionsExt::from_mode(0o755))
            .unwrap();
        home.remit(&["new", name, &format!("--{name}")]).expect(0);
        let said = home.remit(&["build", name]).expect(2).stderr;
        assert_has(&said, "key: []");
        assert_has(&said, advice);
        std::fs::remove_file(home.path(name).join("src").join(source)).unwrap();
        assert_has(home.remit(&["build", name]).refusal(), &format!("src/{source}"));
    }
}
