//! The stored form of a member: a head, and pages of older entries.
//!
//! ```text
//! head     format, parts, newest time, number, keys had, output partition, [paging], [forgotten before], [arrival],
//!          [erased], marks, run
//! arrival  source, partition, offset
//! page     format, newest time, run
//! mark     source, count of position numbers (+ 8 with a snapshot, + 16 if it has left, + 64 with a read), the numbers,
//!          commit time, [read], [snapshot]
//! read     two position numbers, time
//! ```
//!
//! A change reads a timeline from its newest entry backwards and rewrites what it read, so pages are simply numbered.
//! An in-order change reads one entry and copies the rest of the head's bytes, however long the history is.

use bumpalo::Bump;
use bumpalo::collections::Vec as ArenaVec;

use super::bytes::{Reader, put_bytes, put_signed, put_unsigned};
use super::run::{anchor, read_entry, write_entry};
use super::{Erased, FORMAT, Key, Layout, ShardState, StateError, check_format};
use crate::dimension::{Arrival, Cell, Entry, Facts, Mark, Member, Read, Rules, SourceId, Timeline, forget};

/// A run is sealed into a page once its older entries outgrow both this and its row, which each page repeats.
const RUN_BYTES: usize = 192;

const HAS_PAGES: u64 = 1;
const HAS_FORGOTTEN: u64 = 1 << 1;
const HAS_ARRIVAL: u64 = 1 << 4;
const HAS_ERASED: u64 = 1 << 2;
const MARK_HAS_SNAPSHOT: u8 = 8;
const MARK_HAS_LEFT: u8 = 16;
const MARK_HAS_READ: u8 = 64;

pub type StoredMember<'a, 's> = Member<'a, StoredPast<'a, 's>>;

/// A record to store. An empty value deletes it.
#[derive(Clone, Copy, Debug)]
pub struct Edit<'a> {
    pub key: &'a [u8],
    pub value: &'a [u8],
}

/// Decodes a member's entries as they are asked for. If that fails it ends early, and `check` says why.
#[derive(Debug)]
pub struct StoredPast<'a, 's> {
    pub erased: Option<Erased<'a>>,
    state: &'s ShardState,
    arena: &'a Bump,
    member_key: &'a [u8],
    paging: Paging,
    unread_pages: u32,
    /// What is left of the run being read, and the entry that it is written against.
    rest: Reader<'a>,
    last: Entry<'a>,
    error: Option<StateError>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Paging {
    pages: u32,
    /// Pages below this one hold only thinned entries.
    thinned: u32,
    /// The page count at which to thin again.
    thin_at: u32,
}

impl<'a, 's> StoredPast<'a, 's> {
    /// Reads a head. An empty one is a member that is not known yet.
    #[inline]
    pub fn member(
        state: &'s ShardState,
        member_key: &'a [u8],
        head: &'a [u8],
        arena: &'a Bump,
    ) -> Result<StoredMember<'a, 's>, StateError> {
        let (paging, rest, last) = (Paging::default(), Reader(&[]), anchor(0));
        let mut past =
            Self { erased: None, state, arena, member_key, paging, unread_pages: 0, rest, last, error: None };
        let (mut facts, mut marks) = (Facts::default(), ArenaVec::new_in(arena));
        if let Some((format, head)) = head.split_first() {
            check_format(*format)?;
            past.read_head(Reader(head), &mut facts, &mut marks).ok_or(StateError::Damaged)?;
        }
        let mut timeline = Timeline::new(past, arena);
        timeline.past.check()?;
        Ok(Member { facts, marks, timeline })
    }

    /// Loads the rest of a member's timeline.
    pub fn whole(mut member: StoredMember<'a, 's>) -> Result<StoredMember<'a, 's>, StateError> {
        member.timeline.load_all();
        member.timeline.past.check()?;
        Ok(member)
    }

    #[inline]
    pub fn check(&mut self) -> Result<(), StateError> {
        self.error.take().map_or(Ok(()), Err)
    }

