//! The shell does real work in the workspace, and reaches nothing else.

use crate::support::*;

const SHELL: &str = "tools: [read, edit, execute]";

fn command(line: &str) -> (&'static str, Value) {
    ("shell_run", json!({ "command": line }))
}

/// What the model is told of each of `lines`, run in `workspace` after `prepare`.
fn run_in<const N: usize>(
    workspace: &str,
    settings: &str,
    prepare: impl Fn(&mut Home),
    lines: [&str; N],
) -> (Home, Vec<String>) {
    let server = Server::model([calls(lines.map(command)), says("Done.")]);
    let mut home = Home::new(&(server.as_route("default") + settings));
    home.write("a.agent.md", format!("---\n{SHELL}\n---\n"));
    prepare(&mut home);
    home.remit(&["run", "a.agent.md", "Go.", "--allow-shell", "--workspace", workspace]).expect(0);
    (home, server.last().said("tool"))
}

/// Whether any process has `mark` in its command line.
fn is_running(mark: &str) -> bool {
    let commands =
        std::fs::read_dir("/proc").unwrap().filter_map(|entry| std::fs::read(entry.ok()?.path().join("cmdline")).ok());
    commands.into_iter().any(|command| String::from_utf8_lossy(&command).contains(mark))
}

#[test]
fn a_command_has_limits_that_it_cannot_raise() {
    let lines = [
        "head -c 3000000 /dev/zero > big; wc -c < big",
        "head -c 200000000 /dev/zero | tail",
        "ulimit -d unlimited; ulimit -Hu; test $(nice) -gt 0 && echo behind",
        "touch /a /dev/a ~/a /dev/shm/a 2>&1 | wc -l; df --output=size -BG ~ /tmp /dev/shm | xargs",
    ];
    let (_home, said) = run_in("work", "[shell]\nmemory_mb = 64\nfile_mb = 1\nprocesses = 900", |_| {}, lines);
    assert_has(&said[0], "1048576");
    assert_has(&said[1], "memory exhausted");
    assert_has(&said[2], "cannot modify limit");
    assert_has(&said[2], "900\nbehind");
    assert_has(&said[3], "2\n1G-blocks 1G 1G 1G");
}

#[test]
fn an_agent_fixes_a_failing_test() {
    let edit = |old: &str, new: &str| ("edit", json!({ "path": "src/lib.rs", "old_string": old, "new_string": new }));
    let server = Server::model([
        calls([command("cargo test --offline"), ("read", json!({ "path": "src/lib.rs" }))]),
        calls([edit("a - b", "a * b"), command("cargo test --offline")]),
        calls([edit("a * b", "a + b"), command("cargo test --offline"), command("git diff")]),
        says("Fixed."),
    ]);
    let sysroot =
        Output::from(std::process::Command::new("rustc").args(["--print", "sysroot"]).output().unwrap()).stdout;
    let home = Home::new(&format!("[shell]\nread_only = [{:?}]\n{}", sysroot.trim(), server.as_route("default")));
    home.write("work/Cargo.toml", "[package]\nname = \"sums\"\nversion = \"0.1.0\"\nedition = \"2024\"\n");
    home.write("work/.gitignore", "target\nCargo.lock\n");
    home.write(
        "work/src/lib.rs",
        "pub fn add(a: i32, b: i32) -> i32 {\n    a - b\n}\n#[test]\nfn adds() {\n    assert_eq!(add(2, 3), 5);\n}\n",
    );
    let commit = "git init -q && git add . && git -c user.name=t -c user.email=t@example.com commit -qm start";
    assert!(home.command("sh").args(["-c", commit]).current_dir(home.path("work")).status().unwrap().success());

    let run = home.ask(SHELL, &["--allow-shell"]);
    assert_eq!((run.result(), &run.records[0]["body"]["allow_shell"]), (&json!("Fixed."), &json!(true)));
    let results = server.last().said("tool");
    for (index, part) in
        [(0, "left: -1"), (0, "[exit code 101]"), (3, "left: 6"), (5, "1 passed"), (6, "-    a - b\n+    a + b")]
    {
        assert_has(&results[index], part);
    }
    assert!(
        run.progress.contains("changed  src/lib.rs") && !run.progress.contains("changed  target"),
        "{}",
        run.progress
    );
}

