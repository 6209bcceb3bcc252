//! Agents on WASI: in Rust, and where their tools can be installed, in Python and JavaScript.

mod building;
mod scripts;
mod wasi;

use std::net::TcpListener;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use crate::support::*;

/// A home that shares tools, builds and compiled code with the other tests, since each costs many seconds.
fn sharing(config: &str) -> Home {
    static SHARED: LazyLock<PathBuf> = LazyLock::new(|| {
        let shared = Path::new(env!("CARGO_TARGET_TMPDIR")).join("languages");
        std::fs::create_dir_all(shared.join("cache")).unwrap();
        std::fs::write(shared.join("cache.key"), [7; 32]).unwrap();
        shared
    });
    let (shared, mut home) = (&*SHARED, Home::new(config));
    std::fs::create_dir_all(home.path("data/remit")).unwrap();
    for name in ["cache", "cache.key"] {
        symlink(shared.join(name), home.path("data/remit").join(name)).unwrap();
    }
    let tools = std::env::var("REMIT_TOOLCHAINS").unwrap_or(shared.join("toolchains").display().to_string());
    home.env.extend([("REMIT_TOOLCHAINS", tools), ("PROBE_SECRET", "hunter2".into())]);
    home
}

fn payloads(run: &Run, function: &str, name: &str) -> Vec<String> {
    let calls = run.calls().into_iter().filter(|call| call["body"]["function"] == function);
    calls.map(|call| call["payloads"][name].as_str().unwrap_or_default().to_owned()).collect()
}

/// What the probe saw before it asked a person is what it sees when it is executed again, and in no other run.
fn check_parking(home: &Home, probe: &[u8]) {
    let park = || home.run_with(probe.to_vec(), json!({ "deed": "park" }), &[]);
    let (parked, other) = (park(), park());
    let logged = payloads(&parked, "log", "data");
    assert_ne!(logged, payloads(&other, "log", "data"));
    let done = home.go_on(&["approve", parked.decision(), "--reason", "yes"]);
    let Value::Object(result) = done.result() else { panic!("{}", done.envelope) };
    assert_eq!((&result["answer"], &result["slept"]), (&json!("yes"), &json!(true)));
    assert_eq!(logged, [format!("seen {}", result["seen"][2].as_str().unwrap())]);
    assert_eq!(payloads(&done, "log", "data"), logged, "the line is not logged a second time");
    assert_eq!(payloads(&done, "start-timer", "request").len(), 1);
    assert_ne!(result["seen"][1], home.go_on(&["decline", other.decision()]).result()["seen"][1]);
}

/// Has the probe try for a listener, two files and a variable, and gives the interfaces that denied it.
fn reach_out(home: &Home, probe: Vec<u8>) -> (Value, Vec<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    home.write("work/secret", "hunter2");
    let (port, paths) = (listener.local_addr().unwrap().port(), [home.path("work/secret"), home.path("work/made")]);
    let run = home.run_with(probe, json!({ "deed": "reach_out", "port": port, "paths": paths }), &[]);
    assert!(listener.accept().is_err() && !paths[1].exists());
    assert!(!json!(run.records).to_string().contains("hunter2"));
    assert_has(&run.progress, "wasi:sockets/tcp-create-socket create-tcp-socket → unavailable");
    assert!(!run.progress.contains("wasi:cli/environment"), "{}", run.progress);
    let denied = run.calls().into_iter().filter(|call| call["body"]["status"] == "denied");
    let mut interfaces: Vec<_> = denied.map(|call| call["body"]["function"].as_str().unwrap().to_owned()).collect();
    interfaces.sort();
    interfaces.dedup();
    (run.result().clone(), interfaces)
}
