//! One RocksDB for all of a process's shards, each under its area's prefix.

use std::path::{Path, PathBuf};

use rocksdb::{
    BlockBasedIndexType, BlockBasedOptions, BottommostLevelCompaction, Cache, CompactOptions, DB, DBCompressionType,
    ErrorKind, IngestExternalFileOptions, LogLevel, Options, ReadOptions, SstFileWriter, WriteBatch, WriteOptions,
};

use super::{Area, Disk, StateError};

const PREFIX_BYTES: usize = 12;
/// From this many records on, writing a table file whole is cheaper than going through the log and a memtable.
const INGEST_FROM: usize = 4096;

pub struct Rocks {
    db: DB,
    options: Options,
    staging: PathBuf,
}

impl Rocks {
    pub fn open(folder: &Path, memory: u64) -> Result<Self, StateError> {
        // The shards' caches and the Kafka clients have the rest.
        let share = (memory / 8) as usize;
        let mut tables = BlockBasedOptions::default();
        // Unlike the default cache, this one takes no lock, which all workers would share.
        tables.set_block_cache(&Cache::new_hyper_clock_cache(share * 3 / 4, 0));
        tables.set_bloom_filter(10.0, false);
        tables.set_index_type(BlockBasedIndexType::TwoLevelIndexSearch);
        tables.set_partition_filters(true);
        tables.set_cache_index_and_filter_blocks(true);
        tables.set_pin_top_level_index_and_filter(true);
        let mut options = Options::default();
        options.create_if_missing(true);
        options.set_block_based_table_factory(&tables);
        options.set_write_buffer_size(share / 8);
        // Heads are already compact, and unpacking a block for each read would double its cost.
        options.set_compression_type(DBCompressionType::None);
        // Each compaction rewrites most of the database, and a running service seldom reads it.
        options.set_level_zero_file_num_compaction_trigger(40);
        // Level 0 is also compacted at this size, which so many write-backs stay under.
        options.set_max_bytes_for_level_base(memory.saturating_mul(3));
        options.set_level_zero_slowdown_writes_trigger(512);
        options.set_level_zero_stop_writes_trigger(1024);
        options.set_log_level(LogLevel::Warn);
        options.set_keep_log_file_num(2);

        let in_folder = |cause: &dyn std::fmt::Display| StateError::Disk(format!("{}: {cause}", folder.display()));
        std::fs::create_dir_all(folder).map_err(|error| in_folder(&error))?;
        let db = DB::open(&options, folder).map_err(|error| match error.as_ref() {
            cause if error.kind() == ErrorKind::Corruption || cause.contains("No such file") => {
                StateError::Corrupt(cause.into())
            }
            cause if cause.contains("lock") => {
                in_folder(&"another dimstream is using it; give each its own `state.dir`")
            }
            cause => in_folder(&cause),
        })?;
        let staging = folder.join("staging");
        if staging.exists() {
            std::fs::remove_dir_all(&staging)?;
        }
        std::fs::create_dir(&staging)?;
        Ok(Self { db, options, staging })
    }

    /// The size of the table files and the scratch files.
    pub fn bytes(&self) -> u64 {
        let tables = self.db.property_int_value(rocksdb::properties::TOTAL_SST_FILES_SIZE).ok().flatten();
        let scratch = self.staging.read_dir().into_iter().flatten().flatten();
        scratch.filter_map(|file| Some(file.metadata().ok()?.len())).chain(tables).sum()
    }

    /// Makes a database of what this one holds now, by hard links. The folder appears whole or not at all.
    pub(super) fn copy_to(&self, folder: &Path) -> Result<(), StateError> {
        Ok(rocksdb::checkpoint::Checkpoint::new(&self.db)?.create_checkpoint(folder)?)
    }

    fn ingest(&self, area: Area, records: &mut dyn Iterator<Item = (&[u8], &[u8])>) -> Result<(), StateError> {
        let path = tempfile::NamedTempFile::with_suffix_in(".sst", &self.staging)?.into_temp_path();
        let mut table = SstFileWriter::create(&self.options);
        table.open(&path)?;
        let mut full_key = prefix(area);
        for (key, value) in records {
            let key = with_key(&mut full_key, key);
            if value.is_empty() { table.delete(key)? } else { table.put(key, value)? }
        }
        table.finish()?;
        let mut moving = IngestExternalFileOptions::default();
        moving.set_move_files(true);
        Ok(self.db.ingest_external_file_opts(&moving, vec![&path])?)
    }

