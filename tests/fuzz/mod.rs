//! Seeded loops that damage or generate input, and the properties that must hold for all of it.
//!
//! `REMIT_FUZZ` multiplies the rounds, and `REMIT_FUZZ_SEED` is the seed of the first.

mod components;
mod definitions;
mod dice;
mod grants;
mod journals;
mod narrowing;
mod outside;

use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::support::*;
use dice::Dice;

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().expect(name))
}

/// Plays `count` rounds, each with dice of its own.
fn rounds(count: u64, mut round: impl FnMut(&mut Dice)) {
    let first = setting("REMIT_FUZZ_SEED", 0);
    for seed in first..first + count * setting("REMIT_FUZZ", 1) {
        let played = catch_unwind(AssertUnwindSafe(|| round(&mut Dice::new(seed))));
        assert!(played.is_ok(), "this round comes first with REMIT_FUZZ_SEED={seed}");
    }
}

/// The same, where a round says whether its input was accepted. A loop that never sees one of the two shows little.
fn trials(count: u64, mut round: impl FnMut(&mut Dice) -> bool) {
    let mut seen = [0; 2];
    rounds(count, |dice| seen[usize::from(round(dice))] += 1);
    assert!(!seen.contains(&0), "refused and accepted: {seen:?}");
}

fn source(path: &str) -> String {
    std::fs::read_to_string(repository(path)).unwrap()
}
