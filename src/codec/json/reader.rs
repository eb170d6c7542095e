//! Reads a JSON record's value or key into a source's wanted fields.

use bumpalo::Bump;

use super::connect_schema::{Describes, Rest, Schemas};
use super::object::ObjectReader;
use super::scanner::{Flaw, Scan, Scanner};
use crate::codec::Payload;
use crate::codec::debezium::{Added, Envelope, Image, Interpreter, SOURCE_FIELDS, is_notice};
use crate::config::spec::Envelope as EnvelopeKind;
use crate::config::{Match, Source};
use crate::dimension::{Fault, Raw};

const ENVELOPE_FIELDS: [&str; 6] = ["before", "after", "source", "op", "ts_ms", "data_collections"];

#[derive(Debug)]
pub struct JsonReader {
    value_schemas: Schemas,
    key_schemas: Schemas,
    parts: Parts,
    key: ObjectReader,
    interpreter: Interpreter,
}

#[derive(Debug, Default)]
struct Parts {
    envelope: ObjectReader,
    source: ObjectReader,
    row: ObjectReader,
}

/// What was found around a row.
#[derive(Default)]
struct Around<'a> {
    envelope: Option<Result<Envelope, Fault>>,
    has_before: bool,
    added: Option<&'a Added<'a>>,
}

/// A Kafka key, with its format taken off.
#[derive(Debug)]
pub struct KeyPayload<'a> {
    pub fields: &'a mut [Raw<'a>],
    /// How many fields the key has, wanted or not.
    pub count: usize,
    /// Differs between two ways of writing one key, which a producer may put in different partitions.
    pub framing: u32,
}

impl JsonReader {
    pub fn new(source: &Source) -> Self {
        Self {
            value_schemas: Schemas::default(),
            key_schemas: Schemas::default(),
            parts: Parts { row: ObjectReader::new(source.wanted.by_position()), ..Parts::default() },
            key: ObjectReader::new(source.wanted.by_position()),
            interpreter: Interpreter::new(&source.spec),
        }
    }

    /// `None` is a value of JSON null, which some converters write for a tombstone.
    #[inline]
    pub fn read<'a>(
        &mut self,
        bytes: &'a [u8],
        kind: EnvelopeKind,
        source: &Source,
        arena: &'a Bump,
    ) -> Result<Option<Payload<'a>>, Fault> {
        self.read_image(bytes, kind, Image::After, source, arena)
    }

    #[inline]
    pub fn read_image<'a>(
        &mut self,
        bytes: &'a [u8],
        kind: EnvelopeKind,
        image: Image,
        source: &Source,
        arena: &'a Bump,
    ) -> Result<Option<Payload<'a>>, Fault> {
        let mut scanner = Scanner::new(bytes, arena)?;
        let describes = if kind == EnvelopeKind::Debezium { Describes::Envelope } else { Describes::Row };
        let (wires, rest) = match self.value_schemas.unwrap(&mut scanner, describes, &source.wanted) {
            Some((schema, rest)) => (Some(&*schema.wires), rest),
            None => (None, Rest::Nothing),
        };
        let is_connect = wires.is_some() || describes == Describes::Envelope;
        if is_connect && scanner.eat_text("null") {
            return rest.finish(&mut scanner).map(|()| None).map_err(|flaw| scanner.fault(flaw));
        }
        let fields = arena.alloc_slice_fill_copy(source.wanted.fields.len(), Raw::Absent);
        let read = match describes {
            Describes::Envelope => self.parts.read_envelope(&mut scanner, image, source, fields, arena),
            Describes::Row => read_row(&mut self.parts.row, &mut scanner, source, fields, 0).map(|_| Around::default()),
        };
        let around = read.and_then(|around| rest.finish(&mut scanner).map(|()| around));
        let Around { envelope, has_before, added } = around.map_err(|flaw| fault(flaw, &scanner, source))?;
        let envelope = envelope.transpose()?;
        if is_connect {
            self.interpreter.interpret(fields, wires, &source.wanted, arena)?;
        }
        Ok(Some(Payload { fields, envelope, has_before, added }))
    }

    /// A key that is no JSON object is the value of `only_field`, in JSON or as bare text.
    pub fn read_key<'a>(
        &mut self,
        bytes: &'a [u8],
        only_field: Option<usize>,
        source: &Source,
        arena: &'a Bump,
    ) -> Option<KeyPayload<'a>> {
        let mut scanner = Scanner::new(bytes, arena).ok()?;
        let (schema, rest) = self.key_schemas.unwrap(&mut scanner, Describes::Row, &source.wanted).unzip();
        let fields = arena.alloc_slice_fill_copy(source.wanted.fields.len(), Raw::Absent);
        let framing = schema.map_or(0, |schema| schema.checksum);
        if scanner.peek() != b'{' {
            let whole = scanner.value(0).ok().filter(|_| rest.unwrap_or(Rest::Nothing).finish(&mut scanner).is_ok());
            fields[only_field?] = whole.unwrap_or(Raw::Text(str::from_utf8(bytes).ok()?));
            return Some(KeyPayload { fields, count: 1, framing: framing ^ 1 });
        }
        let count = read_row(&mut self.key, &mut scanner, source, fields, 0).ok()?;
        if schema.is_some() || source.spec.envelope != EnvelopeKind::None {
            self.interpreter.interpret(fields, schema.map(|schema| &*schema.wires), &source.wanted, arena).ok()?;
        }
        Some(KeyPayload { fields, count, framing })
    }
}

