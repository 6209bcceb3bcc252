//! The operator's `[server]` settings.

use anyhow::{Result, ensure};
use remit_runtime::{Compiler, EngineOptions};
use serde::Deserialize;

/// How many runs a node takes, and how long it gives them and its compiler.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ServerConfig {
    sandboxes: u32,
    pub(super) queue: usize,
    pub(super) drain_seconds: u64,
    compile_seconds: u64,
    compile_memory_mb: u64,
    /// How long a client may keep the server waiting.
    pub client_seconds: u64,
    /// How many connections may be open with no request under way.
    pub idle_connections: usize,
}

impl Default for ServerConfig {
    fn default() -> Self {
        Self {
            sandboxes: 8192,
            queue: 1000,
            drain_seconds: 30,
            compile_seconds: 120,
            compile_memory_mb: 4096,
            client_seconds: 30,
            idle_connections: 8192,
        }
    }
}

impl ServerConfig {
    pub(crate) fn check(&self) -> Result<()> {
        ensure!((1..=16_384).contains(&self.sandboxes), "`sandboxes` is from 1 to 16384");
        ensure!(self.queue > 0 && self.compile_seconds > 0, "`queue` and `compile_seconds` are at least 1");
        ensure!((1..=86_400).contains(&self.client_seconds), "`client_seconds` is from 1 to 86400");
        ensure!(self.idle_connections > 0, "`idle_connections` is at least 1");
        Ok(())
    }

    /// Refuses a change to what the engine or the listener was made with, which would otherwise seem to have been made.
    pub(crate) fn check_reload(&self, before: &Self) -> Result<()> {
        let fixed = |config: &Self| {
            (
                config.sandboxes,
                config.compile_seconds,
                config.compile_memory_mb,
                config.client_seconds,
                config.idle_connections,
            )
        };
        ensure!(
            fixed(self) == fixed(before),
            "[server]: only `queue` and `drain_seconds` can be reloaded; the rest change only with a restart"
        );
        Ok(())
    }

    /// An engine of `sandboxes` for one person, which has this very program compile in a process of its own.
    pub fn own_engine(&self, sandboxes: u32) -> Result<EngineOptions> {
        self.options(sandboxes, false)
    }

    /// The same for strangers' agents.
    pub fn shared_engine(&self) -> Result<EngineOptions> {
        self.options(self.sandboxes, true)
    }

    fn options(&self, sandboxes: u32, is_shared: bool) -> Result<EngineOptions> {
        // Unlike its path, this is still the running program after an upgrade has replaced the file.
        let program = if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe()? };
        let compiler = Compiler {
            program,
            seconds: self.compile_seconds,
            memory_mb: self.compile_memory_mb,
            gives_way: is_shared,
        };
        Ok(EngineOptions { sandboxes, is_shared, compiler: Some(compiler), ..EngineOptions::default() })
    }
}
