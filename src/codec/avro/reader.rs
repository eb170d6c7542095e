//! Reads an Avro record's value or key into a source's wanted fields.

use std::sync::Arc;

use bumpalo::Bump;

use super::compiler::{Compiled, Layout, Shape, compile, extra};
use super::cursor::{Cursor, Flaw};
use super::{Part, unframe};
use crate::codec::debezium::{Added, Envelope, Image, Interpreter};
use crate::codec::json::KeyPayload;
use crate::codec::{Header, Payload, Undecoded};
use crate::config::Source;
use crate::config::spec::Envelope as EnvelopeKind;
use crate::dimension::{Code, Fault, Raw, Value};
use crate::registry::{Answer, Patience, SchemaId, WriterSchema};

/// A topic rarely has more schemas in use at once.
const MOST_PROGRAMS: usize = 32;
const EXTRA_SLOTS: usize = extra::SOURCE + Added::SLOTS;

#[derive(Debug)]
pub struct AvroReader {
    values: Programs,
    keys: Programs,
    interpreter: Interpreter,
    json: Vec<u8>,
}

/// The schemas seen lately, newest first.
#[derive(Debug)]
struct Programs {
    known: Vec<Known>,
    patience: Patience,
}

#[derive(Debug)]
struct Known {
    /// A source's own schema file has none.
    id: Option<SchemaId>,
    schema: Arc<WriterSchema>,
    compiled: Result<Compiled, Fault>,
}

impl AvroReader {
    pub fn new(source: &Source, patience: Patience) -> Self {
        let programs = || Programs { known: Vec::new(), patience };
        Self { values: programs(), keys: programs(), interpreter: Interpreter::new(&source.spec), json: Vec::new() }
    }

    /// `None` is a value of null.
    #[inline]
    pub fn read<'a>(
        &mut self,
        bytes: &'a [u8],
        headers: &[Header<'_>],
        image: Image,
        source: &Source,
        arena: &'a Bump,
    ) -> Result<Option<Payload<'a>>, Undecoded> {
        let unframed = "not Avro from a registry: it has no schema id, in a header or before its data; check the \
                        source's `format`, or give it a `schema_file`";
        let (id, data) =
            locate(bytes, Part::Value, headers, source).ok_or_else(|| Code::Malformed.because(unframed))?;
        let enveloped = source.spec.envelope == EnvelopeKind::Debezium;
        let layout = if enveloped { Layout::Envelope } else { Layout::Row };
        let (schema, compiled) = self.values.get(id, Part::Value, layout, source)?;
        let (fields, extras) = run(compiled, schema, Cursor::new(data, arena), &mut self.json).map_err(Fault::from)?;
        match extras[extra::ROOT] {
            Raw::Null => return Ok(None),
            Raw::Absent => return Err(Code::Malformed.because("the value is not an Avro record").into()),
            _ => {}
        }
        let (mut wires, mut envelope) = (&compiled.main.wires, None);
        let (mut has_before, mut added) = (false, None);
        if compiled.shape == Shape::Notice {
            envelope = Some(Envelope::MESSAGE);
        } else if compiled.shape == Shape::Flattened {
            added = Some(&*arena.alloc(Added(*extras.last_chunk().expect("the last slots are for these"))));
        } else if enveloped {
            let has_after = matches!(extras[extra::AFTER], Raw::Typed(_));
            // Whether it is null shows only when it is read.
            has_before = compiled.before.is_some();
            if let (false, Some(before), Raw::Typed(Value::Bytes(rest))) =
                (has_after && image == Image::After, &compiled.before, extras[extra::BEFORE])
            {
                fields.fill(Raw::Absent);
                before
                    .run(&schema.nodes, &mut Cursor::new(rest, arena), fields, &mut self.json)
                    .map_err(Fault::from)?;
                wires = &before.wires;
            }
            let origin = extras[extra::SOURCE..].first_chunk().expect("these slots are those of `source`");
            envelope = Some(Envelope::new(extras[extra::OP], has_after, origin)?);
        }
        if schema.from_connect || source.spec.envelope != EnvelopeKind::None {
            self.interpreter.interpret(fields, Some(wires), &source.wanted, arena)?;
        }
        Ok(Some(Payload { fields, envelope, has_before, added }))
    }

    /// `None` if the key is not Avro, as when a string key goes with an Avro value.
    pub fn read_key<'a>(
        &mut self,
        bytes: &'a [u8],
        headers: &[Header<'_>],
        only_field: Option<usize>,
        source: &Source,
        arena: &'a Bump,
    ) -> Result<Option<KeyPayload<'a>>, Undecoded> {
        let Some((id, data)) = locate(bytes, Part::Key, headers, source) else { return Ok(None) };
        let (schema, compiled) = self.keys.get(id, Part::Key, Layout::Key { only_field }, source)?;
        let (fields, extras) = run(compiled, schema, Cursor::new(data, arena), &mut self.json).map_err(Fault::from)?;
        self.interpreter.interpret(fields, Some(&compiled.main.wires), &source.wanted, arena)?;
        let framing = match id {
            None => 0,
            Some(SchemaId::Number(number)) => number.cast_unsigned(),
            Some(SchemaId::Guid(guid)) => crc32fast::hash(guid.as_bytes()),
        };
        Ok(Some(KeyPayload { fields, count: extras[extra::ROOT].as_i64().unwrap_or(0) as usize, framing }))
    }
}

