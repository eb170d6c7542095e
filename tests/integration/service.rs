//! `dimstream run` on a real broker, seen from outside.

mod changes;
mod liveness;
mod memory;
mod monitoring;
mod refusals;
mod rejects;
mod restarts;
mod status_api;
mod status_page;
mod truncates;

use serde_json::{Value, json};

use crate::support::*;

/// `source` continues the source's mapping, and `settings` is further lines of the dimension.
fn customer_config(source: &str, settings: &[&str]) -> String {
    config_with_columns("{id: long, tier: string, phone: {type: string, change: overwrite}}", source, settings)
}

fn customers(source: &str, partitions: i32) -> Project {
    Project::with_input(&customer_config(source, &[]), partitions)
}

/// A higher `lsn` is also a later commit, by a second from the start of 2024.
fn debezium(op: &str, lsn: i64, row: Value) -> Record {
    let key = row.get("id").map(|id| json!({"id": id}).to_string().into());
    Record::bytes(key, Some(envelope(op, lsn, 1_704_067_200_000 + lsn * 1000, row).to_string().into()))
}

/// These fields of each event, by member and then in the order published.
fn event_fields(project: &Project, fields: &[&str]) -> Value {
    let mut events: Vec<_> = project.events().iter().map(Record::json).collect();
    events.sort_by_key(|event| event["id"].as_i64());
    pick(&events, fields)
}

/// These fields of each version in the table that a topic folds to, by member and version.
fn version_fields(topic: &str, fields: &[&str]) -> Value {
    pick(&by_member(fold(&kafka().read(topic))), fields)
}
