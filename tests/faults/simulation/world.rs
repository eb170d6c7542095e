//! One schedule: a stormy phase in which changes arrive and anything may fail, and a calm one that must catch up.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use bumpalo::Bump;
use dimstream::config::Plan;
use dimstream::kafka::Partition;
use dimstream::pipeline::{Binding, OutputTopic};
use dimstream::state::{Disk, Key, Manifest, MemoryDisk, Placement};
use dimstream::stream::{Budget, Deployed, ServiceError, Shared, Status, Topology, Worker};

use super::group::Group;
use super::link::{MISHAPS, ModelLink};
use super::logs::{Log, Logs};
use crate::checker::{Verdict, check};
use crate::workload::{DIMENSIONS, SOURCES, Workload};

const INSTANCES: usize = 3;
const CHANGES: usize = 30;
const CALM_STEPS: usize = 5000;
const TRANSACTION_TIMEOUT: Duration = Duration::from_millis(1500);
const DAY_MICROS: i64 = 86_400_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fencing {
    Sound,
    /// The group takes offsets from anybody.
    Broken,
}

/// What all schedules have in common.
pub struct Setup {
    plan: Plan,
    deployed: Vec<Deployed>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Outcome {
    pub verdict: Verdict,
    /// Each fault, and where it struck.
    pub trace: Vec<(&'static str, &'static str)>,
}

pub struct World {
    pub logs: RefCell<Logs>,
    pub group: RefCell<Group>,
    pub random: RefCell<fastrand::Rng>,
    pub clock: Cell<Duration>,
    pub fencing: Fencing,
    /// One step in this many fails. With 0, none does.
    storm: Cell<u32>,
    days_passed: Cell<i64>,
    is_frozen: Cell<u8>,
    workload: RefCell<Workload>,
    /// A worker is out of this list while it takes a step.
    threads: RefCell<Vec<Thread>>,
    instances: RefCell<[Instance; INSTANCES]>,
    delayed_commits: RefCell<Vec<usize>>,
    trace: RefCell<Vec<(&'static str, &'static str)>>,
    deployed: Vec<Deployed>,
    status: Arc<Status>,
}

struct Instance {
    disk: Arc<MemoryDisk>,
    /// Whether its latest process is.
    is_dead: Rc<Cell<bool>>,
}

struct Thread {
    name: String,
    worker: Worker<ModelLink>,
    is_dead: Rc<Cell<bool>>,
}

impl Setup {
    pub fn new() -> Self {
        let plan = Plan::parse("simulation", &DIMENSIONS.replace("$ID", "s")).unwrap();
        let layouts = [(3, Placement::Direct { topic: "s.keyed".into() }), (2, Placement::ByKey)];
        let deploy = |(dimension, (partitions, placement)): (&Arc<_>, (i32, _))| {
            let manifest = Manifest::new(dimension, partitions as u64, partitions, placement);
            let mut binding = Binding::local(dimension.clone(), manifest);
            binding.outputs[0] = OutputTopic { partitions: 2, ..binding.outputs[0] };
            Deployed::new("s", binding)
        };
        Self { deployed: plan.dimensions.iter().zip(layouts).map(deploy).collect(), plan }
    }

