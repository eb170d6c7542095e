//! Writes events as Kafka Connect's JSON converter reads them: a `schema`, and a `payload` spelled to suit it.

use std::sync::Once;

use serde_json::{Value as Json, json};

use super::{JsonWriter, write_value};
use crate::codec::avro::Part;
use crate::codec::debezium::{INFINITY, MINUS_INFINITY};
use crate::codec::encoder::{output_fields, schema_namespace, with_decimal_bytes};
use crate::config::Dimension;
use crate::dimension::{Event, Table, Type, Value};

#[derive(Debug)]
pub struct ConnectWriter {
    payload: JsonWriter,
    key_opening: Vec<u8>,
    value_opening: Vec<u8>,
    dimension: String,
    warned_of_nan: Once,
}

impl ConnectWriter {
    pub fn new(dimension: &Dimension) -> Self {
        let opening = |part| format!("{{\"schema\":{},\"payload\":", connect_schema(dimension, part)).into();
        let payload = JsonWriter::new(&dimension.rules.table);
        let (key_opening, value_opening) = (opening(Part::Key), opening(Part::Value));
        Self { payload, key_opening, value_opening, dimension: dimension.name.clone(), warned_of_nan: Once::new() }
    }

    pub fn write_key(&self, surrogate_key: i64, out: &mut Vec<u8>) {
        out.extend_from_slice(&self.key_opening);
        self.payload.write_key(surrogate_key, out);
        out.push(b'}');
    }

    pub fn write_event(&self, table: &Table, event: &Event<'_>, out: &mut Vec<u8>) {
        out.extend_from_slice(&self.value_opening);
        self.payload.write_event_with(table, event, |value, out| self.write_value(value, out), out);
        out.push(b'}');
    }

    #[inline]
    fn write_value(&self, value: Value<'_>, out: &mut Vec<u8>) {
        match value {
            Value::Decimal { unscaled, .. } => {
                with_decimal_bytes(unscaled, |digits| write_value(Value::Bytes(digits), out));
            }
            Value::Float(number) if !number.is_finite() => self.write_not_finite(number.into(), out),
            Value::Double(number) if !number.is_finite() => self.write_not_finite(number, out),
            Value::Date(days) => write_value(Value::Int(days), out),
            Value::Time(micros) => write_value(Value::Long(micros), out),
            Value::Json(text) => write_value(Value::Text(text), out),
            other => write_value(other, out),
        }
    }

    /// The converter reads any string as 0 and fails at a bare `NaN`, so nothing gives it that value.
    #[cold]
    fn write_not_finite(&self, number: f64, out: &mut Vec<u8>) {
        if !number.is_nan() {
            return out.extend_from_slice(if number > 0.0 { INFINITY } else { MINUS_INFINITY }.as_bytes());
        }
        self.warned_of_nan.call_once(|| {
            tracing::warn!(
                "dimension {}: NaN is published as null, since Kafka Connect's JSON has no NaN; Avro output keeps it",
                self.dimension
            );
        });
        write_value(Value::Null, out);
    }
}

pub fn connect_schema(dimension: &Dimension, part: Part) -> Json {
    let fields = output_fields(&dimension.rules.table, part).into_iter().map(|(name, of_type, optional)| {
        let mut field = connect_type(of_type);
        (field["optional"], field["field"]) = (optional.into(), name.into());
        field
    });
    let name = format!("{}.{}", schema_namespace(dimension), if part == Part::Key { "Key" } else { "Value" });
    json!({"type": "struct", "name": name, "optional": false, "fields": fields.collect::<Vec<_>>()})
}

/// Connect's own times stop at milliseconds, and versions can be a microsecond long, so those have Debezium's types.
fn connect_type(of_type: Type) -> Json {
    let named = |base: &str, name: &str| json!({"type": base, "name": name, "version": 1});
    match of_type {
        Type::String | Type::Boolean | Type::Float | Type::Double | Type::Bytes => json!({"type": of_type}),
        Type::Int => json!({"type": "int32"}),
        Type::Long => json!({"type": "int64"}),
        Type::Decimal { precision, scale } => {
            let mut decimal = named("bytes", "org.apache.kafka.connect.data.Decimal");
            decimal["parameters"] =
                json!({"scale": scale.to_string(), "connect.decimal.precision": precision.to_string()});
            decimal
        }
        Type::Date => named("int32", "org.apache.kafka.connect.data.Date"),
        Type::Time => named("int64", "io.debezium.time.MicroTime"),
        Type::Timestamp => named("string", "io.debezium.time.ZonedTimestamp"),
        Type::Uuid => named("string", "io.debezium.data.Uuid"),
        Type::Json => named("string", "io.debezium.data.Json"),
    }
}
