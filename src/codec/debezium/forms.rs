//! How Kafka Connect and Debezium spell the values that JSON has no type for.

use std::borrow::Cow;
use std::fmt::Write;

use bumpalo::Bump;
use serde::Deserialize;
use serde_json::Value as Json;

use crate::codec::json::text_of;
use crate::dimension::calendar::{DAY, EARLIEST, LATEST, SECOND};
use crate::dimension::{Raw, Spelling, Type, Value, signed_from_bytes};

/// The PostgreSQL connector writes infinity as a number near the end of the range, whatever the unit.
pub const INFINITE: u64 = 9_223_372_036_825_200_000;
const INFINITE_DAYS: u64 = 2_000_000_000;
/// Connect's JSON converter reads an infinity only from a number that is too large for a double.
pub const INFINITY: &str = "1e999";
pub const MINUS_INFINITY: &str = "-1e999";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Bytes,
    /// The bytes of a number, least significant first.
    Bits,
    Decimal {
        scale: i32,
    },
    VariableDecimal,
    /// A float or a double.
    Float,
    Days,
    /// A time with no zone, in units this many nanoseconds long.
    Clock {
        unit: i64,
    },
    /// A time of day or, in MySQL, a duration, in such units.
    Time {
        unit: i64,
    },
    /// ISO 8601 with a `Z` that means nothing.
    Iso,
    /// An object with a member for the year, the month and so on.
    Structured,
}

#[derive(Deserialize)]
struct Scaled<'t> {
    scale: i32,
    #[serde(borrow)]
    value: Cow<'t, str>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Structured {
    year: Option<i32>,
    month: Option<u8>,
    day: Option<u8>,
    hour: Option<u8>,
    minute: Option<u8>,
    second: Option<u8>,
    nanos: Option<u32>,
    offset_seconds: Option<i32>,
    special_value: Option<String>,
}

impl Form {
    /// `name` is a logical type in Connect's schema.
    pub fn named(name: &str, scale: Option<i32>) -> Option<Self> {
        let packages = ["io.debezium.time.", "io.debezium.data.", "org.apache.kafka.connect.data."];
        Some(match packages.iter().find_map(|package| name.strip_prefix(package))? {
            "Bits" => Self::Bits,
            "Decimal" => Self::Decimal { scale: scale.unwrap_or(0) },
            "VariableScaleDecimal" => Self::VariableDecimal,
            "Date" => Self::Days,
            "Timestamp" => Self::Clock { unit: 1_000_000 },
            "MicroTimestamp" => Self::Clock { unit: 1000 },
            "NanoTimestamp" => Self::Clock { unit: 1 },
            "Time" => Self::Time { unit: 1_000_000 },
            "MicroTime" => Self::Time { unit: 1000 },
            "NanoTime" => Self::Time { unit: 1 },
            "IsoDate" | "IsoTime" | "IsoTimestamp" | "ZonedTime" => Self::Iso,
            name if name.starts_with("Structured") && name != "StructuredDuration" => Self::Structured,
            _ => return None,
        })
    }

    /// The value that a field in this form stands for. `of_type` is its column's.
    #[inline]
    pub fn read<'a>(self, field: Raw<'a>, of_type: Option<Type>, arena: &'a Bump) -> Option<Raw<'a>> {
        Some(match (self, field) {
            (Self::Bytes, Raw::Text(text)) => Raw::Typed(Value::Bytes(Raw::decode_base64(text, arena)?)),
            (Self::Bits, _) => match Self::Bytes.read(field, of_type, arena)? {
                Raw::Typed(Value::Bytes(bytes)) if of_type != Some(Type::Bytes) => bits(bytes)?,
                other => other,
            },
            (Self::Decimal { scale }, Raw::Text(text)) => decimal(Raw::decode_base64(text, arena)?, scale)?,
            (Self::VariableDecimal, Raw::Nested(json)) => {
                let scaled: Scaled<'_> = serde_json::from_str(json).ok()?;
                decimal(Raw::decode_base64(&scaled.value, arena)?, scaled.scale)?
            }
            (Self::Float, Raw::Number(INFINITY)) => Raw::Typed(Value::Double(f64::INFINITY)),
            (Self::Float, Raw::Number(MINUS_INFINITY)) => Raw::Typed(Value::Double(f64::NEG_INFINITY)),
            (Self::Days, Raw::Number(_) | Raw::Typed(Value::Int(_))) => match field.as_i64()? {
                days if days.unsigned_abs() < INFINITE_DAYS => Raw::Typed(Value::Date(days as i32)),
                infinite => Raw::Typed(Value::Date((infinity(infinite > 0) / DAY) as i32)),
            },
            (
                Self::Clock { unit } | Self::Time { unit },
                Raw::Number(_) | Raw::Typed(Value::Int(_) | Value::Long(_)),
            ) => {
                let count = field.as_i64()?;
                let nanos = i128::from(count) * i128::from(unit);
                match (self, of_type) {
                    _ if count.unsigned_abs() >= INFINITE => Raw::Typed(Value::Timestamp(infinity(count > 0))),
                    (Self::Time { .. }, Some(Type::String | Type::Json)) => Raw::Text(duration(nanos, arena)),
                    _ => Raw::Clock { nanos, zoned: false },
                }
            }
            (Self::Iso, Raw::Text(text)) if of_type != Some(Type::String) => iso(text),
            (Self::Structured, Raw::Nested(json)) => {
                let text = serde_json::from_str::<Structured>(json).ok()?.to_iso()?;
                iso(arena.alloc_str(&text))
            }
            _ => field,
        })
    }

