//! Works out the rows and spans of a timeline again, from the instant at which a change was spliced in.
//!
//! The unit is the instant: all its changes are laid over the row before it, and only the result counts. That is why no
//! version is empty.

use bumpalo::Bump;
use bumpalo::collections::Vec as ArenaVec;

use super::{Cell, Entry, Fault, Kind, OnDelete, Order, Presence, Role, Row, Rules, SourceId, Span, thin};

/// A member between two instants.
#[derive(Clone, Copy)]
struct Folded<'a> {
    row: Row<'a>,
    presence: Presence,
    from: i64,
    has_had_version: bool,
}

/// Folds `entries[start..]`, whose first instant holds the new change. Spans keep their old keys for `assign_keys`.
///
/// Later instants keep their stored outcome wherever the change leaves them no reason to differ, so that a column
/// whose kind has changed since does not rewrite the past.
#[inline]
pub fn refold<'a>(rules: &'a Rules, entries: &mut [Entry<'a>], start: usize, arena: &'a Bump) {
    let (earlier, later) = entries.split_at_mut(start);
    let mut folded = earlier.last().map_or_else(|| Folded::unborn(rules, later, arena), Folded::stored);
    let mut stored_before = earlier.last().map(Folded::stored);
    let instants = later.chunk_by_mut(|a, b| rules.instant(a.time) == rules.instant(b.time));
    for (index, changes) in instants.enumerate() {
        let instant = rules.instant(changes[0].time);
        let stored = changes.iter().rfind(|entry| !entry.row.is_empty()).map(Folded::stored);
        let undisturbed = stored_before.filter(|before| index > 0 && before.presence == folded.presence);
        folded = match (undisturbed, stored) {
            (Some(before), Some(stored)) if before.row == folded.row && !has_overwrite_all(rules) => {
                let from = if stored.from == instant { instant } else { folded.from };
                Folded { from, has_had_version: folded.has_had_version || stored.presence != Presence::Gap, ..stored }
            }
            (Some(before), Some(stored)) if decide_alike(rules, before.row, folded.row) => {
                let settled = stored.presence == Presence::Live && !is_inferred(rules, before.row);
                folded.then(rules, changes, instant, settled.then_some(stored.from == instant), arena)
            }
            _ => folded.then(rules, changes, instant, None, arena),
        };
        stored_before = stored.or(stored_before);
        for entry in changes {
            let key = if entry.span.presence == Presence::Gap { 0 } else { entry.span.key };
            entry.span = Span { presence: folded.presence, from: folded.from, key, ..Span::default() };
            entry.row = folded.row;
        }
    }
}

/// Numbers the refolded versions and gives each the first old key among its entries that no earlier version has taken.
/// So the earliest piece of a split version keeps its key, as does the earlier of two that merge.
#[inline]
pub fn assign_keys(
    entries: &mut [Entry<'_>],
    start: usize,
    mut new_key: impl FnMut() -> Result<i64, Fault>,
) -> Result<(), Fault> {
    let (earlier, later) = entries.split_at_mut(start);
    let base = earlier.last().map(|entry| entry.span);
    let mut span = base.unwrap_or_default();
    let mut taken = span.key;
    for entries in later.chunk_by_mut(|a, b| a.span.from == b.span.from) {
        let Span { presence, from, .. } = entries[0].span;
        if base.is_none_or(|base| base.from != from) {
            span = Span { presence, from, updated: 0, ..span };
            if presence != Presence::Gap {
                let kept = entries.iter().map(|entry| entry.span.key).find(|key| ![0, taken].contains(key));
                taken = kept.unwrap_or(taken);
                (span.previous_key, span.key) = (span.key, kept.map_or_else(&mut new_key, Ok)?);
                span.number += 1;
            }
        }
        entries.iter_mut().for_each(|entry| entry.span = span);
    }
    Ok(())
}

/// Gives every entry the newest one's `overwrite_all` and `current_of` values.
pub fn spread<'a>(rules: &Rules, entries: &mut [Entry<'a>], arena: &'a Bump) {
    let Some((newest, older)) = entries.split_last_mut() else { return };
    for entry in older.iter_mut().filter(|entry| spread_differs(rules, entry.row, newest.row)) {
        let cells = rules.columns.iter().zip(entry.row.iter().zip(newest.row));
        let spread = cells.map(|(column, (own, newest))| if column.kind.is_spread() { *newest } else { *own });
        entry.row = arena.alloc_slice_fill_iter(spread);
    }
}

