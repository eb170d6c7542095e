//! `dimstream sink`

use std::sync::Arc;

use anyhow::{Context, bail};
use clap::{Args, ValueEnum};

use super::Ended;
use super::flags::ConfigFile;
use crate::config::{ConfigError, Plan};
use crate::kafka::{Cluster, Settings};
use crate::stream::{Replica, Status};
use crate::warehouse::sink::{self, Options};
use crate::warehouse::{Dialect, Target};

#[derive(Debug, Args)]
pub struct Sink {
    #[command(flatten)]
    config: ConfigFile,
    /// Only this dimension [default: all that have a sink]
    #[arg(long, value_name = "NAME")]
    dimension: Option<String>,
    /// Exit once the events that exist now are in the table
    #[arg(long)]
    until_caught_up: bool,
    /// First make the table equal to the dimension, deleting any other rows
    #[arg(long)]
    resync: bool,
    /// Print the statements that create the tables, the index and the view, and exit
    #[arg(long, conflicts_with_all = ["until_caught_up", "resync"])]
    print_ddl: bool,
    /// Print them for this database [default: that of the sink's URL]
    #[arg(long, requires = "print_ddl")]
    dialect: Option<DialectName>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum DialectName {
    Postgresql,
    Mysql,
    Sqlserver,
    Oracle,
    Snowflake,
}

impl Sink {
    pub fn run(self) -> anyhow::Result<Ended> {
        let plan = self.config.load()?;
        let targets = self.targets(&plan)?;
        if self.print_ddl {
            let scripts = targets.iter().map(|target| Ok(sink::script(target, self.dialect_of(target)?)));
            return super::print(&scripts.collect::<anyhow::Result<Vec<_>>>()?.join("\n"));
        }
        let Some(kafka) = &plan.kafka else { return self.sync_local(&plan, &targets) };
        let (settings, status) = (Settings::new(kafka)?, Arc::new(Status::new(&plan)));
        let address = crate::http::serve(&plan.http, status.clone()).context("cannot serve on `http.listen`")?;
        tracing::info!("serving on http://{address}");
        super::signals::shut_down_on_signals(status.clone())?;
        let options = Options { until_caught_up: self.until_caught_up, resync: self.resync };
        sink::follow(&plan, &Cluster::connect(settings)?, &status, &targets, options);
        if let Some((dimension, reason)) = status.stopped().next() {
            bail!("the sink of dimension `{dimension}` has stopped: {reason}");
        }
        Ok(Ended::Done)
    }

    fn targets(&self, plan: &Plan) -> Result<Vec<Target>, ConfigError> {
        if self.dimension.is_some() {
            return Ok(vec![Target::required(plan.dimension(self.dimension.as_deref())?)?]);
        }
        let targets = Target::all(plan)?;
        if targets.is_empty() { Ok(vec![Target::required(&plan.dimensions[0])?]) } else { Ok(targets) }
    }

    fn dialect_of(&self, target: &Target) -> anyhow::Result<Dialect> {
        let dialect = match (self.dialect, target.address.dialect()) {
            (Some(DialectName::Postgresql), _) => Dialect::Postgres,
            (Some(DialectName::Mysql), _) => Dialect::MySql,
            (Some(DialectName::Sqlserver), _) => Dialect::SqlServer,
            (Some(DialectName::Oracle), _) => Dialect::Oracle,
            (Some(DialectName::Snowflake), _) => Dialect::Snowflake,
            (None, Some(dialect)) => dialect,
            (None, None) => target.address.connect().context("without --dialect, the database is asked")?.dialect(),
        };
        target.check_names(dialect)?;
        Ok(dialect)
    }

    /// With no broker there is nothing to follow, so it catches up and ends.
    fn sync_local(&self, plan: &Plan, targets: &[Target]) -> anyhow::Result<Ended> {
        let mut refused = 0;
        for target in targets {
            let Some(state) = Replica::open(plan, &target.dimension, None)? else {
                let name = &target.dimension.name;
                Err(ConfigError(format!("dimension `{name}` has no local state, and the config has no `kafka`")))?
            };
            refused += sink::sync_local(target, &state, self.resync)?;
            tracing::info!("table {} has caught up", target.table);
        }
        Ok(if refused == 0 { Ended::Done } else { Ended::WithRejects })
    }
}
