//! Random settings and changes. Values and times come from small sets, so that they often agree and tie.

use std::collections::BTreeMap;

use dimstream::dimension::Value as Typed;
use dimstream::dimension::calendar::DAY;
use fastrand::Rng;
use serde_json::{Value, json};

pub const MEMBERS: i64 = 2;
/// In the config's order, which breaks ties.
pub const SOURCES: [&str; 3] = ["strong", "weak", "facts"];
pub const FACTS: usize = 2;

/// The columns are named for their kinds: `tier` and `city` keep history, and `phone` is overwritten.
#[derive(Clone, Debug)]
pub struct Settings {
    pub time_order: bool,
    pub by_date: bool,
    pub on_delete: &'static str,
    pub retain_days: Option<i64>,
    pub sequenced: bool,
    pub ignore_nulls: bool,
    pub ignore_case: bool,
    pub sources: usize,
    pub overwrite_all: bool,
    pub previous_of: &'static str,
    pub current_of: Option<&'static str>,
    pub priority: Vec<&'static str>,
    pub shows_links: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    pub id: i64,
    pub time: i64,
    pub sequence: i64,
    pub source: usize,
    /// `None` for a delete.
    pub fields: Option<BTreeMap<&'static str, Value>>,
}

impl Settings {
    pub fn random(rng: &mut Rng, time_order: bool) -> Self {
        let by_date = rng.u8(..3) == 0;
        // In log order such a value is in every version at once, so the rest of its day cannot take it back.
        let overwrite_all = rng.bool() && (time_order || !by_date);
        let changing = &["tier", "phone", "everywhere"][..2 + usize::from(overwrite_all)];
        Self {
            time_order,
            by_date,
            overwrite_all,
            on_delete: rng.choice(["expire", "expire", "mark", "ignore"]).unwrap(),
            retain_days: (time_order && rng.u8(..3) == 0).then(|| rng.i64(1..6)),
            sequenced: time_order && rng.bool(),
            ignore_nulls: rng.u8(..4) == 0,
            ignore_case: rng.bool(),
            sources: rng.usize(1..=SOURCES.len()),
            previous_of: rng.choice(changing).unwrap(),
            current_of: rng.bool().then(|| *rng.choice(changing).unwrap()),
            priority: changing.iter().copied().filter(|_| rng.u8(..3) == 0).collect(),
            shows_links: rng.bool(),
        }
    }

    pub fn supplied(&self) -> &'static [&'static str] {
        &["tier", "city", "phone", "untracked", "fixed", "everywhere"][..5 + usize::from(self.overwrite_all)]
    }

    pub fn config(&self) -> Value {
        let mut columns = json!({
            "id": "long",
            "tier": {"type": "string"},
            "city": {"type": "string", "default": "nowhere"},
            "phone": {"type": "string", "change": "overwrite"},
            "untracked": {"type": "string", "change": "untracked"},
            "fixed": {"type": "string", "change": "fixed", "on_change": "ignore"},
            "previous": {"previous_of": self.previous_of},
        });
        if self.overwrite_all {
            columns["everywhere"] = json!({"type": "string", "change": "overwrite_all"});
        }
        if let Some(of) = self.current_of {
            columns["current"] = json!({"current_of": of});
        }
        self.priority.iter().for_each(|name| columns[name]["priority"] = true.into());
        let source = |(name, index): (&&str, usize)| {
            json!({
                "name": name, "priority": index + 1, "role": if index == FACTS { "transaction" } else { "master" },
                "time_column": self.time_order.then_some("at"), "sequence_column": self.sequenced.then_some("n"),
                "delete_when": {"gone": true}, "ignore_nulls": self.ignore_nulls,
            })
        };
        let links = self.shows_links;
        json!({
            "key": "id",
            "columns": columns,
            "sources": SOURCES[..self.sources].iter().zip(0..).map(source).collect::<Vec<_>>(),
            "on_delete": self.on_delete,
            "retain": self.retain_days.map(|days| format!("{days}d")),
            "compare": {"ignore_case": self.ignore_case},
            "versions": {"type": if self.by_date { "date" } else { "timestamp" }},
            "system_columns": {
                "is_deleted": true, "is_inferred": true, "durable_key": true,
                "previous_surrogate_key": links, "current_surrogate_key": links, "updated_at": links,
            },
        })
    }

    /// Changes as they arrive: out of order, and some of them more than once.
    pub fn changes(&self, rng: &mut Rng) -> Vec<Change> {
        let count = rng.choice([6, 20, 90]).unwrap();
        let (steps, variety) = (rng.i64(2..=count * 2), rng.usize(1..=5));
        let mut changes: Vec<_> = (0..count).map(|_| self.change(rng, steps, variety)).collect();
        changes.extend((0..count / 4).map(|_| rng.choice(&changes).unwrap().clone()).collect::<Vec<_>>());
        // A day that has ended cannot be changed in log order, and `retain` would reject most of a full shuffle.
        let lateness = match self.retain_days {
            _ if self.by_date && !self.time_order => 0,
            Some(days) => days * DAY * 2,
            None => rng.choice([DAY, 1000 * DAY]).unwrap(),
        };
        changes.sort_by_cached_key(|change| change.time + rng.i64(0..=lateness));
        changes
    }

    fn change(&self, rng: &mut Rng, steps: i64, variety: usize) -> Change {
        let values = [json!("gold"), json!("silver, at some length"), json!("GOLD"), Value::Null, json!("")];
        let deletes = rng.u8(..7) == 0;
        let mut field = |name: &&'static str| (rng.u8(..4) > 0).then(|| (*name, values[rng.usize(..variety)].clone()));
        let fields = (!deletes).then(|| self.supplied().iter().filter_map(&mut field).collect());
        let time = 20_000 * DAY + rng.i64(0..steps) * DAY / 3;
        let sequence = if self.sequenced { rng.i64(8..12) } else { 0 };
        Change { id: rng.i64(0..MEMBERS), time, sequence, source: rng.usize(..self.sources), fields }
    }
}

impl Change {
    pub fn record(&self) -> String {
        let at = Typed::Timestamp(self.time).to_string();
        let mut record = json!({"id": self.id, "at": at, "n": self.sequence, "gone": self.fields.is_none()});
        self.fields.iter().flatten().for_each(|(name, value)| record[name] = value.clone());
        record.to_string()
    }
}
