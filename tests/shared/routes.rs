//! Every route in the OpenAPI document, tried by everyone who should not get in. `console::routes` does the same for
//! the console.

use std::collections::BTreeMap;

use super::served::*;
use crate::support::*;

pub const ROLES: [&str; 6] = ["owner", "admin", "manager", "operator", "reviewer", "read_only"];

/// Who has each permission, written out apart from the instance's own table.
const PERMISSIONS: [(&str, &str); 12] = [
    ("read", "owner admin manager operator reviewer read_only"),
    ("prompt:manage", "owner admin"),
    ("agent_definition:manage", "owner admin"),
    ("run", "owner admin manager operator"),
    ("approve", "owner admin manager reviewer"),
    ("export", "owner admin manager reviewer"),
    ("forget", "owner admin"),
    ("curate", "owner admin manager"),
    ("tokens", "owner admin"),
    ("name-subject", "owner admin manager"),
    ("stop", "owner admin manager"),
    ("instance", ""),
];

pub fn has(role: &str, permission: &str) -> bool {
    let row = PERMISSIONS.iter().find(|(name, _)| *name == permission);
    permission == "authenticated"
        || row.unwrap_or_else(|| panic!("add `{permission}` to PERMISSIONS")).1.split(' ').any(|held| held == role)
}

/// Something real in `acme` for each parameter that a path can have.
pub fn ids(served: &Served) -> BTreeMap<&'static str, String> {
    let doubter = wat_agent(
        json!({ "task_surface": { "task_timeout_ms": 1, "escalation_on_timeout": true } }),
        "",
        "(loop (br 0))",
    );
    served.upload(ACME, doubter).expect(201);
    let waiting = served.ask(&served.owner, json!({ "agent": "handmade", "wait": true }));
    let opened = served.post(&served.owner, &format!("{ACME}/threads"), json!({ "text": "acme's" })).expect(201);
    BTreeMap::from([
        ("run", waiting.field(200, "run")),
        ("decision", waiting.field(200, "decision")),
        ("thread", opened["items"][0]["thread"].as_str().unwrap().into()),
        ("agent", served.publish(ACME, "target", "version: 1.0.0").field(201, "id")),
        ("prompt", served.prompt(ACME, "target", "Be brief.").field(201, "id")),
        ("token_id", served.issue(&served.owner, "acme", "target", "read_only").field(201, "id")),
        ("member", "target".into()),
        ("tier", "procedural".into()),
        ("memory", remembered(served)),
    ])
}

