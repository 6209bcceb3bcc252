//! Finds the lines that match a regular expression.

use std::ops::ControlFlow;
use std::path::Path;

use cap_std::fs::File;
use regex::bytes::{Regex, RegexBuilder};
use remit_connect::Failure;

use super::Access;
use super::read::{SEARCHED_BYTES, read_searched};
use super::walk::{MAX_PATTERN_BYTES, Room, Walk};
use crate::bindings::types::{Hit, Hits};
use crate::halt::Setback;

const MAX_HITS: usize = 1000;
const MAX_LINE_BYTES: usize = 500;
const MAX_COMPILED_BYTES: usize = 2 << 20;

struct Search<'a> {
    access: &'a Access,
    pattern: Regex,
    room: Room,
    found: Hits,
    buffer: Vec<u8>,
}

impl Access {
    pub fn search(&self, pattern: &str, glob: Option<&str>) -> Result<Hits, Setback> {
        if pattern.len() > MAX_PATTERN_BYTES {
            return Err(Failure::invalid(format!("a pattern has at most {MAX_PATTERN_BYTES} bytes")).into());
        }
        let pattern = RegexBuilder::new(pattern).multi_line(true).crlf(true).size_limit(MAX_COMPILED_BYTES).build();
        let mut search = Search {
            access: self,
            pattern: pattern.map_err(|error| Failure::invalid(error.to_string()))?,
            room: Room { items: MAX_HITS, bytes: self.limit },
            found: Hits { hits: Vec::new(), truncated: false },
            buffer: Vec::new(),
        };
        let real = self.real_path()?;
        let (parent, name) = self.open_parent(&real)?;
        let flow = if parent.is_dir(&name) {
            Walk::new(self, &real, glob)?.descend(&self.open_dir(&real)?, &real, &mut |found| match found
                .kind
                .is_file()
                .then(|| self.open_file(found.dir, found.name, found.path))
            {
                Some(Ok((file, size))) => search.scan(file, size, found.path),
                _ => ControlFlow::Continue(()),
            })
        } else {
            let (file, size) = self.open_whole(&parent, &name, &real)?;
            search.scan(file, size, &real)
        };
        search.found.truncated |= flow.is_break();
        Ok(search.found)
    }
}

impl Search<'_> {
    fn scan(&mut self, file: File, size: u64, path: &Path) -> ControlFlow<()> {
        if self.access.readable.as_ref().is_some_and(|is_readable| !is_readable(path, size)) {
            return ControlFlow::Continue(());
        }
        self.buffer.clear();
        let read = read_searched(&file, &mut self.buffer);
        if self.buffer.contains(&0) {
            return ControlFlow::Continue(());
        }
        self.found.truncated |= read.is_err() || size > SEARCHED_BYTES;
        let text = self.buffer.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.buffer);
        if !self.pattern.is_match(text) || self.access.directory.permit_content(path, text).is_err() {
            return ControlFlow::Continue(());
        }
        for (line, text) in (1..).zip(text.split_inclusive(|byte| *byte == b'\n')) {
            if self.access.stop.is_cancelled() {
                return ControlFlow::Break(());
            }
            let text = text.trim_suffix(b"\n");
            let text = text.trim_suffix(b"\r");
            if self.pattern.is_match(text) {
                let text = String::from_utf8_lossy(&text[..text.len().min(MAX_LINE_BYTES)]).into_owned();
                self.room.take(text.len() + path.as_os_str().len())?;
                self.found.hits.push(Hit { path: path.to_string_lossy().into_owned(), line, text });
            }
        }
        ControlFlow::Continue(())
    }
}
