//! What a change costs and what a member takes, counted in records and bytes.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use dimstream::codec::Record;
use dimstream::dimension::calendar::SECOND;
use dimstream::state::{Area, Disk, Key, MemoryDisk, StateError};
use dimstream::trial::Trial;
use serde_json::{Value, json};

use crate::compile;

/// Counts the records and bytes of members that are asked for, and that are written.
#[derive(Debug, Default)]
struct CountingDisk {
    disk: MemoryDisk,
    counts: [AtomicUsize; 4],
}

const READS: usize = 0;
const READ_BYTES: usize = 1;
const WRITES: usize = 2;
const WRITTEN_BYTES: usize = 3;

impl CountingDisk {
    fn add(&self, count: usize, key: &[u8], amount: usize) {
        if matches!(Key::decode(key), Some(Key::Head(_) | Key::Page(..))) {
            self.counts[count].fetch_add(amount, Relaxed);
        }
    }

    fn take_counts(&self) -> [usize; 4] {
        self.counts.each_ref().map(|count| count.swap(0, Relaxed))
    }
}

impl Disk for CountingDisk {
    fn get(&self, area: Area, keys: &[&[u8]], found: &mut dyn FnMut(usize, &[u8])) -> Result<(), StateError> {
        keys.iter().for_each(|key| self.add(READS, key, 1));
        self.disk.get(area, keys, &mut |index, value| {
            self.add(READ_BYTES, keys[index], value.len());
            found(index, value);
        })
    }

    fn scan(&self, area: Area, start: &[u8], visit: &mut dyn FnMut(&[u8], &[u8]) -> bool) -> Result<(), StateError> {
        self.disk.scan(area, start, visit)
    }

    fn write(&self, area: Area, records: &mut dyn Iterator<Item = (&[u8], &[u8])>) -> Result<(), StateError> {
        let mut counted = records.inspect(|(key, value)| {
            self.add(WRITES, key, 1);
            self.add(WRITTEN_BYTES, key, value.len());
        });
        self.disk.write(area, &mut counted)
    }

    fn clear(&self, area: Area) -> Result<(), StateError> {
        self.disk.clear(area)
    }

    fn areas(&self) -> Result<Vec<Area>, StateError> {
        self.disk.areas()
    }
}

fn start(sources: Value, retain: Option<&str>) -> (Trial, Arc<CountingDisk>) {
    let columns = json!({"id": "long", "tier": "string", "born": {"type": "int", "change": "overwrite_all"}});
    let dimension = compile(&json!({"key": "id", "columns": columns, "sources": sources, "retain": retain}));
    let disk = Arc::new(CountingDisk::default());
    (Trial::new(&dimension, disk.clone()).unwrap(), disk)
}

