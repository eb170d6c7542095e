//! Each accident heals itself, or stops with a remedy that is then carried out.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use rdkafka::admin::{AlterConfig, ResourceSpecifier};
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::{Offset, TopicPartitionList};
use serde_json::json;

use crate::rig::Rig;
use crate::support::{Outcome, Process, Project, Record, Signal, kafka, wait_until};

/// Two dimensions of one topic, one of each placement.
const PAIR: &str = "workers: 1
dimensions:
  direct: {key: [id], columns: {id: long}, sources: [{topic: $ID.in, keyed: true}], output: {topic: $ID.direct}}
  routed: {key: [id], columns: {id: long}, sources: [{topic: $ID.in}], output: {topic: $ID.routed}}";

fn add(project: &Project, ids: impl IntoIterator<Item = i64>) {
    project.send(ids.into_iter().map(|id| Record::new(id, json!({"id": id}))));
}

fn ids(project: &Project, dimension: &str) -> Vec<i64> {
    kafka().read(&project.topic(dimension)).iter().map(|event| event.json()["id"].as_i64().unwrap()).collect()
}

#[track_caller]
fn stops(project: &Project) -> Outcome {
    project.run(&["run", "--until-caught-up"]).exits(1)
}

#[track_caller]
fn both_stop(project: &Project, cause: &str) {
    let outcome = stops(project).says("dimstream carry-on");
    for dimension in ["direct", "routed"] {
        let is_stop = |line: &str| line.contains(&format!("{dimension} has stopped")) && line.contains(cause);
        assert!(outcome.log.lines().any(is_stop), "{}", outcome.log);
    }
}

fn carry_on(project: &Project, dimension: &str) -> Outcome {
    project.run(&["carry-on", "--dimension", dimension])
}

/// A rig that has worked and stopped.
fn used_rig() -> Rig {
    let mut rig = Rig::new(kafka(), "workers: 1", 20);
    rig.feed(kafka(), 100);
    rig.project.catch_up();
    rig
}

#[track_caller]
fn heals(rig: &mut Rig) -> Outcome {
    rig.feed(kafka(), 50);
    let outcome = rig.project.catch_up();
    rig.assert_exact(kafka());
    outcome
}

fn at(topic: &str, offset: Offset) -> TopicPartitionList {
    let mut list = TopicPartitionList::new();
    list.add_partition_offset(topic, 0, offset).unwrap();
    list
}

/// As retention does.
fn delete_all_records(topic: &str) {
    let deleted =
        kafka().administer(async |admin, options| admin.delete_records(&at(topic, Offset::End), options).await);
    deleted.elements()[0].error().unwrap();
}

fn delete_topic(topic: &str) {
    kafka().administer(async |admin, options| admin.delete_topics(&[topic], options).await).remove(0).unwrap();
    wait_until("the topic to go", || kafka().partition_count(topic).is_none());
}

fn delete_group(group: &str) {
    wait_until("the group to be deleted", || {
        kafka().administer(async |admin, options| admin.delete_groups(&[group], options).await)[0].is_ok()
    });
}

fn set_cleanup_policy(topic: &str, policy: &str) {
    let altered = AlterConfig::new(ResourceSpecifier::Topic(topic)).set("cleanup.policy", policy);
    kafka().administer(async |admin, options| admin.alter_configs([&altered], options).await).remove(0).unwrap();
    wait_until("the policy to change", || kafka().topic_settings(topic)["cleanup.policy"] == policy);
}

fn replace_state(from: &Path, to: &Path) {
    if to.exists() {
        fs::remove_dir_all(to).unwrap();
    }
    Process::run(Command::new("cp").arg("-R").args([from, to])).exits(0);
}

fn state_files(project: &Project, is_wanted: impl Fn(&str) -> bool) -> Vec<PathBuf> {
    let files = fs::read_dir(project.path("state/service")).unwrap().map(|file| file.unwrap());
    files.filter(|file| is_wanted(file.file_name().to_str().unwrap())).map(|file| file.path()).collect()
}

#[test]
fn group_offsets_that_expire_or_are_reset_change_nothing() {
    let mut rig = used_rig();
    delete_group(&rig.project.id);
    heals(&mut rig);

    rig.feed(kafka(), 50);
    let consumer: BaseConsumer = kafka().client_config().set("group.id", &rig.project.id).create().unwrap();
    for (topic, offset) in [("keyed", 1000), ("loose", 0)] {
        consumer.commit(&at(&rig.project.topic(topic), Offset::Offset(offset)), CommitMode::Sync).unwrap();
    }
    heals(&mut rig);
}

#[test]
fn input_that_was_deleted_unread_stops_until_the_operator_carries_on() {
    let project = Project::with_input(PAIR, 1);
    // Nothing has been read yet, so only the start itself can show that offset 0 was owed.
    project.catch_up();
    add(&project, [1, 2]);
    delete_all_records(&project.topic("in"));
    add(&project, [3]);
    both_stop(&project, "offsets 0 to 1 of");
    for dimension in ["direct", "routed"] {
        carry_on(&project, dimension).exits(0).says("offsets 0 to 1 of");
    }
    project.catch_up();
    assert_eq!([ids(&project, "direct"), ids(&project, "routed")], [[3], [3]]);

    // The next loss is not covered, and is seen even with no offsets and no record after it.
    add(&project, [4]);
    delete_all_records(&project.topic("in"));
    delete_group(&project.id);
    both_stop(&project, "offsets 3 to 3 of");
}

