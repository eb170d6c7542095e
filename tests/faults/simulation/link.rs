//! One worker's clients. Before each call that reaches a broker, the call may fail, the process may die, or the worker
//! may freeze while the rest of the world goes on.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::time::Duration;

use bumpalo::Bump;
use dimstream::codec;
use dimstream::kafka::{Batch, Committed, Delivery, GroupChange, KafkaError, Partition, Tail, TopicFacts};
use dimstream::pipeline::DeadLetter;
use dimstream::stream::{Link, Survey};

use super::logs::Producer;
use super::world::{Fencing, World};
use crate::support::Record;

pub const MISHAPS: [&str; 3] = ["crash", "error", "freeze"];
pub const STEPS: [&str; 10] = [
    "poll group",
    "survey",
    "connect",
    "begin",
    "send",
    "count partitions",
    "send offsets",
    "flush",
    "end transaction",
    "hear the outcome",
];

pub struct ModelLink {
    world: Rc<World>,
    name: String,
    /// Shared by the workers of a process.
    is_dead: Rc<Cell<bool>>,
    /// The member id and generation, as far as the client knows.
    member: Option<u32>,
    generation: u32,
    held: BTreeSet<Partition>,
    /// What was asked, what has been found so far, and how many answers that is.
    survey: Option<(Vec<Partition>, Vec<Partition>, Survey, usize)>,
    /// Each partition's position, and the end that was last announced.
    reading: BTreeMap<Partition, (i64, i64)>,
    producer: Option<Producer>,
    transaction: Option<usize>,
    unsent: Vec<(Partition, Record)>,
    delivered: BTreeMap<Partition, i64>,
}

struct Fetched(Vec<(Partition, Vec<Record>, Tail)>);

impl ModelLink {
    pub fn new(world: Rc<World>, name: String, is_dead: Rc<Cell<bool>>) -> Self {
        let member = Some(world.group.borrow_mut().join(&name));
        let (generation, held, survey, reading, producer, transaction, unsent, delivered) = Default::default();
        Self {
            world,
            name,
            is_dead,
            member,
            generation,
            held,
            survey,
            reading,
            producer,
            transaction,
            unsent,
            delivered,
        }
    }

    fn reach(&mut self, step: &'static str) -> Result<(), KafkaError> {
        // Steps that come often would otherwise take all the faults.
        let rarity = if matches!(step, "poll group" | "send") { 8 } else { 1 };
        match self.world.mishap(step, rarity) {
            Some("crash") => self.is_dead.set(true),
            Some("error") => return Err(KafkaError::Passing(format!("cannot {step}"))),
            Some(_) => self.world.go_on_without(&self.name),
            None => {}
        }
        if self.is_dead.get() { Err(KafkaError::Lasting("killed".into())) } else { Ok(()) }
    }

    /// Whether the group knows us. It is an error if another has taken our name.
    fn is_member(&self) -> Result<bool, KafkaError> {
        match self.world.group.borrow().members.get(&self.name).zip(self.member) {
            Some((member, ours)) if member.id != ours => Err(KafkaError::Lasting("fenced instance".into())),
            found => Ok(found.is_some()),
        }
    }

    fn flush(&mut self) -> Result<usize, KafkaError> {
        let (producer, mut logs) = (self.producer.as_ref().expect("no producer"), self.world.logs.borrow_mut());
        if logs.is_fenced(producer) {
            return Err(KafkaError::Passing("fenced producer".into()));
        }
        let transaction = *self.transaction.get_or_insert_with(|| logs.begin(producer, self.world.clock.get()));
        for (partition, record) in self.unsent.drain(..) {
            self.delivered.insert(partition.clone(), logs.append(&partition, record, Some(transaction)));
        }
        Ok(transaction)
    }

    fn queue(&mut self, partition: &Partition, records: impl Iterator<Item = Record>) -> Result<(), KafkaError> {
        self.reach("send")?;
        self.unsent.extend(records.map(|record| (partition.clone(), record)));
        if self.world.chance(2) { self.flush().map(drop) } else { Ok(()) }
    }

