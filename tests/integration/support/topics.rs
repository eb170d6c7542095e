//! A Kafka client for tests: topics made, written and read, each in one call.

use std::collections::{BTreeMap, HashSet};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use rdkafka::admin::{AdminClient, AdminOptions, NewPartitions, NewTopic, ResourceSpecifier, TopicReplication};
use rdkafka::client::DefaultClientContext;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::KafkaError;
use rdkafka::message::{DeliveryResult, Header, OwnedHeaders};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer, ProducerContext};
use rdkafka::{ClientConfig, ClientContext, Offset, TopicPartitionList};

use super::{PATIENCE, Record, wait_for, wait_until};

const PROBE_TIMEOUT: Duration = Duration::from_secs(2);

pub struct Kafka {
    brokers: String,
    admin: AdminClient<DefaultClientContext>,
}

impl Kafka {
    pub fn connect(brokers: &str) -> Self {
        Self { brokers: brokers.to_owned(), admin: config_for(brokers).create().unwrap() }
    }

    pub fn brokers(&self) -> &str {
        &self.brokers
    }

    /// The start of a client of the test's own.
    pub fn client_config(&self) -> ClientConfig {
        config_for(&self.brokers)
    }

    /// The answer to a request of the admin API.
    pub fn administer<T>(
        &self,
        request: impl AsyncFnOnce(&AdminClient<DefaultClientContext>, &AdminOptions) -> Result<T, KafkaError>,
    ) -> T {
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        runtime.block_on(request(&self.admin, &AdminOptions::new())).unwrap()
    }

    pub(super) fn wait_for_brokers(&self, count: usize) {
        wait_until("the brokers to serve", || {
            self.admin.inner().fetch_metadata(None, PROBE_TIMEOUT).is_ok_and(|cluster| cluster.brokers().len() >= count)
        });
    }

    /// With no retention limit, which would soon delete records that a test has dated in the past.
    pub fn create_topic(&self, topic: &str, partitions: i32) {
        self.create_topic_with(topic, partitions, &[("retention.ms", "-1")]);
    }

    pub fn create_topic_with(&self, topic: &str, partitions: i32, settings: &[(&str, &str)]) {
        let mut new = NewTopic::new(topic, partitions, TopicReplication::Fixed(-1));
        new.config = settings.to_vec();
        self.administer(async |admin, options| admin.create_topics([&new], options).await).remove(0).unwrap();
        self.wait_for_partitions(topic, partitions);
    }

    pub fn grow_topic(&self, topic: &str, partitions: i32) {
        let more = NewPartitions::new(topic, partitions.try_into().unwrap());
        self.administer(async |admin, options| admin.create_partitions([&more], options).await).remove(0).unwrap();
        self.wait_for_partitions(topic, partitions);
    }

    pub fn topic_settings(&self, topic: &str) -> BTreeMap<String, String> {
        let described = self
            .administer(async |admin, options| {
                admin.describe_configs([&ResourceSpecifier::Topic(topic)], options).await
            })
            .remove(0);
        described.unwrap().entries.into_iter().filter_map(|entry| Some((entry.name, entry.value?))).collect()
    }

    /// `None` if there is no such topic.
    pub fn partition_count(&self, topic: &str) -> Option<i32> {
        let metadata = self.admin.inner().fetch_metadata(Some(topic), PATIENCE).unwrap();
        let count = metadata.topics()[0].partitions().len();
        (count > 0).then(|| count.try_into().unwrap())
    }

    fn wait_for_partitions(&self, topic: &str, count: i32) {
        wait_until("the broker to apply a topic's change", || self.partition_count(topic) == Some(count));
    }

    /// Sends the records in order, partitioned as a Java client does, and waits until the broker has them.
    pub fn produce(&self, topic: &str, records: impl IntoIterator<Item = Record>) {
        self.produce_with(topic, &[], records);
    }

    /// With further librdkafka settings, such as a compression codec.
    pub fn produce_with(&self, topic: &str, settings: &[(&str, &str)], records: impl IntoIterator<Item = Record>) {
        let mut config = self.client_config();
        config.set("partitioner", "murmur2_random").set("enable.idempotence", "true");
        config.set("message.max.bytes", "100000000").set("queue.buffering.max.messages", "0");
        for (name, value) in settings {
            config.set(*name, *value);
        }
        let producer: BaseProducer<Failures> = config.create_with_context(Failures::default()).unwrap();
        // Until it knows the topic's leaders, an idempotent producer asks for its id only twice a second.
        producer.client().fetch_metadata(Some(topic), PATIENCE).unwrap();
        for record in records {
            let mut message: BaseRecord<[u8], [u8]> = BaseRecord::to(topic);
            (message.key, message.payload) = (record.key.as_deref(), record.value.as_deref());
            (message.partition, message.timestamp) = (record.partition, record.timestamp_ms);
            message.headers =
                Some(record.headers.iter().fold(OwnedHeaders::new(), |headers, (key, value)| {
                    headers.insert(Header { key, value: Some(value) })
                }));
            producer.send(message).map_err(|(error, _)| error).unwrap();
        }
        producer.flush(PATIENCE).unwrap();
        assert_eq!(producer.context().0.lock().unwrap().first(), None, "a record was not delivered to {topic}");
    }

