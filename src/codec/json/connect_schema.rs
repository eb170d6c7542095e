//! The `schema` that Kafka Connect's JSON converter puts beside each `payload`.

use serde::Deserialize;

use super::scanner::{Flaw, Scan, Scanner};
use crate::codec::debezium::Wire;
use crate::config::WantedFields;
use crate::dimension::MAX_DEPTH;

/// A topic rarely has more schemas in use at once.
const MOST_SCHEMAS: usize = 8;

/// The schemas seen lately. Every record repeats its schema's text, so recognising that text spares parsing it.
#[derive(Debug, Default)]
pub struct Schemas(Vec<Compiled>);

#[derive(Debug)]
pub struct Compiled {
    text: String,
    pub checksum: u32,
    /// One for each wanted field.
    pub wires: Vec<Wire>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Schema {
    #[serde(rename = "type")]
    of_type: String,
    name: Option<String>,
    field: String,
    fields: Vec<Schema>,
    parameters: Option<Parameters>,
    items: Option<Box<Schema>>,
}

#[derive(Debug, Deserialize)]
struct Parameters {
    scale: Option<String>,
}

/// Whether the schema describes the row itself or Debezium's envelope around it, unless that was taken off.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Describes {
    Row,
    Envelope,
}

impl Schemas {
    /// If the text is a `schema` and `payload` pair, moves to the payload and returns the schema, along with what must
    /// follow the payload.
    #[inline]
    pub fn unwrap<'a>(
        &mut self,
        scanner: &mut Scanner<'a>,
        describes: Describes,
        wanted: &WantedFields,
    ) -> Option<(&Compiled, Rest<'a>)> {
        let mut ahead = scanner.clone();
        if ahead.eat_text("{\"schema\":")
            && let Some(index) = self.0.iter().position(|known| ahead.eat_text(&known.text))
            && ahead.eat_text(",\"payload\":")
        {
            *scanner = ahead;
            return Some((&self.0[index], Rest::Brace));
        }
        let mut ahead = scanner.clone();
        let (text, payload) = split(&mut ahead).ok()?;
        let index = match self.0.iter().position(|known| known.text == text) {
            Some(index) => index,
            None => {
                let compiled = Compiled::new(text, describes, wanted)?;
                self.0.truncate(MOST_SCHEMAS - 1);
                self.0.insert(0, compiled);
                0
            }
        };
        *scanner = payload;
        Some((&self.0[index], Rest::Checked(ahead)))
    }
}

/// What follows a payload.
#[derive(Debug)]
pub enum Rest<'a> {
    Nothing,
    Brace,
    /// The wrapper has been read to its end, where this scanner stands.
    Checked(Scanner<'a>),
}

impl<'a> Rest<'a> {
    #[inline]
    pub fn finish(self, scanner: &mut Scanner<'a>) -> Scan<()> {
        match self {
            Self::Brace if !scanner.eat(b'}') => return Err(Flaw::Syntax),
            Self::Checked(end) => *scanner = end,
            _ => {}
        }
        scanner.finish()
    }
}

/// The schema's text and a scanner at the payload, of an object with those two members and no other.
#[inline]
fn split<'a>(scanner: &mut Scanner<'a>) -> Scan<(&'a str, Scanner<'a>)> {
    let (mut schema, mut payload) = (None, None);
    let mut index = 0;
    if !scanner.eat(b'{') {
        return Err(Flaw::NotAnObject);
    }
    while scanner.has_item(index, b'}')? {
        let name = scanner.name()?;
        if !matches!((name, scanner.peek()), ("schema", b'{' | b'n') | ("payload", _)) {
            return Err(Flaw::Syntax);
        }
        let at_value = scanner.clone();
        scanner.skip(0)?;
        match name {
            "schema" => schema = Some(scanner.since(at_value.position())),
            _ => payload = Some(at_value),
        }
        index += 1;
    }
    schema.zip(payload).ok_or(Flaw::Syntax)
}

impl Compiled {
    fn new(text: &str, describes: Describes, wanted: &WantedFields) -> Option<Self> {
        let schema = serde_json::from_str::<Option<Schema>>(text).ok()?.unwrap_or_default();
        let row = match describes {
            Describes::Row => None,
            Describes::Envelope => {
                schema.fields.iter().find(|field| field.field == "after" && !field.fields.is_empty())
            }
        };
        let mut wires = vec![Wire::Unknown; wanted.fields.len()];
        row.unwrap_or(&schema).collect_wires("", wanted, &mut wires, 0);
        Some(Self { text: text.into(), checksum: crc32fast::hash(text.as_bytes()), wires })
    }
}

impl Schema {
    fn wire(&self) -> Wire {
        let scale = self.parameters.as_ref().and_then(|parameters| parameters.scale.as_ref()?.parse().ok());
        Wire::of(self.name.as_deref(), &self.of_type, scale)
    }

    fn collect_wires(&self, prefix: &str, wanted: &WantedFields, wires: &mut [Wire], depth: usize) {
        for (index, field) in self.fields.iter().enumerate() {
            let path = format!("{prefix}{}", field.field);
            let found = wanted.find(&path, prefix.is_empty().then_some(index));
            if let Some(index) = found.wanted {
                wires[index] = field.items.as_ref().map_or_else(|| field.wire(), |items| items.wire().in_array());
            }
            if !found.inside.is_empty() && depth < MAX_DEPTH {
                field.collect_wires(&(path + "."), wanted, wires, depth + 1);
            }
        }
    }
}
