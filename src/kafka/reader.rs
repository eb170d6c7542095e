//! Reads committed records from partitions and offsets of the caller's choosing. It is in no group.

use std::collections::BTreeSet;
use std::ops::{ControlFlow, Range};
use std::sync::Arc;
use std::time::{Duration, Instant};

use bumpalo::Bump;
use bumpalo::collections::Vec as ArenaVec;
use hashbrown::HashMap;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::types::RDKafkaErrorCode;
use rdkafka::{Offset, TopicPartitionList};

use super::context::{Context, close};
use super::native::{self, Message, Messages, Queue};
use super::{KafkaError, Partition, Settings};
use crate::codec::{Header, HeaderSource, Headers, Record};

const BATCH_RECORDS: usize = 2048;
const LEAST_BATCH_RECORDS: usize = 128;
/// What a batch gives rise to should still be in the processor's cache when it is sent.
const BATCH_BYTES: usize = 3 << 19;
/// How long `read_ranges` waits for the next record. It covers the abort of a dead writer's transaction.
const PATIENCE: Duration = Duration::from_secs(90);

pub struct Reader {
    queue: Queue,
    consumer: Arc<BaseConsumer<Context>>,
    batch_records: usize,
}

/// Fetched records, which own their bytes.
pub trait Batch {
    fn deliveries<'a>(&'a self, arena: &'a Bump) -> Vec<Delivery<'a>>;
}

/// Consecutive records of one partition.
#[derive(Debug)]
pub struct Delivery<'a> {
    pub topic: &'a str,
    pub partition: i32,
    pub records: &'a [Record<'a>],
    pub tail: Tail,
}

/// What follows a delivery's records.
#[derive(Clone, Debug)]
pub enum Tail {
    More,
    /// All that is committed has been read, up to this offset. Transaction markers take offsets but are not delivered.
    End(i64),
    /// The next offset is not in the partition. Reading has stopped there.
    OutOfRange,
    Trouble(KafkaError),
}

#[derive(Debug)]
struct UnreadHeaders<'a> {
    message: &'a Message,
    arena: &'a Bump,
}

impl Reader {
    pub fn new(settings: &Settings) -> Result<Self, KafkaError> {
        Self::with(settings, "100", BATCH_RECORDS)
    }

    /// For a worker, which may idle for long, and gives each record to as many as `fan_out` tasks.
    pub fn resident(settings: &Settings, fan_out: usize) -> Result<Self, KafkaError> {
        Self::with(settings, "200", (BATCH_RECORDS / fan_out.max(1)).max(LEAST_BATCH_RECORDS))
    }

    /// A partition's end is noticed, and a new partition is read, only once a fetch has waited this long in vain.
    fn with(settings: &Settings, wait_millis: &str, batch_records: usize) -> Result<Self, KafkaError> {
        let defaults = [
            ("fetch.queue.backoff.ms", "5"),
            ("fetch.wait.max.ms", wait_millis),
            ("fetch.error.backoff.ms", "50"),
            ("fetch.max.bytes", "1048576"),
            ("max.partition.fetch.bytes", "524288"),
            ("queued.max.messages.kbytes", "8192"),
        ];
        let fixed = [
            ("group.id", &*settings.spec().group),
            ("isolation.level", "read_committed"),
            ("enable.auto.commit", "false"),
            ("enable.auto.offset.store", "false"),
            ("enable.partition.eof", "true"),
            ("auto.offset.reset", "error"),
            ("partition.assignment.strategy", "cooperative-sticky"),
            Settings::SILENT,
        ];
        let consumer = Arc::new(settings.create(&defaults, &fixed, Context::default())?);
        let queue = Queue::of_consumer(Arc::clone(&consumer)).expect("a consumer with a group.id has a queue");
        Ok(Self { queue, consumer, batch_records })
    }

