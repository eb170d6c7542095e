//! One source of a dimension's changes.

use std::num::NonZeroU32;
use std::path::PathBuf;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value as Json;

use super::{Interval, OneOrMany, Short};
use crate::dimension::Role;

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SourceSpec {
    /// The topic to read. A source that only files feed needs none.
    pub topic: Option<String>,
    /// What `--source` and the source column call it. Default: the topic.
    pub name: Option<String>,
    /// A field whose value the source column shows in place of the name.
    pub name_from: Option<String>,
    /// Default: `json`.
    #[serde(default)]
    pub format: Format,
    /// For Avro values that carry no schema id: the file with the schema that they were written with.
    pub schema_file: Option<PathBuf>,
    /// The same, for keys.
    pub key_schema_file: Option<PathBuf>,
    /// Default: `none`.
    #[serde(default)]
    pub envelope: Envelope,
    /// Whether the Kafka key is the business key, which spares a trip through the inbox. Default: found out for
    /// Debezium, and otherwise false.
    pub keyed: Option<bool>,
    /// The field that gives a change's time. It puts the dimension in time order.
    pub time_column: Option<String>,
    /// The field that orders changes with the same time.
    pub sequence_column: Option<String>,
    /// In log order, take a change's time from the wall clock instead of the commit time or Kafka's timestamp.
    #[serde(default)]
    pub wall_clock: bool,
    /// Added to every change's time, such as `1d` or `-6h`.
    pub offset: Option<Interval>,
    /// A mask such as `DD/MM/YYYY HH24:MI:SS` or `%d/%m/%Y`, or `epoch_days`, `epoch_seconds`, `epoch_millis`,
    /// `epoch_micros` or `epoch_nanos`. ISO 8601 is always read.
    pub time_format: Option<String>,
    /// The zone of times that name none, such as `Europe/Berlin`. Default: UTC.
    pub time_zone: Option<String>,
    /// Drops what is finer than a microsecond, instead of rejecting the record.
    #[serde(default)]
    pub truncate_times: bool,
    /// `.` or `,` in numbers written as text. Once it is set, thousands may be grouped.
    pub decimal_separator: Option<char>,
    /// How Debezium writes decimals, where records have no schema to say. Default: told from the values.
    pub decimals: Option<Decimals>,
    /// A record whose fields all have these values, or one of a list, is a delete.
    #[serde(default)]
    pub delete_when: IndexMap<String, OneOrMany<Json>>,
    /// What a Debezium truncate does. Default: `expire`.
    #[serde(default)]
    pub on_truncate: OnTruncate,
    /// Reads null as an absent field, which keeps the member's value.
    #[serde(default)]
    pub ignore_nulls: bool,
    /// A CEL expression. Rows for which it is not true are skipped; deletes always pass.
    pub filter: Option<String>,
    /// How fields find their columns.
    #[serde(default)]
    pub matching: MatchingSpec,
    /// Feeds columns differently for this source. A word alone is short for `{from: ...}`.
    #[serde(default)]
    pub columns: IndexMap<String, Short<FeedSpec>>,
    /// 1 is strongest. It counts on columns marked for `priority`. Default: 1.
    pub priority: Option<NonZeroU32>,
    /// Default: `master`.
    #[serde(default)]
    pub role: Role,
    /// Of two changes at one time, that of the source with the higher order applies later. Default: its place in the
    /// list, from 1.
    pub order: Option<u32>,
}

/// How records are encoded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    /// JSON.
    #[default]
    Json,
    /// Avro, with its schemas in the `schema_registry` or in files.
    Avro,
}

/// What surrounds a row.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Envelope {
    /// Nothing: the record is the row, and a tombstone deletes the member of its key.
    #[default]
    None,
    /// Debezium's `before`, `after`, `source` and `op`, or the row that `ExtractNewRecordState` has made of them.
    Debezium,
}

/// Debezium's `decimal.handling.mode`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Decimals {
    /// Base64, at the column's scale.
    Precise,
    /// Digits.
    String,
}

/// What a truncate does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum OnTruncate {
    /// Every member that was in the table expires.
    #[default]
    Expire,
    /// The dimension stops.
    Stop,
    /// Nothing: members stay current.
    Ignore,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct MatchingSpec {
    /// The first field feeds the first column, and so on, whatever their names.
    pub by_position: bool,
    /// Tells `Name` from `name`.
    pub case_sensitive: bool,
    /// Characters that do not count in names, such as `"_- "`.
    pub ignore_characters: String,
    /// Prefixes that do not count in the names of fields.
    pub source_prefixes: Vec<String>,
    /// Suffixes that do not count in the names of fields.
    pub source_suffixes: Vec<String>,
    /// Prefixes that do not count in the names of columns.
    pub target_prefixes: Vec<String>,
    /// Suffixes that do not count in the names of columns.
    pub target_suffixes: Vec<String>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FeedSpec {
    /// The field that feeds the column, or the first of several that the record has. `[]` says that this source does
    /// not supply the column.
    pub from: Option<OneOrMany<String>>,
    /// A constant.
    pub value: Option<Json>,
    /// A CEL expression.
    pub expression: Option<String>,
}

impl std::str::FromStr for FeedSpec {
    type Err = String;

    fn from_str(field: &str) -> Result<Self, String> {
        Ok(Self { from: Some(OneOrMany::One(field.into())), ..Self::default() })
    }
}
