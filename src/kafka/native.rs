//! The librdkafka calls that rdkafka does not wrap: those that move records by the batch, which halves their cost.
//! All of the library's unsafe code is here and in `describe`.

#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char, c_void};
use std::ptr::{self, NonNull};
use std::sync::Arc;
use std::time::Duration;

use rdkafka::bindings as rd;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::producer::{BaseProducer, Producer};
use rdkafka::types::{RDKafkaErrorCode, RDKafkaRespErr};

use super::context::Context;
use crate::codec::Header;

const NO_ERROR: RDKafkaRespErr = RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR;

/// A queue of a client, which it keeps alive.
pub struct Queue {
    queue: NonNull<rd::rd_kafka_queue_t>,
    client: Arc<dyn Send + Sync>,
}

/// A consumed record, or a notice about a partition.
#[derive(Debug)]
#[repr(transparent)]
pub struct Message(NonNull<rd::rd_kafka_message_t>);

/// Messages, and the client that must outlive them.
pub struct Messages {
    pub all: Vec<Message>,
    _client: Arc<dyn Send + Sync>,
}

/// A producer's handle on a topic.
pub struct Topic {
    topic: NonNull<rd::rd_kafka_topic_t>,
    _producer: Arc<BaseProducer<Context>>,
}

/// What a producer's queue gives.
pub enum Report<'r> {
    /// A batch of records that the broker has taken, and the offset after it if the broker said.
    Delivered {
        topic: &'r str,
        partition: i32,
        records: usize,
        next: Option<i64>,
    },
    Failed {
        topic: &'r str,
        code: RDKafkaErrorCode,
    },
}

// SAFETY: librdkafka's queues and topic handles are thread-safe.
unsafe impl Send for Queue {}
// SAFETY: as above.
unsafe impl Sync for Queue {}
// SAFETY: as above.
unsafe impl Send for Topic {}

impl Queue {
    /// For a consumer that never subscribes: on a subscriber's queue the batch call swallows rebalances.
    pub fn of_consumer(consumer: Arc<BaseConsumer<Context>>) -> Option<Self> {
        // SAFETY: the client is alive, and stays so for as long as the queue.
        let queue = NonNull::new(unsafe { rd::rd_kafka_queue_get_consumer(consumer.client().native_ptr()) })?;
        Some(Self { queue, client: consumer })
    }

    pub fn of_producer(producer: Arc<BaseProducer<Context>>) -> Option<Self> {
        // SAFETY: as above.
        let queue = NonNull::new(unsafe { rd::rd_kafka_queue_get_main(producer.client().native_ptr()) })?;
        Some(Self { queue, client: producer })
    }

    /// Waits for the first message only; librdkafka itself would wait until the batch is full. Takes no more than about
    /// `most_bytes`, if the others are like the first.
    pub fn consume(&self, most: usize, most_bytes: usize, wait: Duration) -> Messages {
        let mut all = Vec::<Message>::with_capacity(most);
        let mut take = |wait: Duration, most: usize| {
            let room = &mut all.spare_capacity_mut()[..most];
            // SAFETY: `room` has space for `most` pointers, and the call fills as many as it returns with messages
            // that are ours to destroy.
            unsafe {
                let count =
                    rd::rd_kafka_consume_batch_queue(self.queue.as_ptr(), millis(wait), room.as_mut_ptr().cast(), most);
                all.set_len(all.len() + usize::try_from(count).unwrap_or(0));
            }
            all.first().map(|first| first.fields().len)
        };
        if let Some(bytes) = take(wait, 1) {
            take(Duration::ZERO, (most_bytes / bytes.max(1)).clamp(1, most - 1));
        }
        Messages { all, _client: self.client.clone() }
    }

