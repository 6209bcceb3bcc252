//! One call of a component's function, in a fresh sandbox that has WASI, its mounts to read, and nothing else.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result};
use remit_connect::{ComponentFile, Failure};
use remit_definition::{Budget, Budgets, wit};
use serde_json::Value;
use wasmtime::component::types::ComponentItem;
use wasmtime::component::{Component, ComponentExportIndex, InstancePre, Linker, ResourceTable, ResourceType, Val};
use wasmtime::{Store, StoreContextMut, Trap, UpdateDeadline};
use wasmtime_wasi::p2::pipe::MemoryOutputPipe;
use wasmtime_wasi::{FsPerms, WasiCtx, WasiCtxView, WasiView};

use super::exports::read_tool;
use super::values::{lift, lower};
use crate::engine::Engine;
use crate::halt::{Halt, Setback};
use crate::limiter::Limiter;

/// Each may be an open file of the host's.
const MAX_HANDLES: usize = 256;
const MAX_COMPLAINT_BYTES: usize = 1 << 20;
const SHOWN_BYTES: usize = 2000;
const MAX_RANDOM_BYTES: u64 = 1 << 20;

struct Room {
    wasi: WasiCtx,
    table: ResourceTable,
    limiter: Limiter,
}

impl WasiView for Room {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi, table: &mut self.table }
    }
}

/// A component that is compiled and linked.
pub(crate) struct Linked {
    pre: InstancePre<Room>,
    file: Arc<ComponentFile>,
    functions: BTreeMap<String, ComponentExportIndex>,
}

impl Linked {
    /// This may compile, so call it where blocking is allowed.
    pub fn new(engine: &Engine, name: &str, file: Arc<ComponentFile>) -> Result<Self> {
        let (code, exports) = read_tool(&file.path)?;
        let component = engine.tool_component(name, &code)?;
        let mut linker = Linker::new(component.engine());
        wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
        define_the_rest(&mut linker, &component)?;
        let functions = exports.into_iter().filter_map(|(name, export)| {
            let interface = export.interface.and_then(|interface| component.get_export_index(None, &*interface));
            Some((name, component.get_export_index(interface.as_ref(), &*export.function)?))
        });
        Ok(Self { functions: functions.collect(), pre: linker.instantiate_pre(&component)?, file })
    }

    fn room(&self, budgets: Budgets, stderr: MemoryOutputPipe) -> Result<Room> {
        let (mut wasi, mut table) = (WasiCtx::builder(), ResourceTable::new());
        wasi.stderr(stderr)
            .max_random_size(MAX_RANDOM_BYTES)
            .allow_tcp(false)
            .allow_udp(false)
            .allow_ip_name_lookup(false);
        for (inside, outside) in &self.file.mounts {
            let opened = wasi.preopened_dir(outside, inside, FsPerms::ReadOnly);
            opened.map_err(anyhow::Error::from).with_context(|| format!("its mount `{inside}` cannot be opened"))?;
        }
        table.set_max_capacity(MAX_HANDLES);
        Ok(Room { wasi: wasi.build(), table, limiter: Limiter::new(budgets) })
    }

    /// Calls `function` with as much as `fuel`, and gives how that ended and the fuel that it burnt.
    pub async fn call(
        &self,
        function: &str,
        arguments: Value,
        budgets: Budgets,
        fuel: u64,
    ) -> (Result<Value, Setback>, u64) {
        let stderr = MemoryOutputPipe::new(MAX_COMPLAINT_BYTES);
        let mut store = match self.room(budgets, stderr.clone()) {
            Ok(room) => Store::new(self.pre.engine(), room),
            Err(error) => return (Err(Failure::error("unavailable", format!("{error:#}")).into()), 0),
        };
        let ended = self.execute(&mut store, function, arguments, budgets, fuel).await.unwrap_or_else(|error| {
            if error.downcast_ref::<Trap>() == Some(&Trap::OutOfFuel) {
                return Err(Halt::exhausted(Budget::Fuel, &budgets).into());
            }
            let complaint = stderr.contents();
            let complaint = String::from_utf8_lossy(&complaint[complaint.len().saturating_sub(SHOWN_BYTES)..]);
            let message = format!("the tool crashed: {}\n{complaint}", error.root_cause());
            Err(Failure::error("crashed", message.trim_end()).into())
        });
        (ended, fuel - store.get_fuel().unwrap_or(0).min(fuel))
    }

