//! Compares a table with the dimension, by walking both in order of surrogate key.

use bumpalo::Bump;

use super::database::{Column, Database};
use super::{Dialect, PackedRow, SinkError, Target, sort_key};
use crate::dimension::{Cell, Raw, Spelling, Type};
use crate::pipeline::load::{Sorted, Sorter};
use crate::stream::Replica;

const SORT_BYTES: usize = 32 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Problem {
    /// The table lacks a version.
    Missing,
    /// The dimension has no version with the row's surrogate key.
    Extra,
    /// The table has a version's surrogate key more than once.
    Repeated,
    Differs,
}

#[derive(Debug)]
pub struct Difference<'a> {
    pub problem: Problem,
    /// `None` where the table's row has none.
    pub key: Option<i64>,
    pub expected: Option<PackedRow<'a>>,
    /// One for each of the target's columns, unless the row is missing.
    pub found: &'a [Raw<'a>],
    /// The columns that differ.
    pub columns: &'a [usize],
}

/// Connects to the target, and visits each difference. Returns how many rows the dimension has.
pub fn verify<E: From<SinkError>>(
    target: &Target,
    replica: &Replica,
    visit: impl FnMut(&Difference<'_>) -> Result<(), E>,
) -> Result<u64, E> {
    let connect = || -> Result<_, SinkError> {
        let mut database = target.address.connect()?;
        let absent = || format!("{} has no table {}; `dimstream sink` creates it", target.address, target.table);
        let existing = database.columns(&target.table)?.ok_or_else(|| SinkError::Lasting(absent()))?;
        Ok((database, target.bind_columns(&existing)?))
    };
    let (mut database, columns) = connect()?;
    compare(target, replica, &mut *database, &columns, visit)
}

pub(super) fn compare<E: From<SinkError>>(
    target: &Target,
    replica: &Replica,
    database: &mut dyn Database,
    columns: &[Column],
    mut visit: impl FnMut(&Difference<'_>) -> Result<(), E>,
) -> Result<u64, E> {
    let (mut arena, mut sorter, mut versions) = (Bump::new(), Sorter::new(&std::env::temp_dir(), SORT_BYTES), 0);
    replica.for_each_version(|version| {
        arena.reset();
        versions += 1;
        sorter
            .push(&sort_key::encode(version.span.key), |out| target.pack(version, &arena, out))
            .map_err(SinkError::from)
    })?;
    let mut expected = sorter.finish().map_err(SinkError::from)?;

    let dialect = database.dialect();
    let names: Vec<_> = columns.iter().map(|column| dialect.quote(&column.name)).collect();
    let query = format!("SELECT {} FROM {} ORDER BY 1", names.join(", "), dialect.table(&target.table));
    let mut rows = database.query(&query).map_err(SinkError::from)?;
    // Whether the table has had the first of the expected rows, which stays first until a greater key comes.
    let mut was_found = false;
    loop {
        arena.reset();
        let found = rows.next(&arena).map_err(SinkError::from)?;
        let key = found.and_then(|found| found[0].as_i64());
        let is_passed = |next: i64| found.is_none() || key.is_some_and(|key| next < key);
        while let Some((key, row)) = first(&expected).filter(|(next, _)| is_passed(*next)) {
            if !std::mem::take(&mut was_found) {
                let (key, expected) = (Some(key), Some(PackedRow(row)));
                visit(&Difference { problem: Problem::Missing, key, expected, found: &[], columns: &[] })?;
            }
            expected.advance().map_err(SinkError::from)?;
        }
        let Some(found) = found else { return Ok(versions) };
        let expected = first(&expected).filter(|(next, _)| Some(*next) == key).map(|(_, row)| PackedRow(row));
        let cells = expected.into_iter().flat_map(PackedRow::cells).enumerate();
        let differing = cells.filter(|(at, cell)| !holds(found[*at], *cell, target.types[*at], dialect, &arena));
        let columns: Vec<_> = differing.map(|(at, _)| at).collect();
        let problem = match expected {
            None => Problem::Extra,
            Some(_) if std::mem::replace(&mut was_found, true) => Problem::Repeated,
            Some(_) if columns.is_empty() => continue,
            Some(_) => Problem::Differs,
        };
        visit(&Difference { problem, key, expected, found, columns: &columns })?;
    }
}

fn first(rows: &Sorted) -> Option<(i64, &[u8])> {
    rows.current().and_then(|(key, row)| Some((sort_key::decode(*key.first_chunk()?), row)))
}

fn holds(found: Raw<'_>, expected: Cell<'_>, of_type: Type, dialect: Dialect, arena: &Bump) -> bool {
    match (found.to_cell(of_type, &Spelling::default(), arena), expected) {
        // Oracle stores what is empty as null.
        (Ok(Cell::Null), Cell::Value([])) => {
            dialect == Dialect::Oracle && matches!(of_type, Type::String | Type::Bytes)
        }
        (Ok(Cell::Value(b"null")), Cell::Null) => of_type == Type::Json,
        (found, _) => found == Ok(expected),
    }
}
