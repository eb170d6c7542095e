//! `dimstream publish`

use anyhow::Context;
use clap::Args;

use super::Ended;
use super::files::Files;
use crate::stream::{Publisher, Unsent};

#[derive(Debug, Args)]
pub struct Publish {
    #[command(flatten)]
    files: Files,
}

impl Publish {
    pub fn run(self) -> anyhow::Result<Ended> {
        let job = self.files.check()?;
        let mut publisher = Publisher::open(&job.plan, &job.dimension)?;
        job.for_each_file("published", |input| {
            let mut rows = Unsent::new(job.memory());
            let summary = input.load(publisher.shards()?, &std::env::temp_dir(), &mut rows).context("not published")?;
            let bar = input.progress("sending", Some(summary.rows));
            publisher
                .send(&summary.label, rows, &|count| bar.inc(count))
                .context("it may be sent in part; publish it again")?;
            Ok(summary)
        })
    }
}
