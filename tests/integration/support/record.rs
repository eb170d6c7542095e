//! Kafka records, and the table that a topic of events stands for.

use std::collections::BTreeMap;

use rdkafka::Message;
use rdkafka::message::{BorrowedMessage, Headers};
use serde_json::Value;

/// A record to send, or one that was read. `partition`, `offset` and `timestamp_ms` are always set in the latter.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Record {
    pub key: Option<Vec<u8>>,
    pub value: Option<Vec<u8>>,
    pub headers: Vec<(String, Vec<u8>)>,
    pub partition: Option<i32>,
    pub offset: Option<i64>,
    pub timestamp_ms: Option<i64>,
}

impl Record {
    /// From text or `json!` values.
    pub fn new(key: impl ToString, value: impl ToString) -> Self {
        Self::bytes(Some(key.to_string().into()), Some(value.to_string().into()))
    }

    pub fn unkeyed(value: impl ToString) -> Self {
        Self::bytes(None, Some(value.to_string().into()))
    }

    pub fn tombstone(key: impl ToString) -> Self {
        Self::bytes(Some(key.to_string().into()), None)
    }

    pub fn bytes(key: Option<Vec<u8>>, value: Option<Vec<u8>>) -> Self {
        Self { key, value, ..Self::default() }
    }

    /// Sets the Kafka timestamp, given in RFC 3339.
    pub fn at(self, time: &str) -> Self {
        Self { timestamp_ms: Some(time.parse::<jiff::Timestamp>().unwrap().as_millisecond()), ..self }
    }

    pub fn in_partition(self, partition: i32) -> Self {
        Self { partition: Some(partition), ..self }
    }

    pub fn with_header(mut self, name: &str, value: impl Into<Vec<u8>>) -> Self {
        self.headers.push((name.to_owned(), value.into()));
        self
    }

    #[track_caller]
    pub fn header(&self, name: &str) -> &str {
        let found = self.headers.iter().rfind(|(key, _)| key == name);
        str::from_utf8(&found.unwrap_or_else(|| panic!("the record has no header {name}")).1).unwrap()
    }

    /// The value; null for a tombstone.
    pub fn json(&self) -> Value {
        parse(self.value.as_deref())
    }

    pub fn key_json(&self) -> Value {
        parse(self.key.as_deref())
    }
}

fn parse(json: Option<&[u8]>) -> Value {
    json.map_or(Value::Null, |json| serde_json::from_slice(json).unwrap())
}

impl From<&BorrowedMessage<'_>> for Record {
    fn from(message: &BorrowedMessage<'_>) -> Self {
        let headers = message.headers().into_iter().flat_map(Headers::iter);
        Self {
            key: message.key().map(Vec::from),
            value: message.payload().map(Vec::from),
            headers: headers.map(|header| (header.key.to_owned(), header.value.unwrap_or_default().into())).collect(),
            partition: Some(message.partition()),
            offset: Some(message.offset()),
            timestamp_ms: message.timestamp().to_millis(),
        }
    }
}

/// The dimension table that an upsert sink makes of JSON events: the last row of each surrogate key, less `event`, in
/// the order of those keys.
pub fn fold(events: &[Record]) -> Vec<Value> {
    let mut table = BTreeMap::new();
    for event in events {
        let surrogate_key = event.key_json().as_object().and_then(|key| key.values().next()?.as_i64()).unwrap();
        match event.json() {
            Value::Object(mut row) => {
                row.shift_remove("event");
                table.insert(surrogate_key, Value::Object(row))
            }
            _ => table.remove(&surrogate_key),
        };
    }
    table.into_values().collect()
}

/// Versions in the order of their `id`, and then of their timeline.
pub fn by_member(mut versions: Vec<Value>) -> Vec<Value> {
    versions.sort_by_key(|row| (row["id"].as_i64(), row["version"].as_i64()));
    versions
}

/// These fields of each row, as an array of arrays to compare with `json!([[1, "gold"], [2, "silver"]])`.
pub fn pick(rows: &[Value], fields: &[&str]) -> Value {
    let field = |row: &Value, name: &str| row.get(name).unwrap_or_else(|| panic!("no {name} in {row}")).clone();
    rows.iter().map(|row| fields.iter().map(|name| field(row, name)).collect::<Value>()).collect()
}
