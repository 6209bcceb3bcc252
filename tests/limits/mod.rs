//! Input past a limit is refused by name, and input just below one costs little. The kernel holds the binary to that.

mod connections;
mod definitions;
mod files;
mod readers;

use crate::support::*;

impl Home {
    /// Runs the binary with 20 s of processor time, 1 GiB of data, and the stack that a server's threads have.
    fn capped(&self, arguments: &[&str]) -> Output {
        let script = r#"ulimit -c 0; ulimit -t 20; ulimit -d 1048576; ulimit -s 2048; exec "$0" "$@""#;
        self.command("sh").args(["-c", script, env!("CARGO_BIN_EXE_remit")]).args(arguments).output().unwrap().into()
    }

    #[track_caller]
    fn assert_refuses(&self, command: &str, cause: &str) {
        let output = self.capped(&Vec::from_iter(command.split(' ')));
        assert!([1, 2].contains(&output.code), "{command}: {}", output.stderr);
        assert_has(format!("{command}: {}{}", output.stdout, output.stderr), cause);
    }
}

/// What `make` gives for each number below `count`.
fn many<T, All: FromIterator<T>>(count: usize, make: impl Fn(usize) -> T) -> All {
    (0..count).map(make).collect()
}
