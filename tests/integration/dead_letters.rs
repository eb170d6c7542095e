//! `dead-letters list` and `dead-letters replay`, after a config that rejected too much has been mended.

use serde_json::{Value, json};

use crate::support::*;

/// `age` is too narrow as an `int` for the values in these tests.
fn config(age: &str, source: &str) -> String {
    config_with_columns(&format!("{{id: long, tier: string, age: {{type: {age}, change: overwrite}}}}"), source, &[])
}

const HUGE: i64 = 1 << 40;

fn reject_then_mend(source: &str, records: impl IntoIterator<Item = Record>) -> Project {
    let project = Project::with_input(&config("int", source), 3);
    project.send(records);
    project.catch_up();
    project.configure(&config("long", source));
    project
}

/// Each outcome with the member of its record, in the order of the members.
fn replay(project: &Project, options: &[&str]) -> Value {
    let letters = project.run(&["dead-letters", "list"]).exits(0).json_lines();
    let member = |line: &Value| {
        let is_same = |letter: &&Value| ["partition", "offset"].iter().all(|part| letter[part] == line[part]);
        let key: Value = letters.iter().find(is_same).unwrap()["key"].as_str().unwrap().parse().unwrap();
        key["id"].as_i64()
    };
    let mut lines = project.run(&[&["dead-letters", "replay"], options].concat()).exits(0).json_lines();
    lines.sort_by_key(member);
    lines.iter().map(|line| json!([member(line), line["outcome"]])).collect()
}

fn table(project: &Project) -> Value {
    project.catch_up();
    pick(&by_member(fold(&project.events())), &["id", "tier", "age"])
}

/// All in one millisecond, so that only their offsets order them.
fn plain(id: i64, tier: &str, age: Value) -> Record {
    keyed(json!({"id": id, "tier": tier, "age": age})).at("2024-01-10T00:00:00Z")
}

#[test]
fn in_log_order_a_replay_applies_once_and_never_over_a_later_record() {
    let project = reject_then_mend(
        "",
        [
            plain(1, "A", json!(1)),
            plain(1, "B", json!(HUGE)),
            plain(1, "C", json!(HUGE)),
            // Overwritten since.
            plain(2, "A", json!(1)),
            plain(2, "B", json!(HUGE)),
            plain(2, "A", json!(2)),
            // Deleted since, which left no trace in the state.
            plain(3, "A", json!(HUGE)),
            Record::tombstone(json!({"id": 3})),
            plain(4, "A", json!("old")),
            plain(5, "A", json!(HUGE)),
        ],
    );
    let listed = project.run(&["dead-letters", "list"]).exits(0).says("6 wrong_type").json_lines();
    let letter = listed.iter().find(|letter| letter["key"] == r#"{"id":4}"#).unwrap();
    assert_eq!(
        (&letter["value"], &letter["time"]),
        (&json!(r#"{"id":4,"tier":"A","age":"old"}"#), &json!("2024-01-10T00:00:00Z"))
    );
    assert!(letter["message"].as_str().unwrap().starts_with("column `age`"));
    assert_eq!(replay(&project, &["--code", "null_key"]), json!([]));

    let outcomes = |[b, c, last]: [&str; 3]| {
        json!([[1, b], [1, c], [2, "superseded"], [3, "superseded"], [4, "rejected"], [5, last]])
    };
    assert_eq!(replay(&project, &["--dry-run"]), outcomes(["replayable"; 3]));
    // With the service stopped both replays are sent, and it is for the shards to drop the second.
    for _ in 0..2 {
        assert_eq!(replay(&project, &[]), outcomes(["replayed"; 3]));
    }
    let expected = json!([[1, "A", 1], [1, "B", HUGE], [1, "C", HUGE], [2, "A", 2], [5, "A", HUGE]]);
    assert_eq!(table(&project), expected);
    assert_eq!(replay(&project, &[]), outcomes(["superseded", "needless", "needless"]));
}

#[test]
fn a_direct_dimension_goes_by_the_positions_in_the_database_log() {
    let change = |id: i64, tier: &str, age: i64, lsn: i64| {
        Record::new(json!({"id": id}), envelope("u", lsn, 1000, json!({"id": id, "tier": tier, "age": age})))
    };
    let records = [change(1, "A", 1, 10), change(1, "B", HUGE, 11), change(2, "A", HUGE, 12), change(2, "B", 1, 13)];
    let project = reject_then_mend("envelope: debezium", records.into_iter().chain([change(3, "A", HUGE, 14)]));
    for _ in 0..2 {
        assert_eq!(replay(&project, &[]), json!([[1, "replayed"], [2, "superseded"], [3, "replayed"]]));
    }
    project.send([change(3, "B", 1, 15)]);
    let rows = table(&project);
    assert_eq!(rows.as_array().unwrap().last(), Some(&json!([3, "B", 1])));
    // The service may take the new record or the replay first, but the record has the last word.
    let newest = json!([[1, "A", 1], [1, "B", HUGE], [2, "B", 1], [3, "B", 1]]);
    let rows: Value = rows.as_array().unwrap().iter().filter(|row| **row != json!([3, "A", HUGE])).cloned().collect();
    assert_eq!(rows, newest);
}

#[test]
fn changes_that_share_a_position_go_by_their_offsets() {
    let change = |id: i64, tier: &str, age: i64| {
        let mut change = envelope("u", 1, 0, json!({"id": id, "tier": tier, "age": age}));
        change["source"] = json!({"ts_ms": 1000, "file": "log.000001", "pos": 4, "row": 0});
        Record::new(json!({"id": id}), change)
    };
    let records = [change(1, "A", 1), change(1, "B", HUGE), change(2, "A", HUGE), change(2, "B", 1)];
    let project = reject_then_mend("envelope: debezium", records);
    assert_eq!(replay(&project, &[]), json!([[1, "replayed"], [2, "superseded"]]));
    assert_eq!(table(&project), json!([[1, "A", 1], [1, "B", HUGE], [2, "B", 1]]));
}

#[test]
fn in_time_order_a_replay_is_a_late_change() {
    let change = |tier: &str, age: i64, at: &str| keyed(json!({"id": 1, "tier": tier, "age": age, "at": at}));
    let records = [change("A", 1, "2024-01-10"), change("B", HUGE, "2024-01-20"), change("C", 3, "2024-01-30")];
    let project = reject_then_mend("time_column: at", records);
    assert_eq!(replay(&project, &[]), json!([[1, "replayed"]]));
    assert_eq!(table(&project), json!([[1, "A", 1], [1, "B", HUGE], [1, "C", 3]]));
    assert_eq!(replay(&project, &[]), json!([[1, "needless"]]));
}