/// Undoes `spread` for the last of a timeline's oldest entries, so that a fold can carry on from it.
pub fn gather<'a>(rules: &'a Rules, entries: &mut [Entry<'a>], forgotten_before: Option<i64>, arena: &'a Bump) {
    let Some(last) = entries.len().checked_sub(1) else { return };
    entries[last].row = unspread(rules, entries, forgotten_before, arena);
}

/// Thins the entries before `horizon`, which start from the member's first or from one that is thinned already. The
/// last of them keeps as given the `overwrite_all` values that it had in its time, for `gather` to start from.
pub fn forget<'a>(rules: &'a Rules, entries: &mut ArenaVec<'a, Entry<'a>>, before: Option<i64>, horizon: i64) {
    let older = |entries: &[Entry<'a>]| entries.partition_point(|entry| entry.time < horizon);
    let old = &entries[..older(entries)];
    let own = (!old.is_empty() && has_overwrite_all(rules)).then(|| unspread(rules, old, before, entries.bump()));
    thin(entries, horizon);
    if let Some(last) = older(entries).checked_sub(1) {
        entries[last].given = own;
    }
}

/// The last entry's row, with the `overwrite_all` values that the changes up to it come to.
fn unspread<'a>(rules: &'a Rules, entries: &[Entry<'a>], forgotten_before: Option<i64>, arena: &'a Bump) -> Row<'a> {
    let with_own = |entry: &Entry<'a>, own: Row<'a>| -> Row<'a> {
        let cells = rules.columns.iter().zip(entry.row.iter().zip(own));
        arena.alloc_slice_fill_iter(
            cells.map(|(column, (stored, own))| if column.kind == Kind::OverwriteAll { *own } else { *stored }),
        )
    };
    let (thinned, whole) = entries.split_at(entries.partition_point(|entry| Some(entry.time) < forgotten_before));
    let first = match thinned.last() {
        Some(last) => Folded { row: with_own(last, last.given.unwrap_or(last.row)), ..Folded::stored(last) },
        None => Folded::unborn(rules, entries, arena),
    };
    let folded = whole
        .chunk_by(|a, b| rules.instant(a.time) == rules.instant(b.time))
        .fold(first, |folded, changes| folded.then(rules, changes, rules.instant(changes[0].time), None, arena));
    with_own(&entries[entries.len() - 1], folded.row)
}

/// Stored rows hold such a column's newest value, which tells nothing of the one that it had at their time.
pub fn has_overwrite_all(rules: &Rules) -> bool {
    rules.special_columns().any(|(_, column)| column.kind == Kind::OverwriteAll)
}

#[inline]
pub fn spread_differs(rules: &Rules, a: Row<'_>, b: Row<'_>) -> bool {
    rules.special_columns().any(|(index, column)| column.kind.is_spread() && a[index] != b[index])
}

pub fn is_inferred(rules: &Rules, row: Row<'_>) -> bool {
    rules.inferred.is_some_and(|flag| row[flag] == Cell::TRUE)
}

impl<'a> Folded<'a> {
    fn stored(entry: &Entry<'a>) -> Self {
        let Span { presence, from, number, .. } = entry.span;
        Self { row: entry.row, presence, from, has_had_version: number > 0 }
    }

