//! Two admin calls that rdkafka does not wrap: what topics are, and who holds what in the group.

#![allow(unsafe_code)]

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{CStr, CString, c_char};
use std::time::Duration;

use rdkafka::bindings as rd;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::types::{RDKafkaAdminOp, RDKafkaErrorCode};

use super::Partition;
use super::context::Context;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TopicFacts {
    /// Differs between two topics that have had the same name. It is 0 before Kafka 2.8.
    pub id: u64,
    pub partitions: i32,
}

/// By name. A topic that does not exist is left out.
pub type Topics = BTreeMap<String, TopicFacts>;

#[derive(Clone, Debug, Default)]
pub struct Group {
    pub members: usize,
    /// Whether no rebalance is under way.
    pub is_stable: bool,
    pub assigned: BTreeSet<Partition>,
}

pub fn topics(
    client: &BaseConsumer<Context>,
    broker: i32,
    names: &BTreeSet<&str>,
    patience: Duration,
) -> Result<Topics, RDKafkaErrorCode> {
    let names: Vec<_> = names.iter().filter_map(|name| CString::new(*name).ok()).collect();
    let mut names: Vec<_> = names.iter().map(|name| name.as_ptr()).collect();
    // SAFETY: the request copies the names, and the descriptions belong to the answer, which outlives their use.
    unsafe {
        let answer = Answer::to(client, patience, |client, options, queue| {
            rd::rd_kafka_AdminOptions_set_broker(options, broker, [0; 256].as_mut_ptr(), 256);
            let asked = rd::rd_kafka_TopicCollection_of_topic_names(names.as_mut_ptr(), names.len());
            rd::rd_kafka_DescribeTopics(client, asked, options, queue);
            rd::rd_kafka_TopicCollection_destroy(asked);
        })?;
        let (mut count, mut topics) = (0, Topics::new());
        let all = rd::rd_kafka_DescribeTopics_result_topics(answer.0, &raw mut count);
        for topic in (0..count).map(|index| *all.add(index)) {
            match check(rd::rd_kafka_TopicDescription_error(topic)) {
                Err(RDKafkaErrorCode::UnknownTopicOrPartition) => continue,
                checked => checked?,
            }
            let mut partitions = 0;
            rd::rd_kafka_TopicDescription_partitions(topic, &raw mut partitions);
            let id = rd::rd_kafka_Uuid_least_significant_bits(rd::rd_kafka_TopicDescription_topic_id(topic));
            let facts = TopicFacts { id: id.cast_unsigned(), partitions: partitions as i32 };
            topics.insert(text(rd::rd_kafka_TopicDescription_name(topic)), facts);
        }
        Ok(topics)
    }
}

pub fn group(client: &BaseConsumer<Context>, name: &str, patience: Duration) -> Result<Group, RDKafkaErrorCode> {
    let name = CString::new(name).map_err(|_| RDKafkaErrorCode::InvalidGroupId)?;
    // SAFETY: as above.
    unsafe {
        let answer = Answer::to(client, patience, |client, options, queue| {
            rd::rd_kafka_DescribeConsumerGroups(client, &mut name.as_ptr(), 1, options, queue);
        })?;
        let mut count = 0;
        let all = rd::rd_kafka_DescribeConsumerGroups_result_groups(answer.0, &raw mut count);
        let group = (count > 0).then(|| *all).ok_or(RDKafkaErrorCode::BadMessage)?;
        match check(rd::rd_kafka_ConsumerGroupDescription_error(group)) {
            Err(RDKafkaErrorCode::GroupIdNotFound) => return Ok(Group::default()),
            checked => checked?,
        }
        let (members, mut assigned) = (rd::rd_kafka_ConsumerGroupDescription_member_count(group), BTreeSet::new());
        for member in (0..members).map(|index| rd::rd_kafka_ConsumerGroupDescription_member(group, index)) {
            let list = rd::rd_kafka_MemberAssignment_partitions(rd::rd_kafka_MemberDescription_assignment(member));
            let Some(list) = list.as_ref() else { continue };
            let elements = (0..list.cnt as usize).map(|index| &*list.elems.add(index));
            assigned.extend(elements.map(|element| Partition::new(&text(element.topic), element.partition)));
        }
        let stable = rd::rd_kafka_consumer_group_state_t::RD_KAFKA_CONSUMER_GROUP_STATE_STABLE;
        Ok(Group { members, is_stable: rd::rd_kafka_ConsumerGroupDescription_state(group) == stable, assigned })
    }
}

struct Answer(*mut rd::rd_kafka_event_t);

impl Answer {
    fn to(
        client: &BaseConsumer<Context>,
        patience: Duration,
        request: impl FnOnce(*mut rd::rd_kafka_t, *mut rd::rd_kafka_AdminOptions_t, *mut rd::rd_kafka_queue_t),
    ) -> Result<Self, RDKafkaErrorCode> {
        let (client, mut complaint) = (client.client().native_ptr(), [0; 256]);
        // SAFETY: the client is alive, and the options and the queue are destroyed after their last use.
        unsafe {
            let options = rd::rd_kafka_AdminOptions_new(client, RDKafkaAdminOp::RD_KAFKA_ADMIN_OP_ANY);
            let (queue, millis) = (rd::rd_kafka_queue_new(client), patience.as_millis() as i32);
            // librdkafka aborts the process if a request times out just before its coordinator is found, so we only stop
            // waiting, and leave the request to fail with its connection.
            let ten_minutes = 600_000;
            rd::rd_kafka_AdminOptions_set_request_timeout(
                options,
                ten_minutes,
                complaint.as_mut_ptr(),
                complaint.len(),
            );
            request(client, options, queue);
            let event = rd::rd_kafka_queue_poll(queue, millis);
            rd::rd_kafka_AdminOptions_destroy(options);
            rd::rd_kafka_queue_destroy(queue);
            let answer = (!event.is_null()).then(|| Self(event)).ok_or(RDKafkaErrorCode::OperationTimedOut)?;
            match rd::rd_kafka_event_error(event).into() {
                RDKafkaErrorCode::NoError => Ok(answer),
                code => Err(code),
            }
        }
    }
}

impl Drop for Answer {
    fn drop(&mut self) {
        // SAFETY: the event is ours.
        unsafe { rd::rd_kafka_event_destroy(self.0) }
    }
}

/// # Safety
/// `error` is null or alive.
unsafe fn check(error: *const rd::rd_kafka_error_t) -> Result<(), RDKafkaErrorCode> {
    // SAFETY: the caller's promise. The call takes null for no error.
    match unsafe { rd::rd_kafka_error_code(error) }.into() {
        RDKafkaErrorCode::NoError => Ok(()),
        code => Err(code),
    }
}

/// # Safety
/// `start` points at a string that ends in a zero.
unsafe fn text(start: *const c_char) -> String {
    // SAFETY: the caller's promise.
    unsafe { CStr::from_ptr(start) }.to_string_lossy().into_owned()
}
