//! What lies behind the cache: RocksDB, or plain memory where nothing needs to last.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::StateError;

/// One shard's part of the disk.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Area {
    pub lineage: u64,
    pub partition: i32,
}

pub trait Disk: Debug + Send + Sync {
    /// Calls `found` with the index and value of each key that exists.
    fn get(&self, area: Area, keys: &[&[u8]], found: &mut dyn FnMut(usize, &[u8])) -> Result<(), StateError>;

    /// Visits records in key order, from `start` until `visit` returns false.
    fn scan(&self, area: Area, start: &[u8], visit: &mut dyn FnMut(&[u8], &[u8]) -> bool) -> Result<(), StateError>;

    /// Stores records, given in key order, durably and all or none. An empty value deletes.
    fn write(&self, area: Area, records: &mut dyn Iterator<Item = (&[u8], &[u8])>) -> Result<(), StateError>;

    fn clear(&self, area: Area) -> Result<(), StateError>;

    /// Removes from the files every value between two keys, both included, that has been replaced or deleted.
    fn purge(&self, _area: Area, _first: &[u8], _last: &[u8]) -> Result<(), StateError> {
        Ok(())
    }

    /// Where to put files that need not outlast the process.
    fn scratch_folder(&self) -> PathBuf {
        std::env::temp_dir()
    }

    /// The areas that hold anything.
    fn areas(&self) -> Result<Vec<Area>, StateError>;
}

#[derive(Debug, Default)]
pub struct MemoryDisk(Mutex<Areas>);

type Areas = BTreeMap<Area, BTreeMap<Vec<u8>, Vec<u8>>>;

impl MemoryDisk {
    fn lock(&self) -> MutexGuard<'_, Areas> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Disk for MemoryDisk {
    fn get(&self, area: Area, keys: &[&[u8]], found: &mut dyn FnMut(usize, &[u8])) -> Result<(), StateError> {
        let areas = self.lock();
        for (index, key) in keys.iter().enumerate() {
            areas.get(&area).and_then(|records| records.get(*key)).inspect(|value| found(index, value));
        }
        Ok(())
    }

    fn scan(&self, area: Area, start: &[u8], visit: &mut dyn FnMut(&[u8], &[u8]) -> bool) -> Result<(), StateError> {
        // A copy, since `visit` may read pages.
        let records = self.lock().get(&area).cloned().unwrap_or_default();
        records.range(start.to_vec()..).all(|(key, value)| visit(key, value));
        Ok(())
    }

    fn write(&self, area: Area, records: &mut dyn Iterator<Item = (&[u8], &[u8])>) -> Result<(), StateError> {
        let mut areas = self.lock();
        let stored = areas.entry(area).or_default();
        for (key, value) in records {
            if value.is_empty() {
                stored.remove(key)
            } else {
                stored.insert(key.into(), value.into())
            };
        }
        Ok(())
    }

    fn clear(&self, area: Area) -> Result<(), StateError> {
        self.lock().remove(&area);
        Ok(())
    }

    fn areas(&self) -> Result<Vec<Area>, StateError> {
        Ok(self.lock().keys().copied().collect())
    }
}