    /// Looks topics up ahead of `start`, after which librdkafka could take a second to do so. A failure costs only that.
    pub fn learn<'t>(&self, topics: impl IntoIterator<Item = &'t str>) {
        let topics: BTreeSet<_> = topics.into_iter().collect();
        topics.into_iter().all(|topic| self.consumer.fetch_metadata(Some(topic), Duration::from_secs(1)).is_ok());
    }

    /// Starts reading partitions that are not being read.
    pub fn start(&self, from: &[(Partition, i64)]) -> Result<(), KafkaError> {
        let list = list_of(from.iter().map(|(partition, offset)| (partition, Offset::Offset(*offset))));
        self.consumer.incremental_assign(&list).map_err(|error| KafkaError::of("start reading", &error))
    }

    /// Also drops what has been fetched from them but not yet delivered.
    pub fn stop(&self, partitions: &[Partition]) -> Result<(), KafkaError> {
        self.consumer.incremental_unassign(&unplaced(partitions)).map_err(cannot_stop)
    }

    pub fn fetch(&self, wait: Duration) -> Option<Box<dyn Batch>> {
        let messages = self.queue.consume(self.batch_records, BATCH_BYTES, wait);
        (!messages.all.is_empty()).then(|| Box::new(messages) as _)
    }

    /// The partition's end as the last fetch saw it.
    pub fn known_end(&self, partition: &Partition) -> Option<i64> {
        native::known_end(&self.consumer, &partition.topic, partition.index)
    }

    /// Visits the committed records in these ranges, each partition in order, until they end or `visit` breaks off.
    pub fn read_ranges<E: From<KafkaError>>(
        &self,
        ranges: &[(Partition, Range<i64>)],
        mut visit: impl FnMut(&Partition, &[Record<'_>]) -> Result<ControlFlow<()>, E>,
    ) -> Result<(), E> {
        let ranges = ranges.iter().filter(|(_, range)| !range.is_empty());
        let starts: Vec<_> = ranges.clone().map(|(partition, range)| (partition.clone(), range.start)).collect();
        let mut ends: HashMap<_, _> = ranges.map(|(partition, range)| (partition.clone(), range.end)).collect();
        self.learn(starts.iter().map(|(partition, _)| &*partition.topic));
        self.start(&starts)?;
        let mut advanced = Instant::now();
        'reading: while let Some(waiting) = ends.keys().next() {
            let Some(batch) = self.fetch(Duration::from_millis(100)) else {
                if advanced.elapsed() > PATIENCE {
                    return Err(KafkaError::Passing(format!("cannot read {waiting} to its end: no answer")).into());
                }
                continue;
            };
            for Delivery { topic, partition, records, tail } in batch.deliveries(&Bump::new()) {
                if let Tail::Trouble(error @ KafkaError::Lasting(_)) = tail {
                    return Err(error.into());
                }
                let partition = Partition::new(topic, partition);
                let Some(&end) = ends.get(&partition) else { continue };
                if visit(&partition, &records[..records.partition_point(|record| record.offset < end)])?.is_break() {
                    break 'reading;
                }
                let reached = match tail {
                    Tail::End(offset) => offset,
                    Tail::OutOfRange => Err(KafkaError::Passing(format!("{partition} was trimmed as it was read")))?,

                    Tail::More | Tail::Trouble(_) => records.last().map_or(-1, |last| last.offset + 1),
                };
                advanced = if records.is_empty() { advanced } else { Instant::now() };
                if reached >= end {
                    ends.remove(&partition);
                    // A stopped partition would keep the answer to a fetch under way, which for many adds up.
                    self.consumer.pause(&unplaced(&[partition])).map_err(cannot_stop)?;
                }
            }
        }
        let started: Vec<_> = starts.into_iter().map(|(partition, _)| partition).collect();
        self.stop(&started)?;
        Ok(self.consumer.resume(&unplaced(&started)).map_err(cannot_stop)?)
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        close(&self.consumer);
    }
}

impl Batch for Messages {
    fn deliveries<'a>(&'a self, arena: &'a Bump) -> Vec<Delivery<'a>> {
        let follows = |a: &Message, b: &Message| {
            a.error().is_none() && (a.topic_id(), a.partition()) == (b.topic_id(), b.partition())
        };
        let record = |message: &'a Message| Record {
            offset: message.offset(),
            timestamp: message.timestamp_millis().max(0).saturating_mul(1000),
            key: message.key(),
            value: message.value(),
            headers: Headers::OnDemand(arena.alloc(UnreadHeaders { message, arena })),
        };
        let delivery = |messages: &'a [Message]| {
            let last = &messages[messages.len() - 1];
            let tail = match last.error() {
                None => Tail::More,
                Some(RDKafkaErrorCode::PartitionEOF) => Tail::End(last.offset()),
                Some(RDKafkaErrorCode::AutoOffsetReset | RDKafkaErrorCode::OffsetOutOfRange) => Tail::OutOfRange,
                Some(code) => {
                    let error = rdkafka::error::KafkaError::MessageConsumption(code);
                    Tail::Trouble(KafkaError::of(format_args!("read {}", last.topic()), &error))
                }
            };
            let records = &messages[..messages.len() - usize::from(last.error().is_some())];
            let records = arena.alloc_slice_fill_iter(records.iter().map(record));
            Delivery { topic: last.topic(), partition: last.partition(), records, tail }
        };
        self.all.chunk_by(follows).map(delivery).collect()
    }
}

impl HeaderSource for UnreadHeaders<'_> {
    fn list(&self) -> &[Header<'_>] {
        ArenaVec::from_iter_in(self.message.headers(), self.arena).into_bump_slice()
    }
}

fn cannot_stop(error: rdkafka::error::KafkaError) -> KafkaError {
    KafkaError::of("stop reading", &error)
}

/// A list with no offsets.
pub(super) fn unplaced(partitions: &[Partition]) -> TopicPartitionList {
    list_of(partitions.iter().map(|partition| (partition, Offset::Invalid)))
}

pub(super) fn list_of<'p>(partitions: impl Iterator<Item = (&'p Partition, Offset)>) -> TopicPartitionList {
    let mut list = TopicPartitionList::new();
    for (partition, offset) in partitions {
        let mut element = list.add_partition(&partition.topic, partition.index);
        element.set_offset(offset).expect("only negative offsets are refused");
    }
    list
}
