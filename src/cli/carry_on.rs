//! `dimstream carry-on`

use clap::Args;

use super::Ended;
use super::flags::ChosenDimension;
use crate::kafka::{Cluster, Settings};

#[derive(Debug, Args)]
pub struct CarryOn {
    #[command(flatten)]
    chosen: ChosenDimension,
}

impl CarryOn {
    pub fn run(self) -> anyhow::Result<Ended> {
        let (plan, dimension) = &self.chosen.load()?;
        let accepted = crate::stream::carry_on(&Cluster::connect(Settings::new(plan.kafka()?)?)?, dimension)?;
        accepted.iter().for_each(|loss| tracing::warn!("{loss}"));
        let outcome = if accepted.is_empty() { "has lost no input" } else { "goes on when the service next starts" };
        tracing::info!("dimension `{}` {outcome}", dimension.name);
        Ok(Ended::Done)
    }
}
