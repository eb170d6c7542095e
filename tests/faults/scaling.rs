//! Instances that come and go.

use std::collections::BTreeSet;

use rdkafka::producer::Producer;

use crate::rig::{IMPATIENT, Rig};
use crate::support::{PATIENCE, Service, Signal, kafka, wait_until};
use crate::workload::DIMENSIONS;

/// How many changelog records each restore in the log has replayed.
fn restores(service: &Service) -> Vec<u64> {
    let replayed = |line: &str| line.split_once("replayed=")?.1.split(' ').next()?.parse().ok();
    service.log().lines().filter_map(replayed).collect()
}

#[test]
fn partitions_spread_stay_put_over_a_restart_and_come_back_to_their_state() {
    let mut rig = Rig::new(kafka(), "workers: 1", 400);
    rig.feed(kafka(), 1000);
    let mut first = rig.project.start(&["run"]);
    first.wait_until_ready();
    rig.await_exact(kafka());

    let sibling = rig.project.sibling();
    let mut second = sibling.start(&["run"]);
    second.wait_for_log("partition restored");
    rig.feed(kafka(), 20);
    rig.await_exact(kafka());
    assert!(restores(&second).iter().all(|replayed| *replayed > 50), "{}", second.log());

    // A static member that is back in time disturbs nobody.
    let undisturbed = restores(&first);
    second.stop(Signal::Kill);
    rig.feed(kafka(), 20);
    let mut second = sibling.start(&["run"]);
    rig.await_exact(kafka());
    assert_eq!(restores(&first), undisturbed);

    // A run that has caught up leaves the group, so its partitions go back.
    second.stop(Signal::Term).exits(0);
    sibling.catch_up();
    rig.feed(kafka(), 20);
    rig.await_exact(kafka());
    wait_until("a restore of the tail alone", || restores(&first).iter().any(|replayed| (1..50).contains(replayed)));
}

#[test]
fn a_partition_that_is_restoring_holds_up_no_other() {
    let mut rig = Rig::new(kafka(), "workers: 1", 20);
    rig.project.catch_up();
    let dead = kafka().leave_transaction_open(&rig.project.topic("direct.changelog.1"), 1);
    let direct = rig.project.topic("direct");

    rig.feed(kafka(), 200);
    let mut service = rig.project.start(&["run"]);
    wait_until("the other partitions to flow", || {
        let partitions: BTreeSet<_> = kafka().read(&direct).iter().filter_map(|event| event.partition).collect();
        partitions == [0, 2].into()
    });
    assert_eq!(service.get("/readyz").status, 503);
    dead.abort_transaction(PATIENCE).unwrap();
    rig.await_exact(kafka());
}

#[test]
fn the_state_of_partitions_that_stay_away_is_cleared() {
    let mut rig = Rig::new(kafka(), &format!("{IMPATIENT}workers: 2\nstate: {{keep_abandoned: 0s}}"), 20);
    rig.feed(kafka(), 100);
    let mut first = rig.project.start(&["run"]);
    first.wait_until_ready();
    let sibling = rig.project.sibling();
    let mut second = sibling.start(&["run"]);
    first.wait_for_log("cleared abandoned state");
    second.stop(Signal::Kill);
    rig.feed(kafka(), 100);
    rig.await_exact(kafka());
}

#[test]
fn a_topic_that_joins_the_config_over_a_quick_restart_is_read() {
    let mut rig = Rig::new(kafka(), "workers: 1", 20);
    rig.feed(kafka(), 100);
    rig.project.configure(&format!("workers: 1{}", DIMENSIONS.split_once("  merged:").unwrap().0));
    let mut service = rig.project.start(&["run"]);
    service.wait_until_ready();
    service.stop(Signal::Term).exits(0);
    rig.project.configure(&format!("workers: 1{DIMENSIONS}"));
    rig.project.catch_up();
    rig.assert_exact(kafka());
}
