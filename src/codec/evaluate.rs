//! Runs a filter or a derived column's expression on one record.
//!
//! CEL fails on null where SQL gives null. Users come from SQL, so a failure with a null operand counts as null.

use std::sync::Arc;

use cel::{Context, ExecutionError, Value as Cel};
use chrono::DateTime;

use super::Mapper;
use crate::config::{Expression, Operand};
use crate::dimension::calendar::DAY;
use crate::dimension::{Cell, Code, Column, Fault, Raw, Type, Value};

/// CEL computes in doubles, which hold this many decimal digits for certain.
const SOUND_DIGITS: u8 = 15;

struct Evaluated {
    result: Result<Cel, ExecutionError>,
    nulls: usize,
    absent: usize,
}

/// An absent field is null here, since JSON writers often leave nulls out.
pub fn passes(filter: &Expression, mapper: &Mapper<'_>, row: &[Cell<'_>], fields: &[Raw<'_>]) -> Result<bool, Fault> {
    let evaluated = evaluate(filter, mapper, row, fields);
    match evaluated.result {
        Ok(Cel::Bool(passes)) => Ok(passes),
        Ok(Cel::Null) => Ok(false),
        Ok(_) => Err(Code::Expression.because("the `filter` gives something other than true or false")),
        Err(_) if evaluated.nulls > 0 => Ok(false),
        Err(error) => Err(Code::Expression.because(format_args!("the `filter` failed: {}", describe(&error)))),
    }
}

/// A record that has none of the operands leaves the column as it is.
pub fn derive<'a>(
    expression: &Expression,
    column: &Column,
    mapper: &Mapper<'a>,
    row: &[Cell<'_>],
    fields: &[Raw<'_>],
) -> Result<Raw<'a>, Fault> {
    let Evaluated { result, nulls, absent } = evaluate(expression, mapper, row, fields);
    let fault = |cause: &str| Code::Expression.in_column(&column.name, cause);
    let arena = mapper.arena;
    Ok(match result {
        _ if absent > 0 && absent == expression.variables.len() => Raw::Absent,
        Err(_) if absent > 0 => return Err(fault("the record has only some of the fields that its expression needs")),
        Err(_) if nulls > 0 => Raw::Null,
        Err(error) => return Err(fault(&format!("its expression failed: {}", describe(&error)))),
        Ok(Cel::Null) => Raw::Null,
        Ok(Cel::Bool(flag)) => Raw::Boolean(flag),
        Ok(Cel::Int(number)) => Raw::Typed(Value::Long(number)),
        Ok(Cel::UInt(number)) => Raw::Typed(Value::Decimal { unscaled: number.into(), scale: 0 }),
        Ok(Cel::Float(number)) => match column.of_type {
            Type::Decimal { scale, .. } => {
                let digits = rounded(number, scale).filter(|_| !reads_long_decimal(expression, mapper, row));
                let too_long = || fault("its expression needs more than the 15 digits that CEL computes with");
                Raw::Number(arena.alloc_str(&digits.ok_or_else(too_long)?))
            }
            Type::Float => Raw::Typed(Value::Float(number as f32)),
            _ => Raw::Typed(Value::Double(number)),
        },
        Ok(Cel::String(text)) => Raw::Text(arena.alloc_str(&text)),
        Ok(Cel::Bytes(bytes)) => Raw::Typed(Value::Bytes(arena.alloc_slice_copy(&bytes))),
        Ok(Cel::Timestamp(time)) => Raw::Typed(Value::Timestamp(time.timestamp_micros())),
        Ok(other) => {
            let json = to_json(&other).ok_or_else(|| fault("its expression gives a value that no column holds"))?;
            Raw::Nested(arena.alloc_str(&json.to_string()))
        }
    })
}

/// Rounds half away from zero, as SQL does, and drops the digits of a double that are only noise.
fn rounded(number: f64, scale: u8) -> Option<String> {
    let whole_digits = if number == 0.0 { 0.0 } else { number.abs().log10().floor() + 1.0 };
    let sound_places = f64::from(SOUND_DIGITS) - whole_digits;
    if sound_places > scale.into() {
        // The double that 2.675 stands for is a little less.
        return Some(format!("{:.*}", scale.into(), number * (1.0 + 4.0 * f64::EPSILON)));
    }
    (sound_places >= 0.0).then(|| format!("{number:.*}", sound_places as usize))
}

fn reads_long_decimal(expression: &Expression, mapper: &Mapper<'_>, row: &[Cell<'_>]) -> bool {
    expression.variables.iter().any(|(_, operand)| {
        let Operand::Column(column) = *operand else { return false };
        let value = row[column].value(mapper.rules.columns[column].of_type);
        matches!(value, Value::Decimal { unscaled, .. }
            if itoa::Buffer::new().format(unscaled.unsigned_abs()).trim_end_matches('0').len() > SOUND_DIGITS.into())
    })
}

