//! Steps through Avro's binary encoding, borrowing what it can. No length is believed before its bytes are seen.

use bumpalo::Bump;

use crate::codec::debezium::decimal;
use crate::dimension::{Code, Fault, MAX_DEPTH, Raw, Value};
use crate::registry::Leaf;
use crate::state::bytes::Reader;

/// Nulls and empty records take no bytes, so the size of a record does not bound the work of reading it.
const MOST_NESTED_VALUES: u64 = 1 << 20;
/// Names are not in the data, so a nested value can be far larger as JSON.
pub const MOST_JSON_BYTES: usize = 8 << 20;

#[derive(Clone, Copy, Debug)]
pub struct Cursor<'a> {
    bytes: Reader<'a>,
    pub arena: &'a Bump,
    values_left: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flaw {
    EndsEarly,
    RunsOn,
    /// A number that the schema does not allow at its place.
    BadNumber,
    NotUtf8,
    WideDecimal,
    TooDeep,
    TooManyValues,
    TooMuchJson,
}

pub type Read<T> = Result<T, Flaw>;

impl<'a> Cursor<'a> {
    #[inline]
    pub fn new(bytes: &'a [u8], arena: &'a Bump) -> Self {
        Self { bytes: Reader(bytes), arena, values_left: MOST_NESTED_VALUES }
    }

