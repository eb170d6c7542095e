//! A worker's place in the consumer group, which decides what it owns and fences it when it no longer does.
//!
//! This client fetches nothing. An owner must restore state before it knows where to read from, and reads partitions
//! that the group does not hand out, so all reading goes through a `Reader`.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext, ConsumerGroupMetadata};
use rdkafka::types::{RDKafkaErrorCode, RDKafkaRespErr};
use rdkafka::{ClientContext, TopicPartitionList};

use super::context::{Context, warn};
use super::{KafkaError, Partition, Settings, native};

pub struct Membership {
    consumer: BaseConsumer<GroupContext>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum GroupChange {
    Assigned(Vec<Partition>),
    Revoked(Vec<Partition>),
}

#[derive(Default)]
struct GroupContext {
    shared: Context,
    changes: Mutex<Vec<GroupChange>>,
}

impl Membership {
    /// Joins as a static member, so that a restart under the same name moves no partitions.
    pub fn join(settings: &Settings, name: &str, topics: &[&str]) -> Result<Self, KafkaError> {
        let defaults = [
            ("session.timeout.ms", "10000"),
            ("heartbeat.interval.ms", "500"),
            ("topic.metadata.refresh.interval.ms", "5000"),
            ("coordinator.query.interval.ms", "60000"),
        ];
        let fixed = [
            ("group.id", &*settings.spec().group),
            ("group.instance.id", name),
            ("enable.auto.commit", "false"),
            ("partition.assignment.strategy", "cooperative-sticky"),
        ];
        let consumer: BaseConsumer<_> = settings.create(&defaults, &fixed, GroupContext::default())?;
        consumer.subscribe(topics).map_err(|error| KafkaError::of("join the group", &error))?;
        Ok(Self { consumer })
    }

    /// A revoked partition may have a new owner as soon as this returns, so no transaction may be open.
    pub fn poll(&self) -> Result<Vec<GroupChange>, KafkaError> {
        if let Some(Err(error)) = self.consumer.poll(Duration::ZERO) {
            let fatal = self.consumer.client().fatal_error();
            let error = fatal.as_ref().map_or(error, |(code, _)| rdkafka::error::KafkaError::Global(*code));
            match KafkaError::of("take part in the group", &error) {
                KafkaError::Passing(_)
                    if error.rdkafka_error_code() == Some(RDKafkaErrorCode::UnknownTopicOrPartition) => {}
                KafkaError::Passing(trouble) if fatal.is_none() => warn(&trouble),
                lasting => return Err(KafkaError::Lasting(lasting.to_string())),
            }
        }
        Ok(std::mem::take(&mut self.consumer.context().changes.lock().unwrap_or_else(PoisonError::into_inner)))
    }

    /// What the broker checks a commit against. There is none once the assignment is lost.
    pub(super) fn credentials(&self) -> Option<ConsumerGroupMetadata> {
        let metadata = self.consumer.group_metadata();
        // Only `poll` can give a lost member a new generation, so a check made afterwards covers the metadata.
        metadata.filter(|_| native::generation(&self.consumer) >= 0 && !self.consumer.assignment_lost())
    }
}

impl ClientContext for GroupContext {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, line: &str) {
        self.shared.log(level, facility, line);
    }

    fn error(&self, error: rdkafka::error::KafkaError, reason: &str) {
        self.shared.error(error, reason);
    }
}

impl ConsumerContext for GroupContext {
    fn rebalance(&self, consumer: &BaseConsumer<Self>, kind: RDKafkaRespErr, list: &mut TopicPartitionList) {
        let partitions =
            list.elements().iter().map(|element| Partition::new(element.topic(), element.partition())).collect();
        let nothing = TopicPartitionList::new();
        let (change, answered) = match kind {
            RDKafkaRespErr::RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS => {
                (GroupChange::Assigned(partitions), consumer.incremental_assign(&nothing))
            }
            _ => (GroupChange::Revoked(partitions), consumer.incremental_unassign(&nothing)),
        };
        answered.unwrap_or_else(|error| tracing::debug!("a rebalance was not acknowledged: {error}"));
        self.changes.lock().unwrap_or_else(PoisonError::into_inner).push(change);
    }
}
