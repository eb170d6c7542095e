//! What comes in, and how a resent change is told from a new one.

use serde::{Deserialize, Serialize};

use super::{Cell, Row, SourceId};

#[derive(Clone, Copy, Debug)]
pub struct Change<'a> {
    pub action: Action,
    /// The key columns always hold values.
    pub row: Row<'a>,
    pub source: SourceId,
    /// When it takes effect, with the source's offset added.
    pub time: i64,
    pub sequence: Sequence<'a>,
    /// Empty unless the change was read from a database's log. For `Action::Read`, where the snapshot was taken.
    pub position: Position,
    /// When the database committed it or, for `Action::Read`, when the connector read it.
    pub committed: Option<i64>,
    /// The published snapshot that the row is part of, or 0.
    pub snapshot: u64,
    /// A column whose value the connector left out as unchanged.
    pub unavailable: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// An update, or a row of which nothing more is known.
    Upsert,
    /// An upsert that the database logged as an insert.
    Insert,
    /// An upsert from a connector's snapshot of the table.
    Read,
    Delete,
    /// Only counts the member as present in a snapshot.
    Seen,
}

/// Orders changes that share a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sequence<'a> {
    None,
    /// Millionths.
    Number(i128),
    Text(&'a [u8]),
}

/// A place in a database's log: numbers from the most significant down, padded with zeros.
/// A first number of 0 means that the connector did not know it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position(pub [u64; 6]);

/// What a member remembers of one source.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Mark {
    pub source: SourceId,
    /// If it is shared, its fifth number is the digest of the last change there.
    pub position: Position,
    /// The commit time at that position. In log order with no positions, the time of the last change that had an effect.
    pub committed: i64,
    /// The connector's snapshot that had the member, if no change has come since.
    pub read: Option<Read>,
    /// The latest snapshot that was published with the member, or that deleted it; or 0.
    pub snapshot: u64,
    /// Whether a snapshot has deleted the member, and the source has not had it since.
    pub has_left: bool,
}

/// Where and when a connector's snapshot was taken. It places a row against a truncate, but not against other changes:
/// a transaction that commits after the snapshot can have an earlier position.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Read {
    /// The first two numbers.
    pub position: [u64; 2],
    /// 0 if the connector did not say.
    pub time: i64,
}

impl<'a> Change<'a> {
    /// A delete that no record stands for, of the member that `row` belongs to.
    pub fn delete(row: Row<'a>, source: SourceId, time: i64) -> Self {
        let (action, sequence, position) = (Action::Delete, Sequence::None, Position::default());
        Self { action, row, source, time, sequence, position, committed: None, snapshot: 0, unavailable: None }
    }

    /// The position as a mark keeps it. The digest is stored, so it is a fixed function: FNV-1a.
    fn marked_position(&self) -> Position {
        let mut position = self.position;
        if position.is_shared() {
            let mix = |digest: u64, word: u64| (digest ^ word).wrapping_mul(0x100_0000_01b3);
            let start = mix(0xcbf2_9ce4_8422_2325, (self.action == Action::Delete).into());
            position.0[4] = self.row.iter().fold(start, |digest, cell| match cell {
                Cell::Absent => mix(digest, 256),
                Cell::Null => mix(digest, 257),
                Cell::Value(bytes) => mix(bytes.iter().map(|byte| u64::from(*byte)).fold(digest, mix), 258),
            });
        }
        position
    }
}

impl Position {
    /// As the last number, says that several changes of one row can have this position. The fifth is then 0.
    pub const SHARED: u64 = 1;

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.iter().all(|number| *number == 0)
    }

    pub fn is_shared(&self) -> bool {
        self.0[5] == Self::SHARED
    }

    /// Equal, but for a mark's digest.
    pub fn is_at(&self, other: &Self) -> bool {
        if self.is_shared() { self.0[..4] == other.0[..4] } else { self == other }
    }

    pub fn is_after(&self, other: &Self) -> bool {
        match (self.0[0], other.0[0]) {
            // PostgreSQL's first number is the commit before this change, which may itself follow the other change.
            (commit_before, 0) if commit_before > other.0[1] => true,
            (0, _) | (_, 0) => self.0[1..] > other.0[1..],
            _ => self.0 > other.0,
        }
    }
}

impl Mark {
    /// A later commit time at an earlier position is no replay: the database's positions have restarted. At a
    /// shared position only the last change again is one, since any other could be the transaction's next.
    pub fn has_seen(&self, change: &Change<'_>) -> bool {
        if change.snapshot != 0 && change.snapshot < self.snapshot {
            return true;
        }
        let Some(committed) = change.committed else { return false };
        if change.action == Action::Read {
            return committed < self.committed;
        }
        let comparable = !change.position.is_empty() && !self.position.is_empty();
        comparable
            && !change.position.is_after(&self.position)
            && committed <= self.committed
            && (!change.position.is_at(&self.position) || change.marked_position() == self.position)
    }

    /// Values could be guessed from it.
    pub fn forget_digest(&mut self) {
        if self.position.is_shared() {
            self.position.0[4] = 0;
        }
    }

    pub fn advance(&mut self, change: &Change<'_>) {
        if change.action != Action::Read && !change.position.is_empty() {
            (self.position, self.read) = (change.marked_position(), None);
            self.committed = change.committed.unwrap_or(self.committed);
        } else {
            if self.position.is_empty() {
                self.committed = change.committed.unwrap_or(self.committed);
            }
            if change.action == Action::Read {
                let [first, second, ..] = change.position.0;
                self.read = Some(Read { position: [first, second], time: change.committed.unwrap_or(0) });
            }
        }
        self.snapshot = self.snapshot.max(change.snapshot);
        self.has_left = change.action == Action::Delete && (self.has_left || change.snapshot != 0);
    }
}
