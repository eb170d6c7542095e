//! `dimstream import`

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use clap::Args;

use super::Ended;
use super::flags::{ChosenDimension, FileFlags};
use crate::config::spec::Interval;
use crate::config::{ConfigError, require, respell};
use crate::dimension::{Spelling, Value, parse_instant};
use crate::kafka::{Cluster, Settings};
use crate::stream::now;
use crate::warehouse::TableName;
use crate::warehouse::database::Address;
use crate::warehouse::import::{self, Checked, ImportError, Input};

#[derive(Debug, Args)]
pub struct Import {
    #[command(flatten)]
    chosen: ChosenDimension,
    /// The table as CSV, JSON Lines or Parquet; `-` is standard input
    #[arg(conflicts_with_all = ["table", "query"])]
    file: Option<PathBuf>,
    /// The database that has the table
    #[arg(long, env = "DIMSTREAM_IMPORT_URL", hide_env_values = true)]
    url: Option<String>,
    /// The table, with its schema if need be
    #[arg(long, value_name = "NAME", conflicts_with = "query")]
    table: Option<String>,
    /// A query that gives the table's rows
    #[arg(long, value_name = "SQL")]
    query: Option<String>,
    /// The table's name for one of our columns, such as valid_from=row_start; nothing after = says that it has none
    #[arg(long, value_name = "OURS=THEIRS", value_parser = pair)]
    column: Vec<(String, String)>,
    /// When the old tool last ran; changes up to then are passed over [default: the table's latest start or end]
    #[arg(long, value_name = "TIME", value_parser = parse_instant)]
    cutover: Option<i64>,
    /// For a table whose versions end this much before the next starts, such as 1s or 1d
    #[arg(long, value_name = "LENGTH", value_parser = |text: &str| Interval::try_from(text.to_owned()))]
    inclusive_end: Option<Interval>,
    /// The zone of times that name none [default: UTC]
    #[arg(long, value_name = "ZONE")]
    time_zone: Option<String>,
    /// The format of times that are not in ISO 8601, as a source's `time_format`
    #[arg(long, value_name = "FORMAT")]
    time_format: Option<String>,
    #[command(flatten)]
    flags: FileFlags,
    /// In CSV, keep an apostrophe before a formula, as for a file of `export --exact`
    #[arg(long)]
    exact: bool,
    /// Import into the local state of `apply`, though the config has a `kafka` section
    #[arg(long)]
    local: bool,
    /// Check the table, and keep nothing
    #[arg(long)]
    dry_run: bool,
}

impl Import {
    pub fn run(self) -> anyhow::Result<Ended> {
        match self.import() {
            Err(ImportError::Config(error)) => Err(error.into()),
            Err(ImportError::Service(error)) => Err(error.into()),
            imported => Ok(imported.map(|()| Ended::Done)?),
        }
    }

    fn import(&self) -> Result<(), ImportError> {
        let (plan, dimension) = &self.chosen.load()?;
        require!(
            self.cutover <= Some(now()),
            "--cutover is in the future; it is the time at which the old tool last ran"
        );
        let import = import::Import {
            dimension,
            names: &self.column,
            spelling: respell(
                &Spelling { truncate_times: true, ..Spelling::default() },
                &self.time_format,
                &self.time_zone,
            )?,
            cutover: self.cutover,
            inclusive_end: self.inclusive_end.map_or(0, |length| length.micros),
            now: now(),
            memory: plan.state.memory.as_u64() as usize,
            scratch: &std::env::temp_dir(),
        };
        let settings = plan.kafka.as_ref().filter(|_| !self.local && !self.dry_run).map(Settings::new).transpose()?;
        let cluster = settings.map(Cluster::connect).transpose()?;
        let checked = self.read(&import)?;
        let (members, versions, cutover) = (checked.members, checked.versions, Value::Timestamp(checked.cutover));
        let outcome = match &cluster {
            _ if self.dry_run => "found no problem in",
            Some(cluster) => import::into_kafka(checked, dimension, cluster).map(|()| "imported and published")?,
            None => import::into_local_state(checked, dimension, &plan.state).map(|()| "imported")?,
        };
        tracing::info!("{outcome} {versions} versions of {members} members; the cutover is {cutover}");
        Ok(())
    }

    fn read<'i>(&self, import: &'i import::Import<'i>) -> Result<Checked<'i>, ImportError> {
        if let Some(path) = &self.file {
            let fields = &import.dimension.rules.table.fields;
            let is_known = |name: &str| fields.iter().any(|field| field.name.eq_ignore_ascii_case(name));
            return check(import, &mut *import::open_file(path, &self.flags.options(), self.exact, &is_known)?);
        }
        let usage = || ConfigError("give a file, or --url with --table or --query".into());
        let mut database = Address::parse(self.url.as_deref().ok_or_else(usage)?)?.connect()?;
        let whole = self
            .table
            .as_ref()
            .map(|table| format!("SELECT * FROM {}", database.dialect().table(&TableName::parse(table))));
        let rows = database.query(whole.as_ref().or(self.query.as_ref()).ok_or_else(usage)?);
        check(import, &mut import::read_rows(rows.map_err(|error| error.while_trying("read the table"))?))
    }
}

/// Prints each problem as a line of JSON.
fn check<'i>(import: &'i import::Import<'i>, input: &mut dyn Input) -> Result<Checked<'i>, ImportError> {
    let mut stdout = BufWriter::new(io::stdout().lock());
    import.check(input, &mut |problem| {
        serde_json::to_writer(&mut stdout, &problem)?;
        stdout.write_all(b"\n")
    })
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(ours, theirs)| (ours.into(), theirs.into())).ok_or("write it as OURS=THEIRS")
}
