//! Publishing agents and prompts: versions, shadowing, discovery, and what is refused.

use super::served::*;
use crate::support::*;

/// Built here, so that this file holds no token for a scanner to find.
fn github_token() -> String {
    ["ghp", "_", "aB3dE5gH7jK9mN1pQ3sT5vW7yZ9bC1eF3hJ5"].concat()
}

#[test]
fn one_version_of_a_key_is_active_and_none_is_lost() {
    let served = Served::new();
    let [old, new] = ["1.0.0", "1.1.0"]
        .map(|version| served.publish(ACME, "Buyer", &format!("version: {version}")).field(201, "id"));
    assert!(old.starts_with("agdef_"));
    let (buyer, history) = (format!("{ACME}/agents/buyer"), format!("{ACME}/agents/buyer/versions"));
    assert_eq!(served.column(&history, "id"), [new.as_str(), &old]);
    assert_eq!(served.column(&history, "status"), ["active", "archived"]);
    served.post(&served.owner, &format!("{ACME}/agents/{old}/activate"), Value::Null).expect(200);
    assert_eq!(served.get(&served.owner, &buyer).field(200, "version"), "1.0.0");
    served.issue(&served.owner, "acme", &format!("agent:{new}"), "operator").problem(409, "agent_archived");
    served.issue(&served.owner, "acme", "agent:buyer", "operator").expect(201);

    assert_eq!(served.post(&served.owner, &format!("{buyer}/archive"), Value::Null).field(200, "id"), old);
    served.issue(&served.owner, "acme", "agent:buyer", "operator").problem(404, "agent_not_found");
    assert_eq!(served.column(&history, "status"), ["archived", "archived"]);
    assert_has(served.home.sql("UPDATE entries SET about = ''").unwrap_err().to_string(), "do not change");
}

#[test]
fn a_version_is_semantic_and_cannot_be_used_again() {
    let served = Served::new();
    served.publish(ACME, "buyer", "version: 1.0.0").expect(201);
    served.post(&served.owner, &format!("{ACME}/agents/buyer/archive"), Value::Null).expect(200);
    for (id, version) in [("buyer", "1.0.0"), ("BUYER", "1.0.0"), ("buyer", "1.0.0+again")] {
        served.publish(ACME, id, &format!("version: {version}")).problem(409, "version_exists");
    }
    served.publish(ACME, "buyer", "version: latest").problem(422, "bad_version");
    served.publish(ACME, "agdef_1", "version: 1.0.0").problem(422, "bad_key");
    served.publish(RIVAL, "buyer", "version: 1.0.0").expect(201);
}

#[test]
fn of_many_who_publish_one_version_at_once_one_succeeds() {
    let served = Served::new();
    let publish = || served.publish(ACME, "buyer", "version: 1.0.0").status;
    let mut statuses =
        std::thread::scope(|scope| [(); 4].map(|()| scope.spawn(publish)).map(|thread| thread.join().unwrap()));
    statuses.sort();
    assert_eq!(statuses, [201, 409, 409, 409]);
}

#[test]
fn a_project_shadows_the_instance_and_cannot_change_it() {
    let served = Served::new();
    let shared = served.get(&served.owner, &format!("{ACME}/agents/monitor")).field(200, "id");
    for action in ["archive", "activate"] {
        let path = format!("{ACME}/agents/{shared}/{action}");
        served.post(&served.token("acme", "ada", "owner"), &path, Value::Null).problem(403, "instance_scope");
    }
    let own = served.publish(ACME, "monitor", "version: 0.1.0").field(201, "id");
    for (scope, id) in [(ACME, &own), (RIVAL, &shared), (INSTANCE, &shared)] {
        assert_eq!(&served.get(&served.owner, &format!("{scope}/agents/monitor")).field(200, "id"), id);
        let listed = served.column(&format!("{scope}/agents"), "id");
        assert_eq!(listed.iter().filter(|id| [&own, &shared].contains(id)).collect::<Vec<_>>(), [id]);
    }
}

#[test]
fn agents_are_found_by_tag_task_class_and_import() {
    let served = Served::new();
    let refunder = "tools: [payments]\ncapability_tags: [Money]\ntask_surface: { supported_task_classes: [refund] }";
    served.publish(ACME, "refunder", refunder).expect(201);
    served.publish(ACME, "reader", "tools: [api]\ncapability_tags: [money]").expect(201);
    served.publish(RIVAL, "theirs", refunder).expect(201);
    let found = |query| served.column(&format!("{ACME}/agents?{query}"), "key").join(" ");
    for (query, keys) in [
        ("tag=MONEY", "reader refunder"),
        ("tag=mon", ""),
        ("task=refund", "refunder"),
        ("import=tool:payments/refund", "refunder"),
        ("import=tool:", "reader refunder"),
        ("import=%25", ""),
        ("tag=money&import=tool:api", "reader"),
    ] {
        assert_eq!(found(query), keys, "{query}");
    }
    served.publish(ACME, "refunder", "version: 2.0.0\ntools: []").expect(201);
    assert_eq!(found("import=tool:payments"), "");
}

