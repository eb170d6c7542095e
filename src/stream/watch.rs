//! What no worker would notice: partitions without an owner, topics that come and go, and state that nobody uses.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::Shared;
use crate::kafka::{self, Cluster, KafkaError, Partition};
use crate::state::{Area, StateError};

/// A new topic reaches every broker in less than this.
const SPREADING: Duration = Duration::from_secs(1);
/// A rebalance leaves partitions without an owner for less than this, even if the last must first end a long transaction.
const SETTLING: Duration = Duration::from_secs(3);
/// Later on there is no hurry, and the group's leader may take a while to see that a topic has grown.
const LATER_SETTLING: Duration = Duration::from_secs(15);
const LOOK_EVERY: Duration = Duration::from_secs(5);

/// A static member that comes back gets its old assignment, with no rebalance. So nobody is given a topic that has
/// joined the config meanwhile, or a partition that the member was about to hand over when it went.
#[derive(Debug, Default)]
pub struct Orphans {
    since: Option<Instant>,
    /// When the last look found nothing to follow up.
    rested: Option<Instant>,
}

#[derive(Debug, Default)]
pub struct TopicWatch {
    missing_since: Option<Instant>,
}

/// Since when each area of the disk has had no task.
#[derive(Debug, Default)]
pub struct Abandoned(BTreeMap<Area, Instant>);

impl Orphans {
    /// Whether the group has settled with partitions that have no owner.
    pub fn look(&mut self, cluster: &Cluster, shared: &Shared) -> bool {
        if self.since.is_none() && self.rested.is_some_and(|rested| rested.elapsed() < LOOK_EVERY) {
            return false;
        }
        let since = self.since.take().unwrap_or_else(Instant::now);
        match Self::exist(cluster, shared).inspect_err(|error| kafka::warn(error)) {
            Ok(Some(true)) => self.since = Some(since),
            Ok(None) if self.rested.is_none() => {}
            _ => self.rested = Some(Instant::now()),
        }
        self.since.is_some() && since.elapsed() >= if self.rested.is_none() { SETTLING } else { LATER_SETTLING }
    }

    /// `None` during a rebalance.
    fn exist(cluster: &Cluster, shared: &Shared) -> Result<Option<bool>, KafkaError> {
        let (topics, group) = (cluster.describe_topics(shared.topology.subscription())?, cluster.describe_group()?);
        let mut partitions = topics.iter().flat_map(|(topic, facts)| Partition::all(topic, facts.partitions));
        Ok(group.is_stable.then(|| partitions.any(|partition| !group.assigned.contains(&partition))))
    }
}

impl TopicWatch {
    /// Whether a topic seemed to be missing, long enough ago to look again.
    pub fn is_suspicious(&self) -> bool {
        self.missing_since.is_some_and(|since| since.elapsed() >= SPREADING)
    }

    /// Stops the dimensions whose topics have been deleted or replaced. Returns whether an awaited one has appeared.
    pub fn look(&mut self, cluster: &Cluster, shared: &Shared, awaited: &[String]) -> bool {
        let running = shared.topology.dimensions.iter().filter(|deployed| !shared.status.is_stopped(deployed.name()));
        let names = running.clone().flat_map(|deployed| deployed.read_topics().chain(deployed.written_topics()));
        let found = cluster.describe_topics(names.chain(awaited.iter().map(String::as_str)));
        let is_sure = self.is_suspicious();
        self.missing_since = None;
        let Ok(found) = found.inspect_err(|error| kafka::warn(error)) else { return false };
        let mut is_missing = !awaited.is_empty();
        for deployed in running {
            let deleted = deployed.deleted_topic(&found);
            is_missing |= deleted.is_some();
            if let Some(reason) = deployed.replaced_topic(&found).or(deleted.filter(|_| is_sure)) {
                shared.status.stop(deployed.name(), reason);
            }
        }
        self.missing_since = is_missing.then(Instant::now);
        awaited.iter().any(|topic| found.contains_key(topic))
    }
}

impl Abandoned {
    /// Clears the areas that have had no task for as long as `keep`: partitions that went to another instance, and
    /// dimensions of another config, generation or cluster.
    pub fn clear(&mut self, shared: &Shared, keep: Duration) -> Result<(), StateError> {
        // Until the group has been joined, nothing is known to be another's.
        if !shared.status.is_ready() {
            return Ok(());
        }
        let before = std::mem::take(&mut self.0);
        for area in shared.disk.areas()? {
            // A stopped dimension will want its state again, which may even be the only copy.
            let mut dimensions = shared.topology.dimensions.iter();
            let is_wanted = match dimensions.find(|deployed| deployed.binding.manifest.lineage == area.lineage) {
                Some(deployed) => shared.status.is_stopped(deployed.name()),
                None => shared.status.stopped().next().is_some(),
            };
            let Some(_lease) = shared.lease(area).filter(|_| !is_wanted) else { continue };
            let since = before.get(&area).copied().unwrap_or_else(Instant::now);
            if since.elapsed() < keep {
                self.0.insert(area, since);
            } else {
                shared.disk.clear(area)?;
                tracing::info!(partition = area.partition, "cleared abandoned state");
            }
        }
        Ok(())
    }
}
