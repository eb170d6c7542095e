//! Which events come of which changes, under both placements.

use super::*;

#[test]
fn an_event_is_the_whole_row_of_a_version_keyed_by_its_surrogate_key() {
    let project = customers("keyed: true", 1);
    project.send([
        keyed(json!({"id": 42, "tier": "silver", "phone": "555-0100"})).at("2024-01-01T00:00:00Z"),
        tier(42, "gold").at("2024-03-05T09:30:00.250Z"),
    ]);
    project.catch_up();

    let events = project.events();
    assert_eq!(events.len(), 3);
    assert_eq!(events[1].key.as_deref().unwrap(), br#"{"surrogate_key":1}"#);
    assert_eq!(
        str::from_utf8(events[1].value.as_ref().unwrap()).unwrap(),
        concat!(
            r#"{"event":"expire","surrogate_key":1,"id":42,"tier":"silver","phone":"555-0100","version":1,"#,
            r#""valid_from":"2024-01-01T00:00:00Z","valid_to":"2024-03-05T09:30:00.250Z","is_current":false}"#,
        )
    );
    assert_eq!(
        events[2].json(),
        json!({"event": "insert", "surrogate_key": 2, "id": 42, "tier": "gold", "phone": "555-0100", "version": 2,
               "valid_from": "2024-03-05T09:30:00.250Z", "valid_to": null, "is_current": true})
    );
}

#[test]
fn each_kind_of_change_has_its_effect() {
    let project = Project::with_input(
        "dimensions:
  customer:
    key: [id]
    columns:
      id: long
      tier: string
      phone: {type: string, change: overwrite}
      name: {type: string, change: overwrite_all}
      seen: {type: int, change: untracked}
      born: {type: date, change: fixed}
    sources: [{topic: $ID.in, keyed: true}]
    output: {topic: $ID.out}",
        1,
    );
    let rows = [
        json!({"id": 1, "tier": "a", "phone": "1", "name": "Ann", "seen": 1, "born": "1990-01-01"}),
        json!({"id": 1, "seen": 2}),
        json!({"id": 1, "phone": "2"}),
        json!({"id": 1, "tier": "b", "phone": "3", "seen": 4}),
        json!({"id": 1, "name": "Anne", "born": "1991-01-01"}),
    ];
    project.send(rows.map(keyed));
    project.catch_up();

    assert_eq!(
        version_fields(&project.topic("out"), &["tier", "phone", "name", "seen", "born", "is_current"]),
        json!([["a", "2", "Anne", 1, "1990-01-01", false], ["b", "3", "Anne", 4, "1990-01-01", true]])
    );
    assert_eq!(
        event_fields(&project, &["event"]),
        json!([["insert"], ["overwrite"], ["expire"], ["insert"], ["overwrite"], ["overwrite"]])
    );
    let reports = project.dead_letters();
    assert_eq!(reports.len(), 1);
    assert!(reports[0].header("__connect.errors.exception.message").contains("born"));
}

#[test]
fn a_resent_run_of_changes_does_nothing_and_a_deleted_member_can_return() {
    let project = customers("envelope: debezium", 2);
    let change = |op, lsn, tier: &str| debezium(op, lsn, json!({"id": 7, "tier": tier}));
    project.send([change("c", 1, "a"), change("u", 2, "b"), change("u", 3, "c")]);
    project.catch_up();
    project.send([change("u", 2, "b"), change("u", 3, "c"), change("d", 4, "c")]);
    project.send([Record::tombstone(json!({"id": 7})), change("c", 5, "c")]);
    project.catch_up();

    assert_eq!(
        version_fields(&project.topic("out"), &["tier", "valid_from", "valid_to"]),
        json!([
            ["a", "2024-01-01T00:00:01Z", "2024-01-01T00:00:02Z"],
            ["b", "2024-01-01T00:00:02Z", "2024-01-01T00:00:03Z"],
            ["c", "2024-01-01T00:00:03Z", "2024-01-01T00:00:04Z"],
            ["c", "2024-01-01T00:00:05Z", null],
        ])
    );
    assert_eq!(project.dead_letters(), []);
}

#[test]
fn unkeyed_rows_of_one_member_meet_from_any_partition() {
    let project = customers("format: json", 3);
    // Kafka orders records within a partition only, so each round is applied before the next is sent.
    for (round, tier) in (0..).zip(["a", "b"]) {
        let row = |id: i32| Record::unkeyed(json!({"id": id, "tier": tier})).in_partition((id + round) % 3);
        project.send((0..30).map(row));
        project.catch_up();
    }

    let expected = (0..30).flat_map(|id| [json!([id, "a", 1, false]), json!([id, "b", 2, true])]);
    assert_eq!(
        version_fields(&project.topic("out"), &["id", "tier", "version", "is_current"]),
        Value::from_iter(expected)
    );
    let mut homes: Vec<_> =
        project.events().iter().map(|event| (event.json()["id"].as_i64(), event.partition)).collect();
    homes.sort_unstable();
    homes.dedup();
    assert_eq!(homes.len(), 30, "all events of a member go to one partition");
}

#[test]
fn one_config_runs_several_dimensions_and_a_topic_can_feed_two() {
    let project = Project::with_input(
        "dimensions:
  tier:
    key: [id]
    columns: {id: long, tier: string}
    sources: [{topic: $ID.in, keyed: true}]
    output: {topic: $ID.tiers}
  city:
    key: [id]
    columns: {id: long, city: string}
    sources: [{topic: $ID.in}]
    output: {topic: $ID.cities}
  product:
    key: [id]
    columns: {id: long, price: 'decimal(6,2)'}
    sources: [{topic: $ID.prices}]
    output: {topic: $ID.products}",
        2,
    );
    kafka().create_topic(&project.topic("prices"), 3);
    kafka().produce(&project.topic("prices"), [Record::unkeyed(r#"{"id": 9, "price": 1.5}"#)]);
    let rows = [("a", "Oslo"), ("b", "Oslo"), ("c", "Rome")];
    project.send(rows.map(|(tier, city)| keyed(json!({"id": 1, "tier": tier, "city": city}))));
    project.catch_up();

    assert_eq!(version_fields(&project.topic("tiers"), &["tier"]), json!([["a"], ["b"], ["c"]]));
    assert_eq!(version_fields(&project.topic("cities"), &["city"]), json!([["Oslo"], ["Rome"]]));
    assert_eq!(version_fields(&project.topic("products"), &["id", "price"]), json!([[9, "1.50"]]));
}

#[test]
fn input_is_read_in_every_codec() {
    let (project, codecs) = (customers("", 1), ["none", "gzip", "snappy", "lz4", "zstd"]);
    for (id, codec) in codecs.iter().enumerate() {
        // A producer leaves a batch as it is unless compression makes it smaller.
        let record = Record::unkeyed(json!({"id": id, "tier": codec, "padding": "x".repeat(5000)}));
        kafka().produce_with(&project.topic("in"), &[("compression.type", codec)], [record]);
    }
    let segment = kafka().node(0).folder().join(format!("data/{}-0/{:020}.log", project.topic("in"), 0));
    assert!(std::fs::metadata(segment).unwrap().len() < 10_000, "four of the five batches are compressed");
    project.catch_up();
    assert_eq!(event_fields(&project, &["tier"]), json!(codecs.map(|codec| [codec])));
}
