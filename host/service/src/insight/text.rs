//! Shows text from agents and files, which must stay text in a terminal and in a browser.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use std::fmt::Display;

/// Whether a terminal or a browser would act on `c`, reorder text because of it, or not show it.
fn is_active(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{2069}')
        || matches!(c, '\u{feff}' | '\u{e0000}'..='\u{e007f}')
}

/// Whether `c` has no shape, or that of a plain space. Prose needs some of these, to join letters and emoji.
fn is_blank(c: char) -> bool {
    // These are letters, symbols and combining marks, and so count as visible.
    !remit_definition::is_visible(c)
        || matches!(
            c,
            '\u{34f}' | '\u{115f}' | '\u{1160}' | '\u{17b4}' | '\u{17b5}' | '\u{180b}'..='\u{180f}' | '\u{2800}'
        )
        || matches!(c, '\u{3164}' | '\u{fe00}'..='\u{fe0f}' | '\u{ffa0}' | '\u{fffc}' | '\u{e0100}'..='\u{e01ef}')
}

/// A call that a person is to approve, with nothing of it unseen: each stretch of plain text, and then the spelling
/// of the hidden character that ends it, if one does.
pub fn reveal(text: &str) -> impl Iterator<Item = (&str, Option<String>)> {
    let is_hidden = |c: char| !matches!(c, '\n' | '\t') && is_blank(c);
    text.split_inclusive(is_hidden).map(move |piece| match piece.strip_suffix(is_hidden) {
        Some(plain) => (plain, Some(piece[plain.len()..].escape_default().to_string())),
        None => (piece, None),
    })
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

/// `12 bytes`, `3.5 MiB`.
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

/// `12,000`.
pub fn grouped(number: u64) -> String {
    if number < 1000 { number.to_string() } else { format!("{},{:03}", grouped(number / 1000), number % 1000) }
}

/// `text` as one segment of a path or one value of a query, in an address or on disk.
pub fn encode(text: &str) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');
    utf8_percent_encode(text, ESCAPED).to_string()
}
