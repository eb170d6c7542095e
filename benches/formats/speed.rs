//! What each format costs on one thread, with no broker: `cargo run --release --example formats`.
//!
//! The same Debezium changes, of ten columns, are decoded from each format into typed rows. The same events are then
//! encoded in each. A figure is the fastest of several passes.

use std::hint::black_box;
use std::time::Instant;

use anyhow::{Result, ensure};
use apache_avro::writer::datum::GenericDatumWriter;
use bumpalo::Bump;
use dimstream::codec::{Decoded, Decoder, Encoder, Mapper, Record};
use dimstream::config::{Dimension, Plan};
use dimstream::dimension::{Event, EventKind, Row, Span, Version};
use serde_json::{Value, json};

const RECORDS: i64 = 10_000;
const PASSES: usize = 40;

const COLUMNS: &str = "{id: long, name: string, email: string, phone: string, city: string, tier: string, \
    visits: int, active: boolean, born: date, seen: timestamp}";

fn main() -> Result<()> {
    let (folder, changes) = (tempfile::tempdir()?, (0..RECORDS).map(change).collect::<Vec<_>>());
    let schema = schema_of("Envelope", &changes[0]).to_string();
    std::fs::write(folder.path().join("1.avsc"), &schema)?;
    let dimension = |source: &str, output: &str| {
        let config = format!(
            "schema_registry: {{dir: {}}}\ndimensions: {{d: {{key: id, columns: {COLUMNS}, \
             sources: [{{envelope: debezium, format: {source}}}], output: {{{output}}}}}}}",
            folder.path().display()
        );
        Plan::parse("benchmark", &config).map(|mut plan| plan.dimensions.remove(0))
    };

    let schema = apache_avro::Schema::parse_str(&schema)?;
    let writer = GenericDatumWriter::builder(&schema).build()?;
    let as_avro = |change: &Value| {
        let value = apache_avro::types::Value::try_from(change.clone())?.resolve(&schema)?;
        Ok([vec![0, 0, 0, 0, 1], writer.write_value_to_vec(value)?].concat())
    };
    let avro_values = changes.iter().map(as_avro).collect::<Result<Vec<_>>>()?;
    let json_values: Vec<_> = changes.iter().map(|change| change.to_string().into_bytes()).collect();

    let (json, avro, arena) = (dimension("json", "")?, dimension("avro", "format: avro")?, Bump::new());
    let rows = decode("decode JSON", &json, &json_values, &arena)?;
    ensure!(rows == decode("decode Avro", &avro, &avro_values, &arena)?, "the formats give other rows");
    encode("encode JSON", &json, &rows)?;
    encode("encode JSON for Connect", &*dimension("json", "connect_schema: true")?, &rows)?;
    encode("encode Avro", &avro, &rows)
}

fn change(id: i64) -> Value {
    let (millis, lsn) = (1_700_000_000_000 + id, 24_000_000 + id * 200);
    let after = json!({
        "id": id, "name": format!("Customer {id}"), "email": format!("customer{id}@example.com"),
        "phone": format!("555-{id:04}"), "city": format!("City {}", id % 97), "tier": format!("tier {}", id % 3),
        "visits": id % 500, "active": id % 2 == 0, "born": id, "seen": "2024-03-05T09:30:00.250000Z",
    });
    let source = json!({
        "version": "3.7.1.Final", "connector": "postgresql", "name": "shop", "ts_ms": millis, "snapshot": "false",
        "db": "shop", "sequence": format!("[\"{}\",\"{lsn}\"]", lsn - 100), "ts_us": millis * 1000,
        "schema": "public", "table": "customers", "txId": id, "lsn": lsn,
    });
    json!({"before": null, "after": after, "source": source, "op": "u", "ts_ms": millis})
}

/// As Connect's converter would have it, with every field optional.
fn schema_of(name: &str, value: &Value) -> Value {
    match value {
        Value::Object(members) => {
            let field = |(name, value): (&String, _)| json!({"name": name, "type": ["null", schema_of(name, value)]});
            json!({"type": "record", "name": name, "fields": members.iter().map(field).collect::<Value>()})
        }
        _ if name == "born" => json!({"type": "int", "connect.name": "io.debezium.time.Date"}),
        Value::Number(_) => "long".into(),
        Value::Bool(_) => "boolean".into(),
        _ => "string".into(),
    }
}

fn decode<'a>(what: &str, dimension: &'a Dimension, values: &'a [Vec<u8>], arena: &'a Bump) -> Result<Vec<Row<'a>>> {
    let (rules, source) = (&dimension.rules, &*dimension.sources[0]);
    let records: Vec<_> = values.iter().map(|value| Record { value: Some(value), ..Record::default() }).collect();
    let (mut decoder, mut scratch) = (Decoder::new(source), Bump::new());
    report(what, || {
        for record in &records {
            scratch.reset();
            black_box(decoder.decode(record, &Mapper { rules, source, arena: &scratch }, 0).is_ok());
        }
        values.iter().map(Vec::len).sum()
    });
    let row = |record| match decoder.decode(record, &Mapper { rules, source, arena }, 0)? {
        Decoded::Change(change) => Ok(change.row),
        other => anyhow::bail!("{other:?} is no change"),
    };
    records.iter().map(row).collect()
}

fn encode(what: &str, dimension: &Dimension, rows: &[Row<'_>]) -> Result<()> {
    let (encoder, mut out) = (Encoder::for_topics(dimension)?, Vec::new());
    report(what, || {
        let written = rows.iter().zip(1..).map(|(row, key)| {
            let span = Span { key, number: 1, from: 1_700_000_000_000_000 + key, ..Span::default() };
            let version = Version { row, span, to: None, member: key, current_key: key };
            let event = Event { kind: EventKind::Insert, version };
            out.clear();
            encoder.write_key(&event, &mut out);
            encoder.write_value(&dimension.rules.table, &event, &mut out);
            black_box(&out).len()
        });
        written.sum()
    });
    Ok(())
}

/// `pass` goes through every record, and returns how many bytes they have.
fn report(what: &str, mut pass: impl FnMut() -> usize) {
    let timed = (0..PASSES).map(|_| {
        let start = Instant::now();
        let bytes = pass();
        (start.elapsed().as_nanos(), bytes)
    });
    let (nanos, bytes) = timed.min().unwrap_or_default();
    println!("{what:24} {:5} ns {:5} bytes a record", nanos / RECORDS as u128, bytes / RECORDS as usize);
}
