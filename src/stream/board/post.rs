//! How each task stands.

use std::sync::Arc;

use serde::Serialize;

use crate::kafka::Partition;
use crate::pipeline::Binding;
use crate::stream::task::{Phase, Task};

/// How one task stood when its worker last came by.
#[derive(Clone, Debug)]
pub struct Post {
    pub binding: Arc<Binding>,
    pub claim: Partition,
    /// The offset up to which the claim has been read and committed.
    pub next: Option<i64>,
    pub worker: usize,
    pub stage: Stage,
    pub keeps_shard: bool,
    /// The offset in the changelog that the shard has come to, and how many are left to replay.
    pub changelog: (i64, i64),
    pub cache_bytes: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    Starting,
    Restoring,
    Running,
}

impl Post {
    pub(super) fn of(task: &Task, worker: usize) -> Self {
        let keeper = if let Phase::Keeping(keeper) = &task.phase { Some(keeper) } else { None };
        let stage = match keeper {
            _ if task.is_running() => Stage::Running,
            Some(_) => Stage::Restoring,
            None => Stage::Starting,
        };
        Self {
            binding: task.deployed.binding.clone(),
            claim: task.claim.clone(),
            next: task.inputs().into_iter().find(|(_, input, _)| *input == task.claim).map(|(.., next)| next),
            worker,
            stage,
            keeps_shard: task.keeps_shard(),
            changelog: (keeper.map_or(0, |keeper| keeper.changelog_next), task.restore_lag()),
            cache_bytes: keeper.map_or(0, |keeper| keeper.intake.shard.state.cached_bytes()),
        }
    }
}

impl Stage {
    pub const ALL: [(Self, &str); 3] =
        [(Self::Starting, "starting"), (Self::Restoring, "restoring"), (Self::Running, "running")];
}
