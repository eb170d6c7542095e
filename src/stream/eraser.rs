//! Asks the service to erase members, through the inboxes of their shards.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::bookmark::next_offsets;
use super::{Deployed, ServiceError, purging, setup};
use crate::config::Dimension;
use crate::kafka::{Cluster, KafkaError, Partition, Producer, Reader};
use crate::pipeline::{Notice, Outbox};
use crate::state::{Erased, Key, Manifest, Placement};

pub struct Eraser<'c> {
    cluster: &'c Cluster,
    deployed: Deployed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delivery {
    Applied,
    /// No instance is running. The letters are kept until one is.
    Queued,
    /// The service is running, but has not come to the letters in time.
    Overdue,
}

impl<'c> Eraser<'c> {
    pub fn new(cluster: &'c Cluster, dimension: &Arc<Dimension>, manifest: Manifest) -> Result<Self, ServiceError> {
        Ok(Self { cluster, deployed: setup::bind(cluster, dimension, manifest)? })
    }

    /// The shard that holds each of these members, if any does.
    pub fn locate(&self, members: &[Vec<u8>]) -> Result<Vec<Option<i32>>, KafkaError> {
        let manifest = &self.deployed.binding.manifest;
        let mut extents = self.cluster.settled_extents(&self.deployed.changelog)?;
        if manifest.placement == Placement::ByKey {
            extents
                .retain(|(partition, _)| members.iter().any(|member| manifest.partition_of(member) == partition.index));
        }
        let mut unfound: hashbrown::HashSet<_> = members.iter().map(Vec::as_slice).collect();
        let mut shards = hashbrown::HashMap::new();
        Reader::new(&self.cluster.settings)?.read_ranges(&extents, |partition, records| {
            for record in records {
                if let Some(Key::Head(member)) = record.key.and_then(Key::decode) {
                    shards.extend(unfound.take(member).map(|member| (member, partition.index)));
                }
            }
            Ok::<_, KafkaError>(if unfound.is_empty() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        })?;
        Ok(members.iter().map(|member| shards.get(member.as_slice()).copied()).collect())
    }

    /// Each member comes with its shard.
    pub fn erase(
        &self,
        members: &[(&[u8], i32)],
        what: Erased<'_>,
        patience: Duration,
    ) -> Result<Delivery, KafkaError> {
        let (cluster, binding, mut out) = (self.cluster, &self.deployed.binding, Outbox::default());
        let mut producer = Producer::new(&cluster.settings, None, binding.internal_bytes)?;
        members.iter().for_each(|(member, shard)| Notice::Erase(member, what).post([*shard], &mut out));
        self.deployed.send(&mut out, &mut producer)?;
        producer.flush()?;
        let (inboxes, started) = (Partition::all(&self.deployed.inbox, binding.manifest.partitions), Instant::now());
        loop {
            let is_running = cluster.describe_group()?.members > 0;
            let read = next_offsets(cluster, &binding.manifest, &inboxes)?;
            if read.into_iter().zip(&inboxes).all(|(next, inbox)| next >= producer.delivered_to(inbox)) {
                return Ok(Delivery::Applied);
            } else if !is_running {
                return Ok(Delivery::Queued);
            } else if started.elapsed() > patience {
                return Ok(Delivery::Overdue);
            }
            std::thread::sleep(Duration::from_millis(50));
        }
    }

    /// What stands in the way of the purge.
    pub fn warnings(&self) -> Result<Vec<String>, KafkaError> {
        purging::laggards(self.cluster, &self.deployed)
    }
}
