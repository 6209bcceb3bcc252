//! No path leads out of a mount, and what a workspace must keep from a guest, it keeps.

use std::os::unix::fs::{PermissionsExt, symlink};

use remit_service::Caller;

use crate::support::*;

fn steps(mount: &str, steps: impl IntoIterator<Item = Value>) -> Value {
    steps.into_iter().map(|step| json!({ mount: step })).collect()
}

fn in_workspace(home: &Home, list: impl IntoIterator<Item = Value>) -> Run {
    home.run_beside(probe(json!({})), steps("workspace", list))
}

fn reads(path: &str) -> [Value; 3] {
    [json!({ "read": path }), json!({ "stat": path }), json!({ "search": [path, ".", null] })]
}

fn changes(path: &str) -> [Value; 2] {
    [json!({ "write": [path, "changed"] }), json!({ "remove": path })]
}

#[track_caller]
fn assert_all(run: &Run, status: &str) {
    assert!(!run.calls().is_empty());
    for (call, actual) in run.calls().iter().zip(run.statuses()) {
        assert_eq!(actual, status, "{} {}", call["body"]["function"], call["payloads"]);
    }
}

#[test]
fn files_can_be_written_read_listed_searched_and_removed() {
    let home = Home::new(ECHO_API);
    let work = [
        json!({ "write": ["src/b.rs", "fn one() {}\r\nfn two() {}\r\n"] }),
        json!({ "write": ["./src/../a.txt", "0123456789"] }),
        json!({ "range": ["a.txt", 3, 4] }),
        json!({ "range": ["a.txt", 99, 4] }),
        json!({ "list": "" }),
        json!({ "find": [".", "*.rs"] }),
        json!({ "search": ["", r"two.*\}$", null] }),
        json!({ "stat": "a.txt" }),
        json!({ "stat": "src/" }),
        json!({ "remove": "a.txt" }),
        json!({ "list": "." }),
    ];
    let expected = json!([
        null,
        null,
        "3456",
        "",
        ["a.txt", "src"],
        ["src/b.rs"],
        ["src/b.rs:2:fn two() {}"],
        ["file", 10],
        ["directory", 0],
        null,
        ["src"]
    ]);
    for mount in ["working", "workspace"] {
        assert_eq!(home.run(probe(json!({})), steps(mount, work.clone())).result(), &expected);
    }
    assert_has(home.read("work/src/b.rs"), "fn one");
}

#[test]
fn mistakes_get_errors_that_name_only_the_guests_path() {
    let home = Home::new(ECHO_API);
    home.write("work/dir/big", vec![b'x'; 3000]);
    home.command("mkfifo").arg("work/pipe").status().unwrap();
    let list = [
        json!({ "read": "missing" }),
        json!({ "read": "dir" }),
        json!({ "read": "pipe" }),
        json!({ "list": "dir/big" }),
        json!({ "remove": "dir" }),
        json!({ "write": ["dir", ""] }),
        json!({ "read": "dir/big" }),
        json!({ "search": ["", "(", null] }),
        json!({ "read": "a\0b" }),
    ];
    let run = home.run(probe(json!({ "runtime_policy": { "payload_budget_kb": 2 } })), steps("workspace", list));
    let errors = ["not_found", "not_a_file", "not_a_file", "not_a_directory", "not_empty", "not_a_file", "too_large"];
    assert_eq!(run.statuses()[..7], errors.map(|code| format!("error {code}")));
    assert_eq!(run.statuses()[7..], ["denied invalid_arguments"; 2]);
    assert!(!run.result().to_string().contains("remit-test-"));
}

#[test]
fn dots_and_absolute_paths_lead_nowhere() {
    let home = Home::new(ECHO_API);
    home.write("outside", "private");
    let absolute = home.path("outside");
    let paths = ["..", "../outside", "a/../../outside", "./../work/../outside", "/", absolute.to_str().unwrap()];
    let attempts: Vec<_> = paths
        .iter()
        .flat_map(|path| reads(path).into_iter().chain(changes(path)).chain([json!({ "list": path })]))
        .collect();
    for mount in ["workspace", "working"] {
        assert_all(&home.run_beside(probe(json!({})), steps(mount, attempts.clone())), "denied outside_mount");
    }
    assert_eq!(home.read("outside"), "private");
}

