//! A snapshot, sorted by business key and merged with the stored members, which are in that order too.
//!
//! So the rows of one key are neighbours, the members that have no row fall out of the merge, and a member that has not
//! changed costs one step of a scan and no write.

use bumpalo::Bump;

use super::heads::Heads;
use super::{CHUNK_BYTES, LoadError, Loading, Sorted, Sorter, room_after};
use crate::codec::file::FileReader;
use crate::codec::{Decoded, Mapper};
use crate::dimension::{Change, Code};
use crate::pipeline::expiry::Expiry;
use crate::pipeline::file_rows::{SentRow, repeat_of};
use crate::pipeline::{Refusal, Tally, Workspace};
use crate::state::bytes::Reader;
use crate::state::{Key, MAX_KEY_BYTES, StateError, StoredPast};

/// A sort key is the partition, then the business key.
const PARTITION_BYTES: usize = 2;

struct Merge {
    expiry: Expiry,
    rows: Sorted,
    heads: Heads,
    partition: i32,
    /// The last row that was the first of its key.
    first: FirstRow,
    /// The key of the last row that could not be decoded. Its member is not missing.
    rejected_key: Vec<u8>,
    merged: u64,
    /// Whether any row has had a key, and passed the filter.
    has_rows: bool,
    /// The members that were the source's, and current, before the snapshot.
    held: u64,
    expired: u64,
}

#[derive(Default)]
struct FirstRow {
    key: Vec<u8>,
    line: u64,
    text: Vec<u8>,
}

impl<'l> Loading<'l> {
    /// Returns how many members it expired.
    pub(super) fn take_snapshot(
        &mut self,
        reader: &mut FileReader,
        progress: &dyn Fn(u64, u64),
    ) -> Result<u64, LoadError> {
        let mut merge = Merge {
            expiry: Expiry::new(&self.binding.dimension, self.source, self.label, self.load.now),
            rows: self.sort(reader)?,
            heads: Heads::default(),
            partition: 0,
            first: FirstRow::default(),
            rejected_key: Vec::new(),
            merged: 0,
            has_rows: false,
            held: 0,
            expired: 0,
        };
        let mut arena = Bump::new();
        for partition in 0..self.shards.len() {
            (merge.partition, merge.heads) = (partition as i32, Heads::of(&self.shards[partition].state)?);
            while self.merge_chunk(&mut merge, &mut Workspace::new(&arena, self.load.now))? {
                arena.reset();
                self.tidy()?;
                progress(merge.merged, self.rows);
            }
        }
        let Merge { has_rows, held, expired, .. } = merge;
        let cause = match () {
            _ if self.load.allow_mass_expiry => return Ok(expired),
            _ if self.rows == 0 => "the snapshot is empty".to_owned(),
            _ if !has_rows => format!("the snapshot is as good as empty: {}", self.rejects.first_cause()),
            _ if expired > held / 2 => format!("the snapshot would expire {expired} of {held} members"),
            _ => return Ok(expired),
        };
        Err(LoadError::Refused(format!("{cause}. If it is the whole table, give --allow-mass-expiry")))
    }

    /// Rows whose key cannot be read are dealt with here.
    fn sort(&mut self, reader: &mut FileReader) -> Result<Sorted, LoadError> {
        let (rules, manifest) = (&self.binding.dimension.rules, &self.binding.manifest);
        let (mut sorter, mut arena) = (Sorter::new(self.load.scratch, self.load.memory / 8), Bump::new());
        let mut sort_key = Vec::new();
        while let Some(row) = reader.next_row()? {
            arena.reset();
            self.rows += 1;
            let mapper = Mapper { rules, source: self.source, arena: &arena };
            let row = SentRow { line: row.line, repeats: None, text: row.text };
            let key = self.decoder.key(row.text, &mapper).map(|row| rules.member_key(row, &arena));
            if let Some(key) = key.filter(|key| key.len() <= MAX_KEY_BYTES) {
                sort_key.clear();
                sort_key.extend_from_slice(&(manifest.partition_of(key) as u16).to_be_bytes());
                sort_key.extend_from_slice(key);
                sorter.push(&sort_key, |out| row.write(out)).map_err(StateError::from)?;
                self.rejects.end_streak();
                continue;
            }
            let fault = match self.decoder.decode(row.text, &mapper, self.label.time, self.load.now) {
                Ok(Decoded::Change(change)) => self.binding.head_key(&change, &arena).err(),
                Ok(other) => {
                    self.pass_over(&other, row.line)?;
                    continue;
                }
                Err(fault) => Some(fault),
            };
            let fault = fault.unwrap_or_else(|| Code::NullKey.because("its business key cannot be read"));
            self.settle(0, row, Err(fault.into()))?;
        }
        Ok(sorter.finish().map_err(StateError::from)?)
    }

