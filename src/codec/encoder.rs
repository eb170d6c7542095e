//! From a dimension's events to the keys and values of its output records.

use super::avro::{AvroWriter, Part};
use super::json::{ConnectWriter, JsonWriter};
use crate::config::Dimension;
use crate::config::spec::Format;
use crate::dimension::{Content, Event, Field, Table, Type, signed_bytes};
use crate::registry::RegistryError;

#[derive(Debug)]
pub enum Encoder {
    Json(JsonWriter),
    Connect(ConnectWriter),
    Avro(AvroWriter),
}

impl Encoder {
    /// Plain JSON, whatever format the topics have.
    pub fn new(dimension: &Dimension) -> Self {
        Self::Json(JsonWriter::new(&dimension.rules.table))
    }

    /// In the format of the output topics. For Avro, this registers their schemas.
    pub fn for_topics(dimension: &Dimension) -> Result<Self, RegistryError> {
        let output = &dimension.spec.output;
        Ok(match (output.format, &dimension.registry) {
            (Format::Avro, Some(registry)) => Self::Avro(AvroWriter::register(dimension, registry)?),
            _ if output.connect_schema => Self::Connect(ConnectWriter::new(dimension)),
            _ => Self::new(dimension),
        })
    }

    #[inline]
    pub fn write_key(&self, event: &Event<'_>, out: &mut Vec<u8>) {
        match self {
            Self::Json(writer) => writer.write_key(event.version.span.key, out),
            Self::Connect(writer) => writer.write_key(event.version.span.key, out),
            Self::Avro(writer) => writer.write_key(event, out),
        }
    }

    #[inline]
    pub fn write_value(&self, table: &Table, event: &Event<'_>, out: &mut Vec<u8>) {
        match self {
            Self::Json(writer) => writer.write_event(table, event, out),
            Self::Connect(writer) => writer.write_event(table, event, out),
            Self::Avro(writer) => writer.write_event(table, event, out),
        }
    }
}

/// In a schema every field but the surrogate key is optional, so that any of them can be added to a topic in use.
#[inline]
pub(super) fn is_optional(field: &Field) -> bool {
    !matches!(field.content, Content::SurrogateKey)
}

/// The name and type of each field that a schema describes, and whether it is optional.
pub(super) fn output_fields(table: &Table, part: Part) -> Vec<(&str, Type, bool)> {
    let event = table.event_name.iter().map(|name| (name.as_str(), Type::String, true));
    let columns = table.fields.iter().map(|field| (field.name.as_str(), field.of_type, is_optional(field)));
    match part {
        Part::Key => vec![(&table.key_name, Type::Long, false)],
        Part::Value => event.chain(columns).collect(),
    }
}

/// A decimal's digits as Avro and Kafka Connect have them, in which zero too takes a byte.
#[inline]
pub(super) fn with_decimal_bytes(unscaled: i128, write: impl FnOnce(&[u8])) {
    let (digits, start) = signed_bytes(unscaled);
    write(&digits[start.min(15)..]);
}

pub(super) fn schema_namespace(dimension: &Dimension) -> String {
    let guard = if dimension.name.starts_with(|first: char| first.is_ascii_digit()) { "_" } else { "" };
    format!("dimstream.{guard}{}", dimension.name.replace(['.', '-'], "_"))
}
