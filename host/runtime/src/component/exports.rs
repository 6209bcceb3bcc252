//! The functions that a component exports, each with JSON Schemas made from its WIT types.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use remit_build::MAX_COMPONENT_BYTES;
use remit_definition::{Signature, read_limited};
use serde_json::{Map, Value, json};
use wit_component::DecodedWasm;
use wit_parser::{Docs, Function, FunctionKind, Resolve, Type, TypeDefKind, WorldItem};

/// One function of a component.
pub struct Export {
    /// The exported interface that it is in, if any.
    pub(super) interface: Option<String>,
    pub(super) function: String,
    /// Its arguments are an object, by their names. Where it returns a `result`, its output is the `ok` side.
    pub signature: Signature,
}

/// The code of the component at `path`, and its functions by the names of their operations. A function that
/// passes resources has no JSON form, and is left out. Nothing is compiled or run.
pub fn read_tool(path: &Path) -> Result<(Vec<u8>, BTreeMap<String, Export>)> {
    let read = || {
        let code = read_limited(std::fs::File::open(path)?, MAX_COMPONENT_BYTES)?;
        ensure!(wasmparser::Parser::is_component(&code), "this is not a WebAssembly component");
        let exports = exports(&code)?;
        ensure!(!exports.is_empty(), "it exports no function whose arguments and result can be JSON");
        Ok((code, exports))
    };
    read().with_context(|| path.display().to_string())
}

fn exports(code: &[u8]) -> Result<BTreeMap<String, Export>> {
    let DecodedWasm::Component(resolve, world) = wit_component::decode(code)? else {
        bail!("this holds only WIT, and no code");
    };
    let mut functions: Vec<(Option<String>, &Function)> = Vec::new();
    for (key, item) in &resolve.worlds[world].exports {
        match item {
            WorldItem::Function(function) => functions.push((None, function)),
            WorldItem::Interface { id, .. } => {
                let name = resolve.name_world_key(key);
                functions.extend(resolve.interfaces[*id].functions.values().map(|each| (Some(name.clone()), each)));
            }
            WorldItem::Type { .. } => {}
        }
    }
    let mut exports = BTreeMap::new();
    for (interface, function) in &functions {
        let Some(signature) = Schemas(&resolve).signature(function) else { continue };
        let is_shared = functions.iter().filter(|(_, other)| other.name == function.name).count() > 1;
        let prefix =
            interface.as_deref().filter(|_| is_shared).and_then(|name| name.split('@').next()?.rsplit('/').next());
        let name = prefix.map_or(function.name.clone(), |prefix| format!("{prefix}-{}", function.name));
        let export = Export { interface: interface.clone(), function: function.name.clone(), signature };
        ensure!(exports.insert(name.clone(), export).is_none(), "two of its functions would both be `{name}`");
    }
    Ok(exports)
}

/// Each of these gives `None` for what has no JSON form.
struct Schemas<'a>(&'a Resolve);

