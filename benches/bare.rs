//! The floor: wasmtime alone, async and with fuel, set up as fast as it can be.

use anyhow::{Result, ensure};
use futures_util::FutureExt;
use wasmtime::component::{Component, InstancePre, Linker};
use wasmtime::{Config, Enabled, Engine, PoolingAllocationConfig, Store};

use crate::measure::resident;
use crate::workload::SANDBOXES;

wasmtime::component::bindgen!({ path: "../../wit", world: "base", exports: { default: async } });

/// Calls the host `n` times, with 70 bytes each way.
const CALLER: &str = r#"(component
  (import "echo" (func $echo (param "text" string) (result string)))
  (core module $libc
    (memory (export "memory") 1)
    (func (export "realloc") (param i32 i32 i32 i32) (result i32) i32.const 1024))
  (core instance $libc (instantiate $libc))
  (core func $echo (canon lower (func $echo) (memory (core memory $libc "memory")) (realloc (core func $libc "realloc"))))
  (core module $main
    (import "host" "echo" (func $echo (param i32 i32 i32)))
    (func (export "run") (param $n i32)
      (loop
        (call $echo (i32.const 0) (i32.const 70) (i32.const 512))
        (br_if 0 (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))))
  (core instance $main (instantiate $main (with "host" (instance (export "echo" (func $echo))))))
  (func (export "run") (param "n" u32) (canon lift (core func $main "run"))))"#;

pub struct Bare {
    engine: Engine,
    agent: BasePre<()>,
    caller: InstancePre<()>,
}

fn engine(sandboxes: u32) -> Result<Engine> {
    let mut pool = PoolingAllocationConfig::new();
    pool.total_component_instances(sandboxes).total_core_instances(8 * sandboxes).total_tables(4 * sandboxes);
    pool.total_memories(sandboxes).total_stacks(sandboxes).pagemap_scan(Enabled::Auto);
    pool.linear_memory_keep_resident(2 << 20).table_keep_resident(2 << 20);
    Ok(Engine::new(Config::new().consume_fuel(true).allocation_strategy(pool))?)
}

/// The bytes that each of `count` sandboxes of the echo `agent` holds, while suspended in its first call.
pub async fn suspended(agent: &[u8], count: usize) -> Result<f64> {
    let engine = engine(count as u32)?;
    let (agent, mut linker) = (Component::new(&engine, agent)?, Linker::new(&engine));
    linker.allow_shadowing(true).define_unknown_imports_as_traps(&agent)?;
    linker.instance("tool:echo/read")?.func_new_async("start", |_, _, _, _| Box::new(std::future::pending()))?;
    let agent = BasePre::new(linker.instantiate_pre(&agent)?)?;
    let request = exports::remit::agent::task::Request { input: r#"{"reads":1}"#.into(), context: "{}".into() };
    let (before, mut calls) = (resident(std::process::id())?, Vec::new());
    for _ in 0..count {
        let call = calls.push_mut(Box::pin(async {
            let mut store = Store::new(&engine, ());
            store.set_fuel(u64::MAX)?;
            agent.instantiate_async(&mut store).await?.remit_agent_task().call_run(&mut store, &request).await
        }));
        let ended = call.now_or_never();
        ensure!(ended.is_none(), "the guest did not wait: {ended:?}");
    }
    Ok((resident(std::process::id())? - before) / count as f64)
}

impl Bare {
    pub fn new(agent: &[u8]) -> Result<Self> {
        let engine = engine(SANDBOXES)?;
        let (agent, mut linker) = (Component::new(&engine, agent)?, Linker::new(&engine));
        linker.define_unknown_imports_as_traps(&agent)?;
        linker.root().func_wrap_async("echo", |_, (text,): (String,)| Box::new(async { Ok((text,)) }))?;
        Ok(Self {
            agent: BasePre::new(linker.instantiate_pre(&agent)?)?,
            caller: linker.instantiate_pre(&Component::new(&engine, wat::parse_str(CALLER)?)?)?,
            engine,
        })
    }

    fn store(&self) -> Result<Store<()>> {
        let mut store = Store::new(&self.engine, ());
        store.set_fuel(u64::MAX)?;
        Ok(store)
    }

    pub async fn empty_task(&self) -> Result<()> {
        let mut store = self.store()?;
        let request = exports::remit::agent::task::Request { input: "{}".into(), context: "{}".into() };
        let agent = self.agent.instantiate_async(&mut store).await?;
        ensure!(agent.remit_agent_task().call_run(&mut store, &request).await?.is_ok());
        Ok(())
    }

    pub async fn host_calls(&self, count: u32) -> Result<()> {
        let mut store = self.store()?;
        let run = self.caller.instantiate_async(&mut store).await?.get_typed_func::<(u32,), ()>(&mut store, "run")?;
        Ok(run.call_async(&mut store, (count,)).await?)
    }
}
