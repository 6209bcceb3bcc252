//! Pages come only from the hosts that the operator lists.

use crate::support::*;

#[test]
fn every_url_and_every_redirect_is_checked_against_the_list() {
    let unlisted = Server::start(|_, _| Reply::ok("private"));
    let away = unlisted.url.clone();
    let site = Server::start(move |request, _| match request.line.as_str() {
        "GET /near" => Reply::status(302, "").header("location", "/page"),
        "GET /far" => Reply::status(302, "").header("location", &away),
        _ => Reply::ok("<script>junk()</script><p>Tom &amp; Ann</p>").header("content-type", "text/html"),
    });
    let host = site.url.trim_start_matches("http://");
    let urls = [
        format!("{}/near", site.url),
        format!("{}/far", site.url),
        unlisted.url.clone(),
        unlisted.url.replace("//", &format!("//{host}@")),
        format!("ftp://{host}/"),
    ];
    let model = Server::model([calls(urls.map(|url| ("web_fetch", json!({ "url": url })))), says("Done.")]);
    let run = Home::new(&format!("[web]\nhosts = [\"{host}\"]\n{}", model.as_route("default"))).ask("tools: web", &[]);
    let results = model.last().said("tool");
    assert_eq!(results[0].trim(), "Tom & Ann");
    assert_has(&results[1], "the redirect was not followed");
    assert_eq!(run.statuses().iter().filter(|status| *status == "denied host_not_allowed").count(), 3);
    assert!(unlisted.lines().is_empty());
}

#[test]
fn a_wildcard_covers_subdomains_and_no_look_alike() {
    let web = std::sync::Arc::new(
        remit_connect::Operation::web(&remit_connect::WebConfig { hosts: vec!["*.Example.test".into()] }).unwrap(),
    );
    // Preparing a call sends nothing.
    let terms = remit_connect::CallTerms { call: ("run", 1), is_write: false, retries: 0, limit: 1, origin: None };
    let is_allowed = |url: &str| web.prepare(&json!({ "url": url }).to_string(), terms).is_ok();
    assert!(["https://docs.example.test/a", "http://A.B.EXAMPLE.TEST:80"].into_iter().all(is_allowed));
    assert!(
        !["https://badexample.test", "https://a.example.test.other.test", "https://a.example.test:8443"]
            .into_iter()
            .any(is_allowed)
    );
    assert_has(Home::new("[web]\nhosts = [\"*\"]").remit(&["check", "a.md"]).refusal(), "`*` is not a host");
}
