//! Heads that have left a shard's cache, in a scratch file where one small read finds them. RocksDB has them too, but
//! takes several times as long to find one.
//!
//! The file is a ring of records, each a checksum, a length, the key and the value. The checksum has a secret seed, so
//! a place that the ring has overwritten cannot pass for the record that was there.

use std::hash::BuildHasher;
use std::hint::black_box;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use hashbrown::HashTable;
use tempfile::NamedTempFile;

use super::cache::{AT_A_TIME, prefetch, widen};

const HEADER_BYTES: usize = 12;
/// Places count in these, so that 32 bits reach far enough.
const UNIT_BYTES: usize = 8;
const MOST_FILE_BYTES: usize = 30 << 30;
/// How many times the ring could hold every head. With changes at random, one in seven is overwritten before it is read.
const RING_COPIES: usize = 2;
const WRITE_BYTES: usize = 256 << 10;

/// Every head that leaves the cache must be added, or an older value of it would be found.
#[derive(Debug)]
pub struct Overflow {
    /// The index does not grow past this.
    pub index_room: usize,
    file: NamedTempFile,
    /// Half of a key's hash, and the place of the last record with that hash.
    index: HashTable<(u32, u32)>,
    hasher: foldhash::quality::RandomState,
    /// Where the next write goes.
    end: usize,
    added_records: usize,
    added_bytes: usize,
    largest_bytes: usize,
    buffer: Vec<u8>,
}

#[derive(Clone, Copy, Debug)]
pub struct Place(u32);

impl Overflow {
    pub fn create(folder: &Path) -> io::Result<Self> {
        Ok(Self {
            index_room: 0,
            file: NamedTempFile::with_suffix_in(".overflow", folder)?,
            index: HashTable::new(),
            hasher: foldhash::quality::RandomState::default(),
            end: 0,
            added_records: 0,
            added_bytes: 0,
            largest_bytes: 0,
            buffer: Vec::new(),
        })
    }

    pub fn index_bytes(&self) -> usize {
        self.index.allocation_size()
    }

    /// Returns whether the index had room for them all. After an error the overflow must be thrown away.
    pub fn add<'r>(&mut self, mut heads: impl Iterator<Item = (&'r [u8], &'r [u8])>) -> io::Result<bool> {
        let (mut pending, mut has_all) = (Vec::new(), true);
        loop {
            let some: Vec<_> = heads.by_ref().take(AT_A_TIME).collect();
            prefetch(some.iter().map(|(_, value)| *value));
            black_box(some.iter().filter_map(|(key, _)| self.place_of(key)).count());
            for (key, value) in &some {
                has_all &= self.append(key, value, &mut pending);
            }
            if some.is_empty() || pending.len() >= WRITE_BYTES {
                self.write(&mut pending)?;
            }
            if some.is_empty() {
                return Ok(has_all);
            }
        }
    }

    /// `None` if the index never took the key.
    #[inline]
    pub fn place_of(&self, key: &[u8]) -> Option<Place> {
        let hash = self.hash(key);
        self.index.find(widen(hash), |entry| entry.0 == hash).map(|entry| Place(entry.1))
    }

    /// `None` if the record has been overwritten, or another key has taken its entry.
    pub fn read(&mut self, key: &[u8], place: Place) -> io::Result<Option<&[u8]>> {
        let (file, start) = (self.file.as_file(), u64::from(place.0) * UNIT_BYTES as u64);
        let mut read = |bytes: usize| {
            self.buffer.resize(bytes, 0);
            let count = file.read_at(&mut self.buffer, start)?;
            self.buffer.truncate(count);
            io::Result::Ok(split(&self.buffer).map_or(0, |(_, length, _)| HEADER_BYTES + length))
        };
        let likely = self.added_bytes / self.added_records * 2;
        let needed = read(likely)?;
        if likely < needed && needed <= self.largest_bytes {
            read(needed)?;
        }
        Ok(split(&self.buffer).and_then(|(checksum, length, rest)| {
            let value = rest.get(..length)?.strip_prefix(key)?;
            (self.hasher.hash_one((key, value)) == checksum).then_some(value)
        }))
    }

    /// Returns whether the index had room.
    fn append(&mut self, key: &[u8], value: &[u8], pending: &mut Vec<u8>) -> bool {
        let (hash, start) = (self.hash(key), pending.len());
        let place = ((self.end + start) / UNIT_BYTES) as u32;
        if let Some(entry) = self.index.find_mut(widen(hash), |entry| entry.0 == hash) {
            entry.1 = place;
        } else if self.index.len() < self.index.capacity() || self.index_bytes() * 2 <= self.index_room {
            self.index.insert_unique(widen(hash), (hash, place), |entry| widen(entry.0));
        } else {
            return false;
        }
        pending.extend(self.hasher.hash_one((key, value)).to_le_bytes());
        pending.extend(((key.len() + value.len()) as u32).to_le_bytes());
        pending.extend_from_slice(key);
        pending.extend_from_slice(value);
        pending.resize(pending.len().next_multiple_of(UNIT_BYTES), 0);
        let bytes = pending.len() - start;
        (self.added_records, self.added_bytes) = (self.added_records + 1, self.added_bytes + bytes);
        self.largest_bytes = self.largest_bytes.max(bytes);
        true
    }

    fn write(&mut self, pending: &mut Vec<u8>) -> io::Result<()> {
        self.file.as_file().write_all_at(pending, self.end as u64)?;
        self.end += pending.len();
        pending.clear();
        let ring_bytes = self.added_bytes / self.added_records.max(1) * self.index.len() * RING_COPIES;
        if self.end >= ring_bytes.min(MOST_FILE_BYTES) {
            self.end = 0;
        }
        Ok(())
    }

    #[inline]
    fn hash(&self, key: &[u8]) -> u32 {
        self.hasher.hash_one(key) as u32
    }
}

