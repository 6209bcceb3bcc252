//! Reads a definition file, and everything that it refers to, into an [`Agent`].

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use crate::agent::{Agent, Manifest};
use crate::catalog::Catalog;
use crate::diagnostic::{Diagnostic, quoted};
use crate::resources::{self, Folder};
use crate::text::read_text;
use crate::yaml::Node;
use crate::{bounds, entry_point, frontmatter, keys, labels, lints, prompt, shorthand, workflow};

/// What a schema reference starts with where it means the output schema of a published agent.
pub const PUBLISHED_SCHEMA: &str = "agent_definition:";
const MAX_DIAGNOSTICS: usize = 100;
/// What the name of a file ends in, where it is found as a definition without being named.
pub const DEFINITION_ENDINGS: [&str; 5] = [".agent.md", ".agent.yaml", ".agent.yml", ".workflow.yaml", ".workflow.yml"];
/// What may follow the name of an agent in the file that holds it, in order of preference.
pub const MEMBER_ENDINGS: [&str; 7] =
    [".agent.md", ".agent.yaml", ".agent.yml", ".workflow.yaml", ".workflow.yml", ".md", ".wasm"];
/// What the name of a prompt file ends in.
pub const PROMPT_ENDING: &str = ".prompt.md";
const OTHER_ENDINGS: [&str; 4] = [PROMPT_ENDING, ".md", ".yaml", ".yml"];

/// Why a definition is being read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// To look at it: a reference that does not resolve is a warning.
    Check,
    /// The same, holding a Markdown file to the conventions of Soul, Duties and Workflow.
    Lint,
    /// To build it: every reference must resolve.
    Build,
}

/// What reading a definition gave.
#[derive(Debug, Default)]
pub struct Loaded {
    /// The definition's file.
    pub path: PathBuf,
    /// Its text, which the diagnostics' positions refer to.
    pub text: String,
    /// The agent, unless there was an error.
    pub agent: Option<Agent>,
    /// What was found, errors first and then in the order of the file.
    pub diagnostics: Vec<Diagnostic>,
    /// The short names in `tools` and `agents` that this instance lacks.
    pub left_out: Vec<String>,
    /// The files that make up the definition, which the agent must not be able to change.
    pub sources: Vec<PathBuf>,
    /// The references to prompts and schemas that did not resolve.
    pub missing: Vec<String>,
}

impl Loaded {
    /// The folder that holds the definition.
    pub fn folder(&self) -> &Path {
        folder_of(&self.path)
    }
}

/// The folder that holds the file `path`, which is `.` for a bare name.
pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// The file's name without `ending`, where it ends so in any letter case.
fn strip_ending<'a>(path: &'a Path, ending: &str) -> Option<&'a str> {
    let name = path.file_name()?.to_str()?;
    let (stem, end) = name.split_at_checked(name.len().checked_sub(ending.len())?)?;
    end.eq_ignore_ascii_case(ending).then_some(stem)
}

pub(crate) fn stem(path: &Path) -> Option<&str> {
    DEFINITION_ENDINGS.iter().chain(&OTHER_ENDINGS).find_map(|ending| strip_ending(path, ending))
}

fn is_workflow(path: &Path) -> bool {
    DEFINITION_ENDINGS.iter().any(|ending| ending.starts_with(".workflow") && strip_ending(path, ending).is_some())
}

/// Whether `path` means a definition, as a folder or a Markdown or YAML file does.
pub fn is_definition(path: &Path) -> bool {
    path.is_dir() || stem(path).is_some()
}

/// The `.agent.md`, `.agent.yaml` and `.workflow.yaml` files in `folder`, in name order.
pub fn definitions_in(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files = folder.read_dir()?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    files.retain(|file| DEFINITION_ENDINGS.iter().any(|ending| strip_ending(file, ending).is_some()));
    files.sort();
    Ok(files)
}

/// The definition that `path` means: itself, or for a folder the one definition or workflow in it.
pub fn find_definition(path: &Path) -> io::Result<PathBuf> {
    if !path.is_dir() {
        return Ok(path.to_owned());
    }
    match definitions_in(path)?.as_slice() {
        [only] => Ok(only.clone()),
        all if let [only] = Vec::from_iter(all.iter().filter(|file| is_workflow(file)))[..] => Ok(only.clone()),
        [] => Err(io::Error::other("this folder holds no NAME.agent.md or NAME.agent.yaml")),
        several => Err(io::Error::other(format!(
            "this folder holds {} definitions; name one, such as {}",
            several.len(),
            quoted(several.iter().take(2).map(|file| file.display())),
        ))),
    }
}

