//! Instances that come and go.

use crate::rig::{IMPATIENT, Rig};
use crate::support::{Service, Signal, kafka, wait_until};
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
    let undisturbed = restores(&first).len();
    second.stop(Signal::Kill);
    rig.feed(kafka(), 20);
    sibling.catch_up();
    // That run left the group as it ended, so its partitions go back.
    rig.feed(kafka(), 20);
    rig.await_exact(kafka());
    wait_until("the partitions to come back", || restores(&first).len() > undisturbed);
    assert!(restores(&first)[undisturbed..].iter().all(|replayed| (1..50).contains(replayed)), "{}", first.log());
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
