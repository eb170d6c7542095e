//! Whether a member has changed since a record that was not applied. Only log order needs to know.

use super::{Action, Change, Member, Order, Past, Rules, SourceId, fold};

/// A record's place in its source's topic.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Arrival {
    pub source: SourceId,
    /// -1 for a change that is no record of the topic.
    pub partition: i32,
    pub offset: i64,
}

impl<'a, P: Past<'a>> Member<'a, P> {
    /// Remembers where a change that had an effect came from, unless the member's marks say as much. Times alone
    /// would not do, since the records of one batch share a millisecond.
    #[inline]
    pub fn note_arrival(&mut self, change: &Change<'_>, place: Option<(i32, i64)>, rules: &Rules) {
        if rules.order == Order::Time || change.action == Action::Seen {
            return;
        }
        let (partition, offset) = place.unwrap_or((-1, 0));
        let marks_suffice = match place {
            Some(_) => has_position(change) && !change.position.is_shared() && rules.sources.len() == 1,
            None => self.marks.iter().all(|mark| mark.position.is_empty()),
        };
        self.facts.changed_by = (!marks_suffice).then_some(Arrival { source: change.source, partition, offset });
    }

    /// Where the order cannot be told, it has.
    pub fn has_changed_since(&self, change: &Change<'_>, arrival: Arrival, by_wall_clock: bool, rules: &Rules) -> bool {
        // A placeholder is waiting for just such a record.
        let Some(newest) = self.newest().filter(|newest| !fold::is_inferred(rules, newest.row)) else { return false };
        let own = self.mark_of(change.source);
        match self.facts.changed_by {
            _ if own.is_some_and(|mark| mark.has_seen(change)) => true,
            Some(last) if (last.source, last.partition) == (arrival.source, arrival.partition) => {
                // A later time at an earlier offset means that the topic has been made again.
                let time = change.committed.unwrap_or(change.time);
                last.offset >= arrival.offset || (!by_wall_clock && own.is_some_and(|mark| mark.committed > time))
            }
            None if has_position(change) && own.is_some_and(|mark| !mark.position.is_empty()) => false,
            _ => self.marks.iter().map(|mark| mark.committed).chain([newest.time]).any(|time| time >= change.time),
        }
    }
}

fn has_position(change: &Change<'_>) -> bool {
    change.action != Action::Read && change.committed.is_some() && !change.position.is_empty()
}
