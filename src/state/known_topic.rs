//! What a manifest remembers of the topics that its dimension reads.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Manifest;

/// No topic has this in its name.
const LIFE_MARK: char = '#';

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct KnownTopic {
    /// Kafka's id for it.
    pub id: u64,
    /// How often the operator has let a new topic take its name.
    pub life: u32,
    /// By partition, the offset before which the operator has given up unread records.
    pub given_up: BTreeMap<i32, i64>,
}

impl Manifest {
    pub fn life(&self, topic: &str) -> u32 {
        self.topics.get(topic).map_or(0, |known| known.life)
    }

    /// What checkpoints and parcels call a topic. Each life has a name of its own, because its offsets start again.
    pub fn log_name<'t>(&self, topic: &'t str) -> Cow<'t, str> {
        match self.life(topic) {
            0 => topic.into(),
            life => format!("{topic}{LIFE_MARK}{life}").into(),
        }
    }

    /// The topic that a `log_name` stands for.
    pub fn topic_of(log_name: &str) -> &str {
        log_name.split_once(LIFE_MARK).map_or(log_name, |(topic, _)| topic)
    }

    pub fn given_up(&self, topic: &str, partition: i32) -> i64 {
        self.topics.get(topic).and_then(|known| known.given_up.get(&partition)).copied().unwrap_or(0)
    }
}
