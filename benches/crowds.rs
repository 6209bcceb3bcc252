//! Runs of 10 reads from 64 clients, with each interface and each feature that adds to a run's work in the store.

use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};

use crate::clients::{Request, UNIQUE, block_on, round};
use crate::http::CLIENTS;
use crate::interfaces::{TOOLS, offered, requests};
use crate::measure::medians;
use crate::servers::{COMPLETED, Node, Postgres, Site};
use crate::workload::{Workload, output};

const AGENT: &str = "crowded";

/// Its name, its settings, its change to the agent's definition, and its request, given a node and a token.
type Feature = (&'static str, &'static str, fn(&mut Value), fn(&Node, &str) -> Request);

const FEATURES: [Feature; 9] = [
    ("The API", "", |_| (), through::<0>),
    ("MCP", "", |_| (), through::<1>),
    ("A2A", "", |_| (), through::<2>),
    ("An idempotency key", "", |_| (), with_key),
    ("A subject", "", |_| (), with_subject),
    ("A daily cap", "[tiers.standard]\ndaily.runs = 100_000_000", |_| (), through::<0>),
    ("A limit on concurrency", "[tiers.standard]\nconcurrency = 100", |_| (), through::<0>),
    (
        "A rate limit on each read",
        "",
        |it| it["tool_permissions"][0]["rate_limits"] = json!(["10000000/min"]),
        through::<0>,
    ),
    ("`audit_mode: metadata`", "", |it| it["tool_permissions"][0]["audit_mode"] = json!("metadata"), through::<0>),
];

fn through<const INTERFACE: usize>(node: &Node, token: &str) -> Request {
    requests(node, token, AGENT, &json!({ "reads": 10 }))[INTERFACE].clone()
}

fn with_key(node: &Node, token: &str) -> Request {
    through::<0>(node, token).with_header(&format!("idempotency-key: {UNIQUE}"))
}

fn with_subject(node: &Node, token: &str) -> Request {
    let new = json!({ "agent": AGENT, "input": { "reads": 10 }, "subject": UNIQUE, "wait": true });
    node.run("bench", token, new, COMPLETED)
}

/// This is for the concierge example, which recalls three times and proposes twice. The curator's run is part of each.
const MEMORY: Feature = (
    "Memory, with its curator",
    "",
    |_| (),
    |node, token| {
        let input = json!({ "says": "The kettle leaks", "facts": { "name": "Ada" } });
        node.run("bench", token, json!({ "agent": AGENT, "input": input, "subject": UNIQUE, "wait": true }), COMPLETED)
    },
);

/// The median runs a second.
fn rate(workload: &Workload, agent: &Path, database: &str, (_, settings, change, request): Feature) -> Result<f64> {
    let site = Site::new(workload, Some(&format!("{TOOLS}\n{settings}")), database)?;
    site.project("bench", "echo", &offered(workload, AGENT, agent.into(), change)?)?;
    let token = output(site.remit().args("token create --project bench --actor crowd --role admin".split(' ')))?;
    let node = site.serve()?;
    let requests = [request(&node, token.trim())];
    Ok(1.0 / block_on(medians(3, async || Ok([round(&requests, CLIENTS).await?.pace])))?[0])
}

pub fn run(workload: &Workload) -> Result<()> {
    println!("| With | SQLite | PostgreSQL |\n|---|---|---|");
    let concierge = workload.rust_agent("example-agents/concierge")?;
    for (feature, agent) in
        FEATURES.map(|feature| (feature, &workload.component)).into_iter().chain([(MEMORY, &concierge)])
    {
        let rate = |database: &str| rate(workload, agent, database, feature);
        let [sqlite, postgres] = [rate("")?, rate(&Postgres::start()?.url)?];
        println!("| {} | {sqlite:.0} | {postgres:.0} |", feature.0);
    }
    Ok(())
}