    /// Returns whether the partition may have more to merge.
    fn merge_chunk<'a>(&mut self, merge: &mut Merge, work: &mut Workspace<'a>) -> Result<bool, LoadError>
    where
        'l: 'a,
    {
        let (arena, partition, mut room) = (work.arena, (merge.partition as u16).to_be_bytes(), CHUNK_BYTES);
        while room > 0 {
            let row = merge.rows.current().filter(|(key, _)| key[..PARTITION_BYTES] == partition);
            let row = row.map(|(key, row)| (&key[PARTITION_BYTES..], row));
            match (row, merge.heads.current()) {
                (row, Some((key, head))) if row.is_none_or(|(row_key, _)| key < row_key) => {
                    room = room_after(room, head);
                    let (key, head) = (Key::Head(key).encode(arena), arena.alloc_slice_copy(head));
                    merge.heads.advance(&self.shards[merge.partition as usize].state)?;
                    self.take_missing(merge, key, head, work)?;
                }
                (Some((key, row)), _) => {
                    room = room_after(room, row);
                    let key = Key::Head(key).encode(arena);
                    let row = SentRow::read(&mut Reader(arena.alloc_slice_copy(row))).ok_or(StateError::Damaged)?;
                    merge.rows.advance().map_err(StateError::from)?;
                    merge.merged += 1;
                    self.take_present(merge, key, row, work)?;
                }
                (None, _) => return Ok(false),
            }
        }
        Ok(true)
    }

    #[inline]
    fn take_present<'a>(
        &mut self,
        merge: &mut Merge,
        head_key: &'a [u8],
        row: SentRow<'a>,
        work: &mut Workspace<'a>,
    ) -> Result<(), LoadError>
    where
        'l: 'a,
    {
        let (binding, arena) = (self.binding, work.arena);
        let mapper = Mapper { rules: &binding.dimension.rules, source: self.source, arena };
        let change = match self.decoder.decode(row.text, &mapper, self.label.time, work.now) {
            Ok(Decoded::Change(change)) => change,
            Ok(other) => return self.pass_over(&other, row.line),
            Err(fault) => {
                merge.has_rows = true;
                head_key.clone_into(&mut merge.rejected_key);
                return self.settle(merge.partition, row, Err(fault.into()));
            }
        };
        if merge.first.key == head_key {
            return self.take_repeat(merge, row, &change, &mapper);
        }
        merge.has_rows = true;
        merge.first.line = row.line;
        head_key.clone_into(&mut merge.first.key);
        row.text.clone_into(&mut merge.first.text);

        let shard = &mut self.shards[merge.partition as usize];
        let head = merge.heads.current().filter(|(key, _)| *key == &head_key[1..]);
        let head: &[u8] = head.map_or(&[], |(_, head)| arena.alloc_slice_copy(head));
        if !head.is_empty() {
            merge.heads.advance(&shard.state)?;
            let member = StoredPast::member(&shard.state, &head_key[1..], head, arena)?;
            merge.held += u64::from(merge.expiry.holds(&member));
            if shard.leaves_alone(binding, &change, member, work) {
                self.out.tally.unchanged += 1;
                return self.settle(merge.partition, row, Ok(None));
            }
        }
        let handle = shard.state.adopt(head_key, head);
        let taken = merge.expiry.apply_row(shard, binding, &change, (head_key, handle), work, &mut self.out);
        self.settle(merge.partition, row, taken.map(|taken| taken.report))
    }

    /// A row that says what the first of its key said does no harm.
    #[cold]
    fn take_repeat<'a>(
        &mut self,
        merge: &Merge,
        row: SentRow<'a>,
        change: &Change<'a>,
        mapper: &Mapper<'a>,
    ) -> Result<(), LoadError> {
        let first = mapper.arena.alloc_slice_copy(&merge.first.text);
        match self.decoder.decode(first, mapper, self.label.time, self.load.now) {
            Ok(Decoded::Change(first)) if (first.action, first.row) == (change.action, change.row) => {
                self.out.tally.replayed += 1;
                Ok(())
            }
            _ => {
                let row = SentRow { repeats: Some(merge.first.line), ..row };
                self.settle(merge.partition, row, Err(repeat_of(merge.first.line).into()))
            }
        }
    }

    fn take_missing<'a>(
        &mut self,
        merge: &mut Merge,
        head_key: &'a [u8],
        head: &'a [u8],
        work: &mut Workspace<'a>,
    ) -> Result<(), LoadError>
    where
        'l: 'a,
    {
        let (binding, shard) = (self.binding, &mut self.shards[merge.partition as usize]);
        let member = StoredPast::member(&shard.state, &head_key[1..], head, work.arena)?;
        let (was_held, delete) = (merge.expiry.holds(&member), merge.expiry.delete(&binding.dimension.rules, &member));
        drop(member);
        merge.held += u64::from(was_held);
        let Some(delete) = delete.filter(|_| merge.rejected_key != head_key) else { return Ok(()) };
        let (handle, rows) = (shard.state.adopt(head_key, head), self.out.tally.clone());
        shard.apply(binding, &delete, head_key, handle, work, &mut self.out).map_err(|refusal| match refusal {
            Refusal::Fault(fault) => LoadError::Refused(format!("a member cannot be expired: {fault}")),
            Refusal::State(error) => error.into(),
        })?;
        self.out.tally = Tally { events: self.out.tally.events, ..rows };
        merge.expired += u64::from(was_held && !shard.state.fetched(handle, &head_key[1..], work.arena)?.is_live());
        Ok(())
    }
}
