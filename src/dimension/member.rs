//! Applies one change to one member.

use bumpalo::Bump;
use bumpalo::collections::Vec as ArenaVec;

use super::{
    Action, Arrival, Cell, Change, Code, Column, Entry, Event, Fault, Grain, KeyIssuer, Kind, Mark, OnDelete,
    OnFixedChange, Order, Past, Presence, Role, Row, Rules, SourceId, Span, Timeline, Version, event, fold, thin,
};

#[derive(Debug)]
pub struct Member<'a, P> {
    pub facts: Facts,
    pub marks: ArenaVec<'a, Mark>,
    pub timeline: Timeline<'a, P>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Facts {
    /// The durable key; 0 until the member has a version.
    pub number: i64,
    pub keys_had: i64,
    /// All of a member's events go to one partition, for ever.
    pub output_partition: i32,
    /// Changes before this time have been thinned, so none can be spliced in among them.
    pub forgotten_before: Option<i64>,
    /// In log order, where the last change with an effect came from, unless the marks tell.
    pub changed_by: Option<Arrival>,
}

/// What applying a change draws on and adds to.
#[derive(Debug)]
pub struct Surroundings<'a, 's> {
    pub rules: &'a Rules,
    pub arena: &'a Bump,
    pub now: i64,
    pub keys: &'s mut KeyIssuer,
    pub events: &'s mut Vec<Event<'a>>,
}

#[derive(Debug)]
pub struct Applied {
    pub outcome: Outcome,
    /// Whether the member must be stored again.
    pub dirty: bool,
    /// The change was applied, less a part that someone should hear about.
    pub report: Option<Fault>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Changed,
    Unchanged,
    Replayed,
}

