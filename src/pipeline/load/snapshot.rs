//! A snapshot, sorted by business key and merged with the stored members, which are in that order too.
//!
//! So the rows of one key are neighbours, the members that have no row fall out of the merge, and a member that has not
//! changed costs one step of a scan and no write.

use bumpalo::Bump;

use super::pairs::{Batch, Finding, Merger, Pair, write_sort_key};
use super::sieve::Sieve;
use super::{LoadError, Loading, Sorted, Sorter};
use crate::codec::file::FileReader;
use crate::codec::{Decoded, Mapper};
use crate::dimension::{Change, Code};
use crate::pipeline::expiry::Expiry;
use crate::pipeline::file_rows::{SentRow, repeat_of};
use crate::pipeline::{Refusal, Workspace};
use crate::state::{Key, MAX_KEY_BYTES, StateError, StoredPast};

/// How many pairs share an arena, and go by between two looks at the memory in use.
const CHUNK_PAIRS: usize = 256;

struct Merge {
    expiry: Expiry,
    partition: usize,
    /// Of the key that the merge is at: whether a row counts as present, and the first that could be decoded.
    is_present: bool,
    first_line: Option<u64>,
    first_text: Vec<u8>,
    merged: u64,
    /// Whether any row has had a key, and passed the filter.
    has_rows: bool,
    /// The members that were the source's, and current, before the snapshot.
    held: u64,
    expired: u64,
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
            partition: 0,
            is_present: false,
            first_line: None,
            first_text: Vec::new(),
            merged: 0,
            has_rows: false,
            held: 0,
            expired: 0,
        };
        let mut rows = self.sort(reader)?;
        for partition in 0..self.shards.len() {
            merge.partition = partition;
            self.merge_partition(&mut merge, &mut rows, progress)?;
        }
        let Merge { has_rows, held, expired, .. } = merge;
        let cause = if self.load.allow_mass_expiry || (has_rows && expired <= held / 2) {
            return Ok(expired);
        } else if has_rows {
            format!("the snapshot would expire {expired} of {held} members")
        } else if self.rows > 0 {
            format!("the snapshot is as good as empty: {}", self.rejects.first_cause())
        } else {
            "the snapshot is empty".to_owned()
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
                write_sort_key(manifest.partition_of(key), key, &mut sort_key);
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

    fn merge_partition(
        &mut self,
        merge: &mut Merge,
        rows: &mut Sorted,
        progress: &dyn Fn(u64, u64),
    ) -> Result<(), LoadError> {
        let (mut batch, mut next, mut arena) = (Batch::default(), Batch::default(), Bump::new());
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let mut merger = Merger::new(rows, merge.partition as i32, &self.shards[merge.partition].state)?;
        merger.fill(&mut batch, &self.shards[merge.partition].state)?;
        while !batch.pairs.is_empty() {
            let (shard, now) = (&self.shards[merge.partition], self.load.now);
            let sieve = Sieve { shard, source: self.source, label: self.label, expiry: merge.expiry, now, cores };
            sieve.sift(&mut batch, || merger.fill(&mut next, &shard.state))?;
            for pairs in batch.pairs.chunks(CHUNK_PAIRS) {
                arena.reset();
                let mut work = Workspace::new(&arena, now);
                pairs.iter().try_for_each(|pair| self.take_pair(merge, pair, &batch.bytes, &mut work))?;
                self.tidy()?;
            }
            progress(merge.merged, self.rows);
            std::mem::swap(&mut batch, &mut next);
        }
        Ok(())
    }

    #[inline]
    fn take_pair<'a>(
        &mut self,
        merge: &mut Merge,
        pair: &Pair,
        bytes: &'a [u8],
        work: &mut Workspace<'a>,
    ) -> Result<(), LoadError>
    where
        'l: 'a,
    {
        let row = pair.row(bytes);
        merge.merged += u64::from(row.is_some());
        if let (Finding::Unchanged { is_held }, Some(row)) = (pair.finding, row) {
            (merge.has_rows, merge.held) = (true, merge.held + u64::from(is_held));
            self.out.tally.unchanged += 1;
            return self.settle(merge.partition as i32, row, Ok(None));
        }
        let (key, head) = (Key::Head(pair.key(bytes)).encode(work.arena), pair.head(bytes));
        if pair.starts_key {
            (merge.is_present, merge.first_line) = (false, None);
            let state = &self.shards[merge.partition].state;
            let is_held =
                !head.is_empty() && merge.expiry.holds(&StoredPast::member(state, &key[1..], head, work.arena)?);
            merge.held += u64::from(is_held);
        }
        row.map_or(Ok(()), |row| self.take_row(merge, row, (key, head), work))?;
        merge.has_rows |= merge.is_present;
        if pair.ends_key && !merge.is_present { self.take_missing(merge, (key, head), work) } else { Ok(()) }
    }

    #[inline]
    fn take_row<'a>(
        &mut self,
        merge: &mut Merge,
        row: SentRow<'a>,
        (key, head): (&'a [u8], &[u8]),
        work: &mut Workspace<'a>,
    ) -> Result<(), LoadError>
    where
        'l: 'a,
    {
        let binding = self.binding;
        let mapper = Mapper { rules: &binding.dimension.rules, source: self.source, arena: work.arena };
        let taken = match (self.decoder.decode(row.text, &mapper, self.label.time, work.now), merge.first_line) {
            (Ok(Decoded::Change(change)), None) => {
                merge.first_line = Some(row.line);
                row.text.clone_into(&mut merge.first_text);
                let shard = &mut self.shards[merge.partition];
                let handle = shard.state.adopt(key, head);
                merge.expiry.apply_row(shard, binding, &change, (key, handle), work, &mut self.out)
            }
            (Ok(Decoded::Change(change)), Some(line)) => return self.take_repeat(merge, line, row, &change, &mapper),
            (Ok(other), _) => return self.pass_over(&other, row.line),
            (Err(fault), _) => Err(fault.into()),
        };
        merge.is_present = true;
        self.settle(merge.partition as i32, row, taken.map(|taken| taken.report))
    }

    /// A row that says what the first of its key said does no harm.
    #[cold]
    fn take_repeat<'a>(
        &mut self,
        merge: &Merge,
        first_line: u64,
        row: SentRow<'a>,
        change: &Change<'a>,
        mapper: &Mapper<'a>,
    ) -> Result<(), LoadError> {
        let first = mapper.arena.alloc_slice_copy(&merge.first_text);
        match self.decoder.decode(first, mapper, self.label.time, self.load.now) {
            Ok(Decoded::Change(first)) if (first.action, first.row) == (change.action, change.row) => {
                self.out.tally.replayed += 1;
                Ok(())
            }
            _ => {
                let row = SentRow { repeats: Some(first_line), ..row };
                self.settle(merge.partition as i32, row, Err(repeat_of(first_line).into()))
            }
        }
    }

    fn take_missing<'a>(
        &mut self,
        merge: &mut Merge,
        (key, head): (&'a [u8], &'a [u8]),
        work: &mut Workspace<'a>,
    ) -> Result<(), LoadError>
    where
        'l: 'a,
    {
        let (binding, shard) = (self.binding, &mut self.shards[merge.partition]);
        let member = StoredPast::member(&shard.state, &key[1..], head, work.arena)?;
        let (was_held, delete) = (merge.expiry.holds(&member), merge.expiry.delete(&binding.dimension.rules, &member));
        drop(member);
        let Some(delete) = delete else { return Ok(()) };
        let handle = shard.state.adopt(key, head);
        self.out.uncounted(|out| shard.apply(binding, &delete, key, handle, work, out)).map_err(
            |refusal| match refusal {
                Refusal::Fault(fault) => LoadError::Refused(format!("a member cannot be expired: {fault}")),
                Refusal::State(error) => error.into(),
            },
        )?;

        merge.expired += u64::from(was_held && !shard.state.fetched(handle, &key[1..], work.arena)?.is_live());
        Ok(())
    }
}
