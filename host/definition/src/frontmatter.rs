//! Splits a Markdown file into its YAML frontmatter and its body.

use crate::diagnostic::{Diagnostic, Position};
use crate::yaml::Node;

/// The frontmatter, which is empty where the file has none, and the text below it.
pub(crate) fn split(text: &str) -> Result<(Node, &str), Diagnostic> {
    let mut lines = text.split_inclusive('\n').scan(0, |end, line| {
        *end += line.len();
        Some((line, *end - line.len(), *end))
    });
    let Some((opening, start, _)) = lines.find(|(line, ..)| !line.trim().is_empty()) else {
        return Ok((Node::parse("")?, ""));
    };
    if opening.trim() != "---" {
        return match misplaced(text) {
            Some(line) => Err(Diagnostic::error("the frontmatter does not open the file")
                .help("make `---` the first line, and end the frontmatter with another `---`")
                .at(Position { line, column: 1 })),
            None => Ok((Node::parse("")?, text)),
        };
    }
    let first_line = text[..start].lines().count() + 1;
    let Some((_, end, body)) = lines.find(|(line, ..)| line.trim_end() == "---") else {
        return Err(Diagnostic::error("the frontmatter is never closed")
            .help("end it with a line that holds only `---`")
            .at(Position { line: first_line, column: 1 }));
    };
    // Blank lines stand in for the opening, so that YAML's line numbers are the file's.
    let yaml = "\n".repeat(first_line) + &text[start + opening.len()..end];
    let node = Node::parse(&yaml).or_else(|error| match quote_description(&yaml) {
        Some(repaired) => Node::parse(&repaired),
        None => Err(error),
    })?;
    Ok((node, &text[body..]))
}

/// The line of frontmatter that lacks its opening `---`, or has a few lines in front of it.
/// Reading such a file as plain instructions would drop its restrictions.
fn misplaced(text: &str) -> Option<usize> {
    const KEYS: [&str; 6] = ["name:", "description:", "tools:", "agent_id:", "authority:", "runtime_policy:"];
    let lines: Vec<&str> = text.lines().collect();
    let is_key = |line: &&str| KEYS.iter().any(|key| line.starts_with(key));
    let key = lines.iter().take(8).position(is_key)?;
    let mut block = lines[key..].iter().take_while(|line| !line.starts_with('#'));
    block.any(|line| line.trim() == "---").then_some(key + 1)
}

/// The one repair: a one-line `description` with an unquoted `: ` is the rest of its line.
fn quote_description(yaml: &str) -> Option<String> {
    let value = yaml.lines().find_map(|line| line.strip_prefix("description:"))?;
    let is_plain = !value.trim_start().starts_with(['"', '\'', '|', '>', '[', '{']);
    (is_plain && (value.contains(": ") || value.trim_end().ends_with(':'))).then(|| {
        let quoted = format!("\ndescription: '{}'", value.trim().replace('\'', "''"));
        yaml.replacen(&format!("\ndescription:{value}"), &quoted, 1)
    })
}
