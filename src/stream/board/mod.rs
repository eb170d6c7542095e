//! Where workers post how their partitions stand, and pick up questions about members.
//!
//! Shards belong to their workers, so nobody else reads one. Each worker comes by between transactions, which costs
//! nothing per record and shows only what has been committed.

mod dead_letters;
mod look_up;
mod post;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub use dead_letters::{DeadLetterNote, RecentDeadLetters};
use look_up::Question;
pub use look_up::{Describe, Unfound};
pub use post::{Post, Stage};

use super::task::Task;

#[derive(Default)]
pub struct Board {
    /// By worker.
    desks: Mutex<BTreeMap<usize, Desk>>,
    dead_letters: Mutex<RecentDeadLetters>,
}

#[derive(Default)]
struct Desk {
    posts: Vec<Post>,
    questions: Vec<Arc<Question>>,
}

impl Board {
    /// Every task of a dimension in this instance, by topic and partition.
    pub fn posts(&self, dimension: &str) -> Vec<Post> {
        let desks = locked(&self.desks);
        let all = desks.values().flat_map(|desk| &desk.posts);
        let mut posts: Vec<_> = all.filter(|post| post.binding.dimension.name == dimension).cloned().collect();
        posts.sort_by(|a, b| a.claim.cmp(&b.claim));
        posts
    }

    /// The latest that this instance has committed, newest first.
    pub fn dead_letters(&self, dimension: &str) -> Vec<DeadLetterNote> {
        locked(&self.dead_letters).of(dimension)
    }

    /// Nothing may be uncommitted.
    pub(super) fn attend(&self, worker: usize, tasks: &[Task]) {
        let posts = tasks.iter().map(|task| Post::of(task, worker)).collect();
        let left = locked(&self.desks).insert(worker, Desk { posts, questions: Vec::new() });
        left.unwrap_or_default().questions.iter().for_each(|question| question.reply(tasks));
    }

    /// Takes over the dead letters of a transaction that has committed.
    pub(super) fn pin(&self, committed: RecentDeadLetters) {
        locked(&self.dead_letters).append(committed);
    }
}

impl std::fmt::Debug for Board {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Board").finish_non_exhaustive()
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