/// One change for each of these seconds, with a new tier every `seconds_per_tier`.
fn give(trial: &mut Trial, source: usize, id: i64, seconds: Range<i64>, seconds_per_tier: i64) {
    for second in seconds {
        let value = format!(r#"{{"id":{id},"tier":"{}","born":1970,"at":{second}}}"#, second / seconds_per_tier % 10);
        let record = Record { timestamp: second * SECOND, value: Some(value.as_bytes()), ..Record::default() };
        trial.give(source, record).unwrap();
        assert!(trial.out.dead_letters.is_empty());
        trial.out.clear();
    }
}

/// Like `give`, and leaves the cache empty.
fn change(trial: &mut Trial, source: usize, id: i64, seconds: Range<i64>, seconds_per_tier: i64) {
    give(trial, source, id, seconds, seconds_per_tier);
    trial.save().unwrap();
    trial.intake.shard.state.evict(0).unwrap();
}

fn timed() -> Value {
    json!({"time_column": "at", "time_format": "epoch_seconds"})
}

fn assert_history_costs_nothing(source: Value) {
    const VERSIONS: i64 = 100_000;
    let (mut trial, disk) = start(json!([source]), None);
    change(&mut trial, 0, 1, 0..VERSIONS, 1);
    assert_eq!(trial.out.tally.changed, VERSIONS as u64);
    disk.take_counts();
    // A page is sealed every few changes, so it takes a run of them to compare, each from a cold cache.
    let [old, new] = [1, 2].map(|id| {
        (VERSIONS..VERSIONS + 300).for_each(|second| change(&mut trial, 0, id, second..second + 1, 1));
        disk.take_counts()
    });
    assert_eq!((old[READS], new[READS]), (300, 300));
    assert!(old[WRITES].abs_diff(new[WRITES]) <= 1, "{old:?} and {new:?}");
    // Only the counts of versions, keys and pages take a few bytes more.
    for bytes in [READ_BYTES, WRITTEN_BYTES] {
        assert!(old[bytes] <= new[bytes] + 300 * 12, "{old:?} and {new:?}");
    }
}

#[test]
fn in_time_order_a_member_with_100_000_versions_costs_what_a_new_one_does() {
    assert_history_costs_nothing(timed());
}

#[test]
fn in_log_order_a_member_with_100_000_versions_costs_what_a_new_one_does() {
    assert_history_costs_nothing(json!({}));
}

fn stored_bytes(trial: &Trial, disk: &CountingDisk) -> usize {
    let mut bytes = 0;
    let mut add = |_: &[u8], value: &[u8]| {
        bytes += value.len();
        true
    };
    disk.scan(trial.intake.shard.binding.manifest.area(0), &[], &mut add).unwrap();
    bytes
}

#[test]
fn retain_keeps_every_version_but_only_the_recent_changes() {
    let [whole, thinned] = [None, Some("100s")].map(|retain| {
        let (mut trial, disk) = start(json!([timed()]), retain);
        change(&mut trial, 0, 1, 0..10_000, 1000);
        assert_eq!(trial.table().unwrap().len(), 10);
        stored_bytes(&trial, &disk)
    });
    assert!(whole > 50_000 && thinned < 4000, "{whole} and {thinned} bytes");
}

#[test]
fn facts_that_name_a_known_member_are_not_stored() {
    let mut facts = timed();
    (facts["name"], facts["role"]) = ("facts".into(), "transaction".into());
    let (mut trial, disk) = start(json!([timed(), facts]), None);
    change(&mut trial, 0, 1, 0..1, 1);
    disk.take_counts();
    change(&mut trial, 1, 1, 1..1000, 1);
    assert_eq!(disk.take_counts()[WRITES], 0);
}

const MEMBERS: i64 = 1000;

fn restarted() -> (Trial, Arc<CountingDisk>) {
    let (mut trial, disk) = start(json!([timed()]), None);
    (0..MEMBERS).for_each(|id| give(&mut trial, 0, id, 0..1, 1));
    trial.restart(&trial.dimension().clone()).unwrap();
    disk.take_counts();
    (trial, disk)
}

/// Changes each of these members, from the last in key order, with the service's reading ahead in between.
fn change_reading_ahead(trial: &mut Trial, ids: Range<i64>, room: usize) {
    for id in ids.rev() {
        give(trial, 0, id, 1..2, 1);
        let state = &mut trial.intake.shard.state;
        state.read_ahead(room.saturating_sub(state.cached_bytes())).unwrap();
    }
}

#[test]
fn a_busy_shard_soon_has_no_need_of_the_disk_after_a_restart() {
    let (mut trial, disk) = restarted();
    change_reading_ahead(&mut trial, 0..MEMBERS, usize::MAX);
    change_reading_ahead(&mut trial, MEMBERS..2 * MEMBERS, usize::MAX);
    // Eight heads are read ahead for each look-up, and after the last not even a new member is looked for.
    assert_eq!(disk.take_counts()[READS], MEMBERS as usize / 8);
    assert_eq!(trial.table().unwrap().len(), 3 * MEMBERS as usize);
}

#[test]
fn reading_ahead_loads_little_for_a_quiet_shard_or_into_a_full_cache() {
    let [busy, quiet, full] = [(MEMBERS, usize::MAX), (5, usize::MAX), (100, 4000)].map(|(changes, room)| {
        let (mut trial, _) = restarted();
        change_reading_ahead(&mut trial, 0..changes, room);
        trial.intake.shard.state.cached_bytes()
    });
    assert!(quiet < busy / 10 && full < busy / 5, "{busy}, {quiet} and {full} bytes");
}

#[test]
fn a_member_that_is_evicted_behind_the_reading_ahead_is_still_found() {
    let (mut trial, _) = restarted();
    change_reading_ahead(&mut trial, MEMBERS - 10..MEMBERS, usize::MAX);
    trial.save().unwrap();
    trial.intake.shard.state.evict(0).unwrap();
    change_reading_ahead(&mut trial, 0..MEMBERS - 10, usize::MAX);
    assert_eq!(trial.table().unwrap().len(), 2 * MEMBERS as usize);
}
