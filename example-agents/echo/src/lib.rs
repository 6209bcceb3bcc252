//! Makes `reads` calls that change nothing, then `effects` that do, one after another.

use remit::{Reason, blocked};
use serde::{Deserialize, Serialize};

remit::agent!(run);

#[derive(Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
struct Counts {
    reads: u32,
    effects: u32,
}

fn run(counts: Counts) -> remit::Result<Counts> {
    let reads = (0..counts.reads).map(|_| tools::echo::read::call as fn(&String) -> _);
    let effects = (0..counts.effects).map(|_| tools::echo::effect::call as fn(&String) -> _);
    for (step, call) in reads.chain(effects).enumerate() {
        // 70 bytes as JSON, and different each time, so that the journal cannot share them.
        let message = format!("step {step:06} of a job whose every message has exactly the same length");
        let reply: String = call(&message)?;
        if reply != message {
            return Err(blocked(Reason::InternalError, format!("step {step} came back changed")));
        }
    }
    Ok(counts)
}
