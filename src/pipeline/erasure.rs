//! Blanks a member's values in every version, and keeps its business key, its validity and its surrogate keys.
//!
//! A blank cell is `Absent`, which readers see as null and which no rule of change objects to.

use bumpalo::Bump;

use super::{Binding, Halt, Notice, Outbox, Refusal, Shard, publish_to};
use crate::dimension::{Cell, Event, EventKind, Kind, Mark, Presence, Row};
use crate::state::{Erased, Key, Layout, Reminder, StoredPast};

impl Shard {
    /// Publishes each version again to every output topic, so that compaction removes the earlier events wherever they
    /// were routed. Returns the member's output partition, or `None` if there is no such member.
    pub fn erase(&mut self, key: &[u8], what: Erased<'_>, now: i64, out: &mut Outbox) -> Result<Option<i32>, Refusal> {
        let (binding, arena) = (self.binding.clone(), Bump::new());
        let rules = &binding.dimension.rules;
        let mut member = StoredPast::whole(self.state.member(key, &arena)?)?;
        if member.newest().is_none() {
            return Ok(None);
        }
        let before = member.timeline.past.erased.unwrap_or(what);
        let erased = Erased(arena.alloc_slice_copy(&before.joined(what)));
        member.timeline.past.erased = Some(erased);
        let blanked = |row| blank(row, erased, &binding, self.state.layout(), &arena);
        for entry in &mut member.timeline.entries {
            (entry.row, entry.given) = (blanked(entry.row), entry.given.map(blanked));
            if rules.table.shows_updated_at() && entry.span.presence != Presence::Gap {
                entry.span.updated = now;
            }
        }
        member.marks.iter_mut().for_each(Mark::forget_digest);
        let events: Vec<_> = member.versions().map(|version| Event { kind: EventKind::Overwrite, version }).collect();
        // Every page is written anew, and without the columns that have left the config.
        let mut pages = Vec::new();
        let head = StoredPast::encode(&mut member, rules, &mut Vec::new(), &mut pages)?;
        let partition = member.facts.output_partition;
        drop(member);
        publish_everywhere(&binding, &events, partition, out)?;
        pages.iter().for_each(|page| self.state.put(page.key, page.value));
        self.state.put(Key::Head(key).encode(&arena), head);
        self.state.note_erasure(key);
        Ok(Some(partition))
    }

    pub(super) fn take_erasure(
        &mut self,
        key: &[u8],
        what: Erased<'_>,
        now: i64,
        out: &mut Outbox,
    ) -> Result<(), Halt> {
        if let Some(partition) = self.erase(key, what, now, out).map_err(halt)? {
            let step = self.binding.dimension.purge_step();
            let reminder = Reminder { due: now.saturating_add(step + step / 8), member: key.into() };
            self.state.checkpoint.reminders.insert(partition, reminder);
        }
        Ok(())
    }

    /// A broker purges only closed segments, and closes one only when it is written to. So once the segments that were
    /// open at an erasure are old enough, this writes to each: an erased version again, and a letter that says nothing.
    /// Returns whether any reminder was due.
    pub fn heed_reminders(&mut self, now: i64, out: &mut Outbox) -> Result<bool, Halt> {
        let reminders = &mut self.state.checkpoint.reminders;
        let due: Vec<_> = reminders.extract_if(.., |_, reminder| reminder.due <= now).collect();
        if due.is_empty() {
            return Ok(false);
        }
        for (partition, reminder) in due {
            let arena = Bump::new();
            let member = StoredPast::whole(self.state.member(&reminder.member, &arena)?)?;
            let newest = member.versions().last().map(|version| Event { kind: EventKind::Overwrite, version });
            publish_everywhere(&self.binding, newest.as_slice(), partition, out).map_err(halt)?;
        }
        Notice::Nudge.post(0..self.binding.manifest.partitions, out);
        Ok(true)
    }
}

/// The row without its erased values. The columns behind system columns say nothing of the member, and stay.
pub(super) fn blank<'a>(
    row: Row<'a>,
    erased: Erased<'_>,
    binding: &Binding,
    layout: &Layout,
    arena: &'a Bump,
) -> Row<'a> {
    let row = arena.alloc_slice_copy(row);
    for (index, column) in binding.dimension.configured_columns().iter().enumerate() {
        if column.kind != Kind::Key && erased.covers(layout.slot(index)) {
            row[index] = Cell::Absent;
        }
    }
    row
}

fn publish_everywhere(
    binding: &Binding,
    events: &[Event<'_>],
    partition: i32,
    out: &mut Outbox,
) -> Result<(), Refusal> {
    for topic in 0..binding.outputs.len() {
        publish_to(binding, events, partition, |_| Some(topic), None, out)?;
    }
    Ok(())
}

fn halt(refusal: Refusal) -> Halt {
    match refusal {
        Refusal::Fault(fault) => Halt::Stop(format!("a member cannot be erased: {fault}")),
        Refusal::State(error) => error.into(),
    }
}
