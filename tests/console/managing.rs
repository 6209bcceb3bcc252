//! Agents, prompts, the matrix, memory, kill switches and tokens.

use super::visitor::*;
use crate::shared::served::*;
use crate::support::*;

#[test]
fn an_agent_is_published_compared_archived_and_set_active() {
    let served = Served::enabled(Home::new(CONFIG));
    let ada = Visitor::with_role(&served, "admin");
    let text = |version, tools| format!("---\r\nversion: {version}\r\ntools: [{tools}]\r\n---\r\nPay.");
    let publish = |text: &str| ada.submit("/p/acme/agents", &[("name", " payer.agent.md"), ("text", text)]);
    let first = publish(&text("1.0.0", "api/get")).location().replace("?done=published", "");
    let page = ada.read(&first);
    for part in
        ["Call get on api, which changes nothing. tool:api/get never used", "import tool:api/get;", "risk_tier low"]
    {
        assert_has(&page, part);
    }
    assert_has(
        publish(&text("1.0.0", "api/post")).page(409),
        "raise its version . File name Definition --- version: 1.0.0 tools: [api/post]",
    );
    let compared = ada.read(publish(&text("1.1.0", "payments/refund")).location());
    for part in [
        "Authority widens.",
        "wider import : adds tool:payments/refund",
        "narrower import : removes tool:api/get",
        r#"+ version: "1.1.0""#,
    ] {
        assert_has(&compared, part);
    }
    assert_has(ada.act("/agents/payer/archive", &[]), "payer 1.1.0 archived");
    assert_has(ada.read("/agents"), "With every version archived: payer");
    assert_has(ada.read("/agents/payer"), "Set active");
    assert_has(ada.act(&format!("{}/activate", first.trim_start_matches("/p/acme")), &[]), "payer 1.0.0 active");

    let form = ada.html("/publish-agent?from=payer");
    let written = between(&form, "spellcheck=\"false\">\n", "</textarea>").next().unwrap();
    let compared = ada.read(
        publish(&written.replace("&#34;1.0.0&#34;", "1.2.0"))
            .location()
            .replace("done=published", &format!("with={}", first.rsplit('/').next().unwrap()))
            .as_str(),
    );
    assert_has(compared, "Authority does not widen. Changes Widenings first changed version : 1.0.0 → 1.2.0 Text");
}

#[test]
fn a_prompt_is_published_and_compared_and_kept_while_it_is_pinned() {
    let served = Served::new();
    let ada = Visitor::with_role(&served, "admin");
    assert_has(ada.read("/prompts"), "No prompt is active Publish one");
    let fields = |content| [("key", "Team/Tone"), ("content", content), ("placeholders", " ")];
    assert_has(ada.act("/prompts", &fields("Be brief.\r\nBe kind.")), "team/tone version 1 active");
    assert_has(ada.act("/prompts", &fields("Be brief.\r\nBe frank.")), "Be brief. - Be kind. + Be frank.");
    served.publish(ACME, "a", "version: 1.0.0\nprompt_policy: { base_prompt_ref: 'prompt://team/tone' }").expect(201);
    assert_has(ada.submit("/p/acme/prompts/team%2Ftone/archive", &[]).page(409), "Active agents pin it: acme/a");
    let unused = ada.submit("/p/acme/prompts", &[("key", "k"), ("content", "Kept."), ("placeholders", "name, place")]);
    assert!(unused.page(422).contains("has no {{name}}") && unused.text.contains("Kept."));
}

#[test]
fn the_matrix_shows_what_is_reached_through_others_and_what_is_not_enabled() {
    let served = Served::new();
    let ada = Visitor::with_role(&served, "read_only");
    assert_has(ada.read("/authority"), "No agent reaches a tool");
    served.change(ACME, json!({ "enable": ["api"] }));
    served.publish(ACME, "payer", "version: 1.0.0\ntools: [payments/refund, api/get]").expect(201);
    let keys = "version: 1.0.0\nagents: [payer]\ntool_permissions: [{ tool_id: memory-recall }]\nmemory_profile: { episodic_memory_access: read }";
    served.publish(ACME, "boss", keys).expect(201);
    let page = ada.read("/authority");
    for part in [
        "Tools Memory api payments not enabled episodic",
        "boss low risk get reads, via payer refund changes, via payer read",
        "payer low risk get refund changes",
    ] {
        assert_has(&page, part);
    }
    assert_has(ada.read("/agents/boss"), "Through payer 1.0.0, it can");
}

