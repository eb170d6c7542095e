//! The dimension that most tests run, `customer`, from `$ID.in` to `$ID.out` on the shared broker, and its records.

use serde_json::{Value, json};

use super::{Project, Record, kafka};

/// `source` continues the source's mapping, and `settings` is further lines of the dimension.
pub fn config_with_columns(columns: &str, source: &str, settings: &[&str]) -> String {
    config_with_sources(columns, &format!("[{{topic: $ID.in, {source}}}]"), settings)
}

/// `sources` is a YAML list.
pub fn config_with_sources(columns: &str, sources: &str, settings: &[&str]) -> String {
    let settings = settings.join("\n    ");
    format!(
        "dimensions:
  customer:
    key: [id]
    columns: {columns}
    sources: {sources}
    output: {{topic: $ID.out}}
    {settings}"
    )
}

impl Project {
    /// With this config, and its input topic.
    pub fn with_input(config: &str, partitions: i32) -> Self {
        let project = Self::on(kafka(), config);
        kafka().create_topic(&project.topic("in"), partitions);
        project
    }

    pub fn send(&self, records: impl IntoIterator<Item = Record>) {
        kafka().produce(&self.topic("in"), records);
    }

    pub fn events(&self) -> Vec<Record> {
        kafka().read(&self.topic("out"))
    }

    pub fn dead_letters(&self) -> Vec<Record> {
        kafka().read(&self.topic("out.dead-letters"))
    }
}

/// A plain row, keyed by its `id`.
pub fn keyed(row: Value) -> Record {
    Record::new(json!({"id": row["id"]}), row)
}

pub fn tier(id: i64, tier: &str) -> Record {
    keyed(json!({"id": id, "tier": tier}))
}

/// What Debezium's PostgreSQL connector writes, without the schema wrapper.
pub fn envelope(op: &str, lsn: i64, committed_ms: i64, row: Value) -> Value {
    let sequence = format!(r#"["{}","{lsn}"]"#, lsn - 1);
    let source = json!({"connector": "postgresql", "ts_ms": committed_ms, "snapshot": "false", "sequence": sequence, "lsn": lsn});
    let (before, after) = if op == "d" { (row, Value::Null) } else { (Value::Null, row) };
    json!({"before": before, "after": after, "source": source, "op": op})
}
