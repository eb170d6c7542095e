//! From one source's Kafka records to changes.

use super::avro::AvroReader;
use super::debezium::{Envelope, Operation};
use super::json::{JsonReader, KeyPayload};
use super::{Circumstances, Mapper, Payload, Record};
use crate::config::spec::{Envelope as EnvelopeKind, Format};
use crate::config::{Origin, Source};
use crate::dimension::{Action, Change, Code, Fault, Kind, Raw, Row};
use crate::registry::{Patience, RegistryError};

/// A larger record is rejected unread.
pub const MAX_RECORD_BYTES: usize = 4 << 20;

#[derive(Debug)]
pub struct Decoder {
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
        Self { reader: JsonReader::new(source), avro: None }
    }

    #[inline]
    pub fn decode<'a>(&mut self, record: &Record<'a>, mapper: &Mapper<'a>, now: i64) -> Result<Decoded<'a>, Undecoded> {
        let kind = mapper.source.spec.envelope;
        let payload = match record.value {
            Some(value) if value.len() > MAX_RECORD_BYTES => {
                let cause = format_args!("the record has {} bytes, and the limit is {MAX_RECORD_BYTES}", value.len());
                return Err(Code::TooLarge.because(cause).into());
            }
            // Tools that load a topic from text write a tombstone as an empty value.
            None | Some([]) if kind == EnvelopeKind::Debezium => None,
            None => None,
            Some(value) if let Some(avro) = &mut self.avro => {
                avro.read(value, record.headers, mapper.source, mapper.arena)?
            }
            Some(value) => self.reader.read(value, kind, mapper.source, mapper.arena)?,
        };
        let mut about = Circumstances::plain(Action::Upsert, record.timestamp, now);
        let fields = match payload {
            None if kind == EnvelopeKind::Debezium => return Ok(Decoded::Nothing),
            None => {
                about.action = Action::Delete;
                let cause = "a tombstone deletes the member of its Kafka key, but this key holds no business key";
                self.read_key(record, mapper)?.ok_or_else(|| Code::NullKey.because(cause))?.fields
            }
            Some(Payload { fields, envelope: None }) => fields,
            Some(Payload { fields, envelope: Some(envelope) }) => {
                about.action = match envelope.operation {
                    Operation::Row(action) => action,
                    Operation::Truncate => return Ok(Decoded::Truncate(envelope)),
                    Operation::Message => return Ok(Decoded::Nothing),
                };
                (about.position, about.committed) = (envelope.position, envelope.committed);
                if about.action == Action::Delete {
                    self.complete_from_key(fields, record, mapper)?;
                }
                fields
            }
        };
        Ok(mapper.change(fields, &about)?.map_or(Decoded::Filtered, Decoded::Change))
    }

    pub fn key<'a>(&mut self, record: &Record<'a>, mapper: &Mapper<'a>) -> Result<Option<RecordKey<'a>>, Undecoded> {
        let Some(key) = self.read_key(record, mapper)? else { return Ok(None) };
        let key_feeds = mapper.source.feeds.iter().filter(|feed| mapper.rules.columns[feed.column].kind == Kind::Key);
        let varying = key_feeds.filter(|feed| !matches!(feed.origin, Origin::Constant(_))).count();
        let row = mapper.key_row(key.fields).filter(|_| key.count == varying);
        Ok(row.map(|row| RecordKey { row, framing: key.framing }))
    }

    /// Under the default replica identity, `before` may lack what the key has.
    fn complete_from_key<'a>(
        &mut self,
        fields: &mut [Raw<'a>],
        record: &Record<'a>,
        mapper: &Mapper<'a>,
    ) -> Result<(), Undecoded> {
        let key = match self.read_key(record, mapper) {
            Ok(Some(key)) => key,
            Ok(None) | Err(Undecoded::Fault(_)) => return Ok(()),
            Err(trouble) => return Err(trouble),
        };
        for (field, from_key) in fields.iter_mut().zip(key.fields) {
            if matches!(field, Raw::Absent | Raw::Null) && *from_key != Raw::Absent {
                *field = *from_key;
            }
        }
        Ok(())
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
            && let Some(read) = avro.read_key(key, record.headers, only_field, mapper.source, mapper.arena)?
        {
            return Ok(Some(read));
        }
        Ok(self.reader.read_key(key, only_field, mapper.source, mapper.arena))
    }
}
