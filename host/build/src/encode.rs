//! Makes a component that imports exactly an agent's grants from a core module.

use anyhow::{Context, Result, bail};
use remit_definition::{Agent, Capability, Manifest, wit};
use wasm_encoder::{
    ComponentImportSection, ComponentSection, ComponentTypeRef, ComponentTypeSection, CustomSection, InstanceType,
    Module, RawSection,
};
use wasmparser::{Parser, Payload, Validator};
use wit_component::{ComponentEncoder, StringEncoding, embed_component_metadata};
use wit_parser::{Resolve, SourceMap, UnresolvedPackageGroup, WorldId};

use crate::outline::{MANIFEST_SECTION, Outline, unversioned};
use crate::package::{Embedded, FORMAT, Package};

/// What a build made.
#[derive(Debug)]
pub struct Built {
    /// The component, as admission reads it.
    pub package: Package,
    /// The grants that the code never calls.
    pub unused: Vec<String>,
}

/// Encodes `module` against the world of `agent`. The same inputs give the same bytes.
pub fn encode(module: &[u8], agent: &Agent) -> Result<Built> {
    let mut module = without_claims(module, agent)?;
    let (resolve, world) = resolve_world(agent)?;
    embed_component_metadata(&mut module, &resolve, world, StringEncoding::UTF8, false)?;
    let component = ComponentEncoder::default()
        .module(&module)
        .and_then(ComponentEncoder::encode)
        .context("the code does not fit the agent's world; does it call `remit::agent!`?")?;
    adopt(component, agent)
}

/// Makes `agent` of a component that another tool has encoded against its world.
pub fn adopt(mut component: Vec<u8>, agent: &Agent) -> Result<Built> {
    let outline = Outline::of(&component)?;
    let grants = agent.grants().iter().filter(|grant| grant.capability != Capability::Context);
    let (unused, names): (Vec<_>, Vec<_>) = grants
        .filter(|grant| !outline.imports(&grant.import))
        .map(|grant| (grant.import.clone(), grant.versioned_import()))
        .unzip();
    restore_imports(&mut component, &names)?;
    embed(&mut component, agent.manifest());
    Ok(Built { package: Package::read(component)?, unused })
}

/// Adds `manifest` to the end of `component`, where cutting the file short removes it.
pub fn embed(component: &mut Vec<u8>, manifest: &Manifest) {
    let json = serde_json::to_vec(&Embedded { format: FORMAT, manifest }).expect("a manifest serialises");
    CustomSection { name: MANIFEST_SECTION.into(), data: json.into() }.append_to_component(component);
}

pub(crate) fn resolve_world(agent: &Agent) -> Result<(Resolve, WorldId)> {
    let mut resolve = Resolve::default();
    let mut contract = SourceMap::new();
    for (name, text) in wit::CONTRACT {
        contract.push_str(name, text);
    }
    let contract: UnresolvedPackageGroup = contract.parse().map_err(|(_, error)| error)?;
    resolve.push_group(contract)?;
    resolve.push_str("copies.wit", &wit::packages(agent))?;
    let package = resolve.push_str("world.wit", &wit::world(agent))?;
    let world = resolve.select_world(&[package], None)?;
    Ok((resolve, world))
}

/// Drops the world that the module claims, so that only the definition's counts, and refuses
/// by name an import that is not granted.
fn without_claims(module: &[u8], agent: &Agent) -> Result<Vec<u8>> {
    let mut stripped = Module::new();
    for payload in Parser::new(0).parse_all(module) {
        let payload = payload?;
        if let Payload::ImportSection(section) = &payload {
            for import in section.clone().into_imports() {
                let wasmparser::Import { module, name, .. } = import?;
                if !agent.grants().iter().any(|grant| grant.import == unversioned(module)) {
                    bail!("the code imports `{name}` from `{module}`, which the definition does not grant");
                }
            }
        }
        let is_claim =
            matches!(&payload, Payload::CustomSection(section) if section.name().starts_with("component-type"));
        if let Some((id, range)) = payload.as_section().filter(|_| !is_claim) {
            stripped.section(&RawSection { id, data: &module[range.start as usize..range.end as usize] });
        }
    }
    Ok(stripped.finish())
}

/// Compilers drop imports that are never called. Puts them back, so that the file shows all of
/// the agent's authority.
fn restore_imports(component: &mut Vec<u8>, names: &[String]) -> Result<()> {
    if names.is_empty() {
        return Ok(());
    }
    let first_type = Validator::new().validate_all(component)?.as_ref().component_type_count();
    let (mut types, mut imports) = (ComponentTypeSection::new(), ComponentImportSection::new());
    for (index, name) in (first_type..).zip(names) {
        types.instance(&InstanceType::new());
        imports.import(name.as_str(), ComponentTypeRef::Instance(index));
    }
    types.append_to_component(component);
    imports.append_to_component(component);
    Ok(())
}
