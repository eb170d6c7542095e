//! Records that cannot be applied.

use super::*;

fn bad(id: i64) -> Record {
    keyed(json!({"id": id, "tier": {"not": "text"}}))
}

#[test]
fn a_bad_record_goes_to_the_dead_letters_unchanged_and_the_partition_goes_on() {
    let nested = format!(r#"{{"id": 1, "notes": {}{}}}"#, "[".repeat(5000), "]".repeat(5000));
    // Each record, its code, and what its message must name.
    let cases = [
        (Record::bytes(Some(br#"{"id":1}"#.into()), Some(b"\xff\x00not json".into())), "malformed", "JSON"),
        (Record::new(r#"{"id":1}"#, r#"{"id": 1, "age": 3"#), "malformed", "JSON"),
        (keyed(json!({"id": null, "age": 3})), "null_key", "id"),
        (keyed(json!({"id": 1, "age": "three"})).with_header("trace", "abc"), "wrong_type", "age"),
        (keyed(json!({"id": 1, "age": 3.5})), "wrong_type", "age"),
        (Record::new(r#"{"id":1}"#, nested), "too_deep", "nested"),
        // It fits in a Kafka record, and its event, with the member's `notes`, does not.
        (keyed(json!({"id": 0, "name": "n".repeat(600_000)})), "too_large", "max.message.bytes"),
    ];
    for source in ["keyed: true", "keyed: false"] {
        let columns = "{id: long, age: int, name: string, notes: json}";
        let project = Project::with_input(&config_with_columns(columns, source, &[]), 1);
        project.send([keyed(json!({"id": 0, "notes": ["n".repeat(600_000)]}))]);
        project.send(cases.iter().map(|(record, ..)| record.clone()).chain([keyed(json!({"id": 2}))]));
        project.catch_up();

        assert_eq!(event_fields(&project, &["id", "event"]), json!([[0, "insert"], [2, "insert"]]));
        let mut letters = project.dead_letters();
        letters.sort_by_key(|letter| letter.header("__connect.errors.offset").to_owned());
        assert_eq!(letters.len(), cases.len());
        for (offset, (letter, (record, code, named))) in (1..).zip(letters.iter().zip(&cases)) {
            let message = letter.header("__connect.errors.exception.message");
            assert!(letter.key == record.key && letter.value == record.value, "changed bytes: {message}");
            assert!(record.headers.iter().all(|header| letter.headers.contains(header)), "lost a header: {message}");
            assert!(message.contains(named), "{message}");
            assert_eq!(letter.header("dimstream.error.code"), *code, "{message}");
            assert_eq!(letter.header("__connect.errors.topic"), project.topic("in"));
            assert_eq!(letter.header("__connect.errors.partition"), "0");
            assert_eq!(letter.header("__connect.errors.offset"), i32::to_string(&offset));
        }
    }
}

#[test]
fn a_record_larger_than_the_brokers_default_limit_does_not_block_the_partition() {
    for source in ["keyed: true", "keyed: false"] {
        let project = Project::on(kafka(), &customer_config(source, &[]));
        kafka().create_topic_with(&project.topic("in"), 1, &[("max.message.bytes", "4000000")]);
        // Random, so that compression does not help.
        let mut random = fastrand::Rng::with_seed(1);
        let huge = tier(1, &std::iter::repeat_with(|| random.alphanumeric()).take(3_000_000).collect::<String>());
        project.send([huge.clone(), tier(2, "a")]);
        project.catch_up();

        assert_eq!(event_fields(&project, &["id"]), json!([[2]]));
        let letters = project.dead_letters();
        assert_eq!(letters.len(), 1);
        assert_eq!(letters[0].header("dimstream.error.code"), "too_large");
        assert!(letters[0].value == huge.value);
    }
}

#[test]
fn too_many_rejects_in_a_row_stop_the_dimension() {
    let project = Project::with_input(&customer_config("keyed: true", &["max_rejects: 3"]), 1);
    project.send([bad(1), bad(2), tier(3, "a"), bad(4), bad(5), tier(6, "a")]);
    project.catch_up();
    assert_eq!(project.dead_letters().len(), 4);

    project.send((7..12).map(bad).chain([tier(12, "a")]));
    project.run(&["run"]).exits(1).says("max_rejects").says("tier");
    assert_eq!(event_fields(&project, &["id"]), json!([[3], [6]]));
}

#[test]
fn on_error_fail_stops_at_the_record_and_skip_passes_over_it() {
    let project = Project::with_input(&customer_config("keyed: true", &["on_error: fail"]), 1);
    project.send([tier(1, "a"), bad(2), tier(3, "a")]);
    project.run(&["run"]).exits(1).says("tier").says(&project.topic("in"));
    assert_eq!(event_fields(&project, &["id"]), json!([[1]]));

    project.configure(&customer_config("keyed: true", &["on_error: skip"]));
    project.catch_up();
    assert_eq!(event_fields(&project, &["id"]), json!([[1], [3]]));
    if kafka().partition_count(&project.topic("out.dead-letters")).is_some() {
        assert_eq!(project.dead_letters(), []);
    }
}