fn evaluate(expression: &Expression, mapper: &Mapper<'_>, row: &[Cell<'_>], fields: &[Raw<'_>]) -> Evaluated {
    let mut context = Context::with_env(Expression::environment());
    let (mut nulls, mut absent) = (0, 0);
    for (name, operand) in &expression.variables {
        let raw = match *operand {
            Operand::Column(column) if row[column] == Cell::Absent => Raw::Absent,
            Operand::Column(column) => Raw::Typed(row[column].value(mapper.rules.columns[column].of_type)),
            Operand::Field(field) => fields[field],
        };
        let value = to_cel(raw);
        absent += usize::from(raw.is_missing());
        nulls += usize::from(matches!(value, Cel::Null));
        context.add_variable_from_value(name, value);
    }
    Evaluated { result: expression.program.execute(&context), nulls, absent }
}

fn to_cel(raw: Raw<'_>) -> Cel {
    let instant =
        |micros: i64| DateTime::from_timestamp_micros(micros).map_or(Cel::Null, |time| Cel::Timestamp(time.into()));
    let json = |text: &[u8]| serde_json::from_slice(text).map_or(Cel::Null, from_json);
    match raw {
        Raw::Absent | Raw::Unavailable | Raw::Null | Raw::Typed(Value::Null) => Cel::Null,
        Raw::Boolean(flag) | Raw::Typed(Value::Boolean(flag)) => Cel::Bool(flag),
        Raw::Text(text) => text.into(),
        Raw::Number(text) | Raw::Nested(text) => json(text.as_bytes()),
        Raw::Clock { nanos, .. } => instant((nanos / 1000) as i64),
        Raw::Typed(Value::Json(text)) => json(text),
        Raw::Typed(Value::Int(number)) => Cel::Int(number.into()),
        Raw::Typed(Value::Long(number)) => Cel::Int(number),
        Raw::Typed(Value::Double(number)) => Cel::Float(number),
        Raw::Typed(value @ (Value::Float(_) | Value::Decimal { .. })) => {
            value.to_string().parse().map_or(Cel::Null, Cel::Float)
        }
        Raw::Typed(Value::Date(days)) => instant(i64::from(days).saturating_mul(DAY)),
        Raw::Typed(Value::Timestamp(micros)) => instant(micros),
        Raw::Typed(Value::Bytes(bytes)) => Cel::Bytes(Arc::new(bytes.into())),
        Raw::Typed(Value::Text(text)) => String::from_utf8_lossy(text).into_owned().into(),
        Raw::Typed(value @ (Value::Time(_) | Value::Uuid(_))) => value.to_string().into(),
    }
}

/// Whole numbers become `int`, as in a column, where serde would make the positive ones `uint`.
fn from_json(json: serde_json::Value) -> Cel {
    use serde_json::Value as Json;
    match json {
        Json::Null => Cel::Null,
        Json::Bool(flag) => Cel::Bool(flag),
        Json::Number(number) => number.as_i64().map(Cel::Int).or(number.as_f64().map(Cel::Float)).unwrap_or(Cel::Null),
        Json::String(text) => text.into(),
        Json::Array(items) => Cel::List(Arc::new(items.into_iter().map(from_json).collect())),
        Json::Object(members) => {
            let members = members.into_iter().map(|(name, value)| (name, from_json(value)));
            members.collect::<std::collections::HashMap<_, _>>().into()
        }
    }
}

fn to_json(value: &Cel) -> Option<serde_json::Value> {
    Some(match value {
        Cel::Null => serde_json::Value::Null,
        Cel::Bool(flag) => (*flag).into(),
        Cel::Int(number) => (*number).into(),
        Cel::UInt(number) => (*number).into(),
        Cel::Float(number) => (*number).into(),
        Cel::String(text) => text.as_str().into(),
        Cel::List(items) => items.iter().map(to_json).collect::<Option<_>>()?,
        Cel::Map(members) => {
            members.map.iter().map(|(name, value)| Some((name.to_string(), to_json(value)?))).collect::<Option<_>>()?
        }
        _ => return None,
    })
}

/// CEL's own messages quote values, which must stay out of logs, so only the kind of error is given.
fn describe(error: &ExecutionError) -> String {
    let debug = format!("{error:?}");
    let kind = debug.chars().take_while(char::is_ascii_alphabetic);
    let words = kind.flat_map(|letter| letter.is_uppercase().then_some(' ').into_iter().chain(letter.to_lowercase()));
    format!("{}; check the types of its operands", words.collect::<String>().trim_start())
}
