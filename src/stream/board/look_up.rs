//! Asks the workers for a member.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use bumpalo::Bump;

use super::{Board, Post, locked};
use crate::dimension::Version;
use crate::state::{Placement, StateError, StoredPast};
use crate::stream::task::{Phase, Task};

/// Bounds how long questions can keep a worker from its input.
const WAITING_QUESTIONS: usize = 16;
const ANSWER_WITHIN: Duration = Duration::from_secs(5);

/// Turns a member's versions into the answer, on the worker's thread.
pub type Describe = Box<dyn Fn(&[Version<'_>]) -> Vec<u8> + Send + Sync>;

pub(super) struct Question {
    dimension: String,
    key: Vec<u8>,
    describe: Describe,
    replies: Sender<Result<Reply, StateError>>,
}

enum Reply {
    Found(Vec<u8>),
    /// The partitions that the worker has searched.
    NotIn(Vec<i32>),
}

/// Why a look-up has no member to show.
#[derive(Debug, thiserror::Error)]
pub enum Unfound {
    #[error("the dimension has no member with that key")]
    Absent,
    #[error("{0}. Ask the instance that has it, or run `dimstream history`, which reads every partition from Kafka")]
    Elsewhere(String),
    #[error("the member may be in a partition that is still being restored; try again shortly")]
    Restoring,
    #[error("the workers are busy, or are waiting for Kafka; try again shortly")]
    Busy,
    #[error(transparent)]
    State(#[from] StateError),
}

impl Board {
    /// Asks every worker for a member, and waits for them.
    pub fn look_up(&self, dimension: &str, key: &[u8], describe: Describe) -> Result<Vec<u8>, Unfound> {
        let (replies, replied) = mpsc::channel();
        self.ask(Question { dimension: dimension.into(), key: key.into(), describe, replies })?;
        let (mut searched, deadline) = (BTreeSet::new(), Instant::now() + ANSWER_WITHIN);
        loop {
            match replied.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
                Ok(reply) => match reply? {
                    Reply::Found(answer) => return Ok(answer),
                    Reply::NotIn(partitions) => searched.extend(partitions),
                },
                Err(RecvTimeoutError::Timeout) => return Err(Unfound::Busy),
                // The last worker has dropped the question.
                Err(RecvTimeoutError::Disconnected) => return Err(whereabouts(key, &searched, &self.posts(dimension))),
            }
        }
    }

    fn ask(&self, question: Question) -> Result<(), Unfound> {
        let (mut desks, question) = (locked(&self.desks), Arc::new(question));
        if desks.values().any(|desk| desk.questions.len() >= WAITING_QUESTIONS) {
            return Err(Unfound::Busy);
        }
        desks.values_mut().for_each(|desk| desk.questions.push(question.clone()));
        Ok(())
    }
}

impl Question {
    pub(super) fn reply(&self, tasks: &[Task]) {
        // The asker may have had its answer from another worker, and gone.
        let _ = self.replies.send(self.answer(tasks));
    }

    fn answer(&self, tasks: &[Task]) -> Result<Reply, StateError> {
        let (arena, mut searched) = (Bump::new(), Vec::new());
        for task in tasks.iter().filter(|task| task.is_running() && task.deployed.name() == self.dimension) {
            let Phase::Keeping(keeper) = &task.phase else { continue };
            let member = StoredPast::whole(keeper.intake.shard.state.member(&self.key, &arena)?)?;
            let versions: Vec<_> = member.versions().collect();
            if !versions.is_empty() {
                return Ok(Reply::Found((self.describe)(&versions)));
            }
            searched.push(task.claim.index);
        }
        Ok(Reply::NotIn(searched))
    }
}

/// What follows from not finding a member in the partitions that were searched.
fn whereabouts(key: &[u8], searched: &BTreeSet<i32>, posts: &[Post]) -> Unfound {
    let Some(manifest) = posts.first().map(|post| &post.binding.manifest) else {
        return Unfound::Elsewhere("this instance holds no partition of the dimension".into());
    };
    let mut possible: BTreeSet<_> = match manifest.placement {
        Placement::ByKey => [manifest.partition_of(key)].into(),
        Placement::Direct { .. } => (0..manifest.partitions).collect(),
    };
    possible.retain(|partition| !searched.contains(partition));
    match possible.first() {
        None => Unfound::Absent,
        _ if posts.iter().any(|post| post.keeps_shard && possible.contains(&post.claim.index)) => Unfound::Restoring,
        Some(home) if manifest.placement == Placement::ByKey => {
            Unfound::Elsewhere(format!("that key belongs to partition {home}, which is in another instance"))
        }
        Some(_) => Unfound::Elsewhere(format!(
            "the member is not in this instance, which holds {} of the {} partitions; it may be in another instance",
            searched.len(),
            manifest.partitions
        )),
    }
}
