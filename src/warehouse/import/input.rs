//! A table's rows, from a database or a file.

use std::collections::VecDeque;
use std::path::Path;

use bumpalo::Bump;
use indexmap::{IndexMap, IndexSet};
use serde_json::value::RawValue;

use super::ImportError;
use super::parquet::ParquetInput;
use crate::codec::export::is_formula;
use crate::codec::file::{CsvHeader, FileError, FileOptions, FileReader, Shape};
use crate::dimension::Raw;
use crate::warehouse::database::Rows;

/// Some writers leave null fields out, so the columns of JSON Lines are gathered from about this much of the file.
const SAMPLE_BYTES: usize = 8 << 20;

pub trait Input {
    fn names(&self) -> Vec<String>;

    /// One value for each name.
    fn next<'a>(&mut self, arena: &'a Bump) -> Result<Option<&'a [Raw<'a>]>, ImportError>;
}

struct DatabaseInput<'d>(Box<dyn Rows + 'd>);

struct CsvInput {
    reader: FileReader,
    header: CsvHeader,
    /// Whether an apostrophe before a formula is part of the text.
    exact: bool,
    has_unguarded: bool,
}

struct JsonInput {
    reader: FileReader,
    names: IndexSet<String>,
    sample: VecDeque<(u64, Vec<u8>)>,
}

pub fn read_rows<'d>(rows: Box<dyn Rows + 'd>) -> impl Input + 'd {
    DatabaseInput(rows)
}

/// CSV, JSON Lines or Parquet. `is_known` helps to find a CSV file's header.
pub fn open_file(
    path: &Path,
    options: &FileOptions,
    exact: bool,
    is_known: &dyn Fn(&str) -> bool,
) -> Result<Box<dyn Input>, FileError> {
    if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("parquet")) {
        return Ok(Box::new(ParquetInput::open(path)?));
    }
    let mut reader = FileReader::open(path, options, is_known)?;
    if let Shape::Csv(header) = reader.shape().clone() {
        return Ok(Box::new(CsvInput { reader, header, exact, has_unguarded: false }));
    }
    let (mut names, mut sample, mut sampled) = (IndexSet::new(), VecDeque::new(), 0);
    while sampled < SAMPLE_BYTES
        && let Some(row) = reader.next_row()?
    {
        names.extend(object(row.line, row.text)?.into_keys());
        sample.push_back((row.line, row.text.to_vec()));
        sampled += row.text.len();
    }
    Ok(Box::new(JsonInput { reader, names, sample }))
}

impl Input for DatabaseInput<'_> {
    fn names(&self) -> Vec<String> {
        self.0.columns().iter().map(|column| column.name.clone()).collect()
    }

    fn next<'a>(&mut self, arena: &'a Bump) -> Result<Option<&'a [Raw<'a>]>, ImportError> {
        Ok(self.0.next(arena)?)
    }
}

impl Input for CsvInput {
    fn names(&self) -> Vec<String> {
        self.header.names.clone()
    }

    fn next<'a>(&mut self, arena: &'a Bump) -> Result<Option<&'a [Raw<'a>]>, ImportError> {
        let Some(row) = self.reader.next_row()? else { return Ok(None) };
        let text = &*arena.alloc_str(&String::from_utf8_lossy(row.text));
        let split = self.header.dialect.split(text, arena);
        if split.has_stray_quote || split.cells.len() != self.header.names.len() {
            return Err(FileError::Line(row.line, "its cells do not match the header's".into()).into());
        }
        // `export` and PostgreSQL write the empty string as `""`. A writer that quotes everything writes null so too.
        let quotes_everything = self.header.text.starts_with('"');
        let is_quoted = |empty: &str| text[..empty.as_ptr().addr() - text.as_ptr().addr()].ends_with('"');
        let cell = |cell: &&'a str| match cell.strip_prefix('\'') {
            _ if cell.is_empty() && (quotes_everything || !is_quoted(cell)) => Raw::Null,
            Some(formula) if !self.exact && is_formula(formula.as_bytes()) => {
                if !std::mem::replace(&mut self.has_unguarded, true) {
                    tracing::warn!("dropping the apostrophe that `export` puts before a formula; --exact keeps it");
                }
                Raw::Text(formula)
            }
            _ => Raw::Text(cell),
        };
        Ok(Some(arena.alloc_slice_fill_iter(split.cells.iter().map(cell))))
    }
}

impl Input for JsonInput {
    fn names(&self) -> Vec<String> {
        self.names.iter().cloned().collect()
    }

    fn next<'a>(&mut self, arena: &'a Bump) -> Result<Option<&'a [Raw<'a>]>, ImportError> {
        let (line, text) = match self.sample.pop_front() {
            Some((line, text)) => (line, &*arena.alloc_slice_copy(&text)),
            None => match self.reader.next_row()? {
                Some(row) => (row.line, &*arena.alloc_slice_copy(row.text)),
                None => return Ok(None),
            },
        };
        let (row, unfit) = (arena.alloc_slice_fill_copy(self.names.len(), Raw::Null), |cause: &str| {
            FileError::Line(line, cause.into())
        });
        for (name, value) in object(line, text)? {
            let index = self.names.get_index_of(&name);
            let index = index.ok_or_else(|| unfit("it has a field that the first rows lack; write nulls out"))?;
            row[index] = match value.get() {
                "null" => Raw::Null,
                flag @ ("true" | "false") => Raw::Boolean(flag == "true"),
                nested if nested.starts_with(['{', '[']) => Raw::Nested(nested),
                quoted if quoted.starts_with('"') => {
                    let text = serde_json::from_str::<String>(quoted).map_err(|_| unfit("its text is not Unicode"))?;
                    Raw::Text(arena.alloc_str(&text))
                }
                number => Raw::Number(number),
            };
        }
        Ok(Some(row))
    }
}

fn object(line: u64, text: &[u8]) -> Result<IndexMap<String, &RawValue>, FileError> {
    serde_json::from_slice(text).map_err(|_| FileError::Line(line, "it is not a JSON object".into()))
}
