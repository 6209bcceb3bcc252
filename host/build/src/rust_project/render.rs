//! Writes an operation's types as Rust. A schema's text appears only in string literals and doc comments.

use std::collections::HashSet;

use remit_definition::{Signature, visible_line};
use serde_json::Value;

use super::types::{Field, Item, Type, Types};

const MAX_COMMENT_CHARS: usize = 600;
const DERIVE: &str = "#[derive(Debug, Clone, PartialEq, Default)]";

/// The body of the module for `import`, where its operation has a schema.
pub(super) fn operation(import: &str, signature: &Signature) -> Option<String> {
    signature.input.as_ref().or(signature.output.as_ref())?;
    let mut types = Types::default();
    let [args, output] = [("Args", &signature.input), ("Output", &signature.output)]
        .map(|(name, schema)| types.add(name, schema.as_ref().unwrap_or(&Value::Null)));
    let mut code = comment("//!", signature.description.as_deref());
    code.extend(types.items.iter().enumerate().map(|(index, item)| match item.words.is_empty() {
        true => record(&types, index),
        false => words(item),
    }));
    let json = match spell(&types, &args).as_str() {
        "Args" => "::remit::__private::Written(args)",
        inner => {
            code += &format!("/// The arguments.\n{DERIVE}\npub struct Args(pub {inner});\n");
            "args.0"
        }
    };
    let output = spell(&types, &output);
    if output != "Output" {
        code += &format!("/// The result.\npub type Output = {output};\n");
    }
    Some(code + &format!("::remit::__typed_operation!({import}, |args| {json});"))
}

fn words(Item { name, description, words, .. }: &Item<'_>) -> String {
    let variants: String = words.iter().map(|(variant, _)| format!("    {variant},\n")).collect();
    let spellings: String = words.iter().map(|(variant, word)| format!("{variant} {word:?}, ")).collect();
    // Among several, a default would be a choice that the author never made. The empty word is refused instead.
    let default = if let [(_, only)] = words[..] { only } else { "" };
    format!(
        "{}#[derive(Debug, Clone, PartialEq, Eq, Hash)]\npub enum {name} {{\n{variants}    \
         /// A value that the schema did not list.\n    Other(String),\n}}\n\
         ::remit::__words!({name} or {default:?} {{ {spellings}}});\n",
        comment("///", *description)
    )
}

fn record(types: &Types<'_>, index: usize) -> String {
    let Item { name, description, fields, extra, .. } = &types.items[index];
    let (mut members, mut keys) = (String::new(), String::new());
    for Field { name, key, description, is_required, of } in fields {
        let (inner, presence) = match (of, is_required) {
            (Type::Nullable(inner), true) => (&**inner, "nullable"),
            (Type::Nullable(inner), false) => (&**inner, "optional"),
            (_, true) => (of, "required"),
            (_, false) => (of, "optional"),
        };
        let mut spelled = spell(types, inner);
        if holds(types, inner, index, &mut HashSet::new()) {
            spelled = format!("Box<{spelled}>");
        }
        if presence != "required" {
            spelled = format!("Option<{spelled}>");
        }
        members += &format!("{}    pub {name}: {spelled},\n", comment("    ///", *description));
        keys += &format!("{name} {key:?} {presence}, ");
    }
    if let Some((name, of)) = extra {
        members += &format!("    /// The keys that have no field.\n    pub {name}: {},\n", spell(types, of));
        keys += &format!("..{name} ");
    }
    let serialize = if name == "Args" { String::new() } else { format!("::remit::__serialize!({name});\n") };
    format!(
        "{}{DERIVE}\npub struct {name} {{\n{members}}}\n::remit::__record!({name} {{ {keys}}});\n{serialize}",
        comment("///", *description)
    )
}

fn spell(types: &Types<'_>, of: &Type) -> String {
    match of {
        Type::Plain(name) => (*name).to_owned(),
        Type::Item(index) => types.items[*index].name.clone(),
        Type::Nullable(inner) => format!("Option<{}>", spell(types, inner)),
        Type::List(inner) => format!("Vec<{}>", spell(types, inner)),
        Type::Map(inner) => format!("::std::collections::BTreeMap<String, {}>", spell(types, inner)),
    }
}

/// Whether a value of `of` has the struct `target` within its own bytes.
fn holds(types: &Types<'_>, of: &Type, target: usize, seen: &mut HashSet<usize>) -> bool {
    match of {
        Type::Nullable(inner) => holds(types, inner, target, seen),
        Type::Item(index) if *index == target => true,
        Type::Item(index) if seen.insert(*index) => {
            types.items[*index].fields.iter().any(|field| holds(types, &field.of, target, seen))
        }
        _ => false,
    }
}

/// One line, in which Markdown finds no link, no HTML and no block of code to run as a test.
fn comment(marker: &str, text: Option<&str>) -> String {
    let line = visible_line(text.unwrap_or_default(), MAX_COMMENT_CHARS);
    let escaped = line.chars().flat_map(|c| "\\`~<[".contains(c).then_some('\\').into_iter().chain([c]));
    if line.is_empty() { line } else { format!("{marker} {}\n", String::from_iter(escaped)) }
}