impl Parts {
    #[inline]
    fn read_envelope<'a>(
        &mut self,
        scanner: &mut Scanner<'a>,
        image: Image,
        source: &Source,
        fields: &mut [Raw<'a>],
        arena: &'a Bump,
    ) -> Scan<Around<'a>> {
        let mut start = scanner.clone();
        let mut origin = [Raw::Absent; SOURCE_FIELDS.len()];
        let (mut before, mut has_after, mut op) = (None, false, Raw::Absent);
        // A bit for each of the envelope's members that was skipped.
        let (mut names, mut has_source, mut added) = (0u8, false, None);
        ObjectReader::open(scanner, 0)?;
        let mut index = 0;
        while let Some(member) = self.envelope.next(scanner, index, &|name, _| find_in_envelope(name))? {
            index += 1;
            match (member.wanted, scanner.peek()) {
                (Some(0), b'{') => {
                    before = Some(scanner.clone());
                    scanner.skip(1)?;
                }
                (Some(1), b'{') => has_after = read_row(&mut self.row, scanner, source, fields, 1).map(|_| true)?,
                (Some(2), b'{') => {
                    has_source = true;
                    self.source.read(scanner, &|name, _| Match::among(&SOURCE_FIELDS, name), &mut origin, 1)?;
                }
                (Some(3), _) => op = scanner.value(1)?,
                (Some(place), _) if let Some(slot) = place.checked_sub(ENVELOPE_FIELDS.len()) => {
                    added.get_or_insert_with(|| arena.alloc(Added::NONE)).0[slot] = scanner.value(1)?;
                }
                (place, _) => {
                    names |= place.map_or(0, |place| 1 << place);
                    scanner.skip(1)?;
                }
            }
        }
        let has_before = before.is_some();
        let has = |name: &str| Match::among(&ENVELOPE_FIELDS, name).wanted.is_some_and(|place| names >> place & 1 == 1);
        if !(has_after || has_before || has_source || (op != Raw::Absent && has("after"))) {
            if is_notice(index, has) {
                return Ok(Around { envelope: Some(Ok(Envelope::MESSAGE)), ..Around::default() });
            }
            read_row(&mut self.row, &mut start, source, fields, 0)?;
            return Ok(Around { added: added.map(|added| &*added), ..Around::default() });
        }
        if let Some(mut before) = before.filter(|_| !has_after || image == Image::Before) {
            fields.fill(Raw::Absent);
            read_row(&mut self.row, &mut before, source, fields, 1)?;
        }
        Ok(Around { envelope: Some(Envelope::new(op, has_after, &origin)), has_before, added: None })
    }
}

/// The envelope's own members come first, and then those that a flattened record has in their place.
fn find_in_envelope(name: &str) -> Match {
    let own = Match::among(&ENVELOPE_FIELDS, name);
    Match { wanted: own.wanted.or_else(|| Some(ENVELOPE_FIELDS.len() + Added::slot(name)?)), ..own }
}

#[inline]
fn read_row<'a>(
    reader: &mut ObjectReader,
    scanner: &mut Scanner<'a>,
    source: &Source,
    fields: &mut [Raw<'a>],
    depth: usize,
) -> Scan<usize> {
    reader.read(scanner, &|path, position| source.wanted.find(path, position), fields, depth)
}

fn fault(flaw: Flaw, scanner: &Scanner<'_>, source: &Source) -> Fault {
    match flaw {
        Flaw::Ambiguous(wanted) => source.wanted.ambiguous(wanted),
        other => scanner.fault(other),
    }
}
