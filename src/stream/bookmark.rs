//! How far each dimension has read one partition, kept in the metadata of the group's offset for it.
//!
//! The offset itself is the least of them, so ordinary tools show the true lag. Shards resume from their checkpoints,
//! and routers can start from the beginning, so losing a bookmark costs time and nothing else.

use std::collections::BTreeMap;

use crate::kafka::{Cluster, Committed, KafkaError, Partition};
use crate::state::Manifest;

const PREFIX: &str = "dimstream1";

/// Next offsets, by a tag for each dimension.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Bookmark(BTreeMap<u32, i64>);

impl Bookmark {
    /// An offset that another tool has set has no such metadata, and counts for nothing.
    pub fn read(committed: Option<&Committed>) -> Self {
        let entries = committed.and_then(|committed| committed.metadata.strip_prefix(PREFIX)).unwrap_or_default();
        let entry = |text: &str| {
            let (tag, offset) = text.split_once(':')?;
            Some((u32::from_str_radix(tag, 16).ok()?, i64::from_str_radix(offset, 16).ok()?))
        };
        Self(entries.split(' ').filter_map(entry).collect())
    }

    pub fn get(&self, manifest: &Manifest) -> Option<i64> {
        self.0.get(&tag(manifest)).copied()
    }

    pub fn set(&mut self, manifest: &Manifest, next: i64) {
        self.0.insert(tag(manifest), next);
    }

    /// Both show what was committed at some time, so the further one is nearer the truth.
    pub fn merge(&mut self, other: &Self) {
        for (tag, next) in &other.0 {
            self.0.entry(*tag).and_modify(|known| *known = (*known).max(*next)).or_insert(*next);
        }
    }

    /// Forgets dimensions that have left the config, which would hold the group's offset back for ever.
    pub fn keep_only<'m>(&mut self, manifests: impl Iterator<Item = &'m Manifest>) {
        self.0 = manifests.filter_map(|manifest| Some((tag(manifest), self.get(manifest)?))).collect();
    }

    pub fn committed(&self) -> Committed {
        let entries = self.0.iter().map(|(tag, offset)| format!(" {tag:x}:{offset:x}"));
        let metadata = std::iter::once(PREFIX.to_owned()).chain(entries).collect();
        Committed { offset: self.0.values().copied().min().unwrap_or(0), metadata }
    }
}

/// A dimension's next offset in each of these partitions, as far as the group knows.
pub fn next_offsets(
    cluster: &Cluster,
    manifest: &Manifest,
    partitions: &[Partition],
) -> Result<Vec<Option<i64>>, KafkaError> {
    Ok(cluster
        .committed(partitions)?
        .iter()
        .map(|committed| Bookmark::read(committed.as_ref()).get(manifest))
        .collect())
}

/// When one of a dimension's topics starts a new life, its bookmarks lapse and its routers start from the beginning.
fn tag(manifest: &Manifest) -> u32 {
    manifest.topics.values().fold(manifest.lineage as u32, |tag, known| tag.wrapping_add(known.life))
}
