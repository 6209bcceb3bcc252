//! The host's side of `wit/`. One implementation of each shape serves every copy of it.

#![allow(missing_docs, reason = "generated")]

wasmtime::component::bindgen!({
    path: "../../wit",
    world: "host",
    imports: {
        "remit:agent/context.wait": async | trappable,
        "remit:agent/events": async | trappable,
        "remit:agent/files-read": async | trappable,
        "remit:agent/files-write": async | trappable,
        "remit:agent/working-read": async | trappable,
        "remit:agent/working-propose": async | trappable,
        "remit:agent/canonical-read": async | trappable,
        "remit:agent/canonical-propose": async | trappable,
        "remit:agent/semantic-read": async | trappable,
        "remit:agent/notes-read": async | trappable,
        "remit:agent/notes-propose": async | trappable,
        "remit:agent/graph-read": async | trappable,
        "remit:agent/graph-propose": async | trappable,
        "remit:agent/temporal-read": async | trappable,
        "remit:agent/temporal-propose": async | trappable,
        "remit:agent/audit-read": async | trappable,
        "remit:agent/forget": async | trappable,
        "remit:agent/curate": async | trappable,
        default: trappable,
    },
    exports: { default: async },
    named_imports: {
        "remit:agent/events": crate::link::Slot,
        "remit:agent/operation": crate::link::Slot,
        "remit:agent/files-read": crate::link::Slot,
        "remit:agent/files-write": crate::link::Slot,
        "remit:agent/working-read": crate::link::Slot,
        "remit:agent/working-propose": crate::link::Slot,
        "remit:agent/canonical-read": crate::link::Slot,
        "remit:agent/canonical-propose": crate::link::Slot,
        "remit:agent/semantic-read": crate::link::Slot,
        "remit:agent/notes-read": crate::link::Slot,
        "remit:agent/notes-propose": crate::link::Slot,
        "remit:agent/graph-read": crate::link::Slot,
        "remit:agent/graph-propose": crate::link::Slot,
        "remit:agent/temporal-read": crate::link::Slot,
        "remit:agent/temporal-propose": crate::link::Slot,
        "remit:agent/audit-read": crate::link::Slot,
        "remit:agent/forget": crate::link::Slot,
        "remit:agent/curate": crate::link::Slot,
    },
    additional_derives: [serde::Serialize, serde::Deserialize],
});

pub(crate) use exports::remit::agent::task;
pub(crate) use named_imports::remit::agent::{self as shapes, events, files_read, files_write, operation};
pub(crate) use remit::agent::{context, types};

impl From<remit_connect::Failure> for types::Failure {
    fn from(failure: remit_connect::Failure) -> Self {
        Self {
            denied: matches!(failure, remit_connect::Failure::Denied { .. }),
            code: failure.code().to_owned(),
            message: failure.message().to_owned(),
        }
    }
}