    fn write_durably(&self, batch: WriteBatch) -> Result<(), StateError> {
        let mut synced = WriteOptions::default();
        synced.set_sync(true);
        Ok(self.db.write_opt(batch, &synced)?)
    }
}

impl Disk for Rocks {
    fn get(&self, area: Area, keys: &[&[u8]], found: &mut dyn FnMut(usize, &[u8])) -> Result<(), StateError> {
        // Neighbours share filter and index blocks.
        let mut order: Vec<_> = keys.iter().zip(0..).collect();
        order.sort_unstable();
        let mut full_key = prefix(area);
        for (key, index) in order {
            self.db.get_pinned(with_key(&mut full_key, key))?.inspect(|value| found(index, value));
        }
        Ok(())
    }

    fn scan(&self, area: Area, start: &[u8], visit: &mut dyn FnMut(&[u8], &[u8]) -> bool) -> Result<(), StateError> {
        let mut options = ReadOptions::default();
        options.set_iterate_upper_bound(end_of(area));
        options.fill_cache(false);
        let mut records = self.db.raw_iterator_opt(options);
        records.seek([&prefix(area), start].concat());
        while records.item().is_some_and(|(key, value)| visit(&key[PREFIX_BYTES..], value)) {
            records.next();
        }
        Ok(records.status()?)
    }

    fn write(&self, area: Area, records: &mut dyn Iterator<Item = (&[u8], &[u8])>) -> Result<(), StateError> {
        if records.size_hint().0 >= INGEST_FROM {
            return self.ingest(area, records);
        }
        let (prefix, mut batch) = (prefix(area), WriteBatch::default());
        for (key, value) in records {
            let key = [&prefix, key].concat();
            if value.is_empty() { batch.delete(key) } else { batch.put(key, value) }
        }
        self.write_durably(batch)
    }

    fn clear(&self, area: Area) -> Result<(), StateError> {
        let mut batch = WriteBatch::default();
        batch.delete_range(prefix(area), end_of(area));
        self.write_durably(batch)?;
        self.db.delete_file_in_range(prefix(area), end_of(area))?;
        // No later erasure will reach these values.
        self.purge(area, &[], &[u8::MAX])
    }

    fn purge(&self, area: Area, first: &[u8], last: &[u8]) -> Result<(), StateError> {
        // This also ends the log that the old values were written to.
        self.db.flush()?;
        let mut thorough = CompactOptions::default();
        thorough.set_bottommost_level_compaction(BottommostLevelCompaction::ForceOptimized);
        let [first, last] = [first, last].map(|key| [&prefix(area), key].concat());
        self.db.compact_range_opt(Some(first), Some(last), &thorough);
        // A compaction has no result, but one that fails stops the database.
        Ok(self.db.flush()?)
    }

    fn scratch_folder(&self) -> PathBuf {
        self.staging.clone()
    }

    fn areas(&self) -> Result<Vec<Area>, StateError> {
        let (mut records, mut areas) = (self.db.raw_iterator(), Vec::new());
        records.seek_to_first();
        while let Some((lineage, rest)) = records.key().and_then(<[u8]>::split_first_chunk) {
            let partition = i32::from_be_bytes(*rest.first_chunk().ok_or(StateError::Damaged)?);
            let area = Area { lineage: u64::from_be_bytes(*lineage), partition };
            areas.push(area);
            records.seek(end_of(area));
        }
        records.status()?;
        Ok(areas)
    }
}

fn prefix(area: Area) -> Vec<u8> {
    [&area.lineage.to_be_bytes()[..], &area.partition.to_be_bytes()].concat()
}

/// Replaces what follows the prefix.
fn with_key<'k>(full_key: &'k mut Vec<u8>, key: &[u8]) -> &'k [u8] {
    full_key.truncate(PREFIX_BYTES);
    full_key.extend_from_slice(key);
    full_key
}

/// No key starts with 255.
fn end_of(area: Area) -> Vec<u8> {
    [prefix(area), vec![u8::MAX]].concat()
}

impl std::fmt::Debug for Rocks {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.db.fmt(f)
    }
}

impl From<rocksdb::Error> for StateError {
    fn from(error: rocksdb::Error) -> Self {
        match error.kind() {
            ErrorKind::Corruption => Self::Corrupt(error.into_string()),
            _ => Self::Disk(error.into_string()),
        }
    }
}

impl From<std::io::Error> for StateError {
    fn from(error: std::io::Error) -> Self {
        Self::Disk(error.to_string())
    }
}
