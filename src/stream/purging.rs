//! The topic settings under which the brokers drop erased values within a dimension's `purge_within`.
//!
//! In quarters of it: a segment is written to for one, and closed within another (see `Shard::heed_reminders`), by
//! which time it is due for compaction. Dead letters are kept for two after their segment's one. The rest is the
//! brokers' time to do it.

use super::Deployed;
use crate::config::Dimension;
use crate::kafka::{Cluster, KafkaError};

const HOUR_MILLIS: i64 = 3_600_000;

#[derive(Clone, Copy, Debug)]
pub enum TopicKind {
    Changelog,
    Inbox,
    Output,
    DeadLetters,
}

impl TopicKind {
    /// `others` are the topic's settings that have nothing to do with time.
    pub fn create(
        self,
        cluster: &Cluster,
        dimension: &Dimension,
        topic: &str,
        partitions: i32,
        others: &[(&str, &str)],
    ) -> Result<i32, KafkaError> {
        let mut times: Vec<_> =
            self.limits(dimension).into_iter().map(|(name, most)| (name, most.to_string())).collect();
        if matches!(self, Self::Changelog | Self::Output) {
            // A tombstone holds no values, and a reader that is behind must not miss one.
            times.push(("delete.retention.ms", (24 * HOUR_MILLIS).to_string()));
        }
        let settings: Vec<_> =
            times.iter().map(|(name, value)| (*name, &**value)).chain(others.iter().copied()).collect();
        cluster.ensure_topic(topic, partitions, &settings)
    }

    /// The most that each setting may be.
    fn limits(self, dimension: &Dimension) -> Vec<(&'static str, i64)> {
        let step = dimension.purge_step() / 1000;
        // The least lag keeps the newest records in order for readers that are a little behind.
        let compacted = |least_lag: i64| {
            vec![("segment.ms", step), ("max.compaction.lag.ms", step), ("min.compaction.lag.ms", least_lag.min(step))]
        };
        match self {
            Self::Changelog => compacted(HOUR_MILLIS),
            Self::Output => compacted(24 * HOUR_MILLIS),
            Self::Inbox => vec![("segment.ms", step)],
            Self::DeadLetters => vec![("segment.ms", step), ("retention.ms", 2 * step)],
        }
    }
}

/// A sentence for each topic that would keep old bytes too long: one that someone else made, or has changed.
pub fn laggards(cluster: &Cluster, deployed: &Deployed) -> Result<Vec<String>, KafkaError> {
    let dimension = &deployed.binding.dimension;
    let outputs = dimension.output.topics.iter().map(|topic| (&**topic, TopicKind::Output));
    let others = [
        (&*deployed.changelog, TopicKind::Changelog),
        (&*deployed.inbox, TopicKind::Inbox),
        (&*dimension.output.dead_letters, TopicKind::DeadLetters),
    ];
    let mut sentences = Vec::new();
    for (topic, kind) in outputs.chain(others) {
        let settings = cluster.topic_settings(topic)?;
        let is_compacted = settings.get("cleanup.policy").is_some_and(|policy| policy.contains("compact"));
        let kind = if matches!(kind, TopicKind::Output) && !is_compacted { TopicKind::DeadLetters } else { kind };
        let exceeds = |(name, most): &(&str, i64)| {
            let value = settings.get(*name).and_then(|value| value.parse().ok());
            *name != "min.compaction.lag.ms" && value.is_some_and(|value| !(0..=*most).contains(&value))
        };
        let limits = kind.limits(dimension);
        if limits.iter().any(exceeds) {
            let wanted: Vec<_> = limits.iter().map(|(name, most)| format!("{name}={most}")).collect();
            sentences
                .push(format!("topic {topic} may keep the old bytes past `purge_within`; set {}", wanted.join(",")));
        }
    }
    Ok(sentences)
}
