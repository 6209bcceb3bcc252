//! Reads files and streams, never more of them than a limit.

use std::io::{self, Read};

const MAX_TEXT_BYTES: u64 = 1 << 20;

/// Reads all of `source`, or refuses as soon as it is seen to be longer than `limit` bytes.
pub fn read_limited(source: impl Read, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if source.take(limit.saturating_add(1)).read_to_end(&mut bytes)? as u64 > limit {
        return Err(io::Error::other(format!("this is larger than the limit of {} KiB", limit >> 10)));
    }
    Ok(bytes)
}

/// Reads at most `limit` bytes of UTF-8, without the byte-order mark that some editors save.
pub fn read_utf8(source: impl Read, limit: u64) -> io::Result<String> {
    let mut text = String::from_utf8(read_limited(source, limit)?).map_err(|error| {
        io::Error::other(format!("this is not UTF-8 text ({}); save it as UTF-8", error.utf8_error()))
    })?;
    let marks = text.len() - text.trim_start_matches('\u{feff}').len();
    text.replace_range(..marks, "");
    Ok(text)
}

/// Reads at most 1 MiB of UTF-8, without a byte-order mark or carriage returns.
pub fn read_text(source: impl Read) -> io::Result<String> {
    Ok(read_utf8(source, MAX_TEXT_BYTES)?.replace("\r\n", "\n").replace('\r', "\n"))
}
