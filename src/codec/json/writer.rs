//! Writes versions as JSON objects.

use super::scanner::needing_escapes;
use crate::dimension::{Event, EventKind, Table, Value, Version};

/// Holds every name already quoted, with the punctuation around it.
#[derive(Debug)]
pub struct JsonWriter {
    key_opening: Vec<u8>,
    /// One for each kind of event.
    event_openings: [Vec<u8>; EventKind::ALL.len()],
    names: Vec<Name>,
}

/// Padded to a whole number of pieces, which are copied with no call.
#[derive(Debug)]
struct Name {
    pieces: Vec<[u8; PIECE_BYTES]>,
    length: usize,
}

const PIECE_BYTES: usize = 32;

impl JsonWriter {
    pub fn new(table: &Table) -> Self {
        let quoted = |name: &str| serde_json::Value::from(name).to_string();
        let event_openings = EventKind::ALL.map(|kind| match &table.event_name {
            Some(name) => format!("{{{}:\"{}\",", quoted(name), kind.name()).into(),
            None => "{".into(),
        });
        let names =
            table.fields.iter().enumerate().map(|(index, field)| {
                Name::new(format!("{}{}:", if index == 0 { "" } else { "," }, quoted(&field.name)))
            });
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
            name.write(out);
            write(field.value(version), out);
        }
        out.push(b'}');
    }
}

impl Name {
    fn new(text: String) -> Self {
        let (length, mut bytes) = (text.len(), text.into_bytes());
        bytes.resize(length.next_multiple_of(PIECE_BYTES), 0);
        Self { pieces: bytes.as_chunks().0.to_vec(), length }
    }

    #[inline(always)]
    fn write(&self, out: &mut Vec<u8>) {
        let end = out.len() + self.length;
        self.pieces.iter().for_each(|piece| out.extend_from_slice(piece));
        out.truncate(end);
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
    let found = |word: &[u8; 8]| needing_escapes(u64::from_le_bytes(*word));
    match text.last_chunk() {
        Some(last) => text.as_chunks().0.iter().fold(found(last), |all, word| all | found(word)) != 0,
        None => needing_escapes(text.iter().fold(u64::MAX, |word, byte| word << 8 | u64::from(*byte))) != 0,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_character_in_any_place_is_written_as_serde_json_does() {
        for (length, character) in (1..20).flat_map(|length| ('\0'..='ÿ').map(move |character| (length, character))) {
            for place in 0..length {
                let text: String = (0..length).map(|at| if at == place { character } else { '!' }).collect();
                let mut written = Vec::new();
                write_value(Value::Text(text.as_bytes()), &mut written);
                assert_eq!(written, serde_json::to_vec(&text).unwrap());
            }
        }
    }
}
