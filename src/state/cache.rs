//! A shard's records in memory. A RocksDB read costs more than all the rest of a record's path, so most never get there.

use std::hash::BuildHasher;

use hashbrown::HashTable;
use prefetch_index::prefetch_index;

use super::Key;
use super::bytes::key_start;

/// Room is taken in steps of this, so that a head can usually grow where it is.
const STEP_BYTES: usize = 32;
const CACHE_LINE_BYTES: usize = 64;
/// Past this, the processor follows a record by itself.
const PREFETCH_BYTES: usize = 1024;
/// How many records are pulled towards the processor together.
pub const AT_A_TIME: usize = 64;

#[derive(Debug, Default)]
pub struct Cache {
    /// Half of a key's hash, and its slot.
    index: HashTable<(u32, u32)>,
    slots: Vec<Slot>,
    hasher: foldhash::fast::RandomState,
    record_bytes: usize,
    /// The slots written since the last commit.
    uncommitted: Vec<u32>,
    dirty: usize,
}

/// A record's place in the cache, until the next eviction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Handle(u32);

#[derive(Debug)]
struct Slot {
    /// The key, the value and spare room. An empty value is a record known not to exist.
    bytes: Box<[u8]>,
    end: u32,
    key_end: u16,
    flags: u8,
}

/// Not on disk yet.
const DIRTY: u8 = 1;
const UNCOMMITTED: u8 = 1 << 1;
/// Asked for again since it came in or since the last eviction.
const REUSED: u8 = 1 << 2;
const HEAD: u8 = 1 << 3;
const LEAVING: u8 = 1 << 4;

impl Cache {
    /// Starts the records of these keys on their way to the processor. Each loop's misses overlap, where looking up one
    /// key after another would wait for three in a row.
    pub fn warm(&self, keys: &[&[u8]]) {
        for keys in keys.chunks(AT_A_TIME) {
            let mut found = [u32::MAX; AT_A_TIME];
            for (key, found) in keys.iter().zip(&mut found) {
                let hash = self.hash(key);
                if let Some((_, slot)) = self.index.find(widen(hash), |entry| entry.0 == hash) {
                    prefetch_index(&self.slots, *slot as usize);
                    *found = *slot;
                }
            }
            let slots = found[..keys.len()].iter().filter_map(|slot| self.slots.get(*slot as usize));
            prefetch(slots.map(|slot| &slot.bytes[..slot.end as usize]));
        }
    }

    #[inline]
    pub fn find(&self, key: &[u8]) -> Option<Handle> {
        let hash = self.hash(key);
        let entry = self.index.find(widen(hash), |entry| entry.0 == hash && self.slots[entry.1 as usize].key() == key);
        entry.map(|entry| Handle(entry.1))
    }

    /// The key's record, which is added with no value if it is not there. Says whether it was added.
    #[inline]
    pub fn find_or_add(&mut self, key: &[u8]) -> (Handle, bool) {
        if let Some(handle) = self.find(key) {
            self.slots[handle.0 as usize].flags |= REUSED;
            return (handle, false);
        }
        let slot = self.slots.len() as u32;
        if self.slots.len() == self.slots.capacity() {
            self.slots.reserve_exact(self.slots.len() / 4 + 16);
        }
        let flags = if matches!(Key::decode(key), Some(Key::Head(_))) { HEAD } else { 0 };
        self.slots.push(Slot { bytes: key.into(), end: key.len() as u32, key_end: key.len() as u16, flags });
        self.record_bytes += key.len();
        let hash = self.hash(key);
        self.index.insert_unique(widen(hash), (hash, slot), |entry| widen(entry.0));
        (Handle(slot), true)
    }

    #[inline]
    pub fn value(&self, handle: Handle) -> &[u8] {
        self.slots[handle.0 as usize].value()
    }

    /// Sets a value that the disk already has.
    #[inline]
    pub fn fill(&mut self, handle: Handle, value: &[u8]) {
        let slot = &mut self.slots[handle.0 as usize];
        let (start, end) = (usize::from(slot.key_end), usize::from(slot.key_end) + value.len());
        if end > slot.bytes.len() || end < slot.bytes.len() / 2 {
            let mut bytes = Vec::with_capacity(end.next_multiple_of(STEP_BYTES));
            bytes.extend_from_slice(slot.key());
            bytes.resize(bytes.capacity(), 0);
            self.record_bytes = self.record_bytes + bytes.len() - slot.bytes.len();
            slot.bytes = bytes.into();
        }
        slot.bytes[start..end].copy_from_slice(value);
        slot.end = end as u32;
    }

    /// Sets a value that the disk lacks, and that the changelog lacks too unless it is `committed`.
    #[inline]
    pub fn write(&mut self, handle: Handle, value: &[u8], committed: bool) {
        self.fill(handle, value);
        let flags = &mut self.slots[handle.0 as usize].flags;
        self.dirty += usize::from(*flags & DIRTY == 0);
        if !committed && *flags & UNCOMMITTED == 0 {
            self.uncommitted.push(handle.0);
            *flags |= UNCOMMITTED;
        }
        *flags |= DIRTY;
    }

