//! Sorts values by key in bounded memory. Values with equal keys keep their order.
//!
//! What does not fit goes to one temporary file as sorted runs, which are merged as they are read back.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::panic::resume_unwind;
use std::path::{Path, PathBuf};
use std::thread::JoinHandle;

use crate::state::bytes::{KeyStart, key_start};

/// A larger run sorts more slowly than two of this size merge.
const MOST_RUN_BYTES: usize = 16 << 20;
/// A record is the lengths of its key and its value, then both.
const LENGTHS_BYTES: usize = 8;

#[derive(Debug)]
pub struct Sorter {
    folder: PathBuf,
    memory: usize,
    unsorted: Unsorted,
    /// Sorts and writes the last run while the next one fills, then gives back the file and the run's room.
    spilling: Option<JoinHandle<io::Result<(File, Unsorted)>>>,
    runs: Vec<Range<u64>>,
}

#[derive(Debug, Default)]
struct Unsorted {
    records: Vec<u8>,
    /// The start of each record's key, which settles most comparisons, and where the record is.
    order: Vec<(KeyStart, usize)>,
}

#[derive(Debug)]
pub struct Sorted {
    spilled: Option<File>,
    read_bytes: u64,
    /// The runs that have records left.
    runs: BinaryHeap<Box<Run>>,
}

#[derive(Debug)]
struct Run {
    number: usize,
    buffer: Vec<u8>,
    /// Where in the buffer the current record is.
    at: usize,
    key_start: KeyStart,
    /// What is left in the file.
    unread: Range<u64>,
}

impl Sorter {
    pub fn new(folder: &Path, memory: usize) -> Self {
        Self { folder: folder.into(), memory, unsorted: Unsorted::default(), spilling: None, runs: Vec::new() }
    }

    /// `write_value` appends the value.
    #[inline]
    pub fn push(&mut self, key: &[u8], write_value: impl FnOnce(&mut Vec<u8>)) -> io::Result<()> {
        let Unsorted { records, order } = &mut self.unsorted;
        let at = records.len();
        records.extend_from_slice(&u64::from(key.len() as u32).to_le_bytes());
        records.extend_from_slice(key);
        write_value(records);
        let value_length = (records.len() - at - LENGTHS_BYTES - key.len()) as u32;
        records[at + 4..at + LENGTHS_BYTES].copy_from_slice(&value_length.to_le_bytes());
        order.push((key_start(key), at));
        let bytes = records.len() + size_of_val(&order[..]);
        if bytes > MOST_RUN_BYTES.min(self.memory / 2) { self.spill() } else { Ok(()) }
    }

    pub fn finish(mut self) -> io::Result<Sorted> {
        let mut last = Vec::with_capacity(self.unsorted.records.len());
        self.unsorted.drain_into(&mut last)?;
        let read_bytes = (self.memory / 2 / self.runs.len().max(1)).clamp(4 << 10, 64 << 10) as u64;
        let mut sorted =
            Sorted { spilled: self.await_spill()?.map(|(file, _)| file), read_bytes, runs: BinaryHeap::new() };
        let runs = self.runs.into_iter().map(|unread| (Vec::new(), unread)).chain([(last, 0..0)]);
        for (number, (buffer, unread)) in runs.enumerate() {
            let mut run = Run { number, buffer, at: 0, key_start: KeyStart::default(), unread };
            if run.fill(sorted.spilled.as_ref(), read_bytes)? {
                sorted.runs.push(Box::new(run));
            }
        }
        Ok(sorted)
    }

    #[cold]
    fn spill(&mut self) -> io::Result<()> {
        let (file, room) = match self.await_spill()? {
            Some(spilled) => spilled,
            None => (tempfile::tempfile_in(&self.folder)?, Unsorted::default()),
        };
        let (mut full, start) =
            (std::mem::replace(&mut self.unsorted, room), self.runs.last().map_or(0, |run| run.end));
        self.runs.push(start..start + full.records.len() as u64);
        self.spilling = Some(std::thread::Builder::new().spawn(move || {
            full.drain_into(&mut BufWriter::with_capacity(128 << 10, &file))?;
            Ok((file, full))
        })?);
        Ok(())
    }

    fn await_spill(&mut self) -> io::Result<Option<(File, Unsorted)>> {
        self.spilling.take().map(|thread| thread.join().unwrap_or_else(|panic| resume_unwind(panic))).transpose()
    }
}

