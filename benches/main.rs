//! Measures Remit against its floors and peers, in one run and with default settings.
//! `make bench` runs this; a word after `--` picks the rows whose names contain it.

mod bare;
mod clients;
mod console;
mod crowds;
mod endurance;
mod growth;
mod guests;
mod http;
mod interfaces;
mod markdown;
mod mcp;
mod measure;
mod memory;
mod process;
mod proof;
mod sandbox;
mod scale;
#[allow(dead_code, reason = "the tests use the rest of it")]
#[path = "../tests/support/server.rs"]
mod server;
mod servers;
mod storage;
mod teams;
mod workload;

use anyhow::Result;

use measure::Row;
use workload::Workload;

/// As in the binary. The floors get it too.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

type Measure = fn(&Workload) -> Result<Row>;

const ROWS: &[(&str, Measure)] = &[
    ("sandbox: a fresh one and an empty task", sandbox::empty_task),
    ("gate: one read, hashed", sandbox::one_read),
    ("gate: the same, with the echo agent's own work", sandbox::one_read_from_rust),
    ("journal: 10 effects, 64 runs at once, synced", storage::effects),
    ("process: `remit run` of a built agent", process::run),
    ("markdown: a new file to its first request, cold cache", markdown::first_request),
    ("markdown: one turn of 20, in a new process", markdown::turn_in_new_process),
    ("markdown: one turn of 20, in a warm process", markdown::turn_in_warm_process),
    ("proof: `remit verify` of a million records", proof::verify),
    ("proof: a call among 1,000 rules, 10 of which concern it", proof::decision),
    ("memory: the worst of four kinds of read, among a million records", memory::reads),
    ("memory: one tenant's search while others hold 100x its data", memory::search),
    ("teams: 100 children that each wait a second on a tool", teams::fan_out),
    ("teams: `remit run` of a workflow of 10 effects, from its text", teams::workflow),
    ("ecosystem: a call to an MCP tool, less its sync", mcp::call),
    ("ecosystem: a Python agent, 10 reads, 1 client, median", guests::python),
    ("ecosystem: a JavaScript agent, 10 reads, 1 client, median", guests::javascript),
    ("console: the slowest page, over a million records", console::pages),
    ("http: 10 effects, 64 clients", http::effects),
    ("http: 10 effects, 1 client, median", http::latency),
    ("http: 10 reads, 64 clients", http::reads),
    ("http: resident under 64 clients", http::footprint),
    ("flood: a median while another project's guests spin without end", http::endless_flood),
    ("flood: a median while 64 clients of another project run brief spinners", http::brief_flood),
    ("scale: each of 5,000 runs that wait on a slow model", scale::waiting),
    ("scale: a server with 100,000 runs parked for approval", scale::parked),
    ("scale: 10 effects, 64 clients, on PostgreSQL", scale::on_postgres),
    ("scale: PostgreSQL's CPU time for one run, with 3 nodes", scale::nodes),
];

fn main() -> Result<()> {
    if std::env::args().any(|argument| argument == mcp::SERVE) {
        return mcp::serve();
    }
    let filter = std::env::args().skip(1).find(|argument| !argument.starts_with('-')).unwrap_or_default();
    let workload = Workload::build()?;
    match filter.as_str() {
        "endurance" => return endurance::run(&workload),
        "crowds" => return crowds::run(&workload),
        "growth" => return growth::run(&workload),
        "interfaces" => return interfaces::run(&workload),
        _ => {}
    }
    println!("| Work | Remit | Compared with | Ratio | Target | |\n|---|---|---|---|---|---|");
    for (name, measure) in ROWS.iter().filter(|(name, _)| name.contains(&filter)) {
        println!("| {name} | {} |", measure(&workload)?);
    }
    Ok(())
}
