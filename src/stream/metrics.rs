//! The Prometheus metrics. They are counted once a transaction has committed, never per record.

use std::collections::BTreeMap;
use std::time::Duration;

use prometheus::core::Collector;
use prometheus::process_collector::ProcessCollector;
use prometheus::proto::Metric;
use prometheus::{
    Histogram, HistogramOpts, HistogramVec, IntCounter, IntCounterVec, IntGauge, IntGaugeVec, Opts, Registry,
    TextEncoder,
};

use super::board::{Post, Stage};
use crate::config::Plan;
use crate::dimension::EventKind;
use crate::pipeline::Tally;

const SECONDS: [f64; 14] = [0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 60.0, 600.0, 3600.0];

#[derive(Debug)]
pub struct Metrics {
    registry: Registry,
    records: IntCounterVec,
    events: IntCounterVec,
    dead_letters: IntCounterVec,
    latency: HistogramVec,
    lag: IntGaugeVec,
    stopped: IntGaugeVec,
    commits: Histogram,
    aborts: IntCounter,
    restore_lag: IntGaugeVec,
    cache_bytes: IntGaugeVec,
    state_bytes: IntGauge,
    partitions: IntGaugeVec,
    ready: IntGauge,
}

/// Where one dimension's metrics stand.
#[derive(Clone, Debug, Default)]
pub struct Figures {
    /// By outcome.
    pub records: BTreeMap<String, u64>,
    pub events: u64,
    /// `None` until it has been measured.
    pub lag: Option<u64>,
    /// The sum of the latencies in seconds, and how many there are.
    pub latency: (f64, u64),
}

impl Metrics {
    pub fn new(plan: &Plan) -> Self {
        let registry = Registry::new();
        let opts = |name: &str, help: &str| Opts::new(format!("dimstream_{name}"), help);
        let counters = |name, help, labels: &[&str]| register(&registry, IntCounterVec::new(opts(name, help), labels));
        let gauges = |name, help, labels: &[&str]| register(&registry, IntGaugeVec::new(opts(name, help), labels));
        let timed = |name, help| HistogramOpts::from(opts(name, help)).buckets(SECONDS.into());
        let latency =
            timed("latency_seconds", "From the Kafka timestamp of a transaction's oldest record to its commit.");
        let metrics = Self {
            records: counters("records_total", "Input records, by what they did.", &["dimension", "outcome"]),
            events: counters("events_total", "Events published, by kind.", &["dimension", "event"]),
            dead_letters: counters(
                "dead_letters_total",
                "Records rejected or reported, by code.",
                &["dimension", "code"],
            ),
            latency: register(&registry, HistogramVec::new(latency, &["dimension"])),
            lag: gauges(
                "lag_records",
                "Offsets of a source or inbox that the group has not committed.",
                &["dimension", "topic"],
            ),
            stopped: gauges("dimension_stopped", "1 if the dimension has stopped in this instance.", &["dimension"]),
            commits: register(&registry, Histogram::with_opts(timed("commit_seconds", "How long commits take."))),
            aborts: register(
                &registry,
                IntCounter::with_opts(opts("aborts_total", "Transactions that were given up.")),
            ),
            restore_lag: gauges("restore_lag_records", "Changelog offsets that are left to replay.", &["worker"]),
            cache_bytes: gauges("cache_bytes", "The size of the member caches.", &["worker"]),
            state_bytes: register(
                &registry,
                IntGauge::with_opts(opts("state_bytes", "The size of the state on disk.")),
            ),
            partitions: gauges("partitions", "The shards that this instance holds, by stage.", &["dimension", "stage"]),
            ready: register(
                &registry,
                IntGauge::with_opts(opts("ready", "1 once the instance is in the group and has restored its shards.")),
            ),
            registry,
        };
        let version = opts("build_info", "Always 1.").const_label("version", env!("CARGO_PKG_VERSION"));
        register(&metrics.registry, IntGauge::with_opts(version)).set(1);
        metrics.registry.register(Box::new(ProcessCollector::for_self())).expect("its names are its own");
        for dimension in &plan.dimensions {
            metrics.count(&dimension.name, &Tally::default(), 0);
            metrics.stopped.with_label_values(&[&dimension.name]).set(0);
        }
        metrics
    }