/// A record's checksum, the length of its key and value together, and what has been read of those.
fn split(bytes: &[u8]) -> Option<(u64, usize, &[u8])> {
    let (checksum, rest) = bytes.split_first_chunk()?;
    let (length, rest) = rest.split_first_chunk()?;
    Some((u64::from_le_bytes(*checksum), u32::from_le_bytes(*length) as usize, rest))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    fn overflow(index_room: usize) -> Overflow {
        Overflow { index_room, ..Overflow::create(&std::env::temp_dir()).unwrap() }
    }

    fn get(overflow: &mut Overflow, key: &[u8]) -> Option<Vec<u8>> {
        overflow.read(key, overflow.place_of(key)?).unwrap().map(Vec::from)
    }

    #[test]
    fn a_ring_that_wraps_stays_small_and_gives_the_last_value_or_none() {
        let (mut random, mut overflow, mut last) = (fastrand::Rng::with_seed(3), overflow(1 << 20), BTreeMap::new());
        let (mut found, mut lost) = (0, 0);
        for _ in 0..300 {
            let head = |_| {
                let length = if random.u8(..50) == 0 { 2000 } else { random.usize(..100) };
                (vec![random.u8(..100); random.usize(1..3)], vec![random.u8(..); length])
            };
            let heads: Vec<_> = (0..20).map(head).collect();
            assert!(overflow.add(heads.iter().map(|(key, value)| (&**key, &**value))).unwrap());
            last.extend(heads);
            for (key, value) in &last {
                let read = get(&mut overflow, key).inspect(|read| assert_eq!(read, value));
                *if read.is_some() { &mut found } else { &mut lost } += 1;
            }
        }
        assert!(lost > 0 && found > 4 * lost, "{found} found and {lost} lost");
        assert!(overflow.file.as_file().metadata().unwrap().len() < 60_000);
    }

    #[test]
    fn a_full_index_refuses_new_keys_but_follows_its_own() {
        let (mut overflow, keys) = (overflow(1000), Vec::from_iter((0..500u32).map(u32::to_be_bytes)));
        assert!(!overflow.add(keys.iter().map(|key| (&key[..], &b"old"[..]))).unwrap());
        assert!(overflow.add([(&keys[0][..], &b"new"[..])].into_iter()).unwrap());
        assert_eq!(get(&mut overflow, &keys[0]).unwrap(), b"new");
        assert!(overflow.place_of(&keys[499]).is_none() && overflow.index_bytes() <= 1000);
    }
}
