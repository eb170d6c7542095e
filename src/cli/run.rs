//! `dimstream run`

use std::sync::Arc;

use anyhow::Context;
use clap::Args;

use super::Ended;
use super::flags::ConfigFile;
use super::signals::shut_down_on_signals;
use crate::kafka::{Cluster, Settings};
use crate::stream::{Service, Status, Until, serve};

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
        let address = crate::http::serve_with_page(&plan, status.clone()).context("cannot serve on `http.listen`")?;
        tracing::info!("serving on http://{address}");
        shut_down_on_signals(status.clone())?;
        let until = if self.until_caught_up { Until::CaughtUp } else { Until::ShutDown };
        serve(&plan, Cluster::connect(settings)?, rocks, status, until)?;
        Ok(Ended::Done)
    }
}
