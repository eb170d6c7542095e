//! Which topics there are, and what the owner of each partition has to do.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::kafka::{KafkaError, Partition, Producer};
use crate::pipeline::{Binding, Destination, Outbox};
use crate::state::{Manifest, Placement};

#[derive(Debug)]
pub struct Topology {
    pub dimensions: Vec<Deployed>,
    /// By the topics that the group shares out.
    duties: BTreeMap<Arc<str>, Vec<Duty>>,
}

/// A dimension whose topics exist.
#[derive(Clone, Debug)]
pub struct Deployed {
    pub binding: Arc<Binding>,
    pub changelog: Arc<str>,
    pub inbox: Arc<str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Duty {
    /// An index into the topology's dimensions.
    pub dimension: usize,
    pub role: Role,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Keep the shard with this partition's number, and apply this source's records to it.
    Direct { source: usize },
    /// Keep the shard whose inbox this is.
    Inbox,
    /// Send this source's records to the inboxes.
    Route { source: usize },
}

impl Topology {
    pub fn new(dimensions: Vec<Deployed>) -> Self {
        let mut duties = BTreeMap::<_, Vec<_>>::new();
        for (dimension, deployed) in dimensions.iter().enumerate() {
            let by_key = deployed.binding.manifest.placement == Placement::ByKey;
            for (source, topic) in deployed.source_topics() {
                let role = if by_key { Role::Route { source } } else { Role::Direct { source } };
                duties.entry(topic.into()).or_default().push(Duty { dimension, role });
            }
            if by_key {
                duties.entry(deployed.inbox.clone()).or_default().push(Duty { dimension, role: Role::Inbox });
            }
        }
        Self { dimensions, duties }
    }

    /// For applying the letters that one dimension has, and reading no source.
    pub fn of_inbox(deployed: Deployed) -> Self {
        let duties = [(deployed.inbox.clone(), vec![Duty { dimension: 0, role: Role::Inbox }])].into();
        Self { dimensions: vec![deployed], duties }
    }

    /// Those of a dimension's source topics that the group reads.
    pub fn read_sources<'t>(&'t self, deployed: &'t Deployed) -> impl Iterator<Item = &'t str> {
        deployed.source_topics().map(|(_, topic)| topic).filter(|topic| self.duties.contains_key(*topic))
    }

    pub fn subscription(&self) -> Vec<&str> {
        self.duties.keys().map(|topic| &**topic).collect()
    }

    pub fn duties(&self, topic: &str) -> &[Duty] {
        self.duties.get(topic).map_or(&[], Vec::as_slice)
    }

    /// The lowest size limit among the topics that are written.
    pub fn least_topic_bytes(&self) -> usize {
        self.dimensions.iter().map(Deployed::least_topic_bytes).min().unwrap_or(usize::MAX)
    }
}

impl Deployed {
    pub fn new(group: &str, binding: Binding) -> Self {
        let [changelog, inbox] = Self::internal_topics(group, &binding.manifest).map(Arc::from);
        Self { binding: Arc::new(binding), changelog, inbox }
    }

    /// The names of the changelog and the inbox.
    pub fn internal_topics(group: &str, manifest: &Manifest) -> [String; 2] {
        ["changelog", "inbox"].map(|kind| format!("{group}.{}.{kind}.{}", manifest.dimension, manifest.generation))
    }

    pub fn name(&self) -> &str {
        &self.binding.dimension.name
    }

    /// Each source that has a topic: its index, and the topic.
    pub fn source_topics(&self) -> impl Iterator<Item = (usize, &str)> {
        let sources = self.binding.dimension.sources.iter().enumerate();
        sources.filter_map(|(index, source)| Some((index, source.spec.topic.as_deref()?)))
    }

    pub fn changelog_partition(&self, index: i32) -> Partition {
        Partition { topic: self.changelog.clone(), index }
    }

    pub fn inbox_partition(&self, index: i32) -> Partition {
        Partition { topic: self.inbox.clone(), index }
    }

    pub fn topic(&self, destination: Destination) -> &str {
        match destination {
            Destination::Output(index) => &self.binding.dimension.output.topics[index],
            Destination::Inbox => &self.inbox,
        }
    }

    /// Produces an outbox's messages, for a command that works outside the service.
    pub fn send(&self, out: &mut Outbox, producer: &mut Producer) -> Result<(), KafkaError> {
        for message in &out.messages {
            producer.send(
                self.topic(message.destination),
                message.partition,
                &[(out.key(message), out.value(message))],
            )?;
        }
        out.clear();
        Ok(())
    }

    pub fn least_topic_bytes(&self) -> usize {
        let Binding { outputs, dead_letters, internal_bytes, .. } = &*self.binding;
        outputs.iter().chain([dead_letters]).map(|topic| topic.max_bytes).fold(*internal_bytes, usize::min)
    }

    /// Says that a direct source has more partitions than the dimension.
    pub fn outgrown(&self, topic: &str) -> String {
        format!(
            "topic {topic} has grown from {} partitions, so members have moved between them. Stop the service and run \
             `dimstream reshard`",
            self.binding.manifest.partitions
        )
    }
}
