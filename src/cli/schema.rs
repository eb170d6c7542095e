//! `dimstream schema`

use clap::Args;

use super::flags::ConfigFile;
use super::{Ended, print};
use crate::codec::avro::{Part, output_schema};
use crate::codec::json::connect_schema;
use crate::config::require;
use crate::config::spec::{Format, json_schema, reference};

#[derive(Debug, Args)]
pub struct Schema {
    /// Print the Avro or Connect schema of this part of a dimension's output records instead
    #[arg(long, value_name = "PART")]
    output: Option<Part>,
    /// The dimension, if the config has several
    #[arg(long, value_name = "NAME", requires = "output")]
    dimension: Option<String>,
    /// Print the config's reference, as Markdown, instead
    #[arg(long, conflicts_with = "output")]
    markdown: bool,
    #[command(flatten)]
    config: ConfigFile,
}

impl Schema {
    pub fn run(self) -> anyhow::Result<Ended> {
        let Some(part) = self.output else { return print(&if self.markdown { reference() } else { json_schema() }) };
        let plan = self.config.load()?;
        let dimension = plan.dimension(self.dimension.as_deref())?;
        let output = &dimension.spec.output;
        let is_avro = output.format == Format::Avro;
        require!(
            is_avro || output.connect_schema,
            "plain JSON has no schema; see `output.format` and `connect_schema`"
        );
        print(&format!(
            "{:#}\n",
            if is_avro { output_schema(dimension, part) } else { connect_schema(dimension, part) }
        ))
    }
}
