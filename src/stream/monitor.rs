//! Watches the group's progress from outside the workers, so it sees what other instances have done too.

use std::collections::BTreeMap;
use std::ops::Range;

use super::Shared;
use super::accident::is_replaced;
use super::bookmark::Bookmark;
use crate::kafka::{Cluster, KafkaError, Partition};

/// How far each dimension has got in each partition that it reads.
#[derive(Debug)]
pub struct Standing(Vec<Line>);

#[derive(Debug)]
struct Line {
    dimension: usize,
    partition: Partition,
    is_inbox: bool,
    held: Range<i64>,
    next: i64,
}

/// Tells when the input that existed at the start has been committed: first the sources, and then the inboxes as they
/// stand once the sources have been routed.
#[derive(Debug)]
pub struct CatchUp {
    ends: BTreeMap<Partition, i64>,
    sources_done: bool,
}

impl Standing {
    pub fn read(cluster: &Cluster, shared: &Shared) -> Result<Self, KafkaError> {
        let inputs = shared.topology.dimensions.iter().enumerate().flat_map(|(dimension, deployed)| {
            let sources = shared.topology.read_sources(deployed).map(move |topic| (dimension, topic, false));
            sources.chain([(dimension, &*deployed.inbox, true)])
        });
        let inputs: Vec<_> = inputs.collect();
        let topics = cluster.describe_topics(inputs.iter().map(|(_, topic, _)| *topic))?;
        let partitions: Vec<_> =
            topics.iter().flat_map(|(topic, facts)| Partition::all(topic, facts.partitions)).collect();
        let (committed, extents) = (cluster.committed_so_far(&partitions)?, cluster.extents(&partitions)?);
        let mut lines = Vec::new();
        for ((partition, committed), held) in partitions.iter().zip(&committed).zip(&extents) {
            let bookmark = Bookmark::read(committed.as_ref());
            for &(dimension, _, is_inbox) in inputs.iter().filter(|(_, topic, _)| **topic == *partition.topic) {
                let deployed = &shared.topology.dimensions[dimension];
                // Offsets of a topic that has been replaced say nothing of the new one, least of all what to trim.
                let next = bookmark.get(&deployed.binding.manifest);
                let next = next.filter(|_| !is_replaced(&deployed.binding.manifest, &partition.topic, &topics));
                let next = next.unwrap_or(held.start);
                lines.push(Line { dimension, partition: partition.clone(), is_inbox, held: held.clone(), next });
            }
        }
        Ok(Self(lines))
    }

    pub fn report_lag(&self, shared: &Shared) {
        let mut lags = BTreeMap::<_, i64>::new();
        let dimensions = shared.topology.dimensions.iter();
        let posts: Vec<_> = dimensions.map(|deployed| shared.status.board.posts(deployed.name())).collect();
        for line in &self.0 {
            // Our own workers know better, above all on the demo's broker, which drops a transaction's offsets.
            let posts = &posts[line.dimension];
            let own = posts.binary_search_by_key(&&line.partition, |post| &post.claim).ok();
            let next = own.and_then(|own| posts[own].next).map_or(line.next, |next| next.max(line.next));
            *lags.entry((line.dimension, &line.partition.topic)).or_default() += (line.held.end - next).max(0);
        }
        for ((dimension, topic), lag) in lags {
            shared.status.metrics.lag(shared.topology.dimensions[dimension].name(), topic, lag);
        }
    }

    /// Inboxes have no retention, so that nothing is lost while a dimension is stopped. What is applied goes here.
    pub fn trim_inboxes(&self, cluster: &Cluster) -> Result<(), KafkaError> {
        let applied =
            self.0.iter().filter(|line| line.is_inbox && line.next > line.held.start && line.next <= line.held.end);
        let before: Vec<_> = applied.map(|line| (line.partition.clone(), line.next)).collect();
        if before.is_empty() { Ok(()) } else { cluster.trim(&before) }
    }

    fn ends(&self, of_inboxes: bool) -> BTreeMap<Partition, i64> {
        self.0
            .iter()
            .filter(|line| line.is_inbox == of_inboxes)
            .map(|line| (line.partition.clone(), line.held.end))
            .collect()
    }
}

impl CatchUp {
    pub fn new(at_start: &Standing) -> Self {
        Self { ends: at_start.ends(false), sources_done: false }
    }

    /// Dimensions that have stopped are not waited for.
    pub fn is_done(&mut self, standing: &Standing, shared: &Shared) -> bool {
        let reached = |line: &Line| {
            shared.is_stopped(line.dimension) || self.ends.get(&line.partition).is_none_or(|end| line.next >= *end)
        };
        let done = standing.0.iter().all(reached);
        if done && !self.sources_done {
            (self.ends, self.sources_done) = (standing.ends(true), true);
            return self.is_done(standing, shared);
        }
        done
    }
}
