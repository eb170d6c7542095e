//! Values as `serde_json` holds them, for reports and other work that is not done for each record.

use serde_json::Value as Json;

use super::write_value;
use crate::dimension::Value;

/// As an event has it.
pub fn json_of(value: Value<'_>) -> Json {
    let mut text = Vec::new();
    write_value(value, &mut text);
    serde_json::from_slice(&text).unwrap_or_default()
}

/// A string without its quotes, and anything else as JSON.
pub fn text_of(json: &Json) -> String {
    json.as_str().map_or_else(|| json.to_string(), str::to_owned)
}
