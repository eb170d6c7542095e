//! A producer that is transactional or, for one-off writes, only idempotent.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, mpsc};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use hashbrown::HashMap;
use rdkafka::error::KafkaError as ClientError;
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer as _};
use rdkafka::types::RDKafkaErrorCode;

use super::context::Context;
use super::native::{self, Queue, Report, Topic};
use super::{Committed, KafkaError, Membership, Partition, Settings};

const PATIENCE: Duration = Duration::from_secs(20);
/// librdkafka sends each batch in a request of its own, and a broker's cost is more by the request than by the byte.
const BATCH_BYTES: usize = 1 << 20;

pub struct Producer {
    /// Topics whose records are too dense for compression to pay.
    pub uncompressed: Vec<Arc<str>>,
    topics: HashMap<String, Topic>,
    batch_bytes: usize,
    reports: Arc<Reports>,
    reporter: Option<JoinHandle<()>>,
    client: Arc<BaseProducer<Context>>,
}

/// Delivery reports are served by a thread of their own, so that a flush returns the moment that the last is in.
struct Reports {
    queue: Queue,
    closing: AtomicBool,
    delivered: Mutex<Delivered>,
    reported: Condvar,
}

#[derive(Default)]
struct Delivered {
    flows: HashMap<Partition, Flow>,
    failure: Option<KafkaError>,
}

#[derive(Default)]
struct Flow {
    /// The offset after the last record delivered.
    next: Option<i64>,
    queued_records: usize,
    /// An estimate, since reports count only records.
    queued_bytes: usize,
}

impl Producer {
    /// With an id, also ends whatever transaction an earlier producer of that id left open, and fences that producer.
    /// No batch will be larger than `least_topic_bytes`, the lowest limit among the topics to be written.
    pub fn new(
        settings: &Settings,
        transactional_id: Option<&str>,
        least_topic_bytes: usize,
    ) -> Result<Self, KafkaError> {
        let batch_bytes = BATCH_BYTES.min(least_topic_bytes / 8 * 7);
        let batch_size = batch_bytes.to_string();
        let mut defaults = vec![
            ("compression.type", "lz4"),
            // A commit flushes, so lingering costs no latency.
            ("linger.ms", "1000"),
            ("batch.size", &batch_size),
            ("queue.buffering.max.kbytes", "16384"),
            ("message.max.bytes", "100000000"),
            ("retry.backoff.ms", "2"),
            ("retry.backoff.max.ms", "200"),
        ];
        let mut fixed = vec![("enable.idempotence", "true")];
        if let Some(id) = transactional_id {
            defaults.push(("transaction.timeout.ms", "15000"));
            fixed.push(("transactional.id", id));
        }
        let client: Arc<BaseProducer<_>> = Arc::new(settings.create(&defaults, &fixed, Context::default())?);
        let queue = Queue::of_producer(client.clone()).expect("every client has a main queue");
        let reports =
            Arc::new(Reports { queue, closing: false.into(), delivered: Mutex::default(), reported: Condvar::new() });
        let served = reports.clone();
        let reporter = std::thread::Builder::new().name("reports".into()).spawn(move || served.serve());
        let reporter = Some(reporter.map_err(no_thread)?);
        let producer =
            Self { uncompressed: Vec::new(), topics: HashMap::new(), batch_bytes, reports, reporter, client };
        // While it has no connection, a producer asks for its id only twice a second. The first question makes one to a
        // bootstrap address, which is then closed, and the second makes one that stays.
        (0..2).all(|_| {
            producer.client.client().fetch_metadata(Some(&settings.catalog()), Duration::from_secs(1)).is_ok()
        });
        if let Some(id) = transactional_id {
            let started = producer.client.init_transactions(PATIENCE / 2);
            started.map_err(|error| KafkaError::of(format_args!("use the transactional id {id}"), &error))?;
        }
        Ok(producer)
    }

    pub fn begin(&self) -> Result<(), KafkaError> {
        self.client.begin_transaction().map_err(|error| KafkaError::of("begin a transaction", &error))
    }

    /// Queues keys and values; an empty one is null.
    pub fn send(&mut self, topic: &str, partition: i32, mut records: &[(&[u8], &[u8])]) -> Result<(), KafkaError> {
        if !self.topics.contains_key(topic) {
            let handle = Topic::new(self.client.clone(), topic, !self.uncompressed.iter().any(|name| **name == *topic));
            self.topics.insert(topic.into(), handle.ok_or_else(|| write_error(topic, RDKafkaErrorCode::InvalidTopic))?);
        }
        let mut delivered = self.reports.delivered();
        let flow = delivered.flows.entry(Partition::new(topic, partition)).or_default();
        flow.queued_records += records.len();
        flow.queued_bytes += records.iter().map(|(key, value)| key.len() + value.len()).sum::<usize>();
        drop(delivered);
        self.while_full(topic, || {
            self.topics[topic].produce(partition, records).map_err(|(queued, code)| {
                records = &records[queued..];
                code
            })
        })
    }

    /// Queues one record with headers, which the batch call cannot carry.
    pub fn send_with_headers(
        &self,
        partition: &Partition,
        key: Option<&[u8]>,
        value: Option<&[u8]>,
        headers: &[(String, Option<Vec<u8>>)],
    ) -> Result<(), KafkaError> {
        self.while_full(&partition.topic, || {
            let headers = headers.iter().map(|(name, value)| Header { key: name, value: value.as_ref() });
            let headers = headers.fold(OwnedHeaders::new(), OwnedHeaders::insert);
            let record = BaseRecord::to(&partition.topic).partition(partition.index).headers(headers);
            let sent = self.client.send(BaseRecord { key, payload: value, ..record });
            sent.map_err(|(error, _)| error.rdkafka_error_code().unwrap_or(RDKafkaErrorCode::Fail))
        })
    }

