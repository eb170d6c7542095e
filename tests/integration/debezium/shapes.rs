//! One PostgreSQL table, read by connectors that flatten it or not, into dimensions keyed by its primary key or not.

use super::*;

const COLUMNS: &str = "id: int, code: string, born: date";

fn flattening(deletes: &str, added: Value) -> Value {
    let class = "io.debezium.transforms.ExtractNewRecordState";
    with(
        added,
        json!({"transforms": "flat", "transforms.flat.type": class, "transforms.flat.delete.tombstone.handling.mode": deletes}),
    )
}

#[test]
fn flattened_records_and_other_business_keys_give_the_history_of_the_table() {
    let (postgres, project) = (Postgres::start(&[]), Project::on(kafka(), ""));
    let mut sql = postgres.connect("postgres");
    let mut run = |statements: &[&str]| statements.iter().for_each(|statement| sql.batch_execute(statement).unwrap());
    run(&[
        "CREATE TABLE t (id int PRIMARY KEY, code text NOT NULL, born date DEFAULT '1961-03-05')",
        "CREATE TABLE signals (id text PRIMARY KEY, type text, data text)",
        "CREATE PUBLICATION dbz_publication FOR ALL TABLES",
        "INSERT INTO t VALUES (1, 'a'), (2, 'b')",
    ]);
    let kept = "op,sequence,source.ts_us";
    // Heartbeats, messages and the bounds of transactions are sent to the table's topic, where they do not belong.
    let noisy = json!({
        "signal.data.collection": "public.signals", "provide.transaction.metadata": true, "heartbeat.interval.ms": 500,
        "transforms": "mix", "transforms.mix.type": "org.apache.kafka.connect.transforms.RegexRouter",
        "transforms.mix.regex": ".*(heartbeat|transaction|message).*",
        "transforms.mix.replacement": project.topic("whole.public.t"),
    });
    // With the records that the first round of changes makes, and then the second.
    let connectors = [
        ("whole", noisy, [0, 0]),
        ("least", with(flattening("tombstone", json!({})), bare()), [5, 8]),
        ("headers", flattening("tombstone", json!({"transforms.flat.add.headers": kept})), [5, 8]),
        ("rewritten", flattening("rewrite-with-tombstone", json!({"transforms.flat.add.fields": kept})), [6, 10]),
    ];
    let mut config = "dimensions:".to_owned() + &dimension("coded", "code", COLUMNS, "topic: $ID.whole.public.t");
    let input = |name: &str| project.topic(&format!("{name}.public.t"));
    kafka().create_topic(&input("whole"), 1);
    for (name, settings, _) in &connectors {
        let connector = with(postgres.connector("postgres", &project.topic(name)), settings.clone());
        Connect::shared().add(&project.topic(name), &connector);
        config += &dimension(name, "id", COLUMNS, &format!("topic: $ID.{name}.public.t"));
    }
    project.configure(&config);
    let await_whole = |text: &str| {
        let has_text = |record: &Record| record.json()["payload"].to_string().contains(text);
        wait_until(text, || kafka().read_so_far(&input("whole")).iter().any(has_text));
    };
    let await_flattened = |round: usize| {
        connectors.iter().for_each(|(name, _, records)| drop(kafka().read_at_least(&input(name), records[round])));
    };
    await_whole(r#""code":"b""#);
    connectors.iter().for_each(|(name, ..)| drop(kafka().read_at_least(&input(name), 2)));

    run(&[
        "SELECT pg_logical_emit_message(true, 'prefix', 'content')",
        "DELETE FROM t WHERE id = 2",
        "ALTER TABLE t REPLICA IDENTITY FULL",
        "UPDATE t SET code = 'c' WHERE id = 1",
        "INSERT INTO t VALUES (3, 'd')",
    ]);
    await_whole(r#""code":"d""#);
    await_flattened(0);
    project.catch_up();
    run(&[
        "DELETE FROM t WHERE id = 3",
        "INSERT INTO t VALUES (3, 'd')",
        "UPDATE t SET code = 'e' WHERE id = 3",
        r#"INSERT INTO signals VALUES ('1', 'execute-snapshot', '{"data-collections": ["public.t"]}')"#,
    ]);
    await_whole(r#""snapshot":"incremental""#);
    await_flattened(1);
    connectors.iter().for_each(|(name, ..)| Connect::shared().remove(&project.topic(name)));
    project.catch_up();

    let history =
        json!([[1, "a", false], [1, "c", true], [2, "b", false], [3, "d", false], [3, "d", false], [3, "e", true]]);
    for (name, ..) in &connectors {
        let versions = versions(&project, name, "id");
        assert_eq!(complaints(&project, name), [""; 0], "{name}");
        assert_eq!(pick(&versions, &["id", "code", "is_current"]), history, "{name}");
        assert!(versions.iter().all(|version| version["born"] == "1961-03-05"));
    }
    let times = |name| pick(&versions(&project, name, "id")[1..], &["valid_to"]);
    assert_eq!([times("headers"), times("rewritten")], [times("whole"), times("whole")], "they have the commit times");

    let by_code = json!([["a", false], ["b", true], ["c", true], ["d", false], ["d", false], ["e", true]]);
    assert_eq!(pick(&versions(&project, "coded", "code"), &["code", "is_current"]), by_code);
    let [complaint] = &complaints(&project, "coded")[..] else { panic!("only the delete of `b` lacks its key") };
    assert!(complaint.contains("REPLICA IDENTITY FULL"), "{complaint}");
}
