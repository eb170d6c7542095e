//! The column type for a field: as a schema declares it, or as its values suggest.

use bumpalo::Bump;
use serde_json::Value as Json;

use crate::dimension::{Raw, Spelling, Type};
use crate::registry::{Leaf, Member, Node, WriterSchema};

/// Text with more decimal places than this is taken for a measurement.
const MOST_EXACT_PLACES: usize = 6;
const ANY_SCALE: Type = Type::Decimal { precision: Type::MAX_PRECISION, scale: 10 };

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Declared {
    pub of_type: Type,
    pub caveat: Option<Caveat>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Caveat {
    Nanoseconds,
    /// The schema leaves a decimal's scale open, or allows more digits than a column has.
    Digits,
}

impl From<Type> for Declared {
    fn from(of_type: Type) -> Self {
        Self { of_type, caveat: None }
    }
}

/// `field` is one of the `fields` of a Connect schema.
pub fn declared_by_connect(field: &Json) -> Declared {
    let parameter = |name: &str| field["parameters"][name].as_str()?.parse().ok();
    match field["name"].as_str() {
        Some("org.apache.kafka.connect.data.Decimal") => {
            return decimal(
                parameter("connect.decimal.precision").unwrap_or(u16::MAX),
                parameter("scale").unwrap_or(0),
            );
        }
        Some(name) if let Some(declared) = by_connect_name(name) => return declared,
        _ => {}
    }
    Declared::from(match field["type"].as_str().unwrap_or_default() {
        "int8" | "int16" | "int32" => Type::Int,
        "int64" => Type::Long,
        "array" | "map" | "struct" => Type::Json,
        same => same.parse().unwrap_or(Type::String),
    })
}

pub fn declared_by_avro(schema: &WriterSchema, member: &Member) -> Declared {
    let by_name = member.connect_name.as_deref().and_then(by_connect_name);
    by_name.unwrap_or_else(|| of_node(schema, member.node))
}

fn of_node(schema: &WriterSchema, node: usize) -> Declared {
    let leaf = match &schema.nodes[node] {
        Node::Leaf(leaf) => *leaf,
        Node::Enum(_) => Leaf::String,
        Node::Record(_) | Node::Array(_) | Node::Map(_) => return Type::Json.into(),
        Node::Union(branches) => {
            let branches = branches.iter().filter(|branch| schema.nodes[**branch] != Node::Leaf(Leaf::Null));
            let join = |a: Declared, b: Declared| Declared { of_type: holding_both(a.of_type, b.of_type), ..a };
            return branches.map(|branch| of_node(schema, *branch)).reduce(join).unwrap_or(Type::String.into());
        }
    };
    Declared::from(match leaf {
        Leaf::Decimal { precision, scale, .. } => return decimal(precision, scale),
        Leaf::BigDecimal | Leaf::VariableDecimal => {
            return Declared { of_type: ANY_SCALE, caveat: Some(Caveat::Digits) };
        }
        Leaf::Timestamp { unit: 1, .. } => return nanoseconds(Type::Timestamp),
        Leaf::Timestamp { .. } => Type::Timestamp,
        Leaf::Null | Leaf::String | Leaf::Duration => Type::String,
        Leaf::Boolean => Type::Boolean,
        Leaf::Int => Type::Int,
        Leaf::Long => Type::Long,
        Leaf::Float => Type::Float,
        Leaf::Double => Type::Double,
        Leaf::Bytes { .. } => Type::Bytes,
        Leaf::UuidText | Leaf::UuidBytes { .. } => Type::Uuid,
        Leaf::Date => Type::Date,
        Leaf::Time { .. } => Type::Time,
    })
}

fn by_connect_name(name: &str) -> Option<Declared> {
    let name = Some(name).filter(|name| name.starts_with("io.debezium.") || name.starts_with("org.apache.kafka."))?;
    Some(Declared::from(match name.rsplit('.').next()? {
        "VariableScaleDecimal" => return Some(Declared { of_type: ANY_SCALE, caveat: Some(Caveat::Digits) }),
        "NanoTime" => return Some(nanoseconds(Type::Time)),
        "NanoTimestamp" => return Some(nanoseconds(Type::Timestamp)),
        "Date" | "IsoDate" => Type::Date,
        "Time" | "MicroTime" | "ZonedTime" | "IsoTime" => Type::Time,
        "Timestamp" | "MicroTimestamp" | "ZonedTimestamp" | "IsoTimestamp" => Type::Timestamp,
        "Uuid" => Type::Uuid,
        "Json" => Type::Json,
        _ => return None,
    }))
}

fn nanoseconds(of_type: Type) -> Declared {
    Declared { of_type, caveat: Some(Caveat::Nanoseconds) }
}

fn decimal(precision: u16, scale: u16) -> Declared {
    let most = u16::from(Type::MAX_PRECISION);
    let caveat = (precision > most).then_some(Caveat::Digits);
    let scale = if precision > most { scale.min(most / 2) } else { scale.min(most) };
    Declared {
        of_type: Type::Decimal { precision: precision.clamp(scale.max(1), most) as u8, scale: scale as u8 },
        caveat,
    }
}

/// `None` for a value that says nothing of its type.
pub fn suggested_by_json(value: &Json) -> Option<Type> {
    Some(match value {
        Json::Null => return None,
        Json::Bool(_) => Type::Boolean,
        Json::Number(number) if number.is_i64() => Type::Long,
        Json::Number(number) if number.is_u64() => exact(0),
        Json::Number(_) => Type::Double,
        Json::String(text) => suggested_by_text(text),
        Json::Array(_) | Json::Object(_) => Type::Json,
    })
}

/// A cell is a number only if it would come back as it was written, so `007` and `+49` stay text.
pub fn suggested_by_cell(cell: &str) -> Type {
    let (whole, fraction) = cell.split_once('.').unwrap_or((cell, "0"));
    let digits = whole.strip_prefix('-').unwrap_or(whole);
    let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    match is_digits(digits) && is_digits(fraction) && digits.len() <= 18 && (digits == "0" || !digits.starts_with('0'))
    {
        true if whole == cell => Type::Long,
        true if fraction.len() <= MOST_EXACT_PLACES => exact(fraction.len() as u8),
        true => Type::Double,
        false if ["true", "false"].iter().any(|word| word.eq_ignore_ascii_case(cell)) => Type::Boolean,
        false => suggested_by_text(cell),
    }
}

fn suggested_by_text(text: &str) -> Type {
    let candidates: &[Type] = match text.len() {
        36 if !text.contains(':') => &[Type::Uuid],
        8..=40 if text.contains(':') => &[Type::Timestamp, Type::Time],
        8..=20 if text.contains(['-', '/', '.', ' ']) => &[Type::Date],
        _ => &[],
    };
    let fits = |of_type: &Type| Raw::Text(text).to_value(*of_type, &Spelling::default(), &Bump::new()).is_ok();
    candidates.iter().copied().find(fits).unwrap_or(Type::String)
}

/// The narrowest type that takes the values of both.
pub fn holding_both(a: Type, b: Type) -> Type {
    let is_number =
        |of_type| matches!(of_type, Type::Int | Type::Long | Type::Float | Type::Double | Type::Decimal { .. });
    match (a, b) {
        (Type::Decimal { scale: a, .. }, Type::Decimal { scale: b, .. }) => exact(a.max(b)),
        _ if a.widens_to(b) => b,
        _ if b.widens_to(a) => a,
        (Type::Json, _) | (_, Type::Json) => Type::Json,
        _ if is_number(a) && is_number(b) => Type::Double,
        _ => Type::String,
    }
}

fn exact(scale: u8) -> Type {
    Type::Decimal { precision: Type::MAX_PRECISION, scale }
}
