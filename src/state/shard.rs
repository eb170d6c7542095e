//! One shard's state: its cache and its area of the disk.

use std::sync::Arc;

use bumpalo::Bump;
use serde::{Deserialize, Serialize};

use super::cache::Cache;
use super::{Area, Checkpoint, Disk, Handle, Key, Layout, MAX_KEY_BYTES, StateError, StoredMember, StoredPast, json};

/// Writes go straight into the cache. If their transaction fails, the whole `ShardState` is dropped and opened again,
/// which is the path that a restart takes too.
#[derive(Debug)]
pub struct ShardState {
    pub checkpoint: Checkpoint,
    disk: Arc<dyn Disk>,
    area: Area,
    layout: Layout,
    cache: Cache,
    /// Whether a head that is not in the cache can be on disk.
    disk_has_more: bool,
    /// How many erasures the disk's files have been purged of, and the members of those since that were made here.
    purged: u64,
    unpurged: Vec<Box<[u8]>>,
}

/// How much of the changelog a disk holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Progress {
    /// The next offset to replay.
    pub offset: i64,
    /// When the state was last known to be up to date, in microseconds since 1970.
    pub current_at: i64,
}

impl ShardState {
    pub fn open(disk: Arc<dyn Disk>, area: Area, layout: Layout) -> Result<Self, StateError> {
        let mut disk_has_more = false;
        disk.scan(area, &[], &mut |_, _| {
            disk_has_more = true;
            false
        })?;
        let (checkpoint, cache, purged, unpurged) = Default::default();
        let mut state = Self { checkpoint, disk, area, layout, cache, disk_has_more, purged, unpurged };
        state.purged = state.read_json(Key::Purged)?.unwrap_or(0);
        state.load_checkpoint()?;
        Ok(state)
    }

    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    pub fn progress(&self) -> Result<Option<Progress>, StateError> {
        self.read_json(Key::Progress)
    }

    /// Forgets everything, in the cache and on disk.
    pub fn clear(&mut self) -> Result<(), StateError> {
        (self.checkpoint, self.cache, self.disk_has_more) = Default::default();
        (self.purged, self.unpurged) = Default::default();
        self.disk.clear(self.area)
    }

