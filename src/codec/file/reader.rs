//! Cuts a file into rows, in bounded memory.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use memchr::{memchr2, memchr2_iter};
use serde::{Deserialize, Serialize};

use super::CsvHeader;
use super::dialect::RowEnd;
use crate::codec::MAX_RECORD_BYTES;

const READ_BYTES: u64 = 256 << 10;
/// Files that were joined end to end have one at the start of each part.
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
const NOT_UTF_8: &str = "the text is not UTF-8; name its encoding, as in `--encoding windows-1252`";

#[derive(Clone, Copy, Debug, Default)]
pub struct FileOptions {
    /// For a file with no byte order mark. UTF-8 if unset.
    pub encoding: Option<&'static Encoding>,
    /// Found out if unset.
    pub separator: Option<u8>,
    pub no_header: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Shape {
    JsonLines,
    Csv(CsvHeader),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FileRow<'r> {
    /// Where it starts, from 1.
    pub line: u64,
    /// As it was written, without its line break. In CSV it is valid UTF-8.
    pub text: &'r [u8],
}

/// A fault of the file as a whole. It does not name the file.
#[derive(Debug, thiserror::Error)]
pub enum FileError {
    #[error("it cannot be read: {0}")]
    Unreadable(io::Error),
    #[error("line {0}: {1}")]
    Line(u64, String),
    #[error("{0}")]
    Unfit(String),
}

pub struct FileReader {
    shape: Shape,
    input: Box<dyn Read>,
    buffer: Vec<u8>,
    /// Where in the buffer the next row starts, and on which line.
    start: usize,
    line: u64,
    has_ended: bool,
}

impl FileReader {
    /// `-` is standard input. `is_known` says whether a name is expected in a header, which helps to find it.
    pub fn open(path: &Path, options: &FileOptions, is_known: &dyn Fn(&str) -> bool) -> Result<Self, FileError> {
        Self::new(path, Self::input(path)?, options, is_known)
    }

    /// The bytes of a file or, for `-`, of standard input.
    pub fn input(path: &Path) -> Result<Box<dyn Read>, FileError> {
        match path == Path::new("-") {
            true => Ok(Box::new(io::stdin())),
            false => Ok(Box::new(File::open(path).map_err(FileError::Unreadable)?)),
        }
    }

    /// `path` only says what the format is. Where its extension does not, the first character does.
    pub fn new(
        path: &Path,
        input: impl Read + 'static,
        options: &FileOptions,
        is_known: &dyn Fn(&str) -> bool,
    ) -> Result<Self, FileError> {
        let input = DecodeReaderBytesBuilder::new()
            .encoding(options.encoding.filter(|encoding| *encoding != UTF_8))
            .bom_override(true)
            .utf8_passthru(true)
            .strip_bom(true)
            .build(input);
        let (shape, input) = (Shape::JsonLines, Box::new(input));
        let mut reader = Self { shape, input, buffer: Vec::new(), start: 0, line: 1, has_ended: false };
        while reader.buffer.trim_ascii().is_empty() && !reader.has_ended {
            reader.read_more()?;
        }
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        let is_named_json = ["jsonl", "ndjson", "json"].iter().any(|json| extension == *json);
        let unfit = |cause: &str| Err(FileError::Unfit(cause.into()));
        match reader.buffer.trim_ascii_start() {
            [b'P', b'K', 3, 4, ..] | [0x1f, 0x8b, ..] | [b'P', b'A', b'R', b'1', 0x15, ..] => {
                return unfit("it is a workbook, an archive or Parquet; save or unpack it as CSV or JSON Lines");
            }
            [0, ..] | [_, 0, ..] => return Err(FileError::Line(1, NOT_UTF_8.replace("windows-1252", "utf-16le"))),
            [b'[', ..] if is_named_json => return unfit("it is a JSON array; `jq -c '.[]'` makes JSON Lines of it"),
            [b'{', b'\n' | b'\r', ..] => return unfit("its objects span lines; `jq -c .` makes JSON Lines of it"),
            [] | [b'{', ..] => {}
            _ if is_named_json => {}
            _ => reader.read_header(options, is_known)?,
        }
        Ok(reader)
    }

