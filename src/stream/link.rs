//! All that a worker needs of the outside world, so that the same worker can run against a simulated one.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use super::{Deployed, Topology};
use crate::kafka::{
    Batch, Cluster, Committed, GroupChange, KafkaError, Membership, Partition, Producer, Reader, Topics,
};
use crate::pipeline::DeadLetter;

/// A commit this slow may have been retried, and the first try could still end the next transaction (KAFKA-17754).
const SLOW_COMMIT: Duration = Duration::from_secs(5);

pub trait Link {
    /// Time that never runs backwards, from any start.
    fn elapsed(&self) -> Duration;

    /// The wall clock, in microseconds since 1970.
    fn now(&self) -> i64;

    /// No transaction may be open.
    fn poll_group(&mut self) -> Result<Vec<GroupChange>, KafkaError>;

    /// Starts a survey, in the background. `claimed` are partitions that the group has given us.
    fn start_survey(&mut self, claimed: Vec<Partition>, read: Vec<Partition>);

    /// The outcome of the survey, once it is in.
    fn surveyed(&mut self) -> Option<Result<Survey, KafkaError>>;

    fn partition_count(&mut self, topic: &str) -> Result<Option<i32>, KafkaError>;

    fn start_reading(&mut self, from: &[(Partition, i64)]) -> Result<(), KafkaError>;

    fn stop_reading(&mut self, partitions: &[Partition]) -> Result<(), KafkaError>;

    fn fetch(&mut self, wait: Duration) -> Option<Box<dyn Batch>>;

    /// A partition's end as the last fetch saw it.
    fn known_end(&self, partition: &Partition) -> Option<i64>;

    /// Makes a producer if there is none, which settles any transaction that the last one left open.
    fn connect_producer(&mut self) -> Result<(), KafkaError>;

    /// Gives up on the producer and its transaction.
    fn drop_producer(&mut self);

    fn begin(&mut self) -> Result<(), KafkaError>;

    /// An empty key or value is null.
    fn send(&mut self, topic: &str, partition: i32, records: &[(&[u8], &[u8])]) -> Result<(), KafkaError>;

    fn send_dead_letter(&mut self, partition: &Partition, letter: &DeadLetter) -> Result<(), KafkaError>;

    /// Adds the group's offsets to the transaction, which is what fences it.
    fn send_offsets(&mut self, offsets: &[(Partition, Committed)]) -> Result<(), KafkaError>;

    /// Returns the offset after our last record in each of `written`, where known. After an error the transaction may
    /// or may not have committed.
    fn commit(&mut self, written: &[Partition]) -> Result<Vec<Option<i64>>, KafkaError>;
}

/// Where partitions stand when a worker takes them on.
///
/// The group's offsets are read first, which waits out any commit of an earlier owner. Only then are the ends read, so
/// they cover all that it committed.
#[derive(Clone, Debug, Default)]
pub struct Survey {
    /// Those of the partitions' topics that exist. The others have no offsets and no extents.
    pub topics: Topics,
    pub committed: HashMap<Partition, Committed>,
    pub extents: HashMap<Partition, Range<i64>>,
}

pub struct KafkaLink {
    producer: Option<Producer>,
    reader: Reader,
    membership: Membership,
    cluster: Arc<Cluster>,
    survey: Option<JoinHandle<Result<Survey, KafkaError>>>,
    transactional_id: String,
    least_topic_bytes: usize,
    changelogs: Vec<Arc<str>>,
    started: Instant,
}

impl KafkaLink {
    /// `name` is the worker's: the same after a restart, and never shared by two that are alive.
    pub fn join(cluster: Arc<Cluster>, topology: &Topology, name: &str) -> Result<Self, KafkaError> {
        let membership = Membership::join(&cluster.settings, name, &topology.subscription())?;
        let fan_out = topology.subscription().iter().map(|topic| topology.duties(topic).len()).max();
        let reader = Reader::resident(&cluster.settings, fan_out.unwrap_or(1))?;
        reader.learn(topology.dimensions.iter().flat_map(Deployed::read_topics));
        Ok(Self {
            producer: None,
            membership,
            reader,
            survey: None,
            transactional_id: format!("{}.{name}", cluster.settings.spec().group),
            least_topic_bytes: topology.least_topic_bytes(),
            changelogs: topology.dimensions.iter().map(|deployed| deployed.changelog.clone()).collect(),
            started: Instant::now(),
            cluster,
        })
    }

