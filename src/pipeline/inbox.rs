//! What travels through a dimension's inbox topic. Each Kafka record there is one letter.
//!
//! ```text
//! letter   format, kind, then by kind:
//! parcel   topic, partition, from, to, records
//! truncate JSON of the source, position and times
//! record   offset, timestamp, key, value, header count, each header's name and value
//! replay   topic, partition, record
//! rows     a file's label as JSON, then each row's line, the line that it repeats or 0, and its text
//! end      a snapshot's label as JSON
//! ```

use bumpalo::Bump;
use bumpalo::collections::Vec as ArenaVec;

use super::{Destination, FileLabel, Message, Notice, Outbox, Replay, SentRow};
use crate::codec::{Header, Record};
use crate::dimension::Truncate;
use crate::state::bytes::{Reader, put_bytes, put_signed, put_unsigned};
use crate::state::{FORMAT, Manifest, StateError, check_format};

const PARCEL: u8 = 1;
const REPLAY: u8 = 5;
const ROWS: u8 = 10;
const SNAPSHOT_END: u8 = 11;
const TRUNCATE: u8 = 20;

#[derive(Debug)]
pub enum Letter<'a> {
    Parcel(Parcel<'a>, Vec<Record<'a>>),
    Replay(Replay<'a>),
    /// Some of the rows of a published file.
    Rows(FileLabel, Vec<SentRow<'a>>),
    /// All the rows of a published snapshot have gone before.
    SnapshotEnd(FileLabel),
    /// A source table was truncated.
    Truncate(Truncate),
    Notice(Notice<'a>),
}

/// The label on those of a source partition's records, from one offset up to another, that belong to one shard.
///
/// Records travel as they are, many to a letter. The shard skips offsets that it has seen, so sending a parcel twice
/// does no harm.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Parcel<'a> {
    /// The topic's `Manifest::log_name`.
    pub topic: &'a str,
    pub partition: i32,
    pub from: i64,
    pub to: i64,
}

impl<'a> Letter<'a> {
    pub fn decode(bytes: &'a [u8], arena: &'a Bump) -> Result<Self, StateError> {
        let mut bytes = Reader(bytes);
        check_format(bytes.byte().ok_or(StateError::Damaged)?)?;
        let letter = match bytes.byte() {
            Some(PARCEL) => read_parcel(bytes, arena),
            Some(REPLAY) => read_replay(bytes, arena).map(Letter::Replay),
            Some(ROWS) => read_rows(bytes),
            Some(SNAPSHOT_END) => read_label(&mut bytes).map(Letter::SnapshotEnd),
            Some(TRUNCATE) => serde_json::from_slice(bytes.0).ok().map(Letter::Truncate),
            kind => kind.and_then(|kind| Notice::read(kind, bytes)).map(Letter::Notice),
        };
        letter.ok_or(StateError::Damaged)
    }
}

impl Parcel<'_> {
    /// The shard that gets a parcel for every range of a source partition, empty or not, and so can tell if one is
    /// missing. It also gets the records that have no business key.
    pub fn home(source_partition: i32, manifest: &Manifest) -> i32 {
        source_partition % manifest.partitions
    }

    /// Starts a letter. `write_record` adds to it.
    pub fn write(&self, out: &mut Vec<u8>) {
        out.extend([FORMAT, PARCEL]);
        put_bytes(Some(self.topic.as_bytes()), out);
        [self.partition.into(), self.from, self.to].into_iter().for_each(|number| put_signed(number, out));
    }
}

/// Addresses the letter that `write` appends to each of these shards.
pub(super) fn post(partitions: impl IntoIterator<Item = i32>, out: &mut Outbox, write: impl FnOnce(&mut Vec<u8>)) {
    let start = out.bytes.len();
    write(&mut out.bytes);
    let (destination, end) = (Destination::Inbox, out.bytes.len());
    let message = |partition| Message { destination, partition, key: start..start, value: start..end };
    out.messages.extend(partitions.into_iter().map(message));
}

pub fn write_truncate(truncate: &Truncate, out: &mut Vec<u8>) {
    out.extend([FORMAT, TRUNCATE]);
    serde_json::to_writer(out, truncate).expect("it holds only numbers");
}

pub fn write_record(record: &Record<'_>, out: &mut Vec<u8>) {
    put_signed(record.offset, out);
    put_signed(record.timestamp, out);
    put_bytes(record.key, out);
    put_bytes(record.value, out);
    put_unsigned(record.headers().len() as u64, out);
    for header in record.headers() {
        put_bytes(Some(header.name), out);
        put_bytes(header.value, out);
    }
}

fn read_parcel<'a>(mut bytes: Reader<'a>, arena: &'a Bump) -> Option<Letter<'a>> {
    let topic = str::from_utf8(bytes.bytes()??).ok()?;
    let parcel =
        Parcel { topic, partition: bytes.signed()?.try_into().ok()?, from: bytes.signed()?, to: bytes.signed()? };
    let mut records = Vec::new();
    while !bytes.0.is_empty() {
        records.push(read_record(&mut bytes, arena)?);
    }
    Some(Letter::Parcel(parcel, records))
}

pub fn replay(replay: &Replay<'_>) -> Vec<u8> {
    let mut letter = vec![FORMAT, REPLAY];
    put_bytes(Some(replay.topic.as_bytes()), &mut letter);
    put_signed(replay.partition.into(), &mut letter);
    write_record(&replay.record, &mut letter);
    letter
}

fn read_replay<'a>(mut bytes: Reader<'a>, arena: &'a Bump) -> Option<Replay<'a>> {
    let (topic, partition) = (str::from_utf8(bytes.bytes()??).ok()?, bytes.signed()?.try_into().ok()?);
    Some(Replay { topic, partition, record: read_record(&mut bytes, arena)? })
}

fn read_record<'a>(bytes: &mut Reader<'a>, arena: &'a Bump) -> Option<Record<'a>> {
    let (offset, timestamp, key, value) = (bytes.signed()?, bytes.signed()?, bytes.bytes()?, bytes.bytes()?);
    let mut headers = ArenaVec::new_in(arena);
    for _ in 0..bytes.unsigned()? {
        headers.push(Header { name: bytes.bytes()??, value: bytes.bytes()? });
    }
    Some(Record { offset, timestamp, key, value, headers: headers.into_bump_slice().into() })
}

/// The start of a letter, which `SentRow::write` adds to.
pub fn rows_opening(label: &FileLabel) -> Vec<u8> {
    labelled(ROWS, label)
}

pub fn snapshot_end(label: &FileLabel) -> Vec<u8> {
    labelled(SNAPSHOT_END, label)
}

fn labelled(kind: u8, label: &FileLabel) -> Vec<u8> {
    let mut letter = vec![FORMAT, kind];
    put_bytes(Some(&serde_json::to_vec(label).expect("a label has only text as keys")), &mut letter);
    letter
}

fn read_label(bytes: &mut Reader<'_>) -> Option<FileLabel> {
    serde_json::from_slice(bytes.bytes()??).ok()
}

fn read_rows(mut bytes: Reader<'_>) -> Option<Letter<'_>> {
    let (label, mut rows) = (read_label(&mut bytes)?, Vec::new());
    while !bytes.0.is_empty() {
        rows.push(SentRow::read(&mut bytes)?);
    }
    Some(Letter::Rows(label, rows))
}
