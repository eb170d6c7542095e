//! A value in its stored form. Equal values have equal bytes, so most comparisons need no type.
//!
//! A type shares its form with every type that it widens to, so widening a column rewrites nothing:
//!
//! | Types | Bytes |
//! |---|---|
//! | `int`, `long`, `decimal`, `boolean`, `time` | A whole number: the shortest big-endian two's complement. |
//! | `decimal` with a fraction | 0, the scale, then the digits as a whole number, less trailing zeros. |
//! | `date`, `timestamp` at midnight | Days, as a whole number. |
//! | Any other `timestamp` | 0, 1, then microseconds as a whole number. |
//! | `float`, `double` | The double, big-endian. A float is the double that its shortest digits spell. |
//! | `string`, `json`, `bytes`, `uuid` | The bytes themselves. JSON has sorted keys and no white space. |
//!
//! A shortest whole number never starts with 0 and a byte under 128, so the forms cannot be confused.

use bumpalo::Bump;

use super::calendar::DAY;
use super::{Type, Value};

#[derive(Clone, Copy, Debug, Eq)]
pub enum Cell<'a> {
    /// In a change: the field was not there. In a stored row: the column is newer than the row.
    Absent,
    Null,
    Value(&'a [u8]),
}

/// One cell for each column of the dimension's rules.
pub type Row<'a> = &'a [Cell<'a>];

impl<'a> Cell<'a> {
    pub const TRUE: Self = Self::Value(&[1]);
    pub const FALSE: Self = Self::Value(&[]);

    #[inline(always)]
    pub fn of(value: Value<'a>, arena: &'a Bump) -> Self {
        Self::Value(match value {
            Value::Null => return Self::Null,
            Value::Boolean(flag) => return if flag { Self::TRUE } else { Self::FALSE },
            Value::Text(bytes) | Value::Json(bytes) | Value::Bytes(bytes) => bytes,
            Value::Uuid(bytes) => arena.alloc(bytes),
            Value::Int(number) | Value::Date(number) => exact(number.into(), 0, arena),
            Value::Long(number) | Value::Time(number) => exact(number.into(), 0, arena),
            Value::Timestamp(micros) if micros % DAY == 0 => exact((micros / DAY).into(), 0, arena),
            Value::Timestamp(micros) => exact(micros.into(), 1, arena),
            Value::Decimal { mut unscaled, mut scale } => {
                // Testing for an even number first spares half the values a 128-bit division.
                while scale > 0 && unscaled & 1 == 0 && unscaled % 10 == 0 {
                    (unscaled, scale) = (unscaled / 10, scale - 1);
                }
                exact(unscaled, scale, arena)
            }
            Value::Float(number) => {
                let widened = zmij::Buffer::new().format(number).parse().unwrap_or(f64::NAN);
                double(widened, arena)
            }
            Value::Double(number) => double(number, arena),
        })
    }

    #[inline(always)]
    pub fn value(self, of_type: Type) -> Value<'a> {
        let Self::Value(bytes) = self else { return Value::Null };
        let double = || f64::from_be_bytes(bytes.try_into().unwrap_or_default());
        let whole = || signed_from_bytes(bytes) as i64;
        match (of_type, bytes) {
            (Type::String, _) => Value::Text(bytes),
            (Type::Json, _) => Value::Json(bytes),
            (Type::Bytes, _) => Value::Bytes(bytes),
            (Type::Uuid, _) => Value::Uuid(bytes.try_into().unwrap_or_default()),
            (Type::Boolean, _) => Value::Boolean(!bytes.is_empty()),
            (Type::Int, _) => Value::Int(whole() as i32),
            (Type::Long, _) => Value::Long(whole()),
            (Type::Float, _) => Value::Float(double() as f32),
            (Type::Double, _) => Value::Double(double()),
            (Type::Date, _) => Value::Date(whole() as i32),
            (Type::Time, _) => Value::Time(whole()),
            (Type::Timestamp, [0, 1, micros @ ..]) => Value::Timestamp(signed_from_bytes(micros) as i64),
            (Type::Timestamp, _) => Value::Timestamp(whole().saturating_mul(DAY)),
            (Type::Decimal { scale, .. }, _) => {
                let (stored_scale, digits) = match bytes {
                    [0, stored_scale @ 1..128, digits @ ..] => (*stored_scale, digits),
                    _ => (0, bytes),
                };
                let factor = 10i128.pow(scale.saturating_sub(stored_scale).into());
                Value::Decimal { unscaled: signed_from_bytes(digits).wrapping_mul(factor), scale }
            }
        }
    }

    /// The cell as a reader of the dimension sees it.
    pub fn or_null(self) -> Self {
        if self == Self::Absent { Self::Null } else { self }
    }
}

