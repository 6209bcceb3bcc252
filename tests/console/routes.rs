//! Every route of the console, tried by everyone who should not get in.

use std::collections::BTreeMap;

use remit_server::console::{Route, Rule, routes};

use super::visitor::*;
use crate::shared::routes::{ROLES, filled, has, ids, invented};
use crate::shared::served::*;
use crate::support::*;

/// Enough to get any form as far as looking up what its path names.
const FIELDS: [(&str, &str); 3] = [
    ("approved", "true"),
    ("text", "Hello."),
    ("record", "sha256:0000000000000000000000000000000000000000000000000000000000000000"),
];

/// Each of a project's routes, with the name of its permission.
fn in_project() -> Vec<(Route, &'static str)> {
    let named = |route: Route| if let Rule::Project(needed) = route.rule { Some((route, needed.name())) } else { None };
    let all: Vec<_> = routes().into_iter().filter_map(named).collect();
    assert!(all.len() >= 40, "the console has only {} routes in a project", all.len());
    all
}

fn call(visitor: &Visitor, route: &Route, project: &str, ids: &BTreeMap<&str, String>) -> Answer {
    let path = filled(&route.path, project, ids);
    let answer = if route.method == "GET" { visitor.get(&path) } else { visitor.submit(&path, &FIELDS) };
    assert!(answer.status < 500, "{path}: {answer:?}");
    answer
}

#[test]
fn only_signing_in_and_the_assets_are_open_and_only_pages_to_the_read_only_role() {
    for Route { method, path, rule, .. } in routes() {
        match rule {
            Rule::Open => assert!(path == "/sign-in" || path.starts_with("/assets/"), "{path}"),
            Rule::Session => assert!(["/", "/sign-out"].contains(&&*path), "{path}"),
            Rule::Project(needed) => assert!(method == "GET" || !has("read_only", needed.name()), "{path}"),
        }
    }
}

#[test]
fn no_route_answers_without_a_session_and_each_forbids_scripts_frames_and_caches() {
    let served = Served::new();
    let (ids, stranger, owner) = (ids(&served), Visitor::stranger(&served), Visitor::new(&served, &served.owner));
    let holder = Visitor { cookie: format!("remit_session={}", served.owner), ..stranger.clone() };
    for route in routes().iter().filter(|route| route.rule != Rule::Open) {
        let mut answers = Vec::from([&stranger, &holder].map(|visitor| call(visitor, route, "acme", &ids)));
        let bearer = [("authorization", &*format!("Bearer {}", served.owner))];
        answers.push(stranger.send(&format!("{} {}", route.method, filled(&route.path, "acme", &ids)), &bearer, &[]));
        answers.iter().for_each(|answer| assert!(answer.location().starts_with("/sign-in"), "{}", route.path));
        answers.extend((route.method == "GET").then(|| call(&owner, route, "acme", &ids)));
        for Answer { headers, .. } in answers {
            let policy = headers["content-security-policy"].to_str().unwrap();
            assert!(policy.starts_with("default-src 'none'") && !policy.contains("unsafe"), "{policy}");
            assert_has(policy, "frame-ancestors 'none'");
            assert_eq!([&headers["cache-control"], &headers["x-content-type-options"]], ["no-store", "nosniff"]);
        }
    }
}

#[test]
fn no_form_is_taken_without_its_sessions_seal_or_from_another_site() {
    let served = Served::new();
    let (ids, [ada, bob]) = (ids(&served), ["owner", "admin"].map(|role| Visitor::with_role(&served, role)));
    let commands = served.column(&format!("{ACME}/commands"), "id");
    for route in routes().iter().filter(|route| route.method == "POST") {
        let request = format!("POST {}", filled(&route.path, "acme", &ids));
        let send = |headers: &[_], seal| ada.send(&request, headers, &[&FIELDS[..], &[("csrf", seal)]].concat());
        for header in [("sec-fetch-site", "cross-site"), ("sec-fetch-site", "same-site"), ("origin", "null")] {
            assert_has(send(&[header], &*ada.seal).page(403), "not from your session");
        }
        for seal in ["", &*bob.seal].into_iter().filter(|_| route.rule != Rule::Open) {
            assert_has(send(&[("origin", &ada.url)], seal).page(403), "not from your session");
        }
    }
    assert_eq!(served.column(&format!("{ACME}/commands"), "id"), commands);
}