#[test]
fn a_component_is_published_as_it_is_if_its_imports_are_its_grants() {
    let served = Served::new();
    let component = wat_agent(json!({ "version": "1.0.0" }), "", "");
    let digest = remit_journal::Digest::of(&component).to_string();
    assert_eq!(served.upload(ACME, component.clone()).field(201, "digest"), digest);
    assert_eq!(served.manifest("handmade").definition.version(), "1.0.0");
    let ungranted = wat_component(json!({}), r#"(import "tool:payments/refund" (instance))"#);
    assert_has(served.upload(ACME, ungranted).problem(422, "invalid_component"), "does not grant");
    for bytes in [Vec::new(), b"text".to_vec(), component[..component.len() / 2].to_vec()] {
        served.upload(ACME, bytes).problem(422, "invalid_component");
    }
}

#[test]
fn a_faulty_definition_is_refused_with_its_line() {
    let served = Served::new();
    assert_has(
        served.publish(ACME, "a", "version: 1.0.0\nauthority: { can_exec: 1 }").problem(422, "invalid_definition"),
        "line 3",
    );
    assert_has(served.publish(ACME, "a", "code: rust").problem(422, "invalid_definition"), "remit build");
    served.publish(ACME, "a", &format!("capability_tags: [{}]", "a".repeat(3000))).problem(422, "invalid_definition");
    assert_has(served.publish(ACME, "a", "tools: [absent]").expect(201)["warnings"].to_string(), "absent");
    let yaml = json!({ "name": "b.agent.YAML", "text": "\u{feff}version: 1.0.0\r\ninstructions: Work.\r\n" });
    assert_eq!(served.post(&served.owner, &format!("{ACME}/agents"), yaml).field(201, "key"), "b");
}

#[test]
fn a_secret_is_refused_wherever_it_is_and_is_not_repeated() {
    let served = Served::new();
    let url = ["postgres://app:", "q8Zr2LmX9vTb41", "@db/app"].concat();
    for secret in [github_token(), served.owner.clone(), url] {
        for answer in [
            served.prompt(ACME, "a", &format!("Use\n{secret}")),
            served.publish(ACME, "a", &format!("description: use {secret}")),
            served.upload(ACME, wat_agent(json!({ "instructions": format!("Use\t{secret}") }), "", "")),
        ] {
            assert!(!answer.problem(422, "secret_like_string").contains(&secret));
        }
        assert!(!served.home.stored_bytes().contains(&secret));
    }
    served.prompt(ACME, "a", "Use ghp_YOUR_TOKEN and postgres://app:${DATABASEPASSWORD1}@db/app").expect(201);
}

#[test]
fn a_prompt_has_limits_and_numbered_versions() {
    let served = Served::of(Home::new("[prompts]\nmax_chars = 20\nmax_placeholders = 1"));
    let publish = |content: &str, placeholders: &[&str]| {
        let new = json!({ "key": "Team/Base", "content": content, "placeholders": placeholders });
        served.post(&served.owner, &format!("{ACME}/prompts"), new)
    };
    publish(&"é".repeat(21), &[]).problem(413, "prompt_too_large");
    publish("{{a}} {{b}}", &["a", "b"]).problem(413, "prompt_too_large");
    publish("{{a}}", &["b"]).problem(422, "placeholder_unused");
    publish(" \n", &[]).problem(422, "bad_prompt");
    assert!(publish(&"é".repeat(20), &[]).field(201, "id").starts_with("pver_"));
    assert_eq!(publish("\u{feff}One\r\n{{ a }}", &["a"]).field(201, "content"), "One\n{{ a }}");
    assert_eq!(served.column(&format!("{ACME}/prompts/team%2Fbase/versions"), "version"), ["2", "1"]);
}

#[test]
fn an_id_that_policy_trusts_in_every_project_is_for_the_instances_owner_to_publish() {
    let home = Home::new(&format!("{ECHO_API}[policy.packs]\np = 'p.cedar'"));
    let rules = r#"
        permit (principal == Agent::"permitted", action, resource);
        forbid (principal, action, resource) unless { principal == Agent::"exempt" || context.agent == "spelt" };
        permit (principal == Agent::"pinned", action, resource) when { context.project == "acme" };
        permit (principal, action, resource) when { context.agent like "ops-*-bot*" && context.operation like "*" };
        forbid (principal, action, resource) when { context.agent like "*-test" && !(context.agent like "qa-*") };
        permit (principal, action, resource) unless { context.agent like "ext-*" };
        forbid (principal == Agent::"barred", action, resource);"#;
    home.write("config/remit/p.cedar", rules);
    let served = Served::enabled(home);
    let ada = served.token("acme", "ada", "admin");
    let publish = |id: &str| {
        served.send(
            &ada,
            &format!("POST {ACME}/components"),
            "application/octet-stream",
            probe(json!({ "agent_id": id })),
        )
    };
    for id in ["permitted", "exempt", "spelt", "ops-a-bot", "ops--bots", "qa-test"] {
        assert_has(publish(id).problem(403, "reserved_id"), "only its owner");
    }
    for id in ["pinned", "barred", "early", "ops-bot", "devops-a-bot", "a-test", "ext-a"] {
        publish(id).expect(201);
    }
    served.upload(ACME, probe(json!({ "agent_id": "permitted" }))).expect(201);

    served
        .home
        .write("config/remit/p.cedar", format!(r#"{rules} permit (principal == Agent::"early", action, resource);"#));
    served.remit(&served.owner, &["reload"]).expect(0);
    let run = |id: &str| served.ask(&ada, json!({ "agent": id, "input": [], "wait": true }));
    run("early").problem(403, "reserved_id");
    assert_eq!(["permitted", "pinned"].map(|id| run(id).status), [200, 200]);
}
