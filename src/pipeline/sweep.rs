//! Visits every member of a shard, a bounded number at a time, to expire those that a marker in the inbox calls for.

use bumpalo::Bump;

use super::{Halt, Outbox, Refusal, Shard, Workspace};
use crate::dimension::Change;
use crate::state::{StateError, StoredMember, StoredPast};

/// The most members that one transaction looks at, and that it changes.
const SCANNED_AT_A_TIME: usize = 250_000;
const CHANGED_AT_A_TIME: usize = 25_000;

/// Says what to do to a member, of which the newest entry is loaded. It must say nothing once that is done, because a
/// sweep that is cut short starts again from the beginning.
pub type Decide<'d> = &'d dyn for<'a> Fn(&StoredMember<'a, '_>) -> Option<Change<'a>>;

#[derive(Debug)]
pub struct Sweep {
    /// The business keys of members that were picked and are yet to be changed.
    picked: Vec<Box<[u8]>>,
    /// Where the scan of the disk goes on, unless it has ended.
    cursor: Option<Box<[u8]>>,
}

impl Sweep {
    /// Picks among the members that the disk lacks. The rest are scanned step by step.
    pub fn start(shard: &Shard, decide: Decide<'_>) -> Result<Self, StateError> {
        let (mut sweep, mut arena) = (Self { picked: Vec::new(), cursor: Some([].into()) }, Bump::new());
        for (key, head) in shard.state.unsaved_heads() {
            sweep.consider(shard, key, head, decide, &mut arena)?;
        }
        Ok(sweep)
    }

    /// Returns whether the sweep is complete.
    pub fn step(&mut self, shard: &mut Shard, decide: Decide<'_>, now: i64, out: &mut Outbox) -> Result<bool, Halt> {
        let (binding, mut arena) = (shard.binding.clone(), Bump::new());
        if let Some(start) = self.cursor.take() {
            let (mut scanned, mut outcome) = (0, Ok(()));
            shard.state.scan_heads(&start, |key, head| {
                scanned += 1;
                if scanned > SCANNED_AT_A_TIME || self.picked.len() >= CHANGED_AT_A_TIME {
                    self.cursor = Some(key.into());
                    return false;
                }
                outcome = self.consider(shard, key, head, decide, &mut arena);
                outcome.is_ok()
            })?;
            outcome?;
        }
        for key in self.picked.split_off(self.picked.len().saturating_sub(CHANGED_AT_A_TIME)) {
            arena.reset();
            // The member may have changed since it was picked.
            let Some(change) = decide(&shard.state.member(&key, &arena)?) else { continue };
            match shard.apply_one(&binding, &change, &mut Workspace::new(&arena, now), out) {
                Ok(_) => {}
                Err(Refusal::Fault(fault)) => return Err(Halt::Stop(format!("a member cannot be expired: {fault}"))),
                Err(Refusal::State(error)) => return Err(error.into()),
            }
        }
        Ok(self.cursor.is_none() && self.picked.is_empty())
    }

    fn consider(
        &mut self,
        shard: &Shard,
        key: &[u8],
        head: &[u8],
        decide: Decide<'_>,
        arena: &mut Bump,
    ) -> Result<(), StateError> {
        arena.reset();
        if decide(&StoredPast::member(&shard.state, key, head, arena)?).is_some() {
            self.picked.push(key.into());
        }
        Ok(())
    }
}