impl Programs {
    #[inline]
    fn get(
        &mut self,
        id: Option<SchemaId>,
        part: Part,
        layout: Layout,
        source: &Source,
    ) -> Result<(&WriterSchema, &Compiled), Undecoded> {
        let index = match self.known.iter().position(|known| known.id == id) {
            Some(index) => index,
            None => self.learn(id, part, layout, source).map(|()| 0)?,
        };
        let Known { schema, compiled, .. } = &self.known[index];
        Ok((schema, compiled.as_ref().map_err(Fault::clone)?))
    }

    #[cold]
    fn learn(&mut self, id: Option<SchemaId>, part: Part, layout: Layout, source: &Source) -> Result<(), Undecoded> {
        let schema = match (id, &source.schemas.registry) {
            (Some(id), Some(registry)) => {
                let named = format!("the {} names the schema {id}", part.name());
                match registry.schema(id, self.patience)? {
                    Answer::Found(schema) => Ok(schema),
                    Answer::Unknown => Err(format!("{named}, which the registry does not have")),
                    Answer::Unusable(cause) => Err(format!("{named}, but {cause}")),
                }
            }
            _ => own_schema(source, part).cloned().ok_or_else(|| "the config has no `schema_registry`".into()),
        };
        let schema = schema.map_err(|cause| Code::UnknownSchema.because(cause))?;
        self.known.truncate(MOST_PROGRAMS - 1);
        self.known.insert(0, Known { id, compiled: compile(&schema, source, layout), schema });
        Ok(())
    }
}

/// The id of the data's schema, or none where the source has a file for it, and the data.
#[inline]
fn locate<'a>(
    bytes: &'a [u8],
    part: Part,
    headers: &[Header<'_>],
    source: &Source,
) -> Option<(Option<SchemaId>, &'a [u8])> {
    match own_schema(source, part) {
        Some(_) => Some((None, bytes)),
        None => unframe(bytes, part, headers).map(|(id, data)| (Some(id), data)),
    }
}

#[inline]
fn own_schema(source: &Source, part: Part) -> Option<&Arc<WriterSchema>> {
    if part == Part::Key { source.schemas.key.as_ref() } else { source.schemas.value.as_ref() }
}

/// Reads all of the data. Returns the slots of the wanted fields, and the extra ones.
#[inline]
fn run<'a>(
    compiled: &Compiled,
    schema: &WriterSchema,
    mut cursor: Cursor<'a>,
    json: &mut Vec<u8>,
) -> Result<(&'a mut [Raw<'a>], &'a mut [Raw<'a>]), Flaw> {
    let wanted = compiled.main.wires.len();
    let slots = cursor.arena.alloc_slice_fill_copy(wanted + EXTRA_SLOTS, Raw::Absent);
    compiled.main.run(&schema.nodes, &mut cursor, slots, json)?;
    if cursor.rest().is_empty() { Ok(slots.split_at_mut(wanted)) } else { Err(Flaw::RunsOn) }
}
