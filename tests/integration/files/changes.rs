//! Files of changes: their events, their dates, and rows that cannot be applied.

use serde_json::json;

use super::*;

#[test]
fn changes_apply_in_the_order_of_their_rows_and_files() {
    let project = customers(&[]);
    on_day(&project, "apply", 1, &["1,tin", "2,tin"]).exits(0).says("applied as of 2024-01-01T00:00:00Z: 2 rows");
    let events = on_day(&project, "apply", 3, &["1,gold", "1,gold,555", "1,tin,555"]).exits(0).json_lines();
    let expected = json!([["expire", 1], ["insert", 3], ["overwrite", 3], ["expire", 3], ["insert", 4]]);
    assert_eq!(pick(&events, &["event", "surrogate_key"]), expected);
    assert_eq!(exported(&project), ["1 tin 01-03", "1 gold 03-03", "1 tin 03-", "2 tin 01-"]);
}

#[test]
fn a_file_dated_before_the_last_is_refused_in_log_order_only() {
    let project = customers(&[]);
    on_day(&project, "apply", 5, &["1,tin"]).exits(0);
    on_day(&project, "apply", 4, &["2,tin"]).exits(1).says("before the last file").says("time_column");
    on_day(&project, "apply --as-of 2024-01-06", 4, &["2,tin"]).exits(0);
    on_day(&project, "apply --as-of yesterday", 7, &["3,tin"]).exits(2).says("--as-of");
    assert_eq!(exported(&project), ["1 tin 05-", "2 tin 06-"]);

    let timed = Project::new(&config("[{time_column: phone}]", &[]));
    on_day(&timed, "apply", 5, &["1,gold,2024-01-05"]).exits(0);
    on_day(&timed, "apply", 4, &["1,tin,2024-01-04"]).exits(0);
    assert_eq!(exported(&timed), ["1 tin 04-05", "1 gold 05-"]);
}

