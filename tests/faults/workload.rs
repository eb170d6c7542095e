//! Seeded changes for two dimensions that share a topic.
//!
//! `direct` follows the partitions of topic `keyed`. `merged` is placed by key, and also reads the unkeyed topic `loose`.

use std::collections::HashMap;

use serde_json::json;

use crate::support::Record;

pub const DIMENSIONS: &str = "
dimensions:
  direct:
    key: [id]
    columns: {id: long, tier: long, phone: {type: long, change: overwrite}}
    unknown_members: {-1: Unknown}
    sources: [{topic: $ID.keyed, keyed: true, delete_when: {op: D}}]
    output: {topic: $ID.direct}
  merged:
    key: [id]
    columns: {id: long, tier: long, phone: {type: long, change: overwrite}}
    unknown_members: {-1: Unknown}
    partitions: 2
    sources: [{topic: $ID.keyed, delete_when: {op: D}}, {topic: $ID.loose, delete_when: {op: D}}]
    output: {topic: $ID.merged}";

/// Each source topic, and how many partitions it has.
pub const SOURCES: [(&str, i32); 2] = [("keyed", 3), ("loose", 2)];
/// Each dimension, and the topics that it reads.
pub const READERS: [(&str, &[&str]); 2] = [("direct", &["keyed"]), ("merged", &["keyed", "loose"])];

/// A source partition.
pub type Lane = (&'static str, i32);

#[derive(Clone, Copy, Debug)]
pub struct Change {
    pub lane: Lane,
    pub offset: i64,
    pub id: i64,
    pub action: Action,
}

#[derive(Clone, Copy, Debug)]
pub enum Action {
    Set {
        tier: i64,
        phone: i64,
    },
    Delete,
    /// Its tier is no number.
    Junk,
}

pub struct Workload {
    pub changes: Vec<Change>,
    random: fastrand::Rng,
    members: i64,
    live: HashMap<i64, (i64, i64)>,
    ends: HashMap<Lane, i64>,
}

impl Workload {
    pub fn new(seed: u64, members: i64) -> Self {
        let (changes, live, ends) = Default::default();
        Self { changes, random: fastrand::Rng::with_seed(seed), members, live, ends }
    }

    /// The next change, with its topic. No value is used twice, so each event can be traced to its change.
    pub fn change(&mut self) -> (&'static str, Record) {
        let (id, fresh) = (self.random.i64(0..self.members), self.changes.len() as i64);
        // One member in four is fed through several partitions, whose order among each other is not defined.
        let is_shared = id % 4 == 3;
        let lane = match id % 4 {
            2 => ("loose", (id / 4 % 2) as i32),
            3 if self.random.bool() => ("loose", self.random.i32(0..2)),
            _ => ("keyed", (id % 3) as i32),
        };
        let action = match (self.random.u8(0..12), self.live.get(&id).filter(|_| !is_shared)) {
            (0, _) => Action::Junk,
            (1, Some(_)) => Action::Delete,
            (2, Some(&(tier, phone))) => Action::Set { tier, phone },
            (3..6, Some(&(tier, _))) => Action::Set { tier, phone: fresh },
            _ => Action::Set { tier: fresh, phone: fresh },
        };
        let value = match action {
            Action::Set { tier, phone } => {
                self.live.insert(id, (tier, phone));
                json!({"id": id, "tier": tier, "phone": phone})
            }
            Action::Delete => {
                self.live.remove(&id);
                json!({"id": id, "op": "D"})
            }
            Action::Junk => json!({"id": id, "tier": "junk"}),
        };
        let end = self.ends.entry(lane).or_default();
        self.changes.push(Change { lane, offset: *end, id, action });
        *end += 1;
        let record = if lane.0 == "keyed" { Record::new(id, value) } else { Record::unkeyed(value) };
        (lane.0, record.in_partition(lane.1))
    }
}
