//! Compiles code in a process of its own. Cranelift can be made to take any time and memory.

use std::io::{Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};
use rustix::process::{Pid, Resource, Rlimit, Signal, getrlimit, setpriority_process, setrlimit};
use wasmtime::component::Component;

const FAULTY_CODE: i32 = 3;
/// One function is compiled on one core, so a limit that grew with the machine would bound little.
const MAX_CORES: usize = 4;
const NICENESS: i32 = 10;

/// How to compile apart from the host.
#[derive(Debug, Clone)]
pub struct Compiler {
    /// This very program, whose command `compile SECONDS MIB` calls [`Compiler::serve`].
    pub program: PathBuf,
    /// The most time that it gets on each core, of up to four. Time that it spends waiting for one does not count.
    pub seconds: u64,
    /// The most memory that it gets.
    pub memory_mb: u64,
    /// Whether others' runs go first.
    pub gives_way: bool,
}

impl Compiler {
    pub(crate) fn compile(&self, engine: &wasmtime::Engine, code: &[u8]) -> wasmtime::Result<Component> {
        let native = self.run(code).map_err(wasmtime::Error::from_anyhow)?;
        #[allow(unsafe_code, reason = "wasmtime cannot check native code itself")]
        // SAFETY: these bytes came straight from `serve`, down a pipe that nothing else holds.
        unsafe {
            Component::deserialize(engine, native)
        }
    }

    fn run(&self, code: &[u8]) -> Result<Vec<u8>> {
        let Self { program, seconds, memory_mb, gives_way } = self;
        let mut command = Command::new(program);
        command.args(["compile", &seconds.to_string(), &memory_mb.to_string()]).env_clear();
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        if *gives_way {
            // Its threads inherit this, since it starts none until it has the code. A host that is nicer still is refused.
            setpriority_process(Some(Pid::from_child(&child)), NICENESS).ok();
        }
        // It reads all before it writes anything. Where it dies first, its status says why.
        drop(child.stdin.take().context("the pipe was asked for")?.write_all(code));
        let output = child.wait_with_output()?;
        match output.status.code() {
            Some(0) => Ok(output.stdout),
            Some(FAULTY_CODE) => bail!("{}", String::from_utf8_lossy(&output.stdout)),
            _ if output.status.signal() == Some(Signal::XCPU.as_raw()) => {
                bail!("compiling it takes too long (compile_seconds is {seconds})")
            }
            _ => bail!("compiling it takes too much memory, or crashes (compile_memory_mb is {memory_mb})"),
        }
    }

    /// Is the compiler: takes a component on standard input, and gives native code on standard output.
    pub fn serve(seconds: u64, memory_mb: u64) -> Result<()> {
        let cores = std::thread::available_parallelism()?.get().min(MAX_CORES) as u64;
        let limits = [
            (Resource::Data, memory_mb.saturating_mul(1 << 20)),
            (Resource::Cpu, seconds.saturating_mul(cores)),
            (Resource::Core, 0),
        ];
        for (resource, most) in limits {
            let inherited = getrlimit(resource);
            setrlimit(resource, Rlimit { current: Some(most.min(inherited.current.unwrap_or(most))), ..inherited })?;
        }
        let mut code = Vec::new();
        std::io::stdin().read_to_end(&mut code)?;
        match wasmtime::Engine::new(&crate::engine::features())?.precompile_component(&code) {
            Ok(native) => Ok(std::io::stdout().write_all(&native).and_then(|()| std::io::stdout().flush())?),
            Err(error) => {
                std::io::stdout()
                    .write_all(error.root_cause().to_string().as_bytes())
                    .and_then(|()| std::io::stdout().flush())?;
                std::process::exit(FAULTY_CODE)
            }
        }
    }
}
