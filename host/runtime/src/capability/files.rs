//! The files of a mount.

use remit_connect::Failure;
use remit_definition::spec::SideEffectClass;
use remit_definition::{Budget, Capability};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use crate::bindings::{files_read, files_write, types};
use crate::gate::{Act, Gate};
use crate::halt::{Halt, Setback};
use crate::link::Slot;
use crate::mount::{Access, Intent};

type Answer<T> = wasmtime::Result<Result<T, types::Failure>>;

impl Gate {
    /// Does `work` on a thread that may block. `request` is what the journal shows.
    async fn on_mount(
        &mut self,
        slot: Slot,
        function: &'static str,
        request: Value,
        data: Option<Vec<u8>>,
        work: impl FnOnce(Access, &[u8]) -> Result<Vec<u8>, Setback> + Send + 'static,
    ) -> Answer<Vec<u8>> {
        let call = self.enter(slot, function, request.to_string(), data)?;
        let reply = self.call(call, |gate, call| {
            if function == "search" && gate.agent.agent.definition().disallows(function) {
                return Err(Failure::denied("not_permitted", "`search` is among `disallowedTools`").into());
            }
            let link = gate.link(call);
            let is_effect = link.class != SideEffectClass::None;
            let (mount, intent) = match link.grant.capability {
                Capability::WriteFiles(mount) => (mount, Intent::Change),
                Capability::ReadFiles(mount) => (mount, Intent::Read),
                _ => unreachable!("only mounts are linked to the file shapes"),
            };
            let (limit, stop) = (gate.meter.budgets.limit(Budget::Payload), CancellationToken::new());
            let path = request["path"].as_str().unwrap_or_default();
            let mut access = gate.mounts.access(mount, path, intent, limit, stop.clone())?;
            if function == "search" {
                access.readable = gate.searchable(call);
            }
            let data = call.data.clone().unwrap_or_default();
            let act = Box::pin(async move {
                let _stop_when_abandoned = stop.drop_guard();
                tokio::task::spawn_blocking(move || work(access, &data)).await.map_err(Halt::fault)?
            });
            Ok(if is_effect { Act::Outward(act) } else { Act::Local(act) })
        });
        Ok(reply.await?.map_err(Into::into))
    }

    /// The guest gets what is decoded from the recorded JSON, so the two cannot differ.
    async fn query<T: Serialize + DeserializeOwned>(
        &mut self,
        slot: Slot,
        function: &'static str,
        request: Value,
        work: impl FnOnce(Access) -> Result<T, Setback> + Send + 'static,
    ) -> Answer<T> {
        let work = |access, _: &[u8]| Ok(serde_json::to_vec(&work(access)?).map_err(Halt::fault)?);
        match self.on_mount(slot, function, request, None, work).await? {
            Ok(json) => Ok(Ok(serde_json::from_slice(&json)?)),
            Err(failure) => Ok(Err(failure)),
        }
    }
}

impl files_read::Host for Gate {
    async fn read(&mut self, slot: Slot, path: String, offset: u64, length: Option<u64>) -> Answer<Vec<u8>> {
        let request = json!({ "path": path, "offset": offset, "length": length });
        self.on_mount(slot, "read", request, None, move |access, _| access.read(offset, length)).await
    }

    async fn list(&mut self, slot: Slot, path: String, glob: Option<String>) -> Answer<types::Listing> {
        self.query(slot, "list", json!({ "path": path, "glob": glob }), move |access| access.list(glob.as_deref()))
            .await
    }

    async fn search(&mut self, slot: Slot, path: String, pattern: String, glob: Option<String>) -> Answer<types::Hits> {
        let request = json!({ "path": path, "pattern": pattern, "glob": glob });
        self.query(slot, "search", request, move |access| access.search(&pattern, glob.as_deref())).await
    }

    async fn stat(&mut self, slot: Slot, path: String) -> Answer<types::Entry> {
        self.query(slot, "stat", json!({ "path": path }), |access| access.stat()).await
    }
}

impl files_write::Host for Gate {
    async fn write(&mut self, slot: Slot, path: String, contents: Vec<u8>) -> Answer<()> {
        let names_directory = path.ends_with('/');
        let work = move |access: Access, contents: &[u8]| match names_directory {
            true => Err(access.real_path().map(|_| access.not_a_file())?.into()),
            false => access.write(contents).map(|()| Vec::new()),
        };
        Ok(self.on_mount(slot, "write", json!({ "path": path }), Some(contents), work).await?.map(drop))
    }

    async fn remove(&mut self, slot: Slot, path: String) -> Answer<()> {
        let work = |access: Access, _: &[u8]| access.remove().map(|()| Vec::new());
        Ok(self.on_mount(slot, "remove", json!({ "path": path }), None, work).await?.map(drop))
    }
}
