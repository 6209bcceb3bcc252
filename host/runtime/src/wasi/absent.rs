//! What a guest asks WASI for and does not get. Each attempt is a denied call, named for its interface.

use remit_connect::Failure;
use wasmtime::Result;
use wasmtime::component::Resource;
use wasmtime_wasi::p2::bindings::sockets::network::{ErrorCode, IpAddressFamily};

use super::{Interface, Unobtainable};
use crate::capability::context::SLOT;
use crate::gate::Gate;
use crate::halt::Halt;

/// A handle that leads nowhere.
pub(super) enum Network {}

type Never = Resource<Unobtainable>;
const DENIED: (Result<Never, ErrorCode>,) = (Err(ErrorCode::AccessDenied),);

impl Gate {
    /// Records that the guest asked `interface` for something that it `lacks`.
    pub(super) fn refuse(&mut self, interface: &'static str, request: String, lacks: &str) -> Result<(), Halt> {
        let call = self.enter(SLOT, interface, request, None)?;
        self.immediate(call, |_, _| Err(Failure::denied("unavailable", format!("a sandbox lacks {lacks}")))).map(drop)
    }

    fn exit(&mut self, status: u8) -> Result<()> {
        self.end_lines()?;
        let call = self.enter(SLOT, "wasi:cli/exit", status.to_string(), None)?;
        self.immediate(call, |_, _| Ok(Vec::new())).map(drop)?;
        Err(Halt::failed(format!("the agent exited with status {status}, and gave no result")).reproducible().into())
    }
}

pub(super) fn link(interface: &mut Interface<'_>, name: &'static str) -> Result<()> {
    let refuse = move |gate: &mut Gate, function: &str, lacks| gate.refuse(name, function.into(), lacks);
    match name {
        "wasi:cli/environment" => {
            interface.define("get-environment", move |gate, ()| {
                refuse(gate, "get-environment", "environment variables")?;
                Ok((Vec::<(String, String)>::new(),))
            })?;
            interface.define("get-arguments", move |gate, ()| {
                refuse(gate, "get-arguments", "arguments")?;
                Ok((Vec::<String>::new(),))
            })?;
            interface.define("initial-cwd", move |gate, ()| {
                refuse(gate, "initial-cwd", "a working directory")?;
                Ok((None::<String>,))
            })
        }
        "wasi:cli/exit" => {
            interface.define("exit", |gate, (status,): (Result<(), ()>,)| gate.exit(status.is_err().into()))?;
            interface.define("exit-with-code", |gate, (status,)| gate.exit(status))
        }
        "wasi:cli/terminal-stdin" | "wasi:cli/terminal-stdout" | "wasi:cli/terminal-stderr" => {
            interface.define(&name.replace("wasi:cli/", "get-"), |_, ()| Ok((None::<Never>,)))
        }
        "wasi:filesystem/preopens" => interface.define("get-directories", move |gate, ()| {
            refuse(gate, "get-directories", "directories; a mount is granted under `files`")?;
            Ok((Vec::<(Never, String)>::new(),))
        }),
        "wasi:sockets/instance-network" => {
            interface.define("instance-network", |_, ()| Ok((Resource::<Network>::new_own(0),)))
        }
        "wasi:sockets/tcp-create-socket" | "wasi:sockets/udp-create-socket" => {
            let function = if name.contains("tcp") { "create-tcp-socket" } else { "create-udp-socket" };
            interface.define(function, move |gate, (_,): (IpAddressFamily,)| {
                refuse(gate, function, "sockets; a service is granted as a tool")?;
                Ok(DENIED)
            })
        }
        "wasi:sockets/ip-name-lookup" => {
            interface.define("resolve-addresses", move |gate, (_, host): (Resource<Network>, String)| {
                refuse(gate, &host, "a network; a service is granted as a tool")?;
                Ok(DENIED)
            })
        }
        _ => Ok(()),
    }
}