impl Schemas<'_> {
    fn signature(&self, function: &Function) -> Option<Signature> {
        let result = match function.result.as_ref().map(|result| (result, self.kind(result))) {
            Some((_, Some(TypeDefKind::Result(sides)))) => {
                self.or_null(sides.err.as_ref()).and(self.or_null(sides.ok.as_ref()))
            }
            other => self.or_null(other.map(|(result, _)| result)),
        };
        let parameters = function.params.iter().map(|parameter| (&parameter.name, &parameter.ty, None));
        let description = function.docs.contents.as_deref().map(|text| text.trim().into());
        let signature = Signature { description, input: Some(self.object(parameters)?), output: Some(result?) };
        (function.kind == FunctionKind::Freestanding).then_some(signature)
    }

    /// What a defined type is, behind any aliases.
    fn kind(&self, ty: &Type) -> Option<&TypeDefKind> {
        let Type::Id(id) = ty else { return None };
        match &self.0.types[*id].kind {
            TypeDefKind::Type(aliased @ Type::Id(_)) => self.kind(aliased),
            kind => Some(kind),
        }
    }

    fn or_null(&self, ty: Option<&Type>) -> Option<Value> {
        ty.map_or(Some(json!({ "type": "null" })), |ty| self.of(ty))
    }

    fn object<'a>(&self, fields: impl Iterator<Item = (&'a String, &'a Type, Option<&'a Docs>)>) -> Option<Value> {
        let (mut properties, mut required) = (Map::new(), Vec::new());
        for (name, ty, docs) in fields {
            let mut schema = self.of(ty)?;
            if let Some(text) = docs.and_then(|docs| docs.contents.as_deref()) {
                schema["description"] = text.trim().into();
            }
            properties.insert(name.clone(), schema);
            required.extend((!matches!(self.kind(ty), Some(TypeDefKind::Option(_)))).then_some(name));
        }
        Some(json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false }))
    }

    /// A case with a payload is an object of that one key, and any other is its name.
    fn cases<'a>(&self, cases: impl IntoIterator<Item = (&'a str, Option<&'a Type>)>) -> Option<Value> {
        let case = |(name, payload): (&str, Option<&Type>)| match payload {
            Some(payload) => self.object([(&name.to_owned(), payload, None)].into_iter()),
            None => Some(json!({ "const": name })),
        };
        Some(json!({ "anyOf": cases.into_iter().map(case).collect::<Option<Value>>()? }))
    }

    fn of(&self, ty: &Type) -> Option<Value> {
        let integer = |least: i64, most: u64| json!({ "type": "integer", "minimum": least, "maximum": most });
        let word = |names: Vec<&String>| json!({ "type": "string", "enum": names });
        Some(match ty {
            Type::Bool => json!({ "type": "boolean" }),
            Type::U8 => integer(0, u8::MAX.into()),
            Type::U16 => integer(0, u16::MAX.into()),
            Type::U32 => integer(0, u32::MAX.into()),
            Type::U64 => integer(0, u64::MAX),
            Type::S8 => integer(i8::MIN.into(), i8::MAX as u64),
            Type::S16 => integer(i16::MIN.into(), i16::MAX as u64),
            Type::S32 => integer(i32::MIN.into(), i32::MAX as u64),
            Type::S64 => integer(i64::MIN, i64::MAX as u64),
            Type::F32 | Type::F64 => json!({ "type": "number" }),
            Type::Char => json!({ "type": "string", "minLength": 1, "maxLength": 1 }),
            Type::String => json!({ "type": "string" }),
            Type::ErrorContext => return None,
            Type::Id(_) => match self.kind(ty)? {
                TypeDefKind::Type(plain) => self.of(plain)?,
                TypeDefKind::List(item) => json!({ "type": "array", "items": self.of(item)? }),
                TypeDefKind::Option(some) => json!({ "anyOf": [self.of(some)?, { "type": "null" }] }),
                TypeDefKind::Record(record) => {
                    self.object(record.fields.iter().map(|field| (&field.name, &field.ty, Some(&field.docs))))?
                }
                TypeDefKind::Tuple(tuple) => {
                    let items = tuple.types.iter().map(|item| self.of(item)).collect::<Option<Vec<_>>>()?;
                    json!({ "type": "array", "prefixItems": items, "minItems": items.len(), "maxItems": items.len() })
                }
                TypeDefKind::Enum(words) => word(words.cases.iter().map(|case| &case.name).collect()),
                TypeDefKind::Flags(flags) => {
                    json!({ "type": "array", "items": word(flags.flags.iter().map(|flag| &flag.name).collect()) })
                }
                TypeDefKind::Variant(variant) => {
                    self.cases(variant.cases.iter().map(|case| (&*case.name, case.ty.as_ref())))?
                }
                TypeDefKind::Result(sides) => self.cases([("ok", sides.ok.as_ref()), ("err", sides.err.as_ref())])?,
                _ => return None,
            },
        })
    }
}
