//! `dimstream run` on a real broker, seen from outside.

mod changes;
mod monitoring;
mod refusals;
mod rejects;
mod restarts;
mod status_api;
mod status_page;
mod truncates;

use serde_json::{Value, json};

use crate::support::*;

/// Goes before a config whose restart must wait for the last run's place in the group to lapse.
const SHORT_SESSION: &str = "  properties: {session.timeout.ms: 2000}\n";

/// The dimension `customer`, from `$ID.in` to `$ID.out`. `source` continues the source's mapping, and `settings` is
/// further lines of the dimension.
fn customer_config(source: &str, settings: &[&str]) -> String {
    config_with_columns("{id: long, tier: string, phone: {type: string, change: overwrite}}", source, settings)
}

fn config_with_columns(columns: &str, source: &str, settings: &[&str]) -> String {
    let settings = settings.join("\n    ");
    format!(
        "dimensions:
  customer:
    key: [id]
    columns: {columns}
    sources: [{{topic: $ID.in, {source}}}]
    output: {{topic: $ID.out}}
    {settings}"
    )
}

/// A project with this config, and its input topic.
fn project_with_input(config: &str, partitions: i32) -> Project {
    let project = Project::on(kafka(), config);
    kafka().create_topic(&project.topic("in"), partitions);
    project
}

fn customers(source: &str, partitions: i32) -> Project {
    project_with_input(&customer_config(source, &[]), partitions)
}

fn send(project: &Project, records: impl IntoIterator<Item = Record>) {
    kafka().produce(&project.topic("in"), records);
}

/// A plain row, keyed by its `id`.
fn keyed(row: Value) -> Record {
    Record::new(json!({"id": row["id"]}), row)
}

fn tier(id: i64, tier: &str) -> Record {
    keyed(json!({"id": id, "tier": tier}))
}

/// What Debezium's PostgreSQL connector writes, without the schema wrapper. A higher `lsn` is also a later commit.
fn debezium(op: &str, lsn: i64, row: Value) -> Record {
    let source = json!({
        "connector": "postgresql",
        "ts_ms": 1_704_067_200_000 + lsn * 1000,
        "snapshot": "false",
        "sequence": format!(r#"["{}","{lsn}"]"#, lsn - 1),
        "lsn": lsn,
    });
    let key = row.get("id").map(|id| json!({"id": id}).to_string().into());
    let (before, after) = if op == "d" { (row, Value::Null) } else { (Value::Null, row) };
    let value = json!({"before": before, "after": after, "source": source, "op": op});
    Record::bytes(key, Some(value.to_string().into()))
}

fn events(project: &Project) -> Vec<Record> {
    kafka().read(&project.topic("out"))
}

/// These fields of each event, by member and then in the order published.
fn event_fields(project: &Project, fields: &[&str]) -> Value {
    let mut events: Vec<_> = events(project).iter().map(Record::json).collect();
    events.sort_by_key(|event| event["id"].as_i64());
    pick(&events, fields)
}

/// These fields of each version in the table that a topic folds to, by member and version.
fn version_fields(topic: &str, fields: &[&str]) -> Value {
    let mut table = fold(&kafka().read(topic));
    table.sort_by_key(|row| (row["id"].as_i64(), row["version"].as_i64()));
    pick(&table, fields)
}

fn dead_letters(project: &Project) -> Vec<Record> {
    kafka().read(&project.topic("out.dead-letters"))
}