#[test]
fn each_role_gets_exactly_its_permissions() {
    let served = Served::new();
    let ids = ids(&served);
    for role in ROLES {
        let visitor = Visitor::with_role(&served, role);
        for (route, permission) in in_project() {
            let answer = call(&visitor, &route, "acme", &ids);
            match has(role, permission) {
                false => assert_has(answer.page(403), &format!("lacks the permission {permission} .")),
                true if route.path.ends_with("{memory}") && !has(role, "name-subject") => drop(answer.page(404)),
                true if route.method == "GET" => assert!(answer.status < 400, "{role} {}: {answer:?}", route.path),
                true => assert!(![403, 404].contains(&answer.status), "{role} {}: {answer:?}", route.path),
            }
        }
    }
}

#[test]
fn a_role_is_shown_no_link_or_button_that_it_cannot_use() {
    let served = Served::new();
    let (ids, all) = (ids(&served), in_project());
    served.post(&served.owner, &format!("{ACME}/switches/on"), json!({ "agent": "triage" })).expect(200);
    let mut counts = Vec::new();
    for role in ROLES {
        let mut used = std::collections::BTreeSet::new();
        for (address, html) in Visitor::with_role(&served, role).crawl() {
            for action in between(&html, "action=\"", "\"").filter(|action| *action != "/sign-out") {
                let is_its = |(route, _): &&(Route, _)| {
                    let (own, asked) = (route.path.split('/'), action.split('/'));
                    route.method == "POST"
                        && own.clone().count() == asked.clone().count()
                        && own.zip(asked).all(|(own, asked)| own == asked || own.starts_with('{'))
                };
                let (route, permission) = all.iter().find(is_its).unwrap_or_else(|| panic!("{address} has {action}"));
                assert!(has(role, permission), "{address} shows {action} to {role}");
                used.insert(&route.path);
            }
            // The run is another's.
            assert!(has(role, "stop") || !html.contains(&format!("{}/cancel", ids["run"])), "{role}");
        }
        counts.push(used.len());
    }
    assert!(counts[0] >= 15 && counts[5] == 0, "{counts:?}");
}

#[test]
fn anothers_project_is_answered_just_as_one_that_does_not_exist() {
    let served = Served::new();
    let (ids, outsider) = (ids(&served), Visitor::new(&served, &served.token("rival", "eve", "owner")));
    let owner = Visitor::new(&served, &served.owner);
    for (route, _) in in_project() {
        let absent = call(&outsider, &route, "absent", &ids).page(404);
        for (visitor, project) in [(&outsider, "acme"), (&outsider, "local"), (&outsider, "%00"), (&owner, "local")] {
            assert_eq!(call(visitor, &route, project, &ids).page(404), absent, "{}", route.path);
        }
    }
}

#[test]
fn anothers_ids_mean_nothing_in_ones_own_project() {
    let served = Served::new();
    let (ids, outsider) = (ids(&served), Visitor::new(&served, &served.token("rival", "eve", "owner")));
    let invented = invented(&ids);
    for (route, _) in in_project() {
        let [real, absent] = [&ids, &invented].map(|ids| {
            let answer = call(&outsider, &route, "rival", ids);
            let text = if route.path.matches('{').count() > 1 { answer.page(404) } else { answer.text };
            assert!(!text.contains("acme") && !text.contains("handmade"), "{}: {text}", route.path);
            let run_of_decision = ids["decision"].split('_').nth(1).unwrap();
            ids.values().fold(text, |text, id| text.replace(id, "")).replace(run_of_decision, "")
        });
        assert!(route.path.matches('{').count() == 1 || real == absent, "{real}\n{absent}");
    }
    for path in [
        "runs?outcome=waiting".into(),
        format!("publish-agent?from={}", ids["agent"]),
        format!("agents/triage/compare?with={}", ids["agent"]),
    ] {
        let answer = outsider.get(&format!("/p/rival/{path}"));
        assert!(answer.status == 404 || answer.text.contains("No run matches"), "{path}");
    }
    assert_eq!(served.column(&format!("{ACME}/decisions"), "id"), [ids["decision"].as_str()]);
}

#[test]
fn a_suspended_project_refuses_its_members_everywhere() {
    let served = Served::new();
    let (ids, ada) = (ids(&served), Visitor::with_role(&served, "owner"));
    served.change(ACME, json!({ "suspended": true }));
    for (route, _) in in_project() {
        assert_has(call(&ada, &route, "acme", &ids).page(403), "project is suspended");
    }
    assert_has(Visitor::new(&served, &served.owner).read("/runs"), "This project is suspended");
}
