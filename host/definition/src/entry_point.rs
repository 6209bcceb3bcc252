//! `.prompt.md` files, which start an agent that they name with an opening message.

use std::io;
use std::path::{Path, PathBuf};

use crate::frontmatter;
use crate::load::{definitions_in, stem};
use crate::text::read_text;

/// The names that mean an editor's built-in agent. A prompt file for one is a definition itself.
const BUILT_IN: [&str; 4] = ["agent", "ask", "edit", "plan"];

/// The frontmatter and the body of a Markdown file. A fault in it is left for the loader to report.
fn parts(path: &Path) -> Option<(serde_json::Value, String)> {
    let text = std::fs::File::open(path).and_then(read_text).ok()?;
    frontmatter::split(&text).ok().map(|(root, body)| (root.to_json(), body.trim().to_owned()))
}

/// The definition that the prompt file at `path` names, and its opening message.
pub(crate) fn follow(path: &Path) -> io::Result<Option<(PathBuf, String)>> {
    let Some((keys, opening)) = parts(path) else { return Ok(None) };
    let Some(id) = keys["agent"].as_str().map(str::trim).filter(|id| !BUILT_IN.contains(&id.to_lowercase().as_str()))
    else {
        return Ok(None);
    };
    let is_label =
        |key: &&String| ["agent", "name", "description", "argument-hint", "model", "mode"].contains(&key.as_str());
    if let Some(key) = keys.as_object().and_then(|keys| keys.keys().find(|key| !is_label(key))) {
        return Err(io::Error::other(format!("a prompt file cannot set `{key}` for `{id}`; set it in that agent")));
    }
    let folder = path.parent().unwrap_or(path);
    let folders = [folder.join("."), folder.join("../agents")];
    let files: Vec<PathBuf> = folders.iter().flat_map(|folder| definitions_in(folder).unwrap_or_default()).collect();
    let declares = |file: &&PathBuf| {
        parts(file).is_some_and(|(keys, _)| ["agent_id", "agent", "name"].iter().any(|key| keys[key] == id))
    };
    match files.iter().find(|file| stem(file) == Some(id)).or_else(|| files.iter().find(declares)) {
        Some(file) => Ok(Some((file.clone(), opening))),
        None => Err(io::Error::other(format!(
            "it names the agent `{id}`, and no {id}.agent.md is beside it or in ../agents"
        ))),
    }
}