    pub fn uncommitted(&self) -> impl ExactSizeIterator<Item = (&[u8], &[u8])> {
        self.uncommitted.iter().map(|slot| &self.slots[*slot as usize]).map(|slot| (slot.key(), slot.value()))
    }

    pub fn mark_committed(&mut self) {
        self.uncommitted.drain(..).for_each(|slot| self.slots[slot as usize].flags &= !UNCOMMITTED);
    }

    pub fn dirty_count(&self) -> usize {
        self.dirty
    }

    /// The records that the disk lacks, in key order.
    pub fn dirty(&self) -> impl ExactSizeIterator<Item = (&[u8], &[u8])> {
        let dirty = self.slots.iter().zip(0u32..).filter(|(slot, _)| slot.flags & DIRTY != 0);
        // Sorting by the first bytes, held inline, spares most comparisons a cache miss.
        let mut order: Vec<_> = dirty.map(|(slot, index)| (key_start(slot.key()), index)).collect();
        let key = |index: u32| self.slots[index as usize].key();
        order.sort_unstable_by(|a, b| a.0.cmp(&b.0).then_with(|| key(a.1).cmp(key(b.1))));
        let slot = |(_, index): &(_, u32)| &self.slots[*index as usize];
        (0..order.len()).map(move |at| {
            if at % AT_A_TIME == 0 {
                prefetch(order[at..].iter().take(AT_A_TIME).map(|entry| slot(entry).value()));
            }
            (slot(&order[at]).key(), slot(&order[at]).value())
        })
    }

    pub fn mark_clean(&mut self) {
        self.slots.iter_mut().for_each(|slot| slot.flags &= !DIRTY);
        self.dirty = 0;
    }

    pub fn bytes(&self) -> usize {
        self.record_bytes + self.slots.capacity() * size_of::<Slot>() + self.index.allocation_size()
    }

    /// Chooses clean records to drop, so that about `target` bytes are left: all that are empty or no heads, and then
    /// those that were not reused, oldest first. Returns the heads among them. Nothing may be uncommitted.
    pub fn choose_leaving(&mut self, target: usize) -> impl Iterator<Item = (&[u8], &[u8])> + Clone {
        debug_assert!(self.uncommitted.is_empty());
        let overhead = (self.bytes() - self.record_bytes) / self.slots.len().max(1);
        let mut excess = self.bytes().saturating_sub(target);
        for spared in [None, Some(REUSED), Some(0)] {
            if spared.is_some() && excess == 0 {
                break;
            }
            for slot in self.slots.iter_mut().filter(|slot| slot.flags & (DIRTY | LEAVING) == 0) {
                let goes = match spared {
                    None => slot.flags & HEAD == 0 || slot.value().is_empty(),
                    Some(spared) => excess > 0 && slot.flags & spared == 0,
                };
                if goes {
                    excess = excess.saturating_sub(slot.bytes.len() + overhead);
                    slot.flags |= LEAVING;
                }
            }
        }
        let heads = self.slots.iter().filter(|slot| slot.flags & (HEAD | LEAVING) == HEAD | LEAVING);
        heads.map(|slot| (slot.key(), slot.value()))
    }

    pub fn drop_leaving(&mut self) {
        let mut kept = 0u32..;
        let moved_to: Vec<_> =
            self.slots.iter().map(|slot| if slot.flags & LEAVING == 0 { kept.next() } else { None }).collect();
        if moved_to.len() == kept.start as usize {
            return;
        }
        self.slots.retain(|slot| slot.flags & LEAVING == 0);
        self.slots.shrink_to_fit();
        self.slots.iter_mut().for_each(|slot| slot.flags &= !REUSED);
        self.record_bytes = self.slots.iter().map(|slot| slot.bytes.len()).sum();
        for (hash, slot) in std::mem::replace(&mut self.index, HashTable::with_capacity(self.slots.len())) {
            if let Some(slot) = moved_to[slot as usize] {
                self.index.insert_unique(widen(hash), (hash, slot), |entry| widen(entry.0));
            }
        }
    }

    #[inline]
    fn hash(&self, key: &[u8]) -> u32 {
        self.hasher.hash_one(key) as u32
    }
}

impl Slot {
    #[inline]
    fn key(&self) -> &[u8] {
        &self.bytes[..self.key_end.into()]
    }

    #[inline]
    fn value(&self) -> &[u8] {
        &self.bytes[self.key_end.into()..self.end as usize]
    }
}

/// Starts each record on its way to the processor, so that the misses overlap instead of stalling one by one later.
#[inline]
pub fn prefetch<'r>(records: impl Iterator<Item = &'r [u8]>) {
    for bytes in records {
        let end = bytes.len().min(PREFETCH_BYTES) + CACHE_LINE_BYTES - 1;
        (0..end).step_by(CACHE_LINE_BYTES).for_each(|at| prefetch_index(bytes, at));
    }
}

/// The table takes its buckets from a hash's low bits and its tags from the high ones.
#[inline]
pub fn widen(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}