    pub fn run(&self, seed: u64, fencing: Fencing) -> Outcome {
        let world = Rc::new(World::new(self, seed, fencing));
        (0..=seed as usize % INSTANCES).for_each(|instance| world.start(instance));
        while world.workload.borrow().changes.len() < CHANGES {
            world.step();
        }
        world.storm.set(0);
        let is_done = (0..CALM_STEPS).any(|_| {
            world.step();
            world.has_caught_up()
        });
        world.threads.take();
        if fencing == Fencing::Sound {
            assert_eq!(world.status.stopped().next(), None);
            assert!(is_done, "the group never caught up: {:?}", world.logs.borrow().committed);
        }
        let logs = world.logs.borrow();
        let read = |name: &str| {
            let partitions = logs.partitions.iter().filter(|(partition, _)| partition.topic[2..] == *name);
            partitions.flat_map(|(partition, log)| logs.read(partition, 0..log.stable_end())).collect()
        };
        Outcome { verdict: check(&world.workload.borrow().changes, read), trace: world.trace.take() }
    }
}

impl World {
    fn new(setup: &Setup, seed: u64, fencing: Fencing) -> Self {
        let (mut logs, mut group, mut random) = (Logs::default(), Group::default(), fastrand::Rng::with_seed(seed));
        let mut topics = Vec::from(SOURCES.map(|(topic, count)| (format!("s.{topic}"), count)));
        for Deployed { binding, changelog, inbox } in &setup.deployed {
            let output = &binding.dimension.output;
            topics.extend([changelog, inbox].map(|topic| (topic.to_string(), binding.manifest.partitions)));
            topics.extend([(output.topics[0].clone(), 2), (output.dead_letters.clone(), 1)]);
        }
        let topology = Topology::new(setup.deployed.clone());
        for partition in topics.iter().flat_map(|(topic, count)| Partition::all(topic, *count)) {
            group.partitions.extend((!topology.duties(&partition.topic).is_empty()).then(|| partition.clone()));
            logs.partitions.insert(partition, Log::default());
        }
        Self {
            logs: logs.into(),
            group: group.into(),
            storm: random.u32(8..50).into(),
            workload: Workload::new(seed, random.i64(1..13)).into(),
            random: random.into(),
            clock: Cell::default(),
            fencing,
            days_passed: Cell::default(),
            is_frozen: Cell::default(),
            threads: RefCell::default(),
            instances: RefCell::new(std::array::from_fn(|_| Instance {
                disk: Arc::default(),
                is_dead: Rc::new(true.into()),
            })),
            delayed_commits: RefCell::default(),
            trace: RefCell::default(),
            deployed: setup.deployed.clone(),
            status: Arc::new(Status::new(&setup.plan)),
        }
    }

    /// The wall clock, in microseconds.
    pub fn now(&self) -> i64 {
        (20_000 + self.days_passed.get()) * DAY_MICROS + self.clock.get().as_micros() as i64
    }

    pub fn chance(&self, one_in: u32) -> bool {
        one_in > 0 && self.random.borrow_mut().u32(0..one_in) == 0
    }

