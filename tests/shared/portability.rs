//! Taking all of a project out, and erasing it.

use std::os::unix::fs::PermissionsExt;

use super::served::*;
use super::webhooks::run;
use crate::support::*;

/// In all that `acme` holds, and in nothing of `rival`'s.
const MARK: &str = "zanzibar";

/// Gives `project` one of everything, each holding `mark`, and gives a member's token.
fn fill(served: &Served, project: &str, mark: &str) -> String {
    let (scope, ada) = (format!("/v1/projects/{project}"), served.token(project, "ada", "admin"));
    served.call(&served.owner, &format!("PATCH {scope}"), json!({ "enable": ["api"] })).expect(200);
    served.upload(&scope, probe(json!({ "name": format!("{mark} probe") }))).expect(201);
    let constant = format!(r#"(memory $kept 1) (data (memory $kept) (i32.const 0) "{mark} constant")"#);
    served.upload(&scope, wat_agent(json!({ "version": "1.0.0" }), &constant, "")).expect(201);
    for version in 1..3 {
        served.prompt(&scope, "tone", &format!("{mark} prompt {version}")).expect(201);
    }
    let records = json!({ "records": [{ "tier": "semantic", "subject": mark, "text": format!("{mark} memory") }] });
    served.post(&ada, &format!("{scope}/memory"), records).expect(200);
    served.post(&ada, &format!("{scope}/threads"), json!({ "text": format!("{mark} message") })).expect(201);
    for path in [
        format!("workspace/file?path={}/a.txt", "deep".repeat(40)),
        "documents/semantic/file?path=b.txt".into(),
        format!("workspace/file?path={mark}"),
    ] {
        let put = served.send(
            &ada,
            &format!("PUT {scope}/{path}"),
            "application/octet-stream",
            format!("{mark} file").into(),
        );
        assert_eq!(put.status, 204, "{}", put.text);
    }
    assert_eq!(run(served, &scope, "handmade", json!(mark))["outcome"], "completed");
    assert_eq!(run(served, &scope, "probe", json!([{ "get": mark }]))["outcome"], "completed");
    assert_eq!(run(served, &scope, "probe", json!([{ "post": mark }]))["outcome"], "waiting");
    ada
}

fn filled() -> (Served, String) {
    let served = Served::of(Home::new(&ECHO_API.replace(r#", approval_tier = "none""#, "")));
    fill(&served, "rival", "timbuktu");
    let ada = fill(&served, "acme", MARK);
    (served, ada)
}

#[test]
fn an_export_holds_all_of_one_project_and_its_runs_verify_and_replay_elsewhere() {
    let (served, ada) = filled();
    assert_has(served.remit(&ada, &["project", "export", "acme", "-o", "no.tar"]).refusal(), "permission_denied");
    assert!(!served.home.path("no.tar").exists());
    served.remit(&served.owner, &["project", "export", "acme", "-o", "acme.tar"]).expect(0);
    let (archive, elsewhere) = (served.home.path("acme.tar"), Home::with_database("", None));
    assert_eq!(archive.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let listing = Output::from(elsewhere.command("tar").arg("-xvf").arg(&archive).output().unwrap()).expect(0).stdout;
    let under =
        |folder: &str| Vec::from_iter(listing.lines().filter(|path| path.starts_with(&format!("acme/{folder}"))));
    let text = |folder| String::from_iter(under(folder).into_iter().map(|path| elsewhere.read(path)));

    assert_eq!(listing.lines().last(), Some("acme/complete.json"));
    for (folder, expected) in [
        ("members/", "did:remit:user:ada"),
        ("tokens/", "tok_"),
        ("prompts/", "zanzibar prompt 1"),
        ("prompts/", "zanzibar prompt 2"),
        ("memory/", "zanzibar memory"),
        ("threads/thr_", "zanzibar message"),
        ("threads/commands/", "export_project"),
        ("workspaces/user-ada/deep", "zanzibar file"),
        ("documents/semantic/b.txt", "zanzibar file"),
    ] {
        assert_has(text(folder), expected);
    }
    let components = Vec::from_iter(under("agents/").into_iter().filter(|path| path.ends_with(".wasm")));
    assert_eq!((components.len(), under("runs/").len()), (6, 3));
    elsewhere.remit(&["inspect", components[5]]).expect(0);
    let about: Value = serde_json::from_str(&text("project.json")).unwrap();
    assert_eq!(about["project"]["enabled"], json!(["api"]));
    for run in under("runs/") {
        elsewhere.remit(&["verify", run, "--key", about["keys"][0].as_str().unwrap()]).expect(0);
        elsewhere.remit(&["replay", run]).expect(0);
    }
    let (all, hash) = (std::fs::read(archive).unwrap(), remit_journal::Digest::of(ada.as_bytes()).hex());
    assert!(["timbuktu", &ada, &hash].iter().all(|absent| !String::from_utf8_lossy(&all).contains(absent)));
}

#[test]
fn erasing_leaves_no_text_spares_other_projects_and_still_verifies() {
    let (served, ada) = filled();
    let erase = |token: &str| served.post(token, &format!("{ACME}/erase"), Value::Null);
    served
        .post(
            &ada,
            &format!("{ACME}/runs"),
            json!({ "agent": "probe", "input": [{ "log": MARK }, { "sleep": 50_000 }] }),
        )
        .expect(202);
    assert_has(served.get(&ada, &format!("{ACME}/commands?limit=100")).text, "b.txt");
    erase(&ada).problem(403, "permission_denied");
    erase(&served.owner).problem(409, "not_suspended");
    served.remit(&served.owner, &["project", "suspend", "acme"]).expect(0);
    assert_has(served.remit(&served.owner, &["project", "erase", "acme"]).refusal(), "--yes");
    assert!(served.home.stored_bytes().contains(MARK));

    served.remit(&served.owner, &["project", "erase", "acme", "--yes"]).expect(0);
    let stored = served.home.stored_bytes();
    assert!(!stored.contains(MARK));
    for kept in ["probe", "constant", "prompt 1", "memory", "message", "file"] {
        assert!(stored.contains(&format!("timbuktu {kept}")), "{kept}");
    }
    let runs = served.home.remit(&["verify", "--json"]).expect(0).json();
    assert_eq!((&runs["runs"], &runs["unsigned"]), (&json!(7), &json!(0)));
    let unended = block_on(async {
        let filter = remit_store::RunFilter { outcome: Some("unended"), limit: 9, ..Default::default() };
        served.home.store().await.project("acme").runs(filter).await.unwrap()
    });
    assert!(unended.is_empty());

    served.get(&ada, "/v1/me").problem(401, "unauthenticated");
    served.get(&served.owner, ACME).problem(404, "project_not_found");
    served.post(&served.owner, "/v1/instance/projects", json!({ "name": "acme" })).problem(409, "project_erased");
    assert_eq!(served.column(&format!("{INSTANCE}/commands"), "body/command").last().unwrap(), "erase_project");
    assert_eq!(run(&served, RIVAL, "probe", json!([{ "get": 1 }]))["outcome"], "completed");
    assert_has(
        served.get(&served.owner, &format!("{RIVAL}/memory/search?query=timbuktu&subject=timbuktu")).text,
        "timbuktu memory",
    );
}

#[test]
fn only_a_signed_erasure_excuses_a_missing_component() {
    let (served, _) = filled();
    served.home.sql("DELETE FROM components WHERE project = 'acme'").unwrap();
    assert_has(served.home.remit(&["verify"]).expect(1).stdout, "its component has been removed");
    served.home.sql("INSERT INTO threads VALUES ('erasure:acme', 'acme', 'erasure', 0)").unwrap();
    let copy = "INSERT INTO records SELECT 'erasure:acme', clock, id, parent, actor, kind, at, body, parts FROM records \
                WHERE thread = 'commands:acme' AND clock = 0";
    served.home.sql(copy).unwrap();
    assert_has(served.home.remit(&["verify"]).expect(1).stdout, "erasure:acme: record 0");
}