#[test]
fn the_shell_exists_only_when_enabled_for_the_operator_in_a_workspace() {
    let server = Server::model([calls([command("touch made")]), says("Done.")]);
    let home = server.home();
    assert_eq!(home.ask("tools: execute", &[]).ending(), "blocked tool_unavailable");
    assert_has(home.remit(&["run", "a.agent.md", "Go.", "--allow-shell"]).refusal(), "--workspace DIR");
    home.remit(&["run", "a.agent.md", "Go.", "--allow-shell", "--tenant", "ann"]).expect(2);
    assert!(!home.path("work/made").exists());

    let cautious = Server::model([calls([command("touch made")])]).home();
    let run = cautious.ask(
        "tools: execute\nauthority: { can_execute: true, governance_class: hitl-required }",
        &["--allow-shell", "--no-wait"],
    );
    assert_eq!(run.ending(), "blocked decision_required");
    cautious.write(
        "a.agent.md",
        "---\ntool_permissions: [{ tool_id: shell, operation_scope: [run], side_effect_class: none }]\n---\n",
    );
    assert_has(cautious.remit(&["check", "a.agent.md"]).expect(1).stderr, "needs `can_execute`");
}

#[test]
fn a_command_has_no_network_no_environment_and_no_other_files() {
    let listener = Server::start(|_, _| Reply::ok(""));
    let connect = format!("echo hi > /dev/tcp/{}", listener.url.trim_start_matches("http://").replace(':', "/"));
    let prepare = |home: &mut Home| {
        home.env.push(("HOST_SECRET", "private".into()));
        home.write("outside", "private");
        std::os::unix::fs::symlink(home.path("outside"), home.path("work/link")).unwrap();
        drop(std::os::unix::net::UnixListener::bind(home.path("work/service.sock")).unwrap());
    };
    let lines = [
        &connect,
        "env; cat /proc/*/environ",
        "cat link ../outside /tmp/*/outside",
        "touch /usr/made",
        "test -S service.sock",
        "echo $GREETING",
    ];
    let (_, results) = run_in("work", "[shell]\nenv = { GREETING = \"hello\" }", prepare, lines);
    assert!(!results.concat().contains("private") && listener.lines().is_empty(), "{results:?}");
    assert!([0, 2, 3, 4].iter().all(|index| results[*index].ends_with("[exit code 1]")), "{results:?}");
    assert_eq!(results[5], "hello\n\n[exit code 0]");
}

#[test]
fn a_command_cannot_see_or_change_what_the_workspace_protects() {
    let kept =
        [".git/HEAD", ".github/workflows/ci.yml", "app/.env", ".git/config", "a.agent.md", "config/remit/remit.toml"];
    let prepare = |home: &mut Home| {
        kept[..4].iter().for_each(|name| home.write(name, "private in part"));
        home.write("deploy", format!("-----BEGIN {} KEY-----\nprivate{}", "PRIVATE", "A".repeat(60)));
    };
    let lines = [
        "cat app/.env .git/config deploy config/remit/remit.toml data/remit/*",
        "for f in .git/HEAD .git/hooks .github/workflows/* a.agent.md app/.env config/remit/remit.toml; do echo planted > $f; rm -rf $f; ln $f l; done",
        "for d in .git .github app config config/remit data; do mv $d moved; done; umount app/.env; cat moved/.env moved/*/* app/.env",
    ];
    let (home, results) = run_in(".", "", prepare, lines);
    assert!(
        ["private", "models.default", "SQLite"].iter().all(|secret| !results.concat().contains(secret)),
        "{results:?}"
    );
    assert!(kept.iter().all(|name| !home.read(name).contains("planted")) && !home.path("l").exists());
}

#[test]
fn what_a_command_plants_under_a_protected_name_is_set_aside() {
    let plant = "mkdir -p .github/workflows sub/.git && echo x > .github/workflows/a.yml && echo x > .gitlab-ci.yml && echo x > a.tailoring.md && echo x > notes";
    let (home, results) = run_in(".", "", |_| {}, [plant]);
    for planted in [".github/workflows", "sub/.git", ".gitlab-ci.yml", "a.tailoring.md"] {
        assert_has(&results[0], &format!("`{planted}` is a protected name, so it was renamed"));
        assert!(!home.path(planted).exists());
    }
    assert!(home.path("notes").exists());
}

#[test]
fn ci_configuration_is_protected_in_each_repository_and_not_among_dependencies() {
    let [repository, dependency] = ["app/.github/workflows/ci.yml", "vendor/.github/workflows/ci.yml"];
    let prepare =
        |home: &mut Home| ["app/.git/HEAD", repository, dependency].iter().for_each(|name| home.write(name, "kept"));
    let plant = "for f in */.github/workflows/ci.yml app/Jenkinsfile; do echo planted > $f; done; mkdir vendor/.git";
    let (home, results) = run_in(".", "", prepare, [plant]);
    assert_eq!([repository, dependency].map(|name| home.read(name)), ["kept", "planted\n"]);
    assert_has(&results[0], "`app/Jenkinsfile` is a protected name, so it was renamed");
}

