//! What a snapshot means for a member that it has, and for one that it lacks.

use super::file_rows::FileLabel;
use super::{Binding, Outbox, Refusal, Shard, Taken, Workspace};
use crate::config::{Dimension, Source, TimeFrom};
use crate::dimension::{Action, Change, OnDelete, Order, Role, Row, Rules, SourceId};
use crate::state::{Handle, StoredMember};

/// In log order, changes of one time are placed microseconds apart. None of them is later than a snapshot of that time.
const SAME_TIME_MICROS: i64 = 1000;

#[derive(Clone, Copy, Debug)]
pub struct Expiry {
    source: SourceId,
    /// The only source has every member, also those that were imported.
    is_only_source: bool,
    time: i64,
    snapshot: u64,
}

impl Expiry {
    pub fn new(dimension: &Dimension, source: &Source, label: &FileLabel, now: i64) -> Self {
        let time = source.effective(if matches!(source.time, TimeFrom::WallClock) { now } else { label.time });
        Self { source: source.rule.id, is_only_source: dimension.sources.len() == 1, time, snapshot: label.snapshot }
    }

    /// Whether the member is current, and one of the source's.
    #[inline]
    pub fn holds(&self, member: &StoredMember<'_, '_>) -> bool {
        member.is_live() && self.owns(member)
    }

    /// The delete of a member that no row was seen for, unless it is not this snapshot's to delete.
    pub fn delete<'a>(&self, rules: &Rules, member: &StoredMember<'a, '_>) -> Option<Change<'a>> {
        let newest = member.newest()?;
        let is_due = match rules.order {
            Order::Log => {
                let changed = member
                    .marks
                    .iter()
                    .map(|mark| mark.committed)
                    .filter(|time| *time != 0)
                    .fold(newest.time, i64::max);
                changed < self.time + SAME_TIME_MICROS
            }
            Order::Time => member.horizon(rules).is_none_or(|horizon| horizon <= self.time),
        };
        // With several sources, even a member that is gone must stop being this one's.
        let matters =
            member.is_live() || !self.is_only_source || (rules.order == Order::Time && newest.time > self.time);
        let deletes = rules.on_delete != OnDelete::Ignore && rules.source(self.source).role == Role::Master;
        let was_seen = member.mark_of(self.source).is_some_and(|mark| mark.snapshot >= self.snapshot);
        (deletes && is_due && matters && !was_seen && self.owns(member))
            .then(|| self.change(Action::Delete, newest.row))
    }

    /// Counts the member of a row that was not applied as present.
    pub fn seen<'a>(&self, key_row: Row<'a>) -> Change<'a> {
        self.change(Action::Seen, key_row)
    }

    /// Applies a row of the snapshot to the member whose head has this key and handle.
    ///
    /// In time order, the row of a member that returns may still have the time that it had before the member went. The
    /// member is then back from the time of the snapshot.
    #[inline]
    pub fn apply_row<'a>(
        &self,
        shard: &mut Shard,
        binding: &'a Binding,
        change: &Change<'a>,
        (key, handle): (&'a [u8], Handle),
        work: &mut Workspace<'a>,
        out: &mut Outbox,
    ) -> Result<Taken, Refusal> {
        let taken = shard.apply(binding, change, key, handle, work, out)?;
        if binding.dimension.rules.order == Order::Log || change.action == Action::Delete {
            return Ok(taken);
        }
        let member = shard.state.fetched(handle, &key[1..], work.arena)?;
        let returns = !member.is_live() && member.newest().is_some_and(|newest| newest.time <= self.time);
        drop(member);
        if !returns {
            return Ok(taken);
        }
        *out.tally.count_of(taken.outcome) -= 1;
        shard.apply(binding, &Change { time: self.time, ..*change }, key, handle, work, out)
    }

    fn change<'a>(&self, action: Action, row: Row<'a>) -> Change<'a> {
        Change { action, snapshot: self.snapshot, ..Change::delete(row, self.source, self.time) }
    }

    fn owns(&self, member: &StoredMember<'_, '_>) -> bool {
        self.is_only_source || member.mark_of(self.source).is_some_and(|mark| !mark.has_left)
    }
}
