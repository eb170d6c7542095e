//! `dimstream reshard`

use std::num::NonZeroU16;

use clap::Args;

use super::Ended;
use super::flags::ChosenDimension;
use crate::stream::moving::{Resharded, reshard};

#[derive(Debug, Args)]
pub struct Reshard {
    #[command(flatten)]
    chosen: ChosenDimension,
    /// How many partitions the state is to have [default: the dimension's `partitions`, or as many as its largest source has]
    #[arg(long, value_name = "COUNT")]
    partitions: Option<NonZeroU16>,
}

impl Reshard {
    pub fn run(self) -> anyhow::Result<Ended> {
        let (mut plan, dimension) = self.chosen.load()?;
        let Resharded { members, partitions_before, partitions } =
            reshard(&mut plan, &dimension, self.partitions.map(|count| count.get().into()))?;
        tracing::info!(
            "moved {members} members from {partitions_before} partitions to {partitions}, placed by key; start the service"
        );
        Ok(Ended::Done)
    }
}
