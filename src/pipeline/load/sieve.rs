//! Finds the rows of a snapshot that change nothing. That is most of the work, and it only reads, so threads share it.

use std::sync::{Mutex, PoisonError};

use bumpalo::Bump;

use super::pairs::{Batch, Finding, Pair};
use crate::codec::file::RowDecoder;
use crate::codec::{Decoded, Mapper};
use crate::config::Source;
use crate::pipeline::expiry::Expiry;
use crate::pipeline::file_rows::FileLabel;
use crate::pipeline::{Shard, Workspace};
use crate::state::StoredPast;

/// How many pairs a thread takes at a time.
const SHARE_PAIRS: usize = 64;
/// A thread is worth starting for this many pairs.
const PAIRS_PER_THREAD: usize = 1024;

pub struct Sieve<'s> {
    pub shard: &'s Shard,
    pub source: &'s Source,
    pub label: &'s FileLabel,
    pub expiry: Expiry,
    pub now: i64,
    pub cores: usize,
}

impl Sieve<'_> {
    /// Sets the pairs' findings. This thread does `meanwhile` before it joins in.
    pub fn sift<T>(&self, batch: &mut Batch, meanwhile: impl FnOnce() -> T) -> T {
        let helpers = (batch.pairs.len() / PAIRS_PER_THREAD).min(self.cores - 1);
        let (bytes, shares) = (&batch.bytes, Mutex::new(batch.pairs.chunks_mut(SHARE_PAIRS)));
        let take_share = || shares.lock().unwrap_or_else(PoisonError::into_inner).next();
        let work = || {
            let (mut decoder, mut arena) = (RowDecoder::new(&self.label.shape, self.source), Bump::new());
            while let Some(share) = take_share() {
                arena.reset();
                let mut work = Workspace::new(&arena, self.now);
                for pair in share {
                    pair.finding = self.examine(pair, bytes, &mut decoder, &mut work).unwrap_or(Finding::NeedsWork);
                }
            }
        };
        std::thread::scope(|scope| {
            // The shares of a thread that cannot be started fall to the others.
            (0..helpers).for_each(|_| drop(std::thread::Builder::new().spawn_scoped(scope, work)));
            let outcome = meanwhile();
            work();
            outcome
        })
    }

    /// Whatever is at fault is left for the pair's turn, which meets it again.
    #[inline]
    fn examine<'a>(
        &'a self,
        pair: &Pair,
        bytes: &'a [u8],
        decoder: &mut RowDecoder,
        work: &mut Workspace<'a>,
    ) -> Option<Finding> {
        let (binding, head) = (&*self.shard.binding, pair.head(bytes));
        let row = pair.row(bytes).filter(|_| pair.starts_key && pair.ends_key && !head.is_empty())?;
        let mapper = Mapper { rules: &binding.dimension.rules, source: self.source, arena: work.arena };
        let Ok(Decoded::Change(change)) = decoder.decode(row.text, &mapper, self.label.time, self.now) else {
            return None;
        };
        let mut member = StoredPast::member(&self.shard.state, pair.key(bytes), head, work.arena).ok()?;
        let is_held = self.expiry.holds(&member);
        self.shard.leaves_alone(binding, &change, &mut member, work).then_some(Finding::Unchanged { is_held })
    }
}
