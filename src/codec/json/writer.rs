//! Writes versions as JSON objects.

use crate::dimension::{Event, EventKind, Table, Value, Version};

/// Holds every name already quoted, with the punctuation around it.
#[derive(Debug)]
pub struct JsonWriter {
    key_opening: Vec<u8>,
    /// One for each kind of event.
    event_openings: [Vec<u8>; EventKind::ALL.len()],
    names: Vec<Vec<u8>>,
}

impl JsonWriter {
    pub fn new(table: &Table) -> Self {
        let quoted = |name: &str| serde_json::Value::from(name).to_string();
        let event_openings = EventKind::ALL.map(|kind| match &table.event_name {
            Some(name) => format!("{{{}:\"{}\",", quoted(name), kind.name()).into(),
            None => "{".into(),
        });
        let names = table
            .fields
            .iter()
            .enumerate()
            .map(|(index, field)| format!("{}{}:", if index == 0 { "" } else { "," }, quoted(&field.name)).into());
        Self { key_opening: format!("{{{}:", quoted(&table.key_name)).into(), event_openings, names: names.collect() }
    }

    #[inline]
    pub fn write_key(&self, surrogate_key: i64, out: &mut Vec<u8>) {
        out.extend_from_slice(&self.key_opening);
        Value::Long(surrogate_key).write_text(out);
        out.push(b'}');
    }

    #[inline]
    pub fn write_event(&self, table: &Table, event: &Event<'_>, out: &mut Vec<u8>) {
        self.write_event_with(table, event, write_value, out);
    }

    /// `write` spells each value.
    #[inline]
    pub(super) fn write_event_with(
        &self,
        table: &Table,
        event: &Event<'_>,
        write: impl Fn(Value<'_>, &mut Vec<u8>),
        out: &mut Vec<u8>,
    ) {
        out.extend_from_slice(&self.event_openings[event.kind as usize]);
        self.write_fields(table, &event.version, write, out);
    }

    /// The columns of an event, less the kind of event.
    pub fn write_row(&self, table: &Table, version: &Version<'_>, out: &mut Vec<u8>) {
        out.push(b'{');
        self.write_fields(table, version, write_value, out);
    }

    fn write_fields(
        &self,
        table: &Table,
        version: &Version<'_>,
        write: impl Fn(Value<'_>, &mut Vec<u8>),
        out: &mut Vec<u8>,
    ) {
        for (field, name) in table.fields.iter().zip(&self.names) {
            out.extend_from_slice(name);
            write(field.value(version), out);
        }
        out.push(b'}');
    }
}

/// JSON has no NaN or infinity, so those are strings, as are decimals, times and bytes.
#[inline(always)]
pub fn write_value(value: Value<'_>, out: &mut Vec<u8>) {
    match value {
        Value::Null => out.extend_from_slice(b"null"),
        Value::Boolean(_) | Value::Int(_) | Value::Long(_) | Value::Json(_) => value.write_text(out),
        Value::Float(number) if number.is_finite() => value.write_text(out),
        Value::Double(number) if number.is_finite() => value.write_text(out),
        Value::Text(text) if needs_escapes(text) => {
            serde_json::to_writer(out, &String::from_utf8_lossy(text)).expect("a Vec takes any write");
        }
        _ => {
            out.push(b'"');
            value.write_text(out);
            out.push(b'"');
        }
    }
}

#[inline]
fn needs_escapes(text: &[u8]) -> bool {
    text.iter().fold(false, |found, byte| found | (*byte < b' ') | (*byte == b'"') | (*byte == b'\\'))
}