    /// Encodes a member. Returns its head, and adds the pages that change to `pages`.
    #[inline]
    pub fn encode(
        member: &mut StoredMember<'a, 's>,
        rules: &'a Rules,
        scratch: &mut Vec<u8>,
        pages: &mut Vec<Edit<'a>>,
    ) -> Result<&'a [u8], StateError> {
        let horizon = member.horizon(rules).filter(|_| rules.retain.is_some());
        let Member { facts, marks, timeline } = member;
        let thins = horizon.filter(|_| timeline.past.paging.pages > timeline.past.paging.thin_at);
        if let Some(horizon) = thins {
            // The newest of the entries that are thinned already is enough to carry on from.
            timeline.reach(|older| Some(older.time) < facts.forgotten_before);
            forget(rules, &mut timeline.entries, facts.forgotten_before, horizon);
            facts.forgotten_before = Some(horizon);
        }
        let Timeline { entries, past } = timeline;
        if !past.rest.0.is_empty()
            && entries.first() != Some(&past.last)
            && let Some(older) = past.next()
        {
            // The bytes that are left were written against that entry as it used to be.
            entries.insert(0, older);
        }
        past.check()?;

        let (layout, arena) = (past.state.layout(), past.arena);
        let mut paging =
            Paging { pages: past.unread_pages, thinned: past.paging.thinned.min(past.unread_pages), ..past.paging };
        let newest = entries.last().ok_or(StateError::Damaged)?;
        let limit = RUN_BYTES
            .max(newest.row.iter().map(|cell| if let Cell::Value(bytes) = cell { bytes.len() } else { 0 }).sum());
        // The differences of the run being filled, oldest first.
        let mut older = ArenaVec::with_capacity_in(entries.len(), arena);
        older.push(past.rest.0);
        let mut older_bytes = past.rest.0.len();
        for pair in entries.windows(2) {
            scratch.clear();
            write_entry(&pair[0], &pair[1], layout, scratch);
            older_bytes += scratch.len();
            if older_bytes <= limit {
                older.push(arena.alloc_slice_copy(scratch));
                continue;
            }
            scratch.clear();
            scratch.push(FORMAT);
            put_signed(pair[0].time, scratch);
            write_run(&pair[0], &older, layout, scratch);
            let key = Key::Page(past.member_key, paging.pages).encode(arena);
            pages.push(Edit { key, value: arena.alloc_slice_copy(scratch) });
            if thins.is_some_and(|horizon| pair[0].time < horizon) {
                paging.thinned = paging.pages;
            }
            (paging.pages, older_bytes) = (paging.pages + 1, 0);
            older.clear();
        }
        let emptied = paging.pages..past.paging.pages;
        pages.extend(emptied.map(|page| Edit { key: Key::Page(past.member_key, page).encode(arena), value: &[] }));
        if thins.is_some() {
            paging.thin_at = paging.pages + (paging.pages - paging.thinned).max(1);
        }
        scratch.clear();
        write_head(facts, marks, &paging, past.erased, newest.time, scratch);
        write_run(newest, &older, layout, scratch);
        Ok(arena.alloc_slice_copy(scratch))
    }

    #[inline]
    fn read_head(&mut self, mut bytes: Reader<'a>, facts: &mut Facts, marks: &mut ArenaVec<'a, Mark>) -> Option<()> {
        let parts = bytes.unsigned()?;
        let time = bytes.signed()?;
        facts.number = bytes.signed()?;
        facts.keys_had = bytes.signed()?;
        facts.output_partition = bytes.unsigned()?.try_into().ok()?;
        if parts & HAS_PAGES != 0 {
            let mut count = || u32::try_from(bytes.unsigned()?).ok();
            self.paging = Paging { pages: count()?, thinned: count()?, thin_at: count()? };
        }
        if parts & HAS_FORGOTTEN != 0 {
            facts.forgotten_before = Some(bytes.signed()?);
        }
        if parts & HAS_ARRIVAL != 0 {
            let source = SourceId(u16::from_be_bytes([bytes.byte()?, bytes.byte()?]));
            facts.changed_by =
                Some(Arrival { source, partition: bytes.signed()?.try_into().ok()?, offset: bytes.signed()? });
        }
        if parts & HAS_ERASED != 0 {
            self.erased = Some(Erased(bytes.bytes()??));
        }
        for _ in 0..bytes.unsigned()? {
            let source = SourceId(u16::from_be_bytes([bytes.byte()?, bytes.byte()?]));
            let mut mark = Mark { source, ..Mark::default() };
            let shape = bytes.byte()?;
            for number in mark.position.0.get_mut(..usize::from(shape % MARK_HAS_SNAPSHOT))? {
                *number = bytes.unsigned()?;
            }
            mark.committed = time.wrapping_add(bytes.signed()?);
            if shape & MARK_HAS_READ != 0 {
                let position = [bytes.unsigned()?, bytes.unsigned()?];
                mark.read = Some(Read { position, time: time.wrapping_add(bytes.signed()?) });
            }
            if shape & MARK_HAS_SNAPSHOT != 0 {
                mark.snapshot = bytes.unsigned()?;
            }
            mark.has_left = shape & MARK_HAS_LEFT != 0;
            marks.push(mark);
        }
        (self.unread_pages, self.rest, self.last) = (self.paging.pages, bytes, anchor(time));
        Some(())
    }

