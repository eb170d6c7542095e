//! Where partitions start and end, and where the group stands in them.

use std::ops::Range;

use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::error::KafkaError as ClientError;
use rdkafka::topic_partition_list::TopicPartitionListElem;
use rdkafka::types::RDKafkaErrorCode;
use rdkafka::{Offset, TopicPartitionList};

use super::{Cluster, PATIENCE, retrying, retrying_for};
use crate::kafka::context::Context;
use crate::kafka::reader::{list_of, unplaced};
use crate::kafka::{KafkaError, Partition};

/// A group's offset for one partition.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Committed {
    pub offset: i64,
    pub metadata: String,
}

impl Committed {
    pub(in crate::kafka) fn list(offsets: &[(Partition, Self)]) -> TopicPartitionList {
        let list = list_of(offsets.iter().map(|(partition, committed)| (partition, Offset::Offset(committed.offset))));
        for (mut element, (_, committed)) in list.elements().into_iter().zip(offsets) {
            element.set_metadata(&committed.metadata);
        }
        list
    }
}

impl Cluster {
    /// The offsets that each partition holds, committed or not.
    pub fn extents(&self, partitions: &[Partition]) -> Result<Vec<Range<i64>>, KafkaError> {
        let starts = retrying(|| offsets(&self.uncommitted.get(), partitions, Offset::Beginning))?;
        let ends = retrying(|| offsets(&self.uncommitted.get(), partitions, Offset::End))?;
        Ok(starts.into_iter().zip(ends).map(|(start, end)| start..end).collect())
    }

    /// For each partition, the offset before which no transaction is open.
    pub fn stable_ends(&self, partitions: &[Partition]) -> Result<Vec<i64>, KafkaError> {
        retrying(|| offsets(&self.stable.get(), partitions, Offset::End))
    }

    /// Like `topic_extents`, but waits for the transactions that are open now to end. In a partition with one writer
    /// at a time, the end then lies between two transactions.
    pub fn settled_extents(&self, topic: &str) -> Result<Vec<(Partition, Range<i64>)>, KafkaError> {
        let (partitions, held): (Vec<_>, Vec<_>) = self.topic_extents(topic)?.into_iter().unzip();
        let ends = retrying_for(PATIENCE * 9, || {
            let stable = offsets(&self.stable.get(), &partitions, Offset::End)?;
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
        self.stable.ask_coordinator(|client| self.group_offsets(client, partitions))
    }

    /// The group's offsets so far. While workers are at work, some transaction is nearly always open.
    pub fn committed_so_far(&self, partitions: &[Partition]) -> Result<Vec<Option<Committed>>, KafkaError> {
        self.uncommitted.ask_coordinator(|client| self.group_offsets(client, partitions))
    }

    fn group_offsets(
        &self,
        consumer: &BaseConsumer<Context>,
        partitions: &[Partition],
    ) -> Result<Vec<Option<Committed>>, KafkaError> {
        if partitions.is_empty() {
            return Ok(Vec::new());
        }
        let failed =
            |error| KafkaError::of(format_args!("read the offsets of group {}", self.settings.spec().group), &error);
        let asked = unplaced(partitions);
        let answers = consumer.committed_offsets(asked, PATIENCE).map_err(|error| {
            // Without the group's ACL, librdkafka looks for the coordinator until the time is up.
            self.poll();
            match consumer.context().last_error() {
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

    /// Sets the offsets of a group that has no members.
    pub fn commit(&self, offsets: &[(Partition, Committed)]) -> Result<(), KafkaError> {
        let failed =
            |error| KafkaError::of(format_args!("set the offsets of group {}", self.settings.spec().group), &error);
        if offsets.is_empty() {
            Ok(())
        } else {
            self.stable.get().commit(&Committed::list(offsets), CommitMode::Sync).map_err(failed)
        }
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