impl Unsorted {
    fn drain_into(&mut self, out: &mut impl Write) -> io::Result<()> {
        let key = |at: usize| split(&self.records[at..]).map(|(key, _)| key);
        self.order.sort_unstable_by(|a, b| a.0.cmp(&b.0).then_with(|| (key(a.1), a.1).cmp(&(key(b.1), b.1))));
        for (_, at) in self.order.drain(..) {
            out.write_all(&self.records[at..][..length(&self.records[at..])])?;
        }
        self.records.clear();
        out.flush()
    }
}

impl Sorted {
    /// The first key and value that have not been passed.
    #[inline]
    pub fn current(&self) -> Option<(&[u8], &[u8])> {
        self.runs.peek()?.current()
    }

    #[inline]
    pub fn advance(&mut self) -> io::Result<()> {
        let Some(mut run) = self.runs.peek_mut() else { return Ok(()) };
        run.at += length(&run.buffer[run.at..]);
        if !run.fill(self.spilled.as_ref(), self.read_bytes)? {
            PeekMut::pop(run);
        }
        Ok(())
    }
}

impl Run {
    #[inline]
    fn current(&self) -> Option<(&[u8], &[u8])> {
        split(&self.buffer[self.at..])
    }

    /// Reads until the current record is whole. Returns whether there is one.
    #[inline]
    fn fill(&mut self, spilled: Option<&File>, read_bytes: u64) -> io::Result<bool> {
        loop {
            if let Some((key, _)) = self.current() {
                self.key_start = key_start(key);
                return Ok(true);
            }
            let Some(mut file) = spilled.filter(|_| !self.unread.is_empty()) else { return Ok(false) };
            self.buffer.drain(..std::mem::take(&mut self.at));
            let (kept, count) = (self.buffer.len(), read_bytes.min(self.unread.end - self.unread.start));
            self.buffer.resize(kept + count as usize, 0);
            file.seek(SeekFrom::Start(self.unread.start))?;
            file.read_exact(&mut self.buffer[kept..])?;
            self.unread.start += count;
        }
    }
}

/// Reversed, so that the heap has the least on top.
impl Ord for Run {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        fn rank(run: &Run) -> (Option<&[u8]>, usize) {
            (run.current().map(|(key, _)| key), run.number)
        }
        other.key_start.cmp(&self.key_start).then_with(|| rank(other).cmp(&rank(self)))
    }
}

impl PartialOrd for Run {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Run {
    fn eq(&self, other: &Self) -> bool {
        self.number == other.number
    }
}

impl Eq for Run {}

/// The key and value of the record that `bytes` start with, if all of it is there.
#[inline]
fn split(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (lengths, rest) = bytes.split_first_chunk::<LENGTHS_BYTES>()?;
    let lengths = u64::from_le_bytes(*lengths);
    let (key, rest) = rest.split_at_checked(lengths as u32 as usize)?;
    Some((key, rest.get(..(lengths >> 32) as usize)?))
}

#[inline]
fn length(record: &[u8]) -> usize {
    split(record).map_or(0, |(key, value)| LENGTHS_BYTES + key.len() + value.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_a_stable_sort_whether_or_not_it_spills() {
        let mut random = fastrand::Rng::with_seed(7);
        let record = |number: u32| {
            let key: Vec<u8> = (0..[0, 1, 2, 17, 18][random.usize(..5)]).map(|_| random.u8(..10) / 9).collect();
            (key, number.to_le_bytes().repeat(if number.is_multiple_of(500) { 3000 } else { 1 }))
        };
        let records: Vec<_> = (0..3000).map(record).collect();
        let mut expected = records.clone();
        expected.sort_by(|a, b| a.0.cmp(&b.0));
        for memory in [1000, 20_000, 1 << 30] {
            let mut sorter = Sorter::new(&std::env::temp_dir(), memory);
            records.iter().for_each(|(key, value)| sorter.push(key, |out| out.extend(value)).unwrap());
            let (mut sorted, mut read) = (sorter.finish().unwrap(), Vec::new());
            while let Some((key, value)) = sorted.current() {
                read.push((key.to_vec(), value.to_vec()));
                sorted.advance().unwrap();
            }
            assert!(read == expected, "with {memory} bytes of memory");
        }
    }
}