    /// Gets one more answer: the group's offsets, then the starts, then the ends of half the partitions at a time.
    fn continue_survey(&mut self) -> Option<Survey> {
        let ((claimed, read, survey, answers), logs) = (self.survey.as_mut()?, self.world.logs.borrow());
        if *answers == 0 && logs.has_pending_offsets(claimed) {
            return None;
        }
        for (index, partition) in read.iter().enumerate() {
            let held = logs.partitions[partition].extent();
            match *answers {
                0 => {
                    let partitions =
                        logs.partitions.keys().filter(|other| other.topic == partition.topic).count() as i32;
                    survey.topics.insert(partition.topic.to_string(), TopicFacts { id: 0, partitions });
                    let committed = logs.committed.get(partition).filter(|_| claimed.contains(partition));
                    survey.committed.extend(committed.map(|committed| (partition.clone(), committed.clone())));
                }
                1 => _ = survey.extents.insert(partition.clone(), held),
                half if half % 2 == index % 2 => survey.extents.get_mut(partition).unwrap().end = held.end,
                _ => {}
            }
        }
        *answers += 1;
        self.survey.take_if(|survey| survey.3 == 4).map(|survey| survey.2)
    }
}

impl Link for ModelLink {
    fn elapsed(&self) -> Duration {
        self.world.clock.get()
    }

    fn now(&self) -> i64 {
        self.world.now()
    }

    fn poll_group(&mut self) -> Result<Vec<GroupChange>, KafkaError> {
        self.reach("poll group")?;
        assert!(self.transaction.is_none(), "the group was polled inside a transaction");
        if self.member.is_none() {
            self.member = Some(self.world.group.borrow_mut().join(&self.name));
        }
        if !self.is_member()? {
            // An evicted member takes a while to find out.
            self.member.take_if(|_| self.world.chance(4));
            let lost = self.member.is_none().then(|| std::mem::take(&mut self.held).into_iter().collect());
            return Ok(lost.map(GroupChange::Revoked).into_iter().collect());
        }
        let mut group = self.world.group.borrow_mut();
        (self.generation, self.held) = (group.generation, group.members[&self.name].assigned.clone());
        Ok(group.acknowledge(&self.name))
    }

    fn start_survey(&mut self, claimed: Vec<Partition>, read: Vec<Partition>) {
        assert!(self.survey.replace((claimed, read, Survey::default(), 0)).is_none(), "two surveys at once");
    }

    fn surveyed(&mut self) -> Option<Result<Survey, KafkaError>> {
        self.survey.as_ref()?;
        if let Err(error) = self.reach("survey") {
            self.survey = None;
            return Some(Err(error));
        }
        let answers = self.world.random.borrow_mut().u8(1..8);
        (0..answers).find_map(|_| self.continue_survey()).map(Ok)
    }

    fn partition_count(&mut self, topic: &str) -> Result<Option<i32>, KafkaError> {
        self.reach("count partitions")?;
        Ok(Some(self.world.logs.borrow().partitions.keys().filter(|known| *known.topic == *topic).count() as i32))
    }

    fn start_reading(&mut self, from: &[(Partition, i64)]) -> Result<(), KafkaError> {
        for (partition, offset) in from {
            assert!(self.reading.insert(partition.clone(), (*offset, -1)).is_none(), "{partition} is read twice");
        }
        Ok(())
    }

    fn stop_reading(&mut self, partitions: &[Partition]) -> Result<(), KafkaError> {
        partitions.iter().for_each(|partition| assert!(self.reading.remove(partition).is_some()));
        Ok(())
    }

    fn fetch(&mut self, _: Duration) -> Option<Box<dyn Batch>> {
        let (logs, mut random, mut fetched) = (self.world.logs.borrow(), self.world.random.borrow_mut(), Vec::new());
        for (partition, (position, announced)) in &mut self.reading {
            let log = &logs.partitions[partition];
            if *position == i64::MAX || random.u8(0..4) == 0 {
                continue;
            }
            if *position < log.start || *position > log.extent().end {
                *position = i64::MAX;
                fetched.push((partition.clone(), Vec::new(), Tail::OutOfRange));
                continue;
            }
            let to = log.stable_end().min(*position + random.i64(1..30)).max(*position);
            let records = logs.read(partition, std::mem::replace(position, to)..to);
            if to == log.stable_end() && std::mem::replace(announced, to) != to {
                fetched.push((partition.clone(), records, Tail::End(to)));
            } else if !records.is_empty() {
                fetched.push((partition.clone(), records, Tail::More));
            }
        }
        random.shuffle(&mut fetched);
        (!fetched.is_empty()).then(|| Box::new(Fetched(fetched)) as _)
    }

