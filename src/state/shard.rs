//! One shard's state: its cache, the overflow of that, and its area of the disk.

use std::sync::Arc;

use bumpalo::Bump;
use serde::{Deserialize, Serialize};

use super::cache::Cache;
use super::overflow::Overflow;
use super::{Area, Checkpoint, Disk, Handle, Key, Layout, MAX_KEY_BYTES, StateError, StoredMember, StoredPast, json};

/// About how many heads a scan reads for the cost of one look-up.
const SCANNED_PER_LOOK_UP: usize = 8;

/// Writes go straight into the cache. If their transaction fails, the whole `ShardState` is dropped and opened again,
/// which is the path that a restart takes too.
#[derive(Debug)]
pub struct ShardState {
    pub checkpoint: Checkpoint,
    disk: Arc<dyn Disk>,
    area: Area,
    layout: Layout,
    cache: Cache,
    overflow: Option<Overflow>,
    /// Whether a head that is in neither the cache nor the overflow's index can be on disk.
    disk_has_more: bool,
    mostly_reads_disk: bool,
    /// How many heads the disk was asked for since the last reading ahead.
    look_ups: usize,
    /// No head before this business key is only on disk. `None` once heads have had to leave the cache.
    read_up_to: Option<Vec<u8>>,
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
        let (checkpoint, cache, overflow, disk_has_more, mostly_reads_disk, purged, unpurged) = Default::default();
        let mut state = Self {
            checkpoint,
            disk,
            area,
            layout,
            cache,
            overflow,
            disk_has_more,
            mostly_reads_disk,
            look_ups: 0,
            read_up_to: Some(Vec::new()),
            purged,
            unpurged,
        };
        let mut has_heads = false;
        state.scan_heads(&[], |_, _| {
            has_heads = true;
            false
        })?;
        state.disk_has_more = has_heads;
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
        (self.checkpoint, self.cache, self.overflow, self.disk_has_more) = Default::default();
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

    /// Makes it cheaper to fetch these heads, if there is other work to do first.
    pub fn expect_heads(&self, keys: &[&[u8]]) {
        self.cache.warm(keys);
    }

    /// Brings the heads with these keys into the cache together, and gives a handle for each.
    #[inline]
    pub fn fetch_heads(&mut self, keys: &[&[u8]], handles: &mut Vec<Handle>) -> Result<(), StateError> {
        handles.clear();
        let mut uncached = Vec::new();
        for key in keys {
            let (handle, added) = self.cache.find_or_add(key);
            handles.push(handle);
            if added && (self.disk_has_more || self.overflow.is_some()) {
                uncached.push((*key, handle, None));
            }
        }
        // In a loop of their own, the index's cache misses overlap.
        if let Some(overflow) = &self.overflow {
            uncached.iter_mut().for_each(|(key, _, place)| *place = overflow.place_of(key));
        }
        let (mut missing_keys, mut missing_handles) = (Vec::new(), Vec::new());
        for (key, handle, place) in uncached {
            if let Some((overflow, place)) = self.overflow.as_mut().zip(place)
                && let Some(value) = overflow.read(key, place)?
            {
                self.cache.fill(handle, value);
            } else if place.is_some() || self.disk_has_more {
                missing_keys.push(key);
                missing_handles.push(handle);
            }
        }
        self.mostly_reads_disk = missing_keys.len() > keys.len() / 2;
        self.look_ups += missing_keys.len();
        if missing_keys.is_empty() {
            return Ok(());
        }
        self.disk.get(self.area, &missing_keys, &mut |index, value| self.cache.fill(missing_handles[index], value))
    }

    /// Caches heads in key order, up to `room` bytes and for about what the look-ups since the last call have cost. So a
    /// quiet shard loads little after a restart, and a busy one soon has no more need of the disk.
    pub fn read_ahead(&mut self, room: usize) -> Result<(), StateError> {
        let mut left = std::mem::take(&mut self.look_ups) * SCANNED_PER_LOOK_UP;
        let Some(start) = self.read_up_to.take_if(|_| left > 0 && room > 0) else { return Ok(()) };
        let (disk, arena, full) = (self.disk.clone(), Bump::new(), self.cache.bytes().saturating_add(room));
        disk.scan(self.area, Key::Head(&start).encode(&arena), &mut |key, head| {
            let Some(Key::Head(member_key)) = Key::decode(key) else { return false };
            if left == 0 || self.cache.bytes() >= full {
                self.read_up_to = Some(member_key.to_vec());
                return false;
            }
            if self.cache.find(key).is_none() {
                self.adopt(key, head);
            }
            left -= 1;
            true
        })?;
        self.disk_has_more &= self.read_up_to.is_some();
        Ok(())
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
        self.drop_overflow();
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

    /// Whether the disk was asked for most of the heads that were last fetched.
    pub fn mostly_reads_disk(&self) -> bool {
        self.mostly_reads_disk
    }

    /// All the memory that the shard holds.
    pub fn cached_bytes(&self) -> usize {
        self.cache.bytes() + self.overflow_index_bytes().unwrap_or(0)
    }

    /// `None` if there is no overflow.
    pub fn overflow_index_bytes(&self) -> Option<usize> {
        self.overflow.as_ref().map(Overflow::index_bytes)
    }

    /// From now on evicted heads go to an overflow, whose index may take this much memory.
    pub fn allow_overflow(&mut self, index_room: usize) -> Result<(), StateError> {
        if self.overflow_index_bytes() > Some(index_room) {
            self.drop_overflow();
        }
        let overflow = self.overflow.take().map_or_else(|| Overflow::create(&self.disk.scratch_folder()), Ok)?;
        self.overflow.insert(overflow).index_room = index_room;
        Ok(())
    }

    /// Shrinks the cache towards `target` bytes. Only what has been written back can go.
    pub fn evict(&mut self, target: usize) -> Result<(), StateError> {
        let heads = self.cache.choose_leaving(target);
        let any_exists = heads.clone().any(|(_, head)| !head.is_empty());
        self.read_up_to.take_if(|_| any_exists);
        let indexed = self.overflow.as_mut().map_or(Ok(false), |overflow| overflow.add(heads));
        self.cache.drop_leaving();
        self.disk_has_more |= !indexed.inspect_err(|_| self.drop_overflow())? && any_exists;
        Ok(())
    }

    fn drop_overflow(&mut self) {
        self.disk_has_more |= self.overflow.take().is_some();
    }

    fn read_json<T: serde::de::DeserializeOwned>(&self, key: Key<'_>) -> Result<Option<T>, StateError> {
        let arena = Bump::new();
        let bytes = self.get(key.encode(&arena), &arena)?;
        (!bytes.is_empty()).then(|| json::decode(bytes)).transpose()
    }
}
