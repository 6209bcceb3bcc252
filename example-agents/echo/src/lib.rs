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
    let mut message = *b"000000: one step of a job, in a message that is seventy bytes long..";
    for step in 0..counts.reads.saturating_add(counts.effects) {
        // Each message differs, so that the journal cannot store one for all.
        for (place, digit) in message[..6].iter_mut().rev().enumerate() {
            *digit = b'0' + (step / 10_u32.pow(place as u32) % 10) as u8;
        }
        let message = str::from_utf8(&message)?;
        let call = if step < counts.reads { tools::echo::read::call } else { tools::echo::effect::call };
        let reply: String = call(&message)?;
        if reply != message {
            return Err(blocked(Reason::InternalError, format!("step {step} came back changed")));
        }
    }
    Ok(counts)
}
