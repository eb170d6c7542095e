//! What each kind of Avro value becomes. Schemas come from files here.

use std::fs;

use dimstream::state::bytes::put_signed;
use tempfile::TempDir;

use super::*;

/// A folder of schemas with the ids 1, 2 and so on, and a probe that reads by it.
fn probe(schemas: &[Value], columns: &str, source: &str) -> (Probe, TempDir) {
    let folder = temp_folder();
    for (schema, id) in schemas.iter().zip(1..) {
        fs::write(folder.path().join(format!("{id}.avsc")), schema.to_string()).unwrap();
    }
    let source = source.replace('~', &folder.path().to_string_lossy());
    (Probe::new(&format!("{{dir: {}}}", folder.path().display()), columns, &source), folder)
}

fn record(name: &str, fields: &[(&str, Value)]) -> Value {
    let fields: Vec<_> = fields.iter().map(|(name, of_type)| json!({"name": name, "type": of_type})).collect();
    json!({"type": "record", "name": name, "fields": fields})
}

fn longs(numbers: &[i64]) -> Vec<u8> {
    let mut bytes = Vec::new();
    numbers.iter().for_each(|number| put_signed(*number, &mut bytes));
    bytes
}

fn sized(bytes: &[u8]) -> Vec<u8> {
    [&longs(&[bytes.len() as i64]), bytes].concat()
}

/// Reads one field into a column, after checking that it can also be stepped over.
fn read(of_type: &Value, data: &[u8], column: &str) -> Result<Value, Undecoded> {
    let schemas = ["v", "unwanted"].map(|name| record("R", &[(name, of_type.clone()), ("id", json!("long"))]));
    let (mut probe, _folder) = probe(&schemas, &format!("{{id: long, v: {column}}}"), "");
    let data = [data, &[14]].concat();
    let row = probe.value(&framed(1, &data))?;
    assert_eq!((&row["id"], probe.value(&framed(2, &data))), (&json!(7), Ok(json!({"id": 7}))));
    Ok(row["v"].clone())
}

#[test]
fn every_logical_type_is_read() {
    let logical = |base: &str, name: &str| json!({"type": base, "logicalType": name});
    let connect = |base: &str, name: &str| json!({"type": base, "connect.name": format!("io.debezium.time.{name}")});
    let fixed = |size: u8, name: &str| json!({"type": "fixed", "name": "F", "size": size, "logicalType": name, "precision": 38, "scale": 4});
    let variable =
        record("io.debezium.data.VariableScaleDecimal", &[("scale", json!("int")), ("value", json!("bytes"))]);
    let (instant, seconds) = ("2024-03-05T09:30:00Z", 1_709_631_000);
    let (widest, uuid) = (1 - 10i128.pow(38), "01010101-0101-0101-0101-010101010101");
    let in_berlin = "{type: timestamp, time_zone: Europe/Berlin}";
    #[rustfmt::skip]
    let cases = [
        (fixed(20, "decimal"), [&[255; 4], &widest.to_be_bytes()[..]].concat(), "'decimal(38,4)'", "-9999999999999999999999999999999999.9999"),
        (logical("bytes", "big-decimal"), sized(&[sized(&[125]), longs(&[1])].concat()), "'decimal(5,2)'", "12.50"),
        (json!(["null", variable]), [longs(&[1, 1]), sized(&[125])].concat(), "'decimal(5,2)'", "12.50"),
        (logical("string", "uuid"), sized(uuid.as_bytes()), "uuid", uuid),
        (fixed(16, "uuid"), vec![1; 16], "string", uuid),
        (fixed(12, "duration"), [1u32, 2, 3004].map(u32::to_le_bytes).concat(), "string", "P1M2DT3.004S"),
        (fixed(2, "unheard-of"), vec![1, 2], "bytes", "AQI="),
        (logical("int", "date"), longs(&[-1]), "date", "1969-12-31"),
        (logical("int", "time-millis"), longs(&[34_200_000]), "time", "09:30:00"),
        (logical("long", "time-micros"), longs(&[34_200_000_001]), "time", "09:30:00.000001"),
        (logical("long", "timestamp-millis"), longs(&[seconds * 1000]), in_berlin, instant),
        (logical("long", "timestamp-micros"), longs(&[seconds * 1_000_000]), in_berlin, instant),
        (logical("long", "timestamp-nanos"), longs(&[seconds * 1_000_000_000]), in_berlin, instant),
        (logical("long", "local-timestamp-millis"), longs(&[(seconds + 3600) * 1000]), in_berlin, instant),
        (logical("long", "local-timestamp-micros"), longs(&[(seconds + 3600) * 1_000_000]), in_berlin, instant),
        (logical("long", "local-timestamp-nanos"), longs(&[(seconds + 3600) * 1_000_000_000]), in_berlin, instant),
        (json!([connect("long", "MicroTimestamp"), "null"]), longs(&[0, seconds * 1_000_000]), "timestamp", instant),
        (connect("int", "Time"), longs(&[34_200_000]), "time", "09:30:00"),
        (connect("int", "Date"), longs(&[1]), "date", "1970-01-02"),
        (json!({"type": "enum", "name": "E", "symbols": ["a", "b"]}), longs(&[1]), "string", "b"),
        (json!(["string", "null", "long"]), longs(&[2, 42]), "string", "42"),
    ];
    for (of_type, data, column, expected) in cases {
        assert_eq!(read(&of_type, &data, column), Ok(json!(expected)), "{of_type}");
    }
    assert_eq!(read(&json!(["null", "long"]), &[0], "long"), Ok(Value::Null));
    assert_eq!(read(&json!(["long", "null"]), &[2], "long"), Ok(Value::Null));
    assert_eq!(code_of(read(&fixed(17, "decimal"), &[1; 17], "'decimal(38,4)'")), Code::WrongType);
    assert_eq!(code_of(read(&logical("long", "timestamp-nanos"), &longs(&[1]), "timestamp")), Code::WrongType);
}

