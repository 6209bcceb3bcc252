//! The operator's commands, on the machine itself and against a server.

use super::served::*;
use crate::support::*;

const BUYER: &str = "---
version: 1.0.0
tools: [payments]
prompt_policy: { base_prompt_ref: 'prompt://base', role_prompt_ref: 'prompt://role' }
---
Buy.";

/// One day's work, through `remit`.
fn operate(home: &Home, remit: impl Fn(&[&str]) -> Output) {
    let run = |line: &str| remit(&line.split(' ').collect::<Vec<_>>());
    let json = |line: &str| run(&format!("{line} --json")).expect(0).json();
    assert_eq!(
        json("project create shop --enable api --enable default --tier gold")["enabled"],
        json!(["api", "default"])
    );
    assert_has(run("project create shop").refusal(), "project_exists");
    run("project enable shop payments").expect(0);
    run("project disable shop api").expect(0);
    assert_eq!(json("project suspend shop")["suspended"], true);
    run("project resume shop").expect(0);
    run("project tier shop standard").expect(0);
    let shop = json("project show shop");
    assert_eq!(
        [&shop["enabled"], &shop["suspended"], &shop["tier"]],
        [&json!(["default", "payments"]), &json!(false), &json!("standard")]
    );
    assert_has(run("project list").expect(0).stdout, "default,payments");
    assert_has(run("project history shop").expect(0).stdout, "change_project");

    let token = run("token create --project shop --actor ada --role read-only").expect(0).stdout;
    assert!(token.starts_with("remit_") && token.len() == 71, "{token}");
    let id = json("token list --project shop")[0]["id"].as_str().unwrap().to_owned();
    assert!(json(&format!("token revoke {id} --project shop"))["revoked_at"].is_string());
    run("members role ada manager --project shop").expect(0);
    run("members tier ada gold --project shop").expect(0);
    assert_has(run("members --project shop").expect(0).stdout, "did:remit:user:ada  manager  gold");
    assert_has(run("agents").refusal(), "--project");

    home.write("buyer/buyer.agent.md", BUYER);
    home.write("buyer/prompts/role.md", "You buy.");
    home.write("base.md", "Be careful.");
    assert_has(run("publish buyer --project shop").refusal(), "no prompt is published as `base`");
    let base = json("prompts publish base base.md --instance")["id"].clone();
    let buyer = json("publish buyer --project shop");
    assert_eq!(buyer["pins"], json!({ "prompt://base": base }));
    assert_eq!(json("agents --import tool:payments --project shop"), json!([buyer]));
    assert_has(run("prompts archive base --instance").refusal(), "prompt_pinned_by_active_agents");
    assert_eq!(json("prompts --project shop")[0]["id"], base);
    run("agents archive buyer --project shop").expect(0);
    assert_eq!(json("agents history buyer --project shop")[0]["status"], "archived");
    assert_eq!(json(&format!("agents activate {} --project shop", buyer["id"].as_str().unwrap())), buyer);

    home.write("agent.wasm", wat_agent(json!({}), "", ""));
    assert_eq!(json("publish agent.wasm --instance")["scope"], "instance");
}

#[test]
fn the_machines_own_user_needs_no_server_and_no_token() {
    let home = Home::new(CONFIG);
    operate(&home, |arguments| home.remit(arguments));
    assert_has(home.remit(&["project", "history", "shop"]).stdout, "did:remit:operator:tester");
    assert!(Node::start(&home).printed.is_some());
}

#[test]
fn the_same_commands_work_against_a_server() {
    let served = Served::new();
    // The server has read its config, and an author's machine has none.
    served.home.write("none.toml", "");
    operate(&served.home, |arguments| served.remit(&served.owner, &[arguments, &["--config", "none.toml"]].concat()));
}

#[test]
fn a_token_implies_its_project_and_is_all_the_authority_that_a_url_has() {
    let served = Served::new();
    let token = served.token("acme", "ada", "read_only");
    assert_has(served.remit(&token, &["agents"]).expect(0).stdout, "triage");
    assert_has(served.remit(&token, &["project", "list"]).refusal(), "permission_denied");
    assert_has(served.remit("", &["agents"]).refusal(), "REMIT_TOKEN");
}

#[test]
fn a_code_project_is_built_here_and_published_there() {
    let served = Served::new();
    let project = repository("example-agents/echo");
    let published = served.remit(&served.owner, &["publish", project.to_str().unwrap(), "--project", "acme", "--json"]);
    assert_eq!(
        published.expect(0).json()["digest"],
        remit_journal::Digest::of(&built("example-agents/echo")).to_string()
    );
}
