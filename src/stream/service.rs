//! One round of the service: runs the workers of a process, and watches over them until it is time to end.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::monitor::{CatchUp, Standing};
use super::moving::Reconciler;
use super::shared::Ending;
use super::watch::{Abandoned, Orphans, TopicWatch};
use super::{Budget, KafkaLink, ServiceError, Shared, Status, Topology, Worker};
use crate::config::Plan;
use crate::kafka::{self, Cluster};
use crate::state::{Rocks, StateError};

/// How many changelog records a process's disk may lack, which a restart replays in about a second.
const UNSAVED_RECORDS: u64 = 1_500_000;
const KEEP_ABANDONED: Duration = Duration::from_secs(600);
const WATCH_EVERY: Duration = Duration::from_secs(5);
const TICK: Duration = Duration::from_millis(250);
const CATCH_UP_TICK: Duration = Duration::from_millis(50);

pub struct Service {
    /// Source topics that do not exist. The round ends when one appears.
    pub(super) awaited: Vec<String>,
    /// Whether the round also ends when the group leaves partitions without an owner.
    pub(super) checks_group: bool,
    /// The dimensions whose placement has been looked at again already.
    pub(super) reconsidered: BTreeSet<String>,
    cluster: Arc<Cluster>,
    shared: Arc<Shared>,
    rocks: Arc<Rocks>,
    /// One for each worker.
    names: Vec<String>,
    keep_abandoned: Duration,
    planned_dimensions: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Until {
    /// Until the status is told to shut down, or every dimension has stopped.
    ShutDown,
    /// Also until the input that exists now has been committed.
    CaughtUp,
}

impl Service {
    /// Locks the state folder. Do it before anything is written to Kafka.
    pub fn open_disk(plan: &Plan) -> Result<Rocks, ServiceError> {
        match Rocks::open(&folder(plan), plan.state.memory.as_u64()) {
            Err(StateError::Corrupt(cause)) => Self::replace_disk(plan, &cause),
            opened => Ok(opened?),
        }
    }

    /// The folder is only a copy of the changelogs.
    pub(super) fn replace_disk(plan: &Plan, cause: &str) -> Result<Rocks, ServiceError> {
        tracing::warn!("the state folder is corrupt ({cause}); wiping it and restoring from Kafka");
        std::fs::remove_dir_all(folder(plan)).map_err(StateError::from)?;
        Ok(Rocks::open(&folder(plan), plan.state.memory.as_u64())?)
    }

    pub fn new(plan: &Plan, cluster: Arc<Cluster>, rocks: Arc<Rocks>, topology: Topology, status: Arc<Status>) -> Self {
        let shards = topology.dimensions.iter().map(|deployed| deployed.binding.manifest.partitions as usize).sum();
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let workers = status.expect_workers(plan.workers.map_or(cores.min(shards), usize::from));
        let instance = cluster.settings.spec().instance.clone().unwrap_or_else(|| instance_name(&plan.state.dir));
        // The rest of the budget is RocksDB's, and the Kafka clients' buffers.
        let cache_bytes = (plan.state.memory.as_u64() / 4 * 3) as usize / workers;
        let budget = Budget { cache_bytes, unsaved_records: UNSAVED_RECORDS / workers as u64 };
        let keep = plan.state.keep_abandoned.map(|keep| Duration::from_micros(keep.micros.max(0).cast_unsigned()));
        Self {
            awaited: Vec::new(),
            checks_group: false,
            reconsidered: BTreeSet::new(),
            cluster,
            shared: Arc::new(Shared::new(topology, status, rocks.clone(), budget)),
            rocks,
            names: (0..workers).map(|worker| format!("{instance}-{worker}")).collect(),
            keep_abandoned: keep.unwrap_or(KEEP_ABANDONED),
            planned_dimensions: plan.dimensions.len(),
        }
    }