    /// Waits until the brokers have everything queued so far.
    pub fn flush(&self) -> Result<(), KafkaError> {
        while self.reports.await_full_batch(self.batch_bytes) {}
        let flushed = native::flush(&self.client, PATIENCE);
        let timed_out = || (!flushed).then(|| write_error("Kafka", RDKafkaErrorCode::MessageTimedOut));
        self.reports.delivered().failure.take().or_else(timed_out).map_or(Ok(()), Err)
    }

    /// Adds the group's offsets to the transaction. The broker refuses them from a member that has been replaced, and
    /// that is all the fencing there is, so the list must not be empty.
    pub fn send_offsets(&self, offsets: &[(Partition, Committed)], member: &Membership) -> Result<(), KafkaError> {
        assert!(!offsets.is_empty(), "a transaction without offsets is not fenced");
        let credentials = member.credentials().ok_or_else(|| KafkaError::Passing("the group has dropped us".into()))?;
        // librdkafka ignores the timeout while it waits on a coordinator that has gone, so only a thread can be left to it.
        // The next producer fences whatever that one goes on to send.
        let (client, offsets, (answer, answered)) = (self.client.clone(), Committed::list(offsets), mpsc::channel());
        let send = move || drop(answer.send(client.send_offsets_to_transaction(&offsets, &credentials, PATIENCE)));
        std::thread::Builder::new().name("offsets".into()).spawn(send).map_err(no_thread)?;
        let unanswered = |_| KafkaError::Passing("cannot commit the group's offsets: no answer".into());
        let sent = answered.recv_timeout(PATIENCE).map_err(unanswered)?;
        sent.map_err(|error| self.cause_of(KafkaError::of("commit the group's offsets", &error)))
    }

    /// After an error the outcome is unknown. Drop the producer: making the next one settles it.
    pub fn commit(&self) -> Result<(), KafkaError> {
        self.flush().map_err(|symptom| self.cause_of(symptom))?;
        self.client.commit_transaction(PATIENCE).map_err(|error| KafkaError::of("commit", &error))
    }

    /// The offset after the last record that this producer has delivered to a partition.
    pub fn delivered_to(&self, partition: &Partition) -> Option<i64> {
        self.reports.delivered().flows.get(partition)?.next
    }

    /// When a transaction fails, its records report only that they were purged. Asking to begin another gives the reason.
    fn cause_of(&self, symptom: KafkaError) -> KafkaError {
        let reason = self.client.begin_transaction().map_err(|error| KafkaError::of("write records", &error));
        match (symptom, reason) {
            (KafkaError::Passing(_), Err(lasting @ KafkaError::Lasting(_))) => lasting,
            (symptom, _) => symptom,
        }
    }

    fn while_full(
        &self,
        topic: &str,
        mut send: impl FnMut() -> Result<(), RDKafkaErrorCode>,
    ) -> Result<(), KafkaError> {
        let mut full_since = None;
        loop {
            match send() {
                Err(RDKafkaErrorCode::QueueFull)
                    if full_since.get_or_insert_with(Instant::now).elapsed() < PATIENCE =>
                {
                    // With many partitions the queue fills before any batch does.
                    if !self.reports.await_full_batch(self.batch_bytes) {
                        native::flush(&self.client, Duration::from_millis(5));
                    }
                }
                sent => return sent.map_err(|code| self.cause_of(write_error(topic, code))),
            }
        }
    }
}

impl Reports {
    fn serve(&self) {
        while !self.closing.load(Ordering::Acquire) {
            self.queue.serve(Duration::from_secs(1), |report| match report {
                Report::Delivered { topic, partition, records, next } => {
                    let mut delivered = self.delivered();
                    let flow = delivered.flows.entry(Partition::new(topic, partition)).or_default();
                    let left = flow.queued_records.saturating_sub(records);
                    flow.queued_bytes = flow.queued_bytes / flow.queued_records.max(1) * left;
                    (flow.queued_records, flow.next) = (left, next.or(flow.next));
                    self.reported.notify_all();
                }
                Report::Failed { topic, code } => {
                    self.delivered().failure.get_or_insert_with(|| write_error(topic, code));
                }
            });
        }
    }

    /// librdkafka has one batch in flight for each partition, and during a flush it spins for as long as another waits
    /// behind that one. Full batches go out by themselves, so the flush is put off until they have, or have stalled.
    /// Returns whether there was a full batch, and a report has come since.
    fn await_full_batch(&self, batch_bytes: usize) -> bool {
        let delivered = self.delivered();
        delivered.flows.values().any(|flow| flow.queued_bytes > batch_bytes)
            && self.reported.wait_timeout(delivered, Duration::from_millis(50)).is_ok_and(|(_, wait)| !wait.timed_out())
    }

    fn delivered(&self) -> MutexGuard<'_, Delivered> {
        self.delivered.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Producer {
    fn drop(&mut self) {
        self.reports.closing.store(true, Ordering::Release);
        self.reports.queue.wake();
        self.reporter.take().map(JoinHandle::join);
    }
}

fn no_thread(error: std::io::Error) -> KafkaError {
    KafkaError::Lasting(format!("cannot start a thread: {error}"))
}

fn write_error(topic: &str, code: RDKafkaErrorCode) -> KafkaError {
    KafkaError::of(format_args!("write to {topic}"), &ClientError::MessageProduction(code))
}