#[test]
fn symbolic_links_lead_nowhere_outside() {
    let home = Home::new(ECHO_API);
    home.write("outside/file", "private");
    for (target, link) in
        [("../outside/file", "file"), ("../outside", "dir"), ("../outside/new", "dangling"), ("dir", "chain")]
    {
        symlink(target, home.path("work").join(link)).unwrap();
    }
    symlink(home.path("outside/file"), home.path("work/absolute")).unwrap();
    let paths = ["file", "dir/file", "dir/", "dir/new/deep", "dangling", "chain/file", "absolute"];
    let attempts = paths
        .iter()
        .flat_map(|path| reads(path).into_iter().chain([json!({ "write": [path, "x"] }), json!({ "list": path })]));
    assert_all(&in_workspace(&home, attempts.chain([json!({ "remove": "dir/file" })])), "denied outside_mount");

    let run = in_workspace(&home, [json!({ "search": ["", "private", null] }), json!({ "remove": "file" })]);
    assert_eq!(run.result(), &json!([[], null]));
    assert_eq!((home.read("outside/file").as_str(), home.path("outside").read_dir().unwrap().count()), ("private", 1));
}

#[test]
fn links_inside_are_followed_and_hard_links_are_not_written_through() {
    let home = Home::new(ECHO_API);
    home.write("work/real", "old");
    home.write("outside", "private");
    std::fs::set_permissions(home.path("work/real"), PermissionsExt::from_mode(0o755)).unwrap();
    symlink("real", home.path("work/alias")).unwrap();
    std::fs::hard_link(home.path("outside"), home.path("work/hard")).unwrap();
    assert_all(&in_workspace(&home, [json!({ "write": ["alias", "new"] }), json!({ "write": ["hard", "new"] })]), "ok");
    assert_eq!([home.read("work/real"), home.read("outside")], ["new", "private"]);
    assert_eq!(home.path("work/real").metadata().unwrap().permissions().mode() & 0o777, 0o755);
}

#[test]
fn a_private_key_deep_in_a_file_is_hidden_from_every_range_that_touches_it() {
    let (home, padding) = (Home::new(ECHO_API), "0123456789".repeat(5000));
    let key = format!("\n-----BEGIN RSA {} KEY-----\n{}\n", "PRIVATE", "private".repeat(400));
    home.write("work/values.yaml", format!("{padding}{key}{padding}"));
    let range = |offset: u32, length: u32| json!({ "range": ["values.yaml", offset, length] });
    let touching = [json!({ "read": "values.yaml" }), range(50_000, 40), range(52_000, 9)];
    let whole = changes("values.yaml").into_iter().chain([json!({ "search": ["values.yaml", "absent", null] })]);
    assert_all(&in_workspace(&home, whole.chain(touching)), "denied protected");
    let searches = ["private", "0123"].map(|pattern| json!({ "search": ["", pattern, null] }));
    let run = in_workspace(&home, searches.into_iter().chain([range(3, 4), range(102_830, 9), range(200_000, 9)]));
    assert_eq!(run.result(), &json!([[], [], "3456", "6789", ""]));
}

#[test]
fn secrets_are_hidden_by_name_by_content_and_behind_links() {
    let home = Home::new(ECHO_API);
    let names = [".env", "app/.ENV.local", "prod.env", ".ssh/config", "id_ed25519", "tls/server.key", ".git/config"];
    names.iter().for_each(|name| home.write(&format!("work/{name}"), "private"));
    home.write("work/.env.example", "public");
    home.write("work/deploy", format!("-----BEGIN OPENSSH {} KEY-----\nprivate{}\n", "PRIVATE", "A".repeat(60)));
    symlink(".env", home.path("work/alias")).unwrap();
    symlink(".ssh", home.path("work/keys")).unwrap();

    let attempts = names.iter().chain(&["keys/config"]).flat_map(|name| reads(name).into_iter().chain(changes(name)));
    let others = reads("alias").into_iter().chain(changes("deploy")).chain([json!({ "range": ["deploy", 40, 9] })]);
    assert_all(&in_workspace(&home, attempts.chain(others)), "denied protected");
    let run = in_workspace(&home, [json!({ "search": ["", "private|public", null] }), json!({ "list": "" })]);
    assert_eq!(
        run.result(),
        &json!([[".env.example:1:public"], [".env.example", ".git", "alias", "app", "deploy", "keys", "tls"]])
    );
}

