//! What the service sets up at its start, and what it refuses to start or go on with.

use super::*;

const CATCH_UP: &[&str] = &["run", "--until-caught-up"];

#[test]
fn topics_are_created_with_the_settings_that_the_guarantee_needs() {
    let project = customers("keyed: true", 3);
    project.catch_up();

    for compacted in ["out", "catalog", "customer.changelog.1"] {
        assert_eq!(kafka().topic_settings(&project.topic(compacted))["cleanup.policy"], "compact", "{compacted}");
    }
    for partitioned in ["out", "customer.changelog.1", "customer.inbox.1"] {
        assert_eq!(kafka().partition_count(&project.topic(partitioned)), Some(3), "{partitioned}");
    }
    assert_eq!(kafka().topic_settings(&project.topic("customer.inbox.1"))["retention.ms"], "-1");
    assert_eq!(project.dead_letters(), []);
}

#[test]
fn a_changelog_that_is_not_compacted_is_refused() {
    let project = customers("keyed: true", 1);
    let changelog = project.topic("customer.changelog.1");
    kafka().create_topic_with(&changelog, 1, &[("cleanup.policy", "delete")]);
    project.run(CATCH_UP).exits(1).says(&changelog).says("compact");
}

#[test]
fn a_missing_source_topic_is_named() {
    let project = Project::on(kafka(), &customer_config("keyed: true", &[]));
    project.run(CATCH_UP).exits(1).says(&project.topic("in"));
    assert_eq!(kafka().partition_count(&project.topic("in")), None);
}

#[test]
fn a_direct_source_that_gains_partitions_stops_the_dimension() {
    let project = Project::with_input(&(SHORT_SESSION.to_owned() + &customer_config("keyed: true", &[])), 1);
    project.send((0..20).map(|id| tier(id, "a")));
    project.catch_up();
    kafka().grow_topic(&project.topic("in"), 3);
    project.send((0..20).map(|id| tier(id, "b")));

    project.run(&["run"]).exits(1).says("partitions").says("reshard");
    let mut current = fold(&project.events());
    current.retain(|row| row["is_current"] == true);
    assert_eq!(current.len(), 20);
}

#[test]
fn a_wrong_config_names_the_place_and_the_nearest_valid_key() {
    let project = Project::new(&customer_config("envelop: debezium", &[]));
    let outcome = project.run(&["run"]).exits(2).says("dimstream.yaml").says("`envelop`").says("envelope");
    assert_eq!(outcome.stdout, "");
}

#[test]
fn a_kafka_setting_that_the_guarantee_rests_on_is_refused() {
    let config =
        format!("  properties: {{isolation.level: read_uncommitted}}\n{}", customer_config("keyed: true", &[]));
    Project::on(kafka(), &config).run(&["run"]).exits(2).says("isolation.level");
}

#[test]
fn an_unreachable_broker_is_one_message_with_the_remedy() {
    let closed = format!("127.0.0.1:{}", free_port());
    let project = Project::on(&Kafka::connect(&closed), &customer_config("keyed: true", &[]));
    let outcome = project.run(&["run"]).exits(1).says("kafka.brokers");
    assert_eq!(outcome.log.lines().filter(|line| line.contains(&closed)).count(), 1, "{}", outcome.log);
}
