//! What is shipped for running dimstream in production: the chart, the dashboard and the alert rules.

mod chart;
mod kubelet;
mod monitoring;

use serde_json::{Value, json};

use crate::support::*;

const DIMENSION: &str = "dimensions:
  customer:
    key: [id]
    columns: {id: long, tier: string, city: string}
    sources: [{topic: $ID.in}]
    output: {topic: $ID.out}
    sink: {url: \"${WAREHOUSE_URL}\"}";

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

#[track_caller]
fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

/// A new database, and its URL.
fn warehouse() -> (String, String) {
    let database = Postgres::shared().create_database();
    let url = Postgres::shared().url(&database);
    (database, url)
}

/// One good record and one bad.
fn fill_input(project: &Project) {
    kafka().create_topic(&project.topic("in"), 2);
    let good = json!({"id": 1, "tier": "gold", "city": "Oslo"});
    project.send([Record::unkeyed(good), Record::unkeyed("not json")]);
}
