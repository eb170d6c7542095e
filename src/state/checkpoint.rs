//! Where a shard stands.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use serde::{Deserialize, Serialize};

use super::json;
use crate::dimension::{Floor, Issued};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Checkpoint {
    /// The revision of the manifest under which the shard was last written.
    pub revision: u32,
    pub issued: Issued,
    /// The next offset to apply, by the source topic's `Manifest::log_name` and partition.
    pub offsets: BTreeMap<String, BTreeMap<i32, i64>>,
    /// The next offset to read in the shard's inbox.
    pub inbox: i64,
    /// The life of the inbox topic to which that offset belongs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inbox_life: Option<NonZeroU32>,
    /// How a direct source has written its Kafka keys so far.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key_framing: Option<u32>,
    /// For each Debezium topic, whether its tombstones are deletes, as they are where records are flattened.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub tombstones_delete: BTreeMap<String, bool>,
    /// The latest truncates, in the order of the log.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub floors: Vec<Floor>,
    /// The unknown members that have been published: surrogate key, and a checksum of the event.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub unknown_members: BTreeMap<i64, u32>,
    /// By source.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub files: BTreeMap<String, Files>,
    /// In local state, random for each commit, so that a sink can tell which state its table has.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mark: Option<i64>,
    /// The time up to which an imported table has the sources' changes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cutover: Option<i64>,
    /// How many erasures the shard has applied. A disk that has been purged of fewer holds erased values.
    pub erasures: u64,
    /// By output partition.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub reminders: BTreeMap<i32, Reminder>,
}

/// What a shard remembers of one source's files.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Files {
    /// The time of the latest.
    pub time: i64,
    /// The number of the latest snapshot, and of the latest published one that has ended.
    pub begun: u64,
    pub ended: u64,
}

/// When to write to an erased member's partitions again, so that the brokers close the segments with its old values.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reminder {
    pub due: i64,
    pub member: Vec<u8>,
}

impl Checkpoint {
    pub fn encode(&self) -> Vec<u8> {
        json::encode(self)
    }

    /// Takes on what another shard knows of the sources, for a shard that gets some of its members.
    pub fn absorb(&mut self, other: &Self) {
        let Self { offsets, files, cutover, reminders, floors, tombstones_delete, .. } = other;
        for (topic, partitions) in offsets {
            partitions.iter().for_each(|(partition, next)| self.advance(topic, *partition, *next));
        }
        for (source, theirs) in files {
            let Files { time, begun, ended } = self.files.entry(source.clone()).or_insert(*theirs);
            (*time, *begun, *ended) = (theirs.time.max(*time), theirs.begun.max(*begun), theirs.ended.max(*ended));
        }
        for (partition, theirs) in reminders {
            if self.reminders.get(partition).is_none_or(|ours| ours.due < theirs.due) {
                self.reminders.insert(*partition, theirs.clone());
            }
        }
        // With the inboxes empty, every shard has had every truncate.
        if floors.len() > self.floors.len() {
            self.floors.clone_from(floors);
        }
        // Where shards disagree, repeating a delete does less harm than missing one.
        for (topic, deletes) in tombstones_delete {
            *self.tombstones_delete.entry(topic.clone()).or_default() |= deletes;
        }
        self.cutover = self.cutover.max(*cutover);
    }

    pub fn offset(&self, topic: &str, partition: i32) -> Option<i64> {
        self.offsets.get(topic)?.get(&partition).copied()
    }

    pub fn advance(&mut self, topic: &str, partition: i32, next: i64) {
        let offset = self.offsets.entry(topic.into()).or_default().entry(partition).or_default();
        *offset = next.max(*offset);
    }
}
