//! Definitions that other people wrote. They are not part of this repository, so these tests
//! run only when asked, with `REMIT_CORPUS` naming the directory that holds them.

use std::path::{Path, PathBuf};

use crate::support::*;

fn corpus(name: &str) -> PathBuf {
    Path::new(&std::env::var_os("REMIT_CORPUS").expect("set REMIT_CORPUS")).join(name)
}

#[test]
#[ignore = "needs REMIT_CORPUS"]
fn the_policy_guard_passes_unchanged_with_three_operations_and_no_memory() {
    let report =
        Home::new("").remit(&["check", "--json", corpus("policy-guard.agent.yaml").to_str().unwrap()]).expect(0).json();
    let imports = report["files"][0]["imports"].as_array().unwrap();
    let granted: Vec<_> = imports.iter().filter(|import| !import.as_str().unwrap().starts_with("remit:")).collect();
    assert_eq!(
        granted,
        ["tool:policy-rule-engine/evaluate", "tool:risk-scoring-adapter/score", "tool:audit-log-writer/write"]
    );
}
