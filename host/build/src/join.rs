//! Joins a shipped guest, the work loop or the workflow runner, to one agent's grants, with no compiler.
//!
//! The guest imports each shape once, and `select(slot)`. Each of those imports becomes a function
//! that forwards to the selected grant, so the module imports exactly what the agent is granted.

use std::convert::Infallible;

use anyhow::Result;
use remit_definition::{Agent, Capability, Grant, MemoryAction, wit};
use wasm_encoder::reencode::{self, Reencode, utils};
use wasm_encoder::{
    BlockType, CodeSection, ConstExpr, EntityType, Function, FunctionSection, GlobalSection, GlobalType, ImportSection,
    Module, ValType,
};
use wasmparser::{Parser, Payload, TypeRef};

use crate::encode::{Built, encode};
use crate::outline::unversioned;

/// `make work-loop` builds this from `guest-sdk/work-loop`.
const WORK_LOOP: &[u8] = include_bytes!("../../../guest-sdk/work-loop/work-loop.wasm");
/// `make workflow` builds this from `guest-sdk/workflow`.
const WORKFLOW: &[u8] = include_bytes!("../../../guest-sdk/workflow/workflow.wasm");

/// What one of the guest's imports becomes.
enum Target {
    /// It stays an import, at this index.
    Kept(u32),
    Select,
    /// Calls the import, by index, of the slot that is selected.
    Forward(Vec<(usize, u32)>),
}

#[derive(Default)]
struct Joiner {
    imports: ImportSection,
    /// For each of the guest's imports: its type, how many parameters it has, and its target.
    targets: Vec<(u32, u32, Target)>,
    own_functions: u32,
    /// The index of the global that holds the selected slot.
    selected: u32,
}

/// The component that runs `agent`'s steps, or else plays it as a work loop.
pub fn join(agent: &Agent) -> Result<Built> {
    let (guest, mut module) = (if agent.manifest().workflow.is_some() { WORKFLOW } else { WORK_LOOP }, Module::new());
    Joiner::plan(guest, agent)?.parse_core_module(&mut module, Parser::new(0), guest)?;
    encode(&module.finish(), agent)
}

impl Joiner {
    fn plan(guest: &[u8], agent: &Agent) -> Result<Self> {
        let (mut joiner, mut arities) = (Self::default(), Vec::new());
        for payload in Parser::new(0).parse_all(guest) {
            match payload? {
                Payload::TypeSection(types) => {
                    arities = types
                        .into_iter_err_on_gc_types()
                        .map(|ty| Ok(ty?.params().len() as u32))
                        .collect::<Result<_>>()?;
                }
                Payload::ImportSection(imports) => {
                    for import in imports.into_imports() {
                        let wasmparser::Import { module, name, ty: TypeRef::Func(ty) } = import? else {
                            anyhow::bail!("a shipped guest imports something other than a function");
                        };
                        let target = joiner.target(agent, module, name, ty);
                        joiner.targets.push((ty, arities[ty as usize], target));
                    }
                }
                Payload::FunctionSection(functions) => joiner.own_functions = functions.count(),
                Payload::GlobalSection(globals) => joiner.selected = globals.count(),
                _ => {}
            }
        }
        Ok(joiner)
    }

    fn target(&mut self, agent: &Agent, module: &str, function: &str, ty: u32) -> Target {
        let mut import = |module: &str| self.imports.import(module, function, EntityType::Function(ty)).len() - 1;
        match unversioned(module).strip_prefix(wit::PACKAGE) {
            None => Target::Select,
            Some("/context") => Target::Kept(import(module)),
            Some("/model") if agent.grants().iter().any(|grant| grant.capability == Capability::Model) => {
                Target::Kept(import(module))
            }
            Some(shape) => {
                // A model uses memory through the JSON form, which is the one function of an operation.
                let fits = |grant: &Grant| match grant.capability {
                    Capability::Memory(action, _) => shape == "/operation" && action != MemoryAction::Commit,
                    _ => grant.shape() == shape.strip_prefix('/'),
                };
                let copies = agent.grants().iter().enumerate().filter(|(_, grant)| fits(grant));
                Target::Forward(copies.map(|(slot, grant)| (slot, import(&grant.versioned_import()))).collect())
            }
        }
    }

    /// The function that stands in for an import. One that is kept gets one too, never called,
    /// so that the position of each is plain.
    fn stand_in(&self, arity: u32, target: &Target) -> Function {
        let mut function = Function::new([]);
        let mut code = function.instructions();
        match target {
            Target::Kept(_) => {}
            Target::Select => drop(code.local_get(0).global_set(self.selected).return_()),
            Target::Forward(copies) => {
                for &(slot, import) in copies {
                    code.global_get(self.selected).i32_const(slot as i32).i32_eq().if_(BlockType::Empty);
                    (0..arity)
                        .fold(&mut code, |code, parameter| code.local_get(parameter))
                        .call(import)
                        .return_()
                        .end();
                }
            }
        }
        code.unreachable().end();
        function
    }
}

type Reencoded<T = ()> = Result<T, reencode::Error>;

impl Reencode for Joiner {
    type Error = Infallible;

    fn function_index(&mut self, old: u32) -> Reencoded<u32> {
        Ok(match self.targets.get(old as usize) {
            Some((.., Target::Kept(index))) => *index,
            Some(_) => self.imports.len() + self.own_functions + old,
            None => self.imports.len() + old - self.targets.len() as u32,
        })
    }

    fn parse_import_section(
        &mut self,
        imports: &mut ImportSection,
        _: wasmparser::ImportSectionReader<'_>,
    ) -> Reencoded {
        *imports = self.imports.clone();
        Ok(())
    }

    fn parse_function_section(
        &mut self,
        functions: &mut FunctionSection,
        old: wasmparser::FunctionSectionReader<'_>,
    ) -> Reencoded {
        utils::parse_function_section(self, functions, old)?;
        self.targets.iter().fold(functions, |functions, (ty, ..)| functions.function(*ty));
        Ok(())
    }

    fn parse_global_section(
        &mut self,
        globals: &mut GlobalSection,
        old: wasmparser::GlobalSectionReader<'_>,
    ) -> Reencoded {
        utils::parse_global_section(self, globals, old)?;
        globals.global(GlobalType { val_type: ValType::I32, mutable: true, shared: false }, &ConstExpr::i32_const(-1));
        Ok(())
    }

    fn parse_code_section(&mut self, code: &mut CodeSection, old: wasmparser::CodeSectionReader<'_>) -> Reencoded {
        utils::parse_code_section(self, code, old)?;
        self.targets.iter().fold(code, |code, (_, arity, target)| code.function(&self.stand_in(*arity, target)));
        Ok(())
    }
}
