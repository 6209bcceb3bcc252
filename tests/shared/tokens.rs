//! Tokens and members: nobody comes by more than they were given, or by another's name.

use super::served::*;
use crate::support::*;

fn set(served: &Served, by: &str, member: &str, field: &str, value: &str) -> Answer {
    served.call(by, &format!("PUT {ACME}/members/{member}/{field}"), json!({ field: value }))
}

#[test]
fn the_owners_token_is_printed_once_and_replaced_from_the_machine() {
    let Served { node, home, owner } = Served::new();
    assert_eq!(node.terminate(), (Some(0), String::new()));
    let node = Node::start(&home);
    assert_eq!(node.printed, None);
    assert_eq!(node.get(&owner, "/v1/me").expect(200)["project"], Value::Null);

    let replacement = home.remit(&["token", "owner"]).expect(0).stdout;
    node.get(replacement.trim(), "/v1/instance/projects").expect(200);
    // The change was another process's, so this node sees it once its cache has lapsed.
    let status =
        std::iter::repeat_with(|| node.get(&owner, "/v1/me").status).take(100_000).find(|status| *status != 200);
    assert_eq!(status, Some(401));
}

#[test]
fn nodes_that_start_together_print_one_token_and_seed_once() {
    let home = Home::new("");
    let nodes = std::thread::scope(|scope| {
        [(); 3].map(|()| scope.spawn(|| Node::start(&home))).map(|node| node.join().unwrap())
    });
    let printed: Vec<_> = nodes.iter().filter_map(|node| node.printed.as_ref()).collect();
    assert_eq!(printed.len(), 1);
    for node in &nodes {
        let commands = node.get(printed[0], &format!("{INSTANCE}/commands")).expect(200);
        let names: Vec<_> =
            commands["items"].as_array().unwrap().iter().map(|record| &record["body"]["command"]).collect();
        assert_eq!(names, ["create_project", "publish_agent_definition", "issue_owner_token"]);
    }
}

#[test]
fn a_secret_is_neither_stored_nor_listed_nor_recorded() {
    let served = Served::new();
    let issued = served.issue(&served.owner, "acme", " Ada ", "admin");
    let token = issued.field(201, "token");
    assert_eq!(served.get(&token, "/v1/me").field(200, "did"), "did:remit:user:ada");
    let life = issued.field(201, "expires_at").parse::<remit_journal::Time>().unwrap().0 - remit_journal::Time::now().0;
    assert_eq!(life / 86_400_000_000, 89);
    let shown = ["tokens", "commands"].map(|list| served.get(&token, &format!("{ACME}/{list}")).text);
    for text in shown.into_iter().chain([served.home.stored_bytes()]) {
        assert!(!text.contains(&token[6..]) && !text.contains(&served.owner[6..]));
    }
    assert_eq!(served.column(&format!("{ACME}/tokens"), "id"), [issued.field(201, "id")]);
    for seconds in [0, u64::MAX] {
        let new = json!({ "actor": "ada", "role": "admin", "expires_in": seconds });
        served.post(&token, &format!("{ACME}/tokens"), new).problem(422, "bad_expiry");
    }
}

#[test]
fn revoking_and_demoting_take_effect_at_once() {
    let served = Served::new();
    let issued = served.issue(&served.owner, "acme", "ada", "admin");
    let (token, tokens) = (issued.field(201, "token"), format!("{ACME}/tokens"));
    served.get(&token, &tokens).expect(200);
    set(&served, &served.owner, "ada", "role", "reviewer").expect(200);
    served.get(&token, &tokens).problem(403, "permission_denied");
    let revoked = served.post(&served.owner, &format!("{tokens}/{}/revoke", issued.field(201, "id")), Value::Null);
    assert!(revoked.expect(200)["revoked_at"].is_string());
    served.get(&token, ACME).problem(401, "unauthenticated");
}

#[test]
fn nobody_gives_a_role_above_their_own_or_the_system_role() {
    let served = Served::new();
    let (admin, boss) = (served.token("acme", "ada", "admin"), served.issue(&served.owner, "acme", "boss", "owner"));
    served.issue(&admin, "acme", "new", "owner").problem(403, "role_too_high");
    served.issue(&served.owner, "acme", "new", "system").problem(403, "role_too_high");
    set(&served, &served.owner, "ada", "role", "system").problem(403, "role_too_high");
    set(&served, &admin, "ada", "role", "owner").problem(403, "role_too_high");
    set(&served, &admin, "boss", "role", "read_only").problem(403, "role_too_high");
    served
        .post(&admin, &format!("{ACME}/tokens/{}/revoke", boss.field(201, "id")), Value::Null)
        .problem(403, "role_too_high");
    assert_eq!(served.column(&format!("{ACME}/members"), "role"), ["admin", "owner"]);
}

