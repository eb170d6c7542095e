//! The checker can fail: with the fencing broken on a real broker, it finds duplicates.

use std::sync::Arc;
use std::time::{Duration, Instant};

use dimstream::config::Plan;
use dimstream::config::spec::KafkaSpec;
use dimstream::kafka::{Cluster, Settings};
use dimstream::state::MemoryDisk;
use dimstream::stream::{Budget, KafkaLink, Shared, Status, Topology, Worker, setup};

use crate::checker::check;
use crate::rig::Rig;
use crate::support::{kafka, wait_for, wait_until};

#[test]
fn the_checker_catches_a_worker_that_is_not_fenced() {
    let mut rig = Rig::new(kafka(), "workers: 1", 50);
    let plan = Plan::parse("", &rig.project.read("dimstream.yaml").replace("${HTTP_PORT}", "0")).unwrap();
    let connect = |kafka: &KafkaSpec| Cluster::connect(Settings::new(kafka).unwrap()).unwrap();
    let kafka_spec = plan.kafka().unwrap();
    let topology = Topology::new(setup::deploy(&connect(kafka_spec), &plan.dimensions).unwrap());
    // Its commits are checked against a group of its own, in which nobody ever replaces it.
    let unfenced = KafkaSpec { group: format!("{}-rogue", kafka_spec.group), ..kafka_spec.clone() };
    let link = KafkaLink::join(Arc::new(connect(&unfenced)), &topology, "rogue").unwrap();
    let (status, budget) =
        (Arc::new(Status::new(&plan)), Budget { cache_bytes: usize::MAX, unsaved_records: u64::MAX });
    status.expect_workers(1);
    let mut rogue =
        Worker::new(link, Arc::new(Shared::new(topology, status.clone(), Arc::new(MemoryDisk::default()), budget)), 0);
    let mut work = || {
        let started = Instant::now();
        while started.elapsed() < Duration::from_millis(500) {
            rogue.step().unwrap();
        }
    };
    wait_until("the rogue to own everything", || {
        work();
        status.is_ready()
    });

    let _honest = rig.project.start(&["run"]);
    let verdict = wait_for("the checker to find duplicates", || {
        rig.feed(kafka(), 50);
        work();
        let verdict = check(&rig.workload.changes, |name| kafka().read_so_far(&rig.project.topic(name)));
        (verdict.duplicated > 0 && verdict.repeated_keys > 0).then_some(verdict)
    });
    println!("with the fencing broken, {verdict}");
}
