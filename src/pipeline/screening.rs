//! What is left of a change to a member that has been erased, or in a dimension that was imported.

use bumpalo::Bump;

use super::erasure::blank;
use super::{Binding, Shard};
use crate::dimension::{Action, Cell, Change, Grain, Order};
use crate::state::StoredMember;

impl Shard {
    /// `None` if the imported history has the change already.
    pub(super) fn screen<'a>(
        &self,
        binding: &Binding,
        change: &Change<'a>,
        member: &StoredMember<'a, '_>,
        arena: &'a Bump,
    ) -> Option<Change<'a>> {
        let (rules, mut change) = (&binding.dimension.rules, *change);
        if let Some(erased) = member.timeline.past.erased {
            change.row = blank(change.row, erased, binding, self.state.layout(), arena);
            change.unavailable = None;
        }
        if let Some(cutover) = self.state.checkpoint.cutover {
            let is_known = match rules.order {
                Order::Log => change.committed.unwrap_or(change.time) <= cutover,
                Order::Time => change.time <= cutover && member.facts.forgotten_before > Some(change.time),
            };
            if is_known {
                let is_fresh = change.snapshot != 0 || change.committed > Some(cutover);
                return (is_fresh && change.action != Action::Delete)
                    .then_some(Change { action: Action::Seen, ..change });
            }
        }
        // Folding a day again would merge its version with the one before, if nothing is left to tell them apart.
        if (rules.order, rules.grain) == (Order::Log, Grain::Date) && says_nothing_new(&change, member, binding) {
            change.action = Action::Seen;
        }
        Some(change)
    }
}

fn says_nothing_new(change: &Change<'_>, member: &StoredMember<'_, '_>, binding: &Binding) -> bool {
    let Some(newest) = member.newest().filter(|_| member.is_live() && change.action != Action::Delete) else {
        return false;
    };
    let mut cells = change.row.iter().zip(newest.row).take(binding.dimension.spec.columns.len());
    cells.all(|(given, stored)| *given == Cell::Absent || given == stored)
}
