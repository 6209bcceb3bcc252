//! Walks a component's own sections for what it really imports and exports.

use wasmparser::{Chunk, ComponentTypeRef, Parser, Payload};

use crate::package::Refusal;

pub(crate) const MANIFEST_SECTION: &str = "remit-manifest";
/// The most imports, and the most exports.
const MAX_NAMES: usize = 1000;

/// The outermost level of a component. Nested ones can only import from their parent.
#[derive(Default)]
pub(crate) struct Outline<'a> {
    /// Every import of every kind: its name, and its kind where it is not an interface.
    pub imports: Vec<(&'a str, Option<&'static str>)>,
    pub exports: Vec<&'a str>,
    pub manifests: Vec<&'a [u8]>,
    /// The length of the file without a manifest that ends it.
    pub code_length: usize,
}

impl<'a> Outline<'a> {
    pub fn of(bytes: &'a [u8]) -> Result<Self, Refusal> {
        if Parser::is_core_wasm(bytes) {
            return Err(Refusal::CoreModule);
        }
        if !Parser::is_component(bytes) {
            return Err(Refusal::NotWasm);
        }
        let (mut outline, mut parser, mut rest) = (Self::default(), Parser::new(0), bytes);
        loop {
            let Chunk::Parsed { consumed, payload } = parser.parse(rest, true)? else {
                unreachable!("the parser was given the whole file");
            };
            let start = bytes.len() - rest.len();
            rest = &rest[consumed..];
            match payload {
                Payload::ModuleSection { unchecked_range, .. } | Payload::ComponentSection { unchecked_range, .. } => {
                    rest = rest
                        .get((unchecked_range.end - unchecked_range.start) as usize..)
                        .ok_or_else(|| Refusal::Damaged("unexpected end of file".into()))?;
                }
                Payload::ComponentImportSection(section) => {
                    check_count(outline.imports.len(), section.count(), "imports")?;
                    for import in section {
                        let import = import?;
                        outline.imports.push((import.name.name, other_kind(import.ty)));
                    }
                }
                Payload::ComponentExportSection(section) => {
                    check_count(outline.exports.len(), section.count(), "exports")?;
                    for export in section {
                        outline.exports.push(export?.name.name);
                    }
                }
                Payload::CustomSection(section) if section.name() == MANIFEST_SECTION => {
                    outline.manifests.push(section.data());
                    outline.code_length = if rest.is_empty() { start } else { bytes.len() };
                }
                Payload::End(_) => return Ok(outline),
                _ => {}
            }
        }
    }

    pub fn imports(&self, name: &str) -> bool {
        self.imports.iter().any(|(import, _)| unversioned(import) == name)
    }
}

fn check_count(earlier: usize, more: u32, what: &str) -> Result<(), Refusal> {
    match earlier + more as usize <= MAX_NAMES {
        true => Ok(()),
        false => Err(Refusal::Damaged(format!("it has more than {MAX_NAMES} {what}"))),
    }
}

/// `name` without the version that only `remit:agent` may carry.
pub(crate) fn unversioned(name: &str) -> &str {
    match name.split_once('@') {
        Some((interface, _)) if name.starts_with("remit:agent/") => interface,
        _ => name,
    }
}

fn other_kind(import: ComponentTypeRef) -> Option<&'static str> {
    match import {
        ComponentTypeRef::Instance(_) => None,
        ComponentTypeRef::Module(_) => Some("core module"),
        ComponentTypeRef::Component(_) => Some("component"),
        ComponentTypeRef::Func(_) => Some("function"),
        ComponentTypeRef::Value(_) => Some("value"),
        ComponentTypeRef::Type(_) => Some("type or resource"),
    }
}
