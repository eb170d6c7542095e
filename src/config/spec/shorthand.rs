//! Settings that can be written in more than one way.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;
use std::str::FromStr;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::value::MapAccessDeserializer;
use serde::de::{self, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

/// One value, or a list.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected one value or a list of them")]
#[schemars(inline)]
pub enum OneOrMany<T> {
    Many(Vec<T>),
    One(T),
}

/// A name, `true` for the usual name, or `false` to leave the thing out.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a name, true or false")]
#[schemars(inline)]
pub enum Flag {
    On(bool),
    Named(String),
}

/// A mapping, or one word that stands for one. Unlike an untagged enum it keeps the errors of the mapping.
#[derive(Clone, Debug)]
pub struct Short<T>(pub T);

/// A length of time, such as `90d`, `12h` or `-30m`.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(inline, with = "String")]
pub struct Interval {
    pub micros: i64,
}

impl<T> Deref for OneOrMany<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        match self {
            Self::One(one) => std::slice::from_ref(one),
            Self::Many(many) => many,
        }
    }
}

impl<T> Default for OneOrMany<T> {
    fn default() -> Self {
        Self::Many(Vec::new())
    }
}

impl Flag {
    pub fn name(&self, usual: &str) -> Option<String> {
        match self {
            Self::On(on) => on.then(|| usual.into()),
            // A variable expands to text.
            Self::Named(name) => name.parse().map_or_else(|_| Some(name.clone()), |on| Self::On(on).name(usual)),
        }
    }
}

impl<'de, T: Deserialize<'de> + FromStr<Err = String>> Deserialize<'de> for Short<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Either<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de> + FromStr<Err = String>> Visitor<'de> for Either<T> {
            type Value = T;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a word or a mapping")
            }

            fn visit_str<E: de::Error>(self, word: &str) -> Result<T, E> {
                word.parse().map_err(E::custom)
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<T, A::Error> {
                T::deserialize(MapAccessDeserializer::new(map))
            }
        }

        deserializer.deserialize_any(Either(PhantomData)).map(Self)
    }
}

impl<T: JsonSchema> JsonSchema for Short<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        format!("Short{}", T::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({"anyOf": [{"type": "string"}, generator.subschema_for::<T>()]})
    }
}

impl TryFrom<String> for Interval {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let fixed = |span: jiff::Span| span.to_duration(jiff::SpanRelativeTo::days_are_24_hours());
        let micros = text.parse().and_then(fixed).ok().and_then(|length| length.as_micros().try_into().ok());
        let wrong = || format!("`{text}` is not a length of time such as 90d, 12h or -30m (weeks at most)");
        micros.map(|micros| Self { micros }).ok_or_else(wrong)
    }
}
