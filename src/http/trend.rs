//! The last ten minutes of each dimension's rates and lag, so that a page that has just been opened has them.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use serde::Serialize;

use crate::stream::{Figures, Metrics, now};

const EVERY: Duration = Duration::from_secs(2);
const POINTS: usize = 300;

#[derive(Default)]
pub struct Trends(Mutex<BTreeMap<String, VecDeque<Point>>>);

#[derive(Clone, Copy, Serialize)]
pub struct Point {
    time_millis: i64,
    records_per_second: f64,
    events_per_second: f64,
    lag: Option<u64>,
    /// The mean of the transactions since the point before, if there were any.
    latency_seconds: Option<f64>,
}

impl Trends {
    /// Oldest first.
    pub fn of(&self, dimension: &str) -> VecDeque<Point> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).get(dimension).cloned().unwrap_or_default()
    }

    /// Never returns.
    pub async fn follow(&self, metrics: &Metrics) {
        let mut last = (Instant::now(), metrics.figures());
        loop {
            tokio::time::sleep(EVERY).await;
            let (since, earlier) = std::mem::replace(&mut last, (Instant::now(), metrics.figures()));
            let mut trends = self.0.lock().unwrap_or_else(PoisonError::into_inner);
            for (name, before) in earlier {
                let point = Point::between(&before, &last.1[&name], (last.0 - since).as_secs_f64());
                let trend = trends.entry(name).or_default();
                trend.push_back(point);
                trend.drain(..trend.len().saturating_sub(POINTS));
            }
        }
    }
}

impl Point {
    fn between(before: &Figures, after: &Figures, seconds: f64) -> Self {
        let records = |figures: &Figures| figures.records.values().sum::<u64>();
        let commits = after.latency.1 - before.latency.1;
        Self {
            time_millis: now() / 1000,
            records_per_second: (records(after) - records(before)) as f64 / seconds,
            events_per_second: (after.events - before.events) as f64 / seconds,
            lag: after.lag,
            latency_seconds: (commits > 0).then(|| (after.latency.0 - before.latency.0) / commits as f64),
        }
    }
}