    async fn execute(
        &self,
        store: &mut Store<Room>,
        function: &str,
        arguments: Value,
        budgets: Budgets,
        fuel: u64,
    ) -> wasmtime::Result<Result<Value, Setback>> {
        store.set_fuel(fuel)?;
        store.limiter(|room| &mut room.limiter);
        store.set_max_component_handles(MAX_HANDLES);
        // What the host holds of a result is many times its JSON, so the run's memory bounds it.
        store.set_hostcall_fuel(budgets.limit(Budget::Memory) as usize);
        store.set_epoch_deadline(1);
        store.epoch_deadline_callback(|_| Ok(UpdateDeadline::YieldCustom(1, Box::pin(tokio::task::yield_now()))));
        let instance = self.pre.instantiate_async(&mut *store).await?;
        let Some(function) = self.functions.get(function).and_then(|index| instance.get_func(&mut *store, index))
        else {
            return Ok(Err(Failure::error("unavailable", "the component no longer has this function").into()));
        };
        let ty = function.ty(&*store);
        let Some(parameters) = ty.params().map(|(name, ty)| lower(&arguments[name], &ty)).collect::<Option<Vec<_>>>()
        else {
            return Ok(
                Err(Failure::error("invalid_arguments", "the arguments are not of the function's types").into()),
            );
        };
        let mut results = vec![Val::Bool(false); ty.results().len()];
        function.call_async(store, &parameters, &mut results).await?;
        Ok(match results.pop() {
            Some(Val::Result(Ok(result))) => Ok(result.map_or(Value::Null, |result| lift(*result))),
            Some(Val::Result(Err(cause))) => {
                let cause = cause.map_or("the tool failed".into(), |cause| lift(*cause));
                let mut message = cause.as_str().map_or_else(|| cause.to_string(), str::to_owned);
                message.truncate(message.floor_char_boundary(SHOWN_BYTES));
                Err(Failure::error("tool_error", message).into())
            }
            result => Ok(result.map_or(Value::Null, lift)),
        })
    }
}

/// Makes traps of the imports that are not WASI's. Toolchains import much that a program never calls, such as `wasi:http`.
fn define_the_rest(linker: &mut Linker<Room>, component: &Component) -> wasmtime::Result<()> {
    let (engine, mut resources) = (component.engine(), Vec::new());
    let trap = |name: String| {
        move |_: StoreContextMut<'_, Room>, _, _: &[Val], _: &mut [Val]| {
            wasmtime::bail!("it called {name}, which a tool is not given")
        }
    };
    for (import, item) in component.component_type().imports(engine) {
        let (is_wasi, mut root) = (wit::wasi_interface(import).is_some(), linker.root());
        let items = match item.ty {
            ComponentItem::ComponentInstance(items) => items,
            ComponentItem::ComponentFunc(_) => {
                root.func_new(import, trap(import.into()))?;
                continue;
            }
            _ => continue,
        };
        let mut instance = (!is_wasi).then(|| root.instance(import)).transpose()?;
        for (name, item) in items.exports(engine) {
            match (item.ty, &mut instance) {
                (ComponentItem::ComponentFunc(_), Some(instance)) => {
                    instance.func_new(name, trap(format!("{import}.{name}")))?
                }
                // One that an earlier import has brought is only named again here.
                (ComponentItem::Resource(resource), instance) if !resources.contains(&resource) => {
                    resources.push(resource);
                    instance
                        .iter_mut()
                        .try_for_each(|instance| instance.resource(name, ResourceType::host::<()>(), |_, _| Ok(())))?;
                }
                _ => {}
            }
        }
    }
    Ok(())
}