    fn known_end(&self, partition: &Partition) -> Option<i64> {
        Some(self.world.logs.borrow().partitions[partition].extent().end)
    }

    fn connect_producer(&mut self) -> Result<(), KafkaError> {
        if self.producer.is_none() {
            self.reach("connect")?;
            self.producer = Some(self.world.logs.borrow_mut().init_producer(&self.name));
        }
        Ok(())
    }

    fn drop_producer(&mut self) {
        (self.producer, self.transaction, self.unsent, self.delivered) = Default::default();
    }

    fn begin(&mut self) -> Result<(), KafkaError> {
        assert!(self.producer.is_some() && self.transaction.is_none() && self.unsent.is_empty());
        self.reach("begin")
    }

    fn send(&mut self, topic: &str, partition: i32, records: &[(&[u8], &[u8])]) -> Result<(), KafkaError> {
        let nullable = |bytes: &[u8]| (!bytes.is_empty()).then(|| bytes.to_vec());
        let records = records.iter().map(|(key, value)| Record::bytes(nullable(key), nullable(value)));
        self.queue(&Partition::new(topic, partition), records)
    }

    fn send_dead_letter(&mut self, partition: &Partition, letter: &DeadLetter) -> Result<(), KafkaError> {
        let headers = letter.headers.iter().map(|(name, value)| (name.clone(), value.clone().unwrap_or_default()));
        let record = Record { headers: headers.collect(), ..Record::bytes(letter.key.clone(), letter.value.clone()) };
        self.queue(partition, std::iter::once(record))
    }

    fn send_offsets(&mut self, offsets: &[(Partition, Committed)]) -> Result<(), KafkaError> {
        assert!(!offsets.is_empty(), "a transaction without offsets is not fenced");
        self.reach("send offsets")?;
        // The client can learn of a generation before the worker polls.
        let is_current =
            self.is_member()? && (self.generation == self.world.group.borrow().generation || self.world.chance(2));
        if !is_current && self.world.fencing == Fencing::Sound {
            return Err(KafkaError::Passing("illegal generation".into()));
        }
        let unsent = std::mem::take(&mut self.unsent);
        let transaction = self.flush()?;
        self.world.logs.borrow_mut().add_offsets(transaction, offsets);
        self.unsent = unsent;
        Ok(())
    }

    fn commit(&mut self, written: &[Partition]) -> Result<Vec<Option<i64>>, KafkaError> {
        self.reach("flush")?;
        let transaction = self.flush()?;
        // A request that seems to have failed may still be on its way.
        self.reach("end transaction").inspect_err(|_| self.world.delay_commit(transaction))?;
        self.flush()?;
        self.world.logs.borrow_mut().commit(transaction);
        self.reach("hear the outcome")?;
        self.transaction = None;
        let known = |partition| self.delivered.get(partition).copied().filter(|_| !self.world.chance(20));
        Ok(written.iter().map(known).collect())
    }
}

impl Batch for Fetched {
    fn deliveries<'a>(&'a self, arena: &'a Bump) -> Vec<Delivery<'a>> {
        let record = |record: &'a Record| codec::Record {
            offset: record.offset.unwrap(),
            timestamp: record.timestamp_ms.unwrap_or(0) * 1000,
            key: record.key.as_deref(),
            value: record.value.as_deref(),
            headers: codec::Headers::default(),
        };
        let delivery = |(partition, records, tail): &'a (Partition, Vec<Record>, Tail)| Delivery {
            topic: &partition.topic,
            partition: partition.index,
            records: arena.alloc_slice_fill_iter(records.iter().map(record)),
            tail: tail.clone(),
        };
        self.0.iter().map(delivery).collect()
    }
}
