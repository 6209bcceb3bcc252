//! Signing in, and each way in which a session ends.

use super::visitor::*;
use crate::shared::served::*;
use crate::support::*;

#[test]
fn the_cookie_is_out_of_scripts_reach_secure_on_https_and_no_key_to_the_api() {
    let served = Served::new();
    let (token, stranger) = (served.token("acme", "ada", "admin"), Visitor::stranger(&served));
    let cookie = |headers: &[_]| {
        let welcome = stranger.send("POST /sign-in", headers, &[("token", &format!("\u{feff} {token}\r\n"))]);
        welcome.headers["set-cookie"].to_str().unwrap().to_owned()
    };
    let plain = cookie(&[]);
    assert!(plain.ends_with("; HttpOnly; SameSite=Lax") && !plain.contains(&token), "{plain}");
    for header in [("x-forwarded-proto", "https"), ("origin", &served.url.replace("http:", "https:"))] {
        let secure = cookie(&[header]);
        assert!(secure.starts_with("__Host-") && secure.ends_with("; Secure"), "{secure}");
        Visitor { cookie: format!("a=b; {}", secure.split(';').next().unwrap()), ..stranger.clone() }.read("/runs");
    }
    let ada = Visitor::new(&served, &token);
    let secret = ada.cookie.split_once('=').unwrap().1;
    ada.get(ACME).problem(401, "unauthenticated");
    served.get(secret, ACME).problem(401, "unauthenticated");
    assert!(!served.home.stored_bytes().contains(secret) && !ada.html("/runs").contains(secret));
}

#[test]
fn a_session_works_on_every_node_until_sign_out_revocation_or_expiry() {
    let served = Served::new();
    let other = Node::start(&served.home);
    let elsewhere = |visitor: &Visitor| Visitor { url: other.url.clone(), ..visitor.clone() };
    let is_out = |visitor: &Visitor| visitor.get("/p/acme/runs").status == 303;
    let issued = served.issue(&served.owner, "acme", "ada", "admin");
    let [first, second, third] = [(); 3].map(|()| Visitor::new(&served, &issued.field(201, "token")));
    assert_has(elsewhere(&first).read("/runs"), "ada admin");

    assert_has(elsewhere(&first).submit("/sign-out", &[]).headers["set-cookie"].to_str().unwrap(), "Max-Age=0");
    assert!(is_out(&first) && is_out(&elsewhere(&first)) && !is_out(&second) && !is_out(&third));
    served.post(&served.owner, &format!("{ACME}/tokens/{}/revoke", issued.field(201, "id")), Value::Null).expect(200);
    assert!(is_out(&second));
    until(|| is_out(&elsewhere(&third)));

    let [late, old] = ["reviewer", "manager"].map(|role| Visitor::with_role(&served, role));
    served.home.sql("UPDATE tokens SET expires_at = 1 WHERE actor = 'did:remit:user:reviewer'").unwrap();
    until(|| is_out(&late));
    assert!(!is_out(&old));
    served.home.sql("UPDATE sessions SET expires_at = 1").unwrap();
    assert!(is_out(&old));
}

#[test]
fn only_a_person_with_a_live_token_signs_in() {
    let served = Served::new();
    let agent = served.token("acme", "agent:triage", "manager");
    let peer = served.token("acme", "partner", "peer");
    for (token, status, words) in [
        (&*peer, 403, "lacks the permission"),
        ("", 401, "unknown"),
        ("remit_0", 401, "unknown"),
        (&*agent, 403, "An agent cannot"),
    ] {
        let answer = Visitor::stranger(&served).submit("/sign-in", &[("token", token)]);
        assert_has(answer.page(status), words);
        assert!(!answer.headers.contains_key("set-cookie") && !answer.text.contains(&agent));
    }
}

#[test]
fn signing_in_leads_to_the_page_that_was_asked_for_and_never_to_another_site() {
    let served = Served::new();
    let stranger = Visitor::stranger(&served);
    let form = stranger.get(stranger.get("/p/acme/runs?outcome=failed").location()).text;
    let asked = between(&form, r#"name="next" value=""#, "\"").next().unwrap();
    let after = |next| stranger.submit("/sign-in", &[("token", &served.owner), ("next", next)]).location().to_owned();
    assert_eq!(after(asked), "/p/acme/runs?outcome=failed");
    for next in ["", "https://example.com", "//example.com", "/\\example.com", "/\t/example.com", "/p/\r\nx: y"] {
        assert_eq!(after(next), "/");
    }
}

#[test]
fn the_owner_picks_a_project_and_a_member_has_their_own() {
    let served = Served::new();
    let owner = Visitor::new(&served, &served.owner);
    assert_eq!(Vec::from_iter(between(&owner.get("/").text, "href=\"/p/", "/")), ["acme", "rival"]);
    assert_has(owner.get("/p/rival/runs").page(200), "Project rival Switch");
    assert_eq!(Visitor::with_role(&served, "read_only").get("/").location(), "/p/acme/runs");
}
