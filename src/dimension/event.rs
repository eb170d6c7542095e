//! What goes out: the difference between a member's versions before and after a change.

use super::{Entry, Presence, Row, Span, Table};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Version<'a> {
    pub row: Row<'a>,
    pub span: Span,
    pub to: Option<i64>,
    /// The member's number, which is its durable key.
    pub member: i64,
    /// The surrogate key of the member's newest version.
    pub current_key: i64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Event<'a> {
    pub kind: EventKind,
    pub version: Version<'a>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventKind {
    Insert,
    Expire,
    Overwrite,
    /// A correction took the version away. It is published as a tombstone.
    Remove,
    /// The version that a record left as it was.
    Unchanged,
}

impl EventKind {
    pub const ALL: [Self; 5] = [Self::Insert, Self::Expire, Self::Overwrite, Self::Remove, Self::Unchanged];

    pub fn name(self) -> &'static str {
        match self {
            Self::Insert => "insert",
            Self::Expire => "expire",
            Self::Overwrite => "overwrite",
            Self::Remove => "remove",
            Self::Unchanged => "unchanged",
        }
    }
}

impl Event<'_> {
    /// A tombstone needs nothing of its version but the key.
    pub fn removal_of(key: i64) -> Self {
        let span = Span { key, ..Span::default() };
        Self { kind: EventKind::Remove, version: Version { row: &[], span, to: None, member: 0, current_key: 0 } }
    }
}

impl<'a> Version<'a> {
    /// The versions that the newest entries of a timeline fall in, oldest first, each with the index of its last entry.
    #[inline]
    pub fn all_of<'e>(entries: &'e [Entry<'a>], member: i64) -> impl Iterator<Item = (usize, Self)> + 'e {
        let current_key = entries.last().map_or(0, |newest| newest.span.key);
        entries.iter().enumerate().filter_map(move |(index, entry)| {
            let to = entries.get(index + 1).map(|next| next.span.from);
            let ends_version = entry.span.presence != Presence::Gap && to != Some(entry.span.from);
            ends_version.then_some((index, Self { row: entry.row, span: entry.span, to, member, current_key }))
        })
    }
}

/// Appends the events that turn `before` into `after`: removals first, so that no reader sees two open versions, and
/// the rest in time order, so that an expiry comes directly before its successor.
#[inline]
pub fn diff<'a>(
    table: &Table,
    before: &[Entry<'a>],
    after: &[Entry<'a>],
    new_keys: &[i64],
    member: i64,
    events: &mut Vec<Event<'a>>,
) {
    let first = events.len();
    let removal = |version| Event { kind: EventKind::Remove, version };
    // Versions keep their order, so one pass over each side pairs them up.
    let mut old_versions = Version::all_of(before, member).map(|(_, version)| version);
    for (_, version) in Version::all_of(after, member) {
        if new_keys.contains(&version.span.key) {
            events.push(Event { kind: EventKind::Insert, version });
            continue;
        }
        for old in old_versions.by_ref() {
            if old.span.key != version.span.key {
                events.insert(first, removal(old));
                continue;
            }
            if table.differs(&old, &version) {
                let closes = old.to.is_none() && version.to.is_some();
                events.push(Event { kind: if closes { EventKind::Expire } else { EventKind::Overwrite }, version });
            }
            break;
        }
    }
    old_versions.for_each(|old| events.insert(first, removal(old)));
}

/// Stamps the versions that have events with `now`, and gives the others back the stamps that they had.
pub fn stamp(before: &[Entry<'_>], after: &mut [Entry<'_>], events: &mut [Event<'_>], now: i64) {
    let versions = before.iter().filter(|entry| entry.span.presence != Presence::Gap);
    let mut stamps: hashbrown::HashMap<_, _> = versions.map(|entry| (entry.span.key, entry.span.updated)).collect();
    for event in events {
        event.version.span.updated = now;
        stamps.insert(event.version.span.key, now);
    }
    for entry in after.iter_mut().filter(|entry| entry.span.presence != Presence::Gap) {
        entry.span.updated = stamps.get(&entry.span.key).copied().unwrap_or_default();
    }
}
