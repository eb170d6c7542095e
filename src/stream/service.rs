//! Runs the workers of one process, and watches over them until it is time to end.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::monitor::{CatchUp, Standing};
use super::{Budget, KafkaLink, ServiceError, Shared, Status, Topology, Worker};
use crate::config::Plan;
use crate::kafka::{self, Cluster};
use crate::state::Rocks;

/// How many changelog records a process's disk may lack, which a restart replays in about a second.
const UNSAVED_RECORDS: u64 = 1_500_000;
const WATCH_EVERY: Duration = Duration::from_secs(5);
const TICK: Duration = Duration::from_millis(100);

pub struct Service {
    cluster: Arc<Cluster>,
    shared: Arc<Shared>,
    rocks: Arc<Rocks>,
    /// One for each worker.
    names: Vec<String>,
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
        Ok(Rocks::open(&plan.state.dir.join("service"), plan.state.memory.as_u64())?)
    }

    pub fn new(plan: &Plan, cluster: Cluster, rocks: Rocks, topology: Topology, status: Arc<Status>) -> Self {
        let shards = topology.dimensions.iter().map(|deployed| deployed.binding.manifest.partitions as usize).sum();
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let workers = plan.workers.map_or(cores.min(shards), usize::from);
        let instance = cluster.settings.spec().instance.clone().unwrap_or_else(|| instance_name(&plan.state.dir));
        // The rest of the budget is RocksDB's, and the Kafka clients' buffers.
        let cache_bytes = (plan.state.memory.as_u64() / 4 * 3) as usize / workers;
        let budget = Budget { cache_bytes, unsaved_records: UNSAVED_RECORDS / workers as u64 };
        let rocks = Arc::new(rocks);
        status.expect_workers(workers);
        Self {
            cluster: Arc::new(cluster),
            shared: Arc::new(Shared::new(topology, status, rocks.clone(), budget)),
            rocks,
            names: (0..workers).map(|worker| format!("{instance}-{worker}")).collect(),
        }
    }

    pub fn run(&self, until: Until) -> Result<(), ServiceError> {
        let at_start = (until == Until::CaughtUp).then(|| Standing::read(&self.cluster, &self.shared)).transpose()?;
        let status = &self.shared.status;
        tracing::info!(workers = self.names.len(), dimensions = self.shared.topology.dimensions.len(), "running");
        std::thread::scope(|scope| {
            let _end = ShutDownOnDrop(status);
            let spawn = |index| {
                let thread = std::thread::Builder::new().name(format!("worker-{index}"));
                thread
                    .spawn_scoped(scope, move || self.work(index))
                    .map_err(|error| ServiceError::Refused(error.to_string()))
            };
            let workers = (0..self.names.len()).map(spawn).collect::<Result<Vec<_>, _>>()?;
            self.watch(at_start.as_ref().map(CatchUp::new));
            status.shut_down();
            workers
                .into_iter()
                .try_for_each(|worker| worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        })?;
        let stopped: Vec<_> =
            status.stopped().map(|(name, reason)| format!("dimension {name} has stopped: {reason}")).collect();
        if stopped.is_empty() { Ok(()) } else { Err(ServiceError::Refused(stopped.join("\n"))) }
    }

    fn work(&self, index: usize) -> Result<(), ServiceError> {
        let _end = ShutDownOnDrop(&self.shared.status);
        let link = KafkaLink::join(self.cluster.clone(), &self.shared.topology, &self.names[index])?;
        let mut worker = Worker::new(link, self.shared.clone(), index);
        while !self.shared.status.is_shutting_down() {
            worker.step()?;
        }
        worker.finish()
    }

    fn watch(&self, mut catch_up: Option<CatchUp>) {
        let (shared, status) = (&*self.shared, &self.shared.status);
        let mut watched: Option<Instant> = None;
        while !status.is_shutting_down() && status.stopped().count() < shared.topology.dimensions.len() {
            std::thread::sleep(TICK);
            let due = watched.is_none_or(|watched| watched.elapsed() >= WATCH_EVERY);
            let may_be_done = catch_up.is_some() && status.is_ready();
            if !due && !may_be_done {
                continue;
            }
            self.cluster.poll();
            let standing = Standing::read(&self.cluster, shared).inspect_err(|error| kafka::warn(error)).ok();
            let reached = catch_up.as_mut().zip(standing.as_ref()).filter(|_| may_be_done);
            let done = reached.is_some_and(|(catch_up, standing)| catch_up.is_done(standing, shared));
            if let Some(standing) = standing.filter(|_| due || done) {
                standing.report_lag(shared);
                standing.trim_inboxes(&self.cluster).unwrap_or_else(|error| kafka::warn(&error));
                status.metrics.state_bytes(self.rocks.bytes());
            }
            watched = if due { Some(Instant::now()) } else { watched };
            if done {
                return tracing::info!("caught up");
            }
        }
    }
}

/// When one thread ends, however it does, the others must too.
struct ShutDownOnDrop<'s>(&'s Status);

impl Drop for ShutDownOnDrop<'_> {
    fn drop(&mut self) {
        self.0.shut_down();
    }
}

/// It outlasts the folder's contents, and the folder's lock keeps two processes on one host from sharing it.
fn instance_name(state_folder: &Path) -> String {
    let folder = state_folder.canonicalize().unwrap_or_else(|_| state_folder.into());
    let host = gethostname::gethostname().to_string_lossy().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    format!("{host}-{:08x}", crc32fast::hash(folder.as_os_str().as_encoded_bytes()))
}