#[test]
fn memory_is_decided_on_searched_traced_and_forgotten() {
    let served = Served::of(Home::new("[memory]\ncommitted_by = \"people\""));
    served.upload(ACME, built("example-agents/concierge")).expect(201);
    let (ada, other) = (Visitor::with_role(&served, "admin"), Visitor::with_role(&served, "reviewer"));
    let mut cities = Vec::new();
    for city in ["Leeds", "York"] {
        let input = json!({ "says": "My kettle leaks", "facts": { "city": city } });
        served
            .ask(&served.owner, json!({ "agent": "concierge", "subject": "bob", "input": input, "wait": true }))
            .expect(200);
        assert_has(ada.read("/memory?state=held"), city);
        let held = served.column(&format!("{ACME}/memory?state=held"), "id");
        assert_has(
            ada.act(&format!("/memory/{}/commit", cities.push_mut(held[0].clone())), &[]),
            "Profile memory committed",
        );
        assert_has(ada.act(&format!("/memory/{}/reject", held[1]), &[("reason", "Noise")]), "by admin: Noise");
    }
    let run = served.column(&format!("{ACME}/runs"), "run").remove(0);
    let first = ada.html(&format!("/memory/{}", cities[0]));
    assert_has(words(&first), "Version 2 York committed Version 1 Leeds replaced");
    assert_has(between(&first, "Shown to", "</dd>").next().unwrap(), &run);
    assert_has(ada.read("/memory?query=york&subject=bob"), "York city , version 2");
    assert!(!other.read("/memory").contains("York") && !other.read("/memory?query=york").contains("York"));
    other.get("/p/acme/memory?subject=bob").page(403);
    other.get(&format!("/p/acme/memory/{}", cities[1])).page(404);

    assert_has(ada.act(&format!("/memory/{}/forget", cities[1]), &[]), "Only its lineage is kept");
    let page = ada.read(&format!("/runs/{run}"));
    assert!(page.contains("(erased)") && page.contains("The chain verifies") && !page.contains("York"), "{page}");
    served
        .post(
            &served.owner,
            &format!("{ACME}/memory"),
            json!({ "records": [{ "tier": "profile", "text": "Hull", "subject": "bob" }] }),
        )
        .expect(200);
    assert_has(ada.act("/memory/forget", &[("subject", "bob")]), "No record is in this state");
    served.home.is_altered.store(true, std::sync::atomic::Ordering::Relaxed);
}

#[test]
fn a_kill_switch_stops_an_agent_and_a_token_is_shown_once() {
    let served = Served::probing(CONFIG, json!({}));
    let (ada, switch) = (Visitor::with_role(&served, "admin"), [("kind", "agent"), ("name", "probe")]);
    let issue = |role| ada.submit("/p/acme/tokens", &[("actor", "Bob"), ("role", role), ("days", "1")]);
    assert_has(issue("owner").page(403), "above your own");
    let token = between(&issue("operator").text, "class=\"secret\">", "<").next().unwrap().to_owned();
    assert!(!ada.html("/tokens").contains(&token));

    assert_has(ada.act("/switches/on", &switch), "probe agent stopped admin");
    served.ask(&token, json!({ "agent": "probe", "input": [] })).problem(409, "kill_switch");
    assert_has(ada.act("/switches/off", &switch), "None is on.");
    served.probe(&token, json!([]));
    let id = served.column(&format!("{ACME}/tokens"), "id").pop().unwrap();
    assert_has(ada.act(&format!("/tokens/{id}/revoke"), &[]), "revoked operator");
    served.get(&token, ACME).problem(401, "unauthenticated");
}