    /// Writes a record in a transaction that stays open, as a dead owner leaves one. A restore has to wait for it.
    pub fn leave_transaction_open(&self, topic: &str, partition: i32) -> BaseProducer {
        let mut config = self.client_config();
        let producer: BaseProducer =
            config.set("transactional.id", topic).set("transaction.timeout.ms", "900000").create().unwrap();
        producer.init_transactions(PATIENCE).unwrap();
        producer.begin_transaction().unwrap();
        producer.send(BaseRecord::to(topic).partition(partition).key("never").payload("committed")).unwrap();
        producer.flush(PATIENCE).unwrap();
        producer
    }

    /// Every committed record, by partition and then offset. Waits for the transactions that are open now to end:
    /// even a committed one becomes visible a moment after its producer was told so.
    pub fn read(&self, topic: &str) -> Vec<Record> {
        let (written, committed) = (self.consumer("read_uncommitted"), self.consumer("read_committed"));
        for partition in self.partitions(topic) {
            let end = |consumer: &BaseConsumer| {
                wait_for("a leader", || consumer.fetch_watermarks(topic, partition, PROBE_TIMEOUT).ok()).1
            };
            let last_written = end(&written);
            wait_until("an open transaction to end", || end(&committed) >= last_written);
        }
        self.drain(&committed, topic)
    }

    /// The committed records before the first open transaction, such as that of a killed producer.
    pub fn read_so_far(&self, topic: &str) -> Vec<Record> {
        self.drain(&self.consumer("read_committed"), topic)
    }

    /// Waits until the topic exists and has this many committed records, and gives all that it has.
    #[track_caller]
    pub fn read_at_least(&self, topic: &str, count: usize) -> Vec<Record> {
        wait_for(&format!("{count} records in {topic}"), || {
            self.partition_count(topic)?;
            Some(self.read_so_far(topic)).filter(|records| records.len() >= count)
        })
    }

    /// The sum over the topic's partitions of the offsets that the group has committed.
    pub fn committed_offsets(&self, group: &str, topic: &str) -> i64 {
        let consumer: BaseConsumer = self.client_config().set("group.id", group).create().unwrap();
        let committed = consumer.committed_offsets(self.beginnings(topic), PATIENCE).unwrap();
        committed.elements().iter().filter_map(|partition| partition.offset().to_raw()).filter(|raw| *raw > 0).sum()
    }

    fn partitions(&self, topic: &str) -> std::ops::Range<i32> {
        0..self.partition_count(topic).unwrap_or_else(|| panic!("there is no topic {topic}"))
    }

    fn beginnings(&self, topic: &str) -> TopicPartitionList {
        let mut list = TopicPartitionList::new();
        for partition in self.partitions(topic) {
            list.add_partition_offset(topic, partition, Offset::Beginning).unwrap();
        }
        list
    }

    fn consumer(&self, isolation: &str) -> BaseConsumer {
        let mut config = self.client_config();
        config.set("group.id", "test-reader").set("enable.auto.commit", "false").set("isolation.level", isolation);
        config.set("enable.partition.eof", "true").set("fetch.wait.max.ms", "10").set("fetch.queue.backoff.ms", "10");
        config.create().unwrap()
    }

    fn drain(&self, consumer: &BaseConsumer, topic: &str) -> Vec<Record> {
        let beginnings = self.beginnings(topic);
        consumer.assign(&beginnings).unwrap();
        let (mut records, mut ended, start) = (Vec::new(), HashSet::new(), Instant::now());
        let mut last_error = None;
        while ended.len() < beginnings.count() {
            assert!(start.elapsed() < PATIENCE, "gave up reading {topic}; the last error: {last_error:?}");
            match consumer.poll(Duration::from_millis(100)) {
                Some(Ok(message)) => records.push(Record::from(&message)),
                Some(Err(KafkaError::PartitionEOF(partition))) => _ = ended.insert(partition),
                // A broker may be down on purpose, and the client retries.
                Some(Err(error)) => last_error = Some(error),
                None => {}
            }
        }
        records.sort_by_key(|record| record.partition);
        records
    }
}

fn config_for(brokers: &str) -> ClientConfig {
    let mut config = ClientConfig::new();
    config.set("bootstrap.servers", brokers).set("socket.nagle.disable", "true");
    config.set("retry.backoff.ms", "10").set("reconnect.backoff.max.ms", "500");
    config
}

#[derive(Default)]
struct Failures(Mutex<Vec<KafkaError>>);

impl ClientContext for Failures {}

impl ProducerContext for Failures {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult<'_>, (): ()) {
        if let Err((error, _)) = result {
            self.0.lock().unwrap().push(error.clone());
        }
    }
}
