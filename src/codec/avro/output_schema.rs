//! The Avro schemas of a dimension's output.

use serde_json::{Value as Json, json};

use super::Part;
use crate::codec::encoder::{output_fields, schema_namespace};
use crate::config::{Dimension, is_avro_name};
use crate::dimension::Type;

pub fn output_schema(dimension: &Dimension, part: Part) -> Json {
    let fields = output_fields(&dimension.rules.table, part).into_iter().map(|(name, of_type, optional)| {
        let mut field = match optional {
            true => json!({"name": name, "type": ["null", avro_type(of_type)], "default": null}),
            false => json!({"name": name, "type": avro_type(of_type)}),
        };
        let former = dimension.spec.columns.get(name).and_then(|column| column.0.renamed_from.as_ref());
        if let Some(former) = former.filter(|former| is_avro_name(former)) {
            field["aliases"] = json!([former]);
        }
        field
    });
    json!({
        "type": "record",
        "name": if part == Part::Key { "Key" } else { "Value" },
        "namespace": schema_namespace(dimension),
        "fields": fields.collect::<Vec<_>>(),
    })
}

fn avro_type(of_type: Type) -> Json {
    let logical = |base: &str, name: &str| json!({"type": base, "logicalType": name});
    match of_type {
        Type::String | Type::Boolean | Type::Int | Type::Long | Type::Float | Type::Double | Type::Bytes => {
            of_type.to_string().into()
        }
        Type::Decimal { precision, scale } => {
            json!({"type": "bytes", "logicalType": "decimal", "precision": precision, "scale": scale})
        }
        Type::Date => logical("int", "date"),
        Type::Time => logical("long", "time-micros"),
        Type::Timestamp => logical("long", "timestamp-micros"),
        Type::Uuid => logical("string", "uuid"),
        Type::Json => json!({"type": "string", "connect.name": "io.debezium.data.Json"}),
    }
}
