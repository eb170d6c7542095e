//! Runs the sinks, each on threads of its own, and retries them through outages.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use super::follower::Follower;
use super::metrics::SinkMetrics;
use crate::config::Plan;
use crate::kafka::Cluster;
use crate::stream::Status;
use crate::warehouse::{SinkError, Target};

const TICK: Duration = Duration::from_millis(10);
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
const WARN_EVERY: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// End once the events that exist at the start are in the table.
    pub until_caught_up: bool,
    /// First make the table equal to the dimension's state, whatever it holds.
    pub resync: bool,
}

/// What all the sinks share.
pub(super) struct Context<'c> {
    pub plan: &'c Plan,
    pub cluster: &'c Cluster,
    pub status: &'c Status,
    pub metrics: SinkMetrics,
}

/// Spaces out the attempts of one outage, and the warnings about it.
#[derive(Debug, Default)]
pub(super) struct Backoff {
    pause: Duration,
    warned_at: Option<Instant>,
}

/// Returns when every sink has ended. One that fails is marked as stopped in `status`, and the others go on.
pub fn follow(plan: &Plan, cluster: &Cluster, status: &Status, targets: &[Target], options: Options) {
    let context = &Context { plan, cluster, status, metrics: SinkMetrics::new(&status.metrics) };
    let ready: Vec<_> = targets.iter().map(|_| AtomicBool::new(false)).collect();
    targets.iter().for_each(|target| context.metrics.start_at_zero(&target.dimension.name));
    status.expect_workers(targets.len());
    std::thread::scope(|scope| {
        let start = |(target, ready)| scope.spawn(move || keep_following(context, target, options, ready));
        let threads: Vec<_> = targets.iter().zip(&ready).map(start).collect();
        // A slow statement is no reason to be restarted, so the pulse comes from here.
        while threads.iter().any(|thread| !thread.is_finished()) {
            ready.iter().enumerate().for_each(|(index, ready)| status.beat(index, ready.load(Relaxed)));
            cluster.poll();
            std::thread::sleep(TICK);
        }
    });
}

fn keep_following(context: &Context<'_>, target: &Target, options: Options, ready: &AtomicBool) {
    let (name, status) = (&target.dimension.name, context.status);
    let (mut follower, mut backoff) = (Follower::new(context, target, options), Backoff::default());
    while !status.is_shutting_down() {
        let outcome = follower.run(ready);
        if ready.swap(outcome.is_ok(), Relaxed) {
            backoff = Backoff::default();
        }
        match outcome {
            Ok(()) => return,
            Err(SinkError::Passing(trouble)) => {
                context.metrics.retried(name);
                let resume_at = Instant::now() + backoff.after(target, &trouble);
                while Instant::now() < resume_at && !status.is_shutting_down() {
                    std::thread::sleep(TICK);
                }
            }
            Err(SinkError::Lasting(reason)) => return status.stop(name, reason),
        }
    }
}

impl Backoff {
    /// How long to wait before the next attempt.
    pub fn after(&mut self, target: &Target, trouble: &str) -> Duration {
        if self.warned_at.is_none_or(|then| then.elapsed() >= WARN_EVERY) {
            self.warned_at = Some(Instant::now());
            tracing::warn!("table {}: {trouble}; trying again", target.table);
        }
        self.pause = (self.pause * 2).clamp(FIRST_PAUSE, LONGEST_PAUSE);
        self.pause
    }
}
