//! What the types that are generated from a tool's schemas stand on.
//!
//! These macros do the work of serde's derive, so that an agent needs no procedural macro for them.

use serde::{Serialize, Serializer};

use crate::ticket::to_json;

/// What an operation whose generated arguments are `A` takes, to give a `T`.
///
/// An `A` gives that operation's `Output`. Any other value that serde can write gives whatever type is asked for.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a request of this operation that gives `{T}`",
    note = "an operation's own `Args` give its `Output`, and any `Serialize` value gives the type that you ask for"
)]
pub trait Request<A, T> {
    /// The request as the host takes it.
    #[doc(hidden)]
    fn json(&self) -> String;
}

impl<R: Serialize, A, T> Request<A, T> for R {
    fn json(&self) -> String {
        to_json(self)
    }
}

/// `Serialize` under another name. `Args` has only this, which is how [`Request`] tells it from other values.
pub trait Write {
    /// As `Serialize::serialize`.
    fn write<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error>;
}

/// Lets serde write a [`Write`].
pub struct Written<'a, T>(pub &'a T);

impl<T: Write> Serialize for Written<'_, T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.write(serializer)
    }
}

/// Nothing implements this, so that naming a type of an operation with no schema explains itself.
#[diagnostic::on_unimplemented(
    message = "this operation has no `Args` or `Output`, because the config that `remit build` read has no schema for it",
    label = "generated from the operation's schemas",
    note = "build with the `--config` that binds the tool, or call it with `remit::json!`"
)]
pub trait Schema {
    /// Never known.
    type Type;
}

/// `json` with each whole number that is written like `2.0` or `1e3` as an integer, which JSON Schema says it is.
pub fn with_integers(json: &str) -> String {
    const EXACT: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;
    let (mut in_string, mut escaped) = (false, false);
    let pieces = json.split_inclusive(|c| {
        in_string ^= c == '"' && !escaped;
        escaped = c == '\\' && !escaped;
        !in_string && matches!(c, ',' | ':' | '[' | ']' | '}')
    });
    let mut text = String::new();
    for piece in pieces {
        let token = piece.trim_end_matches([',', ']', '}']);
        match token.trim().parse::<f64>() {
            Ok(number) if number.fract() == 0.0 && number.abs() < EXACT => {
                text += &(number as i64).to_string();
                text += &piece[token.len()..];
            }
            _ => text += piece,
        }
    }
    text
}

/// Reads and writes a struct as an object. The field after `..` takes the keys that no other has.
#[doc(hidden)]
#[macro_export]
macro_rules! __record {
    ($name:ident { $($field:ident $key:literal $presence:ident,)* $(..$extra:ident)? }) => {
        const _: () = {
            use $crate::__private::serde::{de as __de, ser as __ser};

            impl $crate::__private::Write for $name {
                #[allow(unused_mut)]
                fn write<__S: __ser::Serializer>(&self, serializer: __S) -> Result<__S::Ok, __S::Error> {
                    let mut map = serializer.serialize_map(None)?;
                    $(if $crate::__record!(@is_written $presence self.$field) {
                        __ser::SerializeMap::serialize_entry(&mut map, $key, &self.$field)?;
                    })*
                    $(for (key, value) in &self.$extra {
                        __ser::SerializeMap::serialize_entry(&mut map, key, value)?;
                    })?
                    __ser::SerializeMap::end(map)
                }
            }

            struct __Visitor;

            impl<'de> __de::Visitor<'de> for __Visitor {
                type Value = $name;

                fn expecting(&self, f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                    f.write_str("an object")
                }

                fn visit_map<__A: __de::MapAccess<'de>>(self, mut map: __A) -> Result<$name, __A::Error> {
                    $(let mut $field = None;)*
                    $(let mut $extra = ::std::collections::BTreeMap::new();)?
                    while let Some(key) = map.next_key::<String>()? {
                        match key.as_str() {
                            $($key => $field = Some(map.next_value()?),)*
                            _ => $crate::__record!(@other map key $($extra)?),
                        }
                    }
                    Ok($name { $($field: $crate::__record!(@read $presence $field $key),)* $($extra)? })
                }
            }

            impl<'de> __de::Deserialize<'de> for $name {
                fn deserialize<__D: __de::Deserializer<'de>>(deserializer: __D) -> Result<Self, __D::Error> {
                    deserializer.deserialize_map(__Visitor)
                }
            }
        };
    };
    (@is_written optional $value:expr) => { $value.is_some() };
    (@is_written $presence:ident $value:expr) => { true };
    (@read required $slot:ident $key:literal) => { $slot.ok_or_else(|| __de::Error::missing_field($key))? };
    (@read $presence:ident $slot:ident $key:literal) => { $slot.flatten() };
    (@other $map:ident $key:ident) => {{ $map.next_value::<__de::IgnoredAny>()?; }};
    (@other $map:ident $key:ident $extra:ident) => {{ $extra.insert($key, $map.next_value()?); }};
}

