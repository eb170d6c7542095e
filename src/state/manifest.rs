//! The settings that give a dimension's state its meaning, and which changes of them the state can follow.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Area, KnownTopic, StateError, json};
use crate::config::{ConfigError, Dimension, nearest, require};
use crate::dimension::{Column, Grain, Order, Rules, SurrogateKeys, Type};

const WAY_OUT: &str = "The state cannot follow that. Put it back, or declare a dimension with a new name and seed it \
                       with `dimstream export` and `dimstream import`";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    pub dimension: String,
    /// Names the changelog and inbox topics. Moving the members to other partitions raises it.
    pub generation: u32,
    /// Raised by each change of the columns or the placement. An instance that knows only an earlier one must stop.
    pub revision: u32,
    /// Raised by each change of `topics`.
    pub amendment: u32,
    /// Random for each generation, so that state from another cluster or an earlier life is never taken for this one.
    pub lineage: u64,
    pub partitions: i32,
    pub placement: Placement,
    /// How a direct source wrote its Kafka keys when the dimension was made, if it had any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key_framing: Option<u32>,
    /// The changelog, the inbox and the sources, by name.
    pub topics: BTreeMap<String, KnownTopic>,
    /// An import's cutover time, until the members that a connector's snapshot lacks have been looked for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub awaits_snapshot: Option<i64>,
    key: Vec<KeyPart>,
    order: Order,
    grain: Grain,
    surrogate_keys: SurrogateKeys,
    /// A column is stored under its place in this list, which it keeps for ever.
    slots: Vec<Slot>,
    /// The output topic, and how its records are encoded.
    #[serde(default)]
    pub output: (String, String),
}

