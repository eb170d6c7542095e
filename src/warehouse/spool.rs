//! Rows that do not fit in memory, each with its surrogate key: kept in order of arrival, or sorted.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};
use std::ops::Range;

#[derive(Debug)]
pub struct Spool(BufWriter<File>);

#[derive(Debug)]
pub struct SpoolReader {
    file: BufReader<File>,
    /// That of the key which `next` gave last.
    pub row: Vec<u8>,
}

#[derive(Debug)]
pub struct Sorter {
    memory: usize,
    bytes: Vec<u8>,
    rows: Vec<(i64, Range<usize>)>,
    runs: Vec<SpoolReader>,
}

/// The rows of a `Sorter`, by key.
#[derive(Debug)]
pub struct Sorted {
    runs: Vec<SpoolReader>,
    heads: BinaryHeap<Reverse<(i64, usize)>>,
}

impl Spool {
    pub fn new() -> io::Result<Self> {
        Ok(Self(BufWriter::new(tempfile::tempfile()?)))
    }

    pub fn push(&mut self, key: i64, row: &[u8]) -> io::Result<()> {
        [&key.to_le_bytes(), &(row.len() as u64).to_le_bytes(), row].iter().try_for_each(|part| self.0.write_all(part))
    }

    /// Reads from the first row. Push nothing more after this.
    pub fn read(&mut self) -> io::Result<SpoolReader> {
        self.0.rewind()?;
        Ok(SpoolReader { file: BufReader::new(self.0.get_ref().try_clone()?), row: Vec::new() })
    }
}

impl SpoolReader {
    pub fn next(&mut self) -> io::Result<Option<i64>> {
        if self.file.fill_buf()?.is_empty() {
            return Ok(None);
        }
        let mut words = [[0; 8]; 2];
        self.file.read_exact(words.as_flattened_mut())?;
        self.row.resize(u64::from_le_bytes(words[1]) as usize, 0);
        self.file.read_exact(&mut self.row)?;
        Ok(Some(i64::from_le_bytes(words[0])))
    }
}

impl Sorter {
    pub fn new(memory: usize) -> Self {
        Self { memory, bytes: Vec::new(), rows: Vec::new(), runs: Vec::new() }
    }

    /// `write` appends the row.
    pub fn push(&mut self, key: i64, write: impl FnOnce(&mut Vec<u8>)) -> io::Result<()> {
        let start = self.bytes.len();
        write(&mut self.bytes);
        self.rows.push((key, start..self.bytes.len()));
        if self.bytes.len() + size_of_val(&self.rows[..]) < self.memory { Ok(()) } else { self.spill() }
    }

    pub fn finish(mut self) -> io::Result<Sorted> {
        self.spill()?;
        let mut heads = BinaryHeap::new();
        for (index, run) in self.runs.iter_mut().enumerate() {
            heads.extend(run.next()?.map(|key| Reverse((key, index))));
        }
        Ok(Sorted { runs: self.runs, heads })
    }

    fn spill(&mut self) -> io::Result<()> {
        let mut run = Spool::new()?;
        self.rows.sort_unstable_by_key(|(key, _)| *key);
        self.rows.drain(..).try_for_each(|(key, place)| run.push(key, &self.bytes[place]))?;
        self.bytes.clear();
        self.runs.push(run.read()?);
        Ok(())
    }
}

impl Sorted {
    pub fn peek(&self) -> Option<(i64, &[u8])> {
        self.heads.peek().map(|Reverse((key, run))| (*key, &self.runs[*run].row[..]))
    }

    pub fn advance(&mut self) -> io::Result<()> {
        if let Some(Reverse((_, run))) = self.heads.pop() {
            self.heads.extend(self.runs[run].next()?.map(|key| Reverse((key, run))));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sorts_far_more_than_its_memory() {
        let (mut sorter, mut keys) = (Sorter::new(2000), (-500..2500).collect::<Vec<i64>>());
        fastrand::Rng::with_seed(1).shuffle(&mut keys);
        keys.iter().for_each(|key| sorter.push(*key, |out| out.extend(key.to_string().bytes())).unwrap());
        assert!(sorter.runs.len() > 20);
        let mut sorted = sorter.finish().unwrap();
        for key in -500..2500 {
            assert_eq!(sorted.peek(), Some((key, key.to_string().as_bytes())));
            sorted.advance().unwrap();
        }
        assert_eq!(sorted.peek(), None);
    }
}