/// For each of `ids`, one like it that means nothing.
pub fn invented(ids: &BTreeMap<&'static str, String>) -> BTreeMap<&'static str, String> {
    let invent = |name, id: &String| if name == "tier" { id.clone() } else { format!("{}0{}", &id[..5], &id[5..]) };
    ids.iter().map(|(name, id)| (*name, invent(*name, id))).collect()
}

/// `template`, with `project` and `ids` for its parameters.
pub fn filled(template: &str, project: &str, ids: &BTreeMap<&str, String>) -> String {
    let fill = |segment| match str::strip_prefix(segment, '{').map(|name| name.trim_end_matches('}')) {
        None => segment,
        Some("project") => project,
        Some("clock") => "0",
        Some(name) => ids.get(name).unwrap_or_else(|| panic!("add a real `{name}` to `ids`")),
    };
    template.split('/').map(fill).collect::<Vec<_>>().join("/")
}

fn remembered(served: &Served) -> String {
    served
        .post(&served.owner, &format!("{ACME}/memory"), json!({ "records": [{ "tier": "profile", "text": "acme's" }] }))
        .expect(200);
    served.column(&format!("{ACME}/memory"), "id").remove(0)
}

struct Operation {
    /// Its method and its path, such as `GET /v1/projects/{project}`.
    template: String,
    permission: String,
    statuses: Vec<u16>,
}

impl Operation {
    fn all(served: &Served) -> Vec<Self> {
        let document = served.get("", "/openapi.json").expect(200);
        let mut all = Vec::new();
        for (path, item) in document["paths"].as_object().unwrap().iter().filter(|(path, _)| *path != "/healthz") {
            all.extend(item.as_object().unwrap().iter().map(|(method, operation)| Self {
                template: format!("{} {path}", method.to_uppercase()),
                permission: operation["x-permission"].as_str().unwrap_or_else(|| panic!("{path} is open")).into(),
                statuses: operation["responses"].as_object().unwrap().keys().map(|key| key.parse().unwrap()).collect(),
            }));
        }
        assert!(all.len() >= 40, "the document lists only {} operations", all.len());
        all
    }

    fn is_in_project(&self) -> bool {
        self.template.contains("{project}")
    }

    /// A body that gets it as far as looking up what its path names.
    fn body(&self) -> Value {
        match self.template.rsplit_once("}/").map(|(_, last)| last) {
            _ if self.template.starts_with("GET ") => Value::Null,
            Some("approve" | "decline" | "reject" | "tier") => json!({}),
            Some("review") => json!({ "approved": true }),
            Some("role") => json!({ "role": "read_only" }),
            Some("messages") => json!({ "text": "Hello." }),
            _ => Value::Null,
        }
    }

    /// Calls it, and checks that the answer's status is documented.
    fn call(&self, served: &Served, token: &str, project: &str, ids: &BTreeMap<&str, String>) -> Answer {
        let answer = served.call(token, &filled(&self.template, project, ids), self.body());
        assert!(answer.status < 500 && self.statuses.contains(&answer.status), "{}: {answer:?}", self.template);
        answer
    }
}

#[test]
fn no_route_answers_without_a_live_token() {
    let served = Served::new();
    let ids = ids(&served);
    let revoked = served.issue(&served.owner, "acme", "gone", "owner");
    served.post(&served.owner, &format!("{ACME}/tokens/{}/revoke", revoked.field(201, "id")), Value::Null).expect(200);
    let brief = json!({ "actor": "late", "role": "owner", "expires_in": 1 });
    let expired = served.post(&served.owner, &format!("{ACME}/tokens"), brief);
    let expires_at: remit_journal::Time = expired.field(201, "expires_at").parse().unwrap();
    while remit_journal::Time::now() < expires_at {
        // Keeps it in the cache to its last moment.
        served.get(&expired.field(201, "token"), "/v1/me");
    }
    let unknown = format!("remit_{}", "0".repeat(64));
    let mut answers = Vec::new();
    for operation in Operation::all(&served) {
        for token in ["", "nonsense", &unknown, &revoked.field(201, "token"), &expired.field(201, "token")] {
            for project in ["acme", "absent"] {
                let answer = operation.call(&served, token, project, &ids);
                assert_eq!(answer.headers.get("www-authenticate").unwrap(), "Bearer", "{}", operation.template);
                answers.push(answer.problem(401, "unauthenticated"));
            }
        }
    }
    answers.dedup();
    assert_eq!(answers.len(), 1);
}

#[test]
fn each_role_gets_exactly_its_permissions() {
    let served = Served::new();
    let ids = ids(&served);
    for role in ROLES {
        let token = served.token("acme", role, role);
        let held = PERMISSIONS.iter().map(|(name, _)| *name).filter(|name| has(role, name));
        assert_eq!(served.get(&token, "/v1/me").expect(200)["permissions"], json!(held.collect::<Vec<_>>()), "{role}");
        for operation in Operation::all(&served) {
            let answer = operation.call(&served, &token, "acme", &ids);
            match has(role, &operation.permission) {
                true => assert!(![401, 403, 404].contains(&answer.status), "{role} {}: {answer:?}", operation.template),
                false => drop(answer.problem(403, "permission_denied")),
            }
        }
    }
}

#[test]
fn only_reads_are_open_to_the_read_only_role_and_the_instance_to_no_role() {
    for Operation { template, permission, .. } in Operation::all(&Served::new()) {
        assert!(template.starts_with("GET ") || !has("read_only", &permission), "{template}");
        assert!(!template.contains(INSTANCE) || permission == "instance", "{template}");
    }
}

#[test]
fn anothers_project_is_answered_just_as_one_that_does_not_exist() {
    let served = Served::new();
    let (ids, outsider) = (ids(&served), served.token("rival", "eve", "owner"));
    let whole = |mut answer: Answer| {
        answer.problem(404, "project_not_found");
        answer.headers.remove("date");
        format!("{answer:?}")
    };
    for suspended in [false, true] {
        served.call(&served.owner, &format!("PATCH {ACME}"), json!({ "suspended": suspended })).expect(200);
        for operation in Operation::all(&served).iter().filter(|operation| operation.is_in_project()) {
            let absent = whole(operation.call(&served, &outsider, "absent", &ids));
            for project in ["acme", "local", "%00", "%20", "%FF"] {
                assert_eq!(whole(operation.call(&served, &outsider, project, &ids)), absent, "{}", operation.template);
            }
            assert_eq!(whole(operation.call(&served, &served.owner, "local", &ids)), absent);
        }
    }
}

#[test]
fn anothers_ids_mean_nothing_in_ones_own_project() {
    let served = Served::new();
    let (ids, outsider) = (ids(&served), served.token("rival", "eve", "owner"));
    let invented = invented(&ids);
    for operation in Operation::all(&served).iter().filter(|operation| operation.is_in_project()) {
        let [real, absent] = [&ids, &invented].map(|ids| operation.call(&served, &outsider, "rival", ids));
        assert_eq!(real.status, absent.status, "{}", operation.template);
        match operation.template.matches('{').count() {
            count if count == 1 || operation.template.contains("{tier}") => {
                assert!(!real.text.contains("acme") && ids.values().all(|id| !real.text.contains(id)), "{real:?}")
            }
            _ => {
                let [real, absent] = [(real, &ids), (absent, &invented)].map(|(answer, ids)| {
                    assert!([403, 404].contains(&answer.status), "{}: {answer:?}", operation.template);
                    let run_of_decision = ids["decision"].split('_').nth(1).unwrap();
                    ids.values().fold(answer.text, |text, id| text.replace(id, "")).replace(run_of_decision, "")
                });
                assert_eq!(real, absent);
            }
        }
    }
    served.get(&outsider, &format!("{RIVAL}/runs/last")).problem(404, "run_not_found");
    assert_eq!(served.column(&format!("{ACME}/decisions"), "id"), [ids["decision"].as_str()]);
}

#[test]
fn a_suspended_project_refuses_its_members_everywhere() {
    let served = Served::new();
    let (ids, token) = (ids(&served), served.token("acme", "ada", "owner"));
    served.get(&token, ACME).expect(200);
    served.call(&served.owner, &format!("PATCH {ACME}"), json!({ "suspended": true })).expect(200);
    let is_a_members =
        |operation: &&Operation| !operation.template.contains(INSTANCE) && operation.permission != "authenticated";
    for operation in Operation::all(&served).iter().filter(is_a_members) {
        operation.call(&served, &token, "acme", &ids).problem(403, "project_suspended");
    }
    assert_eq!(served.get(&served.owner, ACME).expect(200)["suspended"], true);
    served.call(&served.owner, &format!("PATCH {ACME}"), json!({ "suspended": false })).expect(200);
    served.get(&token, ACME).expect(200);
}

#[test]
fn every_malformed_request_gets_a_problem() {
    let served = Served::new();
    let (owner, prompts) = (&served.owner, format!("{ACME}/prompts"));
    assert_eq!(served.get("", "/healthz").text, "ok");
    served.get(owner, "/v1/nowhere").problem(404, "no_such_route");
    let wrong_method = served.call(owner, &format!("DELETE {prompts}"), Value::Null);
    wrong_method.problem(405, "method_not_allowed");
    assert_eq!(wrong_method.headers["allow"], "GET,HEAD,POST");
    let post = |media_type, body: &str| served.send(owner, &format!("POST {prompts}"), media_type, body.into());
    post("application/json", "{").problem(400, "malformed_request");
    post("text/plain", "{}").problem(415, "malformed_request");
    assert_has(post("application/json", r#"{"key":"a","contents":"b"}"#).problem(422, "malformed_request"), "contents");
    post("application/json", &" ".repeat((2 << 20) + 1)).problem(413, "body_too_large");
    served.get(owner, &format!("{prompts}?limit=many")).problem(400, "malformed_request");
    served.get(owner, &format!("{prompts}?limit=501")).problem(422, "bad_limit");
    served.get(owner, &format!("{prompts}/%FF")).problem(400, "malformed_request");
    served.get(owner, &format!("{ACME}/commands?after=x")).problem(422, "bad_cursor");
    for rest in ["/a%00", "?after=%00", &format!("/{}", "a".repeat(5000))] {
        served.get(owner, &format!("{prompts}{rest}")).problem(422, "bad_address");
    }
    served.prompt(ACME, "a", "a\0b").problem(422, "bad_prompt");
    served.prompt(ACME, "a\0", "b").problem(422, "bad_key");
    served.issue(owner, "acme", "a\0", "admin").problem(422, "bad_name");
    served.issue(owner, "acme", "agent:a\0", "admin").problem(404, "agent_not_found");
}
