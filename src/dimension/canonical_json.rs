//! One spelling for each JSON value, so that `json` columns compare by value.

use std::collections::BTreeMap;

use serde_json::value::RawValue;

use super::number::Exact;
use super::{Type, Value};

/// How deep objects and arrays may nest in any record.
pub const MAX_DEPTH: usize = 64;

const NOT_JSON: &str = "it is not valid JSON";

/// Sorts keys, drops white space, and respells strings and numbers. No number passes through a float.
pub fn canonical(text: &str) -> Result<Vec<u8>, &'static str> {
    let mut out = Vec::with_capacity(text.len());
    write(serde_json::from_str(text).map_err(|_| NOT_JSON)?, MAX_DEPTH, &mut out)?;
    Ok(out)
}

fn write(json: &RawValue, depth_left: usize, out: &mut Vec<u8>) -> Result<(), &'static str> {
    let text = json.get();
    let deeper = || depth_left.checked_sub(1).ok_or("it is nested more than 64 deep");
    match text.as_bytes().first() {
        Some(b'{') => {
            let members: BTreeMap<String, &RawValue> = serde_json::from_str(text).map_err(|_| NOT_JSON)?;
            out.push(b'{');
            for (index, (name, value)) in members.iter().enumerate() {
                out.extend((index > 0).then_some(b','));
                serde_json::to_writer(&mut *out, name).map_err(|_| NOT_JSON)?;
                out.push(b':');
                write(value, deeper()?, out)?;
            }
            out.push(b'}');
        }
        Some(b'[') => {
            let items: Vec<&RawValue> = serde_json::from_str(text).map_err(|_| NOT_JSON)?;
            out.push(b'[');
            for (index, item) in items.iter().enumerate() {
                out.extend((index > 0).then_some(b','));
                write(item, deeper()?, out)?;
            }
            out.push(b']');
        }
        Some(b'"') => {
            let string: String = serde_json::from_str(text).map_err(|_| NOT_JSON)?;
            serde_json::to_writer(out, &string).map_err(|_| NOT_JSON)?;
        }
        _ => {
            let shortest =
                |number: Exact| (0..=Type::MAX_PRECISION).find_map(|scale| Some((number.at_scale(scale).ok()?, scale)));
            match Exact::parse(text).and_then(shortest) {
                Some((unscaled, scale)) => Value::Decimal { unscaled, scale }.write_text(out),
                None => out.extend_from_slice(text.as_bytes()),
            }
        }
    }
    Ok(())
}
