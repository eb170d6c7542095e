//! Questions about topics and offsets, and the making of topics.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::time::{Duration, Instant};

use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, ResourceSpecifier, TopicReplication};
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::error::KafkaError as ClientError;
use rdkafka::topic_partition_list::TopicPartitionListElem;
use rdkafka::types::RDKafkaErrorCode;
use rdkafka::{Offset, TopicPartitionList};

use super::context::{CHECK_LOGIN, Context, close};
use super::reader::list_of;
use super::{Group, KafkaError, Partition, Settings, Topics, describe};

const PATIENCE: Duration = Duration::from_secs(10);

pub struct Cluster {
    pub settings: Settings,
    /// Waits out pending commits when it reads the group's offsets.
    stable: BaseConsumer<Context>,
    /// Sees a partition's true end, even behind an open transaction.
    uncommitted: BaseConsumer<Context>,
    admin: AdminClient<Context>,
    runtime: tokio::runtime::Runtime,
}

/// A group's offset for one partition.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Committed {
    pub offset: i64,
    pub metadata: String,
}

pub type TopicSettings = BTreeMap<String, String>;

impl Committed {
    pub(super) fn list(offsets: &[(Partition, Self)]) -> TopicPartitionList {
        let list = list_of(offsets.iter().map(|(partition, committed)| (partition, Offset::Offset(committed.offset))));
        for (mut element, (_, committed)) in list.elements().into_iter().zip(offsets) {
            element.set_metadata(&committed.metadata);
        }
        list
    }
}

impl Cluster {
    /// Fails, with the cause and a remedy, unless a broker answers.
    pub fn connect(settings: Settings) -> Result<Self, KafkaError> {
        let consumer = |isolation| {
            let fixed = [
                ("group.id", &*settings.spec().group),
                ("isolation.level", isolation),
                ("enable.auto.commit", "false"),
            ];
            settings.create(&[("retry.backoff.ms", "10")], &fixed, Context::default())
        };
        let (stable, uncommitted) = (consumer("read_committed")?, consumer("read_uncommitted")?);
        let admin = settings.create(&[], &[], Context::default())?;
        let runtime = tokio::runtime::Builder::new_current_thread().build();
        let runtime = runtime.map_err(|error| KafkaError::Lasting(error.to_string()))?;
        let cluster = Self { settings, stable, uncommitted, admin, runtime };
        cluster.await_broker()?;
        Ok(cluster)
    }

    /// Drops the clients' notices, which would otherwise pile up.
    pub fn poll(&self) {
        for consumer in [&self.stable, &self.uncommitted] {
            // With no time at all, a poll would end at the first log line.
            while consumer.poll(Duration::from_millis(1)).is_some() {}
        }
    }

    /// `None` if there is no such topic.
    pub fn partition_count(&self, topic: &str) -> Result<Option<i32>, KafkaError> {
        let failed = |error| KafkaError::of(format_args!("describe topic {topic}"), &error);
        let metadata = self.uncommitted.fetch_metadata(Some(topic), PATIENCE).map_err(failed)?;
        let Some(described) = metadata.topics().first() else { return Ok(None) };
        match described.error().map(RDKafkaErrorCode::from) {
            None => Ok(Some(described.partitions().len() as i32)),
            Some(RDKafkaErrorCode::UnknownTopicOrPartition) => Ok(None),
            Some(code) => Err(failed(ClientError::MetadataFetch(code))),
        }
    }

