//! The docs stay true: their links lead somewhere, and their commands, configs and definitions are ones that Remit takes.

use std::path::PathBuf;

use crate::support::*;

fn pages() -> Vec<(PathBuf, String)> {
    let docs = std::fs::read_dir(repository("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages =
        docs.chain([repository("README.md")]).filter(|path| path.extension().is_some_and(|ending| ending == "md"));
    pages.map(|path| (path.clone(), std::fs::read_to_string(path).unwrap())).collect()
}

/// Every fenced block in `language`, with the name of its page.
fn blocks(language: &str) -> Vec<(String, String)> {
    let of_page = |(path, text): (PathBuf, String)| {
        let fenced =
            text.split("\n```").skip(1).step_by(2).filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n'));
        fenced.map(|block| (path.file_name().unwrap().display().to_string(), format!("{block}\n"))).collect::<Vec<_>>()
    };
    let found: Vec<_> = pages().into_iter().flat_map(of_page).collect();
    assert!(!found.is_empty(), "no page has a block of {language}");
    found
}

fn anchors(text: &str) -> Vec<String> {
    let anchor = |heading: &str| {
        let kept = heading.trim_start_matches('#').trim().chars().filter(|c| c.is_alphanumeric() || " -_".contains(*c));
        kept.collect::<String>().to_lowercase().replace(' ', "-")
    };
    text.lines().filter(|line| line.starts_with('#')).map(anchor).collect()
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let mut broken = Vec::new();
    for (page, text) in pages() {
        let links =
            text.split("](").skip(1).filter_map(|rest| rest.split(')').next()).filter(|link| !link.contains("://"));
        for link in links {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let file = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_anchor = || anchors(&std::fs::read_to_string(&file).unwrap()).iter().any(|each| each == anchor);
            if !file.exists() || !anchor.is_empty() && !has_anchor() {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}

#[test]
fn every_command_has_only_arguments_that_exist() {
    let home = Home::new("");
    let key = home.remit(&["key"]).expect(0).stdout;
    // The shell splits and quotes as it would for a reader. With `--help` last, the rest is parsed and nothing is done.
    let stand_in = format!("remit() {{ '{}' \"$@\" --help >/dev/null || exit 1; }}", env!("CARGO_BIN_EXE_remit"));
    for (page, block) in blocks("sh") {
        let joined = block.replace("\\\n", " ");
        let commands = joined.lines().flat_map(|line| line.split(" #").next().unwrap().split("&&")).map(str::trim);
        for command in commands.filter(|command| command.starts_with("remit ")) {
            let alone = command.split(" | ").next().unwrap().split(" > ").next().unwrap();
            let parsed = Output::from(
                home.command("bash")
                    .args(["-fc", &format!("{stand_in}\n{alone}")])
                    .env("KEY", key.trim())
                    .output()
                    .unwrap(),
            );
            assert_eq!(parsed.code, 0, "{page}: {command}\n{}", parsed.stderr);
        }
    }
}

#[test]
fn every_config_has_only_keys_that_exist() {
    let digest = remit_journal::Digest::of(b"").to_string();
    for (page, block) in blocks("toml") {
        if let Err(error) = toml::from_str::<remit_service::Config>(&block.replace("sha256:...", &digest)) {
            panic!("{page}: {error}");
        }
    }
}

#[test]
fn every_definition_passes_its_check() {
    let home = Home::new("");
    let schema = remit_definition::json_schema();
    let is_definition = |yaml: &str| {
        let mut keys =
            yaml.lines().filter(|line| !line.starts_with([' ', '#'])).filter_map(|line| line.split_once(':'));
        keys.all(|(key, _)| key == "steps" || key == "output" || schema["properties"].get(key).is_some())
    };
    let markdown = blocks("markdown").into_iter().filter(|(_, text)| text.starts_with("---"));
    let yaml = blocks("yaml").into_iter().filter(|(_, text)| is_definition(text));
    for (page, text) in markdown.chain(yaml) {
        let file = match () {
            () if text.starts_with("---") => "example.agent.md",
            () if text.contains("\nsteps:") => "example.workflow.yaml",
            () => "example.agent.yaml",
        };
        home.write(file, &text);
        let checked = home.remit(&["check", file]);
        assert_eq!(checked.code, 0, "{page}:\n{text}{}", checked.stderr);
    }
}