    pub fn mishap(&self, step: &'static str, rarity: u32) -> Option<&'static str> {
        let mishap = self.chance(self.storm.get() * rarity).then(|| MISHAPS[self.pick(MISHAPS.len())]);
        mishap.inspect(|mishap| self.trace.borrow_mut().push((mishap, step)))
    }

    pub fn delay_commit(&self, transaction: usize) {
        self.delayed_commits.borrow_mut().push(transaction);
    }

    /// The caller is frozen in the middle of a call, mostly for long enough to lose its partitions.
    pub fn go_on_without(self: &Rc<Self>, name: &str) {
        if self.is_frozen.replace(self.is_frozen.get() + 1) < 2 {
            if !self.chance(4) {
                self.group.borrow_mut().evict(name);
            }
            (0..self.pick(40)).for_each(|_| self.step());
        }
        self.is_frozen.set(self.is_frozen.get() - 1);
    }

    fn pick(&self, count: usize) -> usize {
        self.random.borrow_mut().usize(0..count)
    }

    /// The instance's last process must be dead, or have another disk.
    fn start(self: &Rc<Self>, instance: usize) {
        let Instance { disk, is_dead } = &mut self.instances.borrow_mut()[instance];
        *is_dead = Rc::default();
        let budget =
            Budget { cache_bytes: [0, 2000, usize::MAX][self.pick(3)], unsaved_records: [0, 10, 1000][self.pick(3)] };
        let shared =
            Arc::new(Shared::new(Topology::new(self.deployed.clone()), self.status.clone(), disk.clone(), budget));
        for index in 0..=instance % 2 {
            let name = format!("{instance}-{index}");
            let worker =
                Worker::new(ModelLink::new(self.clone(), name.clone(), is_dead.clone()), shared.clone(), index);
            self.threads.borrow_mut().push(Thread { name, worker, is_dead: is_dead.clone() });
        }
    }

    fn step(self: &Rc<Self>) {
        self.clock.update(|clock| clock + Duration::from_millis(self.pick(60) as u64));
        self.run_brokers();
        if self.chance(self.storm.get()) {
            self.strike();
        }
        while self.storm.get() > 0 && self.chance(4) && self.workload.borrow().changes.len() < CHANGES {
            let (topic, mut record) = self.workload.borrow_mut().change();
            record.timestamp_ms = Some(self.now() / 1000);
            let partition = Partition::new(&format!("s.{topic}"), record.partition.unwrap());
            self.logs.borrow_mut().append(&partition, record, None);
        }
        self.threads.borrow_mut().retain(|thread| !thread.is_dead.get());
        let count = self.threads.borrow().len();
        if count == 0 || (self.storm.get() > 0 && self.chance(10)) {
            let instance = self.pick(INSTANCES);
            if self.instances.borrow()[instance].is_dead.get() {
                self.start(instance);
            }
            return;
        }
        let mut thread = self.threads.borrow_mut().swap_remove(self.pick(count));
        match thread.worker.step() {
            Ok(()) => self.threads.borrow_mut().push(thread),
            Err(ServiceError::Kafka(_)) => thread.is_dead.set(true),
            Err(error) => panic!("worker {} failed: {error}", thread.name),
        }
    }

    /// What Kafka does by itself.
    fn run_brokers(&self) {
        let (mut logs, mut group) = (self.logs.borrow_mut(), self.group.borrow_mut());
        self.delayed_commits.borrow_mut().extract_if(.., |_| self.chance(3)).for_each(|late| logs.commit(late));
        logs.advance(self.clock.get().saturating_sub(TRANSACTION_TIMEOUT), &mut self.random.borrow_mut());
        if self.chance(8) {
            let is_silent = |name: &String| !self.threads.borrow().iter().any(|thread| thread.name == *name);
            let silent = group.members.keys().find(|name| is_silent(name)).cloned();
            silent.inspect(|name| group.evict(name));
        }
        if group.needs_rebalance {
            let moves_in_8 = if self.storm.get() > 0 && self.chance(2) { 2 } else { 0 };
            group.rebalance(moves_in_8, &mut self.random.borrow_mut());
        }
        if self.chance(8) {
            let deployed = &self.deployed[self.pick(self.deployed.len())];
            let index = self.pick(deployed.binding.manifest.partitions as usize) as i32;
            logs.compact(&deployed.changelog_partition(index));
            // As the service does once a letter has been applied.
            if let Some(applied) = logs.committed.get(&deployed.inbox_partition(index)).map(|applied| applied.offset) {
                let inbox = logs.partitions.get_mut(&deployed.inbox_partition(index)).unwrap();
                inbox.start = inbox.start.max(applied);
            }
        }
    }

    /// The faults that come between two steps.
    fn strike(self: &Rc<Self>) {
        let instance = self.pick(INSTANCES);
        let kill = |instance: usize| self.instances.borrow()[instance].is_dead.set(true);
        let fault = match self.pick(10) {
            0 => {
                kill(instance);
                self.instances.borrow_mut()[instance].disk = Arc::default();
                "wipe"
            }
            1 => {
                self.instances.borrow_mut()[instance].disk = Arc::default();
                self.start(instance);
                "twin"
            }
            2 | 3 => {
                self.group.borrow_mut().evict(&format!("{instance}-0"));
                "eviction"
            }
            4 | 5 => {
                self.group.borrow_mut().rebalance(4, &mut self.random.borrow_mut());
                "rebalance"
            }
            6 => {
                self.logs.borrow_mut().advance(Duration::MAX, &mut self.random.borrow_mut());
                "abort"
            }
            7 => {
                let stopping = self.threads.borrow_mut().pop();
                if let Some(Thread { worker, is_dead, .. }) = stopping.filter(|thread| !thread.is_dead.get()) {
                    let finished = worker.finish();
                    assert!(matches!(finished, Ok(_) | Err(ServiceError::Kafka(_))));
                    is_dead.set(true);
                }
                "shutdown"
            }
            8 => {
                kill(instance);
                let disk = &self.instances.borrow()[instance].disk;
                for area in disk.areas().unwrap() {
                    disk.write(area, &mut [(Key::Checkpoint.encode(&Bump::new()), &[0][..])].into_iter()).unwrap();
                }
                "damage"
            }
            _ => {
                (0..INSTANCES).for_each(kill);
                self.threads.borrow().iter().for_each(|thread| thread.is_dead.set(true));
                self.group.borrow_mut().members.clear();
                self.logs.borrow_mut().committed.clear();
                self.days_passed.update(|days| days + 7);
                "expiry"
            }
        };
        self.trace.borrow_mut().push((fault, "between steps"));
    }

    /// Whether the group's offsets show that every dimension has read all of its input.
    fn has_caught_up(&self) -> bool {
        let (logs, group) = (self.logs.borrow(), self.group.borrow());
        logs.is_settled()
            && group.partitions.iter().all(|partition| {
                let readers = if *partition.topic == *"s.keyed" { 2 } else { 1 };
                logs.committed.get(partition).is_some_and(|committed| {
                    committed.offset == logs.partitions[partition].extent().end
                        && committed.metadata.matches(':').count() == readers
                })
            })
    }
}
