//! Debezium's envelope and Connect's schema. A decoder remembers names and schemas, which must not change its answers.

use serde_json::json;

use super::mutator::{JSON_WORDS, fuzz};
use super::*;

const WORDS: &str = "before after source op schema payload c d r t m Decimal VariableScaleDecimal Date Time Bits
    NanoTimestamp IsoTimestamp ZonedTime bytes array struct __debezium_unavailable_value __deleted __op AA== /w== 255";

pub fn customers() -> Arc<Dimension> {
    dimension(
        "columns: {id: long, price: 'decimal(12,2)', rate: 'decimal(38,10)', born: date, photo: bytes, tags: json,
           seen: {type: timestamp, time_format: epoch_micros}},
         sources: [{envelope: debezium, decimals: precise}]",
    )
}

fn envelopes() -> [serde_json::Value; 4] {
    let row = json!({
        "id": 1, "price": "BOI=", "rate": {"scale": 3, "value": "fQ=="}, "born": 7338, "seen": 1709631000000001i64,
        "photo": "AP8=", "tags": [1, 2],
    });
    let postgres = json!({"ts_ms": 1700000000000i64, "ts_us": 1700000000000001i64, "sequence": "[null,\"24023128\"]"});
    let mysql = json!({"ts_ms": 1700000000000i64, "file": "binlog.000003", "pos": 154, "row": 0});
    let sql_server = json!({"commit_lsn": "00000027:00000758:0005", "change_lsn": "00000027:00000758:0003"});
    let oracle = json!({"commit_scn": "2868546", "scn": "2868540", "commit_ts_ms": 1700000000000i64});
    [("u", postgres), ("d", mysql), ("c", sql_server), ("r", oracle)].map(
        |(op, source)| json!({"before": row, "after": Some(&row).filter(|_| op != "d"), "source": source, "op": op}),
    )
}

fn fuzz_values(seeds: &[String]) {
    let dimension = customers();
    let mut seasoned = Decoder::new(&dimension.sources[0]);
    fuzz(seeds, &format!("{JSON_WORDS} {WORDS}"), |bytes| {
        let record = Record { key: Some(br#"{"id":1}"#), ..with_value(bytes) };
        // What a tombstone means does depend on the records before it.
        seasoned.tombstones_delete = None;
        let decoded = decode(&mut seasoned, &dimension, &record).ok();
        assert_eq!(decoded, decode(&mut Decoder::new(&dimension.sources[0]), &dimension, &record).ok());
        decoded.is_some_and(|columns| columns != "[]")
    });
}

#[test]
fn envelopes_without_a_schema() {
    fuzz_values(&envelopes().map(|envelope| envelope.to_string()));
}

#[test]
fn envelopes_with_a_connect_schema() {
    let named = |field: &str, of_type: &str, name: &str| json!({"type": of_type, "name": name, "field": field});
    let mut price = named("price", "bytes", "org.apache.kafka.connect.data.Decimal");
    price["parameters"] = json!({"scale": "2"});
    let fields = json!([
        price,
        named("rate", "struct", "io.debezium.data.VariableScaleDecimal"),
        named("born", "int32", "io.debezium.time.Date"),
        named("seen", "int64", "io.debezium.time.MicroTimestamp"),
        {"type": "bytes", "field": "photo"},
        {"type": "array", "items": {"type": "int32", "name": "io.debezium.time.Date"}, "field": "tags"},
    ]);
    let schema = json!({"type": "struct", "fields": [{"type": "struct", "fields": fields, "field": "after"}]});
    fuzz_values(&envelopes().map(|envelope| json!({"schema": schema, "payload": envelope}).to_string()));
}

#[test]
fn keys() {
    let dimension = dimension("columns: {id: 'decimal(20,0)'}");
    let mut decoder = Decoder::new(&dimension.sources[0]);
    let wrapped = r#"{"schema":{"type":"struct","fields":[{"type":"int64","field":"id"}]},"payload":{"id":1}}"#;
    fuzz(&["42", r#"{"id":"7"}"#, wrapped], &format!("{JSON_WORDS} {WORDS}"), |key| {
        decode(&mut decoder, &dimension, &Record { key: Some(key), ..Record::default() }).is_ok()
    });
}
