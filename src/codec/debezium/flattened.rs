//! Records that `ExtractNewRecordState` has cut down to the row, with what it was told to keep of the envelope.

use super::{Envelope, SOURCE_FIELDS};
use crate::codec::Header;
use crate::dimension::{Fault, Position, Raw};

const OP: usize = SOURCE_FIELDS.len();
const DELETED: usize = OP + 1;

/// The fields that the transform has added to a row: one for each of `SOURCE_FIELDS`, then `op` and `deleted`.
#[derive(Clone, Copy, Debug)]
pub struct Added<'a>(pub [Raw<'a>; DELETED + 1]);

#[derive(Clone, Copy, Debug)]
pub struct Flattened {
    pub envelope: Envelope,
    /// Whether a delete in this record's topic is a tombstone and nothing else.
    pub tombstones_delete: bool,
}

impl<'a> Added<'a> {
    pub const SLOTS: usize = DELETED + 1;
    pub const NONE: Self = Self([Raw::Absent; DELETED + 1]);

    /// The place of a field or header with this name.
    pub fn slot(name: &str) -> Option<usize> {
        match name.strip_prefix("__")? {
            "op" => Some(OP),
            "deleted" => Some(DELETED),
            // These say when the connector sent the change, which differs when it sends it again.
            "ts_ms" | "ts_us" => None,
            name => SOURCE_FIELDS.iter().position(|known| *known == name.strip_prefix("source_").unwrap_or(name)),
        }
    }

    /// What the fields and the record's headers say together.
    pub fn read(mut self, headers: &[Header<'a>], is_tombstone: bool) -> Result<Flattened, Fault> {
        let mut in_headers = Self::NONE;
        for header in headers {
            let slot = str::from_utf8(header.name).ok().and_then(Self::slot);
            if let Some((slot, value)) = slot.zip(header.value.and_then(|value| str::from_utf8(value).ok())) {
                let value = Raw::Text(value.trim_matches('"'));
                (self.0[slot], in_headers.0[slot]) = (value, value);
            }
        }
        let is_rewritten = self.0[DELETED] != Raw::Absent;
        let deletes = is_tombstone || matches!(self.0[DELETED], Raw::Text("true") | Raw::Boolean(true));
        // A tombstone has no fields. Were only the rows around it known as resent, it would delete for good.
        let position = if is_rewritten { self.position() } else { in_headers.position() };
        let op = match self.0[OP] {
            _ if deletes => Raw::Text("d"),
            Raw::Absent | Raw::Null => Raw::Text("u"),
            op => op,
        };
        let envelope = Envelope { position, ..self.envelope(op)? };
        Ok(Flattened { envelope, tombstones_delete: !is_rewritten && position.is_empty() })
    }

    /// Without `op`, a snapshot's rows could not be kept out of the comparison.
    fn position(&self) -> Position {
        self.envelope(self.0[OP]).map(|envelope| envelope.position).unwrap_or_default()
    }

    fn envelope(&self, op: Raw<'_>) -> Result<Envelope, Fault> {
        Envelope::new(op, true, self.0.first_chunk().expect("the first slots are those of `source`"))
    }
}

/// Whether a record with no envelope is a heartbeat or a transaction's boundary, given the names of its members.
pub fn is_notice(members: usize, has: impl Fn(&str) -> bool) -> bool {
    has("ts_ms") && (members == 1 || has("data_collections"))
}
