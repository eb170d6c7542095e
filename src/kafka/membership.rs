//! A worker's place in the consumer group, which decides what it owns and fences it when it no longer does.
//!
//! This client fetches nothing. An owner must restore state before it knows where to read from, and reads partitions
//! that the group does not hand out, so all reading goes through a `Reader`.

use std::collections::BTreeSet;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext, ConsumerGroupMetadata};
use rdkafka::types::{RDKafkaErrorCode, RDKafkaRespErr};
use rdkafka::{ClientContext, TopicPartitionList};

use super::context::{Context, close, warn};
use super::{KafkaError, Partition, Settings, native};

const LEAVE_PATIENCE: Duration = Duration::from_secs(2);

/// A member can fence itself: once its session has run out, librdkafka still sends heartbeats with no member id. So it
/// joins again, and believes in a twin only if that happens this often in this time.
const TWIN_FENCINGS: (usize, Duration) = (3, Duration::from_secs(60));

pub struct Membership {
    consumer: BaseConsumer<GroupContext>,
    settings: Settings,
    name: String,
    topics: Vec<String>,
    fenced: Vec<Instant>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum GroupChange {
    Assigned(Vec<Partition>),
    Revoked(Vec<Partition>),
}

#[derive(Default)]
struct GroupContext {
    shared: Context,
    holding: Mutex<Holding>,
}

#[derive(Default)]
struct Holding {
    partitions: BTreeSet<Partition>,
    /// The member id to which the first of them was assigned.
    member: String,
    /// Those that `poll` has yet to report.
    changes: Vec<GroupChange>,
}

impl Membership {
    /// Joins as a static member, so that a restart under the same name moves no partitions.
    pub fn join(settings: &Settings, name: &str, topics: &[&str]) -> Result<Self, KafkaError> {
        let (consumer, topics) = (consumer(settings, name)?, topics.iter().map(|topic| (*topic).to_owned()).collect());
        let membership = Self { consumer, settings: settings.clone(), name: name.into(), topics, fenced: Vec::new() };
        membership.subscribe()?;
        Ok(membership)
    }

    /// A revoked partition may have a new owner as soon as this returns, so no transaction may be open.
    pub fn poll(&mut self) -> Result<Vec<GroupChange>, KafkaError> {
        if let Some((code, _)) = self.consumer.client().fatal_error() {
            return self.start_over(code);
        }
        // Asking also wakes librdkafka's thread, which would otherwise send a heartbeat or a join only once a second.
        let (_, member) = native::member(&self.consumer);
        if !member.is_empty() && !self.consumer.context().holds_as(&member) {
            // A static member that is evicted in the middle of a rebalance joins again under a new id, and librdkafka
            // lets it keep partitions that others have owned meanwhile.
            self.leave();
            self.subscribe()?;
        }
        for error in self.consumer.context().shared.drain(&self.consumer) {
            let is_dealt_with = error.rdkafka_error_code() == Some(RDKafkaErrorCode::UnknownTopicOrPartition)
                || self.consumer.client().fatal_error().is_some();
            match self.consumer.context().shared.explain("take part in the group", &error) {
                _ if is_dealt_with => {}
                KafkaError::Passing(trouble) => warn(&trouble),
                lasting => return Err(lasting),
            }
        }
        Ok(std::mem::take(&mut self.consumer.context().holding().changes))
    }

    /// Gives the partitions up now. A static member that is merely dropped keeps them until its session expires.
    pub fn leave(&self) {
        self.consumer.unsubscribe();
        let started = Instant::now();
        while !native::member(&self.consumer).1.is_empty() && started.elapsed() < LEAVE_PATIENCE {
            self.consumer.poll(Duration::from_millis(2));
        }
    }

    /// What the broker checks a commit against. There is none once the assignment is lost.
    pub(super) fn credentials(&self) -> Option<ConsumerGroupMetadata> {
        let metadata = self.consumer.group_metadata();
        // An id is never used twice, so a check made afterwards covers the metadata.
        let (generation, member) = native::member(&self.consumer);
        metadata.filter(|_| {
            generation >= 0 && self.consumer.context().holds_as(&member) && !self.consumer.assignment_lost()
        })
    }

    /// Replaces a client that has failed for good.
    fn start_over(&mut self, code: RDKafkaErrorCode) -> Result<Vec<GroupChange>, KafkaError> {
        let cannot =
            |cause: &dyn std::fmt::Display| Err(KafkaError::Lasting(format!("cannot take part in the group: {cause}")));
        if code != RDKafkaErrorCode::FencedInstanceId {
            return cannot(&code);
        }
        self.fenced.retain(|fenced| fenced.elapsed() < TWIN_FENCINGS.1);
        self.fenced.push(Instant::now());
        if self.fenced.len() >= TWIN_FENCINGS.0 {
            return cannot(&"another live instance has the same name; give each its own `kafka.instance`");
        }
        tracing::warn!("the group has fenced worker {}; joining again", self.name);
        let Holding { partitions, mut changes, .. } = std::mem::take(&mut *self.consumer.context().holding());
        changes.push(GroupChange::Revoked(partitions.into_iter().collect()));
        self.consumer = consumer(&self.settings, &self.name)?;
        self.subscribe()?;
        Ok(changes)
    }

    fn subscribe(&self) -> Result<(), KafkaError> {
        let topics: Vec<_> = self.topics.iter().map(String::as_str).collect();
        self.consumer.subscribe(&topics).map_err(|error| KafkaError::of("join the group", &error))
    }
}

impl Drop for Membership {
    fn drop(&mut self) {
        close(&self.consumer);
    }
}

fn consumer(settings: &Settings, name: &str) -> Result<BaseConsumer<GroupContext>, KafkaError> {
    let defaults = [
        ("session.timeout.ms", "10000"),
        ("heartbeat.interval.ms", "200"),
        ("topic.metadata.refresh.interval.ms", "5000"),
        ("coordinator.query.interval.ms", "60000"),
    ];
    let fixed = [
        ("group.id", &*settings.spec().group),
        ("group.instance.id", name),
        ("enable.auto.commit", "false"),
        ("partition.assignment.strategy", "cooperative-sticky"),
    ];
    settings.create(&defaults, &fixed, GroupContext::default())
}

impl GroupContext {
    fn holding(&self) -> MutexGuard<'_, Holding> {
        self.holding.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether all that is held was assigned to this member id.
    fn holds_as(&self, member: &str) -> bool {
        let holding = self.holding();
        holding.partitions.is_empty() || holding.member == member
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
        let partitions: Vec<_> =
            list.elements().iter().map(|element| Partition::new(element.topic(), element.partition())).collect();
        let (nothing, mut holding) = (TopicPartitionList::new(), self.holding());
        let (change, answered) = match kind {
            RDKafkaRespErr::RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS => {
                if holding.partitions.is_empty() {
                    holding.member = native::member(consumer).1;
                }
                holding.partitions.extend(partitions.iter().cloned());
                (GroupChange::Assigned(partitions), consumer.incremental_assign(&nothing))
            }
            _ => {
                holding.partitions.retain(|held| !partitions.contains(held));
                (GroupChange::Revoked(partitions), consumer.incremental_unassign(&nothing))
            }
        };
        answered.unwrap_or_else(|error| tracing::debug!("a rebalance was not acknowledged: {error}"));
        holding.changes.push(change);
    }
}
