//! Runs a guest and reads back its journal, which must verify and replay.

use std::sync::Arc;
use std::time::Instant;

use remit_build::Package;
use remit_journal::Outcome;
use remit_runtime::Admitted;
use remit_service::{Caller, Config, Instance, LOCAL_PROJECT, Launch, Options};
use serde_json::{Value, json};

use super::{Home, Output, built};

pub struct Run {
    pub envelope: Value,
    /// With their payloads.
    pub records: Vec<Value>,
    /// What the binary showed as it went.
    pub progress: String,
}

pub fn block_on<T>(work: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(work)
}

impl Home {
    /// Runs `component` through the binary, with `work` as its workspace.
    pub fn run(&self, component: Vec<u8>, input: Value) -> Run {
        self.run_with(component, input, &["--workspace", "work"])
    }

    pub fn run_with(&self, component: Vec<u8>, input: Value, arguments: &[&str]) -> Run {
        self.write("agent.wasm", component);
        self.write("input.json", input.to_string());
        self.finished(self.remit(&[&["run", "agent.wasm", "--json", "--input", "@input.json"], arguments].concat()))
    }

    /// The run whose envelope is in `output`.
    pub fn finished(&self, output: Output) -> Run {
        let envelope = output.json();
        let code = match envelope["outcome"].as_str() {
            Some("completed") => 0,
            Some("waiting") => 3,
            _ => 1,
        };
        let progress = output.expect(code).stderr;
        Run { progress, ..self.with_records(envelope) }
    }

    /// Takes up a run with `approve`, `decline` or `resume`.
    pub fn go_on(&self, arguments: &[&str]) -> Run {
        self.finished(self.remit(&[arguments, &["--json"]].concat()))
    }

    /// Runs `component` as the operator with `work` as its workspace, beside a well-behaved run.
    pub fn run_beside(&self, component: Vec<u8>, input: Value) -> Run {
        let caller =
            Caller::Operator { name: "tester".into(), workspace: Some(self.path("work")), sources: Vec::new() };
        self.run_beside_as(caller, component, input)
    }

    /// Both runs share one instance and one thread. The well-behaved one must complete.
    pub fn run_beside_as(&self, caller: Caller, component: Vec<u8>, input: Value) -> Run {
        let (envelope, neighbour) = block_on(async {
            let locations = self.locations();
            let instance = Instance::open(locations.clone(), Config::load(&locations).unwrap(), 2).await.unwrap();
            let project = instance.store().project(LOCAL_PROJECT);
            let prepare = async |component, input: Value, context: Value| {
                let agent =
                    instance.admit(&project, Package::read(component).unwrap(), &Options::default()).await.unwrap();
                let (input, context, cancel) = (input.to_string(), context.to_string(), Default::default());
                let launch = Launch {
                    caller: caller.clone(),
                    options: Options::default(),
                    input,
                    context,
                    cancel,
                    continues: None,
                    observer: None,
                };
                (instance.task(&project, &agent, launch).unwrap(), agent)
            };
            let finish = async |(task, agent): (_, Arc<Admitted>)| {
                (instance.run(&project, &agent, task).await.unwrap(), Instant::now())
            };
            let subject = prepare(component, input, json!({})).await;
            let proposal = json!({ "agent": "buyer", "action": "wait" });
            let neighbour = prepare(built("example-agents/policy-guard"), proposal, json!({ "rules": [] })).await;
            let both = tokio::join!(finish(subject), finish(neighbour));
            instance.store().close().await;
            both
        });
        assert_eq!(neighbour.0.ending.outcome, Outcome::Completed, "{:?}", neighbour.0);
        if envelope.0.ending.limit.as_deref() == Some("latency_budget_ms") {
            assert!(neighbour.1 < envelope.1, "the neighbour had to wait for the run to be stopped");
        }
        self.with_records(serde_json::to_value(envelope.0).unwrap())
    }

    fn with_records(&self, envelope: Value) -> Run {
        let id = envelope["run"].as_str().unwrap();
        let records = self.records(id);
        if envelope["outcome"] == "waiting" {
            return Run { envelope, records, progress: String::new() };
        }
        self.remit(&["verify", id]).expect(0);
        self.remit(&["replay", id]).expect(0);
        let (first, last) = (&records[0], records.last().unwrap());
        assert_eq!((&first["kind"], &last["kind"]), (&json!("core.work.loop.v1"), &json!("core.work.loop_outcome.v1")));
        assert_eq!((&last["body"]["outcome"], &last["body"]["usage"]), (&envelope["outcome"], &envelope["usage"]));
        let run = Run { envelope, records, progress: String::new() };
        // A call that was unknown or cut short ends again once a person has had their say.
        let calls = run.calls();
        let mut numbers: Vec<_> = calls
            .iter()
            .enumerate()
            .filter_map(|(at, record)| {
                let number = &record["body"]["call"];
                let is_settled = record["body"]["status"] != "ok"
                    && !run.of_kind(remit_journal::kind::ANSWER).is_empty()
                    && calls[at + 1..].iter().any(|later| later["body"]["call"] == *number);
                number.as_u64().filter(|_| !is_settled)
            })
            .collect();
        numbers.sort_unstable();
        let counted = run.envelope["usage"]["calls"].as_u64().unwrap();
        assert_eq!(numbers, (1..=counted).collect::<Vec<_>>(), "each call ends in exactly one record");
        run
    }

    pub fn records(&self, run: &str) -> Vec<Value> {
        let log = self.remit(&["log", run, "--json", "--payloads"]).expect(0);
        log.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

impl Run {
    pub fn id(&self) -> &str {
        self.envelope["run"].as_str().unwrap()
    }

    /// The id of the request that it waits on.
    #[track_caller]
    pub fn decision(&self) -> &str {
        self.envelope["decision"].as_str().unwrap_or_else(|| panic!("{}", self.envelope))
    }

    /// The result of a run that must have completed.
    #[track_caller]
    pub fn result(&self) -> &Value {
        assert_eq!(self.envelope["outcome"], "completed", "{}", self.envelope);
        &self.envelope["result"]
    }

    /// The outcome, with its reason or its budget's kind and key: `blocked input_invalid`.
    pub fn ending(&self) -> String {
        ["outcome", "reason", "budget_kind", "limit"]
            .iter()
            .filter_map(|key| self.envelope[key].as_str())
            .collect::<Vec<_>>()
            .join(" ")
    }

    pub fn message(&self) -> &str {
        self.envelope["message"].as_str().unwrap_or_default()
    }

    /// The record that ends each call.
    pub fn calls(&self) -> Vec<&Value> {
        self.records.iter().filter(|record| record["body"]["status"].is_string()).collect()
    }

    /// How each call ended: `ok`, or such as `denied protected`.
    pub fn statuses(&self) -> Vec<String> {
        let words = |record: &&Value| {
            ["status", "code"].iter().filter_map(|key| record["body"][key].as_str()).collect::<Vec<_>>().join(" ")
        };
        self.calls().iter().map(words).collect()
    }

    pub fn of_kind(&self, kind: &str) -> Vec<&Value> {
        self.records.iter().filter(|record| record["kind"] == kind).collect()
    }
}