    pub fn run(&self, until: Until) -> Result<Ending, ServiceError> {
        let mut reconcilers = Reconciler::all(&self.shared.topology);
        if until == Until::CaughtUp {
            let goes_on = || !self.shared.is_ending();
            reconcilers.drain(..).try_for_each(|reconciler| reconciler.look_once(&self.cluster, &goes_on))?;
        }
        let at_start = (until == Until::CaughtUp).then(|| Standing::read(&self.cluster, &self.shared)).transpose()?;
        tracing::info!(workers = self.names.len(), dimensions = self.shared.topology.dimensions.len(), "running");
        std::thread::scope(|scope| {
            let _end = EndOnDrop(&self.shared);
            for reconciler in reconcilers {
                scope.spawn(move || reconciler.watch(&self.cluster, &|| !self.shared.is_ending()));
            }
            let spawn = |index| {
                let thread = std::thread::Builder::new().name(format!("worker-{index}"));
                thread
                    .spawn_scoped(scope, move || self.work(index))
                    .map_err(|error| ServiceError::Refused(error.to_string()))
            };
            let workers = (0..self.names.len()).map(spawn).collect::<Result<Vec<_>, _>>()?;
            let ending = self.shared.end(self.watch(at_start.as_ref().map(CatchUp::new)));
            workers
                .into_iter()
                .try_for_each(|worker| worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))?;
            Ok(ending.clone())
        })
    }

    fn work(&self, index: usize) -> Result<(), ServiceError> {
        let _end = EndOnDrop(&self.shared);
        let link = KafkaLink::join(self.cluster.clone(), &self.shared.topology, &self.names[index])?;
        let mut worker = Worker::new(link, self.shared.clone(), index);
        while !self.shared.is_ending() {
            worker.step()?;
        }
        let link = worker.finish()?;
        // A process that is told to end is likely to be back, and keeps its partitions until its session expires.
        if self.shared.ending().is_some_and(|ending| *ending != Ending::ShutDown) {
            link.leave_group();
        }
        Ok(())
    }

    fn watch(&self, mut catch_up: Option<CatchUp>) -> Ending {
        let (shared, status, cluster) = (&*self.shared, &self.shared.status, &*self.cluster);
        let (mut orphans, mut topics, mut abandoned) =
            (Orphans::default(), TopicWatch::default(), Abandoned::default());
        let mut watched: Option<Instant> = None;
        while !shared.is_ending() {
            std::thread::sleep(if catch_up.is_some() { CATCH_UP_TICK } else { TICK });
            for (dimension, reason) in shared.take_misplaced() {
                match shared.topology.dimensions[dimension].name() {
                    name if self.reconsidered.contains(name) => status.stop(name, reason),
                    name => return Ending::Misplaced(name.into()),
                }
            }
            if status.stopped().count() == self.planned_dimensions {
                return Ending::Finished;
            }
            let due = watched.is_none_or(|watched| watched.elapsed() >= WATCH_EVERY);
            if self.checks_group && status.is_ready() && orphans.look(cluster, shared) {
                tracing::info!("some partitions have no owner; joining the group afresh");
                return Ending::Again;
            }
            if (due || topics.is_suspicious()) && topics.look(cluster, shared, &self.awaited) {
                return Ending::Again;
            }
            let may_be_done = catch_up.is_some() && status.is_ready();
            if !due && !may_be_done {
                continue;
            }
            cluster.poll();
            let standing = Standing::read(cluster, shared);
            // A worker may have failed during the read, which then says nothing new.
            if shared.is_ending() {
                break;
            }
            let standing = standing.inspect_err(|error| kafka::warn(error)).ok();
            let reached = catch_up.as_mut().zip(standing.as_ref()).filter(|_| may_be_done);
            let done = reached.is_some_and(|(catch_up, standing)| catch_up.is_done(standing, shared));
            if let Some(standing) = standing.filter(|_| due || done) {
                standing.report_lag(shared);
                standing.trim_inboxes(cluster).unwrap_or_else(|error| kafka::warn(&error));
                abandoned.clear(shared, self.keep_abandoned).unwrap_or_else(|error| tracing::warn!("{error}"));
                status.metrics.state_bytes(self.rocks.bytes());
            }
            watched = if due { Some(Instant::now()) } else { watched };
            if done {
                tracing::info!("caught up");
                return Ending::Finished;
            }
        }
        Ending::ShutDown
    }
}

/// When one thread ends, however it does, the others must too.
struct EndOnDrop<'s>(&'s Shared);

impl Drop for EndOnDrop<'_> {
    fn drop(&mut self) {
        self.0.end(Ending::ShutDown);
    }
}

fn folder(plan: &Plan) -> PathBuf {
    plan.state.dir.join("service")
}

/// It outlasts the folder's contents, and the folder's lock keeps two processes on one host from sharing it.
fn instance_name(state_folder: &Path) -> String {
    let folder = state_folder.canonicalize().unwrap_or_else(|_| state_folder.into());
    let host = gethostname::gethostname().to_string_lossy().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    format!("{host}-{:08x}", crc32fast::hash(folder.as_os_str().as_encoded_bytes()))
}
