//! Measures Remit against its floors and peers, in one run and with default settings.
//! `make bench` runs this; a word after `--` picks the rows whose names contain it.

mod bare;
mod markdown;
mod measure;
mod memory;
mod process;
mod proof;
mod sandbox;
#[allow(dead_code, reason = "the tests use the rest of it")]
#[path = "../tests/support/server.rs"]
mod server;
mod storage;
mod workload;

use anyhow::Result;

use measure::Row;
use workload::Workload;

/// As in the binary. The floors get it too.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

type Measure = fn(&Workload) -> Result<Row>;

const ROWS: [(&str, Measure); 12] = [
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
];

fn main() -> Result<()> {
    let filter = std::env::args().skip(1).find(|argument| !argument.starts_with('-')).unwrap_or_default();
    let workload = Workload::build()?;
    println!("| Work | Remit | Compared with | Ratio | Target | |\n|---|---|---|---|---|---|");
    for (name, measure) in ROWS.into_iter().filter(|(name, _)| name.contains(&filter)) {
        println!("| {name} | {} |", measure(&workload)?);
    }
    Ok(())
}
