//! What agents and people write stays text, and nothing in a call that awaits approval goes unseen.

use super::visitor::*;
use crate::shared::served::*;
use crate::support::*;

const MARKUP: &str = "\"'></textarea><script>alert(1)</script><img src=x>";

#[test]
fn markup_stays_text_on_every_page() {
    let about = json!({ "name": MARKUP, "purpose": { "mission": MARKUP }, "domain_scope": MARKUP });
    let served = Served::probing(CONFIG, about);
    let post =
        |path: &str, body| assert!(served.post(&served.owner, &format!("{ACME}{path}"), body).status < 300, "{path}");
    for version in ["1.0.0", "2.0.0"] {
        served.prompt(ACME, "tone", &format!("{MARKUP} {version}")).expect(201);
        let text = format!("---\nversion: {version}\nname: {}\n---\n{MARKUP} {version}", json!(MARKUP));
        post("/agents", json!({ "name": "writer.agent.md", "text": text }));
    }
    post("/memory", json!({ "records": [{ "tier": "profile", "key": MARKUP, "text": MARKUP, "subject": MARKUP }] }));
    post("/threads", json!({ "text": format!("@probe {}", json!([{ "panic": MARKUP }])), "wait": true }));
    post("/switches/on", json!({ "group": MARKUP }));
    served.probe(&served.owner, json!([{ "log": MARKUP }, { "get": MARKUP }]));
    post("/runs/last/review", json!({ "approved": true }));
    served
        .upload(ACME, probe(json!({ "version": "2.0.0", "authority": { "governance_class": "hitl-required" } })))
        .expect(201);
    served.probe(&served.owner, json!([{ "post": MARKUP }]));

    let ada = Visitor::with_role(&served, "admin");
    let (mut pages, typed) = (ada.crawl(), "%22%27%3E%3C/textarea%3E%3Cscript%3Ealert(1)%3C/script%3E");
    for asked in
        ["/runs?agent=", "/memory?query=", "/memory?subject=", "/launch?to=", "/runs/", "/agents/", "/runs?done="]
    {
        pages.push((asked.into(), ada.get(&format!("/p/acme{asked}{}", typed.replace('/', "%2F"))).text));
    }
    pages.push(("/sign-in".into(), ada.get(&format!("/sign-in?next={typed}")).text));
    for (address, html) in &pages {
        assert!(!html.contains("<script>") && !html.contains("<img src=x") && !html.contains("\"'>"), "{address}");
    }
    for part in [
        "/runs/run_",
        "/records/",
        "/decisions",
        "/threads/",
        "/agents/",
        "/compare",
        "/prompts/",
        "/memory/",
        "/operations",
        "/publish-",
    ] {
        let shows_it =
            |(address, html): &(String, String)| address.contains(part) && words(html).contains("<script>alert(1)");
        assert!(pages.iter().any(shows_it), "{part}");
    }
}

#[test]
fn hidden_characters_in_a_call_are_spelled_out_in_the_console_and_the_terminal() {
    let served = Served::probing(CONFIG, json!({ "authority": { "governance_class": "hitl-required" } }));
    let hidden = "\u{202e}\u{2066}\u{200b}\u{200d}\u{ad}\u{a0}\u{3164}\u{fe0f}\u{e0041}\u{e0100}\u{9b}";
    served.probe(&served.owner, json!([{ "post": format!("pay {hidden} é中") }]));
    served.probe(&served.owner, json!([{ "workspace": { "write": ["a.txt", format!("one\r\ntwo{hidden}")] } }]));
    let (inbox, terminal) = (
        Visitor::with_role(&served, "reviewer").html("/decisions"),
        served.remit(&served.owner, &["decisions", "--project", "acme"]),
    );
    let terminal = terminal.expect(0).stdout;
    for shown in [&inbox, &terminal] {
        assert!(!shown.contains(|c| hidden.contains(c) || c == '\r') && shown.contains("é中"), "{shown:?}");
    }
    let spelled = hidden.escape_default().to_string();
    assert_eq!(between(&inbox, "not be seen\">", "</mark>").collect::<String>(), format!("\\r{spelled}{spelled}"));
    assert_eq!((terminal.matches(&spelled).count(), terminal.matches("one\\r\n").count()), (2, 1), "{terminal}");
}
