//! A component tool has a fresh sandbox for each call, its mounts to read, and its run's fuel and deadline.

use super::*;

static TOOLBOX: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let home = Home::new("");
    let mut cargo = home.command("cargo");
    cargo
        .args(["build", "--locked", "--release", "--target", "wasm32-wasip2"])
        .current_dir(repository("tests/guests/toolbox"));
    Output::from(cargo.output().unwrap()).expect(0);
    let guests = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("guests");
    std::fs::read(guests.join("wasm32-wasip2/release/toolbox.wasm")).unwrap()
});

fn config(settings: &str) -> String {
    let classes = "operations.\"*\".side_effect_class = \"none\"";
    format!("[tools.api]\nkind = \"component\"\npath = \"toolbox.wasm\"\n{classes}\n{settings}")
}

fn home(settings: &str) -> Home {
    let home = Home::new(&config(settings));
    home.write("config/remit/toolbox.wasm", &*TOOLBOX);
    home
}

fn with_fuel(fuel: u64) -> Vec<u8> {
    probe(json!({ "runtime_policy": { "fuel_budget": fuel } }))
}

fn spin(rounds: u64) -> Value {
    json!({ "post": { "rounds": rounds } })
}

#[test]
fn functions_are_operations_with_schemas_from_their_types() {
    let home = home("");
    let listed = home.remit(&["tools", "--json"]).expect(0).json();
    let operations = listed[0]["operations"].as_array().unwrap();
    assert_eq!(Vec::from_iter(operations.iter().map(|each| &each["name"])), ["get", "mirror", "post", "shapes-get"]);
    assert_eq!(
        [&operations[0]["input"]["required"], &operations[0]["output"]],
        [&json!(["do"]), &json!({ "type": "string" })]
    );

    let part = json!({
        "name": "bolt", "initial": "é", "count": u64::MAX, "unit": "mm", "finish": ["oiled"],
        "shapes": ["point", { "circle": 0.1 }, { "box": [255, -3] }], "checked": { "ok": true },
    });
    let wrong = json!({ "part": { "name": "bolt" } });
    let model = Server::model([
        calls([("api_mirror", json!({ "part": part })), ("api_shapes_get", json!({})), ("api_mirror", wrong)]),
        says("Done."),
    ]);
    home.write("config/remit/remit.toml", model.as_route("default") + &config(""));
    let run = home.ask("tools: [api]", &[]);
    assert_eq!(run.result(), "Done.");
    let [mirrored, other, refused] = &model.last().said("tool")[..] else { panic!("{}", model.last().body) };
    assert_eq!(serde_json::from_str::<Value>(mirrored).unwrap(), part);
    assert_has(other, "the other");
    assert_has(refused, "the arguments do not fit");
}

#[test]
fn it_reads_its_mounts_and_reaches_nothing_else() {
    let (home, listener) = (home("mounts = { \"/data\" = \"../../shared\" }"), Server::start(|_, _| Reply::ok("")));
    home.write("shared/prices.txt", "4");
    home.write("secret.txt", "s3cret");
    std::os::unix::fs::symlink(home.path("secret.txt"), home.path("shared/link")).unwrap();
    let address = listener.url.trim_start_matches("http://");
    let tries = [
        ("write", "/data/prices.txt"),
        ("write", "/data/new"),
        ("remove", "/data/prices.txt"),
        ("read", "/data/../secret.txt"),
        ("read", "/data/link"),
        ("connect", address),
    ];
    let step = |(what, path)| json!({ "get": { "do": what, "path": path } });
    assert_eq!(probed(&home, tries.map(step)).statuses(), ["error tool_error"; 6]);
    let run = probed(&home, [step(("read", "/data/prices.txt")), get("env"), get("count"), get("count")]);
    assert_eq!(run.result(), &json!(["4", "0", "0", "0"]));
}

#[test]
fn no_mount_may_show_the_instances_own_files() {
    for mount in ["../..", ".", "../../data/remit/cache"] {
        let home = home(&format!("mounts = {{ \"/\" = \"{mount}\" }}"));
        home.write("data/remit/cache/x", "");
        assert_has(home.remit(&["tools"]).refusal(), "which is this instance's own");
    }
    assert_has(home("operations.gte = {}").remit(&["tools"]).refusal(), "has no operation `gte`; it has get, mirror");
    let home = home("");
    home.write("config/remit/toolbox.wasm", wat::parse_str("(module)").unwrap());
    assert_has(home.remit(&["tools"]).refusal(), "toolbox.wasm: this is not a WebAssembly component");
}

#[test]
fn a_crash_too_much_memory_or_a_foreign_import_costs_one_call() {
    let run = probed(&home(""), [get("panic"), get("allocate"), get("dial"), spin(1)]);
    assert_eq!(run.statuses(), ["error crashed", "error crashed", "error crashed", "ok"]);
    assert_has(run.result()[0]["message"].to_string(), "out of cheese");
    assert_has(run.result()[1]["message"].to_string(), "too much memory");
    assert_has(run.result()[2]["message"].to_string(), "example:toolbox/phone.dial, which a tool is not given");
}

#[test]
fn it_burns_its_runs_fuel_even_across_a_resume() {
    let home = home("operations.get = { approval_tier = \"human\" }");
    let burnt = probed(&home, [spin(1_000_000)]).of_kind("core.call.fuel.v1")[0]["body"]["fuel"].as_u64().unwrap();
    assert!(burnt > 1_000_000);
    let (agent, once) = (with_fuel(burnt * 3 / 2), spin(1_000_000));
    assert_eq!(home.run(agent.clone(), json!([once])).ending(), "completed");
    assert_eq!(home.run(agent.clone(), json!([once, once])).ending(), "budget_exhausted fuel fuel_budget");
    let parked = home.run(agent, json!([once, get("count"), once]));
    assert_eq!(home.go_on(&["approve", parked.decision()]).ending(), "budget_exhausted fuel fuel_budget");
}

#[test]
fn the_runs_deadline_holds_while_it_spins_or_sleeps() {
    let agent = probe(json!({ "runtime_policy": { "latency_budget_ms": 1500, "fuel_budget": 100_000_000_000_u64 } }));
    let home = home("");
    for step in [spin(u64::MAX), get("sleep")] {
        assert_eq!(
            home.run_beside(agent.clone(), json!([step])).ending(),
            "budget_exhausted wall_clock latency_budget_ms"
        );
    }
}
