//! Confluent's Python clients and a real registry on one side, and JSON twins of the same records on the other.

use std::fs::{self, File};
use std::process::Command;

use super::*;

const COLUMNS: &str = "id: long, tier: string, active: boolean, visits: int, score: float, ratio: double, \
    balance: 'decimal(38,4)', born: date, opens: time, seen: timestamp, token: uuid, photo: bytes, tags: json";

/// Runs tests/python/confluent.py.
fn confluent(command: &str, topic: &str, lines: impl IntoIterator<Item = Value>) -> Vec<Value> {
    let python = Process::run(&mut Command::new("scripts/fetch-python")).exits(0).stdout;
    let folder = temp_folder();
    let input = folder.path().join("input");
    fs::write(&input, lines.into_iter().map(|line| format!("{line}\n")).collect::<String>()).unwrap();
    let mut python = Command::new(python.trim_end());
    python.args(["tests/python/confluent.py", command, &Registry::shared().url, topic]);
    Process::run(python.stdin(File::open(input).unwrap())).exits(0).json_lines()
}

/// Sends each key and value to `$ID.avro` and, as it is, to `$ID.json`, with the same timestamps and partitions.
fn send_twins(project: &Project, records: &[(Value, Value, &Value)]) {
    let key_schema = json!({"type": "record", "name": "Key", "fields": [{"name": "id", "type": "long"}]});
    let lines = records.iter().map(
        |(key, value, schema)| json!({"key": key, "value": value, "key_schema": key_schema, "value_schema": schema}),
    );
    let bytes = |base64: &Value| Some(base64_simd::STANDARD.decode_to_vec(base64.as_str()?).unwrap());
    let written = confluent("write", &project.topic("avro"), lines);
    let avro: Vec<_> = written.iter().map(|line| Record::bytes(bytes(&line["key"]), bytes(&line["value"]))).collect();
    let json = records.iter().map(|(key, value, _)| match value {
        Value::Null => Record::tombstone(key),
        _ => Record::new(key, value),
    });
    for (topic, records) in [("avro", avro), ("json", json.collect())] {
        kafka().create_topic(&project.topic(topic), 1);
        let dated = records.into_iter().zip(10..).map(|(record, day)| record.at(&format!("2024-01-{day}T00:00:00Z")));
        kafka().produce(&project.topic(topic), dated);
    }
}

fn twins_config(columns: &str, source: &str, avro_output: &str) -> String {
    let dimension = |format: &str, output: &str| {
        let source = format!("{{topic: $ID.{format}, format: {format}, {source}}}");
        format!(
            "{{key: id, columns: {{{columns}}}, sources: [{source}], output: {{topic: $ID.from-{format}, {output}}}}}"
        )
    };
    let (avro, json, url) = (dimension("avro", avro_output), dimension("json", ""), &Registry::shared().url);
    format!(
        "{SHORT_SESSION}schema_registry: {{url: '{url}'}}
dimensions: {{avro: {avro}, json: {json}}}"
    )
}

/// The keys and values of the JSON dimension's events, once nothing has been rejected on either side.
fn json_events(project: &Project) -> Vec<Value> {
    for side in ["avro", "json"] {
        let dead = kafka().read(&project.topic(&format!("from-{side}.dead-letters")));
        assert!(dead.is_empty(), "{side}: {}", dead[0].header("__connect.errors.exception.message"));
    }
    events(project, "from-json")
}

fn events(project: &Project, topic: &str) -> Vec<Value> {
    let events = kafka().read(&project.topic(topic));
    events.iter().map(|event| json!({"key": event.key_json(), "value": event.json()})).collect()
}

/// The Avro dimension's events, as Confluent's deserializer reads them.
fn deserialized(project: &Project) -> Vec<Value> {
    let topic = project.topic("from-avro");
    let base64 = |bytes: Option<Vec<u8>>| bytes.map(|bytes| base64_simd::STANDARD.encode_to_string(bytes));
    let lines =
        kafka().read(&topic).into_iter().map(|event| json!({"key": base64(event.key), "value": base64(event.value)}));
    let mut events = confluent("read", &topic, lines);
    for tags in events.iter_mut().filter_map(|event| event["value"].get_mut("tags")) {
        *tags = tags.as_str().map_or(Value::Null, |text| serde_json::from_str(text).unwrap());
    }
    events
}

fn schema(name: &str, fields: Value) -> Value {
    let field = |(name, of_type): (&String, &Value)| match of_type[0] == "null" {
        true => json!({"name": name, "type": of_type, "default": null}),
        false => json!({"name": name, "type": of_type}),
    };
    json!({"type": "record", "name": name, "fields": fields.as_object().unwrap().iter().map(field).collect::<Value>()})
}

