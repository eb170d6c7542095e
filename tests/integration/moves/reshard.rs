//! `dimstream reshard`: the same history on other partitions.

use std::collections::BTreeMap;

use super::*;

fn customers(source: &str, partitions: i32) -> Project {
    let config = config_with_columns("{id: long, tier: string}", source, &["system_columns: {durable_key: true}"]);
    Project::with_input(&format!("{SHORT_SESSION}{config}"), partitions)
}

fn send(project: &Project, ids: std::ops::Range<i64>, tiers: &[&str]) {
    project.send(tiers.iter().flat_map(|name| ids.clone().map(|id| tier(id, name))));
}

/// Each member's tiers in order, from an output topic that agrees with the state and repeats no key.
fn tiers(project: &Project) -> BTreeMap<i64, String> {
    let events = project.events();
    let table = fold(&events);
    assert_eq!(table, project.export());
    assert_eq!(events.iter().filter(|event| event.json()["event"] == "insert").count(), table.len());
    let (mut partitions, mut owners) = (BTreeMap::new(), BTreeMap::new());
    for (row, partition) in events.iter().map(|event| (event.json(), event.partition)) {
        assert_eq!(*partitions.entry(row["id"].as_i64()).or_insert(partition), partition);
        assert_eq!(*owners.entry(row["durable_key"].as_i64()).or_insert(row["id"].as_i64()), row["id"].as_i64());
    }
    assert_eq!(table.iter().filter(|row| row["is_current"] == true).count(), partitions.len());
    let mut tiers = BTreeMap::<_, String>::new();
    for row in timelines(&table, &["id", "tier"]).as_array().unwrap() {
        *tiers.entry(row[0].as_i64().unwrap()).or_default() += row[1].as_str().unwrap();
    }
    tiers
}

fn each(ids: std::ops::Range<i64>, tiers: &str) -> impl Iterator<Item = (i64, String)> {
    ids.map(|id| (id, tiers.to_owned()))
}

#[test]
fn a_new_partition_count_keeps_the_history_and_what_waits_in_the_inbox() {
    let project = customers("", 2);
    send(&project, 0..40, &["a", "b"]);
    let mut service = project.start(&["run"]);
    kafka().read_at_least(&project.topic("out"), 120);
    project.run(&["reshard"]).exits(1).says("stop the service first");
    project.sibling().run(&["reshard"]).exits(1).says("still has workers");
    service.stop(Signal::Term).exits(0);
    let before = project.export();
    project.write("more.csv", "id,tier\n100,p\n101,p\n");
    project.run(&["publish", "more.csv"]).exits(0);
    send(&project, 0..50, &["c"]);

    project.run(&["reshard", "--partitions", "5"]).exits(0).says("moved 42 members from 2 partitions to 5");
    let mut after = project.export();
    after.retain(|row| row["tier"] != "p");
    assert_eq!((after.len(), after), (80, before));
    assert_eq!(kafka().partition_count(&project.topic("customer.changelog.2")), Some(5));
    wait_until("the old topics to go", || {
        ["changelog", "inbox"]
            .iter()
            .all(|kind| kafka().partition_count(&project.topic(&format!("customer.{kind}.1"))).is_none())
    });
    project.catch_up();
    assert_eq!(tiers(&project), each(0..40, "abc").chain(each(40..50, "c")).chain(each(100..102, "p")).collect());
}

#[test]
fn a_direct_source_that_has_grown_keeps_each_members_order_also_after_a_killed_reshard() {
    let project = customers("keyed: true", 3);
    send(&project, 0..60, &["a"]);
    project.catch_up();
    send(&project, 0..80, &["b", "c"]);
    kafka().grow_topic(&project.topic("in"), 4);
    send(&project, 0..80, &["d", "e"]);
    kafka().grow_topic(&project.topic("in"), 6);
    send(&project, 0..80, &["f"]);
    project.run(&["run", "--until-caught-up"]).exits(1).says("dimstream reshard");

    let mut killed = project.start(&["reshard"]);
    killed.wait_for_log("created topic");
    killed.stop(Signal::Kill);
    project.run(&["reshard"]).exits(0).says("to 6");
    send(&project, 0..80, &["g"]);
    project.catch_up();
    assert_eq!(tiers(&project), each(0..60, "abcdefg").chain(each(60..80, "bcdefg")).collect());
    wait_until("the killed try's topic to go", || {
        kafka().partition_count(&project.topic("customer.changelog.2")).is_none()
    });
}

#[test]
fn keys_written_in_a_new_way_never_make_a_member_twice() {
    let project = customers("keyed: true", 2);
    project.catch_up();
    project.send([tier(1, "a").in_partition(1)]);
    project.catch_up();
    // The timestamps do not help, and the new partition has never had a member.
    let reframed = Record::new(1, json!({"id": 1, "tier": "c"})).in_partition(0);
    project.send([tier(1, "b").in_partition(1), reframed].map(|record| record.at("2024-01-01T00:00:00Z")));
    project.run(&["run", "--until-caught-up"]).exits(1).says("written in another way");

    project.write("dimstream.yaml", project.read("dimstream.yaml").replace("keyed: true", "keyed: false"));
    project.run(&["reshard"]).exits(0);
    project.catch_up();
    assert_eq!(tiers(&project), each(1..2, "abc").collect());
}

#[test]
fn a_topic_that_grew_before_the_dimension_was_made_is_noticed() {
    let project = customers("keyed: true", 2);
    send(&project, 0..300, &["a", "b"]);
    kafka().grow_topic(&project.topic("in"), 3);
    send(&project, 0..300, &["c"]);
    project.run(&["run", "--until-caught-up"]).exits(1).says("has grown from 2 partitions");
    project.run(&["reshard"]).exits(0);
    project.catch_up();
    assert_eq!(tiers(&project), each(0..300, "abc").collect());
}

#[test]
fn a_truncate_still_expires_the_earlier_rows_that_arrive_after_a_reshard() {
    let project = customers("envelope: debezium", 2);
    let logged = |op, lsn: i64, row| envelope(op, lsn, 1_700_000_000_000 + lsn, row);
    let insert = |id: i64, lsn| Record::new(json!({"id": id}), logged("c", lsn, json!({"id": id, "tier": "a"})));
    project.send([Record::unkeyed(logged("t", 50, Value::Null)).in_partition(0)]);
    project.catch_up();

    project.write("dimstream.yaml", project.read("dimstream.yaml").replace("debezium", "debezium, keyed: false"));
    project.run(&["reshard", "--partitions", "3"]).exits(0);
    project.send((0..12).map(|id| insert(id, 44 + id + id / 6)));
    project.catch_up();
    let expected: Vec<_> = (0..12).map(|id| json!([id, id >= 6])).collect();
    assert_eq!(timelines(&project.export(), &["id", "is_current"]), json!(expected));
}

#[test]
fn a_tombstone_after_an_envelope_is_no_delete_after_a_reshard_either() {
    let project = customers("envelope: debezium, keyed: false", 2);
    let insert = |id: i64| Record::new(json!({"id": id}), json!({"op": "c", "after": {"id": id, "tier": "a"}}));
    project.send((0..12).map(insert));
    project.catch_up();

    project.run(&["reshard", "--partitions", "3"]).exits(0);
    project.send((0..12).map(|id| Record::tombstone(json!({"id": id}))));
    project.catch_up();
    assert_eq!(tiers(&project), each(0..12, "a").collect());
}
