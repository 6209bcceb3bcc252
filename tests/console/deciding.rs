//! The inbox, and launching from a thread.

use super::visitor::*;
use crate::shared::served::*;
use crate::support::*;

fn field(html: &str, name: &str) -> String {
    between(html, &format!(r#"name="{name}" value=""#), "\"").next().unwrap().into()
}

#[test]
fn an_answer_is_to_the_exact_call_that_was_shown_and_keeps_its_reason() {
    let api = Server::start(|_, _| Reply::ok(1));
    let home = Home::new(&format!("{}\n[policy.packs]\nmoney = \"money.cedar\"", api.as_api("")));
    let rule = r#"@id("all-orders") @escalate forbid (principal, action == Action::"tool:api/post", resource);"#;
    home.write("config/remit/money.cedar", rule);
    let served = Served::enabled(home);
    served.upload(ACME, probe(json!({}))).expect(201);
    let (ada, lena) = (served.token("acme", "ada", "operator"), Visitor::with_role(&served, "reviewer"));
    let waiting = served.probe(&ada, json!([{ "post": { "sum": 5 } }, { "post": { "sum": 5000 } }]));
    let [run, first] = ["run", "decision"].map(|name| waiting[name].as_str().unwrap());
    let inbox = lena.html("/decisions");
    for part in
        [r#"tool:api/post {"sum":5}"#, "Rule all-orders of money", "probe 1.0.0, for ada", "Decisions 1 waiting"]
    {
        assert_has(words(&inbox), part);
    }
    let shown = field(&inbox, "record");
    assert_has(
        lena.act(&format!("/decisions/{first}/approve"), &[("record", &shown), ("reason", "Checked")]),
        "Approved.",
    );

    let second = served.settled(run)["decision"].as_str().unwrap().to_owned();
    for stale in [first, &second, run] {
        lena.submit(&format!("/p/acme/decisions/{stale}/approve"), &[("record", &shown)]).page(409);
    }
    lena.submit(&format!("/p/acme/decisions/{second}/approve"), &[]).page(422);
    let page = lena.html(&format!("/runs/{run}"));
    let fields = [("record", &*field(&page, "record")), ("back", &field(&page, "back")), ("reason", "Too dear")];
    assert_has(lena.submit(&format!("/p/acme/decisions/{second}/decline"), &fields).location(), run);
    assert_eq!((&served.settled(run)["outcome"], api.requests().len()), (&json!("completed"), 1));
    for part in
        ["approved by did:remit:user:reviewer Checked", "declined by did:remit:user:reviewer Too dear", "denied #2"]
    {
        assert_has(lena.read(&format!("/runs/{run}")), part);
    }
}

#[test]
fn nothing_starts_until_its_capability_has_been_shown() {
    let served = Served::probing(CONFIG, json!({ "authority": { "governance_class": "hitl-required" } }));
    let (ada, text) = (Visitor::with_role(&served, "operator"), r#"@probe [{"get": "launched"}]"#);
    for shown in [String::new(), field(&ada.html("/launch"), "shown")] {
        let refused = ada.submit("/p/acme/threads", &[("text", text), ("shown", &shown)]);
        for part in ["What probe 1.0.0 can do for you", "tool:api/get", "Must ask tool:api/post", text] {
            assert_has(refused.page(409), part);
        }
    }
    assert!(["runs", "threads"].iter().all(|list| served.column(&format!("{ACME}/{list}"), "id").is_empty()));

    let shown = field(&ada.html("/launch?to=@probe"), "shown");
    let thread = ada.submit("/p/acme/threads", &[("text", text), ("shown", &shown)]).location().replace("#last", "");
    assert_eq!(served.settled("last")["result"], json!(["launched"]));
    let said = ada.act(&format!("{}/messages", thread.trim_start_matches("/p/acme")), &[("text", "Thanks, @probe")]);
    assert_has(said, r#"probe 1.0.0 completed Open the run [ "launched" ] operator"#);
    assert_has(ada.read("/launch"), text);
    served.change(ACME, json!({ "disable": ["default"] }));
    assert_has(ada.read("/launch"), "cannot run for you The model route default is not enabled");
}
