//! The formats of PostgreSQL's COPY: binary to write, and text to read, since every type has that.

use bumpalo::Bump;
use bumpalo::collections::Vec as ArenaVec;

use super::{Column, raw_of};
use crate::dimension::calendar::DAY;
use crate::dimension::{Raw, Type, Value};
use crate::warehouse::PackedRow;

pub const OPENING: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";
pub const CLOSING: [u8; 2] = [0xff; 2];

/// 2000-01-01, from which PostgreSQL counts.
const EPOCH_DAYS: i32 = 10_957;
const JSONB_VERSION: u8 = 1;
const BLANK_PADDED: &str = r#""pg_catalog"."bpchar""#;

#[inline]
pub fn write_row(row: PackedRow<'_>, types: &[Type], out: &mut Vec<u8>) {
    out.extend_from_slice(&(types.len() as i16).to_be_bytes());
    for value in row.values(types) {
        let start = out.len() + 4;
        out.extend_from_slice(&(-1i32).to_be_bytes());
        match value {
            Value::Null => continue,
            Value::Text(bytes) | Value::Bytes(bytes) => out.extend_from_slice(bytes),
            Value::Json(bytes) => {
                out.push(JSONB_VERSION);
                out.extend_from_slice(bytes);
            }
            Value::Boolean(flag) => out.push(flag.into()),
            Value::Int(number) => out.extend_from_slice(&number.to_be_bytes()),
            Value::Long(number) | Value::Time(number) => out.extend_from_slice(&number.to_be_bytes()),
            Value::Float(number) => out.extend_from_slice(&number.to_be_bytes()),
            Value::Double(number) => out.extend_from_slice(&number.to_be_bytes()),
            Value::Decimal { unscaled, scale } => write_numeric(unscaled, scale, out),
            Value::Date(days) => out.extend_from_slice(&(days - EPOCH_DAYS).to_be_bytes()),
            Value::Timestamp(micros) => out.extend_from_slice(&(micros - i64::from(EPOCH_DAYS) * DAY).to_be_bytes()),
            Value::Uuid(bytes) => out.extend_from_slice(&bytes),
        }
        let length = (out.len() - start) as i32;
        out[start - 4..start].copy_from_slice(&length.to_be_bytes());
    }
}

/// Digits in base 10,000 that meet at the point, after their count, the first one's power, the sign and the scale.
fn write_numeric(unscaled: i128, scale: u8, out: &mut Vec<u8>) {
    let fraction_digits = scale.div_ceil(4);
    let padding = 10u128.pow((fraction_digits * 4 - scale).into());
    let (mut rest, mut divisor, mut factor) = (unscaled.unsigned_abs(), 10_000 / padding, padding);
    let (mut digits, mut count) = ([0u16; 11], 0);
    while rest > 0 {
        digits[count] = (rest % divisor * factor) as u16;
        (rest, divisor, factor, count) = (rest / divisor, 10_000, 1, count + 1);
    }
    let power = count as i16 - 1 - i16::from(fraction_digits);
    let header = [count as u16, power as u16, if unscaled < 0 { 0x4000 } else { 0 }, scale.into()];
    out.extend(header.iter().chain(digits[..count].iter().rev()).flat_map(|word| word.to_be_bytes()));
}

pub fn read_row<'a>(line: &[u8], columns: &[Column], arena: &'a Bump) -> &'a [Raw<'a>] {
    let mut fields = line.split(|byte| *byte == b'\t');
    arena.alloc_slice_fill_iter(columns.iter().map(|column| match fields.next() {
        None | Some(b"\\N") => Raw::Null,
        Some(field) if column.of_type == Type::Bytes => {
            let digit = |byte: u8| char::from(byte).to_digit(16).unwrap_or_default() as u8;
            let (pairs, _) = field.strip_prefix(b"\\\\x").unwrap_or_default().as_chunks();
            let bytes = pairs.iter().map(|[high, low]| digit(*high) << 4 | digit(*low));
            Raw::Typed(Value::Bytes(arena.alloc_slice_fill_iter(bytes)))
        }
        Some(field) if column.cast.as_deref() == Some(BLANK_PADDED) => {
            raw_of(unescape(field.trim_ascii_end(), arena), column.of_type)
        }
        Some(field) => raw_of(unescape(field, arena), column.of_type),
    }))
}

fn unescape<'a>(field: &[u8], arena: &'a Bump) -> &'a [u8] {
    let (mut plain, mut bytes) = (ArenaVec::with_capacity_in(field.len(), arena), field.iter().copied());
    while let Some(byte) = bytes.next() {
        plain.push(match (byte == b'\\').then(|| bytes.next()).flatten() {
            None => byte,
            Some(b'b') => 8,
            Some(b't') => b'\t',
            Some(b'n') => b'\n',
            Some(b'v') => 11,
            Some(b'f') => 12,
            Some(b'r') => b'\r',
            Some(other) => other,
        });
    }
    plain.into_bump_slice()
}
