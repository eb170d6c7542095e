//! One thread's share of the service. It owns its partitions outright, and takes no lock for a record.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use bumpalo::Bump;

use super::bookmark::Bookmark;
use super::interruption::Interruption;
use super::reading::Reading;
use super::task::{Input, Keeper, Phase, Task, Trust};
use super::topology::Role;
use super::transaction::Transaction;
use super::{Link, ServiceError, Shared, upkeep};
use crate::kafka::{self, Batch, GroupChange, KafkaError, Partition, Tail};
use crate::pipeline::Halt;
use crate::state::StateError;

/// How long a transaction stays open while there is more input. With none, it commits at once.
const COMMIT_EVERY: Duration = Duration::from_millis(100);
/// Behind a backlog of this many records, a longer transaction delays nothing and costs less.
const BACKLOG: i64 = 100_000;
const COMMIT_BACKLOG_EVERY: Duration = Duration::from_secs(1);
/// Rebalances come in runs, and each waits for the open transaction.
const REBALANCES_END: Duration = Duration::from_secs(2);
const IDLE_WAIT: Duration = Duration::from_millis(100);
/// Input ends any wait at once. Only the group, the status page and a shutdown notice a longer one.
const DOZE_WAIT: Duration = Duration::from_millis(500);
const DOZE_AFTER: Duration = Duration::from_secs(3);
const BUSY_WAIT: Duration = Duration::from_millis(5);
const RETRY_AFTER: Duration = Duration::from_secs(1);

pub struct Worker<L> {
    tasks: Vec<Task>,
    link: L,
    shared: Arc<Shared>,
    index: usize,
    reading: Reading,
    /// Whether the tasks have changed since `reading` last followed them.
    rearranged: bool,
    bookmarks: BTreeMap<Partition, Bookmark>,
    transaction: Transaction,
    surveying: bool,
    has_joined: bool,
    /// How many interruptions there have been since the last commit.
    setbacks: u32,
    /// When input or the group last gave it something to do.
    stirred: Duration,
    rebalanced: Duration,
    arena: Bump,
}

impl<L: Link> Worker<L> {
    pub fn new(link: L, shared: Arc<Shared>, index: usize) -> Self {
        let (tasks, reading, bookmarks, transaction, arena) = Default::default();
        let (rearranged, surveying, has_joined, setbacks, stirred, rebalanced) = Default::default();
        Self {
            tasks,
            link,
            shared,
            index,
            reading,
            rearranged,
            bookmarks,
            transaction,
            surveying,
            has_joined,
            setbacks,
            stirred,
            rebalanced,
            arena,
        }
    }

    /// Does a little work. It blocks only briefly, unless a broker does not answer.
    pub fn step(&mut self) -> Result<(), ServiceError> {
        let stepped = self.try_step();
        self.settle(stepped)
    }

    /// Commits what is open, and writes the caches back so that the next start replays nothing.
    pub fn finish(mut self) -> Result<L, ServiceError> {
        if self.tasks.iter().any(|task| task.uncommitted) {
            // A task that halted as a transaction failed is left to commit without a producer.
            let committed = self.link.connect_producer().map_err(Into::into).and_then(|()| self.commit());
            self.settle(committed)?;
        }
        self.release(|_| true)?;
        Ok(self.link)
    }

    fn try_step(&mut self) -> Result<(), Interruption> {
        self.shared.status.beat(self.index, self.has_joined && self.tasks.iter().all(Task::is_running));
        if self.transaction.opened.is_none() {
            self.between_transactions()?;
        }
        let open_for = self.transaction.opened.map(|opened| self.link.elapsed() - opened);
        let behind = self.reading.behind(&self.link);
        let wait = match open_for {
            Some(_) if behind == 0 => Duration::ZERO,
            Some(_) => BUSY_WAIT,
            None if !self.has_joined || self.surveying => BUSY_WAIT,
            None if self.link.elapsed() - self.stirred < DOZE_AFTER => IDLE_WAIT,
            None => DOZE_WAIT,
        };
        let batch = self.link.fetch(wait);
        if let Some(batch) = &batch {
            self.stirred = self.link.elapsed();
            self.deliver(&**batch)?;
        }
        let idle = batch.is_none() && wait.is_zero();
        let is_settled = self.link.elapsed() - self.rebalanced >= REBALANCES_END;
        let may_linger = behind >= BACKLOG && is_settled && !upkeep::is_due(self.shared.budget, &mut self.tasks);
        let longest = if may_linger { COMMIT_BACKLOG_EVERY } else { COMMIT_EVERY };
        if idle || self.rearranged || open_for.is_some_and(|open_for| open_for >= longest) {
            self.commit()?;
        }
        Ok(())
    }

