//! The commands that move or rewrite a dimension's state: `reshard`, `erase` and `import`.

mod erase;
mod import;
mod reshard;

use serde_json::{Value, json};

use crate::support::*;

/// `reshard`, and any start under a new name, waits for the last run's place in the group to lapse.
const SHORT_SESSION: &str = "  properties: {session.timeout.ms: 2000}\n";

/// The table by surrogate key, as `fold` gives it.
fn export(project: &Project) -> Vec<Value> {
    let mut rows = project.run(&["export"]).exits(0).json_lines();
    rows.sort_by_key(|row| row["surrogate_key"].as_i64());
    rows
}

/// These fields of each version, by member and then time.
fn timelines(rows: &[Value], fields: &[&str]) -> Value {
    let mut rows = rows.to_vec();
    rows.sort_by_key(|row| (row["id"].as_i64(), row["version"].as_i64()));
    pick(&rows, fields)
}
