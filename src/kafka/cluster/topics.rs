//! Describes, makes, trims and deletes topics.

use std::collections::{BTreeMap, BTreeSet};

use rdkafka::Offset;
use rdkafka::admin::{AdminOptions, NewTopic, ResourceSpecifier, TopicReplication};
use rdkafka::consumer::Consumer;
use rdkafka::error::KafkaError as ClientError;
use rdkafka::types::RDKafkaErrorCode;

use super::{Cluster, PATIENCE, retrying};
use crate::kafka::reader::list_of;
use crate::kafka::{KafkaError, Partition, Topics, describe};

pub type TopicSettings = BTreeMap<String, String>;

impl Cluster {
    /// `None` if there is no such topic.
    pub fn partition_count(&self, topic: &str) -> Result<Option<i32>, KafkaError> {
        let failed = |error| KafkaError::of(format_args!("describe topic {topic}"), &error);
        let metadata = self.uncommitted.get().fetch_metadata(Some(topic), PATIENCE).map_err(failed)?;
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
            let metadata = self.uncommitted.get().fetch_metadata(Some(first), PATIENCE / 4);
            let metadata =
                metadata.map_err(|error| failed(error.rdkafka_error_code().unwrap_or(RDKafkaErrorCode::Fail)))?;
            let brokers = metadata.brokers().iter().map(|broker| broker.id());
            let broker = brokers.max_by_key(|broker| *broker == metadata.orig_broker_id()).unwrap_or(0);
            describe::topics(&self.uncommitted.get(), broker, &names, PATIENCE / 4).map_err(failed)
        })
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
}

fn admin_options() -> AdminOptions {
    AdminOptions::new().request_timeout(Some(PATIENCE * 3)).operation_timeout(Some(PATIENCE))
}
