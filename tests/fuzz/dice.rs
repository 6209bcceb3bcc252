//! Random choices and mutations. A seed gives the same ones on every machine and with every version of a library.

use crate::support::*;

/// What parsers tend to trip on.
const SNAGS: [&str; 40] = [
    "\n",
    "\n\n",
    "\r\n",
    "\t",
    "  ",
    "---\n",
    ": ",
    "- ",
    "1. ",
    "## ",
    "```",
    "#",
    ",",
    "(",
    ")",
    "[",
    "]",
    "{",
    "}",
    "{{",
    "}}",
    "\"",
    "'",
    "\\",
    "&a ",
    "*a",
    "|\n",
    "/",
    "..",
    "%",
    "\0",
    "é",
    "İ",
    "𝒳",
    "\u{a0}",
    "\u{feff}",
    "n/a",
    "-1",
    "1e999",
    "18446744073709551616",
];

/// SplitMix64.
pub struct Dice(u64);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(seed)
    }

    pub fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ (mixed >> 31)) % bound as u64) as usize
    }

    pub fn one_in(&mut self, odds: usize) -> bool {
        self.below(odds) == 0
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    /// Each of `choices`, with a chance of one in `odds`.
    pub fn some<T>(&mut self, odds: usize, choices: impl IntoIterator<Item = T>) -> Vec<T> {
        choices.into_iter().filter(|_| self.one_in(odds)).collect()
    }

    /// From one to `most` of what `make` gives.
    pub fn several<T>(&mut self, most: usize, mut make: impl FnMut(&mut Self) -> T) -> Vec<T> {
        (0..=self.below(most)).map(|_| make(self)).collect()
    }

    /// Up to `most` of `pieces` in a row, with a snag here and there.
    pub fn phrase(&mut self, most: usize, pieces: &[&str]) -> String {
        self.several(most, |dice| if dice.one_in(10) { dice.pick(&SNAGS) } else { dice.pick(pieces) }).concat()
    }

    /// `bytes` with a few cuts, repeats, flips and snags.
    pub fn damaged(&mut self, bytes: &[u8]) -> Vec<u8> {
        let mut bytes = bytes.to_vec();
        self.several(3, |dice| {
            let start = dice.below(bytes.len() + 1);
            let span = start..bytes.len().min(start + 1 + dice.below(24));
            let (place, new) = match dice.below(6) {
                0 => (span, Vec::new()),
                1 => (start..start, bytes[span].repeat(1 + dice.below(3))),
                2 => (start..span.end.min(start + 1), vec![dice.below(256) as u8]),
                3 => {
                    let elsewhere = dice.below(bytes.len() + 1);
                    (elsewhere..elsewhere, bytes[span].to_vec())
                }
                _ => (start..start, dice.pick(&SNAGS).into()),
            };
            bytes.splice(place, new);
        });
        bytes
    }

    pub fn damaged_text(&mut self, text: &str) -> String {
        String::from_utf8_lossy(&self.damaged(text.as_bytes())).into_owned()
    }

    /// Any JSON, up to `depth` levels deep.
    pub fn json(&mut self, depth: usize) -> Value {
        match self.below(if depth == 0 { 2 } else { 4 }) {
            0 => self.pick(&[
                json!(null),
                json!(true),
                json!(0),
                json!(-1),
                json!(0.5),
                json!(u64::MAX),
                json!([]),
                json!({}),
            ]),
            1 => self.phrase(3, &["a", "none", ""]).into(),
            2 => self.several(3, |dice| dice.json(depth - 1)).into(),
            _ => self
                .several(3, |dice| (dice.phrase(2, &["a", "b", "type"]), dice.json(depth - 1)))
                .into_iter()
                .collect(),
        }
    }

    /// `value` with a few of its parts removed, damaged, swapped or replaced.
    pub fn altered(&mut self, value: &Value) -> Value {
        let mut altered = value.clone();
        self.several(3, |dice| {
            let other = dice.part(&mut altered).clone();
            let part = dice.part(&mut altered);
            match (dice.below(4), &mut *part) {
                (0, _) => *part = other,
                (1 | 2, Value::String(text)) => *text = dice.damaged_text(text),
                (1 | 2, Value::Object(fields)) => fields.retain(|_, _| !dice.one_in(3)),
                (1 | 2, Value::Array(items)) => items.extend(items.clone()),
                _ => *part = dice.json(2),
            }
        });
        altered
    }

    fn part<'a>(&mut self, value: &'a mut Value) -> &'a mut Value {
        let width = value.as_array().map(Vec::len).or(value.as_object().map(|fields| fields.len())).unwrap_or(0);
        if width == 0 || self.one_in(8) {
            return value;
        }
        let at = self.below(width);
        match value {
            Value::Object(fields) => self.part(fields.values_mut().nth(at).unwrap()),
            items => self.part(&mut items[at]),
        }
    }
}
