//! Definitions that other people wrote. They are not part of this repository, so these tests
//! run only when asked, with `REMIT_CORPUS` naming the directory that holds them.

use std::path::{Path, PathBuf};

use remit_definition::{Catalog, Purpose, load};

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

fn markdown_files(folder: &Path) -> Vec<PathBuf> {
    let entries = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    entries
        .flat_map(|path| if path.is_dir() { markdown_files(&path) } else { vec![path] })
        .filter(|path| path.extension().is_some_and(|ending| ending == "md"))
        .collect()
}

#[test]
#[ignore = "needs REMIT_CORPUS"]
fn every_agent_file_builds_and_means_the_same_as_windows_saves_it() {
    let (home, files) = (Home::new(""), markdown_files(&corpus("agent-files")));
    assert!(files.len() > 400);
    for file in files {
        let loaded = load(&file, &Catalog::default(), Purpose::Build).unwrap();
        let agent = loaded.agent.unwrap_or_else(|| panic!("{}: {:?}", file.display(), loaded.diagnostics));
        remit_build::join(&agent).unwrap_or_else(|error| panic!("{}: {error:#}", file.display()));
        assert!(loaded.text.contains(&agent.definition().instructions));
        assert_eq!(
            agent.definition().tool_permissions.iter().find(|tool| !["shell", "web"].contains(&tool.tool_id.as_str())),
            None
        );

        let name = loaded.path.file_name().unwrap().to_str().unwrap();
        home.write(name, format!("\u{feff}{}", loaded.text.replace('\n', "\r\n")));
        let saved = load(&home.path(name), &Catalog::default(), Purpose::Build).unwrap().agent.unwrap();
        assert_eq!((saved.id(), &saved.definition().instructions), (agent.id(), &agent.definition().instructions));
        assert!(saved.tools().eq(agent.tools()) && saved.definition().files == agent.definition().files);
    }
}
