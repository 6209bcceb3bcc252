//! Writes to the terminal, where text from agents and files must stay text.

use std::fmt::Display;
use std::io::{ErrorKind, Write};

use clap::builder::styling::{AnsiColor, Style};
use serde::Serialize;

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

/// Whether a terminal would act on `c`, reorder text because of it, or not show it.
fn is_active(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{2069}')
        || matches!(c, '\u{feff}' | '\u{e0000}'..='\u{e007f}')
}

fn escape(text: &str, keep: &[char], spell: impl Fn(char) -> String) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if is_active(c) && !keep.contains(&c) { escaped += &spell(c) } else { escaped.push(c) }
    }
    escaped
}

/// Untrusted text as one line.
pub fn line(text: impl Display) -> String {
    escape(&text.to_string(), &[], |c| c.escape_default().to_string())
}

/// Untrusted text that keeps its lines and tabs.
pub fn block(text: &str) -> String {
    escape(&text.replace("\r\n", "\n"), &['\n', '\t'], |c| c.escape_default().to_string())
}

/// Untrusted bytes as one line of at most about `width` characters.
pub fn excerpt(bytes: &[u8], width: usize) -> String {
    match str::from_utf8(bytes) {
        Ok(text) if text.chars().nth(width).is_none() => line(text),
        Ok(text) => format!("{}… ({})", line(text.chars().take(width).collect::<String>()), size(bytes.len())),
        Err(_) => format!("({}, not text)", size(bytes.len())),
    }
}

/// JSON text that means the same, with nothing in it for a terminal to act on.
pub fn safe_json(json: &str) -> String {
    escape(json, &['\n', '\r', '\t'], |c| {
        c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")).collect()
    })
}

/// Prints `value` as JSON on one line.
pub fn print_json(value: &impl Serialize) -> serde_json::Result<()> {
    serde_json::to_string(value).map(|json| out!("{}", safe_json(&json).replace(['\n', '\r'], " ")))
}

pub fn size(bytes: usize) -> String {
    match bytes {
        ..1024 => format!("{bytes} bytes"),
        1024..1_048_576 => format!("{:.1} KiB", bytes as f64 / 1024.0),
        _ => format!("{:.1} MiB", bytes as f64 / 1_048_576.0),
    }
}

/// `1 call`, `12,000 calls`.
pub fn count(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(number), if number == 1 { "" } else { "s" })
}

pub fn grouped(number: u64) -> String {
    if number < 1000 { number.to_string() } else { format!("{},{:03}", grouped(number / 1000), number % 1000) }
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
