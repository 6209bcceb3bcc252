//! The files that a Python or JavaScript agent's project needs from Remit: the SDK, the WIT and its grants as code.

/// The files of the SDK in `guest-sdk/FOLDER`, each with its text.
macro_rules! sdk_files {
    ($folder:literal: $($path:literal),+) => {
        &[$(($path, include_str!(concat!("../../../../guest-sdk/", $folder, "/", $path)))),+]
    };
}

mod javascript;
mod python;
mod schema;

use std::collections::BTreeMap;

use remit_definition::{Agent, Capability, Grant, wit};

use crate::generated;
pub use javascript::javascript_project_files;
pub use python::{python_module, python_project_files};

/// Each file's path within the project, with its content. `sdk` goes in the folder of that name.
fn project_files(agent: &Agent, sdk: &[(&str, &str)], grants: (&str, String)) -> Vec<(String, String)> {
    let sdk = sdk.iter().map(|(name, text)| (*name, (*text).to_owned())).chain([grants]);
    let sdk = sdk.map(|(name, text)| (format!("sdk/{name}"), text));
    let own =
        [("wit/deps/copies.wit".to_owned(), wit::packages(agent)), ("wit/world.wit".to_owned(), wit::world(agent))];
    generated::files(agent, "wit/deps/agent", sdk.chain(own))
}

/// An agent's grants under the names that its code uses, as WIT spells them.
#[derive(Default)]
struct Names<'a> {
    /// `model`, `decision` and `events`.
    single: Vec<&'a Grant>,
    tools: BTreeMap<&'a str, Vec<&'a Grant>>,
    agents: Vec<&'a Grant>,
    /// For `files` and `memory`, the grants that make up each mount or tier.
    joined: [(&'static str, BTreeMap<&'a str, Vec<&'a Grant>>); 2],
}

impl<'a> Names<'a> {
    fn of(agent: &'a Agent) -> Self {
        let mut names = Self { joined: ["files", "memory"].map(|group| (group, BTreeMap::new())), ..Self::default() };
        for grant in agent.grants() {
            let ([(_, files), (_, memory)], package) = (&mut names.joined, grant.parts()[1]);
            match grant.capability {
                Capability::Context => continue,
                Capability::Model | Capability::Decision | Capability::Events => &mut names.single,
                Capability::Tool(_) => names.tools.entry(package).or_default(),
                Capability::Agent(_) => &mut names.agents,
                Capability::ReadFiles(_) | Capability::WriteFiles(_) => files.entry(package).or_default(),
                Capability::Memory(..) => memory.entry(package).or_default(),
            }
            .push(grant);
        }
        names
    }
}
