//! `dimstream carry-on`

use clap::Args;

use super::{ConfigFile, Ended};
use crate::kafka::{Cluster, Settings};

#[derive(Debug, Args)]
pub struct CarryOn {
    #[command(flatten)]
    config: ConfigFile,
    /// The dimension, if the config has several
    #[arg(long, value_name = "NAME")]
    dimension: Option<String>,
}

impl CarryOn {
    pub fn run(self) -> anyhow::Result<Ended> {
        let plan = self.config.load()?;
        let dimension = plan.dimension(self.dimension.as_deref())?;
        let accepted = crate::stream::carry_on(&Cluster::connect(Settings::new(plan.kafka()?)?)?, dimension)?;
        accepted.iter().for_each(|loss| tracing::warn!("{loss}"));
        let outcome = if accepted.is_empty() { "has lost no input" } else { "goes on when the service next starts" };
        tracing::info!("dimension `{}` {outcome}", dimension.name);
        Ok(Ended::Done)
    }
}
