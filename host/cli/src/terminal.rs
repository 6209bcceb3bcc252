//! Writes to the terminal, where text from agents and files must stay text.

use std::fmt::Display;
use std::io::{ErrorKind, Write};

use clap::builder::styling::{AnsiColor, Style};
pub use remit_service::insight::text::{block, count, excerpt, grouped, line, safe_json, size};
use serde::Serialize;
use serde_json::Value;

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const WARN: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();

/// Prints a line of results.
macro_rules! out {
    ($($text:tt)*) => { $crate::terminal::write_result(format_args!($($text)*)) };
}
pub(crate) use out;

pub fn write_result(line: impl Display) {
    if let Err(error) = writeln!(anstream::stdout(), "{line}") {
        // A reader such as `head` has seen enough, and the exit status should still be true.
        if error.kind() != ErrorKind::BrokenPipe {
            anstream::eprintln!("error: cannot write the result: {error}");
            std::process::exit(crate::Exit::No as i32);
        }
    }
}

pub fn error(error: &anyhow::Error) {
    anstream::eprintln!("{BAD}error{BAD:#}: {}", line(format_args!("{error:#}")));
}

pub fn warn(message: impl Display) {
    anstream::eprintln!("{WARN}warning{WARN:#}: {}", line(message));
}

/// Prints `value` as JSON on one line.
pub fn print_json(value: &impl Serialize) -> serde_json::Result<()> {
    serde_json::to_string(value).map(|json| out!("{}", safe_json(&json).replace(['\n', '\r'], " ")))
}

/// A string as it is, and any other value as JSON. Neither is yet safe to show.
pub fn unquoted(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

/// Prints `rows` under a `heading` in capitals.
pub fn print_table<const N: usize>(heading: [&str; N], rows: impl Iterator<Item = [String; N]>) {
    let rows: Vec<_> = std::iter::once(heading.map(str::to_uppercase)).chain(rows).collect();
    table(&rows).for_each(|row| out!("{row}"));
}

/// Rows with their columns aligned.
pub fn table<const N: usize>(rows: &[[String; N]]) -> impl Iterator<Item = String> {
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0));
    rows.iter().map(move |row| {
        let cells: Vec<String> = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}")).collect();
        cells.join("  ").trim_end().to_owned()
    })
}