    pub fn describe_topics<'n>(&self, names: impl IntoIterator<Item = &'n str>) -> Result<Topics, KafkaError> {
        let names: BTreeSet<_> = names.into_iter().collect();
        let Some(first) = names.first() else { return Ok(Topics::new()) };
        let others = if names.len() > 1 { " and others" } else { "" };
        let failed = |code| KafkaError::of(format_args!("describe topic {first}{others}"), &ClientError::AdminOp(code));
        retrying(|| {
            // Left to itself, librdkafka asks the broker that is named as the controller, which may be down.
            let metadata = self.uncommitted.fetch_metadata(Some(first), PATIENCE / 4);
            let metadata =
                metadata.map_err(|error| failed(error.rdkafka_error_code().unwrap_or(RDKafkaErrorCode::Fail)))?;
            let brokers = metadata.brokers().iter().map(|broker| broker.id());
            let broker = brokers.max_by_key(|broker| *broker == metadata.orig_broker_id()).unwrap_or(0);
            describe::topics(&self.uncommitted, broker, &names, PATIENCE / 4).map_err(failed)
        })
    }

    pub fn describe_group(&self) -> Result<Group, KafkaError> {
        let group = &self.settings.spec().group;
        let failed = |code| KafkaError::of(format_args!("describe group {group}"), &ClientError::AdminOp(code));
        retrying(|| describe::group(&self.uncommitted, group, PATIENCE / 4).map_err(failed))
    }

    /// The offsets that each partition holds, committed or not.
    pub fn extents(&self, partitions: &[Partition]) -> Result<Vec<Range<i64>>, KafkaError> {
        let starts = retrying(|| offsets(&self.uncommitted, partitions, Offset::Beginning))?;
        let ends = retrying(|| offsets(&self.uncommitted, partitions, Offset::End))?;
        Ok(starts.into_iter().zip(ends).map(|(start, end)| start..end).collect())
    }

    /// For each partition, the offset before which no transaction is open.
    pub fn stable_ends(&self, partitions: &[Partition]) -> Result<Vec<i64>, KafkaError> {
        retrying(|| offsets(&self.stable, partitions, Offset::End))
    }

    /// Like `topic_extents`, but waits for the transactions that are open now to end. In a partition with one writer
    /// at a time, the end then lies between two transactions.
    pub fn settled_extents(&self, topic: &str) -> Result<Vec<(Partition, Range<i64>)>, KafkaError> {
        let (partitions, held): (Vec<_>, Vec<_>) = self.topic_extents(topic)?.into_iter().unzip();
        let ends = retrying_for(PATIENCE * 9, || {
            let stable = offsets(&self.stable, &partitions, Offset::End)?;
            let settled = stable.iter().zip(&held).all(|(stable, held)| *stable >= held.end);
            settled.then_some(stable).ok_or_else(|| KafkaError::Passing(format!("a transaction stays open in {topic}")))
        })?;
        Ok(partitions.into_iter().zip(held.iter().zip(ends).map(|(held, end)| held.start..end)).collect())
    }

    /// Each partition of a topic with the offsets that it holds. There are none if there is no such topic.
    pub fn topic_extents(&self, topic: &str) -> Result<Vec<(Partition, Range<i64>)>, KafkaError> {
        let partitions = Partition::all(topic, self.partition_count(topic)?.unwrap_or(0));
        let extents = self.extents(&partitions)?;
        Ok(partitions.into_iter().zip(extents).collect())
    }

    /// The group's offsets, once no transaction that holds any of them is open.
    pub fn committed(&self, partitions: &[Partition]) -> Result<Vec<Option<Committed>>, KafkaError> {
        if partitions.is_empty() {
            return Ok(Vec::new());
        }
        let failed =
            |error| KafkaError::of(format_args!("read the offsets of group {}", self.settings.spec().group), &error);
        let asked = list_of(partitions.iter().map(|partition| (partition, Offset::Invalid)));
        let answers = self.stable.committed_offsets(asked, PATIENCE).map_err(|error| {
            // Without the group's ACL, librdkafka looks for the coordinator until the time is up.
            self.poll();
            match self.stable.context().last_error() {
                Some((code @ RDKafkaErrorCode::GroupAuthorizationFailed, _)) => failed(ClientError::OffsetFetch(code)),
                _ => failed(error),
            }
        })?;
        let committed = |partition: &Partition| {
            let Some(answer) = answers.find_partition(&partition.topic, partition.index) else { return Ok(None) };
            answer.error().map_err(failed)?;
            let Offset::Offset(offset) = answer.offset() else { return Ok(None) };
            Ok(Some(Committed { offset, metadata: answer.metadata().into() }))
        };
        partitions.iter().map(committed).collect()
    }

    /// Creates a topic unless it exists. Returns how many partitions it has.
    pub fn ensure_topic(&self, topic: &str, partitions: i32, settings: &[(&str, &str)]) -> Result<i32, KafkaError> {
        if let Some(existing) = retrying(|| self.partition_count(topic))? {
            return Ok(existing);
        }
        let replication = TopicReplication::Fixed(self.settings.spec().replication_factor.map_or(-1, i32::from));
        let new = settings
            .iter()
            .fold(NewTopic::new(topic, partitions, replication), |new, (name, value)| new.set(name, value));
        let failed = |error| KafkaError::of(format_args!("create topic {topic}"), &error);
        match self.runtime.block_on(self.admin.create_topics([&new], &admin_options())).map_err(failed)?.pop() {
            Some(Ok(_)) => tracing::info!("created topic {topic} with {partitions} partitions"),
            Some(Err((_, code))) if code != RDKafkaErrorCode::TopicAlreadyExists => {
                Err(failed(ClientError::AdminOp(code)))?
            }
            _ => {}
        }
        retrying(|| {
            self.partition_count(topic)?.ok_or_else(|| failed(ClientError::AdminOp(RDKafkaErrorCode::UnknownTopic)))
        })
    }

    pub fn topic_settings(&self, topic: &str) -> Result<TopicSettings, KafkaError> {
        let failed = |error| KafkaError::of(format_args!("read the settings of topic {topic}"), &error);
        retrying(|| {
            let asked = [ResourceSpecifier::Topic(topic)];
            let described = self.admin.describe_configs(&asked, &admin_options());
            // rdkafka drops the error of a resource, so a refusal looks like a topic with no settings.
            let resource = self.runtime.block_on(described).map_err(failed)?.pop();
            let entries =
                resource.transpose().map_err(|code| failed(ClientError::AdminOp(code)))?.map(|found| found.entries);
            let settings: TopicSettings =
                entries.into_iter().flatten().filter_map(|entry| Some((entry.name, entry.value?))).collect();
            let unanswered = || {
                KafkaError::Passing(format!(
                    "cannot read the settings of topic {topic}; the login needs the DescribeConfigs ACL on it"
                ))
            };
            if settings.is_empty() { Err(unanswered()) } else { Ok(settings) }
        })
    }

    /// Sets the offsets of a group that has no members.
    pub fn commit(&self, offsets: &[(Partition, Committed)]) -> Result<(), KafkaError> {
        let failed =
            |error| KafkaError::of(format_args!("set the offsets of group {}", self.settings.spec().group), &error);
        if offsets.is_empty() {
            Ok(())
        } else {
            self.stable.commit(&Committed::list(offsets), CommitMode::Sync).map_err(failed)
        }
    }

    /// Passes over those that do not exist.
    pub fn delete_topics(&self, topics: &[String]) -> Result<(), KafkaError> {
        let found = self.describe_topics(topics.iter().map(String::as_str))?;
        for topic in found.keys() {
            let failed = |error| KafkaError::of(format_args!("delete topic {topic}"), &error);
            match self.runtime.block_on(self.admin.delete_topics(&[topic], &admin_options())).map_err(failed)?.pop() {
                Some(Err((_, code))) => Err(failed(ClientError::AdminOp(code)))?,
                _ => tracing::info!("deleted topic {topic}"),
            }
        }
        Ok(())
    }

    /// Deletes each partition's records before an offset.
    pub fn trim(&self, before: &[(Partition, i64)]) -> Result<(), KafkaError> {
        let list = list_of(before.iter().map(|(partition, offset)| (partition, Offset::Offset(*offset))));
        let failed = |error| KafkaError::of("trim an inbox", &error);
        let trimmed = self.runtime.block_on(self.admin.delete_records(&list, &admin_options())).map_err(failed)?;
        trimmed.elements().iter().try_for_each(|element| {
            element
                .error()
                .map_err(|error| KafkaError::of(format_args!("delete records of {}", element.topic()), &error))
        })
    }

    fn await_broker(&self) -> Result<(), KafkaError> {
        let (started, spec) = (Instant::now(), self.settings.spec());
        let probe = self.settings.catalog();
        while self.uncommitted.fetch_metadata(Some(&probe), Duration::from_secs(1)).is_err() {
            self.poll();
            let (code, reason) = self.uncommitted.context().last_error().unzip();
            // In TLS 1.3 a client hears that its certificate was refused only after the handshake.
            let is_alert = reason.as_ref().is_some_and(|reason| reason.contains("SSL alert"));
            let remedy = match if is_alert { Some(RDKafkaErrorCode::SSL) } else { code } {
                Some(RDKafkaErrorCode::Authentication) => CHECK_LOGIN,
                Some(RDKafkaErrorCode::SSL) => "check the TLS settings in `kafka.properties`",
                // A broker that is busy takes long over TLS and a login, but gives no error.
                None if started.elapsed() < PATIENCE * 3 => continue,
                _ if started.elapsed() < PATIENCE => continue,
                _ => "check `kafka.brokers`, and `security.protocol` in `kafka.properties`",
            };
            let reason = reason.unwrap_or_else(|| "no answer".into());
            return Err(KafkaError::Lasting(format!("cannot reach Kafka at {}: {reason}; {remedy}", spec.brokers)));
        }
        Ok(())
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        [&self.stable, &self.uncommitted].into_iter().for_each(close);
    }
}