    /// Serves one event of a producer. A flush waits for `report` to return.
    pub fn serve(&self, wait: Duration, report: impl FnOnce(Report<'_>)) {
        // SAFETY: the event is ours until it is destroyed, and its message is read before that.
        unsafe {
            let event = rd::rd_kafka_queue_poll(self.queue.as_ptr(), millis(wait));
            if event.is_null() {
                return;
            }
            if rd::rd_kafka_event_type(event) == rd::RD_KAFKA_EVENT_DR {
                // One event is one batch of one partition, so its first message and its count say it all.
                let records = rd::rd_kafka_event_message_count(event);
                match rd::rd_kafka_event_message_next(event).as_ref() {
                    Some(first) if first.err != NO_ERROR => {
                        report(Report::Failed {
                            topic: text(rd::rd_kafka_topic_name(first.rkt)),
                            code: first.err.into(),
                        });
                    }
                    Some(first) => {
                        let next = (first.offset >= 0).then(|| first.offset + records as i64);
                        let topic = text(rd::rd_kafka_topic_name(first.rkt));
                        report(Report::Delivered { topic, partition: first.partition, records, next });
                    }
                    _ => {}
                }
            }
            rd::rd_kafka_event_destroy(event);
        }
    }

    /// Ends another thread's wait on the queue.
    pub fn wake(&self) {
        // SAFETY: the queue is alive.
        unsafe { rd::rd_kafka_queue_yield(self.queue.as_ptr()) }
    }
}

impl Message {
    /// Two messages of one topic have the same number, which is cheaper to compare than the name.
    pub fn topic_id(&self) -> usize {
        self.fields().rkt.addr()
    }

    pub fn topic(&self) -> &str {
        let topic = self.fields().rkt;
        // SAFETY: a message holds a reference to its topic, if it has one.
        if topic.is_null() { "" } else { unsafe { text(rd::rd_kafka_topic_name(topic)) } }
    }

    pub fn partition(&self) -> i32 {
        self.fields().partition
    }

    pub fn offset(&self) -> i64 {
        self.fields().offset
    }

    pub fn error(&self) -> Option<RDKafkaErrorCode> {
        (self.fields().err != NO_ERROR).then(|| self.fields().err.into())
    }

    pub fn key(&self) -> Option<&[u8]> {
        // SAFETY: the message owns these bytes.
        unsafe { bytes(self.fields().key, self.fields().key_len) }
    }

    pub fn value(&self) -> Option<&[u8]> {
        // SAFETY: as above.
        unsafe { bytes(self.fields().payload, self.fields().len) }
    }

    pub fn timestamp_millis(&self) -> i64 {
        // SAFETY: the message is alive, and the kind of timestamp is optional.
        unsafe { rd::rd_kafka_message_timestamp(self.0.as_ptr(), ptr::null_mut()) }
    }

    pub fn headers(&self) -> impl Iterator<Item = Header<'_>> {
        let mut headers = ptr::null_mut();
        // SAFETY: the message owns its headers.
        let has_headers = unsafe { rd::rd_kafka_message_headers(self.0.as_ptr(), &raw mut headers) } == NO_ERROR;
        (0..if has_headers { usize::MAX } else { 0 }).map_while(move |index| {
            let (mut name, mut value, mut length) = (ptr::null(), ptr::null(), 0);
            // SAFETY: on success the three point into the headers, and the name ends in a zero.
            unsafe {
                let found = rd::rd_kafka_header_get_all(headers, index, &raw mut name, &raw mut value, &raw mut length);
                (found == NO_ERROR)
                    .then(|| Header { name: CStr::from_ptr(name).to_bytes(), value: bytes(value, length) })
            }
        })
    }

    fn fields(&self) -> &rd::rd_kafka_message_t {
        // SAFETY: the message is ours until it is dropped.
        unsafe { self.0.as_ref() }
    }
}

impl Topic {
    pub fn new(producer: Arc<BaseProducer<Context>>, name: &str, compress: bool) -> Option<Self> {
        let name = CString::new(name).ok()?;
        let client = producer.client().native_ptr();
        // SAFETY: the client is alive, and stays so for as long as the handle, which takes over the settings.
        let topic = unsafe {
            let settings = rd::rd_kafka_default_topic_conf_dup(client);
            if !compress {
                rd::rd_kafka_topic_conf_set(
                    settings,
                    c"compression.codec".as_ptr(),
                    c"none".as_ptr(),
                    ptr::null_mut(),
                    0,
                );
            }
            rd::rd_kafka_topic_new(client, name.as_ptr(), settings)
        };
        Some(Self { topic: NonNull::new(topic)?, _producer: producer })
    }

