//! Converts the table's rows, and sorts them by member and time.

use bumpalo::Bump;

use super::conventions::Evidence;
use super::mapping::{Mapping, Part};
use super::{Import, ImportError, Input, Problem, Report};
use crate::config::require;
use crate::dimension::{Cell, OnDelete, Raw, Row, Type, Value};
use crate::pipeline::load::{Sorted, Sorter};
use crate::state::MAX_KEY_BYTES;
use crate::state::bytes::{Reader, put_bytes, put_signed};
use crate::warehouse::{PackedRow, sort_key};

/// What follows the business key in a sort key: the version's place among its member's.
const ORDER_BYTES: usize = 8;

/// One row of the table.
#[derive(Clone, Copy, Debug)]
pub struct Draft<'a> {
    pub place: u64,
    pub key: Option<i64>,
    pub durable: Option<i64>,
    pub from: Option<i64>,
    pub to: Option<i64>,
    pub updated: Option<i64>,
    pub is_deleted: bool,
    pub flag: Option<&'a [u8]>,
    /// One cell for each of the rules' columns.
    pub row: Row<'a>,
}

#[derive(Debug)]
pub struct Staged {
    pub mapping: Mapping,
    pub drafts: Sorted,
    pub evidence: Evidence,
}

pub fn stage(
    import: &Import<'_>,
    mut mapping: Mapping,
    input: &mut dyn Input,
    report: Report<'_>,
) -> Result<Staged, ImportError> {
    let (rules, mut arena) = (&import.dimension.rules, Bump::new());
    let (mut sorter, mut evidence) = (Sorter::new(import.scratch, import.memory / 4), Evidence::default());
    for place in 1.. {
        arena.reset();
        let Some(fields) = input.next(&arena)? else {
            if place == 1 {
                return Err(ImportError::Refused("the table has no rows".into()));
            }
            break;
        };
        let is_integer = |key: usize| fields[key].to_cell(Type::Long, &import.spelling, &arena).is_ok();
        if place == 1 && !mapping.part(Part::Key).is_none_or(is_integer) {
            mapping.keep_keys_aside(import.dimension)?;
        }
        let (draft, order) = match convert(import, &mapping, place, fields, &arena) {
            Ok(Some(converted)) => converted,
            Ok(None) => continue,
            Err(cause) => {
                report(Problem { problem: "bad_value", key: Default::default(), rows: vec![place], cause })?;
                continue;
            }
        };
        require!(
            !draft.is_deleted || rules.on_delete == OnDelete::Mark,
            "the table has versions that mark a delete; set `on_delete: mark` on the dimension"
        );
        evidence.add(&draft, import.now)?;
        draft.push(rules.member_key(draft.row, &arena), order, &mut sorter)?;
    }
    Ok(Staged { mapping, drafts: sorter.finish()?, evidence })
}

/// Visits each member's business key and rows, in order.
pub fn for_each_member(
    mut drafts: Sorted,
    mut visit: impl for<'a> FnMut(&'a [u8], &mut [Draft<'a>], &'a Bump) -> Result<(), ImportError>,
) -> Result<(), ImportError> {
    let mut arena = Bump::new();
    while let Some((key, _)) = drafts.current() {
        let (member, mut rows) = (&*arena.alloc_slice_copy(&key[..key.len() - ORDER_BYTES]), Vec::new());
        while let Some((_, bytes)) = drafts.current().filter(|(key, _)| key[..key.len() - ORDER_BYTES] == *member) {
            rows.extend(Draft::read(Reader(arena.alloc_slice_copy(bytes)), &arena));
            drafts.advance()?;
        }
        visit(member, &mut rows, &arena)?;
        drop(rows);
        arena.reset();
    }
    Ok(())
}

