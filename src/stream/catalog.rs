//! The group's topic of manifests, which says how each dimension's state is laid out.
//!
//! It has one partition, and no record is ever replaced. Of two instances that propose the same revision, the first in
//! the topic wins, so they need no other agreement.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use super::ServiceError;
use crate::kafka::{Cluster, Producer, Reader};
use crate::state::Manifest;

pub struct Catalog<'c> {
    cluster: &'c Cluster,
    pub reader: Reader,
    topic: String,
    next: i64,
    newest: BTreeMap<String, Manifest>,
}

impl<'c> Catalog<'c> {
    /// It is empty if the topic does not exist yet.
    pub fn read(cluster: &'c Cluster) -> Result<Self, ServiceError> {
        let (reader, topic) = (Reader::new(&cluster.settings)?, cluster.settings.catalog());
        let mut catalog = Self { cluster, reader, topic, next: 0, newest: BTreeMap::new() };
        catalog.refresh()?;
        Ok(catalog)
    }

    pub fn get(&self, dimension: &str) -> Option<&Manifest> {
        self.newest.get(dimension)
    }

    /// Afterwards `get` gives each of these, or the one that got there first.
    pub fn propose(&mut self, manifests: &[Manifest]) -> Result<(), ServiceError> {
        self.cluster.ensure_topic(&self.topic, 1, &[("cleanup.policy", "compact")])?;
        let mut producer = Producer::new(&self.cluster.settings, None, usize::MAX)?;
        for manifest in manifests {
            let Manifest { dimension, generation, revision, .. } = manifest;
            let key = format!("{dimension}/{generation}/{revision}/{:016x}", fastrand::u64(..));
            producer.send(&self.topic, 0, &[(key.as_bytes(), &manifest.encode())])?;
        }
        producer.flush()?;
        self.refresh()
    }

    fn refresh(&mut self) -> Result<(), ServiceError> {
        let Some((partition, held)) = self.cluster.topic_extents(&self.topic)?.into_iter().next() else {
            return Ok(());
        };
        let unread = std::mem::replace(&mut self.next, held.end).max(held.start)..held.end;
        self.reader.read_ranges(&[(partition, unread)], |_, records| {
            for record in records {
                let manifest = Manifest::decode(record.value.unwrap_or_default())?;
                let age = |manifest: &Manifest| (manifest.generation, manifest.revision, manifest.amendment);
                if self.newest.get(&manifest.dimension).is_none_or(|known| age(&manifest) > age(known)) {
                    self.newest.insert(manifest.dimension.clone(), manifest);
                }
            }
            Ok(ControlFlow::Continue(()))
        })
    }
}