/// Which partition a member lives in.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Placement {
    /// The one that this topic's producer chose.
    Direct { topic: String },
    /// The one that a hash of its business key gives.
    ByKey,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Slot {
    name: String,
    #[serde(rename = "type")]
    of_type: Type,
    dropped: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct KeyPart {
    slot: usize,
    ignore_case: bool,
    ignore_whitespace: bool,
}

/// Maps between the rules' columns and the slots that they are stored in.
#[derive(Clone, Debug)]
pub struct Layout {
    pub(super) slot_of_column: Vec<usize>,
    pub(super) column_of_slot: Vec<Option<usize>>,
    pub(super) supplied: Vec<bool>,
}

impl Layout {
    pub fn slot(&self, column: usize) -> usize {
        self.slot_of_column[column]
    }
}

impl Manifest {
    pub fn new(dimension: &Dimension, lineage: u64, partitions: i32, placement: Placement) -> Self {
        let rules = &dimension.rules;
        let slot = |column: &Column| Slot { name: column.name.clone(), of_type: column.of_type, dropped: false };
        Self {
            dimension: dimension.name.clone(),
            generation: 1,
            revision: 1,
            amendment: 0,
            lineage,
            partitions,
            placement,
            topics: BTreeMap::new(),
            key_framing: None,
            awaits_snapshot: None,
            key: key_parts(rules, |column| column),
            order: rules.order,
            grain: rules.grain,
            surrogate_keys: rules.surrogate_keys,
            slots: rules.columns.iter().map(slot).collect(),
            output: dimension.output_encoding(),
        }
    }

    /// The manifest for today's config: this one, or its next revision.
    pub fn evolve(&self, dimension: &Dimension) -> Result<Self, ConfigError> {
        let (rules, name) = (&dimension.rules, &dimension.name);
        let mut next = self.clone();
        next.slots.iter_mut().for_each(|slot| slot.dropped = true);
        let mut slot_of_column = Vec::new();
        for (column, known) in rules.columns.iter().zip(self.known_slots(dimension)?) {
            let slot = Slot { name: column.name.clone(), of_type: column.of_type, dropped: false };
            let index = match known {
                Some(index) => {
                    let (stored, wanted) = (self.slots[index].of_type, column.of_type);
                    require!(
                        stored.widens_to(wanted),
                        "dimension `{name}`: column `{}` is stored as {stored}, which does not widen to {wanted}. {WAY_OUT}",
                        column.name
                    );
                    next.slots[index] = slot;
                    index
                }
                None => {
                    next.slots.push(slot);
                    next.slots.len() - 1
                }
            };
            slot_of_column.push(index);
        }
        let unchanged = [
            (self.key == key_parts(rules, |column| slot_of_column[column]), "the `key`, or how it is compared,"),
            (self.order == rules.order, "whether sources have a `time_column`"),
            (self.grain == rules.grain, "`versions.type`"),
            (self.surrogate_keys == rules.surrogate_keys, "`surrogate_keys`"),
        ];
        for (same, setting) in unchanged {
            require!(same, "dimension `{name}`: {setting} has changed since the state was written. {WAY_OUT}");
        }
        next.output = dimension.output_encoding();
        next.revision += u32::from(next != *self);
        Ok(next)
    }

    /// For rules that this manifest has been evolved to.
    pub fn layout(&self, rules: &Rules) -> Layout {
        let column_of = |slot: &Slot| rules.columns.iter().position(|column| !slot.dropped && column.name == slot.name);
        let column_of_slot: Vec<_> = self.slots.iter().map(column_of).collect();
        let mut slot_of_column = vec![0; rules.columns.len()];
        for (slot, column) in column_of_slot.iter().enumerate() {
            column.inspect(|column| slot_of_column[*column] = slot);
        }
        let supplied = rules.columns.iter().map(|column| column.kind.is_supplied()).collect();
        Layout { slot_of_column, column_of_slot, supplied }
    }

    /// The slots that have held a column of this name, also if it has been dropped since.
    pub fn slots_named(&self, name: &str) -> Vec<usize> {
        (0..self.slots.len()).filter(|slot| self.slots[*slot].name == name).collect()
    }

    pub fn area(&self, partition: i32) -> Area {
        Area { lineage: self.lineage, partition }
    }

    /// The partition of a member that is placed by key.
    pub fn partition_of(&self, member_key: &[u8]) -> i32 {
        // The multiplication spreads keys that a checksum alone would leave in step.
        let mixed = crc32fast::hash(member_key).wrapping_mul(0x9e37_79b1);
        ((u64::from(mixed) * self.partitions as u64) >> 32) as i32
    }

    pub fn encode(&self) -> Vec<u8> {
        json::encode(self)
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, StateError> {
        json::decode(bytes)
    }

    /// The slot that holds each column's values so far, if any does.
    fn known_slots(&self, dimension: &Dimension) -> Result<Vec<Option<usize>>, ConfigError> {
        let columns = &dimension.rules.columns;
        let live = |name: &str| self.slots.iter().position(|slot| !slot.dropped && slot.name == name);
        let fitting = |name: &str, column: &Column| {
            self.slots.iter().rposition(|slot| slot.name == name && slot.of_type.widens_to(column.of_type))
        };
        let renamed = |column: &Column| live(&dimension.renamed_from(&column.name)?);
        // Where both names are in the state and in the config, the old one has gone to a newer column.
        let is_done = |column: &Column, slot: usize| {
            live(&column.name).is_some() && columns.iter().any(|other| other.name == self.slots[slot].name)
        };
        // Each kind of claim is settled for all columns before the next.
        type Claim<'c> = &'c dyn Fn(&Column) -> Option<usize>;
        let claims: [Claim<'_>; 5] = [
            &|column| renamed(column).filter(|slot| !is_done(column, *slot)),
            &|column| live(&column.name),
            &|column| fitting(&dimension.renamed_from(&column.name)?, column),
            &|column| dimension.fed_from(&column.name).iter().find_map(|name| fitting(name, column)),
            &|column| fitting(&column.name, column),
        ];
        let (mut known, mut taken) = (vec![None; columns.len()], vec![false; self.slots.len()]);
        for claim in claims {
            for (column, known) in columns.iter().zip(&mut known).filter(|(_, known)| known.is_none()) {
                *known = claim(column).filter(|slot| !std::mem::replace(&mut taken[*slot], true));
            }
        }
        for (column, _) in dimension.configured_columns().iter().zip(&known).filter(|(_, slot)| slot.is_none()) {
            if let Some(former) = dimension.renamed_from(&column.name) {
                let hint = nearest(&former, self.slots.iter().filter(|slot| !slot.dropped).map(|slot| &*slot.name));
                let (dimension, name) = (&dimension.name, &column.name);
                return Err(format!(
                    "dimension `{dimension}`: the state has no column `{former}` to rename to `{name}`{hint}"
                )
                .into());
            }
        }
        Ok(known)
    }
}

fn key_parts(rules: &Rules, slot_of: impl Fn(usize) -> usize) -> Vec<KeyPart> {
    let part = |column: &usize| {
        let comparison = &rules.columns[*column].comparison;
        KeyPart { slot: slot_of(*column), ignore_case: comparison.ignore_case, ignore_whitespace: comparison.trim }
    };
    rules.key.iter().map(part).collect()
}
