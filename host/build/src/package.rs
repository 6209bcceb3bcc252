//! A component file whose imports have been found to be exactly its grants.

use remit_definition::{Agent, Capability, Manifest, wit};
use remit_journal::Digest;
use semver::Version;
use serde::{Deserialize, Serialize};

use crate::outline::{Outline, unversioned};

/// The largest component file that is read.
pub const MAX_COMPONENT_BYTES: u64 = 64 << 20;
const MAX_MANIFEST_BYTES: usize = 16 << 20;
pub(crate) const FORMAT: u32 = 1;

/// The content of the manifest section.
#[derive(Serialize, Deserialize)]
pub(crate) struct Embedded<M> {
    pub format: u32,
    pub manifest: M,
}

/// Why a file is not admitted. Each message is one line.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each case is explained by its message")]
pub enum Refusal {
    #[error(
        "this is not a WebAssembly component; give an agent's folder, its definition, or a file from `remit build`"
    )]
    NotWasm,
    #[error("this is a core WebAssembly module, not a component; build the agent with `remit build`")]
    CoreModule,
    #[error("this component is cut short or damaged: {0}")]
    Damaged(String),
    #[error("this component holds no agent definition; it is cut short, or was not made by `remit build`")]
    NoDefinition,
    #[error("the definition inside this component is not valid: {0}")]
    BadDefinition(String),
    #[error("this component was built by a newer Remit ({0}); upgrade Remit, or rebuild it with this one")]
    TooNew(String),
    #[error("this component was built for `{0}`, and this Remit has remit:agent@{host}; rebuild it", host = wit::VERSION)]
    OtherContract(String),
    #[error(
        "this component imports the {kind} `{name}`, and an agent may import only the interfaces that it is granted"
    )]
    NotAnInterface { kind: &'static str, name: String },
    #[error("this component imports `{0}`, which its definition does not grant")]
    Ungranted(String),
    #[error("this component does not import `{0}`, which its definition grants; rebuild it with `remit build`")]
    NotImported(String),
    #[error("this component does not export `{task}`, so it is not an agent", task = wit::TASK)]
    NoTask,
}

impl From<wasmparser::BinaryReaderError> for Refusal {
    fn from(error: wasmparser::BinaryReaderError) -> Self {
        Self::Damaged(error.to_string().lines().next().unwrap_or_default().to_owned())
    }
}

/// A built agent. Having one proves that its imports and its grants agree.
#[derive(Debug)]
pub struct Package {
    bytes: Vec<u8>,
    code_length: usize,
    digest: Digest,
    agent: Agent,
    imports: Vec<String>,
}

impl Package {
    /// Checks the definition in `bytes` afresh, and compares its grants with the real imports.
    pub fn read(bytes: Vec<u8>) -> Result<Self, Refusal> {
        let outline = Outline::of(&bytes)?;
        let agent = match outline.manifests.as_slice() {
            [] => Err(Refusal::NoDefinition),
            [manifest] => read_agent(manifest),
            _ => Err(Refusal::BadDefinition("there is more than one".into())),
        }?;
        compare(&outline, &agent)?;
        let imports = outline.imports.iter().map(|(name, _)| (*name).to_owned()).collect();
        Ok(Self { code_length: outline.code_length, digest: Digest::of(&bytes), imports, bytes, agent })
    }

    /// Checks the code too, for readers that will not compile it.
    pub fn validate(&self) -> Result<(), Refusal> {
        Ok(wasmparser::Validator::new().validate_all(&self.bytes).map(drop)?)
    }

    /// The file.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The component without its definition, which is all that compiling needs.
    pub fn code(&self) -> &[u8] {
        &self.bytes[..self.code_length]
    }

    /// The digest of the whole file: code, definition, prompts and schemas.
    pub fn digest(&self) -> Digest {
        self.digest
    }

    /// The agent that the file defines.
    pub fn agent(&self) -> &Agent {
        &self.agent
    }

    /// The names under which the file imports `import`, versions included.
    pub fn imported_as<'a>(&'a self, import: &'a str) -> impl Iterator<Item = &'a str> {
        self.imports.iter().map(String::as_str).filter(move |name| unversioned(name) == import)
    }
}

fn read_agent(section: &[u8]) -> Result<Agent, Refusal> {
    if section.len() > MAX_MANIFEST_BYTES {
        return Err(Refusal::BadDefinition(format!("it is larger than {} MiB", MAX_MANIFEST_BYTES >> 20)));
    }
    let malformed = |error: serde_json::Error| Refusal::BadDefinition(error.to_string());
    let embedded: Embedded<&serde_json::value::RawValue> = serde_json::from_slice(section).map_err(malformed)?;
    if embedded.format > FORMAT {
        return Err(Refusal::TooNew(format!("its definition has format {}", embedded.format)));
    }
    let manifest: Manifest = serde_json::from_str(embedded.manifest.get()).map_err(|error| {
        match error.to_string().split_once(", expected") {
            Some((unknown, _)) if unknown.starts_with("unknown ") => {
                Refusal::TooNew(format!("its definition has the {unknown}"))
            }
            _ => malformed(error),
        }
    })?;
    if let Some(reference) = manifest.unresolved() {
        return Err(Refusal::BadDefinition(format!("it lacks `{reference}`")));
    }
    let mut found = Vec::new();
    Agent::resolve(manifest, &mut found).ok_or_else(|| {
        Refusal::BadDefinition(found.iter().find(|found| found.is_error()).map(ToString::to_string).unwrap_or_default())
    })
}

fn compare(outline: &Outline<'_>, agent: &Agent) -> Result<(), Refusal> {
    for name in outline.imports.iter().map(|(name, _)| name).chain(&outline.exports) {
        check_version(name)?;
    }
    for &(name, other_kind) in &outline.imports {
        if let Some(kind) = other_kind {
            return Err(Refusal::NotAnInterface { kind, name: name.into() });
        }
        let import = unversioned(name);
        let is_wasi = agent.definition().wasi && wit::wasi_interface(name).is_some();
        if import != wit::TYPES && !is_wasi && !agent.grants().iter().any(|grant| grant.import == import) {
            return Err(Refusal::Ungranted(name.into()));
        }
    }
    let mut required = agent.grants().iter().filter(|grant| grant.capability != Capability::Context);
    if let Some(grant) = required.find(|grant| !outline.imports(&grant.import)) {
        return Err(Refusal::NotImported(grant.import.clone()));
    }
    match outline.exports.iter().any(|name| unversioned(name) == wit::TASK) {
        true => Ok(()),
        false => Err(Refusal::NoTask),
    }
}

fn check_version(name: &str) -> Result<(), Refusal> {
    if !name.starts_with("remit:agent/") {
        return Ok(());
    }
    let host = Version::parse(wit::VERSION).expect("the host's version is valid");
    match name.split_once('@').and_then(|(_, version)| Version::parse(version).ok()) {
        Some(built) if built > host => {
            Err(Refusal::TooNew(format!("it needs remit:agent@{built}, and this one has {host}")))
        }
        Some(built) if built.major == host.major && built.pre.is_empty() => Ok(()),
        _ => Err(Refusal::OtherContract(name.into())),
    }
}
