//! The workload's two dimensions on a real cluster.

use std::collections::BTreeMap;

use crate::checker::{Verdict, check};
use crate::support::{Kafka, Project, wait_until};
use crate::workload::{DIMENSIONS, SOURCES, Workload};

/// Continues the `kafka` section, so that a dead instance is missed soon.
pub const IMPATIENT: &str = "  properties: {session.timeout.ms: 2500, transaction.timeout.ms: 3000}\n";

pub struct Rig {
    pub project: Project,
    pub workload: Workload,
}

impl Rig {
    /// `settings` go between the `kafka` section and the dimensions.
    pub fn new(kafka: &Kafka, settings: &str, members: i64) -> Self {
        let project = Project::on(kafka, &format!("{settings}{DIMENSIONS}"));
        SOURCES.iter().for_each(|(topic, partitions)| kafka.create_topic(&project.topic(topic), *partitions));
        Self { project, workload: Workload::new(1, members) }
    }

    pub fn feed(&mut self, kafka: &Kafka, changes: usize) {
        let mut topics = BTreeMap::<_, Vec<_>>::new();
        for (topic, record) in (0..changes).map(|_| self.workload.change()) {
            topics.entry(topic).or_default().push(record);
        }
        topics.into_iter().for_each(|(topic, records)| kafka.produce(&self.project.topic(topic), records));
    }

    pub fn verdict(&self, kafka: &Kafka) -> Verdict {
        check(&self.workload.changes, |name| kafka.read(&self.project.topic(name)))
    }

    #[track_caller]
    pub fn assert_exact(&self, kafka: &Kafka) {
        let verdict = self.verdict(kafka);
        assert!(verdict.is_clean(), "{verdict}");
    }

    /// For a service that is running.
    #[track_caller]
    pub fn await_exact(&self, kafka: &Kafka) {
        wait_until("the output to be complete", || self.verdict(kafka).lost == 0);
        self.assert_exact(kafka);
    }
}