    /// Takes records of the changelog, as keys and values. Call `load_checkpoint` after the last.
    pub fn replay<'r>(&mut self, records: impl Iterator<Item = (&'r [u8], &'r [u8])>) -> Result<(), StateError> {
        let (keys, values): (Vec<_>, Vec<_>) = records.unzip();
        for (keys, values) in keys.chunks(256).zip(values.chunks(256)) {
            self.cache.warm(keys);
            for (key, value) in keys.iter().zip(values) {
                if key.len() > 2 * MAX_KEY_BYTES
                    || Key::decode(key).is_none_or(|key| matches!(key, Key::Progress | Key::Purged))
                {
                    return Err(StateError::Damaged);
                }
                let (handle, _) = self.cache.find_or_add(key);
                self.cache.write(handle, value, true);
            }
        }
        Ok(())
    }

    /// Returns whether the shard has ever committed.
    pub fn load_checkpoint(&mut self) -> Result<bool, StateError> {
        let stored = self.read_json(Key::Checkpoint)?;
        let found = stored.is_some();
        self.checkpoint = stored.unwrap_or_default();
        Ok(found)
    }

    /// Brings the heads with these keys into the cache together, and gives a handle for each.
    #[inline]
    pub fn fetch_heads(&mut self, keys: &[&[u8]], handles: &mut Vec<Handle>) -> Result<(), StateError> {
        self.cache.warm(keys);
        handles.clear();
        let (mut missing_keys, mut missing_handles) = (Vec::new(), Vec::new());
        for key in keys {
            let (handle, added) = self.cache.find_or_add(key);
            handles.push(handle);
            if added && self.disk_has_more {
                missing_keys.push(*key);
                missing_handles.push(handle);
            }
        }
        if missing_keys.is_empty() {
            return Ok(());
        }
        self.disk.get(self.area, &missing_keys, &mut |index, value| self.cache.fill(missing_handles[index], value))
    }

    /// Like fetching a head, for one that a scan has read. It is empty if the scan did not find the member.
    #[inline]
    pub fn adopt(&mut self, key: &[u8], head: &[u8]) -> Handle {
        let (handle, added) = self.cache.find_or_add(key);
        if added && !head.is_empty() {
            self.cache.fill(handle, head);
        }
        handle
    }

    /// The member whose head was fetched under this handle.
    #[inline]
    pub fn fetched<'a>(
        &self,
        handle: Handle,
        member_key: &'a [u8],
        arena: &'a Bump,
    ) -> Result<StoredMember<'a, '_>, StateError> {
        StoredPast::member(self, member_key, arena.alloc_slice_copy(self.cache.value(handle)), arena)
    }

    #[inline]
    pub fn is_known(&self, handle: Handle) -> bool {
        !self.cache.value(handle).is_empty()
    }

    /// A member whose head need not have been fetched. Its timeline is empty if it is not known.
    pub fn member<'a>(&self, member_key: &'a [u8], arena: &'a Bump) -> Result<StoredMember<'a, '_>, StateError> {
        StoredPast::member(self, member_key, self.get(Key::Head(member_key).encode(arena), arena)?, arena)
    }

    /// The business key and head of each member that the disk lacks, or has an older state of.
    pub fn unsaved_heads(&self) -> impl Iterator<Item = (&[u8], &[u8])> {
        self.cache.dirty().filter_map(|(key, head)| match Key::decode(key) {
            Some(Key::Head(member_key)) => Some((member_key, head)),
            _ => None,
        })
    }

    /// Visits the business key and head of each member on disk, in key order from `start`, until `visit` returns false.
    /// Write back first to see every member.
    pub fn scan_heads(&self, start: &[u8], mut visit: impl FnMut(&[u8], &[u8]) -> bool) -> Result<(), StateError> {
        self.disk.scan(self.area, Key::Head(start).encode(&Bump::new()), &mut |key, head| match Key::decode(key) {
            Some(Key::Head(member_key)) => visit(member_key, head),
            _ => false,
        })
    }

    /// Visits each head and page on disk, with its member's business key, until `visit` returns false.
    pub fn scan_records(&self, mut visit: impl FnMut(&[u8], &[u8], &[u8]) -> bool) -> Result<(), StateError> {
        self.disk.scan(self.area, &[], &mut |key, value| match Key::decode(key) {
            Some(Key::Head(member_key) | Key::Page(member_key, _)) => visit(member_key, key, value),
            _ => true,
        })
    }

    /// A record's value, which is empty if there is none.
    pub fn get<'a>(&self, key: &[u8], arena: &'a Bump) -> Result<&'a [u8], StateError> {
        if let Some(handle) = self.cache.find(key) {
            return Ok(arena.alloc_slice_copy(self.cache.value(handle)));
        }
        let mut found: &[u8] = &[];
        self.disk.get(self.area, &[key], &mut |_, value| found = arena.alloc_slice_copy(value))?;
        Ok(found)
    }

    #[inline]
    pub fn put_head(&mut self, handle: Handle, head: &[u8]) {
        self.cache.write(handle, head, false);
    }

    pub fn put(&mut self, key: &[u8], value: &[u8]) {
        let (handle, _) = self.cache.find_or_add(key);
        self.cache.write(handle, value, false);
    }

    /// Adds the checkpoint to what is uncommitted, as its last record.
    pub fn seal(&mut self) {
        self.put(Key::Checkpoint.encode(&Bump::new()), &json::encode(&self.checkpoint));
    }

    /// The records for the changelog: each once, however often it was written. An empty value deletes.
    pub fn uncommitted(&self) -> impl ExactSizeIterator<Item = (&[u8], &[u8])> {
        self.cache.uncommitted()
    }

    pub fn mark_committed(&mut self) {
        self.cache.mark_committed();
    }

    /// How many records the disk lacks.
    pub fn dirty_count(&self) -> usize {
        self.cache.dirty_count()
    }

    /// Stores every record that the disk lacks, and with them how much of the changelog they come to.
    /// Nothing may be uncommitted.
    pub fn write_back(&mut self, progress: Progress) -> Result<(), StateError> {
        let arena = Bump::new();
        let progress = json::encode(&progress);
        self.disk.write(self.area, &mut self.cache.dirty().chain([(Key::Progress.encode(&arena), &*progress)]))?;
        self.cache.mark_clean();
        Ok(())
    }

    pub fn note_erasure(&mut self, member_key: &[u8]) {
        self.checkpoint.erasures += 1;
        self.unpurged.push(member_key.into());
    }

    pub fn awaits_purge(&self) -> bool {
        self.checkpoint.erasures > self.purged
    }

    /// Takes erased values out of the disk's files. Write back first.
    pub fn purge(&mut self) -> Result<(), StateError> {
        if !self.awaits_purge() {
            return Ok(());
        }
        let (arena, members) = (Bump::new(), std::mem::take(&mut self.unpurged));
        // Which members is not known after a restart, nor for erasures that came through the changelog.
        if self.purged + members.len() as u64 != self.checkpoint.erasures {
            self.disk.purge(self.area, &[], &[u8::MAX])?;
        }
        for member in &members {
            for (first, last) in
                [(Key::Head(member), Key::Head(member)), (Key::Page(member, 0), Key::Page(member, u32::MAX))]
            {
                self.disk.purge(self.area, first.encode(&arena), last.encode(&arena))?;
            }
        }
        self.purged = self.checkpoint.erasures;
        self.disk.write(self.area, &mut [(Key::Purged.encode(&arena), &*json::encode(&self.purged))].into_iter())
    }

    pub fn disk_has_more(&self) -> bool {
        self.disk_has_more
    }

    pub fn cached_bytes(&self) -> usize {
        self.cache.bytes()
    }

    /// Shrinks the cache towards `target` bytes. Only what has been written back can go.
    pub fn evict(&mut self, target: usize) {
        self.disk_has_more |= self.cache.evict(target, |key| !matches!(Key::decode(key), Some(Key::Head(_))));
    }

    fn read_json<T: serde::de::DeserializeOwned>(&self, key: Key<'_>) -> Result<Option<T>, StateError> {
        let arena = Bump::new();
        let bytes = self.get(key.encode(&arena), &arena)?;
        (!bytes.is_empty()).then(|| json::decode(bytes)).transpose()
    }
}
