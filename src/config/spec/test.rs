//! The cases that `dimstream test` runs.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value as Json;

use super::DimensionSpec;

/// A file of cases, for a config that is in another file.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TestFile {
    pub tests: Vec<TestSpec>,
}

/// Records for a dimension that starts empty, and what they should come to.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TestSpec {
    /// What the report calls the case.
    pub name: Option<String>,
    /// The dimension, if the config has several.
    pub dimension: Option<String>,
    /// The source of the records, if the dimension has several.
    pub source: Option<String>,
    /// Settings that take the place of the dimension's from here on, to rehearse a change of the config.
    pub config: Option<Box<DimensionSpec>>,
    /// Records, in the order in which they arrive. Beside its fields a record can have `$time` (its Kafka timestamp),
    /// `$source` and `$key` (its Kafka key). With `$key` and no fields it is a tombstone. Text is sent as it is.
    #[serde(default)]
    pub given: Vec<Json>,
    /// Every row of the table, in any order. Only the columns that a row names are compared.
    pub expect: Option<Vec<IndexMap<String, Json>>>,
    /// Every event that these records cause, in order. `$topic` is the topic that it goes to.
    pub events: Option<Vec<IndexMap<String, Json>>>,
    /// For each dead letter that these records cause, its code or a part of its message. Default: there are none.
    #[serde(default)]
    pub dead_letters: Vec<String>,
    /// A part of the message with which the dimension stops, or refuses `config`. Default: it does neither.
    pub stops: Option<String>,
    /// Further steps, each of which carries on from the state that the last one left.
    #[serde(default)]
    pub then: Vec<TestSpec>,
}
