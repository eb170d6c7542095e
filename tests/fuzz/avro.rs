//! Avro data, with the reference library as the oracle, and Avro schemas.

use apache_avro::Schema;
use apache_avro::reader::datum::GenericDatumReader;
use apache_avro::types::Value;
use dimstream::config::spec::Format;
use dimstream::registry::WriterSchema;

use super::mutator::{JSON_WORDS, fuzz};
use super::*;

const COLUMNS: &str = "columns: {id: long, name: string, price: 'decimal(9,2)', seen: timestamp, born: date,
    tier: string, list: json, tags: json, size: {type: string, from: tags.size}, next: {type: long, from: list.next.n}}";

const ROW: &str = r#"{"type":"record","name":"Row","fields":[
{"name":"id","type":"long"},
{"name":"name","type":["null","string"],"default":null},
{"name":"price","type":{"type":"bytes","logicalType":"decimal","precision":9,"scale":2}},
{"name":"seen","type":[{"type":"long","logicalType":"timestamp-micros"},"null"]},
{"name":"born","type":{"type":"int","connect.name":"io.debezium.time.Date"}},
{"name":"tier","type":{"type":"enum","name":"Tier","symbols":["a","b"]}},
{"name":"list","type":{"type":"record","name":"List","fields":[{"name":"n","type":"int"},
  {"name":"next","type":["null","List"]}]}},
{"name":"tags","type":{"type":"map","values":["double","boolean",{"type":"int","logicalType":"date"},
  {"type":"array","items":{"type":"long","logicalType":"timestamp-millis"}}]}},
{"name":"unwanted","type":{"type":"array","items":{"type":"fixed","name":"Two","size":2}}}]}"#;

const DATA: &[u8] = b"\x0e\x02\x06Zoe\x02\x7d\x00\x80\x01\x04\x02\x02\x02\x04\x00\
    \x06\x08size\x02\x01\x02d\x04\x02\x02t\x06\x02\x02\x00\x00\x01\x04ab\x00";

/// A dimension whose source reads data that was written with this schema, and has no framing.
pub fn reading(schema: &str, settings: &str) -> Arc<Dimension> {
    let mut dimension = dimension(settings);
    give_schema(&mut dimension, WriterSchema::parse(&[schema.into()]).unwrap());
    dimension
}

fn give_schema(dimension: &mut Arc<Dimension>, schema: WriterSchema) {
    let source = Arc::get_mut(&mut Arc::get_mut(dimension).unwrap().sources[0]).unwrap();
    (source.spec.format, source.schemas.value) = (Format::Avro, Some(Arc::new(schema)));
}

#[test]
fn data_is_read_as_the_reference_library_reads_it() {
    apache_avro::util::max_allocation_bytes(1 << 16);
    let (dimension, schema) = (reading(ROW, COLUMNS), Schema::parse_str(ROW).unwrap());
    let (mut decoder, oracle) =
        (Decoder::new(&dimension.sources[0]), GenericDatumReader::builder(&schema).build().unwrap());
    fuzz(&[DATA], "", |bytes| {
        let Ok(columns) = decode(&mut decoder, &dimension, &with_value(bytes)) else { return false };
        let (columns, mut rest) = (serde_json::from_str::<serde_json::Value>(&columns).unwrap(), bytes);
        // The oracle refuses numbers that are written longer than they need be.
        let Ok(Value::Record(fields)) = oracle.read_value(&mut rest) else { return false };
        assert!(rest.is_empty());
        for index in [0, 1, 5, 6] {
            assert_eq!(columns[index], serde_json::Value::try_from(fields[index].1.clone()).unwrap());
        }
        true
    });
}

#[test]
fn envelopes() {
    let source =
        r#"{"type":"record","name":"S","fields":[{"name":"ts_ms","type":"long"},{"name":"sequence","type":"string"}]}"#;
    let schema = format!(
        r#"{{"type":"record","name":"E","fields":[{{"name":"before","type":["null",{ROW}]}},
        {{"name":"after","type":["null","Row"]}},{{"name":"source","type":{source}}},{{"name":"op","type":"string"}}]}}"#
    );
    let dimension = reading(&schema, &format!("{COLUMNS}, sources: [{{envelope: debezium}}]"));
    let mut decoder = Decoder::new(&dimension.sources[0]);
    let seeds =
        [[b"\x00\x02", DATA, b"\x02\x0a[1,2]\x02u"].concat(), [b"\x02", DATA, b"\x00\x02\x0a[1,2]\x02d"].concat()];
    fuzz(&seeds, "", |bytes| decode(&mut decoder, &dimension, &with_value(bytes)).is_ok());
}

#[test]
fn schemas() {
    let words = "null boolean int long float double bytes string record enum array map fixed error Row List Tier Two
        type name namespace aliases fields items values size uuid duration decimal nanos a.b . 0 4294967296";
    let mut dimension = dimension(COLUMNS);
    fuzz(&[ROW], &format!("{JSON_WORDS} {words}"), |text| {
        let Ok(schema) = WriterSchema::parse(&[String::from_utf8_lossy(text).into()]) else { return false };
        give_schema(&mut dimension, schema);
        _ = decode(&mut Decoder::new(&dimension.sources[0]), &dimension, &with_value(DATA));
        true
    });
}
