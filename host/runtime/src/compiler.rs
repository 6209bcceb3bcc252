//! Compiles a stranger's code in a process of its own. Cranelift can be made to take any time and memory.

use std::io::{Read, Write};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use rustix::process::{Resource, Rlimit, nice, setrlimit};
use wasmtime::component::Component;

const FAULTY_CODE: i32 = 3;
const OUT_OF_TIME: i32 = 4;

/// How to compile apart from the host.
#[derive(Debug, Clone)]
pub struct Compiler {
    /// This very program, whose command `compile SECONDS MIB` calls [`Compiler::serve`].
    pub program: PathBuf,
    /// The most time that it gets.
    pub seconds: u64,
    /// The most memory that it gets.
    pub memory_mb: u64,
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
        let Self { program, seconds, memory_mb } = self;
        let mut command = Command::new(program);
        command.args(["compile", &seconds.to_string(), &memory_mb.to_string()]).env_clear();
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        // It reads all before it writes anything. Where it dies first, its status says why.
        drop(child.stdin.take().context("the pipe was asked for")?.write_all(code));
        let output = child.wait_with_output()?;
        match output.status.code() {
            Some(0) => Ok(output.stdout),
            Some(FAULTY_CODE) => bail!("{}", String::from_utf8_lossy(&output.stdout)),
            Some(OUT_OF_TIME) => bail!("compiling it takes too long (compile_seconds is {seconds})"),
            _ => bail!("compiling it takes too much memory, or crashes (compile_memory_mb is {memory_mb})"),
        }
    }

    /// Is the compiler: takes a component on standard input, and gives native code on standard output.
    pub fn serve(seconds: u64, memory_mb: u64) -> Result<()> {
        let most = |amount| Rlimit { current: Some(amount), maximum: Some(amount) };
        setrlimit(Resource::Data, most(memory_mb.saturating_mul(1 << 20)))?;
        setrlimit(Resource::Core, most(0))?;
        nice(10)?;
        std::thread::spawn(move || {
            std::thread::sleep(Duration::from_secs(seconds));
            std::process::exit(OUT_OF_TIME);
        });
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