#[test]
fn a_toolchain_is_read_only_and_keeps_its_credentials() {
    let tools = Home::new("");
    tools.write(".cargo/credentials.toml", "private");
    tools.write(".cargo/readme", "public");
    let path = tools.path(".cargo").display().to_string();
    let (_, results) = run_in(
        "work",
        &format!("[shell]\nread_only = [{path:?}]"),
        |_| {},
        [&format!("cat {path}/*"), &format!("touch {path}/readme")],
    );
    assert_eq!(results[0], "public\n[exit code 0]");
    assert_has(&results[1], "Read-only file system");
}

#[test]
fn a_slow_or_chatty_command_costs_one_call_and_leaves_no_process() {
    let lines = ["setsid sleep 86401 & echo started", "sleep 86402", "yes | head -c 50000000; echo end"];
    let (_, results) = run_in("work", "[shell]\ntimeout_ms = 3000", |_| {}, lines);
    assert_has(&results[1], "[stopped after 3000 ms]\n[exit code 124]");
    assert!(results[2].len() < 31_000 && results[2].ends_with("end\n\n[exit code 0]"));
    assert!(!is_running("sleep\x0086401") && !is_running("sleep\x0086402"));
}

#[test]
fn the_whole_process_tree_dies_with_the_run_however_it_ends() {
    for (signal, mark) in [("INT", "86411"), ("KILL", "86412")] {
        let home = Server::model([calls([command(&format!(
            "setsid sleep {mark} & touch .gitlab-ci.yml started; sleep {mark}"
        ))])])
        .home();
        home.write("a.agent.md", format!("---\n{SHELL}\n---\n"));
        let mut child = home.spawn(&["run", "a.agent.md", "Go.", "--allow-shell", "--workspace", "work"]);
        let until = |holds: &dyn Fn() -> bool| {
            assert!((0..6000).any(|_| holds() || {
                std::thread::sleep(std::time::Duration::from_millis(10));
                false
            }))
        };
        until(&|| home.path("work/started").exists());
        home.command("sh").args(["-c", &format!("kill -{signal} {}", child.id())]).status().unwrap();
        child.wait().unwrap();
        until(&|| !is_running(mark));
        assert!(signal == "KILL" || !home.path("work/.gitlab-ci.yml").exists());
    }
}

#[test]
fn changing_permissions_uncovers_nothing_and_hides_nothing_from_the_sweep() {
    use std::os::unix::fs::MetadataExt;
    use std::os::unix::process::CommandExt;
    let lines = [
        "chmod 600 certs",
        "chmod 755 certs; cat certs/server.pem",
        "mkdir -p .github/workflows; touch .github/workflows/a.yml; chmod 555 .github",
        "mkdir -p sub/.git; touch .envrc; chmod 311 sub .",
    ];
    let server = Server::model([calls(lines.map(command)), says("Done.")]);
    let home = server.home();
    home.write("a.agent.md", format!("---\n{SHELL}\n---\n"));
    home.write("work/certs/server.pem", format!("-----BEGIN {} KEY-----\nprivate{}", "PRIVATE", "A".repeat(60)));
    // Permissions mean nothing to root, so root runs this as nobody.
    std::fs::copy(env!("CARGO_BIN_EXE_remit"), home.path("remit")).unwrap();
    let mut remit = home.command("sh");
    if home.path("remit").metadata().unwrap().uid() == 0 {
        home.command("chown").args(["-R", "65534:65534", "."]).status().unwrap();
        remit.uid(65534).gid(65534);
    }
    // The copy is busy for as long as a process that another test is starting still holds it open.
    let script =
        "until ./remit --version; do sleep 0.1; done; ./remit run a.agent.md Go. --allow-shell --workspace work";
    Output::from(remit.args(["-c", script]).output().unwrap()).expect(0);
    assert!(!server.last().said("tool").concat().contains("private"));
    assert!(
        [".github/workflows", "sub/.git", ".envrc"].iter().all(|name| !home
            .path("work")
            .join(name)
            .try_exists()
            .unwrap())
    );
}

#[test]
fn without_edit_the_shell_cannot_write_and_git_keeps_the_settings_of_the_checkout() {
    let server = Server::model([calls([command("touch made"), command("cat .git/config")]), says("Done.")]);
    let home = server.home();
    home.write("work/.git/config", "[core]\n\tfilemode = false\n[http]\n\textraheader = private\n");
    home.ask("tools: Read, Bash\ndisallowedTools: Write", &["--allow-shell"]).result();
    assert_has(&server.last().said("tool")[0], "Read-only file system");
    assert_eq!(server.last().said("tool")[1], "[core]\n\tfilemode = false\n[exit code 0]");
}