#[test]
fn nested_values_are_json_and_dots_reach_into_them() {
    let address = record("A", &[("City", json!("string")), ("lines", json!({"type": "array", "items": "string"}))]);
    let fields = [
        ("id", json!("long")),
        ("address", json!(["null", address])),
        ("tags", json!({"type": "map", "values": "int"})),
    ];
    let schema = record("R", &fields);
    let columns =
        "{id: long, address: json, city: {type: string, from: address.city}, size: {type: int, from: tags.size}}";
    let (mut probe, _folder) = probe(std::slice::from_ref(&schema), columns, "");
    let mut read = |row: Value| probe.value(&framed(1, &datum(&schema.to_string(), row))).unwrap();

    let address = json!({"City": "Köln", "lines": ["a \"b\"", ""]});
    assert_eq!(
        read(json!({"id": 1, "address": address, "tags": {"other": 1, "size": 2}})),
        json!({"id": 1, "address": address, "city": "Köln", "size": 2})
    );
    assert_eq!(read(json!({"id": 1, "address": null, "tags": {}})), json!({"id": 1, "address": null, "city": null}));
}

#[test]
fn an_array_can_come_in_blocks_that_state_their_size() {
    let blocks = longs(&[-2, 2, 5, 6, 1, 7, 0]);
    assert_eq!(read(&json!({"type": "array", "items": "int"}), &blocks, "json"), Ok(json!([5, 6, 7])));
}

#[test]
fn a_union_of_records_and_a_key_that_is_no_record_are_read() {
    let moved = record("Moved", &[("id", json!("long")), ("city", json!("string"))]);
    let schemas = [json!([serde_json::from_str::<Value>(CUSTOMER).unwrap(), moved, "null"]), json!("long")];
    let (mut probe, _folder) = probe(&schemas, "{id: long, tier: string, city: string}", "");
    assert_eq!(probe.value(&framed(1, &[0, 2, 2, b'a'])), Ok(json!({"id": 1, "tier": "a"})));
    assert_eq!(probe.value(&framed(1, &[2, 2, 2, b'b'])), Ok(json!({"id": 1, "city": "b"})));
    let deleted = Ok(json!({"id": 1, "deleted": true}));
    assert_eq!(probe.decode(Some(&framed(2, &[2])), Some(&framed(1, &[4])), &[]), deleted);
    assert_eq!(probe.decode(Some(br#"{"id":1}"#), None, &[]), deleted);
    assert_eq!(code_of(probe.decode(Some(&framed(3, &[2])), None, &[])), Code::UnknownSchema);
    assert_eq!(code_of(probe.value(&framed(2, &[2]))), Code::Malformed);
}

#[test]
fn records_with_no_schema_id_are_read_by_the_sources_files() {
    let schemas = [serde_json::from_str(CUSTOMER).unwrap(), record("K", &[("id", json!("int"))])];
    let (mut probe, _folder) =
        probe(&schemas, "{id: long, tier: string}", "schema_file: ~/1.avsc, key_schema_file: ~/2.avsc");
    assert_eq!(probe.value(&[0, 2, b'a']), Ok(json!({"id": 0, "tier": "a"})));
    assert_eq!(probe.decode(Some(&[0]), None, &[]), Ok(json!({"id": 0, "deleted": true})));
}

#[test]
fn data_that_does_not_fit_its_schema_is_rejected() {
    let twice = record("R", &[("id", json!("long")), ("ID", json!("long"))]);
    let (mut probe, _folder) = probe(&[serde_json::from_str(CUSTOMER).unwrap(), twice], "{id: long, tier: string}", "");
    for data in [&[2][..], &[2, 4, b'a'], &[2, 2, b'a', 0], &[2, 1], &[2, 2, 0xff]] {
        assert_eq!(code_of(probe.value(&framed(1, data))), Code::Malformed, "{data:?}");
    }
    assert_eq!(code_of(probe.value(&framed(2, &[2, 2]))), Code::AmbiguousField);
    assert_eq!(code_of(read(&json!(["null", "long"]), &[4, 2], "long")), Code::Malformed);
}

#[test]
fn one_dimensions_output_feeds_another_through_a_folder_of_schemas() {
    let table = "key: id, columns: {id: long, tier: string}";
    let first =
        format!("first: {{{table}, sources: [{{topic: $ID.in}}], output: {{topic: $ID.middle, format: avro}}}}");
    let second =
        format!("second: {{{table}, sources: [{{topic: $ID.middle, format: avro}}], output: {{topic: $ID.out}}}}");
    let project =
        Project::on(kafka(), &format!("schema_registry: {{dir: schemas}}\ndimensions:\n  {first}\n  {second}"));
    ["in", "middle"].into_iter().for_each(|topic| kafka().create_topic(&project.topic(topic), 1));
    project.send([Record::unkeyed(json!({"id": 1, "tier": "gold"}))]);
    let _service = project.start(&["run"]);
    assert_eq!(pick(&fold(&kafka().read_at_least(&project.topic("out"), 1)), &["id", "tier"]), json!([[1, "gold"]]));
    assert_eq!(fs::read_dir(project.path("schemas")).unwrap().count(), 2);
}
