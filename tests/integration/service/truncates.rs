//! A truncate reaches one partition, and its marker races the rows of the others.

use super::*;

const BOTH_PLACEMENTS: [&str; 2] = ["envelope: debezium", "envelope: debezium, keyed: false"];

/// Member `id` lives in partition `id % 2`.
fn row(op: &str, lsn: i64, id: i64, tier: &str) -> Record {
    debezium(op, lsn, json!({"id": id, "tier": tier})).in_partition(id as i32 % 2)
}

fn truncate(lsn: i64) -> Record {
    debezium("t", lsn, Value::Null).in_partition(0)
}

fn rewritten(record: &Record, source: Value) -> Record {
    let mut value = record.json();
    value["source"] = source;
    Record { value: Some(value.to_string().into()), ..record.clone() }
}

/// Runs the service to the end after each batch, and gives each version with its start and end in seconds.
fn history(project: &Project, batches: &[&[Record]]) -> Value {
    for batch in batches {
        project.send(batch.iter().cloned());
        project.catch_up();
    }
    let mut versions = version_fields(&project.topic("out"), &["id", "tier", "valid_from", "valid_to"]);
    for time in
        versions.as_array_mut().unwrap().iter_mut().flat_map(|version| &mut version.as_array_mut().unwrap()[2..])
    {
        let seconds = time.as_str().map(|text| text.trim_start_matches("2024-01-01T00:00:").trim_end_matches('Z'));
        *time = json!(seconds);
    }
    versions
}

#[test]
fn a_shard_that_is_behind_loses_no_change_and_leaves_no_member_current() {
    for source in BOTH_PLACEMENTS {
        let project = customers(source, 2);
        let toasted = debezium("u", 21, json!({"id": 1, "tier": "c", "phone": "__debezium_unavailable_value"}));
        let early =
            [row("c", 10, 1, "a"), row("c", 11, 2, "a"), row("c", 12, 3, "a"), row("c", 13, 7, "a"), truncate(30)];
        let late = [
            row("u", 20, 1, "b"),
            toasted.in_partition(1),
            row("u", 22, 3, "a"),
            row("c", 23, 5, "a"),
            row("u", 24, 5, "b"),
            row("d", 25, 7, "a"),
            row("c", 26, 7, "b"),
            row("c", 40, 3, "a"),
        ];
        let expected = json!([
            [1, "a", "10", "20"],
            [1, "b", "20", "21"],
            [1, "c", "21", "30"],
            [2, "a", "11", "30"],
            [3, "a", "12", "30"],
            [3, "a", "40", null],
            [5, "a", "23", "24"],
            [5, "b", "24", "30"],
            [7, "a", "13", "25"],
            [7, "b", "26", "30"],
        ]);
        assert_eq!(history(&project, &[&early, &late]), expected, "{source}");
        assert_eq!(project.dead_letters(), []);
    }
}

#[test]
fn a_shard_that_is_ahead_keeps_reloaded_rows_and_a_resent_truncate_does_nothing() {
    for source in BOTH_PLACEMENTS {
        let project = customers(source, 2);
        let loaded = [1, 3, 5].map(|id| row("c", 10 + id, id, "a"));
        let reloaded = [row("c", 40, 1, "a"), row("r", 41, 3, "a"), row("c", 42, 7, "a")];
        let home = [row("c", 12, 2, "a"), truncate(30), row("c", 43, 2, "a")];
        let expected = json!([
            [1, "a", "11", null],
            [2, "a", "12", "30"],
            [2, "a", "43", null],
            [3, "a", "13", null],
            [5, "a", "15", "30"],
            [7, "a", "42", null],
        ]);
        assert_eq!(history(&project, &[&[loaded.clone(), reloaded.clone()].concat(), &home]), expected, "{source}");
        let before = project.events();
        history(&project, &[&[loaded, reloaded, home].concat()]);
        assert_eq!(project.events(), before);
    }
}

