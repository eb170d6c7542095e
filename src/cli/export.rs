//! `dimstream export`

use std::io::{self, ErrorKind, IsTerminal};

use clap::{Args, ValueEnum};
use indicatif::{ProgressBar, ProgressStyle};

use super::Ended;
use super::flags::ChosenDimension;
use crate::codec::export::{ExportFormat, Exporter};
use crate::config::{ConfigError, require};
use crate::dimension::parse_instant;
use crate::stream::Replica;

#[derive(Debug, Args)]
pub struct Export {
    #[command(flatten)]
    chosen: ChosenDimension,
    /// Only the versions that were valid at this time, such as 2024-03-05 or 2024-03-05T09:30:00Z
    #[arg(long, value_name = "TIME", value_parser = parse_instant)]
    as_of: Option<i64>,
    /// What to write to standard output
    #[arg(long, default_value = "jsonl")]
    format: Format,
    /// In CSV, put no apostrophe before text that a spreadsheet would run as a formula
    #[arg(long)]
    exact: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum Format {
    Jsonl,
    Csv,
    Parquet,
}

impl Export {
    pub fn run(self) -> anyhow::Result<Ended> {
        let (plan, dimension) = &self.chosen.load()?;
        let format = self.format()?;
        let replica = Replica::open(plan, dimension, None)?;
        let mut exporter = Exporter::new(&dimension.rules.table, format, io::stdout())?;
        let rows = match &replica {
            Some(replica) => self.write_rows(replica, &mut exporter),
            None => {
                let (name, folder) = (&dimension.name, plan.state.dir.display());
                tracing::warn!("nothing has been applied to dimension `{name}`, in {folder} or through Kafka");
                Ok(0)
            }
        };
        match rows.and_then(|rows| Ok((rows, exporter.finish()?))) {
            Ok((rows, 0)) => tracing::info!("exported {rows} rows"),
            Ok((rows, guarded)) => tracing::warn!(
                "exported {rows} rows, with an apostrophe before {guarded} cells that a spreadsheet would run as a \
                 formula; for a loader, --exact leaves them as they are"
            ),
            // The reader, such as `head`, has all that it wants.
            Err(error) if error.downcast_ref().map(io::Error::kind) == Some(ErrorKind::BrokenPipe) => {}
            Err(error) => return Err(error),
        }
        Ok(Ended::Done)
    }

    fn format(&self) -> Result<ExportFormat, ConfigError> {
        require!(
            self.format != Format::Parquet || !io::stdout().is_terminal(),
            "Parquet is not text; send it to a file with `> table.parquet`"
        );
        Ok(match self.format {
            Format::Jsonl => ExportFormat::JsonLines,
            Format::Csv => ExportFormat::Csv { exact: self.exact },
            Format::Parquet => ExportFormat::Parquet,
        })
    }

    fn write_rows(&self, replica: &Replica, exporter: &mut Exporter<'_, io::Stdout>) -> anyhow::Result<u64> {
        let table = &replica.binding.dimension.rules.table;
        let members = replica.shards.iter().map(|shard| shard.state.checkpoint.issued.members as u64).sum();
        // Rows that go to the terminal are their own sign of progress.
        let progress = if io::stdout().is_terminal() { ProgressBar::hidden() } else { ProgressBar::new(members) };
        progress.set_style(ProgressStyle::with_template("{wide_bar} {human_pos} members, {eta} left")?);
        let (mut rows, mut visited) = (0, 0);
        replica.for_each_version(|version| {
            if version.span.number == 1 {
                visited += 1;
                if visited % 1024 == 0 {
                    progress.set_position(visited);
                }
            }
            if self.as_of.is_none_or(|time| table.is_valid_at(version, time)) {
                rows += 1;
                exporter.write(version)?;
            }
            anyhow::Ok(())
        })?;
        progress.finish_and_clear();
        Ok(rows)
    }
}
