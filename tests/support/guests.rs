//! Real guests: the projects in this repository, and small ones in the Wasm text format.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex};

use remit_build::Package;
use remit_definition::{Agent, Manifest};
use serde_json::{Value, json};

use super::Home;

pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap().join(path)
}

/// The component that `remit build` makes of a project in this repository. Each is built once.
pub fn built(project: &'static str) -> Vec<u8> {
    static BUILT: LazyLock<Mutex<HashMap<&str, Vec<u8>>>> = LazyLock::new(Mutex::default);
    let mut built = BUILT.lock().unwrap();
    let build = || {
        let home = Home::new("");
        home.remit(&["build", repository(project).to_str().unwrap(), "-o", "out.wasm"]).expect(0);
        std::fs::read(home.path("out.wasm")).unwrap()
    };
    built.entry(project).or_insert_with(build).clone()
}

pub fn probe(changes: Value) -> Vec<u8> {
    forged("tests/guests/probe", changes)
}

/// A guest with `changes` made to the definition inside it, as anyone could forge it.
pub fn forged(project: &'static str, changes: Value) -> Vec<u8> {
    let package = Package::read(built(project)).unwrap();
    let mut section = Vec::new();
    remit_build::embed(&mut section, package.agent().manifest());
    let mut component = package.bytes().strip_suffix(section.as_slice()).unwrap().to_vec();
    let mut manifest = serde_json::to_value(package.agent().manifest()).unwrap();
    merge(&mut manifest["definition"], changes);
    remit_build::embed(&mut component, &serde_json::from_value(manifest).unwrap());
    component
}

fn merge(target: &mut Value, changes: Value) {
    match changes {
        Value::Object(changes) if target.is_object() => {
            changes.into_iter().for_each(|(key, value)| merge(&mut target[key], value))
        }
        value => *target = value,
    }
}

fn manifest(mut definition: Value) -> Manifest {
    merge(&mut definition, json!({ "agent_id": "handmade", "code": "rust" }));
    serde_json::from_value(json!({ "definition": definition })).unwrap()
}

/// An agent with `fields` in its module, whose task runs `body` and then completes with `null`.
pub fn wat_agent(definition: Value, fields: &str, body: &str) -> Vec<u8> {
    let module = format!(
        r#"(module {fields}
          (memory $main (export "memory") 1)
          (data (memory $main) (i32.const 16) "\00\00\00\00\40\00\00\00\04")
          (data (memory $main) (i32.const 64) "null")
          (func (export "cabi_realloc") (param i32 i32 i32 i32) (result i32) i32.const 1024)
          (func (export "remit:agent/task@1.0.0#run") (param i32 i32 i32 i32) (result i32) {body} i32.const 16))"#
    );
    let agent = Agent::resolve(manifest(definition), &mut Vec::new()).unwrap();
    remit_build::encode(&wat::parse_str(module).unwrap(), &agent).unwrap().package.bytes().to_vec()
}

/// A component with `items` in it and a definition that need not match them.
pub fn wat_component(definition: Value, items: &str) -> Vec<u8> {
    let mut component = wat::parse_str(format!("(component {items})")).unwrap();
    remit_build::embed(&mut component, &manifest(definition));
    component
}

impl Home {
    /// Copies what version control holds of a Rust agent in this repository.
    pub fn copy_project(&self, project: &str, to: &str) {
        let definition = remit_definition::find_definition(&repository(project)).unwrap();
        for name in ["Cargo.toml", "Cargo.lock", "src/lib.rs", definition.file_name().unwrap().to_str().unwrap()] {
            self.write(&format!("{to}/{name}"), std::fs::read(repository(project).join(name)).unwrap());
        }
    }
}
