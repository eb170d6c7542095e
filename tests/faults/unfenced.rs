//! Shows that the checker can fail on a real broker, with a worker whose fencing is broken on purpose.

use std::sync::Arc;
use std::time::{Duration, Instant};

use dimstream::config::Plan;
use dimstream::kafka::{Batch, Cluster, Committed, GroupChange, KafkaError, Partition, Settings};
use dimstream::pipeline::DeadLetter;
use dimstream::state::MemoryDisk;
use dimstream::stream::{Budget, KafkaLink, Link, Shared, Status, Survey, Topology, Worker, setup};

use crate::checker::check;
use crate::rig::Rig;
use crate::support::{kafka, wait_for, wait_until};

/// Never tells the worker that it has lost a partition, and so lends a zombie the credentials of a live member.
struct Unfenced(KafkaLink);

macro_rules! pass_on {
    ($(fn $name:ident(&mut self $(, $argument:ident: $type:ty)*) $(-> $output:ty)?;)*) => {
        $(fn $name(&mut self $(, $argument: $type)*) $(-> $output)? {
            self.0.$name($($argument),*)
        })*
    };
}

impl Link for Unfenced {
    fn poll_group(&mut self) -> Result<Vec<GroupChange>, KafkaError> {
        Ok(self.0.poll_group()?.into_iter().filter(|change| matches!(change, GroupChange::Assigned(_))).collect())
    }

    fn elapsed(&self) -> Duration {
        self.0.elapsed()
    }

    fn now(&self) -> i64 {
        self.0.now()
    }

    fn known_end(&self, partition: &Partition) -> Option<i64> {
        self.0.known_end(partition)
    }

    pass_on! {
        fn start_survey(&mut self, claimed: Vec<Partition>, read: Vec<Partition>);
        fn surveyed(&mut self) -> Option<Result<Survey, KafkaError>>;
        fn partition_count(&mut self, topic: &str) -> Result<Option<i32>, KafkaError>;
        fn start_reading(&mut self, from: &[(Partition, i64)]) -> Result<(), KafkaError>;
        fn stop_reading(&mut self, partitions: &[Partition]) -> Result<(), KafkaError>;
        fn fetch(&mut self, wait: Duration) -> Option<Box<dyn Batch>>;
        fn connect_producer(&mut self) -> Result<(), KafkaError>;
        fn drop_producer(&mut self);
        fn begin(&mut self) -> Result<(), KafkaError>;
        fn send(&mut self, topic: &str, partition: i32, records: &[(&[u8], &[u8])]) -> Result<(), KafkaError>;
        fn send_dead_letter(&mut self, partition: &Partition, letter: &DeadLetter) -> Result<(), KafkaError>;
        fn commit(&mut self, offsets: &[(Partition, Committed)], written: &[Partition]) -> Result<Vec<Option<i64>>, KafkaError>;
    }
}

#[test]
fn the_checker_catches_a_worker_that_is_not_fenced() {
    let mut rig = Rig::new(kafka(), "workers: 1", 50);
    let plan = Plan::parse("", &rig.project.read("dimstream.yaml").replace("${HTTP_PORT}", "0")).unwrap();
    let cluster = Arc::new(Cluster::connect(Settings::new(plan.kafka().unwrap()).unwrap()).unwrap());
    let topology = Topology::new(setup::deploy(&cluster, &plan.dimensions).unwrap());
    let link = Unfenced(KafkaLink::join(cluster, &topology, "rogue").unwrap());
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
