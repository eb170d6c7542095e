//! From fields to cells. Whatever a column takes, it must take again from its own output, as the same value.

use dimstream::dimension::{Raw, Spelling, Type, Value};

use super::mutator::{JSON_WORDS, fuzz};
use super::*;

const DECIMALS: [Type; 3] = [
    Type::Decimal { precision: 38, scale: 0 },
    Type::Decimal { precision: 38, scale: 38 },
    Type::Decimal { precision: 9, scale: 2 },
];

/// Whether it fits any type that does not take all text.
pub fn convert(raw: Raw<'_>) -> bool {
    let local = Spelling {
        zone: Some(jiff::tz::TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap()),
        decimal_separator: Some(','),
        time_format: Some("DD/MM/YYYY HH24:MI".parse().unwrap()),
        truncate_times: true,
    };
    let counted = Spelling { time_format: Some("epoch_seconds".parse().unwrap()), ..Spelling::default() };
    let (arena, plain, mut fits) = (Bump::new(), Spelling::default(), false);
    for spelling in [&plain, &local, &counted] {
        raw.to_sequence(spelling, &arena);
        for of_type in Type::NAMED.map(|(_, named)| named).into_iter().chain(DECIMALS) {
            let Ok(cell) = raw.to_cell(of_type, spelling, &arena) else { continue };
            let text = cell.value(of_type).to_string();
            assert_eq!(Raw::Text(&text).to_cell(of_type, &plain, &arena), Ok(cell), "as the {of_type} {text}");
            fits |= !matches!(of_type, Type::String | Type::Json);
        }
    }
    fits
}

#[test]
fn from_text() {
    #[rustfmt::skip]
    let seeds = [
        "-12.50", "1.25E+3", "1.234,5", "99999999999999999999999999999999999999", "Yes", "NaN", "AP8=", "09:30:00.25+02:00",
        "2024-03-31T02:30:00.000001+01:00", "9999-12-31 23:59:59", "0001-01-01", "31/03/2024 02:30", "5 Mar 2024 9:30 PM",
        "0b9d3c1e-8a55-4c0e-9f6b-2f1f6f0a7c11",
    ];
    let words = format!("{JSON_WORDS} T Z + . 00 24 60 0000 9999 -009999 e2147483647 e-2147483648 infinity [UTC]");
    fuzz(&seeds, &words, |bytes| str::from_utf8(bytes).is_ok_and(|text| convert(Raw::Text(text))));
}

#[test]
fn from_json() {
    fuzz(&[r#"{"b":[1.50,-0,1e2,"\u00e9"],"a":{"a":null,"":true}}"#], JSON_WORDS, |bytes| {
        let json = serde_json::from_slice::<&serde_json::value::RawValue>(bytes).map(|json| json.get());
        json.inspect(|json| _ = convert(Raw::Nested(json))).is_ok()
    });
}

#[test]
fn from_typed_values() {
    let seeds = [0, -1, 1_709_631_000_000_000, i64::MAX.into(), i64::MIN.into(), i128::MAX, i128::MIN];
    fuzz(&seeds.map(i128::to_le_bytes), "", |bytes| {
        let Some(wide) = bytes.first_chunk().map(|bytes| i128::from_le_bytes(*bytes)) else { return false };
        let (long, int) = (wide as i64, wide as i32);
        let values = [
            Value::Long(long),
            Value::Date(int),
            Value::Time(long),
            Value::Float(f32::from_bits(int.cast_unsigned())),
            Value::Double(f64::from_bits(long.cast_unsigned())),
            Value::Decimal { unscaled: wide, scale: bytes[bytes.len() - 1] },
            Value::Bytes(bytes),
        ];
        let clocks = [1, 1_000_000].map(|unit| Raw::Clock { nanos: i128::from(long) * unit, zoned: unit == 1 });
        values.map(Raw::Typed).into_iter().chain(clocks).filter(|raw| convert(*raw)).count() > 0
    });
}
