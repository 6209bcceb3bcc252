//! References from a definition to the registry: how they are pinned, and what they cannot reach.

use super::served::*;
use crate::support::*;

fn with_base(version: &str, key: &str) -> String {
    format!("version: {version}\nprompt_policy: {{ base_prompt_ref: 'prompt://{key}' }}")
}

#[test]
fn an_agent_keeps_the_prompt_that_it_pinned() {
    let served = Served::new();
    served.publish(ACME, "a", &with_base("1.0.0", "team/base")).problem(422, "unresolved_reference");
    served.prompt(RIVAL, "team/base", "Theirs.").expect(201);
    served.publish(ACME, "a", &with_base("1.0.0", "team/base")).problem(422, "unresolved_reference");

    let shared = served.prompt(INSTANCE, "team/base", "Shared.").field(201, "id");
    let first = served.publish(ACME, "a", &with_base("1.0.0", "team/base")).expect(201);
    assert_eq!(first["pins"], json!({ "prompt://team/base": shared }));
    let own = served.prompt(ACME, "team/base", "Ours.").field(201, "id");
    assert_eq!(served.manifest("a").system_prompt(&Value::Null).unwrap(), "Shared.\n\nDo the work.");

    let second = served.publish(ACME, "a", &with_base("1.1.0", "team/base")).expect(201);
    assert_eq!(second["pins"], json!({ "prompt://team/base": own }));
    assert_eq!(served.manifest("a").system_prompt(&Value::Null).unwrap(), "Ours.\n\nDo the work.");
}

#[test]
fn a_prompt_that_an_active_agent_pins_cannot_be_archived() {
    let served = Served::new();
    for (scope, key) in [(ACME, "own"), (INSTANCE, "shared")] {
        let id = served.prompt(scope, key, "One.").field(201, "id");
        served.publish(ACME, key, &with_base("1.0.0", key)).expect(201);
        let archive = || served.post(&served.owner, &format!("{scope}/prompts/{id}/archive"), Value::Null);
        assert_has(archive().problem(409, "prompt_pinned_by_active_agents"), &format!("acme/{key}"));
        served.publish(ACME, key, "version: 2.0.0").expect(201);
        assert_eq!(archive().field(200, "status"), "archived");
        served.publish(ACME, key, &with_base("3.0.0", key)).problem(422, "unresolved_reference");
    }
}

#[test]
fn an_agent_must_declare_the_placeholders_of_its_prompts() {
    let served = Served::new();
    let prompt = json!({ "key": "hello", "content": "Greet {{who}}.", "placeholders": ["who"] });
    served.post(&served.owner, &format!("{ACME}/prompts"), prompt).expect(201);
    served.publish(ACME, "a", &with_base("1.0.0", "hello")).problem(422, "placeholder_not_declared");
    served.publish(ACME, "a", "prompt_policy: { base_prompt_ref: 'prompt://hello', placeholders: [who] }").expect(201);
}

#[test]
fn an_overlay_is_the_projects_own_in_text_and_in_a_component() {
    let served = Served::new();
    let policy = json!({ "tenant_overlay_ref": "prompt://tenant/{tenant_id}/limits" });
    let keys = format!("prompt_policy: {policy}");
    let id = served.prompt(INSTANCE, "tenant/acme/limits", "Spend little.").field(201, "id");
    served.publish(RIVAL, "a", &keys).problem(422, "unresolved_reference");
    assert_has(served.publish(INSTANCE, "a", &keys).problem(422, "invalid_definition"), "differs by project");
    let component = wat_agent(json!({ "prompt_policy": policy }), "", "");
    for published in [served.publish(ACME, "a", &keys), served.upload(ACME, component)] {
        assert_eq!(published.expect(201)["pins"], json!({ "prompt://tenant/{tenant_id}/limits": id }));
        let prompt = served.manifest(&published.field(201, "id")).system_prompt(&Value::Null).unwrap();
        assert!(prompt.ends_with("Spend little."), "{prompt}");
    }
}

#[test]
fn a_schema_reference_never_falls_back_to_the_instance() {
    let served = Served::new();
    let id_of = |scope, key| served.get(&served.owner, &format!("{scope}/agents/{key}")).field(200, "id");
    let publish = |id, target: &str| {
        served.publish(ACME, id, &format!("contracts: {{ output_schema: 'agent_definition:{target}' }}"))
    };
    publish("a", "key:monitor").problem(422, "output_schema_ref_instance_scope_not_allowed");
    publish("a", &format!("id:{}", id_of(RIVAL, "triage"))).problem(422, "unresolved_reference");
    assert_has(publish("a", "key:conversation").problem(422, "invalid_definition"), "no output schema");
    for (id, key, target) in
        [("a", "triage", "key:triage".into()), ("b", "monitor", format!("id:{}", id_of(INSTANCE, "monitor")))]
    {
        let reference = format!("agent_definition:{target}");
        assert_eq!(publish(id, &target).expect(201)["pins"][&reference], id_of(ACME, key));
        assert_eq!(
            Some(&served.manifest(id).schemas[&reference]),
            served.manifest(key).definition.contracts.output_schema.as_ref()
        );
    }
}

#[test]
fn a_strangers_text_reaches_no_file_of_the_host() {
    let served = Served::new();
    for name in ["prompts/private.md", "a.tailoring.md", "helper.agent.md", "schemas/private.json"] {
        served.home.write(name, "{}");
    }
    let absolute = served.home.path("prompts/private.md");
    for key in ["private", "../prompts/private", absolute.to_str().unwrap()] {
        served.publish(ACME, "a", &with_base("1.0.0", key)).problem(422, "unresolved_reference");
    }
    served.publish(ACME, "a", "contracts: { output_schema: 'schema://private' }").problem(422, "invalid_definition");
    served.publish(ACME, "../a", "version: 1.0.0").problem(422, "invalid_definition");
    served.publish(ACME, "a", "agents: [helper, planner]").expect(201);
    let manifest = served.manifest("a");
    assert_eq!((manifest.tailoring, manifest.definition.agents), (None, vec!["planner".to_owned()]));
}