#[test]
fn a_date_is_in_the_zone_of_its_source_and_no_date_is_now() {
    let project = Project::new(&config("[{time_zone: Europe/Berlin}]", &[]));
    assert_eq!(on_day(&project, "apply", 5, &["1,tin"]).json_lines()[0]["valid_from"], "2024-01-04T23:00:00Z");
    let before = jiff::Timestamp::now() - jiff::SignedDuration::from_secs(1);
    let events = project.run_with_stdin(&["apply", "-"], csv(&["2,tin"])).exits(0).json_lines();
    assert!(events[0]["valid_from"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap() > before);
}

#[test]
fn a_version_that_a_correction_removes_gets_a_line() {
    let project = Project::new(&config("[{time_column: at}]", &[]));
    let change =
        |tier: &str, day: u32| format!("{}\n", json!({"id": 1, "tier": tier, "at": format!("2024-01-0{day}")}));
    let outcome = project.run_with_stdin(&["apply", "-"], change("a", 1) + &change("b", 2) + &change("a", 2)).exits(0);
    assert!(outcome.json_lines().contains(&json!({"event": "remove", "surrogate_key": 2})), "{}", outcome.stdout);
    assert_eq!(exported(&project), ["1 a 01-"]);
}

#[test]
fn json_lines_of_a_debezium_source_are_envelopes() {
    let project = Project::new(&config("[{envelope: debezium}]", &[]));
    let line = |op: &str, day: i64, tier: &str| {
        format!("{}\n", envelope(op, day, 1_703_980_800_000 + day * 86_400_000, json!({"id": 1, "tier": tier})))
    };
    let log = line("c", 1, "tin") + &line("u", 2, "gold") + &line("d", 3, "gold");
    project.run_with_stdin(&["apply", "-"], &log).exits(0);
    assert_eq!(project.run_with_stdin(&["apply", "-"], &log).exits(0).says("3 replayed").stdout, "");
    project.run_with_stdin(&["apply", "-"], line("t", 4, "")).exits(1).says("line 1 is a truncate");
    on_day(&project, "apply", 5, &["2,tin"]).exits(0);
    assert_eq!(exported(&project), ["1 tin 01-02", "1 gold 02-03", "2 tin 05-"]);
}

#[test]
fn unknown_members_come_first_and_once() {
    let project = customers(&["unknown_members: {-1: Unknown}"]);
    let keys = |outcome: Outcome| pick(&outcome.exits(0).json_lines(), &["surrogate_key", "tier"]);
    assert_eq!(keys(on_day(&project, "apply", 1, &["1,tin"])), json!([[-1, "Unknown"], [1, "tin"]]));
    assert_eq!(keys(on_day(&project, "apply --snapshot", 2, &["1,tin", "2,tin"])), json!([[2, "tin"]]));
}

#[test]
fn rejected_rows_are_named_by_line_and_kept() {
    let project = customers(&[]);
    let outcome = on_day(&project, "apply", 1, &["1,tin", ",secret", "3,a,b,c", "4,tin"]).exits(3);
    let outcome = outcome.says("line 3: column `id`").says("line 4: the row has 4 fields").says("state/rejected/");
    assert!(!outcome.log.contains("secret"));
    assert_eq!(exported(&project), ["1 tin 01-", "4 tin 01-"]);
    assert_eq!(
        pick(&kept_rows(&project), &["file", "line", "code", "header", "row"]),
        json!([
            ["2024-01-01.csv", 3, "null_key", "id,tier,phone", ",secret,"],
            ["2024-01-01.csv", 4, "malformed", "id,tier,phone", "3,a,b,c"]
        ])
    );
}

#[test]
fn on_error_and_max_rejects_decide_what_a_bad_row_does() {
    let failing = customers(&["on_error: fail"]);
    assert_eq!(on_day(&failing, "apply", 1, &["1,tin", "x,tin"]).exits(1).says("line 3").says("`fail`").stdout, "");
    assert!(exported(&failing).is_empty());

    let skipping = customers(&["on_error: skip"]);
    on_day(&skipping, "apply", 1, &["1,tin", "x,tin"]).exits(3).says("1 rejected");
    assert_eq!((exported(&skipping).len(), kept_rows(&skipping).len()), (1, 0));

    let limited = customers(&["max_rejects: 2"]);
    for command in ["apply", "apply --snapshot"] {
        on_day(&limited, command, 1, &["1,tin", "x,a", "x,b", "x,c"]).exits(1).says("max_rejects");
        on_day(&limited, command, 1, &["x,a", "x,b", "1,tin", "x,c"]).exits(3);
    }
}

#[test]
fn a_row_that_applies_but_for_a_fixed_column_is_reported() {
    let project = Project::new(&config("[]", &[]).replace("change: overwrite", "change: fixed"));
    on_day(&project, "apply", 1, &["1,tin,5"]).exits(0);
    on_day(&project, "apply --snapshot", 2, &["1,gold,6"]).exits(0).says("line 2: column `phone`");
    assert_eq!(exported(&project), ["1 tin 01-02", "1 gold 02-"]);
    assert_eq!(pick(&kept_rows(&project), &["code", "applied"]), json!([["fixed_changed", true]]));
}

#[test]
fn files_and_events_are_json_whatever_format_the_topics_have() {
    let config = config("[{format: avro}]", &[]).replace("$ID.out", "$ID.out, format: avro");
    let project = Project::new(&format!("schema_registry: {{url: \"http://127.0.0.1:{}\"}}\n{config}", free_port()));
    let events = project.run_with_stdin(&["apply", "-"], r#"{"id": 1, "tier": "tin"}"#).exits(0).json_lines();
    assert_eq!(pick(&events, &["event", "tier"]), json!([["insert", "tin"]]));
}

#[test]
fn a_field_that_no_column_takes_is_reported_once() {
    let rows = "{\"id\":1,\"spare\":1}\n{\"spare\":2,\"id\":2}\n";
    let log = customers(&[]).run_with_stdin(&["apply", "-"], rows).exits(0).log;
    assert_eq!(log.matches("no column takes the field \"spare\"").count(), 1, "{log}");
}