    fn between_transactions(&mut self) -> Result<(), Interruption> {
        for change in self.link.poll_group()? {
            self.rebalanced = self.link.elapsed();
            self.stirred = self.rebalanced;
            self.rebalance(change)?;
        }
        let status = self.shared.status.clone();
        self.release(|task| status.is_stopped(task.deployed.name()))?;
        // This must come before any survey, since it decides the outcome of a commit that failed.
        self.link.connect_producer()?;
        self.start_tasks()?;
        if std::mem::take(&mut self.rearranged) {
            self.reading.follow(&self.tasks, &mut self.link)?;
        }
        for (index, task) in self.tasks.iter_mut().enumerate() {
            task.heed_reminders(self.link.now()).map_err(|halt| Interruption::Unsound(index, halt))?;
        }
        self.commit()?;
        self.tasks.iter_mut().filter_map(Task::keeper).try_for_each(Keeper::write_back_hourly)?;
        let cached = upkeep::keep_within(self.shared.budget, &mut self.tasks)?;
        status.metrics.worker(self.index, cached, self.tasks.iter().map(Task::restore_lag).sum());
        status.board.attend(self.index, &self.tasks);
        Ok(())
    }

    fn rebalance(&mut self, change: GroupChange) -> Result<(), StateError> {
        match change {
            GroupChange::Revoked(partitions) => {
                self.bookmarks.retain(|partition, _| !partitions.contains(partition));
                self.release(|task| partitions.contains(&task.claim))?;
            }
            GroupChange::Assigned(partitions) => {
                self.has_joined = true;
                for claim in partitions {
                    for duty in self.shared.topology.duties(&claim.topic) {
                        let deployed = &self.shared.topology.dimensions[duty.dimension];
                        if !matches!(duty.role, Role::Route { .. })
                            && claim.index >= deployed.binding.manifest.partitions
                        {
                            self.shared.stop(duty.dimension, deployed.outgrown(&claim.topic));
                        }
                        self.tasks.push(Task::new(*duty, deployed.clone(), claim.clone()));
                    }
                }
            }
        }
        Ok(())
    }

    /// Ends tasks, leaving their state on disk in case the partition comes back. Nothing may be uncommitted.
    fn release(&mut self, goes: impl Fn(&Task) -> bool) -> Result<(), StateError> {
        let mut released: Vec<_> = self.tasks.extract_if(.., |task| goes(task)).collect();
        self.rearranged |= !released.is_empty();
        released.iter_mut().filter_map(Task::keeper).try_for_each(Keeper::write_back)
    }

    /// Surveys the partitions of waiting tasks, one survey at a time, and starts the tasks when it is in.
    fn start_tasks(&mut self) -> Result<(), Interruption> {
        if let Some(survey) = self.link.surveyed() {
            (self.surveying, self.rearranged) = (false, true);
            let survey =
                survey.inspect_err(|_| self.restart(|task| matches!(task.phase, Phase::Surveying(_)), RETRY_AFTER))?;
            for index in 0..self.tasks.len() {
                let (task, topology) = (&self.tasks[index], &self.shared.topology);
                if !matches!(task.phase, Phase::Surveying(_)) {
                    continue;
                }
                let mut found = Bookmark::read(survey.committed.get(&task.claim));
                let readers =
                    topology.duties(&task.claim.topic).iter().map(|duty| &topology.dimensions[duty.dimension]);
                found.keep_only(readers.map(|deployed| &deployed.binding.manifest));
                // Other tasks may have moved the bookmark on since the survey.
                let bookmark = self.bookmarks.entry(task.claim.clone()).or_default();
                bookmark.merge(&found);
                let started = self.tasks[index].start(&survey, bookmark, &self.shared.disk, self.link.now());
                started.or_else(|halt| self.halt_before_work(index, halt, false))?;
            }
        }
        if self.surveying {
            return Ok(());
        }
        let (mut claimed, mut read, elapsed) = (BTreeSet::new(), BTreeSet::new(), self.link.elapsed());
        for task in self.tasks.iter_mut().filter(|task| matches!(task.phase, Phase::Waiting(until) if until <= elapsed))
        {
            let area = task.deployed.binding.manifest.area(task.claim.index);
            let lease = task.keeps_shard().then(|| self.shared.lease(area));
            if !matches!(lease, Some(None)) {
                task.phase = Phase::Surveying(lease.flatten());
                claimed.insert(task.claim.clone());
                read.extend(task.surveyed_partitions());
            }
        }
        self.surveying = !claimed.is_empty();
        if self.surveying {
            self.link.start_survey(claimed.into_iter().collect(), read.into_iter().collect());
        }
        Ok(())
    }

