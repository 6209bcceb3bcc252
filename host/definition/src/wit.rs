//! Writes an agent's grants as WIT.

use std::collections::BTreeMap;

use crate::agent::Agent;
use crate::grants::{Capability, Grant};
use crate::names::wit_name;

/// The version of `remit:agent` that this host implements.
pub const VERSION: &str = "1.0.0";
/// The package of the contract, without its version.
pub const PACKAGE: &str = "remit:agent";
/// The interface that an agent exports, without its version.
pub const TASK: &str = "remit:agent/task";
/// The type-only interface that any agent may import, without its version.
pub const TYPES: &str = "remit:agent/types";
/// The interface that every agent has, without its version.
pub const CONTEXT: &str = "remit:agent/context";
/// That of model calls.
pub const MODEL: &str = "remit:agent/model";
/// That of emitting events.
pub const EVENTS: &str = "remit:agent/events";
/// That of asking a person.
pub const DECISION: &str = "remit:agent/decision";
/// The package that an agent's world is in.
pub const WORLD_PACKAGE: &str = "remit:granted";
/// The files of the package `remit:agent`, by name.
pub const CONTRACT: [(&str, &str); 3] = [
    ("agent.wit", include_str!("../../../wit/agent.wit")),
    ("shapes.wit", include_str!("../../../wit/shapes.wit")),
    ("memory.wit", include_str!("../../../wit/memory.wit")),
];

/// The interfaces of WASI 0.2 that `wasi: true` links: all that a command-line program imports.
const WASI: &str = "wasi:cli/environment wasi:cli/exit wasi:cli/stderr wasi:cli/stdin wasi:cli/stdout \
    wasi:cli/terminal-input wasi:cli/terminal-output wasi:cli/terminal-stderr wasi:cli/terminal-stdin \
    wasi:cli/terminal-stdout wasi:clocks/monotonic-clock wasi:clocks/wall-clock wasi:filesystem/preopens \
    wasi:filesystem/types wasi:io/error wasi:io/poll wasi:io/streams wasi:random/insecure wasi:random/insecure-seed \
    wasi:random/random wasi:sockets/instance-network wasi:sockets/ip-name-lookup wasi:sockets/network wasi:sockets/tcp \
    wasi:sockets/tcp-create-socket wasi:sockets/udp wasi:sockets/udp-create-socket";

const KEYWORDS: &str = "as async bool borrow char constructor enum error-context export f32 f64 flags from \
    func future import include interface list map option own package record resource result s16 s32 s64 s8 \
    static stream string tuple type u16 u32 u64 u8 use variant with world";

impl Grant {
    /// The name under which a component imports this. Only `remit:agent` is versioned.
    pub fn versioned_import(&self) -> String {
        match self.import.starts_with("remit:") {
            true => format!("{}@{VERSION}", self.import),
            false => self.import.clone(),
        }
    }

    /// The import's namespace, package and interface.
    pub fn parts(&self) -> [&str; 3] {
        let mut parts = self.import.split([':', '/']);
        std::array::from_fn(|_| parts.next().unwrap_or_default())
    }

    /// The interface in `wit/` that this import is a copy of.
    pub fn shape(&self) -> Option<&'static str> {
        match self.capability {
            Capability::Tool(_) | Capability::Agent(_) | Capability::Decision => Some("operation"),
            Capability::ReadFiles(_) => Some("files-read"),
            Capability::WriteFiles(_) => Some("files-write"),
            Capability::Memory(action, _) => Some(action.shape()),
            _ => None,
        }
    }
}

/// `import` without its version, where it is one that `wasi: true` links.
pub fn wasi_interface(import: &str) -> Option<&'static str> {
    let (name, _) = import.split_once("@0.2.").filter(|(_, patch)| patch.parse::<u16>().is_ok())?;
    WASI.split(' ').find(|linked| *linked == name)
}

fn escape(name: &str) -> String {
    let prefix = if KEYWORDS.split(' ').any(|keyword| keyword == name) { "%" } else { "" };
    format!("{prefix}{name}")
}

/// The name of the agent's world, as WIT text spells it.
pub fn world_name(agent: &Agent) -> String {
    escape(&wit_name(agent.id()))
}

/// The agent's world: one import for each grant.
pub fn world(agent: &Agent) -> String {
    let mut text = format!("package {WORLD_PACKAGE};\n\nworld {} {{\n", world_name(agent));
    for grant in agent.grants() {
        let [namespace, package, interface] = grant.parts().map(escape);
        let version = &grant.versioned_import()[grant.import.len()..];
        text += &format!("  import {namespace}:{package}/{interface}{version};\n");
    }
    if agent.definition().wasi {
        text += "  // And WASI 0.2, with nothing behind it.\n";
    }
    text + &format!("  export {TASK}@{VERSION};\n}}\n")
}

/// The packages that [`world`] imports from, other than `remit:agent`.
pub fn packages(agent: &Agent) -> String {
    let mut packages: BTreeMap<String, String> = BTreeMap::new();
    for grant in agent.grants().iter().filter(|grant| !grant.import.starts_with("remit:")) {
        let [namespace, package, interface] = grant.parts().map(escape);
        let body = grant.shape().map(shape_body).unwrap_or_default();
        *packages.entry(format!("{namespace}:{package}")).or_default() +=
            &format!("interface {interface} {{{body}\n}}\n");
    }
    let packages = packages.iter().map(|(name, interfaces)| format!("\npackage {name} {{\n{interfaces}}}\n"));
    format!("package remit:copies;\n{}", packages.collect::<String>())
}

fn shape_body(shape: &str) -> String {
    let opening = format!("\ninterface {shape} {{");
    let (_, rest) = CONTRACT.iter().find_map(|(_, text)| text.split_once(&opening)).expect("every shape is written");
    let (body, _) = rest.split_once("\n}").expect("every shape is closed");
    body.replace("use types.", &format!("use {TYPES}@{VERSION}."))
}
