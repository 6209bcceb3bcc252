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
        default: trappable,
    },
    exports: { default: async },
    named_imports: {
        "remit:agent/events": crate::link::Slot,
        "remit:agent/operation": crate::link::Slot,
        "remit:agent/files-read": crate::link::Slot,
        "remit:agent/files-write": crate::link::Slot,
    },
    additional_derives: [serde::Serialize, serde::Deserialize],
});

pub(crate) use exports::remit::agent::task;
pub(crate) use named_imports::remit::agent::{events, files_read, files_write, operation};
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