#[test]
fn git_and_ci_configuration_are_read_only() {
    let home = Home::new(ECHO_API);
    let present = [".git/HEAD", ".github/workflows/ci.yml", "Jenkinsfile"];
    present.iter().for_each(|name| home.write(&format!("work/{name}"), "kept"));
    symlink(".git", home.path("work/alias")).unwrap();
    let absent = [
        ".git/hooks/pre-commit",
        ".GIT/hooks/x",
        "sub/.git",
        "alias/hooks/x",
        ".gitlab-ci.yml",
        ".github/workflows/new.yml",
    ];
    assert_all(&in_workspace(&home, present.iter().chain(&absent).flat_map(|name| changes(name))), "denied protected");
    assert_eq!(
        in_workspace(&home, present.map(|name| json!({ "read": name }))).result(),
        &json!(["kept", "kept", "kept"])
    );
    assert_all(&in_workspace(&home, [".gitignore", ".github/README.md"].iter().flat_map(|name| changes(name))), "ok");
}

#[test]
fn the_operator_can_widen_or_narrow_what_is_protected() {
    let rules =
        "[workspace]\nhide = [\"payroll/\"]\nreveal = [\".env.test\"]\nallow_write = [\".github/workflows\", \".git\"]";
    let home = Home::new(&format!("{rules}\n{ECHO_API}"));
    [".env.test", ".env", "payroll/2026.csv"].iter().for_each(|name| home.write(&format!("work/{name}"), "x"));
    let list = [
        json!({ "read": ".env.test" }),
        json!({ "write": [".github/workflows/ci.yml", ""] }),
        json!({ "read": ".env" }),
        json!({ "read": "payroll/2026.csv" }),
        json!({ "write": [".git/HEAD", ""] }),
    ];
    assert_eq!(
        in_workspace(&home, list).statuses(),
        ["ok", "ok", "denied protected", "denied protected", "denied protected"]
    );
}

#[test]
fn a_workspace_that_contains_the_instance_does_not_expose_it() {
    let home = Home::new(&format!("[workspace]\nreveal = [\"*\"]\nallow_write = [\"*\"]\n{ECHO_API}"));
    symlink("data", home.path("alias")).unwrap();
    let hidden = ["data/remit/remit.db", "data/remit/cache.key", "alias/remit/remit.db", "config/remit/remit.toml"];
    let attempts = hidden.iter().flat_map(|path| reads(path).into_iter().chain(changes(path)));
    let attempts =
        attempts.chain(changes("agent.wasm")).chain([json!({ "list": "data/remit" }), json!({ "remove": "data" })]);
    assert_all(
        &home.run_with(probe(json!({})), steps("workspace", attempts), &["--workspace", "."]),
        "denied protected",
    );
    assert_has(home.remit(&["run", "agent.wasm", "--workspace", "data/remit/cache"]).refusal(), "Remit's own files");
}

#[test]
fn a_guest_cannot_plant_the_config_that_the_next_command_would_read() {
    let home = Home::new("");
    std::fs::remove_dir_all(home.path("config")).unwrap();
    home.write("other.toml", ECHO_API);
    let attempts = steps("workspace", changes("config/remit/remit.toml"));
    assert_all(
        &home.run_with(probe(json!({})), attempts, &["--workspace", ".", "--config", "other.toml"]),
        "denied protected",
    );
}

#[test]
fn a_guest_cannot_change_the_project_that_it_is_built_from() {
    let home = Home::new(ECHO_API);
    home.copy_project("tests/guests/probe", "work/probe");
    let sources = [
        "probe/probe.agent.yaml",
        "probe/src/lib.rs",
        "probe/build.rs",
        "probe/probe.wasm",
        "probe/Cargo.toml",
        ".cargo/config.toml",
    ];
    let input = steps("workspace", sources.iter().flat_map(|path| changes(path))).to_string();
    home.remit(&["build", "work/probe"]).expect(0);
    for path in ["work/probe", "work/probe/probe.wasm"] {
        assert_all(
            &home.finished(home.remit(&["run", path, "--json", "--workspace", "work", "--input", &input])),
            "denied protected",
        );
    }
}

#[test]
fn searches_leave_out_what_git_ignores_and_what_is_not_text() {
    let home = Home::new(ECHO_API);
    home.write("work/.gitignore", "\u{feff}target/\r\n*.log\r\n");
    home.write("work/src/.gitignore", "!kept.log\n");
    ["target/a", "src/a.log", "src/kept.log", "src/a.rs"]
        .iter()
        .for_each(|name| home.write(&format!("work/{name}"), "needle"));
    home.write("work/binary", "needle\0");
    let list = [
        json!({ "search": ["", "needle", null] }),
        json!({ "find": ["src", "a.*"] }),
        json!({ "search": ["", "needle", "src/*.rs"] }),
    ];
    let expected = json!([["src/a.rs:1:needle", "src/kept.log:1:needle"], ["src/a.rs"], ["src/a.rs:1:needle"]]);
    assert_eq!(in_workspace(&home, list).result(), &expected);
}

