//! The sinks' Prometheus metrics.

use std::time::Duration;

use prometheus::{CounterVec, IntCounterVec, IntGaugeVec, Opts};

use super::writer::Written;
use crate::stream::Metrics;

#[derive(Debug)]
pub struct SinkMetrics {
    rows: IntCounterVec,
    commits: IntCounterVec,
    busy: CounterVec,
    retries: IntCounterVec,
    lag: IntGaugeVec,
}

impl SinkMetrics {
    pub fn new(all: &Metrics) -> Self {
        let opts = |name: &str, help: &str| Opts::new(format!("dimstream_sink_{name}"), help);
        let counters = |name, help, labels: &[&str]| all.add(IntCounterVec::new(opts(name, help), labels));
        let busy = opts("busy_seconds_total", "Time spent waiting for the database to write and commit.");
        let lag = opts("lag_records", "Offsets of the output topic that are not in the table.");
        Self {
            rows: counters("rows_total", "Rows written, removed or refused.", &["dimension", "outcome"]),
            commits: counters("commits_total", "Database transactions committed.", &["dimension"]),
            retries: counters("retries_total", "Times that the sink started again after trouble.", &["dimension"]),
            busy: all.add(CounterVec::new(busy, &["dimension"])),
            lag: all.add(IntGaugeVec::new(lag, &["dimension"])),
        }
    }

    /// An alert cannot see a counter's first step unless it has seen it at 0.
    pub fn start_at_zero(&self, dimension: &str) {
        self.count_rows(dimension, &Written::default());
        self.retries.with_label_values(&[dimension]).inc_by(0);
    }

    pub fn committed(&self, dimension: &str, written: &Written) {
        self.count_rows(dimension, written);
        self.commits.with_label_values(&[dimension]).inc();
    }

    fn count_rows(&self, dimension: &str, written: &Written) {
        let refused = written.refusals.len() as u64;
        for (outcome, rows) in [("written", written.rows), ("removed", written.removals), ("refused", refused)] {
            self.rows.with_label_values(&[dimension, outcome]).inc_by(rows);
        }
    }

    pub fn worked(&self, dimension: &str, time: Duration) {
        self.busy.with_label_values(&[dimension]).inc_by(time.as_secs_f64());
    }

    pub fn retried(&self, dimension: &str) {
        self.retries.with_label_values(&[dimension]).inc();
    }

    pub fn lag(&self, dimension: &str, offsets: i64) {
        self.lag.with_label_values(&[dimension]).set(offsets);
    }
}
