//! What a connector sends in place of a large value that did not change, and so is not in the log.

use serde_json::Value as Json;

use crate::dimension::{Raw, Value};

const TEXT: &str = "__debezium_unavailable_value";
const AS_UUID: &str = "b68a35a7-17ad-35b3-af2a-ae46edb4545a";
const AS_BASE64: &str = "X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==";
const AS_HEX: &str = "5f5f646562657a69756d5f756e617661696c61626c655f76616c7565";
const AS_HSTORE: &str = r#"{"__debezium_unavailable_value":"__debezium_unavailable_value"}"#;

/// Whether this is the placeholder, in any of the forms that column types give it.
#[inline]
pub fn is_placeholder(field: Raw<'_>) -> bool {
    match field {
        Raw::Text(text) => text.len() >= TEXT.len() && is_spelled(text),
        Raw::Typed(Value::Bytes(bytes)) => bytes == TEXT.as_bytes(),
        Raw::Nested(json) if (TEXT.len()..256).contains(&json.len()) => is_nested(json),
        _ => false,
    }
}

fn is_spelled(text: &str) -> bool {
    [TEXT, AS_UUID, AS_BASE64, AS_HEX, AS_HSTORE].contains(&text)
}

/// An array of one, an array with a number for each byte, or a map.
fn is_nested(json: &str) -> bool {
    if !json.starts_with('[') && !json.contains(TEXT) {
        return false;
    }
    match serde_json::from_str(json) {
        Ok(Json::Array(items)) => match &items[..] {
            [Json::String(only)] => is_spelled(only),
            _ => items.iter().map(Json::as_f64).eq(TEXT.bytes().map(|byte| Some(byte.into()))),
        },
        Ok(Json::Object(members)) => members.len() == 1 && members.contains_key(TEXT),
        _ => false,
    }
}
