//! One dimension's work on one partition that the worker owns.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use bumpalo::Bump;

use super::bookmark::Bookmark;
use super::shared::Lease;
use super::topology::{Duty, Role};
use super::{Deployed, Survey};
use crate::codec::Record;
use crate::kafka::Partition;
use crate::pipeline::{Halt, Intake, Origin, Outbox, Router, Shard, Stopped, lost_input};
use crate::state::{Disk, Progress, ShardState, StateError};

pub struct Task {
    pub duty: Duty,
    pub deployed: Deployed,
    /// The partition that the group gave us.
    pub claim: Partition,
    pub phase: Phase,
    pub outbox: Outbox,
    /// Whether it has done anything since the last commit.
    pub uncommitted: bool,
}

pub enum Phase {
    /// It needs a survey, no sooner than this.
    Waiting(Duration),
    /// The survey under way is for this task, among others.
    Surveying(Option<Lease>),
    Keeping(Box<Keeper>),
    Routing {
        router: Box<Router>,
        next: i64,
    },
}

/// A shard, restoring or at work.
pub struct Keeper {
    pub intake: Intake,
    /// The offset in the changelog that the state has come to.
    pub changelog_next: i64,
    /// How many changelog records a restart would have to replay.
    pub unsaved: u64,
    /// While restoring: what the survey found.
    restoring: Option<Restoring>,
    /// The next offset of a direct source.
    source_next: i64,
    _lease: Option<Lease>,
}

struct Restoring {
    changelog_end: i64,
    claim: Range<i64>,
    inbox: Range<i64>,
    bookmarked: Option<i64>,
}

/// A partition that a task reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Input {
    Source,
    Inbox,
    Changelog,
}

impl Task {
    pub fn new(duty: Duty, deployed: Deployed, claim: Partition) -> Self {
        Self {
            duty,
            deployed,
            claim,
            phase: Phase::Waiting(Duration::ZERO),
            outbox: Outbox::default(),
            uncommitted: false,
        }
    }

    pub fn keeps_shard(&self) -> bool {
        !matches!(self.duty.role, Role::Route { .. })
    }

    pub fn keeper(&mut self) -> Option<&mut Keeper> {
        if let Phase::Keeping(keeper) = &mut self.phase { Some(keeper) } else { None }
    }

    pub fn is_running(&self) -> bool {
        match &self.phase {
            Phase::Keeping(keeper) => keeper.restoring.is_none(),
            phase => matches!(phase, Phase::Routing { .. }),
        }
    }

    /// How many offsets of the changelog are left to replay.
    pub fn restore_lag(&self) -> i64 {
        let Phase::Keeping(keeper) = &self.phase else { return 0 };
        keeper.restoring.as_ref().map_or(0, |restoring| restoring.changelog_end - keeper.changelog_next)
    }

    /// Drops all that the task holds, committed or not.
    pub fn restart(&mut self, not_before: Duration) {
        (self.phase, self.outbox, self.uncommitted) = (Phase::Waiting(not_before), Outbox::default(), false);
    }

    /// The partitions whose extents a survey must find.
    pub fn surveyed_partitions(&self) -> Vec<Partition> {
        let (deployed, index) = (&self.deployed, self.claim.index);
        let own = self.keeps_shard().then(|| [deployed.changelog_partition(index), deployed.inbox_partition(index)]);
        own.into_iter().flatten().chain([self.claim.clone()]).collect()
    }

