//! What Debezium's real connectors write, in all their modes, and what becomes of it.

mod kills;
mod modes;
mod resends;
mod shapes;

use serde_json::{Value, json};

use crate::support::*;

/// A connector's settings, with more laid over them.
fn with(mut connector: Value, more: Value) -> Value {
    connector.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    connector
}

/// JSON with no schema wrapper.
fn bare() -> Value {
    let converter = "org.apache.kafka.connect.json.JsonConverter";
    json!({
        "key.converter": converter, "key.converter.schemas.enable": false,
        "value.converter": converter, "value.converter.schemas.enable": false,
    })
}

/// A dimension's part of a config. It writes to `$ID.<name>`.
fn dimension(name: &str, key: &str, columns: &str, source: &str) -> String {
    format!(
        "\n  {name}: {{key: [{key}], columns: {{{columns}}}, sources: [{{envelope: debezium, {source}}}], \
         output: {{topic: $ID.{name}}}}}"
    )
}

/// The dimension's versions, by `key` and then in order.
fn versions(project: &Project, name: &str, key: &str) -> Vec<Value> {
    let mut table = fold(&kafka().read(&project.topic(name)));
    table.sort_by_key(|row| (row[key].as_i64(), row[key].as_str().map(str::to_owned), row["version"].as_i64()));
    table
}

/// The messages of the dimension's dead letters.
fn complaints(project: &Project, name: &str) -> Vec<String> {
    let letters = kafka().read(&project.topic(&format!("{name}.dead-letters")));
    letters.iter().map(|letter| letter.header("__connect.errors.exception.message").to_owned()).collect()
}

/// A column of a test's table: its name, its type in the database and in the dimension, its value in SQL, and the value
/// that the dimension must have.
struct Column(&'static str, &'static str, &'static str, &'static str, Value);

fn listed(columns: &[Column], each: impl Fn(&Column) -> String) -> String {
    columns.iter().map(each).collect::<Vec<_>>().join(", ")
}

fn definitions(columns: &[Column]) -> String {
    listed(columns, |column| format!("{} {}", column.0, column.1))
}

fn declarations(columns: &[Column]) -> String {
    listed(columns, |column| format!("{}: '{}'", column.0, column.2))
}

fn literals(columns: &[Column]) -> String {
    listed(columns, |column| column.3.into())
}

#[track_caller]
fn assert_values(version: &Value, columns: &[Column], context: &str) {
    let wrong = columns.iter().filter(|column| version[column.0] != column.4);
    let wrong: Vec<_> = wrong.map(|column| format!("{} is {:.80}", column.0, version[column.0].to_string())).collect();
    assert!(wrong.is_empty(), "{context}: {wrong:?}");
}
