//! Makes a table equal to the dimension's state, where there are no offsets to go on from.

use super::batch::{Batch, Edit};
use super::spool::Spool;
use super::writer::Writer;
use crate::stream::Replica;
use crate::warehouse::compare::compare;
use crate::warehouse::{Difference, Problem, SinkError, Target};

/// Writes the rows that differ, and leaves the transaction open. Unless `may_overwrite`, it refuses a table with rows
/// of other members, which is some other tool's history.
pub fn repair(writer: &mut Writer<'_>, replica: &Replica, may_overwrite: bool) -> Result<(), SinkError> {
    let target = writer.target;
    tracing::info!("comparing table {} with dimension {}", target.table, target.dimension.name);
    let (mut removals, mut rows, mut has_keyless) = (Spool::new()?, Spool::new()?, false);
    compare(target, replica, &mut *writer.database, &writer.columns, |difference| {
        match (difference.problem, difference.key) {
            // Unknown members are often put in by hand.
            (Problem::Extra, Some(..=0)) if !may_overwrite => {}
            _ if !may_overwrite && is_foreign(target, difference) => return Err(foreign_table(target, difference.key)),
            (_, None) => has_keyless = true,
            (problem, Some(key)) => {
                if matches!(problem, Problem::Extra | Problem::Repeated) {
                    removals.push(key, &[])?;
                }
                difference.expected.map(|row| rows.push(key, row.0)).transpose()?;
            }
        }
        Ok(())
    })?;
    if has_keyless {
        writer.begin()?;
        writer.database.execute(&writer.merge.delete_keyless())?;
    }
    write_spooled(writer, &mut removals)?;
    write_spooled(writer, &mut rows)
}

pub fn write_spooled(writer: &mut Writer<'_>, edits: &mut Spool) -> Result<(), SinkError> {
    let (mut edits, mut batch) = (edits.read()?, Batch::default());
    while let Some(key) = edits.next()? {
        batch.push(Edit::of(key, &edits.row));
        if batch.is_full(writer.batch_rows()) {
            writer.write(&std::mem::take(&mut batch))?;
        }
    }
    writer.write(&batch)
}

pub fn foreign_table(target: &Target, key: Option<i64>) -> SinkError {
    let example = key.map(|key| format!(", such as surrogate key {key}")).unwrap_or_default();
    SinkError::Lasting(format!(
        "table {} has rows that are not of dimension `{}`{example}. To keep them, take the table over with `dimstream \
         import` first; to lose them, empty it or run `dimstream sink --resync`",
        target.table, target.dimension.name
    ))
}

fn is_foreign(target: &Target, difference: &Difference<'_>) -> bool {
    let is_of_other_member = difference.columns.iter().any(|column| target.business_key.contains(column));
    difference.problem == Problem::Extra || (is_of_other_member && difference.key > Some(0))
}
