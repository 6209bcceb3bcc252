//! Random bytes, stretched from the recorded ones of `context.random`.

use remit_journal::Digest;
use wasmtime::Result;

use super::Interface;
use crate::bindings::context::Host;
use crate::gate::Gate;
use crate::halt::Halt;

const BLOCK_BYTES: usize = 32;
/// One reading gives 64 KiB, so that the call budget bounds the hashing that a guest can ask for.
const BLOCKS_PER_SEED: u32 = 2048;
const MAX_REQUEST_BYTES: u64 = 1 << 20;

/// Each block is the SHA-256 of a seed and a counter. Replays depend on that, so it never changes.
#[derive(Default)]
pub(super) struct Stream {
    seed: Vec<u8>,
    blocks_left: u32,
}

impl Gate {
    fn random_block(&mut self) -> Result<[u8; BLOCK_BYTES]> {
        if self.wasi().random.blocks_left == 0 {
            self.wasi().random = Stream { seed: self.random()?, blocks_left: BLOCKS_PER_SEED };
        }
        let Stream { seed, blocks_left } = &mut self.wasi().random;
        *blocks_left -= 1;
        Ok(Digest::of(&[seed.as_slice(), &blocks_left.to_le_bytes()].concat()).0)
    }

    fn random_bytes(&mut self, length: u64) -> Result<Vec<u8>> {
        if length > MAX_REQUEST_BYTES {
            let message = format!("the agent asked for more than {MAX_REQUEST_BYTES} random bytes at once");
            return Err(Halt::failed(message).reproducible().into());
        }
        let mut bytes = vec![0; length as usize];
        for chunk in bytes.chunks_mut(BLOCK_BYTES) {
            chunk.copy_from_slice(&self.random_block()?[..chunk.len()]);
        }
        Ok(bytes)
    }

    fn random_number(&mut self) -> Result<u64> {
        Ok(u64::from_le_bytes(self.random_block()?.as_chunks().0[0]))
    }
}

pub(super) fn link(interface: &mut Interface<'_>, name: &'static str) -> Result<()> {
    let stem = match name {
        "wasi:random/random" => "get-random",
        "wasi:random/insecure" => "get-insecure-random",
        "wasi:random/insecure-seed" => {
            return interface.define("insecure-seed", |gate, ()| Ok(((gate.random_number()?, gate.random_number()?),)));
        }
        _ => return Ok(()),
    };
    interface.define(&format!("{stem}-bytes"), |gate, (length,)| Ok((gate.random_bytes(length)?,)))?;
    interface.define(&format!("{stem}-u64"), |gate, ()| Ok((gate.random_number()?,)))
}
