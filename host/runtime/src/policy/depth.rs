//! Measures how deep Cedar's expressions go, before its parser and its other recursions meet them.

use anyhow::{Result, ensure};

/// In operators, of which a bracket counts as [`BRACKET`] and an `if` as [`CONDITIONAL`].
const MAX_DEPTH: usize = 120;
const BRACKET: usize = 4;
const CONDITIONAL: usize = 3;

/// What lies directly within one pair of brackets.
#[derive(Default)]
struct Level {
    /// The deepest of the items before the last `,` or `;`.
    earlier: usize,
    /// Each operator between two operands puts the first a level lower.
    operators: usize,
    /// How many of `.name`, `[...]` and the like the present operand has, and the most that any had.
    chain: usize,
    longest: usize,
    /// The deepest of the brackets within.
    inner: usize,
}

impl Level {
    fn depth(&self) -> usize {
        self.earlier.max(self.operators + self.longest + self.inner)
    }

    fn operator(&mut self, weight: usize) {
        (self.operators, self.chain) = (self.operators + weight, 0);
    }

    fn link(&mut self) {
        self.chain += 1;
        self.longest = self.longest.max(self.chain);
    }
}

/// Refuses `text` where a rule in it is too deep. It need not be valid.
pub(super) fn check(text: &str) -> Result<()> {
    let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
    let (mut outer, mut level, mut rest) = (Vec::<Level>::new(), Level::default(), text.as_bytes());
    while !rest.is_empty() {
        let length = match rest {
            [b'"', ..] => string_length(rest),
            [b'/', b'/', ..] => rest.iter().take_while(|byte| !b"\r\n".contains(byte)).count(),
            [b'&', b'&', ..] | [b'|', b'|', ..] => 2,
            _ => rest.iter().take_while(|byte| is_word(byte)).count().max(1),
        };
        let token;
        (token, rest) = rest.split_at(length);
        match token {
            b"&&" | b"||" | b"+" | b"-" | b"*" => level.operator(1),
            b"if" => level.operator(CONDITIONAL),
            b"." => level.link(),
            b"," | b";" => level = Level { earlier: level.depth(), ..Level::default() },
            b"(" | b"[" | b"{" => {
                level.link();
                outer.push(std::mem::take(&mut level));
            }
            b")" | b"]" | b"}" if let Some(around) = outer.pop() => {
                level = Level { inner: around.inner.max(level.depth() + BRACKET - 1), ..around };
            }
            _ => {}
        }
        let above: usize = outer.iter().map(|around| around.operators + BRACKET).sum();
        ensure!(
            above + level.depth() <= MAX_DEPTH,
            "line {}: this rule is more than {MAX_DEPTH} operators deep; split it, or test a set with `contains`",
            1 + text.bytes().take(text.len() - rest.len()).filter(|byte| *byte == b'\n').count()
        );
    }
    Ok(())
}

/// The length of the string that `text` opens with, quotes included.
fn string_length(text: &[u8]) -> usize {
    let mut at = 1;
    while let Some(byte) = text.get(at).filter(|byte| **byte != b'"') {
        at += if *byte == b'\\' { 2 } else { 1 };
    }
    text.len().min(at + 1)
}
