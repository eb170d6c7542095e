//! From one source's Kafka records to changes.

use bumpalo::Bump;
use bumpalo::collections::Vec as ArenaVec;

use super::avro::AvroReader;
use super::debezium::{Added, Envelope, Image, Operation};
use super::json::{JsonReader, KeyPayload};
use super::{Circumstances, Header, Mapper, Payload, Record};
use crate::config::spec::{Envelope as EnvelopeKind, Format};
use crate::config::{Origin, Source};
use crate::dimension::{Action, Change, Code, Fault, Kind, Raw, Row};
use crate::registry::{Patience, RegistryError};

/// A larger record is rejected unread.
pub const MAX_RECORD_BYTES: usize = 4 << 20;

/// Holds an update in a record of our own, which stands for the delete of the row as it was.
const FORMER_HEADER: &[u8] = b"dimstream.former";

#[derive(Debug)]
pub struct Decoder {
    /// What the last Debezium record with a value says of the tombstones around it. It must outlast a restart.
    pub tombstones_delete: Option<bool>,
    may_have_former: bool,
    /// Also for the keys of an Avro source that are not Avro.
    reader: JsonReader,
    avro: Option<AvroReader>,
}

#[derive(Clone, Copy, Debug)]
pub enum Decoded<'a> {
    Change(Change<'a>),
    Truncate(Envelope),
    /// The source's filter turned the row away.
    Filtered,
    /// The record is no change: a tombstone after a delete, or a message.
    Nothing,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Undecoded {
    #[error(transparent)]
    Fault(#[from] Fault),
    /// Nothing is known to be wrong with the record, so it must be neither rejected nor passed over.
    #[error(transparent)]
    Registry(#[from] RegistryError),
}

/// A Kafka key that holds a business key and nothing else.
#[derive(Clone, Copy, Debug)]
pub struct RecordKey<'a> {
    pub row: Row<'a>,
    /// Differs between two ways of writing one key, which a producer may put in different partitions.
    pub framing: u32,
}

impl Decoder {
    /// It waits for a schema that it needs, even through a short outage.
    pub fn new(source: &Source) -> Self {
        Self::with_patience(source, Patience::Long)
    }

    pub fn with_patience(source: &Source, patience: Patience) -> Self {
        let avro = (source.spec.format == Format::Avro).then(|| AvroReader::new(source, patience));
        Self { avro, ..Self::json(source) }
    }

    /// Reads JSON, whatever format the source's topic has.
    pub fn json(source: &Source) -> Self {
        Self { reader: JsonReader::new(source), avro: None, tombstones_delete: None, may_have_former: false }
    }

    #[inline]
    pub fn decode<'a>(&mut self, record: &Record<'a>, mapper: &Mapper<'a>, now: i64) -> Result<Decoded<'a>, Undecoded> {
        self.may_have_former = false;
        let is_debezium = mapper.source.spec.envelope == EnvelopeKind::Debezium;
        let Some(payload) = self.read(record, Image::After, mapper)? else {
            return match is_debezium {
                true => self.debezium_tombstone(record, mapper, now),
                false => self.tombstone(record, &Circumstances::plain(Action::Delete, record.timestamp, now), mapper),
            };
        };
        let envelope = match payload.envelope {
            Some(envelope) if envelope.operation == Operation::Message => return Ok(Decoded::Nothing),
            Some(envelope) => {
                self.tombstones_delete = Some(false);
                envelope
            }
            None if is_debezium => {
                let flattened = payload.added.copied().unwrap_or(Added::NONE).read(record.headers(), false)?;
                self.tombstones_delete = Some(flattened.tombstones_delete);
                flattened.envelope
            }
            None => {
                return change(payload.fields, &Circumstances::plain(Action::Upsert, record.timestamp, now), mapper);
            }
        };
        let action = match envelope.operation {
            Operation::Row(action) => action,
            Operation::Truncate => return Ok(Decoded::Truncate(envelope)),
            Operation::Message => return Ok(Decoded::Nothing),
        };
        if action == Action::Delete && !self.complete_from_key(payload.fields, &envelope, record, mapper)? {
            let cause = "the delete does not show its business key, so the member stays current. Where that is not the \
                         primary key, the database must log whole rows: set REPLICA IDENTITY FULL on the table";
            return Err(Code::NullKey.because(cause).into());
        }
        self.may_have_former = payload.has_before && action == Action::Upsert;
        change(payload.fields, &logged(action, &envelope, record, now), mapper)
    }

    /// For the record that was just decoded: if it is an update that may have changed a row's business key, a record
    /// that deletes the member that the row was before.
    pub fn former<'a>(&self, record: &Record<'a>, arena: &'a Bump) -> Option<Record<'a>> {
        self.may_have_former.then(|| {
            let headers = record.headers().iter().copied().chain([Header { name: FORMER_HEADER, value: record.value }]);
            Record { value: None, headers: ArenaVec::from_iter_in(headers, arena).into_bump_slice().into(), ..*record }
        })
    }

    /// The wanted fields of a value with no envelope, before any column takes them. `None` is a value of null.
    #[inline]
    pub fn fields<'a>(
        &mut self,
        value: &'a [u8],
        source: &Source,
        arena: &'a Bump,
    ) -> Result<Option<&'a [Raw<'a>]>, Undecoded> {
        let payload = match &mut self.avro {
            Some(avro) => avro.read(value, &[], Image::After, source, arena)?,
            None => self.reader.read(value, EnvelopeKind::None, source, arena)?,
        };
        Ok(payload.map(|payload| &*payload.fields))
    }

    pub fn key<'a>(&mut self, record: &Record<'a>, mapper: &Mapper<'a>) -> Result<Option<RecordKey<'a>>, Undecoded> {
        let Some(key) = self.read_key(record, mapper)? else { return Ok(None) };
        let key_feeds = mapper.source.feeds.iter().filter(|feed| mapper.rules.columns[feed.column].kind == Kind::Key);
        let varying = key_feeds.filter(|feed| !matches!(feed.origin, Origin::Constant(_))).count();
        let row = mapper.key_row(key.fields).filter(|_| key.count == varying);
        Ok(row.map(|row| RecordKey { row, framing: key.framing }))
    }

    /// What Debezium says of a record, whether or not its row fits the columns. A tombstone says nothing.
    pub fn envelope<'a>(&mut self, record: &Record<'a>, mapper: &Mapper<'a>) -> Result<Option<Envelope>, Undecoded> {
        let Some(payload) = self.read(record, Image::After, mapper)? else { return Ok(None) };
        Ok(Some(match payload.envelope {
            Some(envelope) => envelope,
            None => payload.added.copied().unwrap_or(Added::NONE).read(record.headers(), false)?.envelope,
        }))
    }

    /// `None` is a tombstone.
    #[inline]
    fn read<'a>(
        &mut self,
        record: &Record<'a>,
        image: Image,
        mapper: &Mapper<'a>,
    ) -> Result<Option<Payload<'a>>, Undecoded> {
        let Mapper { source, arena, .. } = *mapper;
        let kind = source.spec.envelope;
        match record.value {
            Some(value) if value.len() > MAX_RECORD_BYTES => {
                let cause = format_args!("the record has {} bytes, and the limit is {MAX_RECORD_BYTES}", value.len());
                Err(Code::TooLarge.because(cause).into())
            }
            // Tools that load a topic from text write a tombstone as an empty value.
            Some([]) if kind == EnvelopeKind::Debezium => Ok(None),
            None => Ok(None),
            Some(value) if let Some(avro) = &mut self.avro => avro.read(value, record.headers(), image, source, arena),
            Some(value) => Ok(self.reader.read_image(value, kind, image, source, arena)?),
        }
    }

    fn tombstone<'a>(
        &mut self,
        record: &Record<'a>,
        about: &Circumstances,
        mapper: &Mapper<'a>,
    ) -> Result<Decoded<'a>, Undecoded> {
        let cause = "a tombstone deletes the member of its Kafka key, but this key holds no business key";
        change(self.read_key(record, mapper)?.ok_or_else(|| Code::NullKey.because(cause))?.fields, about, mapper)
    }

    /// After an envelope or a rewritten row, a tombstone only repeats the delete. Among flattened rows it is the delete.
    #[inline]
    fn debezium_tombstone<'a>(
        &mut self,
        record: &Record<'a>,
        mapper: &Mapper<'a>,
        now: i64,
    ) -> Result<Decoded<'a>, Undecoded> {
        if let [headers @ .., Header { name: FORMER_HEADER, value }] = record.headers() {
            return self.former_member(&Record { value: *value, headers: headers.into(), ..*record }, mapper, now);
        }
        let repeats = self.tombstones_delete == Some(false);
        if repeats && !record.headers().iter().any(|header| header.name == b"__op") {
            return Ok(Decoded::Nothing);
        }
        let envelope = Added::NONE.read(record.headers(), true)?.envelope;
        if repeats && envelope.position.is_empty() {
            return Ok(Decoded::Nothing);
        }
        match self.tombstone(record, &logged(Action::Delete, &envelope, record, now), mapper) {
            Err(Undecoded::Fault(_)) if self.tombstones_delete.is_none() => Ok(Decoded::Nothing),
            decoded => decoded,
        }
    }

    /// The delete of the member that an update's `before` shows.
    fn former_member<'a>(
        &mut self,
        update: &Record<'a>,
        mapper: &Mapper<'a>,
        now: i64,
    ) -> Result<Decoded<'a>, Undecoded> {
        let Some(Payload { fields, envelope: Some(envelope), .. }) = self.read(update, Image::Before, mapper)? else {
            return Ok(Decoded::Nothing);
        };
        if mapper.key_row(fields).is_none() || !self.complete_from_key(fields, &envelope, update, mapper)? {
            return Ok(Decoded::Nothing);
        }
        change(fields, &logged(Action::Delete, &envelope, update, now), mapper)
    }

    /// Fills in what `before` lacks and the Kafka key has. Returns whether the business key can then be believed: under
    /// the default replica identity, the columns outside the primary key are null, or zeros that the connector made up.
    fn complete_from_key<'a>(
        &mut self,
        fields: &mut [Raw<'a>],
        envelope: &Envelope,
        record: &Record<'a>,
        mapper: &Mapper<'a>,
    ) -> Result<bool, Undecoded> {
        let in_key = match self.read_key(record, mapper) {
            Ok(Some(key)) => &*key.fields,
            // A table with no primary key logs whole rows, or no deletes at all.
            Ok(None) | Err(Undecoded::Fault(_)) => return Ok(true),
            Err(trouble) => return Err(trouble),
        };
        for (field, from_key) in fields.iter_mut().zip(in_key) {
            if matches!(field, Raw::Absent | Raw::Null) && *from_key != Raw::Absent {
                *field = *from_key;
            }
        }
        Ok(envelope.trusts_before || !mapper.has_blank_key(fields, |field| in_key[field] == Raw::Absent))
    }

    fn read_key<'a>(&mut self, record: &Record<'a>, mapper: &Mapper<'a>) -> Result<Option<KeyPayload<'a>>, Undecoded> {
        let only_field = match mapper.rules.key[..] {
            [column] => mapper.source.feeds.iter().find_map(|feed| match &feed.origin {
                Origin::Fields(fields) if feed.column == column => fields.first().copied(),
                _ => None,
            }),
            _ => None,
        };
        let Some(key) = record.key.filter(|key| key.len() <= MAX_RECORD_BYTES) else { return Ok(None) };
        if let Some(avro) = &mut self.avro
            && let Some(read) = avro.read_key(key, record.headers(), only_field, mapper.source, mapper.arena)?
        {
            return Ok(Some(read));
        }
        Ok(self.reader.read_key(key, only_field, mapper.source, mapper.arena))
    }
}

#[inline]
fn logged(action: Action, envelope: &Envelope, record: &Record<'_>, now: i64) -> Circumstances {
    Circumstances { action, time: record.timestamp, now, position: envelope.position, committed: envelope.committed }
}

#[inline]
fn change<'a>(fields: &[Raw<'a>], about: &Circumstances, mapper: &Mapper<'a>) -> Result<Decoded<'a>, Undecoded> {
    Ok(mapper.change(fields, about)?.map_or(Decoded::Filtered, Decoded::Change))
}
