//! Sends good and misbehaving guests through one server, and fails where anything grows or is lost.
//! `make endurance` runs this.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};
use tokio::task::JoinSet;

use crate::clients::{Connection, Request, block_on};
use crate::servers::{Node, Site};
use crate::workload::{Workload, output};

const CLIENTS: usize = 64;
/// The server is looked at after each, when it has nothing in hand.
const LAPS: usize = 20;
const PROJECT: &str = "/v1/projects/endurance";
const CONFIG: &str = r#"
limits = { fuel_budget = 3_000_000, payload_budget_kb = 16 }
[tools.api]
kind = "echo"
operations.get = { side_effect_class = "none" }
operations.post = { side_effect_class = "external-write" }
"#;
/// What is watched, and by how much it may drift as caches fill and threads come and go.
const GAUGES: [(&str, f64); 4] = [("Resident MiB", 16.0), ("Descriptors", 8.0), ("Mappings", 256.0), ("Threads", 32.0)];

/// What a client does besides asking for a run.
#[derive(Clone, Copy, PartialEq)]
enum Conduct {
    Waits,
    Answers(&'static str),
    CancelsParked,
    CancelsRunning,
    HangsUp,
}

/// The probe's steps, its client's conduct, the outcome that it must have, and some text in its envelope.
type Errand = (Value, Conduct, &'static str, &'static str);

/// Each errand as often as it comes in a hundred.
fn mix() -> Vec<Errand> {
    use Conduct::*;
    let post = json!({ "post": 1 });
    [
        (50, json!({ "get": 1 }), Waits, "completed", r#""result":[1]"#),
        (2, json!({ "working": { "write": ["a", "b"] } }), Waits, "completed", r#""result":[null]"#),
        (8, json!({ "workspace": { "read": "../a" } }), Waits, "completed", "outside_mount"),
        (8, json!({ "panic": "on purpose" }), Waits, "failed", "on purpose"),
        (4, json!("recurse"), Waits, "failed", "stack"),
        (4, json!("spin"), Waits, "budget_exhausted", "fuel_budget"),
        (8, json!({ "allocate": 1 << 30 }), Waits, "budget_exhausted", "memory_budget_mb"),
        (8, json!({ "get_bytes": 17_000 }), Waits, "budget_exhausted", "payload_budget_kb"),
        (2, post.clone(), Answers("approve"), "completed", r#""result":[1]"#),
        (1, post.clone(), Answers("decline"), "completed", "declined"),
        (1, post, CancelsParked, "cancelled", ""),
        (1, json!({ "sleep": 600_000 }), CancelsRunning, "cancelled", ""),
        (3, json!({ "sleep": 100 }), HangsUp, "completed", ""),
    ]
    .into_iter()
    .flat_map(|(share, step, conduct, outcome, text)| vec![(json!([step]), conduct, outcome, text); share])
    .collect()
}

struct Trial {
    node: Node,
    token: String,
    mix: Vec<Errand>,
    sent: AtomicUsize,
    hang_ups: AtomicUsize,
}

impl Trial {
    fn request(&self, path: &str, body: Value) -> Request {
        Request::new(&self.node.address, &format!("{PROJECT}/{path}"), &self.token, &body, "")
    }

    /// Does errand `number`, and gives its run with the outcome that it must have, unless the client never learns it.
    async fn errand(&self, number: usize, connection: &mut Connection) -> Result<Option<(String, &'static str)>> {
        // This stride has no factor in common with a hundred, so the kinds are spread out.
        let (input, conduct, outcome, text) = &self.mix[number * 37 % self.mix.len()];
        let wait = *conduct != Conduct::CancelsRunning;
        let start = self.request("runs", json!({ "agent": "probe", "input": input, "wait": wait }));
        if *conduct == Conduct::HangsUp {
            self.hang_ups.fetch_add(1, Ordering::Relaxed);
            drop(tokio::time::timeout(Duration::from_millis(50), start.ask(&mut start.connect().await?)).await);
            return Ok(None);
        }
        let mut said = start.ask(connection).await?;
        let envelope: Value = serde_json::from_str(&said)?;
        let run = envelope["run"].as_str().with_context(|| format!("{input} was refused: {said}"))?;
        match conduct {
            Conduct::Answers(verb) => {
                said =
                    self.request(&format!("decisions/{run}/{verb}"), json!({ "wait": true })).ask(connection).await?;
            }
            Conduct::CancelsParked | Conduct::CancelsRunning => {
                said = self.request(&format!("runs/{run}/cancel"), json!({})).ask(connection).await?;
            }
            Conduct::Waits | Conduct::HangsUp => {}
        }
        ensure!(said.contains(run) && said.contains(text), "{input} gave {said}");
        Ok(Some((run.into(), outcome)))
    }

    /// Does errands until `goal` have been sent in all.
    async fn lap(self: &Arc<Self>, goal: usize) -> Result<Vec<(String, &'static str)>> {
        let clients = (0..CLIENTS).map(|_| self.clone()).map(|trial| async move {
            let (mut connection, mut runs) = (trial.request("", Value::Null).connect().await?, Vec::new());
            let next = |sent| (sent < goal).then_some(sent + 1);
            while let Ok(number) = trial.sent.try_update(Ordering::Relaxed, Ordering::Relaxed, next) {
                runs.extend(trial.errand(number, &mut connection).await?);
            }
            Ok(runs)
        });
        let runs = JoinSet::from_iter(clients).join_all().await.into_iter().collect::<Result<Vec<_>>>()?;
        for _ in 0..300 {
            tokio::time::sleep(Duration::from_millis(200)).await;
            if self.page("runs?outcome=unfinished").await?.0.is_empty() {
                return Ok(runs.concat());
            }
        }
        bail!("some runs never end")
    }

    /// The items of a list, and where it goes on.
    async fn page(&self, path: &str) -> Result<(Vec<Value>, Option<String>)> {
        let client = reqwest::Client::builder().tls_certs_only([]).no_proxy().build()?;
        let reply = client.get(format!("http://{}{PROJECT}/{path}", self.node.address)).bearer_auth(&self.token).send();
        let mut page: Value = serde_json::from_slice(&reply.await?.error_for_status()?.bytes().await?)?;
        Ok((serde_json::from_value(page["items"].take())?, page["next"].as_str().map(String::from)))
    }

    /// In the order of [`GAUGES`].
    fn gauges(&self) -> Result<[f64; 4]> {
        let folder = format!("/proc/{}", self.node.process.id());
        let count = |name| std::fs::read_dir(format!("{folder}/{name}")).map(|entries| entries.count() as f64);
        let mappings = std::fs::read_to_string(format!("{folder}/maps"))?.lines().count() as f64;
        Ok([(self.node.process.resident()? / 1024.0 / 1024.0).round(), count("fd")?, mappings, count("task")?])
    }

    /// Finds each of `expected` in the store, and counts the runs that are there besides.
    async fn reconcile(&self, mut expected: HashMap<String, &str>) -> Result<usize> {
        let (mut next, mut others) = (Some(String::new()), 0);
        while let Some(after) = next {
            let rows;
            (rows, next) = self.page(&format!("runs?limit=500{after}")).await?;
            next = next.map(|run| format!("&after={run}"));
            for row in rows {
                let outcome = expected.remove(row["run"].as_str().unwrap_or_default());
                others += usize::from(outcome.is_none());
                ensure!(row["outcome"] == outcome.unwrap_or("completed"), "expected {outcome:?} of {row}");
            }
        }
        ensure!(expected.is_empty(), "{} runs are lost, such as {:?}", expected.len(), expected.keys().next());
        Ok(others)
    }
}

pub fn run(workload: &Workload) -> Result<()> {
    let total: usize = std::env::var("ENDURANCE_RUNS").context("run this through `make endurance`")?.parse()?;
    let site = Site::new(workload, Some(CONFIG), "")?;
    site.project("endurance", "api", &workload.rust_agent("tests/guests/probe")?)?;
    let issue = "token create --project endurance --actor ada --role manager".split(' ');
    let token = output(site.remit().args(issue))?.trim().into();
    let trial = Arc::new(Trial { node: site.serve()?, token, mix: mix(), sent: 0.into(), hang_ups: 0.into() });

    println!("| Runs | Seconds | {} |\n|---|---|---|---|---|---|", GAUGES.map(|(name, _)| name).join(" | "));
    let samples = block_on(async {
        let (began, mut expected, mut samples) = (Instant::now(), HashMap::new(), Vec::new());
        for goal in (1..=LAPS).map(|lap| total * lap / LAPS) {
            expected.extend(trial.lap(goal).await?);
            let sample = trial.gauges()?;
            println!("| {goal} | {} | {} |", began.elapsed().as_secs(), sample.map(|it| it.to_string()).join(" | "));
            samples.push(sample);
        }
        let (known, hang_ups) = (expected.len(), trial.hang_ups.load(Ordering::Relaxed));
        ensure!(known + hang_ups == total, "two runs have one id");
        // A client that hangs up before its request is read has started nothing.
        let others = trial.reconcile(expected).await?;
        ensure!(
            (1..=hang_ups).contains(&others),
            "{hang_ups} clients hung up, and {others} runs are not accounted for"
        );
        println!(
            "\n{known} runs are stored as they should be, and {others} whose clients hung up ({hang_ups} did) completed"
        );
        Ok(samples)
    })?;
    drop(trial);
    print!("{}", output(site.remit().arg("verify"))?);
    println!("The database holds {} MiB", site.data.join("remit.db").metadata()?.len() >> 20);

    for (at, (name, drift)) in GAUGES.into_iter().enumerate() {
        let early = samples[..LAPS / 4].iter().map(|sample| sample[at]).fold(0.0, f64::max);
        let late = samples[LAPS - LAPS / 4..].iter().map(|sample| sample[at]).fold(f64::MAX, f64::min);
        ensure!(late <= early + drift, "{name}: at most {early} in the first quarter, and at least {late} in the last");
    }
    Ok(())
}
