//! The model's tools for a mount: read, list, search, write, edit and remove.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::remit::agent::{files_read, files_write};
use crate::select;
use crate::toolbox::{Setback, object, parse};

const MAX_READ_BYTES: usize = 28_000;
const TRUNCATED: &str = "[truncated: there is more; narrow the request]";

/// A granted mount, as the brief gives it.
#[derive(Deserialize)]
pub struct Mount {
    /// What the names of its tools start with.
    prefix: String,
    place: String,
    read: u32,
    write: Option<u32>,
    search: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum FileTool {
    Read,
    List,
    Search,
    Write,
    Edit,
    Remove,
}

/// The arguments of all the tools. Each asks for those that it needs.
#[derive(Deserialize)]
struct Arguments {
    #[serde(alias = "file_path")]
    path: Option<String>,
    start_line: Option<usize>,
    line_count: Option<usize>,
    glob: Option<String>,
    pattern: Option<String>,
    content: Option<String>,
    old_string: Option<String>,
    new_string: Option<String>,
    replace_all: Option<bool>,
}

fn required(name: &str, value: Option<String>) -> Result<String, Setback> {
    value.ok_or_else(|| Setback::Error(format!("The argument `{name}` is required")))
}

impl Mount {
    pub fn tools(&self) -> impl Iterator<Item = FileTool> {
        let changing = self.write.into_iter().flat_map(|_| [FileTool::Write, FileTool::Edit, FileTool::Remove]);
        [FileTool::Read, FileTool::List].into_iter().chain(self.search.then_some(FileTool::Search)).chain(changing)
    }

    /// The tool's name, description and parameters.
    pub fn describe(&self, tool: FileTool) -> (String, String, Value) {
        let (name, description, needed, optional): (_, _, &[&str], &[&str]) = match tool {
            FileTool::Read => ("read", "Read a text file", &["path"], &["start_line", "line_count"]),
            FileTool::List => {
                ("list", "List a directory, or with a glob, find files at any depth", &[], &["path", "glob"])
            }
            FileTool::Search => {
                ("search", "Find the lines that match a regular expression", &["pattern"], &["path", "glob"])
            }
            FileTool::Write => ("write", "Create or replace a whole file", &["path", "content"], &[]),
            FileTool::Edit => (
                "edit",
                "Replace exact text that occurs once in a file",
                &["path", "old_string", "new_string"],
                &["replace_all"],
            ),
            FileTool::Remove => ("remove", "Remove a file or an empty directory", &["path"], &[]),
        };
        let kind = |name: &str| match name {
            "start_line" | "line_count" => "integer",
            "replace_all" => "boolean",
            _ => "string",
        };
        let properties = needed.iter().chain(optional).map(|name| (*name, json!({ "type": kind(name) }))).collect();
        let Self { prefix, place, .. } = self;
        (
            format!("{prefix}{name}"),
            format!("{description}. Paths are relative to {place}."),
            object(properties, needed),
        )
    }

    pub fn call(&self, tool: FileTool, arguments: &str) -> Result<String, Setback> {
        let arguments: Arguments = parse(arguments)?;
        let glob = arguments.glob.as_deref().filter(|glob| !glob.is_empty());
        let path = match tool {
            FileTool::List | FileTool::Search => arguments.path.unwrap_or_default(),
            _ => required("path", arguments.path)?,
        };
        // Commands see the workspace at /workspace, and the model copies paths from their output.
        let path = path.strip_prefix("/workspace/").or((path == "/workspace").then_some("")).unwrap_or(&path);
        select(self.read);
        match tool {
            FileTool::Read => Ok(excerpt(&text(path)?, arguments.start_line.unwrap_or(1), arguments.line_count)),
            FileTool::List => {
                let listing = files_read::list(path, glob)?;
                let mark = |kind: &str| if kind == "directory" { "/" } else { "" };
                Ok(lines(
                    listing.entries.iter().map(|entry| format!("{}{}", entry.path, mark(&entry.kind))),
                    listing.truncated,
                ))
            }
            FileTool::Search => {
                let found = files_read::search(path, &required("pattern", arguments.pattern)?, glob)?;
                Ok(lines(
                    found.hits.iter().map(|hit| format!("{}:{}:{}", hit.path, hit.line, hit.text)),
                    found.truncated,
                ))
            }
            FileTool::Write => self.save(path, &required("content", arguments.content)?),
            FileTool::Edit => {
                let (old, new) =
                    (required("old_string", arguments.old_string)?, required("new_string", arguments.new_string)?);
                self.save(path, &edit(&text(path)?, &old, &new, arguments.replace_all == Some(true))?)
            }
            FileTool::Remove => {
                self.write.into_iter().for_each(select);
                Ok(files_write::remove(path).map(|()| format!("Removed {path}"))?)
            }
        }
    }

    fn save(&self, path: &str, content: &str) -> Result<String, Setback> {
        self.write.into_iter().for_each(select);
        Ok(files_write::write(path, content.as_bytes()).map(|()| format!("Wrote {path}"))?)
    }
}

fn text(path: &str) -> Result<String, Setback> {
    let bytes = files_read::read(path, 0, None).map_err(|failure| match failure.code.as_str() {
        "too_large" => {
            Setback::Error(format!("`{path}` is too large to open. Use `search` to find the lines that you need"))
        }
        _ => failure.into(),
    });
    String::from_utf8(bytes?).map_err(|_| Setback::Error(format!("`{path}` is not UTF-8 text")))
}

fn lines(lines: impl Iterator<Item = String>, truncated: bool) -> String {
    let lines: Vec<String> = lines.chain(truncated.then(|| TRUNCATED.into())).collect();
    if lines.is_empty() { "Nothing found.".into() } else { lines.join("\n") }
}

/// Whole lines from `start`, with a notice where they stop short of the end.
fn excerpt(text: &str, start: usize, count: Option<usize>) -> String {
    let all: Vec<&str> = text.trim_start_matches('\u{feff}').split_inclusive('\n').collect();
    let (mut shown, mut next) = (String::new(), start.max(1));
    for line in all.iter().skip(next - 1).take(count.unwrap_or(usize::MAX)) {
        if !shown.is_empty() && shown.len() + line.len() > MAX_READ_BYTES {
            break;
        }
        shown += line;
        next += 1;
    }
    match all.len() {
        total if next <= total => {
            format!("{shown}[truncated: the file has {total} lines; go on with start_line {next}]")
        }
        total if shown.is_empty() => format!("[the file has {total} lines]"),
        _ => shown,
    }
}

/// Replaces `old`, and keeps the file's line endings, which models do not reproduce.
fn edit(text: &str, old: &str, new: &str, replace_all: bool) -> Result<String, Setback> {
    let as_crlf = |text: &str| text.replace("\r\n", "\n").replace('\n', "\r\n");
    let is_crlf = text.contains("\r\n") && text.contains(&as_crlf(old));
    let (old, new) = if is_crlf { (as_crlf(old), as_crlf(new)) } else { (old.to_owned(), new.to_owned()) };
    match text.matches(&old).count() {
        _ if old.is_empty() => Err(Setback::Error("`old_string` is empty".into())),
        0 => Err(Setback::Error("`old_string` is not in the file. Read it, and copy the text exactly".into())),
        count if count > 1 && !replace_all => Err(Setback::Error(format!(
            "`old_string` occurs {count} times. Give more of the text around it, or set `replace_all`"
        ))),
        _ => Ok(text.replace(&old, &new)),
    }
}
