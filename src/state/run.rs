//! The stored form of a run of entries: the newest whole, and each older one as its difference from the next.
//!
//! ```text
//! entry    flags, time, [source], [span], [sequence], cells, [given]
//! span     start, key, previous key, number, [updated]       each as a difference from what is likely
//! cells    count, then each slot's cell                      in the newest entry
//!          slot + 1 and cell where they differ, then 0       in the others; likewise `given`, against the row
//! cell     0 absent, 1 null, or the length + 2 and the bytes
//! ```

use bumpalo::Bump;

use super::Layout;
use super::bytes::{Reader, put_bytes, put_signed, put_unsigned};
use crate::dimension::{Cell, Entry, Presence, Row, Sequence, SourceId, Span, signed_bytes, signed_from_bytes};

/// Two bits: 0 if the span is that of the newer entry, and otherwise its presence.
const SPAN: u64 = 0b11;
const DELETES: u64 = 1 << 2;
const SOURCE: u64 = 1 << 3;
const GIVEN: u64 = 1 << 4;
const NUMBER_SEQUENCE: u64 = 1 << 5;
const UPDATED: u64 = 1 << 6;
const TEXT_SEQUENCE: u64 = 1 << 7;

/// What a run's newest entry is written against. It has no row.
pub fn anchor(time: i64) -> Entry<'static> {
    let (sequence, source) = (Sequence::None, SourceId::default());
    Entry { time, sequence, source, deletes: false, given: None, row: &[], span: Span::default() }
}

#[inline]
pub fn write_entry(entry: &Entry<'_>, newer: &Entry<'_>, layout: &Layout, out: &mut Vec<u8>) {
    let span = &entry.span;
    let span_bits = match span.presence {
        _ if *span == newer.span => 0,
        Presence::Live => 1,
        Presence::Marker => 2,
        Presence::Gap => 3,
    };
    let flag = |bit: u64, set: bool| if set { bit } else { 0 };
    let flags = span_bits
        | flag(DELETES, entry.deletes)
        | flag(SOURCE, entry.source != newer.source)
        | flag(GIVEN, entry.given.is_some())
        | flag(NUMBER_SEQUENCE, matches!(entry.sequence, Sequence::Number(_)))
        | flag(TEXT_SEQUENCE, matches!(entry.sequence, Sequence::Text(_)))
        | flag(UPDATED, span_bits != 0 && span.updated != 0);
    put_unsigned(flags, out);
    put_signed(newer.time.wrapping_sub(entry.time), out);
    if flags & SOURCE != 0 {
        out.extend(entry.source.0.to_be_bytes());
    }
    if span_bits != 0 {
        put_signed(entry.time.wrapping_sub(span.from), out);
        put_signed(span.key.wrapping_sub(newer.span.previous_key), out);
        put_signed(if span.previous_key == 0 { 0 } else { span.key.wrapping_sub(span.previous_key) }, out);
        put_signed(span.number.wrapping_sub(newer.span.number), out);
    }
    if flags & UPDATED != 0 {
        put_signed(span.updated.wrapping_sub(entry.time), out);
    }
    match entry.sequence {
        Sequence::None => {}
        Sequence::Number(number) => {
            let (bytes, start) = signed_bytes(number);
            put_bytes(Some(&bytes[start..]), out);
        }
        Sequence::Text(text) => put_bytes(Some(text), out),
    }
    if newer.row.is_empty() {
        put_unsigned(layout.column_of_slot.len() as u64, out);
        for column in &layout.column_of_slot {
            write_cell(column.map_or(Cell::Absent, |column| entry.row[column]), out);
        }
    } else {
        write_differences(entry.row, newer.row, |_| true, layout, out);
    }
    if let Some(given) = entry.given {
        write_differences(given, entry.row, |column| layout.supplied[column], layout, out);
    }
}

#[inline]
pub fn read_entry<'a>(
    bytes: &mut Reader<'a>,
    newer: &Entry<'a>,
    layout: &Layout,
    arena: &'a Bump,
) -> Option<Entry<'a>> {
    let flags = bytes.unsigned()?;
    let time = newer.time.wrapping_sub(bytes.signed()?);
    let source = match flags & SOURCE {
        0 => newer.source,
        _ => SourceId(u16::from_be_bytes([bytes.byte()?, bytes.byte()?])),
    };
    let mut span = newer.span;
    if flags & SPAN != 0 {
        span.presence = [Presence::Live, Presence::Marker, Presence::Gap][(flags & SPAN) as usize - 1];
        span.from = time.wrapping_sub(bytes.signed()?);
        span.key = newer.span.previous_key.wrapping_add(bytes.signed()?);
        span.previous_key =
            Some(bytes.signed()?).filter(|step| *step != 0).map_or(0, |step| span.key.wrapping_sub(step));
        span.number = newer.span.number.checked_add(bytes.signed()?).filter(|number| *number >= 0)?;
        span.updated = if flags & UPDATED == 0 { 0 } else { time.wrapping_add(bytes.signed()?) };
    }
    let sequence = match flags & (NUMBER_SEQUENCE | TEXT_SEQUENCE) {
        0 => Sequence::None,
        NUMBER_SEQUENCE => Sequence::Number(signed_from_bytes(bytes.bytes()??)),
        _ => Sequence::Text(bytes.bytes()??),
    };
    let row = if newer.row.is_empty() {
        let row = arena.alloc_slice_fill_copy(layout.slot_of_column.len(), Cell::Absent);
        for slot in 0..bytes.unsigned()? {
            read_cell(bytes, slot, row, layout)?;
        }
        row
    } else {
        read_differences(bytes, newer.row, layout, arena)?
    };
    let given = if flags & GIVEN == 0 { None } else { Some(read_differences(bytes, row, layout, arena)?) };
    Some(Entry { time, sequence, source, deletes: flags & DELETES != 0, given, row, span })
}

#[inline]
fn write_differences(row: Row<'_>, from: Row<'_>, counts: impl Fn(usize) -> bool, layout: &Layout, out: &mut Vec<u8>) {
    for (column, (cell, from)) in row.iter().zip(from).enumerate() {
        if cell != from && counts(column) {
            put_unsigned(layout.slot_of_column[column] as u64 + 1, out);
            write_cell(*cell, out);
        }
    }
    out.push(0);
}

#[inline]
fn read_differences<'a>(bytes: &mut Reader<'a>, from: Row<'a>, layout: &Layout, arena: &'a Bump) -> Option<Row<'a>> {
    let mut next = bytes.unsigned()?;
    if next == 0 {
        return Some(from);
    }
    let row = arena.alloc_slice_copy(from);
    while next != 0 {
        read_cell(bytes, next - 1, row, layout)?;
        next = bytes.unsigned()?;
    }
    Some(row)
}

#[inline(always)]
fn write_cell(cell: Cell<'_>, out: &mut Vec<u8>) {
    match cell {
        Cell::Absent => out.push(0),
        Cell::Null => out.push(1),
        Cell::Value(bytes) => {
            put_unsigned(bytes.len() as u64 + 2, out);
            out.extend_from_slice(bytes);
        }
    }
}

/// The cell of a slot that no column has any more is read and dropped.
#[inline(always)]
fn read_cell<'a>(bytes: &mut Reader<'a>, slot: u64, row: &mut [Cell<'a>], layout: &Layout) -> Option<()> {
    let cell = match bytes.unsigned()? {
        0 => Cell::Absent,
        1 => Cell::Null,
        length => Cell::Value(bytes.take(length - 2)?),
    };
    if let Some(Some(column)) = layout.column_of_slot.get(slot as usize) {
        row[*column] = cell;
    }
    Some(())
}