    #[inline]
    pub fn rest(&self) -> &'a [u8] {
        self.bytes.0
    }

    #[inline]
    pub fn long(&mut self) -> Read<i64> {
        self.bytes.signed().ok_or(Flaw::EndsEarly)
    }

    /// The branch of a union or the symbol of an enum.
    #[inline]
    pub fn choose<'c, T>(&mut self, choices: &'c [T]) -> Read<&'c T> {
        usize::try_from(self.long()?).ok().and_then(|index| choices.get(index)).ok_or(Flaw::BadNumber)
    }

    #[inline]
    pub fn text(&mut self) -> Read<&'a str> {
        simdutf8::basic::from_utf8(self.sized(None)?).map_err(|_| Flaw::NotUtf8)
    }

    /// Counts values against the record's allowance, before any of them is read.
    pub fn spend(&mut self, values: u64) -> Read<()> {
        self.values_left = self.values_left.checked_sub(values).ok_or(Flaw::TooManyValues)?;
        Ok(())
    }

    /// Calls `item` at each item of an array or entry of a map.
    pub fn each_item(&mut self, mut item: impl FnMut(&mut Self) -> Read<()>) -> Read<()> {
        loop {
            let count = self.long()?;
            match count {
                0 => return Ok(()),
                // A negative count is followed by the block's size in bytes.
                ..0 => self.long().map(drop)?,
                _ => {}
            }
            self.spend(count.unsigned_abs())?;
            (0..count.unsigned_abs()).try_for_each(|_| item(self))?;
        }
    }

    #[inline]
    pub fn read(&mut self, leaf: Leaf) -> Read<Raw<'a>> {
        Ok(match leaf {
            Leaf::Null => Raw::Null,
            Leaf::Boolean => match self.array()? {
                [flag @ ..=1] => Raw::Boolean(flag == 1),
                _ => return Err(Flaw::BadNumber),
            },
            Leaf::Int => Raw::Typed(Value::Int(self.int()?)),
            Leaf::Long => Raw::Typed(Value::Long(self.long()?)),
            Leaf::Float => Raw::Typed(Value::Float(f32::from_le_bytes(self.array()?))),
            Leaf::Double => Raw::Typed(Value::Double(f64::from_le_bytes(self.array()?))),
            Leaf::String | Leaf::UuidText => Raw::Text(self.text()?),
            Leaf::Bytes { size } => Raw::Typed(Value::Bytes(self.sized(size)?)),
            Leaf::Decimal { size, scale, .. } => decimal(self.sized(size)?, scale.into()).ok_or(Flaw::WideDecimal)?,
            Leaf::BigDecimal => {
                let mut inner = Self::new(self.sized(None)?, self.arena);
                decimal(inner.sized(None)?, inner.int()?).ok_or(Flaw::WideDecimal)?
            }
            Leaf::VariableDecimal => {
                let scale = self.int()?;
                decimal(self.sized(None)?, scale).ok_or(Flaw::WideDecimal)?
            }
            Leaf::UuidBytes { size } => {
                Raw::Typed(Value::Uuid(self.sized(size)?.try_into().map_err(|_| Flaw::BadNumber)?))
            }
            Leaf::Date => Raw::Typed(Value::Date(self.int()?)),
            Leaf::Time { unit } => Raw::Typed(Value::Time(self.long()?.saturating_mul((unit / 1000).into()))),
            Leaf::Timestamp { unit, zoned } => Raw::Clock { nanos: i128::from(self.long()?) * i128::from(unit), zoned },
            Leaf::Duration => {
                let mut part = || self.array().map(u32::from_le_bytes);
                let (months, days, millis) = (part()?, part()?, part()?);
                let (seconds, millis) = (millis / 1000, millis % 1000);
                Raw::Text(
                    bumpalo::format!(in self.arena, "P{}M{}DT{}.{:03}S", months, days, seconds, millis).into_bump_str(),
                )
            }
        })
    }

    /// A value that nothing wants is not judged, beyond having an end.
    #[inline]
    pub fn skip(&mut self, leaf: Leaf) -> Read<()> {
        let size = match leaf {
            Leaf::Int | Leaf::Long | Leaf::Date | Leaf::Time { .. } | Leaf::Timestamp { .. } => {
                return self.long().map(drop);
            }
            Leaf::String | Leaf::UuidText | Leaf::BigDecimal => None,
            Leaf::VariableDecimal => self.long().map(|_| None)?,
            Leaf::Bytes { size } | Leaf::Decimal { size, .. } | Leaf::UuidBytes { size } => size,
            Leaf::Null => Some(0),
            Leaf::Boolean => Some(1),
            Leaf::Float => Some(4),
            Leaf::Double => Some(8),
            Leaf::Duration => Some(12),
        };
        self.sized(size).map(drop)
    }

    #[inline]
    fn int(&mut self) -> Read<i32> {
        self.long()?.try_into().map_err(|_| Flaw::BadNumber)
    }

    #[inline]
    fn sized(&mut self, size: Option<u32>) -> Read<&'a [u8]> {
        let length = match size {
            Some(size) => size.into(),
            None => self.long()?.try_into().map_err(|_| Flaw::BadNumber)?,
        };
        self.bytes.take(length).ok_or(Flaw::EndsEarly)
    }

    #[inline]
    fn array<const N: usize>(&mut self) -> Read<[u8; N]> {
        self.bytes.take(N as u64).and_then(|bytes| bytes.try_into().ok()).ok_or(Flaw::EndsEarly)
    }
}

impl From<Flaw> for Fault {
    #[cold]
    fn from(flaw: Flaw) -> Self {
        let misfit = |how: &str| Code::Malformed.because(format_args!("the Avro data does not fit its schema: {how}"));
        match flaw {
            Flaw::EndsEarly => misfit("it ends too early"),
            Flaw::RunsOn => misfit("bytes are left over"),
            Flaw::BadNumber => misfit("a length, a choice or a number is out of range"),
            Flaw::NotUtf8 => misfit("a string is not UTF-8"),
            Flaw::WideDecimal => Code::WrongType.because("a decimal has no digits, or more than 38"),
            Flaw::TooDeep => Code::TooDeep.because(format_args!("the Avro data is nested more than {MAX_DEPTH} deep")),
            Flaw::TooManyValues => {
                Code::TooLarge.because(format_args!("the record has more than {MOST_NESTED_VALUES} nested values"))
            }
            Flaw::TooMuchJson => {
                Code::TooLarge.because(format_args!("a nested value has more than {MOST_JSON_BYTES} bytes as JSON"))
            }
        }
    }
}