impl<'a, P: Past<'a>> Member<'a, P> {
    /// After an error the member, the keys and the events must be thrown away.
    #[inline]
    pub fn apply(&mut self, change: &Change<'a>, around: &mut Surroundings<'a, '_>) -> Result<Applied, Fault> {
        self.apply_before(change, None, around)
    }

    /// `truncated_at` is the time of a truncate that follows the change in the log, but has overtaken it.
    #[inline]
    pub fn apply_before(
        &mut self,
        change: &Change<'a>,
        truncated_at: Option<i64>,
        around: &mut Surroundings<'a, '_>,
    ) -> Result<Applied, Fault> {
        let rules = around.rules;
        let nothing = |outcome| Ok(Applied { outcome, dirty: false, report: None });
        let mark = self.marks.iter().position(|mark| mark.source == change.source);
        let seen = mark.is_some_and(|mark| self.marks[mark].has_seen(change));
        if rules.order == Order::Log && seen {
            return nothing(Outcome::Replayed);
        }
        let unknown = self.timeline.entries.is_empty();
        let (folds, pointless) = match change.action {
            Action::Seen => (false, unknown),
            Action::Delete => (true, rules.on_delete == OnDelete::Ignore || (unknown && rules.order == Order::Log)),
            _ => (true, false),
        };
        if pointless || (folds && self.has_nothing_to_infer(change, rules)) {
            return nothing(Outcome::Unchanged);
        }
        let events_before = around.events.len();
        let (mut dirty, mut report) = (false, None);
        if folds {
            let overtaken = truncated_at.is_some_and(|time| self.was_expired_ahead_of(change, time, rules));
            let is_newest = rules.order == Order::Time && !seen && truncated_at.is_none();
            let Some(entry) = self.place(change, overtaken, rules)? else {
                let report = is_newest.then(|| self.defies_log(change, rules)).flatten();
                return Ok(Applied {
                    outcome: Outcome::Replayed,
                    dirty: !seen && self.mark(mark, change, false),
                    report,
                });
            };
            report = self.guard_fixed(&entry, rules)?;
            report = report.or_else(|| self.lacks_value(change, rules).filter(|_| !overtaken));
            dirty = self.splice(entry, overtaken, around)?;
            if is_newest {
                report = report.or_else(|| self.defies_log(change, rules));
            }
        }
        // Resending an update that changed nothing changes nothing again, so its position need not be stored.
        let forgettable = change.action == Action::Upsert && change.snapshot == 0 && rules.sources.len() == 1;
        if !seen && (dirty || report.is_some() || !forgettable) {
            dirty |= self.mark(mark, change, dirty && rules.order == Order::Log);
        }
        let outcome = if around.events.len() > events_before { Outcome::Changed } else { Outcome::Unchanged };
        Ok(Applied { outcome, dirty, report })
    }

    /// Whether a change plainly does nothing, since it is the current row again. Only `apply` can tell for any other.
    #[inline]
    pub fn is_restated_by(&self, change: &Change<'_>, rules: &Rules) -> bool {
        let is_same = |(column, (given, stored)): (&Column, (&Cell<'_>, &Cell<'_>))| match column.kind {
            _ if *stored == Cell::Absent => false,
            Kind::Owner | Kind::Inferred | Kind::CurrentOf(_) => false,
            Kind::PreviousOf(_) => true,
            Kind::Untracked if !column.not_null => true,
            _ => given == stored,
        };
        (rules.order, rules.sources.len(), change.action, change.snapshot) == (Order::Log, 1, Action::Upsert, 0)
            && rules.grain == Grain::Timestamp
            && self.is_live()
            && self
                .newest()
                .is_some_and(|newest| rules.columns.iter().zip(change.row.iter().zip(newest.row)).all(is_same))
    }

    /// The versions of the loaded entries, oldest first.
    pub fn versions(&self) -> impl Iterator<Item = Version<'a>> + '_ {
        Version::all_of(&self.timeline.entries, self.facts.number).map(|(_, version)| version)
    }

    pub fn newest(&self) -> Option<&Entry<'a>> {
        self.timeline.entries.last()
    }

    pub fn mark_of(&self, source: SourceId) -> Option<&Mark> {
        self.marks.iter().find(|mark| mark.source == source)
    }

    pub fn is_live(&self) -> bool {
        self.newest().is_some_and(|entry| entry.span.presence == Presence::Live)
    }

    /// The earliest time at which a change is still accepted.
    pub fn horizon(&self, rules: &Rules) -> Option<i64> {
        let retained = rules.retain.zip(self.newest()).map(|(retain, newest)| newest.time.saturating_sub(retain));
        retained.map(|time| rules.instant(time)).max(self.facts.forgotten_before)
    }

    /// Returns whether the mark moved. `dates` has it take the change's time, which an overwrite leaves nowhere else.
    fn mark(&mut self, index: Option<usize>, change: &Change<'_>, dates: bool) -> bool {
        let before = index.map(|index| self.marks[index]);
        let mut mark = before.unwrap_or(Mark { source: change.source, ..Mark::default() });
        mark.advance(change);
        if dates && change.committed.is_none() && mark.position.is_empty() {
            mark.committed = mark.committed.max(change.time);
        }
        match index {
            Some(index) => self.marks[index] = mark,
            None => self.marks.push(mark),
        }
        before != Some(mark)
    }

    /// A transaction source names a member once for every fact, so those records must cost no state.
    #[inline]
    fn has_nothing_to_infer(&mut self, change: &Change<'_>, rules: &Rules) -> bool {
        if rules.inferred.is_none() || rules.source(change.source).role != Role::Transaction {
            return false;
        }
        let counts_as_last = rules.order == Order::Log || Some(change.time) < self.horizon(rules);
        let is_earlier = |entry: &Entry<'_>| counts_as_last || rules.instant(entry.time) < rules.instant(change.time);
        self.timeline.reach(is_earlier);
        change.action == Action::Delete
            || self.timeline.entries.iter().any(|entry| is_earlier(entry) && entry.span.number > 0)
    }

    /// Whether the newest entry is a truncate's delete that the change belongs before. An insert follows any delete.
    fn was_expired_ahead_of(&self, change: &Change<'_>, truncated_at: i64, rules: &Rules) -> bool {
        let expired =
            |newest: &Entry<'_>| newest.deletes && newest.source == change.source && newest.time >= truncated_at;
        rules.order == Order::Log && change.action != Action::Insert && self.newest().is_some_and(expired)
    }

    /// In time order, the log's last word on a row can fall before the member's other changes, and so not count.
    fn defies_log(&self, change: &Change<'_>, rules: &Rules) -> Option<Fault> {
        let cause = match change.action {
            _ if change.position.is_empty() || rules.sources.len() > 1 => return None,
            _ if rules.source(change.source).role == Role::Transaction => return None,
            Action::Delete if self.is_live() => {
                "the row was deleted before the time in its `time_column`, so the member stays current. Set REPLICA \
                 IDENTITY FULL on the table, so that a delete shows that time"
            }
            Action::Insert if !self.is_live() => {
                "the row was inserted with a `time_column` from before the member was deleted, so the member stays \
                 deleted. Give the row a later time, or drop `time_column` to follow the log's order"
            }
            _ => return None,
        };
        Some(Code::BadTime.because(cause))
    }

    /// Makes the change's entry and loads the timeline back to before it. A repeat has no entry.
    #[inline]
    fn place(&mut self, change: &Change<'a>, overtaken: bool, rules: &Rules) -> Result<Option<Entry<'a>>, Fault> {
        if overtaken {
            self.timeline.reach(|older| !older.deletes);
        }
        let time = match (rules.order, self.timeline.entries.iter().nth_back(overtaken.into())) {
            (Order::Log, Some(boundary)) => change.time.max(boundary.time + 1),
            _ => change.time,
        };
        if self.horizon(rules).is_some_and(|horizon| time < horizon) {
            return Err(Code::TooLate.because("the change is older than what `retain` keeps of this member"));
        }
        let deletes = change.action == Action::Delete;
        let given = (!deletes).then_some(change.row);
        let (sequence, source) = (change.sequence, change.source);
        let entry = Entry { time, sequence, source, deletes, given, row: &[], span: Span::default() };
        self.timeline.reach(|older| rules.instant(older.time) < rules.instant(time));
        let same_time = self.timeline.entries.iter().rev().skip_while(|stored| stored.time > time);
        let repeats = same_time.take_while(|stored| stored.time == time).any(|stored| entry.repeats(stored, rules));
        Ok((!repeats).then_some(entry))
    }

    #[inline]
    fn guard_fixed(&self, entry: &Entry<'a>, rules: &Rules) -> Result<Option<Fault>, Fault> {
        let (Some(given), Some(newest)) = (entry.given, self.newest()) else { return Ok(None) };
        let mut report = None;
        for (index, column) in rules.special_columns() {
            let Kind::Fixed(on_change) = column.kind else { continue };
            let has_value = newest.span.number > 0 && !fold::is_inferred(rules, newest.row);
            if !has_value
                || rules.source(entry.source).role == Role::Transaction
                || [given[index], newest.row[index]].contains(&Cell::Absent)
                || column.comparison.same(given[index], newest.row[index])
            {
                continue;
            }
            let fault = |what: &str| {
                Code::FixedChanged.in_column(&column.name, format_args!("it is fixed, but has another value; {what}"))
            };
            match on_change {
                OnFixedChange::Reject => return Err(fault("the record was not applied")),
                OnFixedChange::Fail => return Err(Fault { stops: true, ..fault("`on_change` is `fail`") }),
                OnFixedChange::Report => report = Some(fault("the earliest stays, and the other changes applied")),
                OnFixedChange::Ignore => {}
            }
        }
        Ok(report)
    }

    fn lacks_value(&self, change: &Change<'_>, rules: &Rules) -> Option<Fault> {
        let column = &rules.columns[change.unavailable.filter(|_| !self.is_live())?];
        let cause = "the connector left out this unchanged large value, and the member has no current one to keep; \
                     the rest of the record applied. Set REPLICA IDENTITY FULL on the table";
        Some(Code::UnavailableValue.in_column(&column.name, cause))
    }

    /// Folds the entry in and adds the events that follow. Returns whether the timeline changed.
    /// If it was `overtaken`, the newest entry must stay after it.
    #[inline]
    fn splice(&mut self, entry: Entry<'a>, overtaken: bool, around: &mut Surroundings<'a, '_>) -> Result<bool, Fault> {
        let Surroundings { rules, arena, .. } = *around;
        let instant = rules.instant(entry.time);
        // The value before an `overwrite_all` column's newest is not stored, so it is gathered from the changes.
        let gathers = self.newest().is_some_and(|newest| rules.instant(newest.time) >= instant)
            && fold::has_overwrite_all(rules)
            && rules.order == Order::Time;
        if gathers {
            self.timeline.load_all();
        }
        let entries = &mut self.timeline.entries;
        let mut before: &[Entry<'a>] = arena.alloc_slice_copy(entries);
        if let Some(expiry) = entries.last_mut().filter(|_| overtaken) {
            (expiry.time, expiry.row) = (expiry.time.max(entry.time + 1), &[]);
        }
        let start = entries.partition_point(|stored| rules.instant(stored.time) < instant);
        let at = start + entries[start..].partition_point(|stored| stored.rank(rules) <= entry.rank(rules));
        entries.insert(at, entry);
        if gathers {
            fold::gather(rules, &mut entries[..start], self.facts.forgotten_before, arena);
        }
        fold::refold(rules, entries, start, arena);
        if entries[at].span.presence == Presence::Live {
            require_values(rules, entries[at].row)?;
        }
        let mut new_keys = ArenaVec::new_in(arena);
        fold::assign_keys(entries, start, || {
            around.keys.next_key(&rules.surrogate_keys, &mut self.facts).inspect(|key| new_keys.push(*key))
        })?;

        if let (Some(old), Some(new)) = (before.last(), entries.last()) {
            let rekeyed = rules.table.shows_current_key() && old.span.key != new.span.key;
            if rekeyed || fold::spread_differs(rules, old.row, new.row) {
                let loaded = self.timeline.load_all();
                let older = self.timeline.entries[..loaded].iter().chain(before).copied();
                before = ArenaVec::from_iter_in(older, arena).into_bump_slice();
            }
        }
        let entries = &mut self.timeline.entries;
        fold::spread(rules, entries, arena);

        let first_event = around.events.len();
        event::diff(&rules.table, before, entries, &new_keys, self.facts.number, around.events);
        if rules.table.shows_updated_at() {
            event::stamp(before, entries, &mut around.events[first_event..], around.now);
        }
        if rules.order == Order::Log {
            thin(entries, i64::MAX);
        }
        Ok(entries.as_slice() != before)
    }
}

impl<'a> Entry<'a> {
    fn rank(&self, rules: &Rules) -> impl Ord + 'a {
        (self.time, self.sequence, rules.source(self.source).place)
    }

    fn repeats(&self, stored: &Self, rules: &Rules) -> bool {
        let same_values = match (self.given, stored.given) {
            (Some(new), Some(old)) => rules
                .columns
                .iter()
                .zip(new.iter().zip(old))
                .all(|(column, (new, old))| !column.kind.is_supplied() || new == old),
            _ => self.deletes && stored.deletes,
        };
        same_values && (self.sequence, self.source) == (stored.sequence, stored.source)
    }
}

#[inline]
fn require_values(rules: &Rules, row: Row<'_>) -> Result<(), Fault> {
    match rules.special_columns().find(|(index, column)| column.not_null && row[*index] == Cell::Null) {
        Some((_, column)) if !fold::is_inferred(rules, row) => {
            Err(Code::NullValue.in_column(&column.name, "it is `not_null`, and the member has no value for it"))
        }
        _ => Ok(()),
    }
}
