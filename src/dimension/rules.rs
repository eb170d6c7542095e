//! The settings that decide what a change does to a member.

use bumpalo::Bump;
use bumpalo::collections::Vec as ArenaVec;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::calendar::DAY;
use super::{Cell, Comparison, Constant, Row, SurrogateKeys, Table, Type};

#[derive(Debug)]
pub struct Rules {
    /// The configured columns, then the internal ones that system columns and source priority need.
    pub columns: Vec<Column>,
    /// Indexes into `columns`.
    pub key: Vec<usize>,
    /// Those that are `Column::is_special`. Most dimensions have none, so their rules cost nothing.
    pub special: Vec<usize>,
    pub sources: Vec<SourceRule>,
    pub order: Order,
    pub grain: Grain,
    pub on_delete: OnDelete,
    /// How far before a member's newest change a late one may fall, in microseconds.
    pub retain: Option<i64>,
    pub surrogate_keys: SurrogateKeys,
    /// The column that flags inferred members, if a source can infer them.
    pub inferred: Option<usize>,
    pub table: Table,
}

#[derive(Debug)]
pub struct Column {
    pub name: String,
    pub of_type: Type,
    pub kind: Kind,
    pub comparison: Comparison,
    pub not_null: bool,
    pub default: Constant,
    /// The column that remembers which source set this one, if it is marked for priority.
    pub owner: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Key,
    History,
    Overwrite,
    OverwriteAll,
    Untracked,
    Fixed(OnFixedChange),
    PreviousOf(usize),
    CurrentOf(usize),
    /// Holds the source that set a column marked for priority.
    Owner,
    /// Holds whether the member is still a placeholder.
    Inferred,
}

/// What happens when a record gives a `fixed` column another value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum OnFixedChange {
    /// The record's other changes apply, and a dead letter says so.
    #[default]
    Report,
    /// The whole record is rejected.
    Reject,
    /// The dimension stops.
    Fail,
    /// The record's other changes apply.
    Ignore,
}

/// What a delete does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum OnDelete {
    /// Expires the current version.
    #[default]
    Expire,
    /// Expires it and adds a marker version.
    Mark,
    /// Nothing.
    Ignore,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    Log,
    Time,
}

/// The type of the validity columns.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Grain {
    /// Instants, to the microsecond.
    #[default]
    Timestamp,
    /// Days in UTC. The day's last change wins.
    Date,
}

/// Derived from the source's name, so it survives reordering the sources.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct SourceId(pub u16);

#[derive(Clone, Copy, Debug)]
pub struct SourceRule {
    pub id: SourceId,
    /// 1 is strongest.
    pub priority: u32,
    pub role: Role,
    /// Of two changes at one time, that of the source with the higher place applies later.
    pub place: u32,
}

/// What a source may do to members.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// Adds, changes and deletes members.
    #[default]
    Master,
    /// Only adds unseen members, as placeholders that the first master record fills in.
    Transaction,
}

impl Column {
    /// Whether it has a rule beyond being kept, overwritten or compared.
    pub fn is_special(&self) -> bool {
        self.not_null || !matches!(self.kind, Kind::Key | Kind::History | Kind::Overwrite | Kind::Untracked)
    }
}

impl Rules {
    #[inline]
    pub fn special_columns(&self) -> impl Iterator<Item = (usize, &Column)> {
        self.special.iter().map(|index| (*index, &self.columns[*index]))
    }

    /// The bytes that a member is found by: each key column's canonical cell, after its length.
    pub fn member_key<'a>(&self, row: Row<'_>, arena: &'a Bump) -> &'a [u8] {
        let mut key = ArenaVec::with_capacity_in(24, arena);
        for &index in &self.key {
            let Cell::Value(bytes) = row[index] else { continue };
            let bytes = self.columns[index].comparison.canonical(bytes);
            match u8::try_from(bytes.len()) {
                Ok(length) if length < u8::MAX => key.push(length),
                _ => key.extend([u8::MAX].into_iter().chain((bytes.len() as u32).to_be_bytes())),
            }
            key.extend_from_slice_copy(&bytes);
        }
        key.into_bump_slice()
    }

    /// A source that has left the config counts as the weakest master.
    pub fn source(&self, id: SourceId) -> SourceRule {
        let known = self.sources.iter().find(|source| source.id == id);
        known.copied().unwrap_or(SourceRule { id, priority: u32::MAX, role: Role::Master, place: 0 })
    }

    /// When a change at `time` takes effect.
    pub fn instant(&self, time: i64) -> i64 {
        match self.grain {
            Grain::Timestamp => time,
            Grain::Date => time - time.rem_euclid(DAY),
        }
    }
}

impl Column {
    pub fn new(name: impl Into<String>, of_type: Type, kind: Kind) -> Self {
        let (comparison, default) = Default::default();
        Self { name: name.into(), of_type, kind, comparison, not_null: false, default, owner: None }
    }
}

impl Kind {
    /// As the config says it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Key => "key",
            Self::History => "history",
            Self::Overwrite => "overwrite",
            Self::OverwriteAll => "overwrite_all",
            Self::Fixed(_) => "fixed",
            Self::PreviousOf(_) => "previous_of",
            Self::CurrentOf(_) => "current_of",
            Self::Untracked | Self::Owner | Self::Inferred => "untracked",
        }
    }

    /// The column whose values this one holds.
    pub fn derived_from(self) -> Option<usize> {
        if let Self::PreviousOf(of) | Self::CurrentOf(of) = self { Some(of) } else { None }
    }

    /// Whether changes carry this column, rather than the fold working it out.
    pub fn is_supplied(self) -> bool {
        !matches!(self, Self::PreviousOf(_) | Self::CurrentOf(_) | Self::Owner | Self::Inferred)
    }

    /// Whether every version shows the member's newest value.
    pub fn is_spread(self) -> bool {
        matches!(self, Self::OverwriteAll | Self::CurrentOf(_))
    }
}

impl SourceId {
    pub fn named(name: &str) -> Self {
        Self(crc32fast::hash(name.as_bytes()) as u16)
    }
}
