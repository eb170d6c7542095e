//! `dimstream verify`

use std::io::{self, Write};

use anyhow::{Context, bail};
use bumpalo::Bump;
use clap::Args;
use serde_json::{Map, Value as Json, json};

use super::Ended;
use super::flags::ConfigFile;
use crate::codec::json::json_of;
use crate::dimension::{Raw, Spelling, Type};
use crate::stream::Replica;
use crate::warehouse::{self, Difference, Problem, Target};

#[derive(Debug, Args)]
pub struct Verify {
    #[command(flatten)]
    config: ConfigFile,
    /// The dimension, if there are several
    #[arg(long, value_name = "NAME")]
    dimension: Option<String>,
    /// Print at most this many rows; all are counted
    #[arg(long, value_name = "ROWS", default_value_t = 1000)]
    limit: u64,
}

impl Verify {
    pub fn run(self) -> anyhow::Result<Ended> {
        let plan = self.config.load()?;
        let target = match (&self.dimension, <[Target; 1]>::try_from(Target::all(&plan)?)) {
            (None, Ok([only])) => only,
            (name, _) => Target::required(plan.dimension(name.as_deref())?)?,
        };
        let (name, table) = (&target.dimension.name, &target.table);
        let replica = Replica::open(&plan, &target.dimension, None)?;
        let replica = replica.with_context(|| format!("dimension `{name}` has no state yet, so nothing to compare"))?;
        let (mut stdout, mut counts) = (io::stdout().lock(), [0u64; 4]);
        let rows = warehouse::verify(&target, &replica, |difference| {
            counts[difference.problem as usize] += 1;
            if counts.iter().sum::<u64>() <= self.limit {
                writeln!(stdout, "{}", describe(&target, difference))?;
            }
            anyhow::Ok(())
        })?;
        if let [missing, extra, repeated, differing] = counts
            && counts != [0; 4]
        {
            bail!(
                "table {table} differs from dimension `{name}`, which has {rows} rows: {missing} missing, {extra} extra, \
                 {repeated} repeated, {differing} with other values. If the sink has caught up and the sources are \
                 quiet, `dimstream sink --resync` repairs it"
            );
        }
        eprintln!("table {table} equals dimension `{name}`: {rows} rows");
        Ok(Ended::Done)
    }
}

fn describe(target: &Target, difference: &Difference<'_>) -> Json {
    let expected = |column: usize| Some(json_of(difference.expected?.values(&target.types).nth(column)?));
    let found = |column: usize| found_json(difference.found[column], target.types[column]);
    let name = |column: usize| target.columns[column].name.clone();
    let problem = match difference.problem {
        Problem::Missing => "missing",
        Problem::Extra => "extra",
        Problem::Repeated => "repeated",
        Problem::Differs => "differs",
    };
    let key = target.business_key.iter().map(|at| (name(*at), expected(*at).unwrap_or_else(|| found(*at))));
    let mut line = json!({"problem": problem, "surrogate_key": difference.key, "key": Map::from_iter(key)});
    for column in difference.columns {
        line["columns"][name(*column)] = json!({"expected": expected(*column), "found": found(*column)});
    }
    line
}

/// A value that is not of its column's type is shown as text.
fn found_json(found: Raw<'_>, of_type: Type) -> Json {
    let (arena, spelling) = (Bump::new(), Spelling::default());
    let read = |of_type| Some(json_of(found.to_cell(of_type, &spelling, &arena).ok()?.value(of_type)));
    [of_type, Type::String, Type::Bytes].into_iter().find_map(read).unwrap_or_default()
}
