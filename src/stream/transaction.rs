//! The worker's open transaction: everything that its tasks produce, and the offsets that they have reached.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::board::RecentDeadLetters;
use super::bookmark::Bookmark;
use super::interruption::Interruption;
use super::task::{Phase, Task};
use super::topology::Role;
use super::{Link, Shared};
use crate::kafka::{KafkaError, Partition};
use crate::pipeline::Outbox;
use crate::state::prefetch;

/// The batch call is given this many records at a time, so that their bytes are still in the processor's cache.
const SEND_RECORDS: usize = 256;
/// So little output waits for the commit, and follows the offsets. A transaction's first request is refused while the
/// last one's markers are being written: librdkafka then tries the offsets again at once, but records only after 20 ms.
const HELD_BYTES: usize = 256 << 10;

#[derive(Debug, Default)]
pub struct Transaction {
    /// When the first of its work was done.
    pub opened: Option<Duration>,
    has_begun: bool,
    held_bytes: usize,
    dead_letters: RecentDeadLetters,
    /// The tasks take turns with one outbox's room, since there can be hundreds of them.
    spare: Outbox,
}

impl Transaction {
    /// Lets a task work, and takes on what it has to publish.
    pub fn enlist<T>(
        &mut self,
        task: &mut Task,
        link: &mut impl Link,
        work: impl FnOnce(&mut Task) -> T,
    ) -> Result<T, KafkaError> {
        task.outbox.take_room_from(&mut self.spare);
        let before = task.outbox.bytes.len();
        let outcome = work(task);
        if task.uncommitted {
            self.opened.get_or_insert_with(|| link.elapsed());
            self.held_bytes += task.outbox.bytes.len() - before;
            if self.held_bytes > HELD_BYTES || !task.outbox.dead_letters.is_empty() || self.has_begun {
                self.begin(link)?;
                self.send(task, link)?;
            }
        }
        self.spare.take_room_from(&mut task.outbox);
        Ok(outcome)
    }

    /// Forgets the transaction. Returns whether one was open.
    pub fn abandon(&mut self) -> bool {
        std::mem::take(self).opened.is_some()
    }

    fn begin(&mut self, link: &mut impl Link) -> Result<(), KafkaError> {
        self.opened.get_or_insert_with(|| link.elapsed());
        if std::mem::replace(&mut self.has_begun, true) { Ok(()) } else { link.begin() }
    }

    /// Produces what a task has in its outbox.
    fn send(&mut self, task: &mut Task, link: &mut impl Link) -> Result<(), KafkaError> {
        let (out, binding) = (&task.outbox, &task.deployed.binding);
        for run in out.messages.chunk_by(|a, b| (a.destination, a.partition) == (b.destination, b.partition)) {
            let topic = task.deployed.topic(run[0].destination);
            let records = run.iter().map(|message| (out.key(message), out.value(message)));
            send_all(topic, run[0].partition, records, link)?;
        }
        for letter in &out.dead_letters {
            let index = task.claim.index % binding.dead_letters.partitions;
            link.send_dead_letter(&Partition::new(&binding.dimension.output.dead_letters, index), letter)?;
        }
        self.dead_letters.note(task, || link.now());
        task.outbox.clear();
        self.spare.take_room_from(&mut task.outbox);
        Ok(())
    }

    /// After a failure the outcome is unknown, and every task that is still `uncommitted` must be restarted.
    pub fn commit(
        &mut self,
        tasks: &mut [Task],
        bookmarks: &mut BTreeMap<Partition, Bookmark>,
        shared: &Shared,
        link: &mut impl Link,
    ) -> Result<(), Interruption> {
        let mut tasks: Vec<_> = tasks.iter_mut().filter(|task| task.uncommitted).collect();
        let started = link.elapsed();

        self.begin(link)?;

        // 1. A member that is new to a direct shard may have come from another, if the topic has grown.
        let mut checked = BTreeSet::new();
        for task in &mut tasks {
            let has_new_members =
                task.keeper().is_some_and(|keeper| std::mem::take(&mut keeper.intake.has_new_members));
            if matches!(task.duty.role, Role::Direct { .. })
                && has_new_members
                && checked.insert(task.duty.dimension)
                && link.partition_count(&task.claim.topic)? > Some(task.deployed.binding.manifest.partitions)
            {
                return Err(Interruption::Stop(task.duty.dimension, task.deployed.outgrown(&task.claim.topic)));
            }
        }

        // 2. The offsets of every partition worked on go in, which fences a worker that no longer owns them.
        let mut moved = BTreeMap::new();
        for task in &tasks {
            moved.entry(task.claim.clone()).or_insert_with(|| bookmarks.get(&task.claim).cloned().unwrap_or_default());
            for (_, partition, next) in task.inputs() {
                let known = bookmarks.get(&partition);
                let bookmark = moved.entry(partition).or_insert_with(|| known.cloned().unwrap_or_default());
                bookmark.set(&task.deployed.binding.manifest, next);
            }
        }
        let offsets: Vec<_> =
            moved.iter().map(|(partition, bookmark)| (partition.clone(), bookmark.committed())).collect();
        link.send_offsets(&offsets)?;

        // 3. What was held back goes out, and each shard's changed records go to its changelog, checkpoint last.
        let mut changelogs = Vec::new();
        for task in &mut tasks {
            self.send(task, link)?;
            let changelog = task.deployed.changelog_partition(task.claim.index);
            let Some(keeper) = task.keeper() else { continue };
            keeper.state().seal();
            keeper.unsaved += keeper.intake.shard.state.uncommitted().len() as u64;
            send_all(&changelog.topic, changelog.index, keeper.state().uncommitted(), link)?;
            changelogs.push(changelog);
        }

        // 4. Commit.
        let mut reached = link.commit(&changelogs)?.into_iter();

        // 5. Only now may any of it reach the disk or the metrics.
        (self.opened, self.has_begun, self.held_bytes) = Default::default();
        shared.status.board.pin(std::mem::take(&mut self.dead_letters));
        bookmarks.extend(moved);
        let now = link.now();
        for task in tasks {
            task.uncommitted = false;
            shared.status.metrics.count(task.deployed.name(), &std::mem::take(&mut task.outbox.tally), now);
            if let Phase::Stopping { reason, misplaced } = &task.phase {
                let act = if *misplaced { Shared::report_misplaced } else { Shared::stop };
                act(shared, task.duty.dimension, reason.clone());
            }
            if let Some(keeper) = task.keeper() {
                keeper.current_at = now;
                keeper.state().mark_committed();
                // Too low an offset is safe: replaying a record twice changes nothing.
                keeper.changelog_next = reached.next().flatten().unwrap_or(keeper.changelog_next);
            }
        }
        shared.status.metrics.committed(link.elapsed() - started);
        Ok(())
    }
}

fn send_all<'r>(
    topic: &str,
    partition: i32,
    mut records: impl Iterator<Item = (&'r [u8], &'r [u8])>,
    link: &mut impl Link,
) -> Result<(), KafkaError> {
    loop {
        let some: Vec<_> = records.by_ref().take(SEND_RECORDS).collect();
        if some.is_empty() {
            return Ok(());
        }
        prefetch(some.iter().map(|(_, value)| *value));
        link.send(topic, partition, &some)?;
    }
}