    /// What the task reads now, and the next offset that it needs of each.
    pub fn inputs(&self) -> Vec<(Input, Partition, i64)> {
        let (deployed, index) = (&self.deployed, self.claim.index);
        match &self.phase {
            Phase::Waiting(_) | Phase::Surveying(_) => Vec::new(),
            Phase::Routing { next, .. } => vec![(Input::Source, self.claim.clone(), *next)],
            Phase::Keeping(keeper) if keeper.restoring.is_some() => {
                vec![(Input::Changelog, deployed.changelog_partition(index), keeper.changelog_next)]
            }
            Phase::Keeping(keeper) => {
                let inbox = (Input::Inbox, deployed.inbox_partition(index), keeper.intake.shard.state.checkpoint.inbox);
                let direct = self.duty.role != Role::Inbox;
                direct
                    .then(|| (Input::Source, self.claim.clone(), keeper.source_next))
                    .into_iter()
                    .chain([inbox])
                    .collect()
            }
        }
    }

    pub fn start(&mut self, survey: &Survey, bookmark: &Bookmark, disk: &Arc<dyn Disk>) -> Result<(), Halt> {
        let Phase::Surveying(lease) = &mut self.phase else { return Ok(()) };
        let (binding, index) = (self.deployed.binding.clone(), self.claim.index);
        let (claim, bookmarked) = (survey.extents[&self.claim].clone(), bookmark.get(&binding.manifest));
        if let Role::Route { source } = self.duty.role {
            // Where a bookmark is outside the partition, the home shard finds out whether anything was lost.
            let next = bookmarked.map_or(claim.start, |next| next.max(claim.start));
            resume(&self.claim, Some(next), &claim)?;
            self.phase = Phase::Routing { router: Box::new(Router::new(binding, source)), next };
            return Ok(());
        }
        let changelog = survey.extents[&self.deployed.changelog_partition(index)].clone();
        let inbox = survey.extents[&self.deployed.inbox_partition(index)].clone();
        let shard = Shard::open(binding, index, disk.clone())?;
        let saved = shard.state.progress()?.map(|progress| progress.offset);
        if saved.is_some_and(|offset| offset < changelog.start || offset > changelog.end) {
            return Err(Halt::Stop(self.lost_changelog()));
        }
        self.phase = Phase::Keeping(Box::new(Keeper {
            intake: Intake::new(shard),
            changelog_next: saved.unwrap_or(changelog.start),
            unsaved: 0,
            restoring: Some(Restoring { changelog_end: changelog.end, claim, inbox, bookmarked }),
            source_next: 0,
            _lease: lease.take(),
        }));
        self.finish_restoring()
    }

