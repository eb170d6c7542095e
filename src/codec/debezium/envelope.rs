//! The operation of a change, and its place and time in the database's log.

use super::position::position;
use crate::dimension::calendar::{EARLIEST, LATEST};
use crate::dimension::{Action, Code, Fault, Position, Raw};

/// The members of `source` that matter, in the order in which `Envelope::new` takes them.
pub const SOURCE_FIELDS: [&str; 12] = [
    "ts_ms",
    "ts_us",
    "commit_ts_ms",
    "snapshot",
    "sequence",
    "file",
    "pos",
    "commit_lsn",
    "change_lsn",
    "event_serial_no",
    "commit_scn",
    "scn",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Envelope {
    pub operation: Operation,
    pub position: Position,
    pub committed: Option<i64>,
    /// Whether `before` shows the row as it was. PostgreSQL's can hold zeros in place of what it did not log.
    pub trusts_before: bool,
    /// Whether this is the last row that a snapshot has of its table.
    pub ends_snapshot: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Row(Action),
    Truncate,
    /// A message that an application wrote to the log, or one of the connector's own, such as a heartbeat.
    Message,
}

/// Which of an update's two rows to read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Image {
    Before,
    After,
}

impl Envelope {
    pub const MESSAGE: Self = Self {
        operation: Operation::Message,
        position: Position([0; 6]),
        committed: None,
        trusts_before: false,
        ends_snapshot: false,
    };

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
        let [millis, micros, commit_millis, snapshot, log @ ..] = source;
        let from_millis = |millis: &Raw<'_>| millis.as_i64()?.checked_mul(1000);
        // Oracle's plain time is that of the statement.
        let committed = from_millis(commit_millis).or_else(|| micros.as_i64()).or_else(|| from_millis(millis));
        // Old MySQL connectors stamp a snapshot's rows with 0.
        let committed = committed.filter(|time| *time != 0 && (EARLIEST..LATEST).contains(time));
        let position = position(log, operation).unwrap_or_default();
        let [_, file, _, commit_lsn, ..] = log;
        let trusts_before = matches!((file, commit_lsn), (Raw::Text(_), _) | (_, Raw::Text(_)));
        let ends_snapshot = matches!(snapshot, Raw::Text("last" | "last_in_data_collection"));
        Ok(Self { operation, position, committed, trusts_before, ends_snapshot })
    }
}
