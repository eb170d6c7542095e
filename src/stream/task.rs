//! One dimension's work on one partition that the worker owns.

use std::num::NonZeroU32;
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
use crate::pipeline::{Halt, Intake, Origin, Outbox, Router, Shard, Stopped};
use crate::state::{Disk, Progress, ShardState, StateError};

/// Compaction may remove a tombstone from the changelog after a day, so a disk that is older than this, and is behind,
/// could keep a record that was deleted.
const STALE_AFTER_MICROS: i64 = 20 * HOUR_MICROS;
const HOUR_MICROS: i64 = 3_600_000_000;

pub struct Task {
    pub duty: Duty,
    pub deployed: Deployed,
    /// The partition that the group gave us.
    pub claim: Partition,
    pub phase: Phase,
    pub outbox: Outbox,
    /// Whether it has done anything since the last commit.
    pub uncommitted: bool,
    pub disk: Trust,
}

/// A record that cannot be read is first blamed on the disk, and only then on the changelog.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trust {
    Trusted,
    Blamed,
    Cleared,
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
    /// The dimension stops if the next commit succeeds. That shows that the partition was ours all along: a worker that
    /// has lost it sees its successor's writes, which can look like any accident.
    Stopping {
        reason: String,
        /// Whether the shard's first member came with another Kafka key, which the service may be able to heal.
        misplaced: bool,
    },
}

/// A shard, restoring or at work.
pub struct Keeper {
    pub intake: Intake,
    /// The offset in the changelog that the state has come to.
    pub changelog_next: i64,
    /// How many changelog records a restart would have to replay.
    pub unsaved: u64,
    /// When the state was last known to be up to date.
    pub current_at: i64,
    /// What the disk says of that.
    saved_at: i64,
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
            disk: Trust::Trusted,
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