#[test]
fn changes_of_the_truncates_own_transaction_go_before_its_marker_version() {
    let project = Project::with_input(&customer_config("envelope: debezium", &["on_delete: mark"]), 2);
    let at_30 = |lsn: i64, record| {
        rewritten(&record, json!({"ts_ms": 1_704_067_230_000u64, "sequence": format!("[29,{lsn}]")}))
    };
    let late = [at_30(28, row("u", 1, 1, "b")), at_30(29, row("u", 1, 1, "c"))];
    let expected = json!([
        [1, "a", "10", "30"],
        [1, "b", "30", "30.000001"],
        [1, "c", "30.000001", "30.000002"],
        [1, "c", "30.000002", null],
    ]);
    assert_eq!(history(&project, &[&[row("c", 10, 1, "a"), truncate(30)], &late]), expected);
}

#[test]
fn rows_count_again_when_positions_restart_after_a_truncate() {
    let project = customers("envelope: debezium", 2);
    let restarted = rewritten(&row("c", 1, 1, "b"), json!({"ts_ms": 1_704_067_250_000u64, "sequence": "[1,2]"}));
    let versions = history(&project, &[&[row("c", 10, 1, "a"), truncate(30)], &[restarted]]);
    assert_eq!(versions, json!([[1, "a", "10", "30"], [1, "b", "50", null]]));
}

#[test]
fn in_time_order_a_row_that_cannot_return_is_reported() {
    let project = customers("envelope: debezium, time_column: at", 2);
    let dated = |op, lsn, id: i64, second: i64| {
        debezium(op, lsn, json!({"id": id, "tier": "a", "at": format!("2024-01-01T00:00:{second}Z")})).in_partition(1)
    };
    let first = [dated("c", 10, 1, 10), dated("c", 11, 3, 50), dated("c", 12, 5, 12), truncate(30)];
    let versions = history(&project, &[&first, &[dated("c", 20, 7, 20), dated("c", 40, 1, 10), dated("c", 41, 5, 41)]]);
    let expected = json!([
        [1, "a", "10", "30"],
        [3, "a", "50", "50.000001"],
        [5, "a", "12", "30"],
        [5, "a", "41", null],
        [7, "a", "20", "30"]
    ]);
    assert_eq!(versions, expected);
    let [report] = &project.dead_letters()[..] else { panic!("one row stays deleted") };
    assert!(report.header("__connect.errors.exception.message").contains("the member stays deleted"));
}

#[test]
fn the_dimension_stops_where_positions_cannot_decide() {
    let unplaced = |record| rewritten(&record, json!({"ts_ms": 1_704_067_229_000u64}));
    let cases = [
        (BOTH_PLACEMENTS[1], [row("c", 10, 1, "a"), unplaced(truncate(30))], "has no log position"),
        (BOTH_PLACEMENTS[0], [unplaced(row("r", 10, 1, "a")), truncate(30)], "before or after a truncate"),
    ];
    for (source, [member, truncate], cause) in cases {
        let project = customers(source, 2);
        history(&project, &[&[member]]);
        project.send([truncate]);
        project.run(&["run", "--until-caught-up"]).exits(1).says(cause).says("on_truncate: ignore");
        project.configure(&customer_config(&format!("{source}, on_truncate: ignore"), &[]));
        project.catch_up();
        assert_eq!(version_fields(&project.topic("out"), &["id", "is_current"]), json!([[1, true]]));
    }
}

#[test]
fn a_sweep_spans_transactions() {
    const MEMBERS: i64 = 26_000;
    let project = customers("envelope: debezium", 1);
    project.send((0..MEMBERS).map(|id| row("c", 10, id * 2, "a")).chain([truncate(30), row("c", 40, 0, "a")]));
    project.catch_up();
    let mut table = fold(&project.events());
    assert_eq!(table.len() as i64, MEMBERS + 1);
    table.retain(|version| version["is_current"] == true);
    assert_eq!(pick(&table, &["id", "version"]), json!([[0, 2]]));
}

#[test]
fn a_truncate_stops_the_dimension_when_told_to() {
    let project = customers("envelope: debezium, on_truncate: stop", 1);
    let row = |id| json!({"id": id, "tier": "a"});
    project.send([debezium("c", 1, row(1)), debezium("t", 2, Value::Null), debezium("c", 3, row(2))]);

    // A restart must not get past it either.
    for _ in 0..2 {
        project.run(&["run"]).exits(1).says("customer").says("truncate");
    }
    assert_eq!(event_fields(&project, &["id", "event"]), json!([[1, "insert"]]));
}
