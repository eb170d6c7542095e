//! The columns that readers see, and how each takes its value from a version.

use bumpalo::Bump;

use super::calendar::DAY;
use super::{Cell, Presence, Span, Type, Value, Version};

#[derive(Debug)]
pub struct Table {
    pub fields: Vec<Field>,
    /// What the surrogate key is called in an event's Kafka key, even where `fields` leaves it out.
    pub key_name: String,
    /// The name of the field that says what kind of event this is, unless it is left out.
    pub event_name: Option<String>,
    /// The rows that facts with no member point to: a surrogate key, and a value for each column of the rules.
    pub unknown_members: Vec<(i64, Vec<Constant>)>,
    shown: u16,
}

#[derive(Clone, Debug)]
pub struct Field {
    pub name: String,
    pub of_type: Type,
    pub nullable: bool,
    pub content: Content,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Content {
    /// An index into the rules' columns.
    Column(usize),
    SurrogateKey,
    Version {
        base: i64,
    },
    ValidFrom {
        first: Option<i64>,
    },
    ValidTo {
        open: Option<i64>,
    },
    IsCurrent {
        yes: Constant,
        no: Constant,
    },
    IsDeleted,
    DurableKey,
    PreviousKey,
    CurrentKey,
    UpdatedAt,
    UpdatedBy(Constant),
}

/// A cell that outlives any batch. The default is null.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Constant(Option<Box<[u8]>>);

const VERSION: u16 = 1;
const VALID_FROM: u16 = 1 << 1;
const VALID_TO: u16 = 1 << 2;
const IS_CURRENT: u16 = 1 << 3;
const IS_DELETED: u16 = 1 << 4;
const PREVIOUS_KEY: u16 = 1 << 5;
const CURRENT_KEY: u16 = 1 << 6;
const UPDATED_AT: u16 = 1 << 7;

impl Table {
    pub fn new(fields: Vec<Field>, key_name: String, event_name: Option<String>) -> Self {
        let bit = |field: &Field| match field.content {
            Content::Version { .. } => VERSION,
            Content::ValidFrom { .. } => VALID_FROM,
            Content::ValidTo { .. } => VALID_TO,
            Content::IsCurrent { .. } => IS_CURRENT,
            Content::IsDeleted => IS_DELETED,
            Content::PreviousKey => PREVIOUS_KEY,
            Content::CurrentKey => CURRENT_KEY,
            Content::UpdatedAt => UPDATED_AT,
            _ => 0,
        };
        let shown = fields.iter().map(bit).fold(0, |all, one| all | one);
        Self { fields, key_name, event_name, unknown_members: Vec::new(), shown }
    }

    /// What the kind of event is called where it must be shown, even if events leave it out.
    pub fn event_label(&self) -> &str {
        self.event_name.as_deref().unwrap_or("event")
    }

    pub fn shows_current_key(&self) -> bool {
        self.shown & CURRENT_KEY != 0
    }

    pub fn shows_updated_at(&self) -> bool {
        self.shown & UPDATED_AT != 0
    }

    /// Whether a reader could tell two states of one version apart, leaving aside when they were updated.
    pub fn differs(&self, old: &Version<'_>, new: &Version<'_>) -> bool {
        let changed = [
            (VERSION, old.span.number != new.span.number),
            (VALID_FROM, old.span.from != new.span.from),
            (VALID_TO, old.to != new.to),
            (IS_CURRENT, old.to.is_some() != new.to.is_some()),
            (IS_DELETED, old.span.presence != new.span.presence),
            (PREVIOUS_KEY, old.span.previous_key != new.span.previous_key),
            (CURRENT_KEY, old.current_key != new.current_key),
        ];
        let renumbered_first = (old.span.number == 1) != (new.span.number == 1);
        let field_differs = |field: &Field| match field.content {
            Content::Column(index) => old.row[index].or_null() != new.row[index].or_null(),
            Content::ValidFrom { first: Some(_) } => renumbered_first,
            _ => false,
        };
        changed.iter().any(|(bit, changed)| *changed && self.shown & bit != 0)
            || ((renumbered_first || !std::ptr::eq(old.row, new.row)) && self.fields.iter().any(field_differs))
    }

    /// Goes by the validity that readers see. An unknown member stands in at any time.
    pub fn is_valid_at(&self, version: &Version<'_>, time: i64) -> bool {
        let starts_early =
            |field: &Field| matches!(field.content, Content::ValidFrom { first: Some(first) } if first <= time);
        let has_started = version.span.from <= time
            || version.span.key <= 0
            || (version.span.number == 1 && self.fields.iter().any(starts_early));
        has_started && version.to.is_none_or(|to| time < to)
    }

    /// The unknown members, each open since the first version's start or, with none configured, since 1970.
    pub fn unknown_versions<'a>(&'a self, arena: &'a Bump) -> impl Iterator<Item = Version<'a>> {
        self.unknown_members.iter().map(|(key, row)| Version {
            row: arena.alloc_slice_fill_iter(row.iter().map(Constant::cell)),
            span: Span { presence: Presence::Live, key: *key, number: 1, ..Span::default() },
            to: None,
            member: *key,
            current_key: *key,
        })
    }
}

impl Field {
    #[inline(always)]
    pub fn value<'a>(&'a self, version: &Version<'a>) -> Value<'a> {
        let span = &version.span;
        let time = |micros: i64| match self.of_type {
            Type::Date => Value::Date(micros.div_euclid(DAY) as i32),
            _ => Value::Timestamp(micros),
        };
        match &self.content {
            Content::Column(index) => version.row[*index].value(self.of_type),
            Content::SurrogateKey => Value::Long(span.key),
            Content::Version { base } => Value::Long(span.number - 1 + base),
            // A member older than the configured start keeps its own, or its first version could end before it began.
            Content::ValidFrom { first: Some(first) } if span.number == 1 => time(span.from.min(*first)),
            Content::ValidFrom { .. } => time(span.from),
            Content::ValidTo { open } => version.to.or(*open).map_or(Value::Null, time),
            Content::IsCurrent { yes, no } => if version.to.is_none() { yes } else { no }.cell().value(self.of_type),
            Content::IsDeleted => Value::Boolean(span.presence == Presence::Marker),
            Content::DurableKey => Value::Long(version.member),
            Content::PreviousKey if span.previous_key == 0 => Value::Null,
            Content::PreviousKey => Value::Long(span.previous_key),
            Content::CurrentKey => Value::Long(version.current_key),
            Content::UpdatedAt if span.updated == 0 => Value::Null,
            Content::UpdatedAt => Value::Timestamp(span.updated),
            Content::UpdatedBy(name) => name.cell().value(self.of_type),
        }
    }
}

impl Constant {
    pub fn cell(&self) -> Cell<'_> {
        self.0.as_deref().map_or(Cell::Null, Cell::Value)
    }

    pub fn of(value: Value<'_>) -> Self {
        Cell::of(value, &Bump::new()).into()
    }
}

impl From<Cell<'_>> for Constant {
    fn from(cell: Cell<'_>) -> Self {
        match cell {
            Cell::Value(bytes) => Self(Some(bytes.into())),
            _ => Self(None),
        }
    }
}