#[test]
fn nobody_mints_a_token_for_a_superior_or_for_anothers_equal() {
    let served = Served::new();
    let admin = served.token("acme", "ada", "admin");
    for (name, role) in [("boss", "owner"), ("peer", "admin"), ("clerk", "operator")] {
        served.token("acme", name, role);
    }
    served.issue(&admin, "acme", "BOSS", "read_only").problem(403, "role_too_high");
    served.issue(&admin, "acme", "peer", "admin").problem(403, "not_your_member");
    set(&served, &admin, "peer", "role", "operator").problem(403, "not_your_member");
    served.issue(&admin, "acme", "clerk", "operator").problem(403, "not_your_member");
    served.issue(&admin, "acme", "ada", "manager").problem(409, "role_differs");
    for (name, role) in [("ada", "admin"), ("deputy", "admin"), ("deputy", "admin")] {
        assert_eq!(served.issue(&admin, "acme", name, role).field(201, "issuer"), "did:remit:user:ada");
    }
}

#[test]
fn a_token_that_its_issuer_may_have_kept_does_not_rise_above_them() {
    let served = Served::new();
    let kept = served.issue(&served.token("acme", "ada", "admin"), "acme", "clerk", "operator").field(201, "id");
    set(&served, &served.owner, "clerk", "role", "admin").expect(200);
    assert_has(set(&served, &served.owner, "clerk", "role", "owner").problem(409, "issued_from_below"), "ada");
    served.post(&served.owner, &format!("{ACME}/tokens/{kept}/revoke"), Value::Null).expect(200);
    set(&served, &served.owner, "clerk", "role", "owner").expect(200);
}

#[test]
fn a_new_member_gets_the_issuers_tier_and_nobody_the_operators() {
    let served = Served::new();
    let (ada, bob) = (served.token("acme", "ada", "admin"), served.token("acme", "bob", "owner"));
    set(&served, &served.owner, "ada", "tier", "operator").problem(422, "unknown_tier");
    set(&served, &served.owner, "ada", "tier", "gold").expect(200);
    served.issue(&ada, "acme", "cat", "operator").expect(201);
    served.issue(&bob, "acme", "dan", "operator").expect(201);
    assert_eq!(served.column(&format!("{ACME}/members"), "tier"), ["gold", "standard", "gold", "standard"]);
    set(&served, &served.owner, "dan", "tier", "gold").expect(200);
    served.issue(&bob, "acme", "dan", "operator").problem(403, "not_your_tier");

    let change = |tier| served.call(&served.owner, &format!("PATCH {ACME}"), json!({ "tier": tier }));
    change("operator").problem(422, "unknown_tier");
    change("gold").expect(200);
    assert_eq!(served.get(&bob, "/v1/me").field(200, "tier"), "gold");
}

#[test]
fn an_agent_can_hold_a_token_and_never_approves_or_issues() {
    let served = Served::new();
    served.issue(&served.owner, "acme", "agent:absent", "admin").problem(404, "agent_not_found");
    let token = served.token("acme", "agent:Triage", "admin");
    let me = served.get(&token, "/v1/me").expect(200);
    assert_eq!(me["did"], served.get(&token, &format!("{ACME}/agents/triage")).expect(200)["did"]);
    let permissions = me["permissions"].as_array().unwrap();
    assert!(permissions.contains(&json!("run")) && !permissions.contains(&json!("approve")));
    served.issue(&token, "acme", "puppet", "reviewer").problem(403, "permission_denied");
    set(&served, &served.owner, "did:remit:agent:triage", "role", "operator").expect(200);
}

#[test]
fn a_member_answers_for_their_chain_of_issuers_and_for_nobody_else() {
    let served = Served::new();
    let (ada, _) = (served.token("acme", "ada", "owner"), served.token("acme", "dan", "reviewer"));
    let bob = served.issue(&ada, "acme", "bob", "admin").field(201, "token");
    let cat = served.issue(&bob, "acme", "cat", "operator").field(201, "token");
    let eve = served.issue(&ada, "acme", "eve", "operator").field(201, "token");
    served.issue(&served.token("rival", "cat", "owner"), "rival", "dan", "admin").expect(201);
    block_on(async {
        let access = served.access().await;
        let everyone = ["user:ada", "user:bob", "user:cat", "user:dan", "user:eve", "operator:owner", "operator:root"];
        for (token, expected) in [
            (&ada, "user:ada user:bob user:cat user:eve"),
            (&cat, "user:ada user:bob user:cat user:eve"),
            (&eve, "user:ada user:bob user:cat user:eve"),
            (&served.owner, "operator:owner operator:root"),
        ] {
            let member = access.authenticate(token).await.unwrap().enter("acme").await.unwrap();
            for other in everyone {
                let answers = member.answers_for(&format!("did:remit:{other}")).await.unwrap();
                assert_eq!(answers, expected.contains(other), "{} for {other}", member.did);
            }
        }
    });
}

#[test]
fn an_admin_cannot_act_as_an_approver_nor_keep_their_rank_through_a_token() {
    let served = Served::of(Home::new("[policy.roles]\nfinance = [\"fay\"]"));
    let ada = served.token("acme", "ada", "admin");
    served.token("acme", "rita", "reviewer");
    for approver in ["rita", "Fay"] {
        served.issue(&ada, "acme", approver, "reviewer").problem(403, "not_your_member");
    }
    let [spare, lowly] = [("spare", "admin"), ("lowly", "read_only")]
        .map(|(name, role)| served.issue(&ada, "acme", name, role).field(201, "token"));
    served.remit(&served.owner, &["members", "role", "ada", "read_only", "--project", "acme"]).expect(0);
    assert_eq!([spare, lowly].map(|token| served.get(&token, "/v1/me").status), [401, 200]);
}
