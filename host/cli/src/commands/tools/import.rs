//! `remit tools import`.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use remit_connect::openapi::{Document, Draft, Listed, MAX_DOCUMENT_BYTES};
use remit_definition::{read_limited, read_text};

use crate::Exit;
use crate::session::Session;
use crate::terminal::{count, line, out, print_json, print_table, size, warn};
use crate::toolchain::write_file;

#[derive(clap::Args)]
pub struct Import {
    /// An OpenAPI 3.0 or 3.1 document in JSON or YAML, or - for standard input
    file: PathBuf,
    /// The tool's name, after which its credential's variable is named
    #[arg(long, value_name = "TOOL", default_value = "api")]
    name: String,
    /// Only the operations with this name, id, tag or path, in which * stands for anything
    #[arg(long, value_name = "PATTERN", value_delimiter = ',')]
    only: Vec<String>,
    /// List the operations, and draft nothing
    #[arg(long, conflicts_with_all = ["base_url", "schemas"])]
    list: bool,
    /// The API's address [default: the document's first server]
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    /// Write the longer schemas to files in this folder, not into the TOML
    #[arg(long, value_name = "DIR")]
    schemas: Option<PathBuf>,
}

impl Import {
    pub fn execute(self, session: &Session) -> Result<Exit> {
        let source = || self.file.display().to_string();
        let document = self.read().with_context(source)?;
        let picked = document.pick(&self.only).with_context(source)?;
        if self.list {
            return list(&picked, session);
        }
        let mut draft = document.draft(self.name.trim(), self.base_url.as_deref(), &picked).with_context(source)?;
        let files = self.schemas.as_deref().map(|folder| schema_files(&mut draft, folder, session)).transpose()?;
        let text = draft.to_string();
        ensure!(
            read_text(text.as_bytes()).is_ok(),
            "the draft of {} is {}, more than a config may be; pick some with --only, or move schemas out with --schemas",
            count(draft.operations.len() as u64, "operation"),
            size(text.len())
        );
        files.iter().flatten().try_for_each(|(path, text)| write_file(path, text))?;
        if session.json {
            print_json(&draft)?;
        } else {
            out!("{}", text.trim_end());
        }
        if !draft.left_out.is_empty() {
            warn(format_args!(
                "left out {}; the draft ends with the reasons",
                count(draft.left_out.len() as u64, "operation")
            ));
        }
        Ok(Exit::Done)
    }

    fn read(&self) -> Result<Document> {
        let name = self.file.to_string_lossy();
        ensure!(!name.starts_with("http://") && !name.starts_with("https://"), "nothing is fetched; save it to a file");
        Document::parse(&match &*name {
            "-" => read_limited(std::io::stdin(), MAX_DOCUMENT_BYTES)?,
            _ => read_limited(File::open(&self.file)?, MAX_DOCUMENT_BYTES)?,
        })
    }
}

fn list(picked: &[Listed<'_>], session: &Session) -> Result<Exit> {
    if session.json {
        print_json(&picked)?;
        return Ok(Exit::Done);
    }
    let rows = picked.iter().map(|it| [&it.name, it.method, it.path, &it.tags.join(","), &it.summary].map(line));
    print_table(["NAME", "METHOD", "PATH", "TAGS", "SUMMARY"], rows);
    Ok(Exit::Done)
}

/// Takes the longer schemas out of `draft`, and gives the files to write in `folder`.
fn schema_files(draft: &mut Draft, folder: &Path, session: &Session) -> Result<Vec<(PathBuf, String)>> {
    let folder = std::path::absolute(folder)?;
    let config = session.locations.config_file().ok().and_then(|file| std::path::absolute(file).ok());
    let from_config = config.and_then(|file| folder.strip_prefix(file.parent()?).ok()).unwrap_or(&folder);
    let files = draft.split_schemas(from_config.to_str().context("--schemas needs a path that is UTF-8")?);
    let checked = files.into_iter().map(|(name, text)| {
        let path = folder.join(name);
        // A tool may be using it, and its operator may have edited it.
        let is_free = std::fs::read(&path).map_or(!path.exists(), |held| held == text.as_bytes());
        ensure!(is_free, "{} holds another schema; delete it, or choose another folder", path.display());
        Ok((path, text))
    });
    checked.collect()
}