    /// Copies keys and values into the producer's queue; an empty one is null. On an error, says how many went in
    /// before it: once the queue is full, librdkafka refuses the rest of the batch.
    pub fn produce(&self, partition: i32, records: &[(&[u8], &[u8])]) -> Result<(), (usize, RDKafkaErrorCode)> {
        let pointer = |bytes: &[u8]| if bytes.is_empty() { ptr::null_mut() } else { bytes.as_ptr().cast_mut().cast() };
        let message = |(key, value): &(&[u8], &[u8])| rd::rd_kafka_message_t {
            err: NO_ERROR,
            rkt: ptr::null_mut(),
            partition,
            payload: pointer(value),
            len: value.len(),
            key: pointer(key),
            key_len: key.len(),
            offset: 0,
            _private: ptr::null_mut(),
        };
        let mut messages: Vec<_> = records.iter().map(message).collect();
        let (topic, count) = (self.topic.as_ptr(), messages.len() as i32);
        // SAFETY: with the copy flag, the bytes are only read, and only during the call.
        let queued = unsafe {
            rd::rd_kafka_produce_batch(topic, partition, rd::RD_KAFKA_MSG_F_COPY, messages.as_mut_ptr(), count)
        };
        match messages.iter().position(|message| queued < count && message.err != NO_ERROR) {
            Some(refused) => Err((refused, messages[refused].err.into())),
            None if queued < count => Err((0, RDKafkaErrorCode::Fail)),
            None => Ok(()),
        }
    }
}

/// The member's generation and id. With generation -1 the broker would not check a commit of its offsets. The id is
/// empty while it is not in the group.
pub fn member<C: ConsumerContext>(consumer: &BaseConsumer<C>) -> (i32, String) {
    // SAFETY: the client is alive, and the metadata is destroyed after its last use.
    unsafe {
        let metadata = rd::rd_kafka_consumer_group_metadata(consumer.client().native_ptr());
        if metadata.is_null() {
            return (-1, String::new());
        }
        let generation = rd::rd_kafka_consumer_group_metadata_generation_id(metadata);
        let id = text(rd::rd_kafka_consumer_group_metadata_member_id(metadata)).to_owned();
        rd::rd_kafka_consumer_group_metadata_destroy(metadata);
        (generation, id)
    }
}

/// Sends what lingers at once and waits until all of it is reported. rdkafka's own flush polls in steps of 100 ms.
pub fn flush(producer: &BaseProducer<Context>, wait: Duration) -> bool {
    // SAFETY: the client is alive.
    unsafe { rd::rd_kafka_flush(producer.client().native_ptr(), millis(wait)) == NO_ERROR }
}

/// The partition's end as the last fetch saw it. It asks no broker.
pub fn known_end(consumer: &BaseConsumer<Context>, topic: &str, partition: i32) -> Option<i64> {
    let (topic, mut low, mut high) = (CString::new(topic).ok()?, 0, -1);
    // SAFETY: the client is alive, and the pointers outlive the call.
    unsafe {
        rd::rd_kafka_get_watermark_offsets(
            consumer.client().native_ptr(),
            topic.as_ptr(),
            partition,
            &raw mut low,
            &raw mut high,
        )
    };
    (high >= 0).then_some(high)
}

impl Drop for Queue {
    fn drop(&mut self) {
        // SAFETY: we hold one reference, and the client is dropped after this.
        unsafe { rd::rd_kafka_queue_destroy(self.queue.as_ptr()) }
    }
}

impl Drop for Message {
    fn drop(&mut self) {
        // SAFETY: the message is ours.
        unsafe { rd::rd_kafka_message_destroy(self.0.as_ptr()) }
    }
}

impl Drop for Topic {
    fn drop(&mut self) {
        // SAFETY: we hold one reference, and the producer is dropped after this.
        unsafe { rd::rd_kafka_topic_destroy(self.topic.as_ptr()) }
    }
}

fn millis(wait: Duration) -> i32 {
    wait.as_millis().try_into().unwrap_or(i32::MAX)
}

/// # Safety
/// `start` is null, or points at `length` bytes that outlive `'b`.
unsafe fn bytes<'b>(start: *const c_void, length: usize) -> Option<&'b [u8]> {
    // SAFETY: the caller's promise.
    (!start.is_null()).then(|| unsafe { std::slice::from_raw_parts(start.cast(), length) })
}

/// # Safety
/// `start` points at a string that ends in a zero and outlives `'t`.
unsafe fn text<'t>(start: *const c_char) -> &'t str {
    // SAFETY: the caller's promise.
    unsafe { CStr::from_ptr(start) }.to_str().unwrap_or_default()
}
