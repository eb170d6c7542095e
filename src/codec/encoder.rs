//! From a dimension's events to the keys and values of its output records.

use super::json::JsonWriter;
use crate::config::Dimension;
use crate::dimension::{Event, Table};

#[derive(Debug)]
pub struct Encoder {
    writer: JsonWriter,
}

impl Encoder {
    pub fn new(dimension: &Dimension) -> Self {
        Self { writer: JsonWriter::new(&dimension.rules.table) }
    }

    #[inline]
    pub fn write_key(&self, event: &Event<'_>, out: &mut Vec<u8>) {
        self.writer.write_key(event.version.span.key, out);
    }

    #[inline]
    pub fn write_value(&self, table: &Table, event: &Event<'_>, out: &mut Vec<u8>) {
        self.writer.write_event(table, event, out);
    }
}
