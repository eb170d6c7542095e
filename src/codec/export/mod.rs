//! Writes a dimension's table as a file, one version at a time, in bounded memory.

mod csv;
mod parquet;

use std::io::{self, Write};

use self::csv::CsvWriter;
pub use self::csv::is_formula;
use self::parquet::ParquetWriter;
use super::json::JsonWriter;
use crate::dimension::{Table, Version};

/// Text is handed on in pieces of about this size.
const BUFFER_BYTES: usize = 64 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExportFormat {
    JsonLines,
    /// Unless it is `exact`, text that a spreadsheet would run as a formula gets an apostrophe in front.
    Csv {
        exact: bool,
    },
    Parquet,
}

pub struct Exporter<'t, W: Write + Send> {
    table: &'t Table,
    writer: Writer<W>,
    buffer: Vec<u8>,
}

enum Writer<W: Write + Send> {
    JsonLines(JsonWriter, W),
    Csv(CsvWriter, W),
    Parquet(Box<ParquetWriter<W>>),
}

impl<'t, W: Write + Send> Exporter<'t, W> {
    pub fn new(table: &'t Table, format: ExportFormat, out: W) -> io::Result<Self> {
        let mut buffer = Vec::new();
        let writer = match format {
            ExportFormat::JsonLines => Writer::JsonLines(JsonWriter::new(table), out),
            ExportFormat::Csv { exact } => Writer::Csv(CsvWriter::start(table, exact, &mut buffer), out),
            ExportFormat::Parquet => Writer::Parquet(Box::new(ParquetWriter::new(table, out)?)),
        };
        Ok(Self { table, writer, buffer })
    }

    pub fn write(&mut self, version: &Version<'_>) -> io::Result<()> {
        let out = match &mut self.writer {
            Writer::JsonLines(json, out) => {
                json.write_row(self.table, version, &mut self.buffer);
                self.buffer.push(b'\n');
                out
            }
            Writer::Csv(csv, out) => {
                csv.write_row(self.table.fields.iter().map(|field| field.value(version)), &mut self.buffer);
                out
            }
            Writer::Parquet(parquet) => return Ok(parquet.write(self.table, version)?),
        };
        if self.buffer.len() >= BUFFER_BYTES {
            out.write_all(&self.buffer)?;
            self.buffer.clear();
        }
        Ok(())
    }

    /// Returns how many cells were guarded against being run as formulas.
    pub fn finish(self) -> io::Result<u64> {
        let (mut out, guarded) = match self.writer {
            Writer::JsonLines(_, out) => (out, 0),
            Writer::Csv(csv, out) => (out, csv.guarded),
            Writer::Parquet(parquet) => (parquet.finish()?, 0),
        };
        out.write_all(&self.buffer)?;
        out.flush()?;
        Ok(guarded)
    }
}
