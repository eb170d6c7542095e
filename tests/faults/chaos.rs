//! Instances on real brokers, under steady load, while they are killed, frozen, wiped and scaled and brokers restart.
//!
//! `CHAOS_FAULTS=500` makes it the long form. `CHAOS_BINARY` names another build to run.

use std::collections::BTreeMap;
use std::process::Command;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use rdkafka::{Offset, TopicPartitionList};

use crate::rig::{IMPATIENT, Rig};
use crate::support::{Cluster, Kafka, PATIENCE, Project, Service, SetOnDrop, Signal, dimstream, wait_for, wait_until};
use crate::workload::Workload;

/// With fewer, a restart leaves partitions with no leader, and Kafka 4.4.0 then drops their markers (KAFKA-20734).
const BROKERS: usize = 3;
const BROKER_SETTINGS: &str = "transaction.abort.timed.out.transaction.cleanup.interval.ms=500
                               broker.session.timeout.ms=5000
                               broker.heartbeat.interval.ms=500
";
/// Past both the session timeout and the transaction timeout.
const FREEZE: Duration = Duration::from_millis(4500);
const PACE: Duration = Duration::from_millis(1500);
const CHANGES_A_SECOND: u32 = 200;
/// After this many faults the storm waits for events to flow, so that it never just beats on a service that is down.
const FAULTS_IN_A_ROW: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Fault {
    Kill,
    Freeze,
    Wipe,
    ScaleDown,
    ScaleUp,
    KillBroker,
    RestartBroker,
}

struct Storm {
    cluster: Cluster,

    /// The broker that is down, and until when.
    outage: Option<(usize, Instant)>,
    /// Three run at first.
    instances: [Instance; 4],
    random: fastrand::Rng,
    /// How often an instance gave up by itself, as it may when it starts while brokers are down.
    exits: usize,
}

struct Instance {
    project: Project,
    service: Option<Service>,
    frozen_until: Option<Instant>,
}

#[test]
fn every_event_comes_exactly_once_through_the_storm() {
    use Fault::*;
    let long = std::env::var("CHAOS_FAULTS").ok().map(|count| count.parse().unwrap());
    let cluster = Cluster::start(BROKERS, BROKER_SETTINGS);
    let kafka = Kafka::connect(cluster.brokers());
    let mut rig = Rig::new(&kafka, &format!("{IMPATIENT}workers: 2"), 2000);
    let instances = [(); 4].map(|()| Instance { project: rig.project.sibling(), service: None, frozen_until: None });
    let mut storm = Storm { cluster, outage: None, instances, random: fastrand::Rng::new(), exits: 0 };
    storm.instances[..3].iter_mut().for_each(Instance::start);
    storm.instances[0].service.as_mut().unwrap().wait_until_ready();

    let (started, mut counts) = (Instant::now(), BTreeMap::<_, usize>::new());
    let (events, is_over) = (AtomicUsize::new(0), AtomicBool::new(false));
    let Rig { project, workload } = &mut rig;
    std::thread::scope(|scope| {
        scope.spawn(|| load(&kafka, project, workload, &is_over));
        scope.spawn(|| count_events(&kafka, project, &events, &is_over));
        let _end = SetOnDrop(&is_over);

        let short = [Freeze, Kill, Wipe, ScaleUp, ScaleDown, RestartBroker];
        for index in 0..long.unwrap_or(short.len()) {
            if index % FAULTS_IN_A_ROW == 0 {
                let before = events.load(Relaxed);
                storm.tend_until("events to flow", || events.load(Relaxed) > before);
                println!("{index} faults after {:.0?}, {before} events of `merged` so far", started.elapsed());
            }
            let fault = wait_for_chance(&mut storm, short.get(index).copied().filter(|_| long.is_none()));
            *counts.entry(fault).or_default() += 1;
            let due = Instant::now() + PACE.mul_f64(0.5 + storm.random.f64());
            storm.tend_until("the next fault", || Instant::now() >= due);
        }
    });
    storm.calm();
    Service::start(run(&rig.project).arg("--until-caught-up")).wait().exits(0);
    storm.instances.iter_mut().for_each(|instance| instance.stop(Signal::Kill));

    let (verdict, changes) = (rig.verdict(&kafka), rig.workload.changes.len());
    let (faults, exits) = (counts.values().sum::<usize>(), storm.exits);
    println!("{faults} faults in {:.0?}: {counts:?}; {exits} exits; {changes} changes\n{verdict}", started.elapsed());
    assert!(verdict.is_clean(), "{verdict}");
}

/// Strikes with the chosen fault as soon as that is possible, or with any.
fn wait_for_chance(storm: &mut Storm, chosen: Option<Fault>) -> Fault {
    use Fault::*;
    const WEIGHTS: [(Fault, usize); 7] =
        [(Kill, 16), (Freeze, 12), (Wipe, 8), (ScaleDown, 6), (ScaleUp, 6), (KillBroker, 1), (RestartBroker, 1)];
    let all: Vec<_> = WEIGHTS.into_iter().flat_map(|(fault, weight)| std::iter::repeat_n(fault, weight)).collect();
    wait_for("a chance to strike", || {
        storm.tend();
        let fault = chosen.unwrap_or_else(|| all[storm.random.usize(..all.len())]);
        storm.strike(fault).map(|()| fault)
    })
}

