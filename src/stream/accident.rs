//! What can befall a dimension's topics: how each accident is noticed, and what the operator is told.
//!
//! Offsets cannot show that a topic was deleted and made again, since the new one may have grown past them. So the
//! manifest notes each topic's id, and it is compared whenever a task starts and every few seconds after.

use std::ops::Range;

use super::Deployed;
use crate::config::Dimension;
use crate::kafka::{Cluster, KafkaError, Partition, Topics};
use crate::pipeline::{CARRY_ON, Halt, lost_input};
use crate::state::{KnownTopic, Manifest};

/// Adds the topics that the manifest does not know yet, as far as they exist. Returns whether there were any.
pub fn note_topics(cluster: &Cluster, dimension: &Dimension, manifest: &mut Manifest) -> Result<bool, KafkaError> {
    let internal = Deployed::internal_topics(&cluster.settings.spec().group, manifest);
    let topics = dimension.source_topics().chain(internal.iter().map(String::as_str));
    let found = cluster.describe_topics(topics.filter(|topic| !manifest.topics.contains_key(*topic)))?;
    let known = found.iter().map(|(topic, facts)| (topic.clone(), KnownTopic { id: facts.id, ..Default::default() }));
    manifest.topics.extend(known);
    Ok(!found.is_empty())
}

/// Whether the topic of this name is another than the one that the manifest knows.
pub fn is_replaced(manifest: &Manifest, topic: &str, found: &Topics) -> bool {
    let ids = manifest.topics.get(topic).zip(found.get(topic)).map(|(known, found)| (known.id, found.id));
    ids.is_some_and(|(known, found)| known != found && known != 0 && found != 0)
}

impl Deployed {
    /// The topics that hold the dimension's state or its input.
    pub fn read_topics(&self) -> impl Iterator<Item = &str> {
        [&*self.changelog, &*self.inbox].into_iter().chain(self.source_topics().map(|(_, topic)| topic))
    }

    /// The topics without which no transaction of the dimension may commit.
    pub fn written_topics(&self) -> impl Iterator<Item = &str> {
        let output = &self.binding.dimension.output;
        let outputs = output.topics.iter().chain([&output.dead_letters]).map(String::as_str);
        [&*self.changelog, &*self.inbox].into_iter().chain(outputs)
    }

    /// Why the dimension must stop, if one of the topics that were found is not the one that it knows.
    pub(super) fn replaced_topic(&self, found: &Topics) -> Option<String> {
        let topic = self.read_topics().find(|topic| is_replaced(&self.binding.manifest, topic, found))?;
        Some(self.remedy(topic, &format!("topic {topic} has been deleted and made again")))
    }

    /// Why the dimension must stop, if a topic that it writes is not among those that were found.
    pub(super) fn deleted_topic(&self, found: &Topics) -> Option<String> {
        let topic = self.written_topics().find(|topic| !found.contains_key(*topic))?;
        Some(self.remedy(topic, &format!("topic {topic} has been deleted")))
    }

    pub(super) fn lost_changelog(&self, index: i32) -> Halt {
        let cause = format!("{} lacks records that were committed to it", self.changelog_partition(index));
        Halt::Stop(self.remedy(&self.changelog, &cause))
    }

    /// The offset to read an input from, if nothing is missing between there and `next`.
    pub(super) fn resume(&self, partition: &Partition, next: Option<i64>, held: &Range<i64>) -> Result<i64, Halt> {
        let Partition { topic, index } = partition;
        match next.unwrap_or(held.start) {
            next if next > held.end => {
                let cause = format!("{partition} ends at offset {}, but was read up to {next}", held.end);
                Err(Halt::Stop(self.remedy(topic, &cause)))
            }
            next if next < held.start && held.start > self.binding.manifest.given_up(topic, *index) => {
                Err(Halt::Stop(lost_input(topic, *index, next, held.start)))
            }
            next => Ok(next.max(held.start)),
        }
    }

    fn remedy(&self, topic: &str, cause: &str) -> String {
        if self.read_topics().any(|read| read == topic) {
            incomplete(topic == &*self.changelog, cause)
        } else {
            format!("{cause}. A restart makes it again, empty; `dimstream export` has the rows that it held")
        }
    }
}

/// What to do about a changelog, or else an input, that is not whole.
pub(super) fn incomplete(is_changelog: bool, cause: &str) -> String {
    if is_changelog {
        format!(
            "{cause}, so the state is not whole. Declare a dimension with a new name, and seed it from the warehouse \
             table with `dimstream import`"
        )
    } else {
        format!("{cause}, so changes may be missing. {CARRY_ON}")
    }
}
