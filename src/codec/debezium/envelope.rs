//! The operation of a change, and its place and time in the database's log.

use crate::dimension::calendar::{EARLIEST, LATEST};
use crate::dimension::{Action, Code, Fault, Position, Raw};

/// The members of `source` that matter, in the order in which `Envelope::new` takes them.
pub const SOURCE_FIELDS: [&str; 6] = ["ts_ms", "ts_us", "sequence", "file", "pos", "row"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Envelope {
    pub operation: Operation,
    pub position: Position,
    pub committed: Option<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Row(Action),
    Truncate,
    /// A message that an application wrote to the log.
    Message,
}

impl Envelope {
    #[inline]
    pub fn new(op: Raw<'_>, has_after: bool, source: &[Raw<'_>; SOURCE_FIELDS.len()]) -> Result<Self, Fault> {
        let operation = match op {
            Raw::Text("c" | "r" | "u") if !has_after => {
                return Err(Code::BadEnvelope.because("the change has no `after` object"));
            }
            Raw::Text("u") => Operation::Row(Action::Upsert),
            Raw::Text("c") => Operation::Row(Action::Insert),
            Raw::Text("r") => Operation::Row(Action::Read),
            Raw::Text("d") => Operation::Row(Action::Delete),
            Raw::Text("t") => Operation::Truncate,
            Raw::Text("m") => Operation::Message,
            Raw::Absent => {
                return Err(Code::BadEnvelope.because("the record has no `op`; check the source's `envelope`"));
            }
            _ => return Err(Code::BadEnvelope.because("`op` is none of c, r, u, d, t and m")),
        };
        let [millis, micros, log @ ..] = source;
        let committed = micros.as_i64().or_else(|| millis.as_i64()?.checked_mul(1000));
        // Old MySQL connectors stamp a snapshot's rows with 0.
        let committed = committed.filter(|time| *time != 0 && (EARLIEST..LATEST).contains(time));
        let position = match operation {
            // A snapshot's rows carry the position at which it began, which says nothing of their own.
            Operation::Row(Action::Read) => None,
            // A key change's delete and insert can share a position.
            _ => position(log, (operation != Operation::Row(Action::Delete)).into()),
        };
        Ok(Self { operation, position: position.unwrap_or_default(), committed })
    }
}

#[inline]
fn position([sequence, file, pos, row]: &[Raw<'_>; 4], rank: u64) -> Option<Position> {
    let unsigned = |field: &Raw<'_>| u64::try_from(field.as_i64()?).ok();
    match (sequence, file) {
        // PostgreSQL: the commit before this change and the change's own place, as in ["12","34"] or [null,"34"].
        (Raw::Text(pair), _) if let Some((commit, own)) = pair.split_once(',') => {
            let number = |text: &str| text.trim_matches(|character: char| !character.is_ascii_digit()).parse().ok();
            Some(Position([number(commit).unwrap_or(0), number(own)?, rank, 0, 0, 0]))
        }
        // MySQL and MariaDB: the binary log's number, the event's place in it, and the row's in the event.
        (_, Raw::Text(file)) => {
            let number = file.rsplit_once('.')?.1.parse().ok()?;
            Some(Position([number, unsigned(pos)?, unsigned(row).unwrap_or(0), rank, 0, 0]))
        }
        _ => None,
    }
}
