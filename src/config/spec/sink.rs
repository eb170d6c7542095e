//! The warehouse table that follows a dimension.

use std::num::NonZeroU32;

use indexmap::IndexMap;
use schemars::JsonSchema;
use secrecy::SecretString;
use serde::Deserialize;

use super::{Flag, OnError, OneOrMany};

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SinkSpec {
    /// `postgresql://…`, `mysql://…`, `mariadb://…`, or `odbc:` and a connection string.
    #[schemars(with = "String")]
    pub url: SecretString,
    /// `table` or `schema.table`. Default: `dim_<dimension>`.
    pub table: Option<String>,
    /// The table's schema. With it, `table` is one name even if it has dots.
    pub schema: Option<String>,
    /// What the table calls a column of the dimension, or `false` to leave the column out.
    #[serde(default)]
    pub columns: IndexMap<String, Flag>,
    /// Whether the sink creates its tables and view, and adds new columns. Default: `true`.
    pub create: Option<bool>,
    /// The name of the view of current rows, or `false` for none. Default: `<table>_current`.
    pub view: Option<Flag>,
    /// Statements that run in each transaction, before its rows are merged.
    #[serde(default)]
    pub before: OneOrMany<String>,
    /// Statements that run in each transaction, after its rows are merged.
    #[serde(default)]
    pub after: OneOrMany<String>,
    /// An optimizer hint for the merge, in which the table is `t` and the batch is `s`.
    pub hint: Option<String>,
    /// About the most events that are merged at once. Default: 100000.
    pub batch_rows: Option<NonZeroU32>,
    /// What happens to a row that the database refuses. Default: the dimension's `on_error`.
    pub on_error: Option<OnError>,
}
