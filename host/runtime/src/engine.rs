//! The Wasm engine, set up for determinism and with as few features as agents need.

use std::path::{Path, PathBuf};
use std::sync::mpsc::RecvTimeoutError;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use remit_build::Package;
use wasmtime::component::Component;
use wasmtime::{Config, Enabled, PoolingAllocationConfig, WasmFeatures};

use crate::cache::Cache;
use crate::compiler::Compiler;
use crate::heavy::HeavyLane;
use crate::share::Share;

/// How long a guest computes before it yields its thread and its deadline is checked.
const TICK: Duration = Duration::from_millis(2);
pub(crate) const MAX_TABLE_ELEMENTS: usize = 100_000;
const MAX_MEMORIES: u32 = 4;
const MAX_TABLES: u32 = 8;
/// What each language's toolchain makes. A free table still takes memory in the pool.
const USUAL_TABLES: u32 = 2;
const MAX_INSTANCES: u32 = 64;
/// A guard is brief, so this many are enough for any number of runs.
const MAX_GUARD_SANDBOXES: u32 = 64;
const KEEP_RESIDENT_BYTES: usize = 2 << 20;
/// Half of a fiber's stack. An interpreter spends about a KiB on each call of its guest's.
const MAX_STACK_BYTES: usize = 1 << 20;
/// A component of this size takes seconds to compile.
const SLOW_CODE_BYTES: usize = 4 << 20;
const PROGRESS_INTERVAL: Duration = Duration::from_secs(5);

/// What an [`Engine`] is made from.
#[derive(Debug, Clone, Default)]
pub struct EngineOptions {
    /// How many sandboxes may exist at once. Further runs wait their turn.
    pub sandboxes: u32,
    /// Whether strangers' projects share it, so that each must be kept to its share of sandboxes and cores.
    pub is_shared: bool,
    /// Without one, code is compiled in this process, with no limit.
    pub compiler: Option<Compiler>,
    /// Whether a guard may run. It has sandboxes of its own, since every other may be waiting for it.
    pub has_guard: bool,
    /// A directory that no guest can reach, for compiled code and scratch files. A replay needs none.
    pub state: Option<PathBuf>,
    /// Another such directory, whose compiled code is used in place of that of `state`.
    pub cache: Option<PathBuf>,
}

/// Compiles agents, and lends them sandboxes.
#[derive(Clone)]
pub struct Engine {
    pub(crate) wasm: wasmtime::Engine,
    pub(crate) sandboxes: Arc<Share>,
    pub(crate) guard_sandboxes: Arc<Share>,
    pub(crate) heavy_lane: Option<Arc<HeavyLane>>,
    /// For component tools. Their sandboxes are made on demand, since every pooled one may be waiting for them.
    for_tools: Arc<OnceLock<wasmtime::Engine>>,
    compiler: Option<Compiler>,
    cache: Option<Arc<Cache>>,
    pub(crate) scratch: Arc<Path>,
}

impl Engine {
    /// What records call this engine. The fuel that a guest burns depends on it.
    pub const VERSION: &str = concat!("remit/", env!("CARGO_PKG_VERSION"), " wasmtime/52");
    /// The log's target for what someone who waits on a compiler would want to hear.
    pub const PROGRESS: &str = "remit::progress";

    /// Reserves address space for the sandboxes, and starts the clock that pre-empts guests.
    pub fn new(options: &EngineOptions) -> Result<Self> {
        let for_guard = if options.has_guard { options.sandboxes.min(MAX_GUARD_SANDBOXES) } else { 0 };
        let wasm = ticking(&config(options.sandboxes + for_guard))?;
        Ok(Self {
            cache: options
                .cache
                .as_ref()
                .or(options.state.as_ref())
                .map(|state| Cache::open(state.join("cache")).map(Arc::new))
                .transpose()?,
            scratch: options.state.clone().unwrap_or_else(std::env::temp_dir).join("scratch").into(),
            guard_sandboxes: Share::new(for_guard, options.is_shared),
            sandboxes: Share::new(options.sandboxes, options.is_shared),
            heavy_lane: options.is_shared.then(|| HeavyLane::new().into()),
            compiler: options.compiler.clone(),
            for_tools: Arc::default(),
            wasm,
        })
    }

    /// Compiles `package` unless that has been done, so call it where blocking is allowed.
    pub fn precompile(&self, package: &Package) -> Result<()> {
        self.component(package).map(drop)
    }

    pub(crate) fn component(&self, package: &Package) -> Result<Component> {
        self.compile(&self.wasm, package.agent().id(), package.code())
    }

