//! The table that a reader makes of the events, and what must hold of them whatever the input was.

use std::collections::{BTreeMap, BTreeSet};

use dimstream::trial::JsonRow;
use serde_json::Value;

#[derive(Default)]
pub struct Ledger {
    rows: BTreeMap<i64, JsonRow>,
    keys_used: BTreeSet<i64>,
}

impl Ledger {
    /// Takes the events of one change.
    pub fn take(&mut self, events: &[JsonRow]) {
        for (index, event) in events.iter().enumerate() {
            let mut row = event.clone();
            let (kind, key) = (row.shift_remove("event").unwrap(), row["surrogate_key"].as_i64().unwrap());
            row.shift_remove("$topic");
            assert_eq!(self.keys_used.insert(key), kind == "insert", "an insert, and nothing else, has a new key");
            let old = self.rows.remove(&key);
            assert_eq!(old.is_none(), kind == "insert", "only a version that exists can change");
            if kind == "remove" {
                continue;
            }
            if let Some(old) = old {
                let changed = |(name, value): (&String, &Value)| name != "updated_at" && old[name] != *value;
                assert!(row.iter().any(changed), "an event changes something");
                assert_eq!((&old["id"], &old["durable_key"]), (&row["id"], &row["durable_key"]));
                assert_eq!(kind == "expire", old["is_current"] == true && row["is_current"] == false);
            }
            let succeeds = |next: &JsonRow| next["event"] == "insert" && next["valid_from"] == row["valid_to"];
            if kind == "expire" && events.iter().any(succeeds) {
                assert!(succeeds(&events[index + 1]), "an expiry comes directly before its successor");
            }
            let is_open = |other: &JsonRow| other["id"] == row["id"] && other["is_current"] == true;
            assert!(!(is_open(&row) && self.rows.values().any(is_open)), "no reader sees two open versions");
            self.rows.insert(key, row);
        }
    }

    /// A member's versions, oldest first.
    pub fn timeline(&self, id: i64) -> Vec<&JsonRow> {
        let mut rows: Vec<_> = self.rows.values().filter(|row| row["id"] == id).collect();
        rows.sort_by_key(|row| row["version"].as_i64());
        let time = |text: &Value| text.as_str().map(|text| dimstream::dimension::parse_instant(text).unwrap());
        for (index, row) in rows.iter().enumerate() {
            let before = index.checked_sub(1).map(|index| rows[index]);
            assert!(time(&row["valid_to"]).is_none_or(|to| Some(to) > time(&row["valid_from"])), "none is empty");
            let ends_in_time =
                |before: &JsonRow| time(&before["valid_to"]).is_some_and(|to| Some(to) <= time(&row["valid_from"]));
            assert!(before.is_none_or(ends_in_time), "none overlap");
            assert_eq!(row["durable_key"], rows[0]["durable_key"]);
            if let Some(previous) = row.get("previous_surrogate_key") {
                assert_eq!(previous, before.map_or(&Value::Null, |before| &before["surrogate_key"]));
                assert_eq!(row["current_surrogate_key"], rows[rows.len() - 1]["surrogate_key"]);
            }
        }
        rows
    }

    pub fn assert_is(&self, mut table: Vec<JsonRow>) {
        table.sort_by_key(|row| row["surrogate_key"].as_i64());
        assert_eq!(Vec::from_iter(self.rows.values()), Vec::from_iter(&table), "the events fold to the table");
    }
}