    /// An array of values in this form, as plain JSON: decimals become numbers, and times text.
    pub fn read_array<'a>(self, field: Raw<'a>, arena: &'a Bump) -> Option<Raw<'a>> {
        let Raw::Nested(json) = field else { return Some(field) };
        let items: Vec<Json> = serde_json::from_str(json).ok()?;
        let plain = |item: &Json| {
            let spelled = arena.alloc_str(&text_of(item));
            let raw = match item {
                Json::String(_) => Raw::Text(spelled),
                Json::Number(_) => Raw::Number(spelled),
                Json::Object(_) => Raw::Nested(spelled),
                _ => return Some(spelled.to_owned()),
            };
            Some(match self.read(raw, Some(Type::Json), arena)? {
                Raw::Null => "null".to_owned(),
                Raw::Number(number) => number.to_owned(),
                Raw::Typed(number @ Value::Decimal { .. }) => number.to_string(),
                other => {
                    Json::from(other.to_value(Type::String, &Spelling::default(), arena).ok()?.to_string()).to_string()
                }
            })
        };
        let items = items.iter().map(plain).collect::<Option<Vec<_>>>()?;
        Some(Raw::Nested(arena.alloc_str(&format!("[{}]", items.join(",")))))
    }
}

impl Structured {
    fn to_iso(&self) -> Option<String> {
        let mut text = String::new();
        match self.special_value.as_deref() {
            Some("POSITIVE_INFINITY") => return Some("infinity".into()),
            Some("NEGATIVE_INFINITY") => return Some("-infinity".into()),
            _ => {}
        }
        if let Some(year) = self.year {
            write!(text, "{year:04}-{:02}-{:02}{}", self.month?, self.day?, self.hour.map_or("", |_| "T")).ok()?;
        }
        if let Some(hour) = self.hour {
            write!(text, "{hour:02}:{:02}:{:02}{}", self.minute?, self.second?, fraction(self.nanos?.into())).ok()?;
        }
        if let Some(offset) = self.offset_seconds {
            let (sign, seconds) = (if offset < 0 { '-' } else { '+' }, offset.unsigned_abs());
            write!(text, "{sign}{:02}:{:02}", seconds / 3600, seconds / 60 % 60).ok()?;
            text.extend((seconds % 60 != 0).then(|| format!(":{:02}", seconds % 60)));
        }
        (!text.is_empty()).then_some(text)
    }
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

fn bits<'a>(bytes: &[u8]) -> Option<Raw<'a>> {
    let unscaled = bytes.iter().try_rfold(0i128, |number, byte| Some(number.checked_mul(256)? | i128::from(*byte)))?;
    Some(Raw::Typed(Value::Decimal { unscaled, scale: 0 }))
}

fn infinity(is_positive: bool) -> i64 {
    if is_positive { LATEST } else { EARLIEST }
}

/// Text that the usual reading of times takes.
fn iso(text: &str) -> Raw<'_> {
    // Infinity is a year of seven digits or more.
    let is_far = text.get(1..8).is_some_and(|year| year.bytes().all(|digit| digit.is_ascii_digit()));
    match text.strip_suffix('Z').unwrap_or(text) {
        far if is_far && far.starts_with(['+', '-']) => Raw::Typed(Value::Timestamp(infinity(far.starts_with('+')))),
        "24:00:00" | "24:00:00+00:00" => Raw::Typed(Value::Time(DAY)),
        zero if zero.starts_with("0000-00-00") => Raw::Null,
        plain => Raw::Text(plain),
    }
}

/// As the databases write it, such as `24:00:00` or `-838:59:59`.
fn duration(nanos: i128, arena: &Bump) -> &str {
    let (sign, second) = (if nanos < 0 { "-" } else { "" }, SECOND as u128 * 1000);
    let (seconds, rest) = (nanos.unsigned_abs() / second, fraction(nanos.unsigned_abs() % second));
    arena.alloc_str(&format!("{sign}{:02}:{:02}:{:02}{rest}", seconds / 3600, seconds / 60 % 60, seconds % 60))
}

fn fraction(nanos: u128) -> String {
    format!(".{nanos:09}").trim_end_matches('0').trim_end_matches('.').into()
}