    /// Lets a running shard write what the purge of its erasures needs by now.
    pub fn heed_reminders(&mut self, now: i64) -> Result<(), Halt> {
        if let Phase::Keeping(keeper) = &mut self.phase
            && keeper.restoring.is_none()
        {
            self.uncommitted |= keeper.intake.shard.heed_reminders(now, &mut self.outbox)?;
        }
        Ok(())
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

    /// Whether a member has come to a shard that has never had one, of a source that was only presumed to be keyed.
    pub fn is_misplaced(&self) -> bool {
        let (Phase::Keeping(keeper), Role::Direct { source }) = (&self.phase, self.duty.role) else { return false };
        keeper.intake.has_new_members
            && keeper.intake.shard.state.checkpoint.key_framing.is_none()
            && self.deployed.binding.dimension.sources[source].spec.keyed.is_none()
    }

    /// What the task reads now, and the next offset that it needs of each.
    pub fn inputs(&self) -> Vec<(Input, Partition, i64)> {
        let (deployed, index) = (&self.deployed, self.claim.index);
        match &self.phase {
            Phase::Waiting(_) | Phase::Surveying(_) | Phase::Stopping { .. } => Vec::new(),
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

    /// A task commits as soon as it runs, even with no input. That notes where its input began, so that no later loss
    /// goes unseen, and puts right a bookmark that has expired or been reset.
    pub fn start(&mut self, survey: &Survey, bookmark: &Bookmark, disk: &Arc<dyn Disk>, now: i64) -> Result<(), Halt> {
        let Phase::Surveying(lease) = &mut self.phase else { return Ok(()) };
        let (deployed, index) = (&self.deployed, self.claim.index);
        let binding = deployed.binding.clone();
        deployed.replaced_topic(&survey.topics).map_or(Ok(()), |reason| Err(Halt::Stop(reason)))?;
        let extent = |partition: &Partition| {
            survey.extents.get(partition).cloned().ok_or_else(|| Halt::Later(format!("{partition} does not exist")))
        };
        let (claim, bookmarked) = (extent(&self.claim)?, bookmark.get(&binding.manifest));
        if let Role::Route { source } = self.duty.role {
            // With no bookmark, the home shard finds out from the first parcel whether anything was lost.
            let next = deployed.resume(&self.claim, bookmarked, &claim)?;
            let mut router = Box::new(Router::new(binding, source));
            let origin = Origin { source, topic: &self.claim.topic, partition: index };
            let opened = router.route(origin, &[], next..next, &mut Bump::new(), &mut self.outbox);
            (self.phase, self.uncommitted) = (Phase::Routing { router, next }, true);
            return opened.map_err(|stopped| stopped.halt);
        }
        if survey.topics[&*self.claim.topic].partitions < binding.manifest.partitions {
            return Err(Halt::Stop(format!(
                "topic {} has fewer partitions than before, so members have moved between them. Stop the service and \
                 run `dimstream reshard`",
                self.claim.topic
            )));
        }
        let (changelog, inbox) =
            (extent(&deployed.changelog_partition(index))?, extent(&deployed.inbox_partition(index))?);
        if self.disk == Trust::Blamed {
            disk.clear(binding.manifest.area(index))?;
            self.disk = Trust::Cleared;
        }
        let mut shard = Shard::open(binding, index, disk.clone())?;
        let mut saved = shard.state.progress()?;
        // The last offset is a transaction's marker.
        let is_stale =
            |saved: &mut Progress| now - saved.current_at > STALE_AFTER_MICROS && saved.offset + 1 < changelog.end;
        if changelog.start == 0 && saved.take_if(is_stale).is_some() {
            tracing::info!(dimension = deployed.name(), partition = index, "the local state is too old to be used");
            shard.state.clear()?;
        }
        let saved = saved.unwrap_or(Progress { offset: 0, current_at: now });
        // Compaction leaves a partition's start at 0. Only retention or an operator moves it.
        if saved.offset < changelog.start || saved.offset > changelog.end {
            return Err(deployed.lost_changelog(index));
        } else if changelog.start > 0 {
            tracing::warn!("{}; only this state folder is whole", deployed.lost_changelog(index));
        }
        self.phase = Phase::Keeping(Box::new(Keeper {
            intake: Intake::new(shard),
            changelog_next: saved.offset,
            unsaved: 0,
            current_at: saved.current_at,
            saved_at: saved.current_at,
            restoring: Some(Restoring { changelog_end: changelog.end, claim, inbox, bookmarked }),
            source_next: 0,
            _lease: lease.take(),
        }));
        self.finish_restoring(now)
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
                return self.finish_restoring(now);
            }
            (Phase::Keeping(keeper), Input::Source) if reached > keeper.source_next => {
                (keeper.source_next, taken) = settle(keeper.intake.take(origin, records, now, arena, &mut self.outbox));
                let (log, next) = (self.deployed.binding.manifest.log_name(origin.topic), keeper.source_next);
                keeper.state().checkpoint.advance(&log, origin.partition, next);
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
    fn finish_restoring(&mut self, now: i64) -> Result<(), Halt> {
        let Phase::Keeping(keeper) = &mut self.phase else { return Ok(()) };
        let (deployed, index, reached) = (&self.deployed, self.claim.index, keeper.changelog_next);
        let Some(found) = keeper.restoring.take_if(|found| reached >= found.changelog_end) else { return Ok(()) };
        let has_committed = keeper.state().load_checkpoint()?;
        let (manifest, checkpoint) = (&deployed.binding.manifest, &mut keeper.intake.shard.state.checkpoint);
        if !has_committed && found.bookmarked.is_some() {
            return Err(deployed.lost_changelog(index));
        }
        if checkpoint.revision > manifest.revision {
            return Err(Halt::Stop("an instance with newer settings has taken over; restart with its config".into()));
        }
        checkpoint.revision = manifest.revision;
        let life = NonZeroU32::new(manifest.life(&deployed.inbox));
        let inbox = (std::mem::replace(&mut checkpoint.inbox_life, life) == life).then_some(checkpoint.inbox);
        checkpoint.inbox = deployed.resume(&deployed.inbox_partition(index), inbox, &found.inbox)?;
        if self.duty.role != Role::Inbox {
            let log = manifest.log_name(&self.claim.topic);
            keeper.source_next = deployed.resume(&self.claim, checkpoint.offset(&log, index), &found.claim)?;
            checkpoint.advance(&log, index, keeper.source_next);
        }
        let published = keeper.intake.shard.publish_unknown_members(&mut self.outbox);
        published.map_err(|fault| Halt::Stop(format!("an unknown member cannot be published: {fault}")))?;
        (keeper.current_at, self.uncommitted) = (now, true);
        tracing::info!(dimension = deployed.name(), partition = index, replayed = keeper.unsaved, "partition restored");
        Ok(())
    }
}

impl Keeper {
    pub fn state(&mut self) -> &mut ShardState {
        &mut self.intake.shard.state
    }

    /// Nothing may be uncommitted.
    pub fn write_back(&mut self) -> Result<(), StateError> {
        if self.state().dirty_count() > 0 {
            self.intake
                .shard
                .state
                .write_back(Progress { offset: self.changelog_next, current_at: self.current_at })?;
            self.saved_at = self.current_at;
        }
        self.unsaved = 0;
        self.state().purge()
    }

    /// Keeps the disk of a quiet shard from looking stale after a crash. Nothing may be uncommitted.
    pub fn write_back_hourly(&mut self) -> Result<(), StateError> {
        if self.current_at - self.saved_at > HOUR_MICROS { self.write_back() } else { Ok(()) }
    }

    fn replay(&mut self, records: &[Record<'_>], reached: i64) -> Result<(), StateError> {
        self.state().replay(records.iter().map(Record::pair))?;
        self.unsaved += records.len() as u64;
        self.changelog_next = self.changelog_next.max(reached);
        Ok(())
    }
}
