//! WASI 0.2 with nothing behind it.
//!
//! Whatever a guest learns or says through it is a call of `context`, so that it is recorded, stubbed and replayed
//! like any other. A function whose answer those records fix, such as a stream's readiness, costs fuel and no more.

mod absent;
mod random;
mod streams;
mod time;

use remit_definition::wit;
use wasmtime::component::types::ComponentItem;
use wasmtime::component::{
    Component, ComponentNamedList, Lift, Linker, LinkerInstance, Lower, Resource, ResourceTable, ResourceType,
};
use wasmtime::{Result, StoreContextMut};

use crate::gate::Gate;
use crate::halt::Halt;

/// How many streams and pollables a guest may hold at once.
pub(crate) const MAX_HANDLES: usize = 4096;
/// What a call burns, so that fuel alone bounds the host's work in a replay.
const FUEL_PER_CALL: u64 = 200;

/// What the host keeps for a guest that has used WASI.
#[derive(Default)]
pub(crate) struct Wasi {
    pollables: ResourceTable,
    clock: time::Clock,
    random: random::Stream,
    /// The unfinished line of standard output and of standard error.
    lines: [Vec<u8>; 2],
}

impl Gate {
    fn wasi(&mut self) -> &mut Wasi {
        self.wasi.get_or_insert_default()
    }
}

/// One interface that a component imports, as it is being linked.
struct Interface<'a>(LinkerInstance<'a, Box<Gate>>);

impl Interface<'_> {
    /// Defines a function that needs no waiting.
    fn define<P, R>(
        &mut self,
        name: &str,
        act: impl Fn(&mut Gate, P) -> Result<R> + Send + Sync + 'static,
    ) -> Result<()>
    where
        P: ComponentNamedList + Lift + 'static,
        R: ComponentNamedList + Lower + 'static,
    {
        self.0.func_wrap(name, move |mut store, arguments| {
            burn(&mut store, 1)?;
            act(store.data_mut(), arguments)
        })
    }
}

fn burn(store: &mut StoreContextMut<'_, Box<Gate>>, calls: usize) -> Result<()> {
    let left = store.get_fuel()?;
    store.set_fuel(left.saturating_sub(calls as u64 * FUEL_PER_CALL))
}

/// The type of every resource that no guest can get, such as a file or a socket.
enum Unobtainable {}

/// Defines the WASI interfaces that `component` imports.
pub(crate) fn link(linker: &mut Linker<Box<Gate>>, component: &Component) -> Result<()> {
    let engine = component.engine();
    for (import, item) in component.component_type().imports(engine) {
        let (Some(name), ComponentItem::ComponentInstance(items)) = (wit::wasi_interface(import), item.ty) else {
            continue;
        };
        let mut interface = Interface(linker.instance(import)?);
        for (item, kind) in items.exports(engine) {
            match kind.ty {
                ComponentItem::Resource(_) => resource(&mut interface, item)?,
                // Most are methods of what cannot be had. Those that can be called are defined over these.
                ComponentItem::ComponentFunc(_) => interface.0.func_new(item, move |mut store, _, _, _| {
                    store.data_mut().refuse(name, String::new(), "this function")?;
                    Err(Halt::failed(format!("the agent called a function of {name} that is not there"))
                        .reproducible()
                        .into())
                })?,
                _ => {}
            }
        }
        for link in [absent::link, random::link, streams::link, time::link] {
            link(&mut interface, name)?;
        }
    }
    Ok(())
}

fn resource(interface: &mut Interface<'_>, name: &str) -> Result<()> {
    let kind = match name {
        "pollable" => {
            return interface.0.resource(name, ResourceType::host::<time::Pollable>(), |mut store, number| {
                Ok(store.data_mut().wasi().pollables.delete(Resource::<time::Pollable>::new_own(number)).map(drop)?)
            });
        }
        "input-stream" => ResourceType::host::<streams::Input>(),
        "output-stream" => ResourceType::host::<streams::Output>(),
        "network" => ResourceType::host::<absent::Network>(),
        _ => ResourceType::host::<Unobtainable>(),
    };
    interface.0.resource(name, kind, |_, _| Ok(()))
}
