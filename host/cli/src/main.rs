//! The `remit` binary: arguments and output. Results go to standard output, progress to standard error.

mod commands;
mod conduct;
mod diagnostics;
mod logs;
mod session;
mod source;
mod team;
mod terminal;
mod timeline;
mod toolchain;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use remit_service::Locations;

use commands::Command;
use session::Session;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Runs AI agents as WebAssembly components whose imports are exactly what their definitions grant.
#[derive(Parser)]
#[command(name = "remit", version, after_help = EXIT_STATUS)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Print results as JSON
    #[arg(long, global = true, help_heading = "Global options")]
    json: bool,
    /// The instance's config [default: remit/remit.toml in your config directory]
    #[arg(long, global = true, help_heading = "Global options", env = "REMIT_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    /// Where runs are kept [default: remit in your data directory]
    #[arg(long, global = true, help_heading = "Global options", env = "REMIT_DATA", value_name = "DIR")]
    data: Option<PathBuf>,
    /// A PostgreSQL database to keep them in instead
    #[arg(
        long,
        global = true,
        help_heading = "Global options",
        env = "REMIT_DATABASE",
        hide_env_values = true,
        value_name = "URL"
    )]
    database: Option<String>,
    /// The server to ask, with the token in REMIT_TOKEN [default: this machine's own instance]
    #[arg(long, global = true, help_heading = "Global options", env = "REMIT_URL", value_name = "URL")]
    url: Option<String>,
    /// The project [default: the token's, or `local`]
    #[arg(long, global = true, help_heading = "Global options", env = "REMIT_PROJECT", value_name = "NAME")]
    project: Option<String>,
    /// The tools for a Markdown agent that names none, such as read,search
    #[arg(long, global = true, help_heading = "Global options", value_name = "LIST", value_delimiter = ',')]
    tools: Option<Vec<String>>,
}

const EXIT_STATUS: &str =
    "Exit status: 0 done, 1 the answer is no, 2 refused before starting, 3 the run waits for a decision.";

/// How a command ends.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Exit {
    Done = 0,
    /// Another outcome than `completed`, a failed check, or wider authority.
    No = 1,
    Refused = 2,
    /// The run waits for a decision.
    Waiting = 3,
}

impl Exit {
    fn done_if(yes: bool) -> Self {
        if yes { Self::Done } else { Self::No }
    }
}

fn main() -> ExitCode {
    let Arguments { command, json, config, data, database, url, project, tools } = Arguments::parse();
    let session = Session { json, tools, url, project, locations: Locations { config, data, database } };
    logs::init(&session, matches!(command, Command::Operate(commands::operate::Command::Serve(_))));
    let exit = command.execute(&session).unwrap_or_else(|error| {
        session.report(&error);
        Exit::Refused
    });
    remit_connect::stop_servers();
    ExitCode::from(exit as u8)
}