    fn deliver(&mut self, batch: &dyn Batch) -> Result<(), Interruption> {
        let (records, now) = (Bump::new(), self.link.now());
        let mut halts: Vec<(usize, Halt, bool)> = Vec::new();
        for delivery in batch.deliveries(&records) {
            if let Tail::Trouble(trouble) = &delivery.tail {
                tolerate(trouble.clone())?;
            }
            let Some((reached, readers)) = self.reading.advance(&delivery) else { continue };
            for (index, input) in readers {
                if halts.iter().any(|(halted, ..)| *halted == index) {
                    continue;
                }
                let task = &mut self.tasks[index];
                let take = |task: &mut Task| task.take(input, delivery.records, reached, now, &mut self.arena);
                let mut taken = self.transaction.enlist(task, &mut self.link, take)?;
                match (&delivery.tail, input) {
                    (Tail::OutOfRange, _) => {
                        taken = taken.and(Err(Halt::Later(format!("{} has been trimmed", delivery.topic))))
                    }
                    (Tail::End(_), Input::Source | Input::Inbox) => {
                        task.deployed.binding.dimension.warn_of_unsupplied()
                    }
                    _ => {}
                }
                self.rearranged |= input == Input::Changelog && task.is_running();
                if let Err(halt) = taken {
                    if input == Input::Changelog || matches!(halt, Halt::State(_)) {
                        return Err(Interruption::Unsound(index, halt));
                    }
                    halts.push((index, halt, task.is_misplaced()));
                }
            }
        }
        if !halts.is_empty() {
            // What came before each halt is sound.
            self.commit()?;
        }
        halts.into_iter().try_for_each(|(index, halt, misplaced)| {
            if matches!(halt, Halt::Unfinished) {
                self.rearranged = true;
                return Ok(());
            }
            self.tasks[index].keeper().map_or(Ok(()), Keeper::write_back)?;
            self.halt_before_work(index, halt, misplaced)
        })
    }

    /// For a task that has nothing in the open transaction.
    fn halt_before_work(&mut self, index: usize, halt: Halt, misplaced: bool) -> Result<(), Interruption> {
        let task = &mut self.tasks[index];
        task.restart(self.link.elapsed() + RETRY_AFTER);
        self.rearranged = true;
        let reason = match halt {
            Halt::Later(trouble) => {
                kafka::warn(&trouble);
                return Ok(());
            }
            Halt::Unfinished => return Ok(()),
            Halt::State(error @ (StateError::Disk(_) | StateError::Corrupt(_))) => return Err(error.into()),
            Halt::State(error) if task.disk == Trust::Trusted => {
                let (dimension, partition) = (task.deployed.name(), task.claim.index);
                tracing::warn!(dimension, partition, "{error}; restoring the partition from Kafka");
                task.disk = Trust::Blamed;
                return Ok(());
            }
            Halt::State(error) => format!("partition {}: {error}", task.claim.index),
            Halt::Stop(reason) => reason,
        };
        (task.phase, task.uncommitted) = (Phase::Stopping { reason, misplaced }, true);
        Ok(())
    }

    fn commit(&mut self) -> Result<(), Interruption> {
        if self.tasks.iter().any(|task| task.uncommitted) {
            self.transaction.commit(&mut self.tasks, &mut self.bookmarks, &self.shared, &mut self.link)?;
            self.setbacks = 0;
        }
        Ok(())
    }

    fn restart(&mut self, which: impl Fn(&Task) -> bool, after: Duration) {
        let until = self.link.elapsed() + after;
        self.tasks.iter_mut().filter(|task| which(task)).for_each(|task| task.restart(until));
        self.rearranged = true;
    }

    /// After any interruption, whatever was not committed is done again from the changelog.
    fn settle(&mut self, outcome: Result<(), Interruption>) -> Result<(), ServiceError> {
        let Err(interruption) = outcome else { return Ok(()) };
        if self.transaction.abandon() {
            self.shared.status.metrics.aborted();
            self.link.drop_producer();
        }
        self.restart(|task| task.uncommitted, RETRY_AFTER.min(RETRY_AFTER / 5 * self.setbacks));
        self.setbacks = self.setbacks.saturating_add(1);
        // The rest of a batch may have gone undelivered, so every pass starts again.
        self.reading.rewind();
        match interruption {
            Interruption::Fatal(error) => return Err(error),
            Interruption::Kafka(error) => tolerate(error)?,
            Interruption::Stop(dimension, reason) => self.shared.stop(dimension, reason),
            Interruption::Unsound(index, halt) => {
                let halted = self.halt_before_work(index, halt, false);
                return self.settle(halted);
            }
        }
        Ok(())
    }
}

fn tolerate(error: KafkaError) -> Result<(), KafkaError> {
    match error {
        KafkaError::Passing(trouble) => {
            kafka::warn(&trouble);
            Ok(())
        }
        lasting => Err(lasting),
    }
}
