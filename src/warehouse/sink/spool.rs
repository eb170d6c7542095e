//! Rows that do not fit in memory, each with its surrogate key, in order of arrival.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};

#[derive(Debug)]
pub struct Spool(BufWriter<File>);

#[derive(Debug)]
pub struct SpoolReader {
    file: BufReader<File>,
    /// That of the key which `next` gave last.
    pub row: Vec<u8>,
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
