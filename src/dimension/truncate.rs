//! A truncate deletes every member at one place in the database's log. It reaches a shard by another road than the
//! rows do, so what came before it is told from positions and commit times, never from arrival.

use serde::{Deserialize, Serialize};

use super::calendar::SECOND;
use super::{Action, Change, Mark, Member, Order, Past, Position, Rules, SourceId};

/// How far two times may be out of order while the log is in order: a snapshot's rows have the connector's clock, and
/// MySQL stamps a statement before it waits for its lock.
const DOUBT: u64 = 60 * SECOND as u64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Truncate {
    pub source: SourceId,
    /// Never empty.
    pub position: Position,
    pub committed: Option<i64>,
    /// When it takes effect, with the source's offset added.
    pub time: i64,
}

/// A truncate that a shard has heard of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Floor {
    pub truncate: Truncate,
    /// Whether every member that the shard then had has been looked at.
    pub swept: bool,
}

/// Neither positions nor times tell which came first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Undecided;

/// When a row was known to be in the table.
#[derive(Clone, Copy, Debug)]
struct Sighting {
    position: Position,
    time: Option<i64>,
    in_snapshot: bool,
}

impl Truncate {
    /// A resent one may lack the first number of its position.
    pub fn is_same(&self, other: &Self) -> bool {
        let same_place = !self.position.is_after(&other.position) && !other.position.is_after(&self.position);
        same_place && (self.source, self.committed) == (other.source, other.committed)
    }

    pub fn follows_truncate(&self, other: &Self) -> bool {
        self.follows(Sighting { position: other.position, time: other.committed, in_snapshot: false }) == Ok(true)
    }

    /// A change that is from no log, such as a file's row, is as new as its arrival.
    pub fn follows_change(&self, change: &Change<'_>) -> Result<bool, Undecided> {
        if change.position.is_empty() && change.committed.is_none() {
            return Ok(false);
        }
        let in_snapshot = change.action == Action::Read;
        self.follows(Sighting { position: change.position, time: change.committed, in_snapshot })
    }

    /// The delete of a live member that this source last saw before the truncate.
    pub fn expiry<'a>(
        &self,
        member: &Member<'a, impl Past<'a>>,
        rules: &Rules,
    ) -> Result<Option<Change<'a>>, Undecided> {
        let Some(newest) = member.newest().filter(|_| member.is_live()) else { return Ok(None) };
        let mark = member.mark_of(self.source);
        let is_due = match mark.and_then(Sighting::last_of) {
            Some(sighting) => self.follows(sighting)?,
            // It was imported or came from a file, unless it is only another source's.
            None => (mark.is_some() || member.marks.is_empty()) && newest.time <= self.time,
        };
        // In time order, a row may be dated later than the truncate that removes it.
        let outlasts = rules.order == Order::Time && newest.source == self.source;
        let time = if outlasts { self.time.max(newest.time + 1) } else { self.time };
        Ok(is_due.then(|| Change::delete(newest.row, self.source, time)))
    }

    /// Times that contradict the positions beyond doubt mean that the positions have restarted in between.
    fn follows(&self, seen: Sighting) -> Result<bool, Undecided> {
        let is_near = seen.in_snapshot || seen.position.0[0] == self.position.0[0];
        let doubt = if is_near { DOUBT } else { 0 };
        match seen.time.zip(self.committed) {
            Some((seen, own)) if seen.abs_diff(own) > doubt => Ok(seen < own),
            _ if seen.position.is_empty() || (self.position.is_at(&seen.position) && !seen.in_snapshot) => {
                Err(Undecided)
            }
            _ => Ok(!seen.position.is_after(&self.position)),
        }
    }
}

impl Sighting {
    fn last_of(mark: &Mark) -> Option<Self> {
        let known = |time: i64| (time != 0).then_some(time);
        let sighting = match mark.read {
            Some(read) => {
                let [first, second] = read.position;
                Self { position: Position([first, second, 0, 0, 0, 0]), time: known(read.time), in_snapshot: true }
            }
            None => Self { position: mark.position, time: known(mark.committed), in_snapshot: false },
        };
        (!sighting.position.is_empty() || sighting.time.is_some()).then_some(sighting)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOUR: i64 = 3600;

    /// Whether a truncate at [7, 500] and second 10,000 follows the sighting.
    fn follows(position: [u64; 2], seconds: i64, in_snapshot: bool) -> Result<bool, Undecided> {
        let (at, time) = (|[first, second]: [u64; 2]| Position([first, second, 0, 0, 0, 0]), 10_000 * SECOND);
        let truncate = Truncate { source: SourceId(1), position: at([7, 500]), committed: Some(time), time };
        truncate.follows(Sighting { position: at(position), time: Some(time + seconds * SECOND), in_snapshot })
    }

    #[test]
    fn positions_decide_between_changes_of_about_one_time() {
        assert_eq!(follows([7, 499], 0, false), Ok(true));
        assert_eq!(follows([7, 501], 0, false), Ok(false));
        assert_eq!(follows([7, 499], 5, false), Ok(true), "the truncate waited for this one's lock");
        assert_eq!(follows([0, 499], 5, true), Ok(true), "the connector's clock is ahead");
    }

    #[test]
    fn times_decide_across_a_restart_of_the_positions() {
        assert_eq!(follows([1, 4], 1, false), Ok(false));
        assert_eq!(follows([90, 4], -1, false), Ok(true));
        assert_eq!(follows([0, 4], HOUR, true), Ok(false));
    }

    #[test]
    fn nothing_is_guessed() {
        assert_eq!(follows([7, 500], 0, false), Err(Undecided));
        assert_eq!(follows([0, 0], 5, true), Err(Undecided));
        assert_eq!(follows([0, 0], -HOUR, true), Ok(true));
    }
}