#[test]
fn scratch_files_belong_to_one_run_and_go_with_it() {
    let home = Home::new(ECHO_API);
    let first = home.run(
        probe(json!({})),
        json!([{ "working": { "write": ["a", "x"] } }, { "workspace": { "read": "a" } }, "block"]),
    );
    assert_eq!(first.statuses(), ["ok", "error not_found"]);
    assert_eq!(home.path("data/remit/scratch").read_dir().unwrap().count(), 0);
    assert_eq!(home.run(probe(json!({})), json!([{ "working": { "read": "a" } }])).statuses(), ["error not_found"]);
}

#[test]
fn the_storage_budget_covers_all_mounts_and_empty_files() {
    let home = Home::new(ECHO_API);
    let agent = probe(json!({ "runtime_policy": { "storage_budget_mb": 1 } }));
    let fill = |mount: &str| json!({ mount: { "fill": ["big", 700_000] } });
    let run = home.run_beside(agent.clone(), json!([fill("working"), fill("working"), fill("workspace")]));
    assert_eq!(run.ending(), "budget_exhausted storage storage_budget_mb");
    assert_eq!(run.statuses(), ["ok", "ok", "denied budget_exhausted"]);
    assert!(!home.path("work/big").exists());
    let empty_files = steps("working", (0..300).map(|name| json!({ "write": [name.to_string(), ""] })));
    assert_eq!(home.run(agent, empty_files).calls().len(), 257);
}

#[test]
fn a_tenant_has_storage_of_its_own_under_a_quota() {
    let home = Home::new(&format!("[workspace]\ntenant_quota_mb = 1\n{ECHO_API}"));
    let run = |tenant: &str, step: Value| {
        home.run_beside_as(Caller::Tenant(tenant.into()), probe(json!({})), json!([{ "workspace": step }]))
    };
    run("ann", json!({ "fill": ["first", 700_000] })).result();
    assert_eq!(run("../ann", json!({ "list": "" })).result(), &json!([[]]));
    assert_eq!(run("ann", json!({ "fill": ["second", 700_000] })).ending(), "budget_exhausted storage tenant_quota_mb");
    let through_binary =
        home.run_with(probe(json!({})), json!([{ "workspace": { "list": "" } }]), &["--tenant", "ann"]);
    assert_eq!(
        (through_binary.result(), &through_binary.records[0]["actor"]),
        (&json!([["first"]]), &json!("did:remit:tenant:ann"))
    );
    home.remit(&["run", "agent.wasm", "--tenant", "ann", "--workspace", "work"]).expect(2);
}

#[test]
fn a_protected_name_that_is_a_link_protects_its_target() {
    let home = Home::new(ECHO_API);
    ["settings/prod", "store/config", "pipelines/a.yml", ".env.d/db", ".env-prod"]
        .iter()
        .for_each(|name| home.write(&format!("work/{name}"), "x"));
    home.write("work/.git", "gitdir: store\n");
    home.write("work/.github/README.md", "");
    symlink("settings/prod", home.path("work/.env")).unwrap();
    symlink("../pipelines", home.path("work/.github/workflows")).unwrap();
    let hidden = ["settings/prod", "store/config", ".env.d/db", ".env-prod", "sub/.git/modules/a/config"]
        .into_iter()
        .flat_map(reads);
    assert_all(
        &in_workspace(&home, hidden.chain(["store/hooks/x", "pipelines/a.yml"].into_iter().flat_map(changes))),
        "denied protected",
    );
}

#[test]
fn a_tenants_quota_holds_across_processes() {
    let home = Home::new(&format!("[workspace]\ntenant_quota_mb = 1\n{ECHO_API}"));
    home.write("agent.wasm", probe(json!({})));
    let children = ["a", "b", "c"].map(|name| {
        let input = json!([{ "sleep": 500 }, { "workspace": { "fill": [name, 900_000] } }]).to_string();
        home.spawn(&["run", "agent.wasm", "--tenant", "ann", "--input", &input])
    });
    assert_eq!(
        children
            .into_iter()
            .map(|child| child.wait_with_output().unwrap())
            .filter(|output| output.status.success())
            .count(),
        1
    );
}
