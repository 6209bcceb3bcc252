//! Projects: what they start with, what they may use, and the record of each change.

use super::served::*;
use crate::support::*;

const PROJECTS: &str = "/v1/instance/projects";

#[test]
fn a_project_starts_with_published_agents_and_nothing_enabled() {
    let served = Served::new();
    let agents = format!("{ACME}/agents");
    assert_eq!(served.column(&agents, "key"), ["conversation", "monitor", "planner", "reviewer", "triage"]);
    assert_eq!(served.column(&agents, "scope"), ["project", "instance", "project", "project", "project"]);
    assert_eq!(served.column(&agents, "publisher"), ["did:remit:system:seed"; 5]);
    for agent in served.get(&served.owner, &agents).expect(200)["items"].as_array().unwrap() {
        assert_eq!(
            (&agent["imports"], &agent["warnings"]),
            (&json!(["remit:agent/context", "remit:agent/model"]), &json!([]))
        );
    }
    assert_eq!(served.get(&served.owner, ACME).expect(200)["enabled"], json!([]));
}

#[test]
fn an_archived_seed_stays_gone() {
    let Served { node, home, owner } = Served::new();
    for path in [format!("{ACME}/agents/triage"), format!("{INSTANCE}/agents/monitor")] {
        node.post(&owner, &format!("{path}/archive"), Value::Null).expect(200);
    }
    drop(node);
    let node = Node::start(&home);
    node.post(&owner, PROJECTS, json!({ "name": "ACME" })).problem(409, "project_exists");
    for key in ["triage", "monitor"] {
        node.get(&owner, &format!("{ACME}/agents/{key}")).problem(404, "agent_not_found");
    }
}

#[test]
fn a_project_needs_a_plain_name_that_is_not_the_command_lines() {
    let served = Served::new();
    let create = |name: &str| served.post(&served.owner, PROJECTS, json!({ "name": name }));
    create(" Local").problem(409, "reserved_name");
    for name in ["", " ", "..", "a/b", "é", &"a".repeat(65)] {
        create(name).problem(422, "bad_name");
    }
    assert_eq!(served.column(PROJECTS, "name"), ["acme", "rival"]);
}

#[test]
fn only_what_the_instance_has_can_be_enabled_and_a_refused_change_does_nothing() {
    let served = Served::new();
    let change = |change| served.call(&served.owner, &format!("PATCH {ACME}"), change);
    assert_eq!(
        change(json!({ "enable": ["API", "default", "api"] })).expect(200)["enabled"],
        json!(["api", "default"])
    );
    let before = served.get(&served.owner, &format!("{ACME}/commands")).text;
    for refused in [json!({ "enable": ["payments", "shell"] }), json!({ "disable": ["api", "apu"] })] {
        change(refused).problem(422, "unknown_tool_or_model");
    }
    assert_eq!(served.get(&served.owner, &format!("{ACME}/commands")).text, before);
    assert_eq!(change(json!({ "disable": ["default"] })).expect(200)["enabled"], json!(["api"]));
}

#[test]
fn every_change_is_a_signed_record_of_who_made_it() {
    let served = Served::new();
    let ada = served.token("acme", "ada", "admin");
    let id =
        served.post(&ada, &format!("{ACME}/prompts"), json!({ "key": "a", "content": "Be brief." })).field(201, "id");
    for action in ["archive", "activate"] {
        served.post(&ada, &format!("{ACME}/prompts/{id}/{action}"), Value::Null).expect(200);
    }
    let commands = format!("{ACME}/commands");
    let expected = [
        vec![("operator:owner", "create_project")],
        vec![("system:seed", "publish_agent_definition"); 4],
        vec![("operator:owner", "issue_token"), ("user:ada", "publish_prompt_version")],
        vec![("user:ada", "archive_prompt_version"), ("user:ada", "set_prompt_version_active")],
    ];
    let (actors, names): (Vec<_>, Vec<_>) =
        expected.concat().into_iter().map(|(actor, name)| (format!("did:remit:{actor}"), name)).unzip();
    assert_eq!(served.column(&commands, "actor"), actors);
    assert_eq!(served.column(&commands, "body/command"), names);
    assert_eq!(served.column(&format!("{commands}?after=5"), "body/id"), [id.as_str(); 3]);
    served.home.remit(&["verify"]).expect(0);
}

#[test]
fn the_pages_of_a_list_make_up_the_whole() {
    let served = Served::new();
    for name in ["ada", "bob", "cat"] {
        served.token("acme", name, "admin");
        served.prompt(ACME, "a", name).expect(201);
    }
    let lists = ["agents", "members", "tokens", "commands", "prompts/a/versions"].map(|list| format!("{ACME}/{list}"));
    for list in lists.iter().map(String::as_str).chain([PROJECTS]) {
        let mut page = served.get(&served.owner, &format!("{list}?limit=1")).expect(200);
        let mut items = vec![page["items"][0].clone()];
        while let Some(next) = page["next"].as_str() {
            page = served.get(&served.owner, &format!("{list}?limit=1&after={next}")).expect(200);
            items.push(page["items"][0].clone());
        }
        assert!(items.len() > 1);
        assert_eq!(served.get(&served.owner, list).expect(200), json!({ "items": items, "next": null }));
    }
}
