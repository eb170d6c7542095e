//! Sources that are not what they seemed when the service started.

use serde_json::json;

use crate::support::{Project, Record, fold, kafka, pick};

#[test]
fn a_debezium_topic_that_was_empty_and_has_other_keys_is_placed_by_key() {
    let project = Project::on(
        kafka(),
        "workers: 1
dimensions:
  customer:
    key: [email]
    columns: {email: string, tier: string}
    sources: [{topic: $ID.in, envelope: debezium}]
    output: {topic: $ID.out}",
    );
    kafka().create_topic(&project.topic("in"), 2);
    let siblings = [project.sibling(), project.sibling()];
    let mut services = siblings.each_ref().map(|sibling| sibling.start(&["run"]));
    services.iter_mut().for_each(|service| service.wait_until_ready());
    let send = |row: i32, tier: &str| {
        let change = json!({"op": "c", "after": {"email": "a@example.com", "tier": tier}, "source": {"ts_ms": row}});
        project.send([Record::new(json!({"id": row}), change).in_partition(row)]);
    };
    send(0, "silver");
    kafka().read_at_least(&project.topic("out"), 1);
    send(1, "gold");
    let table = fold(&kafka().read_at_least(&project.topic("out"), 3));
    assert_eq!(pick(&table, &["tier", "version", "is_current"]), json!([["silver", 1, false], ["gold", 2, true]]));
    assert!(services.iter().all(|service| !service.log().contains("has stopped")));
}

#[test]
fn a_dimension_that_waits_for_its_topic_holds_up_no_other() {
    let project = Project::on(
        kafka(),
        "workers: 1
dimensions:
  early: {key: [id], columns: {id: long}, sources: [{topic: $ID.early, keyed: true}], output: {topic: $ID.early.out}}
  late: {key: [id], columns: {id: long}, sources: [{topic: $ID.late, keyed: true}], output: {topic: $ID.late.out}}",
    );
    let mut service = project.start(&["run"]);
    service.wait_for_log("waiting for it");
    for name in ["early", "late"] {
        kafka().create_topic(&project.topic(name), 2);
        kafka().produce(&project.topic(name), [Record::new(1, json!({"id": 1}))]);
        assert_eq!(kafka().read_at_least(&project.topic(&format!("{name}.out")), 1).len(), 1);
    }
}
