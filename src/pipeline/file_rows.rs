//! The rows of a published file, and the end of a published snapshot, as a shard takes them from its inbox.
//!
//! Each row of a snapshot leaves the snapshot's number on its member, and the end expires the members that have a lower
//! one. So a snapshot with no end expires nothing, and an older one cannot expire what a newer one has seen.

use bumpalo::Bump;
use serde::{Deserialize, Serialize};

use super::dead_letter::FILE_HEADER;
use super::expiry::Expiry;
use super::{Binding, DeadLetter, Halt, Intake, Origin, Outbox, Refusal, Shard, Workspace};
use crate::codec::file::{RowDecoder, Shape};
use crate::codec::{Decoded, Header, Mapper, Record};

use crate::dimension::{Change, Code, Fault, Outcome};
use crate::state::bytes::{Reader, put_bytes, put_unsigned};
use crate::state::{Files, Handle};

/// What the rows of a file have in common.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileLabel {
    pub source: String,
    pub name: String,
    pub shape: Shape,
    pub time: i64,
    /// Whether older files are refused from now on.
    pub is_dated: bool,
    /// Higher for each later snapshot of the source, and 0 for a file of changes.
    pub snapshot: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SentRow<'r> {
    pub line: u64,
    /// The line of the snapshot that has this row's key with other values.
    pub repeats: Option<u64>,
    pub text: &'r [u8],
}

impl FileLabel {
    /// Has the shard remember the file's date.
    pub(super) fn note_in(&self, shard: &mut Shard) {
        if self.is_dated {
            let first = Files { time: self.time, ..Files::default() };
            let files = shard.state.checkpoint.files.entry(self.source.clone()).or_insert(first);
            (files.time, files.begun) = (files.time.max(self.time), files.begun.max(self.snapshot));
        }
    }

    fn source_in(&self, binding: &Binding) -> Result<usize, Halt> {
        binding.dimension.sources.iter().position(|source| source.name == self.source).ok_or_else(|| {
            let Self { name, source, .. } = self;
            Halt::Stop(format!("{name} was published for `{source}`, which is not a source here; add it to the config"))
        })
    }

    /// Whether this is a snapshot, and it or a later one has ended.
    fn is_superseded(&self, shard: &Shard) -> bool {
        let files = shard.state.checkpoint.files.get(&self.source);
        self.snapshot != 0 && files.is_some_and(|files| files.ended >= self.snapshot)
    }
}

impl<'r> SentRow<'r> {
    #[inline]
    pub fn write(&self, out: &mut Vec<u8>) {
        put_unsigned(self.line, out);
        put_unsigned(self.repeats.unwrap_or(0), out);
        put_bytes(Some(self.text), out);
    }

    #[inline]
    pub fn read(bytes: &mut Reader<'r>) -> Option<Self> {
        let (line, repeats) = (bytes.unsigned()?, bytes.unsigned()?);
        Some(Self { line, repeats: (repeats != 0).then_some(repeats), text: bytes.bytes()?? })
    }
}

pub(super) fn repeat_of(first_line: u64) -> Fault {
    Code::DuplicateKey.because(format_args!("line {first_line} has the same key, with other values"))
}

