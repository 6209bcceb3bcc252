//! The files that a Rust agent's project needs from Remit: the SDK, the WIT and its grants as code.

mod render;
mod types;

use std::collections::BTreeMap;

use remit_definition::{Agent, Capability, Signatures, wit};

use crate::generated;

macro_rules! sdk_files {
    ($($path:literal),+) => {
        [$(($path, include_str!(concat!("../../../guest-sdk/", $path)))),+]
    };
}

const SDK: [(&str, &str); 11] = sdk_files!(
    "Cargo.toml",
    "src/lib.rs",
    "src/agents.rs",
    "src/context.rs",
    "src/export.rs",
    "src/files.rs",
    "src/imports.rs",
    "src/memory.rs",
    "src/stop.rs",
    "src/ticket.rs",
    "src/typed.rs"
);

/// The names to which wit-bindgen adds `_`.
const KEYWORDS: &str = "abstract as async await become box break const continue crate do dyn else enum extern \
    false final fn for gen if impl in let loop macro match mod move mut override priv pub ref return self static \
    struct super trait true try type typeof unsafe unsized use virtual where while yield";

/// Each file's path within the project, with its content.
pub fn rust_project_files(agent: &Agent, signatures: &Signatures) -> Vec<(String, String)> {
    let sdk = SDK.map(|(path, text)| (format!("sdk/{path}"), text.to_owned()));
    let own = [("copies.wit".to_owned(), wit::packages(agent)), ("grants.rs".to_owned(), grants(agent, signatures))];
    generated::files(agent, "wit", sdk.into_iter().chain(own))
}

fn identifier(wit_name: &str) -> String {
    let suffix = if KEYWORDS.split(' ').any(|keyword| keyword == wit_name) { "_" } else { "" };
    wit_name.replace('-', "_") + suffix
}

#[derive(Default)]
struct Module {
    items: Vec<String>,
    children: BTreeMap<String, Module>,
}

impl Module {
    fn render(&self, indent: &str) -> String {
        let items = self.items.iter().flat_map(|item| item.lines()).map(|item| format!("{indent}{item}\n"));
        let children = self.children.iter().map(|(name, child)| {
            let allow = if indent.is_empty() { "#[allow(dead_code, clippy::all)]\n" } else { "" };
            format!("{allow}{indent}pub mod {name} {{\n{}{indent}}}\n", child.render(&format!("{indent}    ")))
        });
        items.chain(children).collect()
    }
}

/// A module for each grant and none for anything else, so that an ungranted call does not compile.
fn grants(agent: &Agent, signatures: &Signatures) -> String {
    let mut root = Module::default();
    root.items.push(format!("::remit::__world!(\"{}/{}\");", wit::WORLD_PACKAGE, wit::world_name(agent)));
    root.children.insert("tools".into(), Module::default());
    for grant in agent.grants() {
        let [namespace, package, interface] = grant.parts().map(identifier);
        let of_memory = format!("__{}", grant.shape().unwrap_or_default().replace('-', "_"));
        let (path, functions): (&[&str], _) = match grant.capability {
            Capability::Tool(_) => (&["tools", &package, &interface], "__untyped_operation"),
            Capability::Agent(_) => (&["agents", &package], "__agent"),
            Capability::Model => (&["model"], "__model"),
            Capability::Decision => (&["decision"], "__operation"),
            Capability::Events => (&["events"], "__events"),
            Capability::ReadFiles(_) => (&["files", &package], "__read_files"),
            Capability::WriteFiles(_) => (&["files", &package], "__write_files"),
            Capability::Memory(..) => (&["memory", &package], of_memory.as_str()),
            Capability::Context => continue,
        };
        let module = path.iter().fold(&mut root, |module, name| module.children.entry((*name).into()).or_default());
        let import = format!("{namespace}::{package}::{interface}");
        let typed = signatures.get(&grant.import).and_then(|signature| render::operation(&import, signature));
        module.items.push(typed.unwrap_or_else(|| format!("::remit::{functions}!({import});")));
    }
    root.render("")
}