/// Also gives the row's place among its member's. `None` for an unknown member, which only the config can declare.
fn convert<'a>(
    import: &Import<'_>,
    mapping: &Mapping,
    place: u64,
    fields: &[Raw<'a>],
    arena: &'a Bump,
) -> Result<Option<(Draft<'a>, i64)>, String> {
    let rules = &import.dimension.rules;
    let cell = |index: Option<usize>, of_type| match index.map(|index| (fields[index], &mapping.names[index])) {
        None => Ok(Cell::Null),
        Some((Raw::Text(""), _)) if !matches!(of_type, Type::String | Type::Bytes) => Ok(Cell::Null),
        Some((raw, name)) => {
            raw.to_cell(of_type, &import.spelling, arena).map_err(|cause| format!("column `{name}`: {cause}"))
        }
    };
    let number = |part, of_type| {
        cell(mapping.part(part), of_type).map(|cell| match cell.value(of_type) {
            Value::Long(number) | Value::Timestamp(number) => Some(number),
            _ => None,
        })
    };
    let needed = |part, of_type| match (number(part, of_type)?, mapping.part(part)) {
        (None, Some(index)) => Err(format!("column `{}` is null", mapping.names[index])),
        (number, _) => Ok(number),
    };
    let key = needed(Part::Key, Type::Long)?;
    if let Some(key) = key.filter(|key| *key <= 0) {
        if !rules.table.unknown_members.iter().any(|(known, _)| *known == key) {
            tracing::warn!("leaving out the row with surrogate key {key}; declare it under `unknown_members`");
        }
        return Ok(None);
    }
    let row = arena.alloc_slice_fill_copy(rules.columns.len(), Cell::Null);
    for ((column, index), converted) in rules.columns.iter().zip(&mapping.columns).zip(row.iter_mut()) {
        *converted = cell(*index, column.of_type)?;
    }
    if let Some(column) = rules.key.iter().find(|column| row[**column] == Cell::Null) {
        return Err(format!("column `{}` is part of the business key, but is null", rules.columns[*column].name));
    }
    if rules.member_key(row, arena).len() > MAX_KEY_BYTES {
        return Err(format!("the business key has more than {MAX_KEY_BYTES} bytes"));
    }
    let draft = Draft {
        place,
        key,
        durable: needed(Part::Durable, Type::Long)?,
        from: needed(Part::From, Type::Timestamp)?,
        to: number(Part::To, Type::Timestamp)?,
        updated: number(Part::Updated, Type::Timestamp)?,
        is_deleted: cell(mapping.part(Part::Deleted), Type::Boolean)? == Cell::TRUE,
        flag: if let Cell::Value(text) = cell(mapping.part(Part::Flag), Type::String)? {
            Some(text.trim_ascii())
        } else {
            None
        },
        row,
    };
    let order = match draft.from {
        Some(from) => from,
        None => number(Part::Number, Type::Long)?.or(key).unwrap_or(0),
    };
    Ok(Some((draft, order)))
}

impl<'a> Draft<'a> {
    pub fn push(&self, member: &[u8], order: i64, sorter: &mut Sorter) -> std::io::Result<()> {
        sorter.push(&[member, &sort_key::encode(order)].concat(), |out| {
            put_signed(self.place.cast_signed(), out);
            for number in [self.key, self.durable, self.from, self.to, self.updated] {
                put_signed(number.unwrap_or(i64::MIN), out);
            }
            out.push(self.is_deleted.into());
            put_bytes(self.flag, out);
            self.row.iter().for_each(|cell| PackedRow::push(*cell, Type::Bytes, out));
        })
    }

    fn read(mut bytes: Reader<'a>, arena: &'a Bump) -> Option<Self> {
        let place = bytes.signed()?.cast_unsigned();
        let [key, durable, from, to, updated] = [(); 5].map(|()| bytes.signed().filter(|number| *number != i64::MIN));
        let (is_deleted, flag) = (bytes.byte()? != 0, bytes.bytes()?);
        let row = bumpalo::collections::Vec::from_iter_in(PackedRow(bytes.0).cells(), arena).into_bump_slice();
        Some(Self { place, key, durable, from, to, updated, is_deleted, flag, row })
    }
}