    pub fn figures(&self) -> BTreeMap<String, Figures> {
        let mut all = BTreeMap::<String, Figures>::new();
        let mut read = |collector: &dyn Collector, take: &dyn Fn(&mut Figures, &Metric)| {
            for metric in collector.collect().iter().flat_map(|family| family.get_metric()) {
                take(all.entry(label(metric, "dimension")).or_default(), metric);
            }
        };
        let count = |metric: &Metric| metric.get_counter().get_value() as u64;
        read(&self.records, &|figures, metric| figures.records.extend([(label(metric, "outcome"), count(metric))]));
        read(&self.events, &|figures, metric| figures.events += count(metric));
        read(&self.lag, &|figures, metric| *figures.lag.get_or_insert(0) += metric.get_gauge().get_value() as u64);
        read(&self.latency, &|figures, metric| {
            figures.latency = (metric.get_histogram().get_sample_sum(), metric.get_histogram().get_sample_count());
        });
        all
    }

    /// Serves a metric of another part of the program too.
    pub fn add<M: Collector + Clone + 'static>(&self, metric: prometheus::Result<M>) -> M {
        register(&self.registry, metric)
    }

    pub(super) fn render(&self, ready: bool) -> String {
        self.ready.set(ready.into());
        TextEncoder::new().encode_to_string(&self.registry.gather()).unwrap_or_default()
    }

    /// How many records and events have been committed, in all dimensions.
    pub fn totals(&self) -> (u64, u64) {
        let add = |(records, events), one: &Figures| (records + one.records.values().sum::<u64>(), events + one.events);
        self.figures().values().fold((0, 0), add)
    }

    pub(super) fn count(&self, dimension: &str, tally: &Tally, now: i64) {
        for (outcome, count) in tally.outcomes() {
            self.records.with_label_values(&[dimension, outcome]).inc_by(count);
        }
        for (kind, count) in EventKind::ALL.into_iter().zip(tally.events) {
            self.events.with_label_values(&[dimension, kind.name()]).inc_by(count);
        }
        tally.faults.iter().for_each(|code| self.dead_letters.with_label_values(&[dimension, code.name()]).inc());
        let latency = self.latency.with_label_values(&[dimension]);
        tally.oldest.inspect(|oldest| latency.observe((now - oldest).max(0) as f64 / 1e6));
    }

    pub(super) fn committed(&self, took: Duration) {
        self.commits.observe(took.as_secs_f64());
    }

    pub(super) fn aborted(&self) {
        self.aborts.inc();
    }

    pub(super) fn stopped(&self, dimension: &str) {
        self.stopped.with_label_values(&[dimension]).set(1);
    }

    pub(super) fn worker(&self, index: usize, cache_bytes: usize, restore_lag: i64) {
        let label = [index.to_string()];
        self.cache_bytes.with_label_values(&label).set(cache_bytes as i64);
        self.restore_lag.with_label_values(&label).set(restore_lag);
    }

    pub(super) fn lag(&self, dimension: &str, topic: &str, offsets: i64) {
        self.lag.with_label_values(&[dimension, topic]).set(offsets);
    }

    pub(super) fn partitions(&self, dimension: &str, posts: &[Post]) {
        for (stage, name) in Stage::ALL {
            let count = posts.iter().filter(|post| post.keeps_shard && post.stage == stage).count();
            self.partitions.with_label_values(&[dimension, name]).set(count as i64);
        }
    }

    pub(super) fn state_bytes(&self, bytes: u64) {
        self.state_bytes.set(bytes as i64);
    }
}

fn label(metric: &Metric, name: &str) -> String {
    metric.get_label().iter().find(|label| label.name() == name).map(|label| label.value().into()).unwrap_or_default()
}

fn register<M: Collector + Clone + 'static>(registry: &Registry, metric: prometheus::Result<M>) -> M {
    let registered = metric.and_then(|metric| registry.register(Box::new(metric.clone())).map(|()| metric));
    registered.expect("the metrics' names and labels are valid and differ")
}
