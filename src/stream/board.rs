//! Where workers post how their partitions stand, and pick up questions about members.
//!
//! Shards belong to their workers, so nobody else reads one. Each worker comes by between transactions, which costs
//! nothing per record and shows only what has been committed.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use bumpalo::Bump;
use serde::Serialize;

use super::task::{Phase, Task};
use crate::dimension::Version;
use crate::kafka::Partition;
use crate::pipeline::Binding;
use crate::state::{Placement, StateError, StoredPast};

const RECENT_DEAD_LETTERS: usize = 20;
/// Bounds how long questions can keep a worker from its input.
const WAITING_QUESTIONS: usize = 16;
const ANSWER_WITHIN: Duration = Duration::from_secs(5);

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

/// The latest of each dimension, newest first.
#[derive(Debug, Default)]
pub struct RecentDeadLetters(BTreeMap<String, VecDeque<DeadLetterNote>>);

/// Says where a dead letter came from and what is wrong. It holds nothing of the record, so erasure need not reach it.
#[derive(Clone, Debug, Serialize)]
pub struct DeadLetterNote {
    pub time: String,
    pub code: String,
    pub message: String,
    pub topic: String,
    pub partition: Option<i64>,
    pub offset: Option<i64>,
}

/// Turns a member's versions into the answer, on the worker's thread.
pub type Describe = Box<dyn Fn(&[Version<'_>]) -> Vec<u8> + Send + Sync>;

struct Question {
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
        locked(&self.dead_letters).0.get(dimension).into_iter().flatten().cloned().collect()
    }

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

    /// Nothing may be uncommitted.
    pub(super) fn attend(&self, worker: usize, tasks: &[Task]) {
        let posts = tasks.iter().map(|task| Post::of(task, worker)).collect();
        let left = locked(&self.desks).insert(worker, Desk { posts, questions: Vec::new() });
        for question in left.unwrap_or_default().questions {
            // The asker may have had its answer from another worker, and gone.
            let _ = question.replies.send(question.answer(tasks));
        }
    }

    /// Takes over the dead letters of a transaction that has committed.
    pub(super) fn pin(&self, committed: RecentDeadLetters) {
        for (dimension, notes) in committed.0 {
            locked(&self.dead_letters).add(&dimension, notes.into_iter().rev());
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

impl std::fmt::Debug for Board {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Board").finish_non_exhaustive()
    }
}

impl Post {
    fn of(task: &Task, worker: usize) -> Self {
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

impl RecentDeadLetters {
    /// Notes the last of those in a task's outbox.
    pub(super) fn note(&mut self, task: &Task, now: impl Fn() -> i64) {
        let letters = &task.outbox.dead_letters;
        for letter in &letters[letters.len().saturating_sub(RECENT_DEAD_LETTERS)..] {
            // Ours come after the record's own.
            let header = |name: &str| {
                let found = letter.headers.iter().rfind(|(own, _)| own.strip_prefix("__connect.errors.") == Some(name));
                String::from_utf8_lossy(found.and_then(|(_, value)| value.as_deref()).unwrap_or_default()).into_owned()
            };
            let note = DeadLetterNote {
                time: crate::dimension::Value::Timestamp(now()).to_string(),
                code: header("exception.class.name"),
                message: header("exception.message"),
                topic: header("topic"),
                partition: header("partition").parse().ok(),
                offset: header("offset").parse().ok(),
            };
            self.add(task.deployed.name(), [note]);
        }
    }

    fn add(&mut self, dimension: &str, oldest_first: impl IntoIterator<Item = DeadLetterNote>) {
        let notes = self.0.entry(dimension.into()).or_default();
        oldest_first.into_iter().for_each(|note| notes.push_front(note));
        notes.truncate(RECENT_DEAD_LETTERS);
    }
}

impl Question {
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

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