    /// Before its first change a member has the columns' defaults, but for those that are newer than its stored past.
    /// A `fixed` column with no default waits for its first value.
    fn unborn(rules: &'a Rules, entries: &[Entry<'a>], arena: &'a Bump) -> Self {
        let oldest = entries.iter().map(|entry| entry.row).find(|row| !row.is_empty()).unwrap_or_default();
        let cells = rules.columns.iter().enumerate().map(|(index, column)| match oldest.get(index) {
            Some(Cell::Absent) => Cell::Absent,
            _ if matches!(column.kind, Kind::Fixed(_)) && !column.not_null && column.default.cell() == Cell::Null => {
                Cell::Absent
            }
            _ => column.default.cell(),
        });
        let from = rules.instant(entries[0].time);
        Self { row: arena.alloc_slice_fill_iter(cells), presence: Presence::Gap, from, has_had_version: false }
    }

    /// The member after one more instant. `starts` says whether a live member gets a new version, if that is settled.
    #[inline]
    fn then(self, rules: &Rules, changes: &[Entry<'a>], instant: i64, starts: Option<bool>, arena: &'a Bump) -> Self {
        let was_live = self.presence == Presence::Live;
        let row = arena.alloc_slice_copy(self.row);
        let mut live = was_live;
        for change in changes {
            live = self.overlay(rules, row, live, change, arena);
        }
        if !live {
            let deleted = if rules.on_delete == OnDelete::Mark { Presence::Marker } else { Presence::Gap };
            let (presence, from) = if was_live { (deleted, instant) } else { (self.presence, self.from) };
            return Self { row: with_current_values(rules, row), presence, from, ..self };
        }
        let fills_placeholder = is_inferred(rules, self.row) && !is_inferred(rules, row);
        let starts =
            !was_live || (!fills_placeholder && starts.unwrap_or_else(|| starts_version(rules, self.row, row)));
        if self.has_had_version && !fills_placeholder {
            keep_what_stays(rules, self.row, row, starts);
        }
        let row = with_current_values(rules, row);
        Self { row, presence: Presence::Live, from: if starts { instant } else { self.from }, has_had_version: true }
    }

    /// Lays one change over `row`, and returns whether the member is live after it.
    #[inline]
    fn overlay(&self, rules: &Rules, row: &mut [Cell<'a>], live: bool, change: &Entry<'a>, arena: &'a Bump) -> bool {
        let source = rules.source(change.source);
        let infers = source.role == Role::Transaction;
        let outranks = |owner: Cell<'_>| match owner {
            Cell::Value(&[a, b]) => rules.source(SourceId(u16::from_be_bytes([a, b]))).priority < source.priority,
            _ => false,
        };
        let owners = || rules.columns.iter().filter_map(|column| column.owner);
        if change.deletes {
            // In log order a stored entry stands for the outcome of its changes, whichever source had the last word.
            let settled = rules.order == Order::Log && !change.row.is_empty();
            if !settled && (infers || (live && owners().any(|owner| outranks(row[owner])))) {
                return live;
            }
            row.copy_from_slice(self.row);
            return false;
        }
        let Some(given) = change.given else {
            row.copy_from_slice(change.row);
            return true;
        };
        if infers && (live || self.has_had_version) {
            return live;
        }
        if !live {
            owners().for_each(|owner| row[owner] = Cell::Null);
        }
        let has_first_values = (live || self.has_had_version) && !is_inferred(rules, row);
        for (index, column) in rules.columns.iter().enumerate() {
            let stays = || matches!(column.kind, Kind::Key | Kind::Fixed(_)) && row[index] != Cell::Absent;
            if given[index] == Cell::Absent || !column.kind.is_supplied() || (has_first_values && stays()) {
                continue;
            }
            match column.owner {
                Some(owner) if outranks(row[owner]) => continue,
                Some(owner) if !infers => row[owner] = Cell::Value(arena.alloc(source.id.0.to_be_bytes())),
                _ => {}
            }
            if row[index] != given[index] {
                row[index] = given[index];
            }
        }
        if let Some(flag) = rules.inferred {
            row[flag] = if infers { Cell::TRUE } else { Cell::FALSE };
        }
        true
    }
}

#[inline]
fn with_current_values<'a>(rules: &Rules, row: &'a mut [Cell<'a>]) -> Row<'a> {
    for (index, column) in rules.special_columns() {
        if let Kind::CurrentOf(of) = column.kind {
            row[index] = row[of];
        }
    }
    row
}

/// Whether any change starts a version after one of these rows exactly if it does after the other.
fn decide_alike(rules: &Rules, a: Row<'_>, b: Row<'_>) -> bool {
    let mut owners = rules.columns.iter().filter_map(|column| column.owner);
    !starts_version(rules, a, b) && owners.all(|owner| a[owner] == b[owner])
}

/// A column's first value is no change: it fills the version that it finds.
#[inline]
fn starts_version(rules: &Rules, before: Row<'_>, after: Row<'_>) -> bool {
    rules.columns.iter().zip(before.iter().zip(after)).any(|(column, (before, after))| {
        column.kind == Kind::History && *before != Cell::Absent && !column.comparison.same(*before, *after)
    })
}

#[inline]
fn keep_what_stays<'a>(rules: &Rules, before: Row<'a>, row: &mut [Cell<'a>], starts: bool) {
    for (index, column) in rules.columns.iter().enumerate().filter(|(index, _)| before[*index] != Cell::Absent) {
        let stays = match column.kind {
            Kind::Untracked => !starts,
            Kind::History | Kind::Overwrite => !starts && column.comparison.same(before[index], row[index]),
            Kind::OverwriteAll => column.comparison.same(before[index], row[index]),
            _ => false,
        };
        if stays {
            row[index] = before[index];
        }
    }
    for (index, column) in rules.special_columns() {
        let Kind::PreviousOf(of) = column.kind else { continue };
        if before[of] != Cell::Absent && !rules.columns[of].comparison.same(before[of], row[of]) {
            row[index] = before[of];
        } else if rules.columns[of].kind != Kind::OverwriteAll {
            // An earlier change of the same day may have been undone.
            row[index] = before[index];
        }
    }
}