/// Reads and checks the definition at `path`. Only a path that names no definition is an `Err`.
pub fn load(path: &Path, catalog: &Catalog, purpose: Purpose) -> io::Result<Loaded> {
    let entry = find_definition(path)?;
    let followed = strip_ending(&entry, PROMPT_ENDING).map(|_| entry_point::follow(&entry)).transpose()?.flatten();
    let (path, opening) = followed.map_or((entry.clone(), None), |(path, opening)| (path, Some(opening)));
    let file = std::fs::File::open(&path)?;
    if !is_definition(&path) {
        return Err(io::Error::other("a definition is a .md or .yaml file; `remit inspect` reads a built component"));
    }
    let folder = Folder::open(folder_of(&path))?;
    let mut loaded = read(path, file, folder, opening, catalog, purpose);
    loaded.sources.splice(0..0, [entry, loaded.path.clone()]);
    Ok(loaded)
}

/// Reads and checks the text of the definition `name` for a build, and touches no file. `given`
/// holds all that it may refer to, by reference or by the name that a file beside it would have.
pub fn load_text(name: &str, text: &str, given: &BTreeMap<String, String>, catalog: &Catalog) -> Loaded {
    read(name.into(), text.as_bytes(), Folder::given(given), None, catalog, Purpose::Build)
}

fn read(
    path: PathBuf,
    source: impl Read,
    mut folder: Folder,
    opening: Option<String>,
    catalog: &Catalog,
    purpose: Purpose,
) -> Loaded {
    let mut loaded = Loaded { path, ..Loaded::default() };
    let parsed = read_text(source).map_err(|error| Diagnostic::error(error.to_string())).and_then(|text| {
        loaded.text = text;
        match strip_ending(&loaded.path, ".md") {
            Some(_) => frontmatter::split(&loaded.text).map(|(root, body)| (root, body.to_owned())),
            None => Node::parse(&loaded.text).map(|root| (root, String::new())),
        }
    });
    match parsed {
        Ok((root, body)) => {
            let outcome = interpret(&mut loaded, (&root, &body), &mut folder, opening, catalog, purpose);
            loaded.diagnostics.extend(outcome.err());
            locate(&mut loaded.diagnostics, &root);
        }
        Err(error) => loaded.diagnostics.push(error),
    }
    loaded.diagnostics.sort_by_key(|diagnostic| (diagnostic.severity, diagnostic.at.is_none(), diagnostic.at));
    Loaded { sources: folder.consulted, missing: folder.missing, ..loaded }
}

fn interpret(
    loaded: &mut Loaded,
    (root, body): (&Node, &str),
    folder: &mut Folder,
    opening: Option<String>,
    catalog: &Catalog,
    purpose: Purpose,
) -> Result<(), Diagnostic> {
    let found = &mut loaded.diagnostics;
    let mut keys = root.clone();
    let mut workflow = is_workflow(&loaded.path).then(|| workflow::split(&mut keys)).transpose()?;
    let Some(mut definition) = keys::read(&keys, found) else { return Ok(()) };
    bounds::of_definition(&definition)?;
    workflow.iter_mut().for_each(|workflow| workflow::expand(workflow, &mut definition, catalog, found));
    if purpose == Purpose::Lint && definition.code.is_none() {
        lints::check(root, &loaded.text, body, found);
    }
    let stem = stem(&loaded.path).unwrap_or("agent");
    definition.agent.take_if(|_| strip_ending(&loaded.path, PROMPT_ENDING).is_some());
    if definition.agent_id.is_empty() {
        definition.agent_id = definition.agent.take().unwrap_or_else(|| stem.into());
    }
    definition.instructions = format!("{}\n\n{body}", definition.instructions).trim().to_owned();
    loaded.left_out = shorthand::expand(&mut definition, catalog, folder, found)?;
    labels::report(&definition, found);

    let mut manifest =
        Manifest { definition, workflow, opening: opening.filter(|text| !text.is_empty()), ..Default::default() };
    resources::resolve(&mut manifest, folder, purpose, found)?;
    prompt::disable_duties(&mut manifest, found);
    prompt::tailor(&mut manifest, stem, folder)?;
    prompt::scan(&manifest, &loaded.text, found);
    found.extend(catalog.prompt_limits.check(&manifest).err().map(Diagnostic::error));
    loaded.agent = Agent::resolve(manifest, found);
    Ok(())
}

/// Keeps the gravest of `found`, and gives each its place in `root`.
fn locate(found: &mut Vec<Diagnostic>, root: &Node) {
    found.sort_by_key(|diagnostic| diagnostic.severity);
    if let Some(first) = found.get(MAX_DIAGNOSTICS) {
        let rest = Diagnostic::note(format!("{} more findings are not shown", found.len() - MAX_DIAGNOSTICS));
        found.splice(MAX_DIAGNOSTICS.., [Diagnostic { severity: first.severity, ..rest }]);
    }
    for diagnostic in found.iter_mut().filter(|diagnostic| !diagnostic.key.is_empty()) {
        // What a short name asked for has no key of its own, so it is reported at `tools`.
        diagnostic.at = root.find(&diagnostic.key).or_else(|| root.find("tools")).or_else(|| root.find("agents"));
    }
}