    pub(crate) fn tool_component(&self, name: &str, code: &[u8]) -> Result<Component> {
        let made = self.for_tools.get().cloned().map_or_else(|| ticking(&features()), Ok)?;
        self.compile(self.for_tools.get_or_init(|| made), name, code)
    }

    fn compile(&self, wasm: &wasmtime::Engine, name: &str, code: &[u8]) -> Result<Component> {
        let compile = || {
            let _progress = (code.len() >= SLOW_CODE_BYTES).then(|| show_progress(name));
            match &self.compiler {
                Some(compiler) => compiler.compile(wasm, code),
                None => Component::from_binary(wasm, code),
            }
        };
        let compiled = self.cache.as_ref().map_or_else(compile, |cache| cache.component(wasm, code, compile));
        compiled.map_err(|error| {
            anyhow!("this component is damaged, or needs more than a sandbox offers: {}", error.root_cause())
        })
    }
}

/// An engine, with the clock that pre-empts its guests.
fn ticking(config: &Config) -> Result<wasmtime::Engine> {
    let wasm = wasmtime::Engine::new(config)?;
    let weak = wasm.weak();
    std::thread::Builder::new().name("remit-tick".into()).spawn(move || {
        while weak.upgrade().map(|engine| engine.increment_epoch()).is_some() {
            std::thread::sleep(TICK);
        }
    })?;
    Ok(wasm)
}

/// Says that `agent` is being compiled, until what is returned is dropped.
fn show_progress(agent: &str) -> impl Sized + use<> {
    tracing::info!(target: Engine::PROGRESS, "Compiling {agent} to native code, which is done once for each build");
    let ((working, done), began) = (std::sync::mpsc::channel::<()>(), Instant::now());
    std::thread::spawn(move || {
        while done.recv_timeout(PROGRESS_INTERVAL) == Err(RecvTimeoutError::Timeout) {
            tracing::info!(target: Engine::PROGRESS, "Still compiling, after {} s", began.elapsed().as_secs());
        }
    });
    working
}

/// How many sandboxes have the memories and tables that `component` needs.
pub(crate) fn weight(component: &Component) -> u32 {
    component.resources_required().map_or(1, |needs| needs.num_memories.max(needs.num_tables.div_ceil(USUAL_TABLES)))
}

fn config(sandboxes: u32) -> Config {
    // So that no guest can starve another, it takes as many sandboxes as its `weight`, or all of a smaller share.
    let mut pool = PoolingAllocationConfig::new();
    pool.total_component_instances(sandboxes)
        .total_stacks(sandboxes)
        .max_core_instances_per_component(MAX_INSTANCES)
        .total_core_instances(sandboxes * MAX_INSTANCES)
        .max_memories_per_module(MAX_MEMORIES)
        .max_memories_per_component(MAX_MEMORIES)
        .total_memories(sandboxes + 2 * MAX_MEMORIES)
        .max_tables_per_module(MAX_TABLES)
        .max_tables_per_component(MAX_TABLES)
        .total_tables(sandboxes * USUAL_TABLES + 2 * MAX_TABLES)
        .table_elements(MAX_TABLE_ELEMENTS);
    // Keeping pages pays only where the kernel can say which were written.
    if PoolingAllocationConfig::is_pagemap_scan_available() {
        pool.pagemap_scan(Enabled::Yes).linear_memory_keep_resident(KEEP_RESIDENT_BYTES);
        pool.table_keep_resident(KEEP_RESIDENT_BYTES);
    }

    let mut config = features();
    config.allocation_strategy(pool).max_wasm_stack(MAX_STACK_BYTES);
    config
}

/// All that compiled code depends on.
pub(crate) fn features() -> Config {
    // Wasm 2.0 without host references. Wasmtime's own adapters between nested components need
    // multi-memory; the limiter sums over all memories.
    let features = (WasmFeatures::WASM2 - WasmFeatures::GC_TYPES)
        | WasmFeatures::COMPONENT_MODEL
        | WasmFeatures::EXTENDED_CONST
        | WasmFeatures::MULTI_MEMORY;
    let mut config = Config::new();
    config
        .wasm_features(WasmFeatures::all(), false)
        .wasm_features(features, true)
        .cranelift_nan_canonicalization(true)
        .consume_fuel(true)
        .epoch_interruption(true)
        .wasm_backtrace_max_frames(None)
        .generate_address_map(false)
        .native_unwind_info(false);
    config
}