/// Gives `Serialize` to a [`Write`].
#[doc(hidden)]
#[macro_export]
macro_rules! __serialize {
    ($name:ident) => {
        impl $crate::__private::serde::Serialize for $name {
            fn serialize<__S: $crate::__private::serde::Serializer>(&self, to: __S) -> Result<__S::Ok, __S::Error> {
                $crate::__private::Write::write(self, to)
            }
        }
    };
}

/// Reads and writes an enum as text. Its variant `Other` takes any other text.
#[doc(hidden)]
#[macro_export]
macro_rules! __words {
    ($name:ident or $default:literal { $($variant:ident $word:literal,)* }) => {
        impl $name {
            /// The value as the tool spells it.
            pub fn as_str(&self) -> &str {
                match self {
                    $(Self::$variant => $word,)*
                    Self::Other(word) => word,
                }
            }
        }

        impl ::core::convert::From<&str> for $name {
            fn from(word: &str) -> Self {
                match word {
                    $($word => Self::$variant,)*
                    _ => Self::Other(word.into()),
                }
            }
        }

        impl ::core::default::Default for $name {
            fn default() -> Self {
                $default.into()
            }
        }

        impl ::core::fmt::Display for $name {
            fn fmt(&self, f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                f.pad(self.as_str())
            }
        }

        impl $crate::__private::serde::Serialize for $name {
            fn serialize<__S: $crate::__private::serde::Serializer>(&self, to: __S) -> Result<__S::Ok, __S::Error> {
                to.serialize_str(self.as_str())
            }
        }

        impl<'de> $crate::__private::serde::Deserialize<'de> for $name {
            fn deserialize<__D: $crate::__private::serde::Deserializer<'de>>(from: __D) -> Result<Self, __D::Error> {
                <String as $crate::__private::serde::Deserialize>::deserialize(from).map(|word| word.as_str().into())
            }
        }
    };
}

/// An operation beside its generated `Args` and `Output`. `$json` is what serde writes for `$args`.
#[doc(hidden)]
#[macro_export]
macro_rules! __typed_operation {
    ($($import:ident)::+, |$args:ident| $json:expr) => {
        $crate::__operation!($($import)::+, Args);

        impl $crate::Request<Args, Output> for Args {
            fn json(&self) -> String {
                let $args = self;
                $crate::__private::to_json(&$json)
            }
        }

        impl Args {
            /// These arguments as JSON, to log or to add to.
            pub fn to_value(&self) -> $crate::Value {
                $crate::Request::<Args, Output>::json(self).parse().expect("serde wrote it")
            }
        }
    };
}

/// An operation that has no schema.
#[doc(hidden)]
#[macro_export]
macro_rules! __untyped_operation {
    ($($import:ident)::+) => {
        $crate::__operation!($($import)::+);

        #[doc(hidden)]
        pub type Args = <() as $crate::__private::Schema>::Type;
        #[doc(hidden)]
        pub type Output = Args;
    };
}