impl PartialEq for Cell<'_> {
    /// The fold carries an unchanged cell over from row to row, so its address usually settles the matter.
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Value(a), Self::Value(b)) => a.len() == b.len() && (a.as_ptr() == b.as_ptr() || same_bytes(a, b)),
            _ => std::mem::discriminant(self) == std::mem::discriminant(other),
        }
    }
}

/// For slices of one length. Most are too short to be worth a call, and glibc's is very slow on an empty one.
#[inline]
fn same_bytes(a: &[u8], b: &[u8]) -> bool {
    fn same_ends<const N: usize>(a: &[u8], b: &[u8]) -> bool {
        (a.first_chunk::<N>() == b.first_chunk()) & (a.last_chunk::<N>() == b.last_chunk())
    }
    match a.len() {
        0 => true,
        1..4 => same_ends::<1>(a, b) & (a[a.len() / 2] == b[a.len() / 2]),
        4..8 => same_ends::<4>(a, b),
        8..16 => same_ends::<8>(a, b),
        16..=32 => same_ends::<16>(a, b),
        _ => a == b,
    }
}

/// `number` in big-endian two's complement, and where its shortest form starts. Zero is no bytes.
#[inline]
pub fn signed_bytes(number: i128) -> ([u8; 16], usize) {
    let spare_bits = (if number < 0 { number.leading_ones() } else { number.leading_zeros() }) - 1;
    (number.to_be_bytes(), if number == 0 { 16 } else { spare_bits as usize / 8 })
}

/// Reads big-endian two's complement of up to 16 bytes.
#[inline]
pub fn signed_from_bytes(bytes: &[u8]) -> i128 {
    let sign = bytes.first().map_or(0, |first| i128::from(*first as i8 >> 7));
    bytes.iter().fold(sign, |number, byte| number << 8 | i128::from(*byte))
}

fn double(number: f64, arena: &Bump) -> &[u8] {
    // Adding zero turns -0 into 0.
    arena.alloc(if number.is_nan() { f64::NAN } else { number + 0.0 }.to_be_bytes())
}

#[inline]
fn exact(number: i128, tag: u8, arena: &Bump) -> &[u8] {
    let (digits, start) = signed_bytes(number);
    let bytes = arena.alloc([0; 18]);
    bytes[2..].copy_from_slice(&digits);
    if tag == 0 {
        return &bytes[start + 2..];
    }
    (bytes[start], bytes[start + 1]) = (0, tag);
    &bytes[start..]
}

#[cfg(test)]
mod tests {
    use super::Cell;

    #[test]
    fn a_difference_in_any_byte_of_any_length_counts() {
        for length in 0..40 {
            let bytes = vec![7; length];
            assert_eq!(Cell::Value(&bytes), Cell::Value(&bytes.clone()));
            assert_ne!(Cell::Value(&bytes), Cell::Value(&vec![7; length + 1]));
            for place in 0..length {
                let mut other = bytes.clone();
                other[place] = 8;
                assert_ne!(Cell::Value(&bytes), Cell::Value(&other));
            }
        }
    }
}