    #[cold]
    fn open_page(&mut self) -> Result<(), StateError> {
        self.unread_pages -= 1;
        let key = Key::Page(self.member_key, self.unread_pages).encode(self.arena);
        let mut page = Reader(self.state.get(key, self.arena)?);
        check_format(page.byte().ok_or(StateError::Damaged)?)?;
        self.last = anchor(page.signed().ok_or(StateError::Damaged)?);
        self.rest = page;
        Ok(())
    }
}

impl<'a> Iterator for StoredPast<'a, '_> {
    type Item = Entry<'a>;

    #[inline]
    fn next(&mut self) -> Option<Entry<'a>> {
        if self.error.is_some() || (self.rest.0.is_empty() && self.unread_pages == 0) {
            return None;
        }
        let opened = if self.rest.0.is_empty() { self.open_page() } else { Ok(()) };
        let read =
            |()| read_entry(&mut self.rest, &self.last, self.state.layout(), self.arena).ok_or(StateError::Damaged);
        self.last = opened.and_then(read).map_err(|error| self.error = Some(error)).ok()?;
        Some(self.last)
    }
}

#[inline]
fn write_head(
    facts: &Facts,
    marks: &[Mark],
    paging: &Paging,
    erased: Option<Erased<'_>>,
    time: i64,
    out: &mut Vec<u8>,
) {
    out.push(FORMAT);
    let has_pages = if paging.pages > 0 { HAS_PAGES } else { 0 };
    let has_arrival = facts.changed_by.map_or(0, |_| HAS_ARRIVAL);
    let has_erased = erased.map_or(0, |_| HAS_ERASED);
    put_unsigned(has_pages | has_arrival | has_erased | facts.forgotten_before.map_or(0, |_| HAS_FORGOTTEN), out);
    put_signed(time, out);
    put_signed(facts.number, out);
    put_signed(facts.keys_had, out);
    put_unsigned(facts.output_partition as u64, out);
    if paging.pages > 0 {
        [paging.pages, paging.thinned, paging.thin_at].into_iter().for_each(|count| put_unsigned(count.into(), out));
    }
    facts.forgotten_before.inspect(|time| put_signed(*time, out));
    if let Some(Arrival { source, partition, offset }) = facts.changed_by {
        out.extend(source.0.to_be_bytes());
        [partition.into(), offset].into_iter().for_each(|number| put_signed(number, out));
    }
    erased.inspect(|erased| put_bytes(Some(erased.0), out));
    put_unsigned(marks.len() as u64, out);
    for mark in marks {
        let length = mark.position.0.iter().rposition(|number| *number != 0).map_or(0, |last| last + 1);
        out.extend(mark.source.0.to_be_bytes());
        let has_left = if mark.has_left { MARK_HAS_LEFT } else { 0 };
        let has_read = mark.read.map_or(0, |_| MARK_HAS_READ);
        out.push(length as u8 | has_left | has_read | if mark.snapshot == 0 { 0 } else { MARK_HAS_SNAPSHOT });
        mark.position.0[..length].iter().for_each(|number| put_unsigned(*number, out));
        put_signed(mark.committed.wrapping_sub(time), out);
        if let Some(read) = mark.read {
            read.position.into_iter().for_each(|number| put_unsigned(number, out));
            put_signed(read.time.wrapping_sub(time), out);
        }
        if mark.snapshot != 0 {
            put_unsigned(mark.snapshot, out);
        }
    }
}

#[inline]
fn write_run(newest: &Entry<'_>, older: &[&[u8]], layout: &Layout, out: &mut Vec<u8>) {
    write_entry(newest, &anchor(newest.time), layout, out);
    older.iter().rev().for_each(|difference| out.extend_from_slice(difference));
}
