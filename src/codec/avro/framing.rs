//! Where a record names its schema: in a header, or before its data, as 0 and a number or as 1 and a GUID.

use uuid::Uuid;

use crate::codec::Header;
use crate::registry::SchemaId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Part {
    Key,
    Value,
}

impl Part {
    pub fn name(self) -> &'static str {
        match self {
            Self::Key => "key",
            Self::Value => "value",
        }
    }
}

/// The schema's id and the data. A header counts first, as it does for Confluent's deserializers.
#[inline]
pub fn unframe<'a>(bytes: &'a [u8], part: Part, headers: &[Header<'_>]) -> Option<(SchemaId, &'a [u8])> {
    let name: &[u8] = if part == Part::Key { b"__key_schema_id" } else { b"__value_schema_id" };
    match headers.iter().rfind(|header| header.name == name).and_then(|header| header.value) {
        Some(header) => Some((split_id(header)?.0, bytes)),
        None => split_id(bytes),
    }
}

pub fn prefix(id: i32) -> [u8; 5] {
    let [a, b, c, d] = id.to_be_bytes();
    [0, a, b, c, d]
}

#[inline]
fn split_id(bytes: &[u8]) -> Option<(SchemaId, &[u8])> {
    match bytes.split_first()? {
        (0, rest) => {
            let (number, data) = rest.split_first_chunk()?;
            Some(i32::from_be_bytes(*number)).filter(|id| *id >= 0).map(|id| (SchemaId::Number(id), data))
        }
        (1, rest) => rest.split_first_chunk().map(|(guid, data)| (SchemaId::Guid(Uuid::from_bytes(*guid)), data)),
        _ => None,
    }
}