    /// Takes records of one input. `reached` is the offset up to which the input has now been read.
    pub fn take(
        &mut self,
        input: Input,
        records: &[Record<'_>],
        reached: i64,
        now: i64,
        arena: &mut Bump,
    ) -> Result<(), Halt> {
        let source = match self.duty.role {
            Role::Direct { source } | Role::Route { source } => source,
            Role::Inbox => 0,
        };
        let origin = Origin { source, topic: &self.claim.topic, partition: self.claim.index };
        let from = |next: i64| &records[records.partition_point(|record| record.offset < next)..];
        let settle = |taken: Result<(), Stopped>| match taken {
            Ok(()) => (reached, Ok(())),
            Err(Stopped { offset, halt }) => (offset, Err(halt)),
        };
        let taken;
        match (&mut self.phase, input) {
            (Phase::Routing { router, next }, _) if reached > *next => {
                (*next, taken) = settle(router.route(origin, from(*next), *next..reached, arena, &mut self.outbox));
            }
            (Phase::Keeping(keeper), Input::Changelog) if keeper.restoring.is_some() => {
                keeper.replay(from(keeper.changelog_next), reached)?;
                return self.finish_restoring();
            }
            (Phase::Keeping(keeper), Input::Source) if reached > keeper.source_next => {
                (keeper.source_next, taken) = settle(keeper.intake.take(origin, records, now, arena, &mut self.outbox));
                let (topic, partition, next) = (origin.topic, origin.partition, keeper.source_next);
                keeper.state().checkpoint.advance(topic, partition, next);
            }
            (Phase::Keeping(keeper), Input::Inbox) if reached > keeper.intake.shard.state.checkpoint.inbox => {
                let letters = from(keeper.state().checkpoint.inbox).iter().try_for_each(|letter| {
                    let taken =
                        keeper.intake.take_letter(letter.value.unwrap_or_default(), now, arena, &mut self.outbox);
                    taken.map_err(|halt| Stopped { offset: letter.offset, halt })
                });
                (keeper.state().checkpoint.inbox, taken) = settle(letters);
            }
            _ => return Ok(()),
        }
        self.uncommitted = true;
        taken
    }

    /// Once the changelog has been replayed to its end, checks that the input carries on from the checkpoint.
    fn finish_restoring(&mut self) -> Result<(), Halt> {
        let lost_changelog = self.lost_changelog();
        let Phase::Keeping(keeper) = &mut self.phase else { return Ok(()) };
        let reached = keeper.changelog_next;
        let Some(found) = keeper.restoring.take_if(|found| reached >= found.changelog_end) else { return Ok(()) };
        let has_committed = keeper.state().load_checkpoint()?;
        let revision = self.deployed.binding.manifest.revision;
        let checkpoint = &mut keeper.intake.shard.state.checkpoint;
        if !has_committed && (found.bookmarked.is_some() || found.inbox.start > 0) {
            return Err(Halt::Stop(lost_changelog));
        }
        if checkpoint.revision > revision {
            return Err(Halt::Stop("an instance with newer columns has taken over; restart with its config".into()));
        }
        checkpoint.revision = revision;
        let mut next = resume(&self.deployed.inbox_partition(self.claim.index), Some(checkpoint.inbox), &found.inbox)?;
        if self.duty.role != Role::Inbox {
            next = resume(&self.claim, checkpoint.offset(&self.claim.topic, self.claim.index), &found.claim)?;
            keeper.source_next = next;
        }
        let published = keeper.intake.shard.publish_unknown_members(&mut self.outbox);
        self.uncommitted =
            published.map_err(|fault| Halt::Stop(format!("an unknown member cannot be published: {fault}")))?;
        // The group's offsets have expired or been reset, and should show the truth again.
        self.uncommitted |= has_committed && found.bookmarked != Some(next);
        let (dimension, partition, replayed) = (self.deployed.name(), self.claim.index, keeper.unsaved);
        tracing::info!(dimension, partition, replayed, "partition restored");
        Ok(())
    }

    fn lost_changelog(&self) -> String {
        format!(
            "{} lacks records that were committed to it, so the state is not whole. Bring the topic back, or declare a \
             dimension with a new name and seed it from the warehouse table with `dimstream import`",
            self.deployed.changelog_partition(self.claim.index)
        )
    }
}

impl Keeper {
    pub fn state(&mut self) -> &mut ShardState {
        &mut self.intake.shard.state
    }

    /// Nothing may be uncommitted.
    pub fn write_back(&mut self) -> Result<(), StateError> {
        if self.state().dirty_count() > 0 {
            self.intake.shard.state.write_back(Progress { offset: self.changelog_next })?;
        }
        self.unsaved = 0;
        Ok(())
    }

    fn replay(&mut self, records: &[Record<'_>], reached: i64) -> Result<(), StateError> {
        self.state()
            .replay(records.iter().map(|record| (record.key.unwrap_or_default(), record.value.unwrap_or_default())))?;
        self.unsaved += records.len() as u64;
        self.changelog_next = self.changelog_next.max(reached);
        Ok(())
    }
}

/// The offset to read from, if the partition still has it.
fn resume(partition: &Partition, next: Option<i64>, held: &Range<i64>) -> Result<i64, Halt> {
    match next.unwrap_or(held.start) {
        next if next < held.start => Err(Halt::Stop(lost_input(&partition.topic, partition.index, next, held.start))),
        next if next > held.end => Err(Halt::Stop(format!(
            "{partition} ends at offset {}, but was read up to {next}, so the topic has been deleted and made again",
            held.end
        ))),
        next => Ok(next),
    }
}