#[test]
fn plain_records_of_every_type_give_the_events_of_their_json_twins() {
    let logical = |base: &str, name: &str| json!(["null", {"type": base, "logicalType": name}]);
    let first = schema("Customer", json!({"id": "long", "tier": ["string", "null"], "dropped": "string"}));
    let second = schema(
        "Customer",
        json!({
            "active": ["null", "boolean"], "visits": ["null", "int"], "score": ["null", "float"], "ratio": ["null", "double"],
            "balance": ["null", {"type": "bytes", "logicalType": "decimal", "precision": 38, "scale": 4}],
            "born": logical("int", "date"), "opens": logical("long", "time-micros"),
            "seen": logical("long", "timestamp-micros"), "token": logical("string", "uuid"), "photo": ["null", "bytes"],
            "tags": ["null", {"type": "map", "values": {"type": "array", "items": "long"}}],
            "tier": ["string", "null"], "id": "long",
        }),
    );
    let full = |id: i64, tier: &str, balance: &str| {
        json!({
            "id": id, "tier": tier, "active": true, "visits": -3, "score": 0.25, "ratio": 0.1, "balance": balance,
            "born": "1969-07-20", "opens": "09:30:00.000001", "seen": "2024-03-05T09:30:00.123456Z",
            "token": "0b9d3c1e-8a55-4c0e-9f6b-2f1f6f0a7c11", "photo": "AP8=", "tags": {"b": [1, 2], "a": []},
        })
    };
    let mut nulls = full(2, "", "");
    nulls.as_object_mut().unwrap().values_mut().skip(1).for_each(|value| *value = Value::Null);
    let key = |id: i64| json!({"id": id});
    let project = Project::on(kafka(), &twins_config(COLUMNS, "", "format: avro"));
    send_twins(
        &project,
        &[
            (key(1), json!({"id": 1, "tier": "silver", "dropped": "x"}), &first),
            (key(1), full(1, "gold", "-9999999999999999999999999999999999.9999"), &second),
            (key(2), full(2, "Zoë \"Z\"", "0.0000"), &second),
            (key(1), json!({"id": 1, "tier": null, "dropped": "y"}), &first),
            (key(2), nulls, &second),
            (key(1), Value::Null, &second),
        ],
    );
    project.catch_up();

    let expected = json_events(&project);
    assert_eq!(expected.len(), 9);
    assert_eq!(expected[2]["value"]["balance"], "-9999999999999999999999999999999999.9999");
    assert_eq!(deserialized(&project), expected);
}

#[test]
fn debezium_envelopes_give_the_events_of_their_json_twins() {
    let connect = |base: &str, name: &str| json!({"type": base, "connect.version": 1, "connect.name": name});
    let row = schema(
        "Value",
        json!({"id": "long", "tier": ["null", "string"], "born": ["null", connect("int", "io.debezium.time.Date")]}),
    );
    let source = schema("Source", json!({"connector": "string", "ts_ms": "long", "sequence": ["null", "string"]}));
    let envelope_schema = schema(
        "Envelope",
        json!({"before": ["null", row], "after": ["null", "Value"], "source": source, "op": "string"}),
    );
    let change = |op: &str, lsn: i64, id: i64, tier: &str| {
        let row = json!({"id": id, "tier": tier, "born": 365});
        (json!({"id": id}), envelope(op, lsn, 1_700_000_000_000 + lsn * 1000, row), &envelope_schema)
    };
    let project = Project::on(kafka(), &twins_config("id: long, tier: string, born: date", "envelope: debezium", ""));
    send_twins(
        &project,
        &[
            change("r", 1, 1, "bronze"),
            change("u", 2, 1, "silver"),
            change("u", 3, 1, "gold"),
            change("u", 2, 1, "silver"),
            change("u", 4, 1, "__debezium_unavailable_value"),
            change("c", 5, 2, "gold"),
            change("d", 6, 2, "gold"),
            (json!({"id": 2}), Value::Null, &envelope_schema),
        ],
    );
    project.catch_up();

    assert_eq!(events(&project, "from-avro"), json_events(&project));
    assert_eq!(
        pick(&fold(&kafka().read(&project.topic("from-avro"))), &["id", "tier", "born", "is_current"]),
        json!([
            [1, "bronze", "1971-01-01", false],
            [1, "silver", "1971-01-01", false],
            [1, "gold", "1971-01-01", true],
            [2, "gold", "1971-01-01", false],
        ])
    );
}

#[test]
fn the_output_schema_stays_backward_compatible_as_columns_are_added() {
    let config = |columns: &str| twins_config(columns, "", "format: avro").replace("avro, format: avro, }", "json}");
    let project = Project::on(kafka(), &config("id: long, visits: int"));
    let subject = |part: &str| format!("{}-{part}", project.topic("from-avro"));
    let registry = &Registry::shared().url;
    let apply = |row: Value| {
        kafka().produce(&project.topic("json"), [Record::unkeyed(row)]);
        project.catch_up();
    };
    kafka().create_topic(&project.topic("json"), 1);
    apply(json!({"id": 1, "visits": 1}));
    let level = json!({"compatibility": "BACKWARD_TRANSITIVE"});
    assert_eq!(http("PUT", &format!("{registry}/config/{}", subject("value")), Some(&level)).unwrap().status, 200);

    let grown = config("id: long, tier: {type: string, not_null: true}, visits: long");
    let grown = grown.replace("key: id,", "key: id, system_columns: {durable_key: true},");
    project.configure(&grown);
    apply(json!({"id": 2, "visits": 2, "tier": "gold"}));
    let versions = |part| http_get(&format!("{registry}/subjects/{}/versions", subject(part))).unwrap().json();
    assert_eq!((versions("key"), versions("value")), (json!([1]), json!([1, 2])));
    let tiers: Vec<_> = deserialized(&project).iter().map(|event| event["value"].get("tier").cloned()).collect();
    assert_eq!(tiers, [None, Some(json!("gold"))]);

    project.configure(&config("id: long, tier: string, visits: 'decimal(20,0)'"));
    project.run(&["run", "--until-caught-up"]).exits(1).says("incompatible");
    project.configure(&grown);
    project.catch_up();
}

#[test]
fn an_id_that_the_real_registry_lacks_is_the_records_fault() {
    let mut probe = Probe::of_customers(&format!("{{url: '{}'}}", Registry::shared().url));
    assert_eq!(code_of(probe.value(&customer(987_654, 1, "gold"))), Code::UnknownSchema);
    assert_eq!(code_of(probe.value(&[1; 20])), Code::UnknownSchema);
}
