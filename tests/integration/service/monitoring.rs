//! Probes, metrics and logs.

use super::*;

#[test]
fn probes_and_metrics_follow_the_service() {
    let project = customers("keyed: true", 2);
    let mut service = project.start(&["run"]);
    assert_eq!(service.get("/livez").status, 200);
    service.wait_until_ready();

    project.send([tier(1, "a"), tier(1, "b"), Record::new(r#"{"id":2}"#, "not json")]);
    wait_until("the records to be counted", || service.metric("dimstream_records_total") == 3.0);
    assert_eq!(service.metric("dimstream_events_total"), 3.0);
    assert_eq!(service.metric("dimstream_dead_letters_total"), 1.0);
    assert_eq!(service.get("/livez").status, 200);
}

#[test]
fn json_logs_hold_no_row_values_and_no_secrets() {
    let dimension = customer_config("keyed: true", &["max_rejects: 4"]);
    let project = Project::with_input(
        &format!("  properties: {{security.protocol: plaintext, sasl.password: private-password}}\n{dimension}"),
        1,
    );
    project.send([
        keyed(json!({"id": 918273645, "tier": "private-tier", "unmapped": "private-extra"})),
        Record::new("private-key", "private-text"),
        keyed(json!({"id": "private-id"})),
        keyed(json!({"id": 918273645, "tier": ["private-item"]})),
        Record::new("private-key", r#"{"id": 918273645, "tier": "private-unclosed"#),
        keyed(json!({"id": "private-id"})),
    ]);
    let outcome = project.run(&["run", "--log-format", "json", "--log-level", "trace"]).exits(1).says("max_rejects");

    assert_eq!(outcome.stdout, "");
    for line in outcome.log.lines() {
        assert!(serde_json::from_str::<Value>(line).is_ok_and(|entry| entry["level"].is_string()), "{line}");
        assert!(!line.contains("private-") && !line.contains("918273645"), "{line}");
    }
}
