//! Column types, and typed values with their one spelling as text.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::calendar;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Type {
    String,
    Boolean,
    Int,
    Long,
    Float,
    Double,
    Decimal { precision: u8, scale: u8 },
    Date,
    Time,
    Timestamp,
    Uuid,
    Bytes,
    Json,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value<'a> {
    Null,
    /// UTF-8.
    Text(&'a [u8]),
    Boolean(bool),
    Int(i32),
    Long(i64),
    Float(f32),
    Double(f64),
    Decimal {
        unscaled: i128,
        scale: u8,
    },
    /// Days since 1970.
    Date(i32),
    /// Microseconds since midnight.
    Time(i64),
    /// Microseconds since 1970, in UTC.
    Timestamp(i64),
    Uuid([u8; 16]),
    Bytes(&'a [u8]),
    /// JSON text with sorted keys and no white space.
    Json(&'a [u8]),
}

impl Type {
    pub const MAX_PRECISION: u8 = 38;
    pub const NAMED: [(&str, Self); 12] = [
        ("string", Self::String),
        ("boolean", Self::Boolean),
        ("int", Self::Int),
        ("long", Self::Long),
        ("float", Self::Float),
        ("double", Self::Double),
        ("date", Self::Date),
        ("time", Self::Time),
        ("timestamp", Self::Timestamp),
        ("uuid", Self::Uuid),
        ("bytes", Self::Bytes),
        ("json", Self::Json),
    ];

    /// Whether every stored value of this type is the same value of `wider`.
    pub fn widens_to(self, wider: Self) -> bool {
        let digits = |exact: Self| match exact {
            Self::Int => Some((10, 0)),
            Self::Long => Some((19, 0)),
            Self::Decimal { precision, scale } => Some((precision - scale, scale)),
            _ => None,
        };
        match (self, wider) {
            (Self::Int, Self::Long) | (Self::Float, Self::Double) | (Self::Date, Self::Timestamp) => true,
            (_, Self::Decimal { precision, scale }) => {
                digits(self).is_some_and(|(whole, fraction)| whole <= precision - scale && fraction <= scale)
            }
            _ => self == wider,
        }
    }
}

impl FromStr for Type {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        if let Some((_, named)) = Self::NAMED.iter().find(|(known, _)| *known == name) {
            return Ok(*named);
        }
        let Some(arguments) = name.strip_prefix("decimal") else {
            let names = Self::NAMED.map(|(known, _)| known).join(", ");
            return Err(format!("`{name}` is not a type; the types are {names} and decimal(p,s)"));
        };
        let numbers = || {
            let (precision, scale) = arguments.strip_prefix('(')?.strip_suffix(')')?.split_once(',')?;
            Some((precision.trim().parse().ok()?, scale.trim().parse().ok()?))
        };
        match numbers() {
            Some((precision @ 1..=Self::MAX_PRECISION, scale)) if scale <= precision => {
                Ok(Self::Decimal { precision, scale })
            }
            _ => Err(format!(
                "`{name}` is not a type; write decimal(p,s) with p from 1 to 38 and s at most p, in quotes inside {{ }}"
            )),
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Decimal { precision, scale } => write!(f, "decimal({precision},{scale})"),
            _ => f.write_str(Self::NAMED.iter().find(|(_, named)| named == self).map_or("", |(name, _)| name)),
        }
    }
}

impl TryFrom<String> for Type {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        name.parse()
    }
}

impl From<Type> for String {
    fn from(of_type: Type) -> Self {
        of_type.to_string()
    }
}

impl Value<'_> {
    /// Appends the value as text: exact decimals, RFC 3339 times, base64 bytes, and nothing for null.
    #[inline(always)]
    pub fn write_text(&self, out: &mut Vec<u8>) {
        match *self {
            Self::Null => {}
            Self::Text(bytes) | Self::Json(bytes) => out.extend_from_slice(bytes),
            Self::Boolean(true) => out.extend_from_slice(b"true"),
            Self::Boolean(false) => out.extend_from_slice(b"false"),
            Self::Int(number) => out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes()),
            Self::Long(number) => out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes()),

            Self::Float(f32::INFINITY) | Self::Double(f64::INFINITY) => out.extend_from_slice(b"Infinity"),
            Self::Float(f32::NEG_INFINITY) | Self::Double(f64::NEG_INFINITY) => out.extend_from_slice(b"-Infinity"),
            Self::Float(number) => out.extend_from_slice(zmij::Buffer::new().format(number).as_bytes()),
            Self::Double(number) => out.extend_from_slice(zmij::Buffer::new().format(number).as_bytes()),
            Self::Decimal { unscaled, scale } => write_decimal(unscaled, scale.into(), out),
            Self::Date(days) => calendar::write_date(days.into(), out),
            Self::Time(micros) => calendar::write_time(micros, out),
            Self::Timestamp(micros) => calendar::write_instant(micros, out),
            Self::Uuid(bytes) => {
                out.extend(uuid::Uuid::from_bytes(bytes).hyphenated().encode_lower(&mut [0; 36]).as_bytes());
            }
            Self::Bytes(bytes) => base64_simd::STANDARD.encode_append(bytes, out),
        }
    }
}

impl fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = Vec::new();
        self.write_text(&mut text);
        f.pad(&String::from_utf8_lossy(&text))
    }
}

fn write_decimal(unscaled: i128, scale: usize, out: &mut Vec<u8>) {
    let mut buffer = itoa::Buffer::new();
    let size = unscaled.unsigned_abs();
    let digits = match u64::try_from(size) {
        Ok(small) => buffer.format(small).as_bytes(),
        Err(_) => buffer.format(size).as_bytes(),
    };
    let (whole, fraction) = digits.split_at(digits.len().saturating_sub(scale));
    if unscaled < 0 {
        out.push(b'-');
    }
    out.extend_from_slice(if whole.is_empty() { b"0" } else { whole });
    if scale > 0 {
        out.push(b'.');
        out.resize(out.len() + scale - fraction.len(), b'0');
        out.extend_from_slice(fraction);
    }
}