    pub fn leave_group(self) {
        self.membership.leave();
    }

    fn producer(&mut self) -> Result<&mut Producer, KafkaError> {
        self.producer.as_mut().ok_or_else(no_producer)
    }
}

impl Link for KafkaLink {
    fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    fn now(&self) -> i64 {
        super::now()
    }

    fn poll_group(&mut self) -> Result<Vec<GroupChange>, KafkaError> {
        self.membership.poll()
    }

    fn start_survey(&mut self, mut claimed: Vec<Partition>, mut read: Vec<Partition>) {
        let cluster = self.cluster.clone();
        self.survey = Some(std::thread::spawn(move || {
            let topics = cluster.describe_topics(read.iter().map(|partition| &*partition.topic))?;
            let exists = |partition: &Partition| {
                topics.get(&*partition.topic).is_some_and(|facts| partition.index < facts.partitions)
            };
            claimed.retain(exists);
            read.retain(exists);
            let committed = cluster.committed(&claimed)?;
            let extents = cluster.extents(&read)?;
            let committed =
                claimed.into_iter().zip(committed).filter_map(|(partition, offset)| Some((partition, offset?)));
            Ok(Survey { topics, committed: committed.collect(), extents: read.into_iter().zip(extents).collect() })
        }));
    }

    fn surveyed(&mut self) -> Option<Result<Survey, KafkaError>> {
        let finished = self.survey.take_if(|survey| survey.is_finished())?;
        Some(finished.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    }

    fn partition_count(&mut self, topic: &str) -> Result<Option<i32>, KafkaError> {
        self.cluster.partition_count(topic)
    }

    fn start_reading(&mut self, from: &[(Partition, i64)]) -> Result<(), KafkaError> {
        self.reader.start(from)
    }

    fn stop_reading(&mut self, partitions: &[Partition]) -> Result<(), KafkaError> {
        self.reader.stop(partitions)
    }

    fn fetch(&mut self, wait: Duration) -> Option<Box<dyn Batch>> {
        self.reader.fetch(wait)
    }

    fn known_end(&self, partition: &Partition) -> Option<i64> {
        self.reader.known_end(partition)
    }

    fn connect_producer(&mut self) -> Result<(), KafkaError> {
        if self.producer.is_none() {
            let (settings, id) = (&self.cluster.settings, Some(&*self.transactional_id));
            let producer = self.producer.insert(Producer::new(settings, id, self.least_topic_bytes)?);
            if !settings.spec().properties.keys().any(|name| name.starts_with("compression.")) {
                producer.uncompressed.clone_from(&self.changelogs);
            }
        }
        Ok(())
    }

    fn drop_producer(&mut self) {
        self.producer = None;
    }

    fn begin(&mut self) -> Result<(), KafkaError> {
        self.producer()?.begin()
    }

    fn send(&mut self, topic: &str, partition: i32, records: &[(&[u8], &[u8])]) -> Result<(), KafkaError> {
        self.producer()?.send(topic, partition, records)
    }

    fn send_dead_letter(&mut self, partition: &Partition, letter: &DeadLetter) -> Result<(), KafkaError> {
        self.producer()?.send_with_headers(partition, letter.key.as_deref(), letter.value.as_deref(), &letter.headers)
    }

    fn send_offsets(&mut self, offsets: &[(Partition, Committed)]) -> Result<(), KafkaError> {
        self.producer.as_ref().ok_or_else(no_producer)?.send_offsets(offsets, &self.membership)
    }

    fn commit(&mut self, written: &[Partition]) -> Result<Vec<Option<i64>>, KafkaError> {
        let (producer, started) = (self.producer()?, Instant::now());
        producer.commit()?;
        let reached = written.iter().map(|partition| producer.delivered_to(partition)).collect();
        if started.elapsed() > SLOW_COMMIT {
            self.drop_producer();
        }
        Ok(reached)
    }
}

fn no_producer() -> KafkaError {
    KafkaError::Passing("there is no producer".into())
}
