//! From a field as a record has it to a cell of a column's type, losing nothing.

use bumpalo::Bump;

use super::calendar::{DAY, EARLIEST, LATEST};
use super::canonical_json::canonical;
use super::number::{Exact, OUT_OF_RANGE};
use super::spelling::Written;
use super::{Cell, Sequence, Spelling, Type, Value};

/// A field's value before it meets a column.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Raw<'a> {
    Absent,
    /// The connector left the value out because it did not change.
    Unavailable,
    Null,
    Boolean(bool),
    /// A number in JSON's spelling.
    Number(&'a str),
    Text(&'a str),
    /// A JSON object or array.
    Nested(&'a str),
    /// A value whose type the record's schema gives.
    Typed(Value<'a>),
    /// Nanoseconds since 1970, in UTC if `zoned` and otherwise on a clock whose zone the source declares.
    Clock {
        nanos: i128,
        zoned: bool,
    },
}

/// Why a conversion fails. It never quotes the value.
type Cause = &'static str;

const OTHER_KIND: Cause = "it is another kind of value";

impl<'a> Raw<'a> {
    #[inline(always)]
    pub fn to_cell(self, of_type: Type, spelling: &Spelling, arena: &'a Bump) -> Result<Cell<'a>, String> {
        match (self, of_type) {
            (Self::Text(text), Type::String) => Ok(Cell::Value(text.as_bytes())),
            (Self::Absent | Self::Unavailable, _) => Ok(Cell::Absent),
            (Self::Null | Self::Typed(Value::Null), _) => Ok(Cell::Null),
            _ => match self.to_value(of_type, spelling, arena) {
                Ok(value) => Ok(Cell::of(value, arena)),
                Err(cause) => Err(format!("{} cannot be read as {of_type}: {cause}", self.kind())),
            },
        }
    }

    /// Numbers and times order by value, also when they are written as text; other text by its bytes.
    pub fn to_sequence(self, spelling: &Spelling, arena: &'a Bump) -> Option<Sequence<'a>> {
        let number = || self.exact(spelling, arena).ok()?.at_scale(6).ok();
        let time = || Some(spelling.instant_of(self.written(spelling).ok()?).into());
        match (number().or_else(time), self) {
            (Some(millionths), _) => Some(Sequence::Number(millionths)),
            (None, Self::Text(text)) => Some(Sequence::Text(text.as_bytes())),
            (None, Self::Typed(Value::Bytes(bytes))) => Some(Sequence::Text(bytes)),
            _ => None,
        }
    }

    pub fn is_missing(self) -> bool {
        matches!(self, Self::Absent | Self::Unavailable)
    }

    pub fn as_i64(self) -> Option<i64> {
        match self {
            Self::Number(text) | Self::Text(text) => text.parse().ok(),
            Self::Typed(Value::Long(number)) => Some(number),
            Self::Typed(Value::Int(number)) => Some(number.into()),
            _ => None,
        }
    }

    #[inline]
    pub fn to_value(self, of_type: Type, spelling: &Spelling, arena: &'a Bump) -> Result<Value<'a>, Cause> {
        let exact = || self.exact(spelling, arena);
        Ok(match (of_type, self) {
            (Type::Boolean, Self::Boolean(flag)) => Value::Boolean(flag),
            (Type::Long, Self::Typed(value @ Value::Long(_)))
            | (Type::Int, Self::Typed(value @ Value::Int(_)))
            | (Type::Float, Self::Typed(value @ Value::Float(_)))
            | (Type::Uuid, Self::Typed(value @ Value::Uuid(_))) => value,
            (Type::Boolean, _) => Value::Boolean(boolean(self.text(arena)?)?),
            (Type::String, _) => Value::Text(self.text(arena)?.as_bytes()),
            (Type::Int, _) => Value::Int(exact()?.to_whole()?),
            (Type::Long, _) => Value::Long(exact()?.to_whole()?),
            (Type::Decimal { precision, scale }, _) => {
                Value::Decimal { unscaled: exact()?.to_decimal(precision, scale)?, scale }
            }
            (Type::Float, _) => Value::Float(float(self.double(spelling, arena)?)?),
            (Type::Double, _) => Value::Double(self.double(spelling, arena)?),
            (Type::Date, _) => match self.written(spelling)?.clock {
                clock if clock % DAY == 0 || clock == LATEST => Value::Date((clock / DAY) as i32),
                _ => return Err("it would lose its time of day"),
            },
            (Type::Timestamp, _) => Value::Timestamp(spelling.instant_of(self.written(spelling)?)),
            (Type::Time, _) => {
                let micros = match self {
                    Self::Typed(Value::Time(micros)) => micros,
                    Self::Clock { nanos, .. } => spelling.micros_of(nanos)?,
                    _ => spelling.read_time_of_day(self.text(arena)?)?,
                };
                // Databases allow 24:00:00 for the end of the day, which the formats that we write do not.
                Value::Time((0..=DAY).contains(&micros).then_some(micros.min(DAY - 1)).ok_or(OUT_OF_RANGE)?)
            }
            (Type::Uuid, Self::Typed(Value::Bytes(bytes))) => Value::Uuid(bytes.try_into().map_err(|_| OTHER_KIND)?),
            (Type::Uuid, _) => {
                let parsed = uuid::Uuid::try_parse(self.text(arena)?.trim());
                Value::Uuid(parsed.map_err(|_| "it is not 32 hexadecimal digits")?.into_bytes())
            }
            (Type::Bytes, Self::Typed(Value::Bytes(bytes))) => Value::Bytes(bytes),
            (Type::Bytes, Self::Text(text)) => {
                Value::Bytes(Self::decode_base64(text, arena).ok_or("it is not base64")?)
            }
            (Type::Bytes, _) => return Err(OTHER_KIND),
            (Type::Json, _) => Value::Json(arena.alloc_slice_copy(&self.json(arena)?)),
        })
    }

    #[inline]
    pub fn decode_base64(text: &str, arena: &'a Bump) -> Option<&'a [u8]> {
        let room = arena.alloc_slice_fill_copy(text.len(), 0u8);
        let decoded = base64_simd::STANDARD.decode(text.as_bytes(), base64_simd::Out::from_slice(room));
        decoded.ok().map(|bytes| &*bytes)
    }

    fn kind(self) -> &'static str {
        match self {
            Self::Boolean(_) => "a boolean",
            Self::Number(_) => "a number",
            Self::Text(_) => "text",
            Self::Nested(_) => "an object or array",
            _ => "the value",
        }
    }

    #[inline]
    fn text(self, arena: &'a Bump) -> Result<&'a str, Cause> {
        match self {
            Self::Text(text) | Self::Number(text) => Ok(text),
            Self::Boolean(flag) => Ok(if flag { "true" } else { "false" }),
            Self::Typed(Value::Text(bytes) | Value::Json(bytes) | Value::Bytes(bytes)) => {
                str::from_utf8(bytes).map_err(|_| "it is not UTF-8")
            }
            Self::Typed(value) => Ok(arena.alloc_str(&value.to_string())),
            Self::Clock { nanos, .. } => {
                Self::Typed(Value::Timestamp(Spelling::default().micros_of(nanos)?)).text(arena)
            }
            _ => Err(OTHER_KIND),
        }
    }

    #[inline]
    fn exact(self, spelling: &Spelling, arena: &'a Bump) -> Result<Exact, Cause> {
        let whole = |number: i64| Some(Exact { digits: number.into(), scale: 0 });
        let exact = match self {
            Self::Number(text) => Exact::parse(text),
            Self::Text(text) => Exact::parse(&spelling.plain_number(text)),
            Self::Typed(Value::Long(number)) => whole(number),
            Self::Typed(Value::Int(number)) => whole(number.into()),
            Self::Typed(Value::Decimal { unscaled, scale }) => Some(Exact { digits: unscaled, scale: scale.into() }),
            Self::Typed(Value::Float(_) | Value::Double(_) | Value::Text(_)) => Exact::parse(self.text(arena)?),
            _ => return Err(OTHER_KIND),
        };
        exact.ok_or(NO_NUMBER)
    }

    fn double(self, spelling: &Spelling, arena: &'a Bump) -> Result<f64, Cause> {
        let text = match self {
            Self::Typed(Value::Double(number)) => return Ok(number),
            Self::Text(text) => spelling.plain_number(text),
            _ => self.text(arena)?.into(),
        };
        let number: f64 = text.parse().map_err(|_| NO_NUMBER)?;
        let mantissa = text.split(['e', 'E']).next().unwrap_or_default();
        let has_size = mantissa.contains(|digit| ('1'..='9').contains(&digit));
        if has_size && (number == 0.0 || number.is_infinite()) {
            return Err(OUT_OF_RANGE);
        }
        // A fraction is a measurement, which rounds; a whole number must come back as it went in.
        let prints_as =
            |whole| Exact::parse(zmij::Buffer::new().format(number)).map(Exact::to_whole) == Some(Ok(whole));
        match text.parse::<i128>() {
            Ok(whole) if number as i128 != whole && !prints_as(whole) => Err(LOSES_DIGITS),
            _ => Ok(number),
        }
    }

    #[inline]
    fn written(self, spelling: &Spelling) -> Result<Written, Cause> {
        let on_clock =
            |nanos: i128, zoned: bool| Ok(Written { clock: spelling.micros_of(nanos)?, offset: zoned.then_some(0) });
        match self {
            Self::Text(text) => spelling.read_time(text, false),
            Self::Number(text) => spelling.read_time(text, true),
            Self::Typed(value @ (Value::Int(_) | Value::Long(_))) => spelling.read_time(&value.to_string(), true),
            Self::Typed(Value::Date(days)) => match i64::from(days).checked_mul(DAY) {
                Some(clock @ EARLIEST..=LATEST) => Ok(Written { clock, offset: None }),
                _ => Err(OUT_OF_RANGE),
            },
            Self::Typed(Value::Timestamp(micros)) => on_clock(i128::from(micros) * 1000, true),
            Self::Clock { nanos, zoned } => on_clock(nanos, zoned),
            _ => Err(OTHER_KIND),
        }
    }

    /// Text that holds JSON, as CSV and Debezium have it, is that JSON. Other text is a JSON string.
    fn json(self, arena: &'a Bump) -> Result<Vec<u8>, Cause> {
        let text = if let Self::Nested(text) = self { text } else { self.text(arena)? };
        canonical(text).or_else(|cause| match text.trim_start().starts_with(['{', '[']) {
            true => Err(cause),
            false => serde_json::to_vec(text).map_err(|_| cause),
        })
    }
}

const NO_NUMBER: Cause = "it is not a plain number of up to 38 digits; for one such as 1.234,5 or 1,234.5, declare \
                          the source's `decimal_separator`";
const LOSES_DIGITS: Cause = "it would lose digits";

fn boolean(text: &str) -> Result<bool, Cause> {
    let text = text.trim();
    let among = |words: [&str; 5]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
    match Exact::parse(text).map(Exact::to_whole::<u8>) {
        Some(Ok(number @ ..=1)) => Ok(number == 1),
        _ if among(["true", "t", "yes", "y", "on"]) => Ok(true),
        _ if among(["false", "f", "no", "n", "off"]) => Ok(false),
        _ => Err("it is none of true, false, yes, no, 1 and 0"),
    }
}

/// Takes a double that is a float, or that a float's shortest digits spell.
fn float(double: f64) -> Result<f32, Cause> {
    let float = double as f32;
    let spelled = || zmij::Buffer::new().format(float).parse() == Ok(double);
    if double.is_nan() || f64::from(float) == double || spelled() { Ok(float) } else { Err(LOSES_DIGITS) }
}
