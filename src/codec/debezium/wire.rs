//! How Kafka Connect and Debezium spell the values that JSON has no type for.

use bumpalo::Bump;
use serde::Deserialize;

use crate::config::spec::{Decimals, SourceSpec};
use crate::config::{Wanted, WantedFields};
use crate::dimension::calendar::{DAY, EARLIEST, LATEST};
use crate::dimension::{Code, Fault, Raw, Type, Value, signed_from_bytes};

const PLACEHOLDER: &str = "__debezium_unavailable_value";
const PLACEHOLDER_UUID: &str = "b68a35a7-17ad-35b3-af2a-ae46edb4545a";
/// The PostgreSQL connector writes infinity as a number near the end of the range, whatever the unit.
const INFINITE: u64 = 9_223_372_036_825_200_000;

/// What a schema says of one field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wire {
    /// There is no schema, so the column's type must say what it can.
    Unknown,
    Plain,
    Bytes,
    Decimal {
        scale: i32,
    },
    VariableDecimal,
    Days,
    /// A time of day or a time with no zone, in units this many nanoseconds long.
    Clock {
        unit: i64,
    },
}

/// Gives fields the types that their wire forms stand for.
#[derive(Debug)]
pub struct Interpreter {
    /// As declared, or as the values so far have shown.
    decimals: Option<Decimals>,
    declared: bool,
}

impl Wire {
    /// `name` is the field's logical type in Connect's schema.
    pub fn of(name: Option<&str>, is_bytes: bool, scale: Option<i32>) -> Self {
        let logical = name.and_then(|name| {
            ["io.debezium.time.", "io.debezium.data.", "org.apache.kafka.connect.data."]
                .iter()
                .find_map(|package| name.strip_prefix(package))
        });
        match logical {
            Some("Decimal") => Self::Decimal { scale: scale.unwrap_or(0) },
            Some("VariableScaleDecimal") => Self::VariableDecimal,
            Some("Date") => Self::Days,
            Some("Time" | "Timestamp") => Self::Clock { unit: 1_000_000 },
            Some("MicroTime" | "MicroTimestamp") => Self::Clock { unit: 1000 },
            Some("NanoTime" | "NanoTimestamp") => Self::Clock { unit: 1 },
            _ if is_bytes => Self::Bytes,
            _ => Self::Plain,
        }
    }
}

impl Interpreter {
    pub fn new(source: &SourceSpec) -> Self {
        Self { decimals: source.decimals, declared: source.decimals.is_some() }
    }

    #[inline]
    pub fn interpret<'a>(
        &mut self,
        fields: &mut [Raw<'a>],
        wires: Option<&[Wire]>,
        wanted: &WantedFields,
        arena: &'a Bump,
    ) -> Result<(), Fault> {
        for (index, (field, wanted)) in fields.iter_mut().zip(&wanted.fields).enumerate() {
            if is_placeholder(*field) {
                *field = Raw::Unavailable;
                continue;
            }
            let wire = match wires.map_or(Wire::Unknown, |wires| wires[index]) {
                Wire::Unknown => self.infer(*field, wanted)?,
                known => known,
            };
            if wire != Wire::Plain {
                let unreadable =
                    || Code::WrongType.in_column(&wanted.name, "the value is not in Debezium's form for it");
                *field = typed(*field, wire, arena).ok_or_else(unreadable)?;
            }
        }
        Ok(())
    }

    #[inline]
    fn infer(&mut self, field: Raw<'_>, wanted: &Wanted) -> Result<Wire, Fault> {
        Ok(match (wanted.of_type, field) {
            (Some(Type::Date), Raw::Number(_)) if !wanted.has_time_format => Wire::Days,
            (Some(Type::Decimal { .. } | Type::Int | Type::Long | Type::Double), Raw::Nested(_)) => {
                Wire::VariableDecimal
            }
            (Some(Type::Decimal { scale, .. }), Raw::Text(text)) => match self.decimals_of(text) {
                Some(Decimals::Precise) => Wire::Decimal { scale: scale.into() },
                Some(Decimals::String) => Wire::Plain,
                None => {
                    let cause = "the value reads both as digits and as base64; set `decimals` on the source to the \
                                 connector's decimal.handling.mode";
                    return Err(Code::WrongType.in_column(&wanted.name, cause));
                }
            },
            _ => Wire::Plain,
        })
    }

