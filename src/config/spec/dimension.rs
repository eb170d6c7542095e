//! One dimension: its columns, its table and where its events go.

use std::num::{NonZeroU16, NonZeroU32};
use std::str::FromStr;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value as Json;

use super::{Flag, Format, Interval, OneOrMany, Short, SinkSpec, SourceSpec};
use crate::dimension::{Grain, KeyStrategy, OnDelete, OnFixedChange, Type};

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DimensionSpec {
    /// The business key: one or more columns.
    pub key: OneOrMany<String>,
    /// The columns, by name. A type alone is short for `{type: ..., change: history}`.
    pub columns: IndexMap<String, Short<ColumnSpec>>,
    /// Where changes come from. A dimension that is only filled from files needs none.
    #[serde(default)]
    pub sources: Vec<SourceSpec>,
    /// Where events go.
    #[serde(default)]
    pub output: OutputSpec,
    /// The warehouse table that `dimstream sink` and `dimstream apply` keep equal to the dimension.
    pub sink: Option<SinkSpec>,
    /// What happens to a record that cannot be applied. Default: `dead_letter`.
    #[serde(default)]
    pub on_error: OnError,
    /// The dimension stops after this many rejects in a row in one partition. Default: 1000.
    pub max_rejects: Option<NonZeroU32>,
    /// What a delete does. Default: `expire`.
    #[serde(default)]
    pub on_delete: OnDelete,
    /// In time order, how far before a member's newest change a late one may fall, such as `90d`. Older changes are
    /// rejected, and only their versions are remembered. Default: no limit.
    pub retain: Option<Interval>,
    /// How long Kafka may keep the old bytes after `erase`. It sets the compaction and retention of the topics that
    /// dimstream creates. Default: `28d`.
    pub purge_within: Option<Interval>,
    /// How text is compared, unless a column says otherwise.
    #[serde(default)]
    pub compare: CompareSpec,
    /// Shapes the table like another tool's. `system_columns`, `versions` and `surrogate_keys` adjust it.
    pub preset: Option<Preset>,
    /// How surrogate keys are made.
    #[serde(default)]
    pub surrogate_keys: SurrogateKeysSpec,
    /// Each system column's name, `true` for its usual name, or `false` to leave it out.
    #[serde(default)]
    pub system_columns: SystemColumnsSpec,
    /// What the system columns hold.
    #[serde(default)]
    pub versions: VersionsSpec,
    /// Rows for facts with no member: surrogate key 0 or -1, and the label that its text columns show.
    #[serde(default)]
    pub unknown_members: IndexMap<i64, String>,
    /// How many partitions the state has when members are placed by key. Read when the dimension is first created.
    /// Default: as many as the largest source topic has.
    pub partitions: Option<NonZeroU16>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ColumnSpec {
    /// `string`, `boolean`, `int`, `long`, `float`, `double`, `decimal(p,s)`, `date`, `time`, `timestamp`, `uuid`,
    /// `bytes` or `json`. A column derived with `previous_of` or `current_of` needs none.
    #[serde(rename = "type")]
    #[schemars(with = "Option<String>")]
    pub of_type: Option<Type>,
    /// What a new value does. Default: `history`.
    pub change: Option<ChangeKind>,
    /// For a `fixed` column, what another value does. Default: `report`.
    pub on_change: Option<OnFixedChange>,
    /// The field that feeds the column, or the first of several that the record has. Dots reach into objects.
    /// Default: the field with the column's name.
    pub from: Option<OneOrMany<String>>,
    /// A constant.
    pub value: Option<Json>,
    /// A CEL expression over the record's fields and the other columns.
    pub expression: Option<String>,
    /// Holds the value that this other column had before its last change (type 3).
    pub previous_of: Option<String>,
    /// Holds this other column's newest value, in every version (type 6).
    pub current_of: Option<String>,
    /// Rejects a record that would leave the column null.
    #[serde(default)]
    pub not_null: bool,
    /// Takes the place of null.
    pub default: Option<Json>,
    /// Reads null as an absent field, which keeps the member's value. Default: as the source says.
    pub ignore_nulls: Option<bool>,
    /// How this column's text is compared.
    #[serde(default)]
    pub compare: CompareSpec,
    /// Overrides the source's `time_format`.
    pub time_format: Option<String>,
    /// Overrides the source's `time_zone`.
    pub time_zone: Option<String>,
    /// A weaker source neither overwrites a stronger one's value here, nor deletes its member.
    #[serde(default)]
    pub priority: bool,
    /// The name under which the state knows this column.
    pub renamed_from: Option<String>,
}

/// What a column's new value does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ChangeKind {
    /// Expires the version and inserts a new one (type 2).
    History,
    /// Overwrites the version that the change falls in (type 1).
    Overwrite,
    /// Overwrites every version (type 1).
    OverwriteAll,
    /// Nothing: a version has the value of the change that started it.
    Untracked,
    /// The first value stays (type 0).
    Fixed,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CompareSpec {
    /// Upper and lower case are the same, in business keys too.
    pub ignore_case: Option<bool>,
    /// White space at either end does not count, in business keys too.
    pub ignore_whitespace: Option<bool>,
    /// Accents do not count. Not for business keys.
    pub ignore_accents: Option<bool>,
    /// Compares under this ICU locale, such as `de` or `tr`. Not for business keys.
    pub locale: Option<String>,
}

/// What happens to a record that cannot be applied.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum OnError {
    /// It goes to the dead-letter topic.
    #[default]
    DeadLetter,
    /// The dimension stops at it.
    Fail,
    /// It is counted and dropped.
    Skip,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OutputSpec {
    /// Default: `dim.<dimension>`.
    pub topic: Option<String>,
    /// Default: `json`.
    #[serde(default)]
    pub format: Format,
    /// Wraps JSON keys and values in the `schema` and `payload` that Kafka Connect's sinks need.
    #[serde(default)]
    pub connect_schema: bool,
    /// A topic of its own for a kind of event.
    #[serde(default)]
    pub routes: RoutesSpec,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RoutesSpec {
    /// New versions, and the tombstones of removed ones.
    pub insert: Option<String>,
    /// Open versions that close.
    pub expire: Option<String>,
    /// Any other change to a version.
    pub overwrite: Option<String>,
    /// The version that a record left unchanged. Default: not published.
    pub unchanged: Option<String>,
}

/// Another tool's table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Preset {
    /// Informatica's type 2 with version data: `PM_PRIMARYKEY` 1000, 1001… and `PM_VERSION_NUMBER` from 0.
    InformaticaVersion,
    /// Informatica's type 2 with an effective date range: `PM_PRIMARYKEY`, `PM_BEGIN_DATE` and `PM_END_DATE`.
    InformaticaDateRange,
    /// Informatica's type 2 that flags the current row: `PM_PRIMARYKEY` 1000, 1001… and `PM_CURRENT_FLAG` 1 or 0.
    InformaticaFlag,
    /// A dbt snapshot: `dbt_scd_id`, `dbt_updated_at`, `dbt_valid_from` and `dbt_valid_to`.
    Dbt,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SurrogateKeysSpec {
    /// Default: `sequence`.
    pub strategy: Option<KeyStrategy>,
    /// The first key or, under `versioned`, the first member's number. Default: 1.
    pub start: Option<i64>,
    /// Default: 1.
    pub increment: Option<i64>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SystemColumnsSpec {
    /// The kind of event. On by default.
    pub event: Option<Flag>,
    /// The version's key. On by default.
    pub surrogate_key: Option<Flag>,
    /// The version's place in the member's timeline. On by default.
    pub version: Option<Flag>,
    /// When the version starts, inclusive. On by default.
    pub valid_from: Option<Flag>,
    /// When the version ends, exclusive. On by default.
    pub valid_to: Option<Flag>,
    /// Whether the version is open. On by default.
    pub is_current: Option<Flag>,
    /// Whether the version marks a delete. On with `on_delete: mark`.
    pub is_deleted: Option<Flag>,
    /// Whether the member is a placeholder. On with a `transaction` source.
    pub is_inferred: Option<Flag>,
    /// One number for all of a member's versions (type 7).
    pub durable_key: Option<Flag>,
    /// The surrogate key of the version before.
    pub previous_surrogate_key: Option<Flag>,
    /// The surrogate key of the member's newest version.
    pub current_surrogate_key: Option<Flag>,
    /// The key that an imported version had, where that is no integer, such as dbt's hash. Null in later versions.
    pub imported_key: Option<Flag>,
    /// The source of the change that started the version.
    pub source: Option<Flag>,
    /// That change's time, before the source's `offset`.
    pub business_date: Option<Flag>,
    /// When dimstream last changed the version.
    pub updated_at: Option<Flag>,
    /// The text of `versions.updated_by`.
    pub updated_by: Option<Flag>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct VersionsSpec {
    /// The type of `valid_from` and `valid_to`. Default: `timestamp`.
    #[serde(rename = "type")]
    #[serde(default)]
    pub grain: Grain,
    /// The first version's number: 0 or 1. Default: 1.
    pub base: Option<u8>,
    /// The `valid_from` of each member's first version, such as `1900-01-01`. Default: the time of its change.
    pub first_start: Option<String>,
    /// The `valid_to` of an open version, such as `9999-12-31`. Default: null.
    pub open_end: Option<String>,
    /// The flag's values for an open and a closed version, such as `[Y, N]`. Default: `[true, false]`.
    pub current_flag: Option<[Json; 2]>,
    /// What `updated_by` holds. Default: `dimstream`.
    pub updated_by: Option<String>,
}

impl FromStr for ColumnSpec {
    type Err = String;

    fn from_str(of_type: &str) -> Result<Self, String> {
        Ok(Self { of_type: Some(of_type.parse()?), ..Self::default() })
    }
}
