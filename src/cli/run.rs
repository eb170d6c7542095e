//! `dimstream run`

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail};
use clap::Args;
use signal_hook::consts::{SIGINT, SIGTERM};

use super::{ConfigFile, Ended};
use crate::config::Plan;
use crate::kafka::{Cluster, Settings};
use crate::stream::catalog::Catalog;
use crate::stream::{Service, Status, Topology, Until, setup};

#[derive(Debug, Args)]
pub struct Run {
    #[command(flatten)]
    config: ConfigFile,
    /// Exit once the input that exists now has been committed
    #[arg(long)]
    until_caught_up: bool,
}

impl Run {
    pub fn run(self) -> anyhow::Result<Ended> {
        let plan = self.config.load()?;
        let settings = Settings::new(plan.kafka()?)?;
        let rocks = Service::open_disk(&plan)?;
        let status = Arc::new(Status::new(&plan));
        let address = crate::http::serve(&plan.http, status.clone()).context("cannot serve on `http.listen`")?;
        tracing::info!("serving on http://{address}");
        shut_down_on_signals(status.clone())?;
        let cluster = Cluster::connect(settings)?;
        self.await_sources(&plan, &cluster, &status)?;
        if status.is_shutting_down() {
            return Ok(Ended::Done);
        }
        let topology = Topology::new(setup::deploy(&cluster, &plan.dimensions)?);
        let until = if self.until_caught_up { Until::CaughtUp } else { Until::ShutDown };
        Service::new(&plan, cluster, rocks, topology, status).run(until)?;
        Ok(Ended::Done)
    }

    /// A connector creates its topic with its first row, and `publish` needs none, so a missing topic may be no mistake.
    fn await_sources(&self, plan: &Plan, cluster: &Cluster, status: &Status) -> anyhow::Result<()> {
        for dimension in &plan.dimensions {
            for topic in setup::missing_sources(cluster, dimension)? {
                let is_new = Catalog::read(cluster)?.get(&dimension.name).is_none();
                let missing = format!("topic {topic}, a source of dimension `{}`, does not exist", dimension.name);
                if is_new && self.until_caught_up {
                    bail!("{missing}; check its name, or create it");
                }
                tracing::warn!("{missing}; waiting for it");
                // A new direct dimension takes its partitions from the topic.
                let must_wait = is_new && setup::direct_topic(dimension).is_some();
                while must_wait && !status.is_shutting_down() && !matches!(cluster.partition_count(topic), Ok(Some(_)))
                {
                    std::thread::sleep(Duration::from_millis(500));
                }
            }
        }
        Ok(())
    }
}

/// The first signal commits and ends. A second ends at once, which is safe too.
pub(super) fn shut_down_on_signals(status: Arc<Status>) -> std::io::Result<()> {
    let mut signals = signal_hook::iterator::Signals::new([SIGTERM, SIGINT])?;
    std::thread::spawn(move || {
        for _ in signals.forever() {
            if status.is_shutting_down() {
                std::process::exit(1);
            }
            tracing::info!("shutting down");
            status.shut_down();
        }
    });
    Ok(())
}
