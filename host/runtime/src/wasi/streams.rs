//! The standard streams. Output is logged as each line ends, and there is no input.

use wasmtime::Result;
use wasmtime::component::{ComponentType, Lower, Resource};

use super::time::Pollable;
use super::{Interface, Unobtainable};
use crate::bindings::context::Host;
use crate::gate::Gate;
use crate::halt::Halt;

/// The most that a guest may write at once, and the longest line that is held back.
const MAX_WRITE_BYTES: u64 = 64 << 10;
/// The level of each stream's messages, by the stream's number.
const LEVELS: [&str; 2] = ["stdout", "stderr"];

pub(super) enum Input {}
pub(super) enum Output {}

#[derive(ComponentType, Lower)]
#[component(variant)]
enum StreamError {
    #[component(name = "last-operation-failed")]
    #[expect(dead_code, reason = "WASI's type has it")]
    Failed(Resource<Unobtainable>),
    #[component(name = "closed")]
    Closed,
}

type Answer<T> = Result<(Result<T, StreamError>,)>;

impl Gate {
    fn write_output(&mut self, stream: &Resource<Output>, length: u64, bytes: impl Iterator<Item = u8>) -> Answer<()> {
        if length > MAX_WRITE_BYTES {
            let message =
                format!("the agent wrote more than the {MAX_WRITE_BYTES} bytes that its stream allows at once");
            return Err(Halt::failed(message).reproducible().into());
        }
        let stream = stream.rep() as usize;
        let line = &mut self.wasi().lines[stream];
        let held = line.len();
        line.extend(bytes);
        let end = match line[held..].iter().rposition(|byte| *byte == b'\n') {
            Some(last) => held + last + 1,
            // Short of a character that is not whole yet.
            None if line.len() as u64 >= MAX_WRITE_BYTES => {
                line.len() - line.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len())
            }
            None => 0,
        };
        self.log_output(stream, end).map(|()| (Ok(()),))
    }

    fn log_output(&mut self, stream: usize, length: usize) -> Result<()> {
        if length == 0 {
            return Ok(());
        }
        let lines: Vec<u8> = self.wasi().lines[stream].drain(..length).collect();
        self.log(LEVELS[stream].into(), String::from_utf8_lossy(lines.trim_suffix(b"\n")).into())
    }

    /// Logs the lines that the guest has left unfinished.
    pub fn end_lines(&mut self) -> Result<()> {
        let lengths = self.wasi.as_ref().map_or([0; 2], |wasi| wasi.lines.each_ref().map(Vec::len));
        lengths.into_iter().enumerate().try_for_each(|(stream, length)| self.log_output(stream, length))
    }

    fn read_input<T>(&mut self) -> Answer<T> {
        self.refuse("wasi:cli/stdin", "read".into(), "standard input")?;
        Ok((Err(StreamError::Closed),))
    }
}

pub(super) fn link(interface: &mut Interface<'_>, name: &'static str) -> Result<()> {
    match name {
        "wasi:cli/stdin" => interface.define("get-stdin", |_, ()| Ok((Resource::<Input>::new_own(0),))),
        "wasi:cli/stdout" => interface.define("get-stdout", |_, ()| Ok((Resource::<Output>::new_own(0),))),
        "wasi:cli/stderr" => interface.define("get-stderr", |_, ()| Ok((Resource::<Output>::new_own(1),))),
        "wasi:io/streams" => methods(interface),
        _ => Ok(()),
    }
}

fn methods(interface: &mut Interface<'_>) -> Result<()> {
    type In = Resource<Input>;
    type Out = Resource<Output>;
    let input = |method: &str| format!("[method]input-stream.{method}");
    let output = |method: &str| format!("[method]output-stream.{method}");
    for (blocking, flushing) in [("", ""), ("blocking-", "-and-flush")] {
        interface.define(&input(&format!("{blocking}read")), |gate, _: (In, u64)| gate.read_input::<Vec<u8>>())?;
        interface.define(&input(&format!("{blocking}skip")), |gate, _: (In, u64)| gate.read_input::<u64>())?;
        interface.define(&output(&format!("{blocking}splice")), |gate, _: (Out, In, u64)| gate.read_input::<u64>())?;
        interface.define(&output(&format!("{blocking}flush")), |_, _: (Out,)| -> Answer<()> { Ok((Ok(()),)) })?;
        interface.define(&output(&format!("{blocking}write{flushing}")), |gate, (stream, bytes): (Out, Vec<u8>)| {
            gate.write_output(&stream, bytes.len() as u64, bytes.into_iter())
        })?;
        interface.define(
            &output(&format!("{blocking}write-zeroes{flushing}")),
            |gate, (stream, length): (Out, u64)| {
                gate.write_output(&stream, length, std::iter::repeat_n(0, length as usize))
            },
        )?;
    }
    interface.define(&output("check-write"), |_, _: (Out,)| -> Answer<u64> { Ok((Ok(MAX_WRITE_BYTES),)) })?;
    interface.define(&input("subscribe"), |gate, _: (In,)| gate.subscribe(Pollable::Ready))?;
    interface.define(&output("subscribe"), |gate, _: (Out,)| gate.subscribe(Pollable::Ready))
}