    pub fn shape(&self) -> &Shape {
        &self.shape
    }

    /// Passes over rows that are blank or repeat the header.
    #[inline]
    pub fn next_row(&mut self) -> Result<Option<FileRow<'_>>, FileError> {
        while let Some((line, mut row)) = self.cut_row()? {
            if self.buffer[row.clone()].starts_with(BYTE_ORDER_MARK) {
                row.start += BYTE_ORDER_MARK.len();
            }
            let text = &self.buffer[row.clone()];
            let holds_data = match &self.shape {
                Shape::JsonLines => !text.trim_ascii().is_empty(),
                Shape::Csv(_) if !text.is_ascii() && simdutf8::basic::from_utf8(text).is_err() => {
                    return Err(FileError::Line(line, NOT_UTF_8.into()));
                }
                Shape::Csv(header) => !header.dialect.is_blank(text) && text != header.text.as_bytes(),
            };
            // DOS programs end a file with Ctrl-Z.
            if holds_data && text != b"\x1a" {
                return Ok(Some(FileRow { line, text: &self.buffer[row] }));
            }
        }
        Ok(None)
    }

    fn read_header(&mut self, options: &FileOptions, is_known: &dyn Fn(&str) -> bool) -> Result<(), FileError> {
        while !self.has_ended && memchr2(b'\n', b'\r', &self.buffer).is_none() {
            self.read_more()?;
        }
        let valid = self.buffer.utf8_chunks().next().map_or("", |chunk| chunk.valid());
        // The buffer may end within a character.
        if valid.len() + if self.has_ended { 0 } else { 3 } < self.buffer.len() {
            return Err(FileError::Line(1 + line_breaks(valid.as_bytes()), NOT_UTF_8.into()));
        }
        let (header, start) = CsvHeader::find(valid, options, is_known)
            .ok_or_else(|| FileError::Unfit("it has no header, or a quote in its header is not closed".into()))?;
        (self.shape, self.start, self.line) = (Shape::Csv(header), start, 1 + line_breaks(&self.buffer[..start]));
        Ok(())
    }

    /// The next row's line, and its place in the buffer.
    #[inline]
    fn cut_row(&mut self) -> Result<Option<(u64, std::ops::Range<usize>)>, FileError> {
        loop {
            let unread = &self.buffer[self.start..];
            let end = match &self.shape {
                _ if unread.is_empty() && self.has_ended => return Ok(None),
                Shape::JsonLines => RowEnd::At(memchr2(b'\n', b'\r', unread).unwrap_or(unread.len())),
                Shape::Csv(header) => header.dialect.row_end(unread),
            };
            match end {
                // A line break may have two bytes.
                RowEnd::At(length) if self.has_ended || length + 2 <= unread.len() => {
                    let line_break = if unread[length..].starts_with(b"\r\n") { 2 } else { 1 };
                    let row = (self.line, self.start..self.start + length);
                    self.line += 1 + line_breaks(&unread[..length]);
                    self.start += unread.len().min(length + line_break);
                    return Ok(Some(row));
                }
                RowEnd::At(_) | RowEnd::Open if !self.has_ended => self.read_more()?,
                _ => {
                    let cause = "a quote is not closed where its cell ends, so the rows after it cannot be told apart";
                    return Err(FileError::Line(self.line, cause.into()));
                }
            }
        }
    }

    #[cold]
    fn read_more(&mut self) -> Result<(), FileError> {
        self.buffer.drain(..std::mem::take(&mut self.start));
        if self.buffer.len() > MAX_RECORD_BYTES {
            let cause = format!("the row has more than {MAX_RECORD_BYTES} bytes, or a quote in it is not closed");
            return Err(FileError::Line(self.line, cause));
        }
        let read = self.input.by_ref().take(READ_BYTES).read_to_end(&mut self.buffer).map_err(FileError::Unreadable)?;
        self.has_ended = (read as u64) < READ_BYTES;
        Ok(())
    }
}

#[inline]
fn line_breaks(text: &[u8]) -> u64 {
    memchr2_iter(b'\n', b'\r', text).filter(|at| !text[*at..].starts_with(b"\r\n")).count() as u64
}
