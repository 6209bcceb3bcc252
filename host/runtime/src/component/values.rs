//! JSON to a component's values and back, in the forms that its schemas describe.

use serde_json::{Value, json};
use wasmtime::component::{Type, Val};

/// `json` as a `ty`. `None` where it is not one.
pub(super) fn lower(json: &Value, ty: &Type) -> Option<Val> {
    fn number<T: TryFrom<i128>>(json: &Value) -> Option<T> {
        // JSON Schema counts `2.0` as an integer.
        let whole = || json.as_f64().filter(|number| number.fract() == 0.0).map(|number| number as i128);
        json.as_number()?.as_i128().or_else(whole)?.try_into().ok()
    }
    let payload = |json: &Value, ty: Option<Type>| ty.map_or(Some(None), |ty| Some(Some(lower(json, &ty)?.into())));
    let case = || match json {
        Value::String(name) => Some((name, &Value::Null)),
        other => other.as_object()?.iter().next(),
    };
    let text = |json: &Value| json.as_str().map(str::to_owned);
    Some(match ty {
        Type::Bool => Val::Bool(json.as_bool()?),
        Type::U8 => Val::U8(number(json)?),
        Type::U16 => Val::U16(number(json)?),
        Type::U32 => Val::U32(number(json)?),
        Type::U64 => Val::U64(number(json)?),
        Type::S8 => Val::S8(number(json)?),
        Type::S16 => Val::S16(number(json)?),
        Type::S32 => Val::S32(number(json)?),
        Type::S64 => Val::S64(number(json)?),
        Type::Float32 => Val::Float32(json.as_f64()? as f32),
        Type::Float64 => Val::Float64(json.as_f64()?),
        Type::Char => Val::Char(json.as_str()?.parse().ok()?),
        Type::String => Val::String(text(json)?),
        Type::Enum(_) => Val::Enum(text(json)?),
        Type::Flags(_) => Val::Flags(json.as_array()?.iter().map(text).collect::<Option<_>>()?),
        Type::Option(_) if json.is_null() => Val::Option(None),
        Type::Option(option) => Val::Option(payload(json, Some(option.ty()))?),
        Type::List(list) => {
            let item = list.ty();
            Val::List(json.as_array()?.iter().map(|each| lower(each, &item)).collect::<Option<_>>()?)
        }
        Type::Tuple(tuple) => Val::Tuple(
            json.as_array()?.iter().zip(tuple.types()).map(|(each, ty)| lower(each, &ty)).collect::<Option<_>>()?,
        ),
        Type::Record(record) => {
            let fields = record.fields().map(|field| Some((field.name.into(), lower(&json[field.name], &field.ty)?)));
            Val::Record(fields.collect::<Option<_>>()?)
        }
        Type::Variant(variant) => {
            let (name, inner) = case()?;
            Val::Variant(name.clone(), payload(inner, variant.cases().find(|case| case.name == name)?.ty)?)
        }
        Type::Result(sides) => Val::Result(match case()? {
            (name, inner) if name == "ok" => Ok(payload(inner, sides.ok())?),
            (_, inner) => Err(payload(inner, sides.err())?),
        }),
        _ => return None,
    })
}

/// `value` as JSON. A number that JSON lacks, such as infinity, is `null`.
pub(super) fn lift(value: Val) -> Value {
    let case =
        |name: &str, payload: Option<Box<Val>>| payload.map_or(json!(name), |payload| json!({ name: lift(*payload) }));
    match value {
        Val::Bool(it) => it.into(),
        Val::U8(it) => it.into(),
        Val::U16(it) => it.into(),
        Val::U32(it) => it.into(),
        Val::U64(it) => it.into(),
        Val::S8(it) => it.into(),
        Val::S16(it) => it.into(),
        Val::S32(it) => it.into(),
        Val::S64(it) => it.into(),
        // Through its shortest spelling, so that 0.1 does not come out as 0.10000000149.
        Val::Float32(it) => it.to_string().parse::<f64>().ok().into(),
        Val::Float64(it) => it.into(),
        Val::Char(it) => it.to_string().into(),
        Val::String(text) | Val::Enum(text) => text.into(),
        Val::Flags(names) => names.into(),
        Val::List(items) | Val::Tuple(items) => items.into_iter().map(lift).collect(),
        Val::Record(fields) => fields.into_iter().map(|(name, field)| (name, lift(field))).collect(),
        Val::Option(Some(some)) => lift(*some),
        Val::Variant(name, payload) => case(&name, payload),
        Val::Result(Ok(payload)) => case("ok", payload),
        Val::Result(Err(payload)) => case("err", payload),
        _ => Value::Null,
    }
}
