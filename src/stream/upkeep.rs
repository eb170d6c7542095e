//! Between transactions: keeps a worker's caches within their budget, and its disk close enough to the changelog.

use super::task::{Keeper, Task};
use crate::state::StateError;

/// The Kafka clients' buffers for a shard's partitions, which come out of the caches' share.
const SHARD_BYTES: usize = 256 << 10;
/// Each is an open file. The largest shards come first.
const MOST_OVERFLOWS: usize = 32;

/// What one worker may use.
#[derive(Clone, Copy, Debug)]
pub struct Budget {
    pub cache_bytes: usize,
    /// How many changelog records the disk may lack. This sets how long a restart takes.
    pub unsaved_records: u64,
}

impl Budget {
    fn cache_room(self, shards: usize) -> usize {
        self.cache_bytes.saturating_sub(shards * SHARD_BYTES).max(self.cache_bytes / 4)
    }
}

/// Whether the caches have outgrown their budget. They can shrink only once the transaction has ended.
pub fn is_due(budget: Budget, tasks: &mut [Task]) -> bool {
    let caches = tasks.iter_mut().filter_map(Task::keeper).map(|keeper| keeper.state().cached_bytes());
    let (shards, total) = caches.fold((0, 0), |(shards, total), bytes| (shards + 1, total + bytes));
    total > budget.cache_room(shards)
}

/// Returns how many bytes the caches hold afterwards.
pub fn keep_within(budget: Budget, tasks: &mut [Task]) -> Result<usize, StateError> {
    let mut keepers: Vec<&mut Keeper> = tasks.iter_mut().filter_map(Task::keeper).collect();
    for keeper in keepers.iter_mut().filter(|keeper| keeper.intake.shard.state.awaits_purge()) {
        keeper.write_back()?;
    }
    let cached = |keeper: &&mut Keeper| keeper.intake.shard.state.cached_bytes();
    while keepers.iter().map(|keeper| keeper.unsaved).sum::<u64>() > budget.unsaved_records
        && let Some(keeper) = keepers.iter_mut().max_by_key(|keeper| keeper.unsaved)
    {
        keeper.write_back()?;
        // Sealed pages are seldom read again.
        keeper.state().evict(usize::MAX)?;
    }
    keepers.sort_by_key(|keeper| std::cmp::Reverse(cached(keeper)));
    let mut total: usize = keepers.iter().map(cached).sum();
    let room = budget.cache_room(keepers.len());
    for keeper in &mut keepers {
        let before = cached(keeper);
        keeper.state().read_ahead((room / 8 * 7).saturating_sub(total))?;
        total += cached(keeper) - before;
    }
    let excess = total.saturating_sub(room);
    // Freeing more than is needed makes the next transaction a long one, and the next write-back a large one.
    let target = if excess > 0 { room / 8 * 7 } else { room };
    for index in 0..keepers.len() {
        if total <= target {
            break;
        }
        let indexes = keepers.iter_mut().filter_map(|keeper| keeper.state().overflow_index_bytes());
        let (overflows, index_bytes) = indexes.fold((0, 0), |(count, all), bytes| (count + 1, all + bytes));
        let keeper = &mut *keepers[index];
        let (before, own_index) = (keeper.state().cached_bytes(), keeper.state().overflow_index_bytes());
        keeper.write_back()?;
        let state = keeper.state();
        if own_index.is_some() || overflows < MOST_OVERFLOWS {
            state.allow_overflow((room / 2).saturating_sub(index_bytes - own_index.unwrap_or(0)))?;
        }
        state.evict((before - own_index.unwrap_or(0)).saturating_sub(excess) / 2)?;
        total = total - before + state.cached_bytes();
    }
    Ok(total)
}
