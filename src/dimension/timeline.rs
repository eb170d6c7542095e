//! A member's past, loaded from the newest entry backwards as far as a change needs.

use bumpalo::Bump;
use bumpalo::collections::Vec as ArenaVec;

use super::{Row, Sequence, SourceId};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Entry<'a> {
    pub time: i64,
    pub sequence: Sequence<'a>,
    pub source: SourceId,
    pub deletes: bool,
    /// What an upsert supplied. Kept only while a late change could make it matter; without it, `row` is all there is.
    pub given: Option<Row<'a>>,
    /// The member once every change of this entry's instant is folded in.
    pub row: Row<'a>,
    pub span: Span,
}

/// A version or a gap. Where its entries disagree, the last is right. It ends where the next span starts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    pub presence: Presence,
    pub from: i64,
    /// A gap repeats the key, previous key and number of the version before it, or has zeros.
    pub key: i64,
    pub previous_key: i64,
    /// From 1.
    pub number: i64,
    /// When the version's last event was made, if a column shows that.
    pub updated: i64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Presence {
    Live,
    /// A version that stands for a delete.
    Marker,
    #[default]
    Gap,
}

/// Yields a member's stored entries, newest first.
pub trait Past<'a>: Iterator<Item = Entry<'a>> {}

impl<'a, T: Iterator<Item = Entry<'a>>> Past<'a> for T {}

#[derive(Debug)]
pub struct Timeline<'a, P> {
    /// The newest entries, oldest first.
    pub entries: ArenaVec<'a, Entry<'a>>,
    /// What comes before them.
    pub past: P,
}

impl<'a, P: Past<'a>> Timeline<'a, P> {
    #[inline]
    pub fn new(mut past: P, arena: &'a Bump) -> Self {
        let mut entries = ArenaVec::with_capacity_in(3, arena);
        entries.extend(past.next());
        Self { entries, past }
    }

    /// Loads older entries until the oldest is far enough back or none are left. Returns how many it loaded.
    #[inline]
    pub fn reach(&mut self, far_enough: impl Fn(&Entry<'a>) -> bool) -> usize {
        if self.entries.first().is_none_or(&far_enough) {
            return 0;
        }
        let loaded = self.entries.len();
        self.entries.reverse();
        for entry in self.past.by_ref() {
            self.entries.push(entry);
            if far_enough(&entry) {
                break;
            }
        }
        self.entries.reverse();
        self.entries.len() - loaded
    }

    pub fn load_all(&mut self) -> usize {
        self.reach(|_| false)
    }
}

/// Forgets the changes before `horizon` but not their outcome: each span keeps one entry, which has its first
/// change's time and its last change's row.
#[inline]
pub fn thin(entries: &mut ArenaVec<'_, Entry<'_>>, horizon: i64) {
    for entry in entries.iter_mut().take_while(|entry| entry.time < horizon) {
        (entry.given, entry.sequence) = (None, Sequence::None);
        entry.deletes = entry.span.presence != Presence::Live;
    }
    entries.dedup_by(|later, first| {
        let merges = later.time < horizon && later.span.from == first.span.from;
        if merges {
            (first.row, first.span) = (later.row, later.span);
        }
        merges
    });
}