impl Intake {
    /// No row stops the dimension: the publisher has tried them, and would have refused the file.
    pub(super) fn take_rows(
        &mut self,
        label: &FileLabel,
        rows: &[SentRow<'_>],
        now: i64,
        arena: &mut Bump,
        out: &mut Outbox,
    ) -> Result<(), Halt> {
        let binding = self.shard.binding.clone();
        let (dimension, index) = (&binding.dimension, label.source_in(&binding)?);
        if label.is_superseded(&self.shard) {
            tracing::warn!(
                dimension = dimension.name,
                "rows of {} are dropped, since a later snapshot has ended",
                label.name
            );
            out.tally.replayed += rows.len() as u64;
            return Ok(());
        }
        label.note_in(&mut self.shard);
        let source = &dimension.sources[index];
        let expiry = (label.snapshot != 0).then(|| Expiry::new(dimension, source, label, now));
        let mut taking = Taking { label, expiry, decoder: RowDecoder::new(&label.shape, source), handles: Vec::new() };
        for rows in rows.chunks(128) {
            arena.reset();
            let (mapper, mut work) = (Mapper { rules: &dimension.rules, source, arena }, Workspace::new(arena, now));
            for row in rows {
                let (fault, applied) = match taking.take(&mut self.shard, &binding, row, &mapper, &mut work, out) {
                    Ok(None) => continue,
                    Ok(Some(report)) => (report, true),
                    Err(Refusal::Fault(fault)) => (fault, false),
                    Err(Refusal::State(error)) => return Err(error.into()),
                };
                let (code, letter) = (fault.code, || dead_letter(&binding, index, label, row, fault, applied));
                out.report(code, applied, dimension.spec.on_error, letter);
            }
        }
        Ok(())
    }

    pub(super) fn end_snapshot(&mut self, label: &FileLabel, now: i64, out: &mut Outbox) -> Result<(), Halt> {
        let binding = self.shard.binding.clone();
        let (dimension, source) = (&binding.dimension, label.source_in(&binding)?);
        if label.is_superseded(&self.shard) {
            return Ok(());
        }
        label.note_in(&mut self.shard);
        let expiry = Expiry::new(dimension, &dimension.sources[source], label, now);
        self.sweep(&|member| expiry.delete(&dimension.rules, member), now, out)?;
        self.shard.state.checkpoint.files.entry(label.source.clone()).and_modify(|files| files.ended = label.snapshot);
        Ok(())
    }
}

struct Taking<'t> {
    label: &'t FileLabel,
    /// For a snapshot.
    expiry: Option<Expiry>,
    decoder: RowDecoder,
    handles: Vec<Handle>,
}

impl Taking<'_> {
    /// Returns the report of a row that was applied.
    fn take<'a>(
        &mut self,
        shard: &mut Shard,
        binding: &'a Binding,
        row: &SentRow<'a>,
        mapper: &Mapper<'a>,
        work: &mut Workspace<'a>,
        out: &mut Outbox,
    ) -> Result<Option<Fault>, Refusal> {
        if let Some(first_line) = row.repeats {
            return Err(repeat_of(first_line).into());
        }
        let taken = match self.decoder.decode(row.text, mapper, self.label.time, work.now) {
            Ok(Decoded::Change(change)) => {
                binding.head_key(&change, work.arena).map_err(Refusal::from).and_then(|key| {
                    shard.state.fetch_heads(&[key], &mut self.handles)?;
                    let (change, handle) = (Change { snapshot: self.label.snapshot, ..change }, self.handles[0]);
                    match &self.expiry {
                        Some(expiry) => expiry.apply_row(shard, binding, &change, (key, handle), work, out),
                        None => shard.apply(binding, &change, key, handle, work, out),
                    }
                })
            }
            Ok(_) => {
                out.tally.filtered += 1;
                return Ok(None);
            }
            Err(fault) => Err(fault.into()),
        };
        let left_no_mark = taken.as_ref().map_or(true, |taken| taken.outcome == Outcome::Replayed);
        if let Some(expiry) = self.expiry.filter(|_| left_no_mark)
            && let Some(key_row) = self.decoder.key(row.text, mapper)
            && let Err(Refusal::State(error)) = shard.apply_one(binding, &expiry.seen(key_row), work, out)
        {
            return Err(error.into());
        }
        taken.map(|taken| taken.report)
    }
}

fn dead_letter(
    binding: &Binding,
    source: usize,
    label: &FileLabel,
    row: &SentRow<'_>,
    fault: Fault,
    applied: bool,
) -> DeadLetter {
    let line = row.line.to_string();
    let header = if let Shape::Csv(header) = &label.shape { Some(header.text.as_str()) } else { None };
    let headers =
        [(FILE_HEADER, Some(&*label.name)), ("dimstream.line", Some(&*line)), ("dimstream.csv.header", header)];
    let headers = headers
        .iter()
        .filter_map(|(name, value)| Some(Header { name: name.as_bytes(), value: Some((*value)?.as_bytes()) }));
    let headers: Vec<_> = headers.collect();
    let record = Record {
        offset: row.line as i64,
        timestamp: label.time,
        key: None,
        value: Some(row.text),
        headers: headers[..].into(),
    };
    let fault = Fault { message: format!("{} line {line}: {fault}", label.name), ..fault };
    let origin = Origin { source, topic: &label.name, partition: 0 };
    DeadLetter::new(&record, origin, &binding.dimension, &fault, applied, binding.dead_letters.max_bytes)
}
