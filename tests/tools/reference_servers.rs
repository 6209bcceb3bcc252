//! The protocol's reference servers, as npm has them. `make test-mcp-servers` installs them.

use super::*;

fn reference(name: &str, arguments: &[&str], operations: &str) -> String {
    let program = format!("{}/mcp-server-{name}", std::env::var("REMIT_MCP_SERVERS").unwrap());
    let command = json!([&[program.as_str()], arguments].concat());
    format!("[tools.{name}]\nkind = \"mcp\"\ncommand = {command}\ninherit_env = [\"PATH\"]\n{operations}\n")
}

#[test]
#[ignore = "needs the reference servers from npm"]
fn an_agent_uses_the_reference_servers_and_imports_only_what_it_is_granted() {
    let home = Home::new("");
    home.write("work/note.txt", "the parts are late");
    let (work, reads) = (home.path("work").display().to_string(), r#"operations."*".side_effect_class = "none""#);
    let asks = [
        ("everything_echo", json!({ "message": "hello" })),
        ("everything_get_structured_content", json!({ "location": "Chicago" })),
        ("everything_get_tiny_image", json!({})),
        ("filesystem_read_text_file", json!({ "path": format!("{work}/note.txt") })),
        ("filesystem_read_text_file", json!({ "path": format!("{work}/absent.txt") })),
    ];
    let model = Server::model([calls(asks), says("Done.")]);
    let filesystem = reference("filesystem", &[&work], "operations.read_text_file.side_effect_class = \"none\"");
    home.write(
        "config/remit/remit.toml",
        model.as_route("default") + &reference("everything", &[], reads) + &filesystem,
    );
    assert_has(home.remit(&["tools"]).expect(0).stdout, "write_file");

    home.write(
        "user.agent.md",
        "---\ntools: [everything/*, filesystem/read_text_file]\ndisallowedTools: [everything/get-env]\n---\nTry them.",
    );
    home.remit(&["build", "user.agent.md", "-o", "user.wasm"]).expect(0);
    let imports = home.remit(&["inspect", "user.wasm", "--json"]).json()["imports"].to_string();
    assert!(imports.contains("tool:everything/get-sum") && imports.contains("tool:filesystem/read-text-file"));
    assert!(!imports.contains("write-file") && !imports.contains("get-env"), "{imports}");

    let run = home.finished(home.remit(&["run", "user.wasm", "Go", "--json"]));
    assert_eq!(run.result(), "Done.");
    for part in ["Echo: hello", "temperature", "image/png", "the parts are late", "ENOENT"] {
        assert_has(&model.requests()[1].body, part);
    }
    assert!(!model.last().tool_names().iter().any(|name| name.contains("write")));
    home.remit(&["tools"]).expect(0);
}
