//! Takes over a dimension table that another tool built, history and surrogate keys included.
//!
//! ```text
//! input ─▶ mapping ─▶ staging ─▶ checks ─▶ building ─▶ local state, or a generation and the output topic
//!          names      sorted by member     timelines
//! ```
//!
//! One member at a time is in memory, and nothing is written unless the checks find no problem.

mod building;
mod checks;
mod conventions;
mod input;
mod mapping;
mod numbering;
mod parquet;
mod staging;
mod target;

use std::io;
use std::path::Path;

use serde::Serialize;

pub use self::checks::Checked;
pub use self::input::{Input, open_file, read_rows};
use self::mapping::Mapping;
pub use self::target::{into_kafka, into_local_state};
use super::database::DatabaseError;
use crate::codec::file::FileError;
use crate::config::{ConfigError, Dimension};
use crate::dimension::Spelling;
use crate::kafka::KafkaError;
use crate::state::StateError;
use crate::stream::ServiceError;

/// How a table is to be read.
#[derive(Debug)]
pub struct Import<'i> {
    pub dimension: &'i Dimension,
    /// Our name for a column and the table's, which is empty if it has none.
    pub names: &'i [(String, String)],
    pub spelling: Spelling,
    pub cutover: Option<i64>,
    /// What to add to an end that is the version's last moment.
    pub inclusive_end: i64,
    pub now: i64,
    pub memory: usize,
    /// A folder for what does not fit in memory.
    pub scratch: &'i Path,
}

/// Something that the table must not have. It names rows by their place in the input, from 1.
#[derive(Debug, Serialize)]
pub struct Problem {
    pub problem: &'static str,
    #[serde(skip_serializing_if = "serde_json::Map::is_empty")]
    pub key: serde_json::Map<String, serde_json::Value>,
    pub rows: Vec<u64>,
    pub cause: String,
}

pub type Report<'r> = &'r mut dyn FnMut(Problem) -> io::Result<()>;

#[derive(Debug, thiserror::Error)]
pub enum ImportError {
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error(transparent)]
    Database(#[from] DatabaseError),
    #[error("the file cannot be imported: {0}")]
    File(#[from] FileError),
    #[error(transparent)]
    Service(#[from] ServiceError),
    #[error(transparent)]
    Kafka(#[from] KafkaError),
    #[error(transparent)]
    State(#[from] StateError),
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The message has the remedy.
    #[error("{0}")]
    Refused(String),
}

impl<'i> Import<'i> {
    /// Reads the whole table, and reports each problem in it. It is an error if there are any.
    pub fn check(&'i self, input: &mut dyn Input, report: Report<'_>) -> Result<Checked<'i>, ImportError> {
        let mut problems = 0u64;
        let mut counting = |problem| {
            problems += 1;
            report(problem)
        };
        let staged = staging::stage(self, Mapping::new(self, input.names())?, input, &mut counting)?;
        let checked = checks::check(self, staged, &mut counting)?;
        match problems {
            0 => Ok(checked),
            _ => Err(ImportError::Refused(format!(
                "nothing was imported; problems found in the table: {problems}. Mend those rows, or leave them out with --query"
            ))),
        }
    }
}
