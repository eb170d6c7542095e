//! Decides where one partition's events may be cut into database transactions.
//!
//! A reader cannot see where Kafka's transactions end. But the events of one change are consecutive, are of one member,
//! and start with its tombstones. So a change has ended where the member changes, where a tombstone follows a row, and
//! where the partition ends. A lane holds events back until it meets such a cut.

use super::batch::{Batch, Edit};
use super::events::ReadEvent;

/// More than this goes to the database with no cut, and then nothing can commit until the lane has met one.
const MOST_HELD_BYTES: usize = 1 << 20;

#[derive(Debug)]
pub struct Lane {
    partition: i32,
    /// The offset of the last cut.
    pub next: i64,
    /// Whether the table, with all that has left the lane, is as the dimension was at `next`.
    pub is_settled: bool,
    /// Before this offset the table may be ahead of the events, so there is no cut.
    floor: i64,
    held: Batch,
    member: Vec<u8>,
    follows_tombstone: bool,
}

impl Lane {
    pub fn new(partition: i32, next: i64, floor: i64) -> Self {
        let (held, member) = Default::default();
        Self { partition, next, is_settled: next >= floor, floor, held, member, follows_tombstone: false }
    }

    /// `is_in_sequence` says that no event around this one can have been compacted away or interleaved with another
    /// writer's.
    #[inline]
    pub fn take(&mut self, event: ReadEvent<'_>, offset: i64, is_in_sequence: bool, batch: &mut Batch) {
        let is_tombstone = event.edit.row.is_none();
        let starts_change = !self.follows_tombstone && (is_tombstone || event.member != self.member);
        if starts_change && is_in_sequence {
            self.cut(offset, batch);
        }
        if self.held.size() > MOST_HELD_BYTES {
            batch.append(&mut self.held);
            self.is_settled = false;
        }
        let is_new = event.edit.is_new && offset >= self.floor;
        self.held.push(Edit { is_new, place: Some((self.partition, offset)), ..event.edit });
        event.member.clone_into(&mut self.member);
        self.follows_tombstone = is_tombstone;
    }

    /// No change has events on both sides of `offset`, and all those before it have been taken.
    #[inline]
    pub fn cut(&mut self, offset: i64, batch: &mut Batch) {
        if offset >= self.floor {
            batch.append(&mut self.held);
            (self.next, self.is_settled) = (offset, true);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each letter is an event of that member, and `-` a tombstone. Gives the offset of the last cut after each.
    fn cuts(lane: &mut Lane, events: &str, is_in_sequence: bool) -> Vec<i64> {
        let mut batch = Batch::default();
        let take = |(offset, member): (i64, &[u8])| {
            let member = if member == b"-" { &[] } else { member };
            lane.take(ReadEvent { edit: Edit::of(offset, member), member }, offset, is_in_sequence, &mut batch);
            assert_eq!(batch.reduced().len() as i64, lane.next);
            lane.next
        };
        (0..).zip(events.as_bytes().chunks(1)).map(take).collect()
    }

    #[test]
    fn cuts_only_between_changes() {
        assert_eq!(cuts(&mut Lane::new(0, 0, 0), "aab--ccd", true), [0, 0, 2, 3, 3, 3, 3, 7]);
    }

    #[test]
    fn does_not_cut_while_the_table_may_be_ahead_or_events_may_be_missing() {
        assert_eq!(cuts(&mut Lane::new(0, 0, 3), "abcde", true), [0, 0, 0, 3, 4]);
        assert_eq!(cuts(&mut Lane::new(0, 0, 0), "abc", false), [0, 0, 0]);
    }

    #[test]
    fn a_huge_change_goes_ahead_but_cannot_commit_before_its_end() {
        let (mut lane, mut batch, row) = (Lane::new(0, 0, 0), Batch::default(), [1; 100_000]);
        for offset in 0..30 {
            lane.take(ReadEvent { edit: Edit::of(offset, &row), member: b"a" }, offset, true, &mut batch);
        }
        assert!(!batch.is_empty() && !lane.is_settled);
        lane.cut(31, &mut batch);
        assert_eq!((batch.reduced().len(), lane.next, lane.is_settled), (30, 31, true));
    }
}
