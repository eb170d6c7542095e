//! The commands that move or rewrite a dimension's state: `reshard`, `erase` and `import`.

mod erase;
mod import;
mod reshard;

use serde_json::{Value, json};

use crate::support::*;

/// These fields of each version, by member and then time.
fn timelines(rows: &[Value], fields: &[&str]) -> Value {
    pick(&by_member(rows.to_vec()), fields)
}
