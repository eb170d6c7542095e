//! Reads a JSON record's value or key into a source's wanted fields.

use bumpalo::Bump;

use super::connect_schema::{Describes, Rest, Schemas};
use super::object::ObjectReader;
use super::scanner::{Flaw, Scan, Scanner};
use crate::codec::Payload;
use crate::codec::debezium::{Envelope, Interpreter, SOURCE_FIELDS};
use crate::config::spec::Envelope as EnvelopeKind;
use crate::config::{Match, Source};
use crate::dimension::{Fault, Raw};

const ENVELOPE_FIELDS: [&str; 4] = ["before", "after", "source", "op"];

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
        let mut scanner = Scanner::new(bytes, arena)?;
        let describes = if kind == EnvelopeKind::Debezium { Describes::Envelope } else { Describes::Row };
        let (wires, rest) = match self.value_schemas.unwrap(&mut scanner, describes, &source.wanted) {
            Some((schema, rest)) => (Some(&*schema.wires), rest),
            None => (None, Rest::Nothing),
        };
        if wires.is_some() && scanner.eat_text("null") {
            return rest.finish(&mut scanner).map(|()| None).map_err(|flaw| scanner.fault(flaw));
        }
        let fields = arena.alloc_slice_fill_copy(source.wanted.fields.len(), Raw::Absent);
        let read = match describes {
            Describes::Envelope => self.parts.read_envelope(&mut scanner, source, fields).map(Some),
            Describes::Row => read_row(&mut self.parts.row, &mut scanner, source, fields, 0).map(|_| None),
        };
        let envelope = read.and_then(|envelope| rest.finish(&mut scanner).map(|()| envelope));
        let envelope = envelope.map_err(|flaw| fault(flaw, &scanner, source))?.transpose()?;
        if wires.is_some() || envelope.is_some() {
            self.interpreter.interpret(fields, wires, &source.wanted, arena)?;
        }
        Ok(Some(Payload { fields, envelope }))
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
        source: &Source,
        fields: &mut [Raw<'a>],
    ) -> Scan<Result<Envelope, Fault>> {
        let mut origin = [Raw::Absent; SOURCE_FIELDS.len()];
        let (mut before, mut has_after, mut op) = (None, false, Raw::Absent);
        ObjectReader::open(scanner, 0)?;
        let mut index = 0;
        while let Some(member) = self.envelope.next(scanner, index, &|name, _| Match::among(&ENVELOPE_FIELDS, name))? {
            index += 1;
            match (member.wanted, scanner.peek()) {
                (Some(0), b'{') => {
                    before = Some(scanner.clone());
                    scanner.skip(1)?;
                }
                (Some(1), b'{') => has_after = read_row(&mut self.row, scanner, source, fields, 1).map(|_| true)?,
                (Some(2), b'{') => {
                    self.source.read(scanner, &|name, _| Match::among(&SOURCE_FIELDS, name), &mut origin, 1)?;
                }
                (Some(3), _) => op = scanner.value(1)?,
                _ => scanner.skip(1)?,
            }
        }
        if let (false, Some(mut before)) = (has_after, before) {
            read_row(&mut self.row, &mut before, source, fields, 1)?;
        }
        Ok(Envelope::new(op, has_after, &origin))
    }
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