#[test]
fn a_recreated_source_is_never_skipped_as_already_read() {
    let project = Project::with_input(PAIR, 1);
    add(&project, [1, 2]);
    project.catch_up();
    delete_topic(&project.topic("in"));
    kafka().create_topic(&project.topic("in"), 1);
    // The new topic has grown past the old offsets, and the group's offsets went with the old one.
    add(&project, [3, 4, 5]);
    both_stop(&project, "has been deleted and made again");
    for dimension in ["direct", "routed"] {
        carry_on(&project, dimension).exits(0).says("will be read from its beginning");
    }
    project.catch_up();
    assert_eq!([ids(&project, "direct"), ids(&project, "routed")], [[1, 2, 3, 4, 5]; 2]);
}

#[test]
fn a_lost_changelog_stops_its_dimension_and_no_other() {
    let project = Project::with_input(PAIR, 1);
    add(&project, [1]);
    project.catch_up();
    let changelog = project.topic("direct.changelog.1");
    set_cleanup_policy(&changelog, "delete");
    stops(&project).says("set its cleanup.policy to compact");

    delete_all_records(&changelog);
    set_cleanup_policy(&changelog, "compact");
    fs::remove_dir_all(project.path("state")).unwrap();
    stops(&project).says("lacks records that were committed to it").says("dimstream import");

    delete_topic(&changelog);
    add(&project, [2]);
    stops(&project).says("has been deleted, so the state is not whole");

    // With the folder and the offsets gone too, only the topic's id is left to tell.
    kafka().create_topic_with(&changelog, 1, &[("cleanup.policy", "compact")]);
    fs::remove_dir_all(project.path("state")).unwrap();
    delete_group(&project.id);
    add(&project, [3]);
    stops(&project).says("has been deleted and made again, so the state is not whole");
    carry_on(&project, "direct").exits(1).says("dimstream import");
    assert_eq!([ids(&project, "direct"), ids(&project, "routed")], [vec![1], vec![1, 2, 3]]);
}

#[test]
fn an_inbox_deleted_under_a_running_service_is_filled_again_from_the_sources() {
    let mut rig = used_rig();
    let mut service = rig.project.start(&["run"]);
    service.wait_until_ready();
    delete_topic(&rig.project.topic("merged.inbox.1"));
    service.wait_for_log("dimension merged has stopped");
    rig.feed(kafka(), 50);
    service.stop(Signal::Term).exits(1).says("dimstream carry-on");
    carry_on(&rig.project, "merged").exits(0).says("will be routed");
    heals(&mut rig);
}

#[test]
fn a_state_folder_that_is_stale_or_another_deployments_is_not_believed() {
    let mut rig = used_rig();
    replace_state(&rig.project.path("state"), &rig.project.path("backup"));
    heals(&mut rig);
    replace_state(&rig.project.path("backup"), &rig.project.path("state"));
    heals(&mut rig);

    let mut other = Rig::new(kafka(), "workers: 1", 7);
    replace_state(&rig.project.path("state"), &other.project.path("state"));
    heals(&mut other);
}

#[test]
fn a_corrupt_state_folder_is_wiped_and_restored() {
    let mut rig = used_rig();
    state_files(&rig.project, |name| name.starts_with("MANIFEST"))
        .iter()
        .for_each(|file| fs::write(file, [7; 99]).unwrap());
    heals(&mut rig).says("the state folder is corrupt");

    // Opening the folder turns its log into a table. Damage to a table's first block shows only when that is read.
    rig.project.catch_up();
    for table in state_files(&rig.project, |name| name.ends_with(".sst")) {
        let mut bytes = fs::read(&table).unwrap();
        bytes[20] ^= 0xff;
        fs::write(table, bytes).unwrap();
    }
    heals(&mut rig).says("the state folder is corrupt");
}

#[test]
fn a_state_folder_with_no_room_stops_the_instance_and_loses_nothing() {
    let mut rig = Rig::new(kafka(), "workers: 1", 5000);
    rig.feed(kafka(), 4000);
    // A limit on the size of files fails a write as a full disk does.
    let mut limited = Command::new("sh");
    limited.args([
        "-c",
        r#"trap '' XFSZ; ulimit -f 100; exec "$0" run --until-caught-up"#,
        env!("CARGO_BIN_EXE_dimstream"),
    ]);
    Process::run(limited.current_dir(rig.project.path("")).env("HTTP_PORT", "0")).exits(1).says("make room in");
    heals(&mut rig);
}

#[test]
fn of_two_instances_with_one_identity_only_one_goes_on() {
    let mut rig = Rig::new(kafka(), "  instance: twin\nworkers: 1", 20);
    let mut first = rig.project.start(&["run"]);
    first.wait_until_ready();
    rig.project.run(&["run"]).exits(1).says("another dimstream is using it");

    let sibling = rig.project.sibling();
    let mut second = sibling.start(&["run"]);
    rig.feed(kafka(), 200);
    // They fence each other in turn, so either may be the one to give up.
    wait_until("one of them to exit", || !first.is_running() || !second.is_running());
    let loser = if first.is_running() { &mut second } else { &mut first };
    loser.wait().exits(1).says("give each its own `kafka.instance`");
    rig.feed(kafka(), 50);
    rig.await_exact(kafka());
}
