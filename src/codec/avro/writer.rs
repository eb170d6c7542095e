//! Writes events as Avro, in the layout of `output_schema`.

use super::framing::prefix;
use super::{Part, output_schema};
use crate::codec::encoder::{is_optional, with_decimal_bytes};
use crate::config::Dimension;
use crate::dimension::{Event, EventKind, Table, Value};
use crate::registry::{Registry, RegistryError};
use crate::state::bytes::put_signed;

/// The branches of `["null", T]`, encoded.
const NULL: u8 = 0;
const NOT_NULL: u8 = 2;

#[derive(Debug)]
pub struct AvroWriter {
    /// By `EventKind`, since each kind can have a topic, and so a schema id, of its own.
    openings: Vec<Openings>,
}

#[derive(Debug)]
struct Openings {
    key: [u8; 5],
    /// The schema's id and the kind of event.
    value: Vec<u8>,
}

impl AvroWriter {
    /// Registers the schemas of every output topic.
    pub fn register(dimension: &Dimension, registry: &Registry) -> Result<Self, RegistryError> {
        let mut prefixes = Vec::new();
        for topic in &dimension.output.topics {
            let register = |part: Part| {
                let schema = output_schema(dimension, part).to_string();
                registry.register(&format!("{topic}-{}", part.name()), &schema).map(prefix)
            };
            prefixes.push((register(Part::Key)?, register(Part::Value)?));
        }
        let openings = EventKind::ALL.map(|kind| {
            let (key, value) = prefixes[dimension.output.route(kind).unwrap_or(0)];
            let mut value = value.to_vec();
            if dimension.rules.table.event_name.is_some() {
                write_optional(Value::Text(kind.name().as_bytes()), &mut value);
            }
            Openings { key, value }
        });
        Ok(Self { openings: openings.into() })
    }

    #[inline]
    pub fn write_key(&self, event: &Event<'_>, out: &mut Vec<u8>) {
        out.extend_from_slice(&self.openings[event.kind as usize].key);
        put_signed(event.version.span.key, out);
    }

    #[inline]
    pub fn write_event(&self, table: &Table, event: &Event<'_>, out: &mut Vec<u8>) {
        out.extend_from_slice(&self.openings[event.kind as usize].value);
        for field in &table.fields {
            let value = field.value(&event.version);
            if is_optional(field) { write_optional(value, out) } else { write(value, out) }
        }
    }
}

#[inline]
fn write_optional(value: Value<'_>, out: &mut Vec<u8>) {
    out.push(if matches!(value, Value::Null) { NULL } else { NOT_NULL });
    write(value, out);
}

#[inline]
fn write(value: Value<'_>, out: &mut Vec<u8>) {
    match value {
        Value::Null => {}
        Value::Boolean(flag) => out.push(flag.into()),
        Value::Int(number) | Value::Date(number) => put_signed(number.into(), out),
        Value::Long(number) | Value::Time(number) | Value::Timestamp(number) => put_signed(number, out),
        Value::Float(number) => out.extend_from_slice(&number.to_le_bytes()),
        Value::Double(number) => out.extend_from_slice(&number.to_le_bytes()),
        Value::Text(bytes) | Value::Json(bytes) | Value::Bytes(bytes) => write_bytes(bytes, out),
        Value::Decimal { unscaled, .. } => {
            with_decimal_bytes(unscaled, |digits| write_bytes(digits, out));
        }
        Value::Uuid(_) => {
            put_signed(uuid::fmt::Hyphenated::LENGTH as i64, out);
            value.write_text(out);
        }
    }
}

#[inline]
fn write_bytes(bytes: &[u8], out: &mut Vec<u8>) {
    put_signed(bytes.len() as i64, out);
    out.extend_from_slice(bytes);
}