    /// `1234` is valid in both modes, so it takes the mode of the last value that was valid in only one.
    #[inline]
    fn decimals_of(&mut self, text: &str) -> Option<Decimals> {
        if !self.declared {
            let could_be_base64 = text.len().is_multiple_of(4) && !text.contains(['.', '-']);
            let could_be_digits = || text.bytes().all(|byte| byte.is_ascii_digit());
            if !could_be_base64 {
                self.decimals = Some(Decimals::String);
            } else if !could_be_digits() {
                self.decimals = Some(Decimals::Precise);
            }
        }
        self.decimals
    }
}

#[inline]
fn typed<'a>(field: Raw<'a>, wire: Wire, arena: &'a Bump) -> Option<Raw<'a>> {
    #[derive(Deserialize)]
    struct Scaled<'t> {
        scale: i32,
        #[serde(borrow)]
        value: std::borrow::Cow<'t, str>,
    }

    Some(match (wire, field) {
        (Wire::Bytes, Raw::Text(text)) => Raw::Typed(Value::Bytes(Raw::decode_base64(text, arena)?)),
        (Wire::Decimal { scale }, Raw::Text(text)) => decimal(Raw::decode_base64(text, arena)?, scale)?,
        (Wire::VariableDecimal, Raw::Nested(json)) => {
            let scaled: Scaled<'_> = serde_json::from_str(json).ok()?;
            decimal(Raw::decode_base64(&scaled.value, arena)?, scaled.scale)?
        }
        (Wire::Days, Raw::Number(_) | Raw::Typed(Value::Int(_))) => {
            // Infinite dates lie far outside the calendar.
            Raw::Typed(Value::Date(field.as_i64()?.clamp(EARLIEST / DAY, LATEST / DAY) as i32))
        }
        (Wire::Clock { unit }, Raw::Number(_) | Raw::Typed(Value::Int(_) | Value::Long(_))) => match field.as_i64()? {
            count if count.unsigned_abs() < INFINITE => {
                Raw::Clock { nanos: i128::from(count) * i128::from(unit), zoned: false }
            }
            infinite => Raw::Typed(Value::Timestamp(if infinite > 0 { LATEST } else { EARLIEST })),
        },
        _ => field,
    })
}

/// A decimal from its digits in big-endian two's complement.
#[inline]
pub fn decimal<'a>(mut digits: &[u8], scale: i32) -> Option<Raw<'a>> {
    while let [0, 0..128, ..] | [255, 128..=255, ..] = digits {
        digits = &digits[1..];
    }
    let unscaled = (1..=16).contains(&digits.len()).then(|| signed_from_bytes(digits))?;
    let unscaled = unscaled.checked_mul(10i128.checked_pow(scale.min(0).unsigned_abs())?)?;
    Some(Raw::Typed(Value::Decimal { unscaled, scale: scale.max(0).try_into().ok()? }))
}

/// Whether this stands for an unchanged large value, in any of the forms that column types give it.
#[inline]
fn is_placeholder(field: Raw<'_>) -> bool {
    match field {
        Raw::Text(text) => text.len() >= PLACEHOLDER.len() && is_placeholder_text(text),
        Raw::Typed(Value::Bytes(bytes)) => bytes == PLACEHOLDER.as_bytes(),
        Raw::Nested(json) if json.len() < 256 => match serde_json::from_str(json) {
            Ok(serde_json::Value::Array(items)) => match &items[..] {
                [serde_json::Value::String(only)] => is_placeholder_text(only),
                _ => items.iter().map(serde_json::Value::as_f64).eq(PLACEHOLDER.bytes().map(|byte| Some(byte.into()))),
            },
            Ok(serde_json::Value::Object(members)) => members.len() == 1 && members.contains_key(PLACEHOLDER),
            _ => false,
        },
        _ => false,
    }
}

fn is_placeholder_text(text: &str) -> bool {
    const AS_BASE64: &str = "X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==";
    const AS_HSTORE: &str = r#"{"__debezium_unavailable_value":"__debezium_unavailable_value"}"#;
    [PLACEHOLDER, PLACEHOLDER_UUID, AS_BASE64, AS_HSTORE].contains(&text)
}