fn offsets(consumer: &BaseConsumer<Context>, partitions: &[Partition], at: Offset) -> Result<Vec<i64>, KafkaError> {
    let Some(first) = partitions.first() else { return Ok(Vec::new()) };
    let failed = |error| KafkaError::of(format_args!("read the offsets of {}", first.topic), &error);
    let asked = list_of(partitions.iter().map(|partition| (partition, at)));
    let answers = consumer.offsets_for_times(asked, PATIENCE).map_err(failed)?;
    let offset = |answer: &TopicPartitionListElem<'_>| match answer.offset() {
        Offset::Offset(offset) => answer.error().map(|()| offset),
        _ => answer.error().and(Err(ClientError::OffsetFetch(RDKafkaErrorCode::LeaderNotAvailable))),
    };
    answers.elements().iter().map(offset).collect::<Result<_, _>>().map_err(failed)
}

fn admin_options() -> AdminOptions {
    AdminOptions::new().request_timeout(Some(PATIENCE * 3)).operation_timeout(Some(PATIENCE))
}

/// A topic that was just made takes a moment to reach every broker.
fn retrying<T>(ask: impl FnMut() -> Result<T, KafkaError>) -> Result<T, KafkaError> {
    retrying_for(PATIENCE, ask)
}

fn retrying_for<T>(patience: Duration, mut ask: impl FnMut() -> Result<T, KafkaError>) -> Result<T, KafkaError> {
    let started = Instant::now();
    loop {
        match ask() {
            Err(KafkaError::Passing(_)) if started.elapsed() < patience => {
                std::thread::sleep(Duration::from_millis(20))
            }
            answer => return answer,
        }
    }
}
