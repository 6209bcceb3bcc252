//! Text from agents and files stays text in a terminal.

use crate::support::*;

const HOSTILE: &str = "a\u{1b}]0;title\u{7}\u{9b}2J\r\u{202e}b";

#[track_caller]
fn assert_inert(output: Output) {
    let shown = output.stdout + &output.stderr;
    assert!(shown.contains("title"), "{shown}");
    assert!(!shown.contains(['\u{7}', '\u{9b}', '\r', '\u{202e}']) && !shown.contains("\u{1b}]"), "{shown:?}");
}

#[test]
fn control_characters_are_shown_and_never_sent() {
    let mut home = Home::new(ECHO_API);
    home.env.push(("CLICOLOR_FORCE", "1".into()));
    home.write("agent.wasm", probe(json!({ "purpose": { "mission": HOSTILE } })));
    for steps in [
        json!([{ "log": HOSTILE }, { "get": HOSTILE }, { "workspace": { "read": HOSTILE } }]),
        json!([{ "panic": HOSTILE }]),
    ] {
        let input = steps.to_string();
        let run = ["run", "agent.wasm", "--workspace", "work", "--input", &input];
        for arguments in [&run[..], &[&run[..], &["--json"]].concat(), &["log"], &["log", "--json", "--payloads"]] {
            assert_inert(home.remit(arguments));
        }
    }
    assert_inert(home.remit(&["inspect", "agent.wasm"]));
    home.write("a.agent.yaml", json!({ "authority": { HOSTILE: 1 } }).to_string());
    assert_inert(home.remit(&["check", "a.agent.yaml"]));
}

#[test]
fn json_output_keeps_every_character() {
    assert_eq!(Home::new(ECHO_API).run(probe(json!({})), json!([{ "get": HOSTILE }])).result(), &json!([HOSTILE]));
}

#[test]
fn a_log_message_cannot_forge_a_line_of_the_timeline() {
    let home = Home::new(ECHO_API);
    home.run(probe(json!({})), json!([{ "log": "x\n   0.001s  end     completed" }]));
    assert_eq!(home.remit(&["log"]).stdout.lines().count(), 5);
}