impl Storm {
    fn strike(&mut self, fault: Fault) -> Option<()> {
        let running = self.instances.iter().filter(|instance| instance.service.is_some()).count();
        let fits = |instance: &&mut Instance| {
            instance.frozen_until.is_none() && instance.service.is_none() == (fault == Fault::ScaleUp)
        };
        let candidates: Vec<_> = self.instances.iter_mut().filter(fits).collect();
        let (awake, instance) = (candidates.len(), self.random.choice(candidates)?);
        match fault {
            Fault::Kill | Fault::Wipe => {
                instance.stop(Signal::Kill);
                let state = instance.project.path("state");
                if fault == Fault::Wipe && state.exists() {
                    std::fs::remove_dir_all(state).unwrap();
                }
                instance.start();
            }
            // Another must be awake to take its partitions, or there would be no zombie.
            Fault::Freeze if awake > 1 => {
                instance.service.as_mut()?.signal(Signal::Stop);
                instance.frozen_until = Some(Instant::now() + FREEZE);
            }
            Fault::ScaleDown if running > 2 => instance.stop(Signal::Term),
            Fault::ScaleUp => instance.start(),
            Fault::KillBroker | Fault::RestartBroker if self.outage.is_none() => {
                let broker = self.random.usize(..BROKERS);
                self.cluster.stop(broker, if fault == Fault::KillBroker { Signal::Kill } else { Signal::Term });
                self.outage = Some((broker, Instant::now() + PACE * (BROKERS as u32 - 1)));
            }
            _ => return None,
        }
        Some(())
    }

    /// Ends the freezes and the outage that are due, and restarts instances that have exited, as a supervisor would.
    fn tend(&mut self) {
        for instance in &mut self.instances {
            let Some(service) = &mut instance.service else { continue };
            if !service.is_running() {
                println!("an instance exited: {}", service.log().lines().last().unwrap_or_default());
                self.exits += 1;
                instance.stop(Signal::Kill);
                instance.start();
            } else if instance.frozen_until.take_if(|until| *until <= Instant::now()).is_some() {
                service.signal(Signal::Cont);
            }
        }
        if let Some((broker, _)) = self.outage.take_if(|(_, until)| *until <= Instant::now()) {
            self.cluster.restart(broker);
        }
    }

    fn tend_until(&mut self, what: &str, mut condition: impl FnMut() -> bool) {
        wait_until(what, || {
            self.tend();
            condition()
        });
    }

    fn calm(&mut self) {
        wait_until("the last freeze and outage to end", || {
            self.tend();
            self.outage.is_none() && self.instances.iter().all(|instance| instance.frozen_until.is_none())
        });
    }
}

impl Instance {
    fn start(&mut self) {
        (self.service, self.frozen_until) = (Some(Service::start(&mut run(&self.project))), None);
    }

    /// No fault of the storm is a reason for a dimension to stop.
    fn stop(&mut self, signal: Signal) {
        let Some(mut service) = self.service.take() else { return };
        let log = if service.is_running() { service.stop(signal).log } else { service.log() };
        assert!(!log.contains("has stopped") && !log.contains("panicked"), "{log}");
    }
}

fn run(project: &Project) -> Command {
    let mut command = std::env::var_os("CHAOS_BINARY").map_or_else(dimstream, Command::new);
    command.arg("run").current_dir(project.path(""));
    command
}

/// The producer is idempotent and never gives up, so each change lands once, at the offset that the workload expects.
fn load(kafka: &Kafka, project: &Project, workload: &mut Workload, is_over: &AtomicBool) {
    let mut config = kafka.client_config();
    let producer: BaseProducer =
        config.set("enable.idempotence", "true").set("message.timeout.ms", "0").create().unwrap();
    while !is_over.load(Relaxed) {
        for (topic, record) in (0..CHANGES_A_SECOND / 20).map(|_| workload.change()) {
            let topic = project.topic(topic);
            let (key, payload, partition) = (record.key.as_deref(), record.value.as_deref(), record.partition);
            producer.send(BaseRecord { key, payload, partition, ..BaseRecord::to(&topic) }).unwrap();
        }
        producer.poll(Duration::from_millis(50));
    }
    producer.flush(PATIENCE).unwrap();
}

fn count_events(kafka: &Kafka, project: &Project, events: &AtomicUsize, is_over: &AtomicBool) {
    let mut config = kafka.client_config();
    let consumer: BaseConsumer = config.set("group.id", "counter").set("enable.auto.commit", "false").create().unwrap();
    let mut partitions = TopicPartitionList::new();
    partitions.add_partition_range(&project.topic("merged"), 0, 1);
    partitions.set_all_offsets(Offset::Beginning).unwrap();
    consumer.assign(&partitions).unwrap();
    while !is_over.load(Relaxed) {
        events.fetch_add(usize::from(matches!(consumer.poll(Duration::from_millis(100)), Some(Ok(_)))), Relaxed);
    }
}
