//! What the workers tell the rest of the process.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use super::Metrics;
use super::board::Board;
use crate::config::Plan;

/// Longer than any wait for a broker, so that only a worker that is stuck fails it.
const LONGEST_SILENCE: Duration = Duration::from_secs(120);

#[derive(Debug)]
pub struct Status {
    pub metrics: Metrics,
    pub board: Board,
    /// Each dimension's name, and why it has stopped if it has.
    dimensions: Vec<(String, OnceLock<String>)>,
    workers: OnceLock<Vec<Pulse>>,
    stopping: AtomicBool,
    started: Instant,
}

#[derive(Debug, Default)]
struct Pulse {
    last_millis: AtomicU64,
    ready: AtomicBool,
}

impl Status {
    pub fn new(plan: &Plan) -> Self {
        let dimensions = plan.dimensions.iter().map(|dimension| (dimension.name.clone(), OnceLock::new())).collect();
        let (board, workers, stopping) = Default::default();
        Self { metrics: Metrics::new(plan), board, dimensions, workers, stopping, started: Instant::now() }
    }

    /// Returns how many workers the process has, which is what its first call said.
    pub fn expect_workers(&self, count: usize) -> usize {
        let count = self.workers.get_or_init(|| (0..count).map(|_| Pulse::default()).collect()).len();
        (0..count).for_each(|worker| self.beat(worker, false));
        count
    }

    /// `ready` says that the worker is in the group and has restored all that it owns.
    pub fn beat(&self, worker: usize, ready: bool) {
        if let Some(pulse) = self.pulses().get(worker) {
            pulse.last_millis.store(self.millis(), Relaxed);
            pulse.ready.store(ready, Relaxed);
        }
    }

    pub fn is_alive(&self) -> bool {
        let silence = |pulse: &Pulse| self.millis().saturating_sub(pulse.last_millis.load(Relaxed));
        self.pulses().iter().all(|pulse| Duration::from_millis(silence(pulse)) < LONGEST_SILENCE)
    }

    pub fn is_ready(&self) -> bool {
        !self.pulses().is_empty() && self.pulses().iter().all(|pulse| pulse.ready.load(Relaxed))
    }

    /// Stops a dimension in this process. The others go on.
    pub fn stop(&self, name: &str, reason: String) {
        let Some((_, stopped)) = self.dimensions.iter().find(|(known, _)| known == name) else { return };
        stopped.get_or_init(|| {
            tracing::error!("dimension {name} has stopped: {reason}");
            self.metrics.stopped(name);
            reason
        });
    }

    pub fn is_stopped(&self, name: &str) -> bool {
        self.stopped().any(|(stopped, _)| stopped == name)
    }

    /// The name of each dimension that has stopped, and why.
    pub fn stopped(&self) -> impl Iterator<Item = (&str, &str)> {
        self.dimensions.iter().filter_map(|(name, reason)| Some((name.as_str(), reason.get()?.as_str())))
    }

    /// Asks the workers to commit and end.
    pub fn shut_down(&self) {
        self.stopping.store(true, Relaxed);
    }

    pub fn is_shutting_down(&self) -> bool {
        self.stopping.load(Relaxed)
    }

    /// In Prometheus's text format.
    pub fn render_metrics(&self) -> String {
        self.dimensions.iter().for_each(|(name, _)| self.metrics.partitions(name, &self.board.posts(name)));
        self.metrics.render(self.is_ready())
    }

    fn pulses(&self) -> &[Pulse] {
        self.workers.get().map_or(&[], Vec::as_slice)
    }

    fn millis(&self) -> u64 {
        self.started.elapsed().as_millis() as u64
    }
}
