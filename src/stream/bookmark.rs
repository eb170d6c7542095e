//! How far each dimension has read one partition, kept in the metadata of the group's offset for it.
//!
//! The offset itself is the least of them, so ordinary tools show the true lag. Shards resume from their checkpoints,
//! and routers can start from the beginning, so losing a bookmark costs time and nothing else.

use std::collections::BTreeMap;

use crate::kafka::Committed;
use crate::state::Manifest;

const PREFIX: &str = "dimstream1";

/// Next offsets, by the low half of a dimension's lineage.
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
        self.0.get(&(manifest.lineage as u32)).copied()
    }

    pub fn set(&mut self, manifest: &Manifest, next: i64) {
        self.0.insert(manifest.lineage as u32, next);
    }

    /// Forgets dimensions that have left the config, which would hold the group's offset back for ever.
    pub fn keep_only<'m>(&mut self, manifests: impl Iterator<Item = &'m Manifest>) {
        self.0 = manifests.filter_map(|manifest| Some((manifest.lineage as u32, self.get(manifest)?))).collect();
    }

    pub fn committed(&self) -> Committed {
        let entries = self.0.iter().map(|(tag, offset)| format!(" {tag:x}:{offset:x}"));
        let metadata = std::iter::once(PREFIX.to_owned()).chain(entries).collect();
        Committed { offset: self.0.values().copied().min().unwrap_or(0), metadata }
    }
}
