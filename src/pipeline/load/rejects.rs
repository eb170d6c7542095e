//! The rows of a file that were rejected, or applied with a report.

use std::borrow::Cow;
use std::io::{self, Write};

use serde::{Deserialize, Serialize};

use super::{Load, LoadError, Sorter};
use crate::codec::file::{FileRow, Shape};
use crate::config::Dimension;
use crate::config::spec::OnError;
use crate::dimension::Fault;
use crate::pipeline::file_rows::FileLabel;
use crate::pipeline::halt::reason_to_stop;
use crate::state::StateError;

#[derive(Debug)]
pub struct Rejects {
    pub rejected: u64,
    /// How many rows `write` has to write.
    pub kept: u64,
    file: String,
    header: Option<String>,
    on_error: OnError,
    most_in_a_row: u32,
    in_a_row: u32,
    first: Option<String>,
    by_line: Sorter,
}

/// One line of the file that they are kept in.
#[derive(Serialize, Deserialize)]
struct Kept<'k> {
    file: Cow<'k, str>,
    line: u64,
    code: Cow<'k, str>,
    message: Cow<'k, str>,
    applied: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    header: Option<Cow<'k, str>>,
    row: Cow<'k, str>,
}

impl Rejects {
    pub(super) fn new(load: &Load<'_>, dimension: &Dimension, label: &FileLabel) -> Self {
        Self {
            rejected: 0,
            kept: 0,
            file: label.name.clone(),
            header: if let Shape::Csv(header) = &label.shape { Some(header.text.clone()) } else { None },
            on_error: dimension.spec.on_error,
            most_in_a_row: dimension.max_rejects,
            in_a_row: 0,
            first: None,
            by_line: Sorter::new(load.scratch, load.memory / 32),
        }
    }

    /// Writes them as JSON Lines in the order of the file, and returns the line and the cause of the first few.
    pub fn write(self, out: &mut dyn Write, few: usize) -> io::Result<Vec<(u64, String)>> {
        let (mut sorted, mut causes) = (self.by_line.finish()?, Vec::new());
        while let Some((_, json)) = sorted.current() {
            if causes.len() < few {
                let kept: Kept<'_> = serde_json::from_slice(json)?;
                causes.push((kept.line, kept.message.into()));
            }
            out.write_all(json)?;
            sorted.advance()?;
        }
        out.flush()?;
        Ok(causes)
    }

    #[inline]
    pub(super) fn end_streak(&mut self) {
        self.in_a_row = 0;
    }

    #[inline]
    pub(super) fn accept(&mut self, row: FileRow<'_>, report: Option<Fault>) -> Result<(), StateError> {
        self.end_streak();
        report.map_or(Ok(()), |fault| self.keep(row, &fault, true))
    }

    /// An error refuses the whole file.
    #[cold]
    pub(super) fn reject(&mut self, row: FileRow<'_>, fault: &Fault) -> Result<(), LoadError> {
        let cause = || format!("line {} cannot be applied: {fault}", row.line);
        if let Some(why) = reason_to_stop(fault, self.on_error, self.in_a_row, self.most_in_a_row) {
            return Err(LoadError::Refused(cause() + &why));
        }
        self.first.get_or_insert_with(cause);
        (self.rejected, self.in_a_row) = (self.rejected + 1, self.in_a_row + 1);
        if self.on_error != OnError::Skip {
            self.keep(row, fault, false)?;
        }
        Ok(())
    }

    /// Why a file with rows has no members.
    pub(super) fn first_cause(&self) -> &str {
        self.first.as_deref().unwrap_or("no row passes the source's `filter`")
    }

    fn keep(&mut self, row: FileRow<'_>, fault: &Fault, applied: bool) -> Result<(), StateError> {
        let kept = Kept {
            file: (&self.file).into(),
            line: row.line,
            code: fault.code.name().into(),
            message: (&fault.message).into(),
            applied,
            header: self.header.as_ref().map(Cow::from),
            row: String::from_utf8_lossy(row.text),
        };
        self.kept += 1;
        Ok(self.by_line.push(&row.line.to_be_bytes(), |out| {
            serde_json::to_writer(&mut *out, &kept).expect("a Vec takes any write");
            out.push(b'\n');
        })?)
    }
}
