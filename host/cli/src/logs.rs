//! The log, on standard error: a command's warnings, or all that a server has to say.

use std::io::{IsTerminal, stderr};

use remit_runtime::Engine;
use remit_service::telemetry::LogFormat;
use tracing::Level;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::layer::{Layer, SubscriberExt};
use tracing_subscriber::util::SubscriberInitExt;

use crate::session::Session;

pub fn init(session: &Session, is_server: bool) {
    // The MCP library would quote whatever its peer sends, as often as that is sent.
    let serious = Targets::new().with_default(Level::WARN).with_target("rmcp", LevelFilter::OFF);
    if !is_server {
        let progress = tracing_subscriber::fmt::layer().with_writer(stderr).without_time().with_level(false);
        let progress =
            progress.with_target(false).with_filter(Targets::new().with_target(Engine::PROGRESS, Level::INFO));
        let warnings =
            tracing_subscriber::fmt::layer().with_writer(stderr).without_time().with_target(false).with_filter(serious);
        return tracing_subscriber::registry().with(progress).with(warnings).init();
    }
    let log = tracing_subscriber::fmt().with_writer(stderr);
    // Libraries say less than Remit's own crates, and nothing at the levels where they show queries or headers.
    let wanted = serious.with_target("remit", Level::INFO);
    // A config that cannot be read is for the server itself to refuse.
    let chosen = session.config().ok().and_then(|config| config.telemetry.logs);
    match chosen.unwrap_or(if stderr().is_terminal() { LogFormat::Text } else { LogFormat::Json }) {
        LogFormat::Text => log.finish().with(wanted).init(),
        LogFormat::Json => log.json().flatten_event(true).finish().with(wanted).init(),
    }
}
