//! One connection's life: it claims the table, then writes batches and commits them with their offsets.

use super::batch::{Batch, Edit, Refusal};
use super::ddl;
use super::ledger::{Feed, Ledger, Owner, Standing};
use super::merge::{Merge, savepoint};
use crate::config::spec::OnError;
use crate::dimension::{Code, Constant};
use crate::warehouse::database::{Column, Database, DatabaseError};
use crate::warehouse::{Dialect, SinkError, Target};

/// PostgreSQL never vacuums a temporary table, but a TRUNCATE costs it a new file.
const MOST_DEAD_ROWS: usize = 1000;

pub struct Writer<'t> {
    pub target: &'t Target,
    pub database: Box<dyn Database>,
    /// The table's, one for each of the target's.
    pub columns: Vec<Column>,
    pub merge: Merge,
    ledger: Ledger,
    open_mark: Option<(usize, Constant)>,
    /// Whether a new row can skip the stage: the table takes our binary forms, and would refuse a key that it has.
    copies_directly: bool,
    /// Rows that have been in the stage since it was last truly empty.
    staged_rows: usize,
    transaction: Option<Written>,
    rejects_in_a_row: u32,
}

/// What a transaction did.
#[derive(Debug, Default)]
pub struct Written {
    pub rows: u64,
    pub removals: u64,
    pub refusals: Vec<Refusal>,
}

impl<'t> Writer<'t> {
    pub fn open(target: &'t Target, feed: &Feed, owner: &mut Owner) -> Result<(Self, Standing), SinkError> {
        let mut database = target.address.connect()?;
        let dialect = database.dialect();
        target.check_names(dialect)?;
        ddl::create_ledger(&mut *database, target)?;
        let (mut ledger, mut standing) = Ledger::claim(&mut *database, &target.table, feed, owner)?;
        let ddl::Prepared { columns, is_altered } = ddl::prepare(&mut *database, target, &mut ledger)?;
        if is_altered {
            standing.offsets.clear();
        }

        let merge = Merge::new(target, dialect, &columns);
        if dialect != Dialect::Oracle || database.columns(&merge.stage)?.is_none() {
            database.execute(&merge.create_stage).map_err(|error| error.while_trying("create a temporary table"))?;
        }
        merge.allow_keys().map(|statement| database.execute(&statement)).transpose()?;
        let staged = database.columns(&merge.stage)?.unwrap_or_default();
        let copies_directly = database.loads_binary()
            && staged.iter().map(|column| &column.cast).eq(columns.iter().map(|column| &column.cast))
            && !database.numbers(&merge.copy_probe(&columns[0]))?.is_empty();
        let (open_mark, transaction) = (target.open_mark(), None);
        let (staged_rows, rejects_in_a_row) = (0, 0);
        let writer = Self {
            target,
            database,
            columns,
            merge,
            ledger,
            open_mark,
            copies_directly,
            staged_rows,
            transaction,
            rejects_in_a_row,
        };
        Ok((writer, standing))
    }

    pub fn batch_rows(&self) -> usize {
        self.target.spec.batch_rows.map_or(100_000, |rows| rows.get() as usize)
    }

    pub fn on_error(&self) -> OnError {
        self.target.spec.on_error.unwrap_or(self.target.dimension.spec.on_error)
    }

    pub fn table_is_empty(&mut self) -> Result<bool, DatabaseError> {
        let (dialect, table) = (self.database.dialect(), &self.target.table);
        let only_row = if dialect == Dialect::Oracle { " FROM dual" } else { "" };
        let query =
            format!("SELECT CASE WHEN EXISTS (SELECT 1 FROM {}) THEN 1 ELSE 0 END{only_row}", dialect.table(table));
        Ok(self.database.numbers(&query)? == [[0]])
    }

    /// Shows that the database answers and that the table is still ours.
    pub fn check(&mut self) -> Result<(), SinkError> {
        if self.transaction.is_some() { Ok(()) } else { self.ledger.fence(&mut *self.database) }
    }

    /// Writes in the open transaction, or in a new one.
    pub fn write(&mut self, batch: &Batch) -> Result<(), SinkError> {
        if batch.is_empty() {
            return Ok(());
        }
        self.begin()?;
        batch.unreadable.iter().try_for_each(|refusal| self.refuse(refusal.clone()))?;
        let mut edits = batch.reduced();
        if self.attempt(&edits)?.is_some() {
            // The order that any constraint between a member's rows allows. A key may not be new after all.
            edits.sort_by_key(|edit| (edit.row.is_some(), self.is_open(edit)));
            edits.iter_mut().for_each(|edit| edit.is_new = false);
            self.isolate_refusals(&edits)?;
        }
        Ok(())
    }

    pub fn begin(&mut self) -> Result<(), SinkError> {
        if self.transaction.is_none() {
            self.database.begin()?;
            self.transaction = Some(Written::default());
            self.run_configured("before", &self.target.spec.before)?;
        }
        Ok(())
    }

    /// `report` is given the refusals once it is certain that no other sink has written the same events.
    pub fn commit(
        &mut self,
        offsets: &[i64],
        report: impl FnOnce(&[Refusal]) -> Result<(), SinkError>,
    ) -> Result<Written, SinkError> {
        match self.transaction {
            Some(_) => self.run_configured("after", &self.target.spec.after)?,
            None => self.database.begin()?,
        }
        let written = self.transaction.take().unwrap_or_default();
        self.ledger.fence(&mut *self.database)?;
        self.ledger.store(&mut *self.database, offsets)?;
        report(&written.refusals)?;
        self.database.commit().map_err(|error| error.while_trying("commit"))?;
        if self.database.dialect() == Dialect::Postgres {
            self.staged_rows = 0;
        }
        for Refusal { fault, .. } in written.refusals.iter().take(10) {
            tracing::warn!("table {}: {fault}", self.target.table);
        }
        Ok(written)
    }

    fn run_configured(&mut self, when: &str, statements: &[String]) -> Result<(), DatabaseError> {
        statements.iter().zip(1..).try_for_each(|(statement, number)| {
            let ran = self.database.execute(statement).map(drop);
            ran.map_err(|error| error.while_trying(format_args!("run statement {number} of `sink.{when}`")))
        })
    }

    /// Halves the edits until each that is refused stands alone.
    fn isolate_refusals(&mut self, edits: &[Edit<'_>]) -> Result<(), SinkError> {
        match (self.attempt(edits)?, edits) {
            (None, _) => Ok(()),
            (Some(cause), [edit]) => {
                let fault =
                    Code::RefusedByDatabase.because(format_args!("surrogate key {} is refused: {cause}", edit.key));
                self.refuse(Refusal { place: edit.place, fault })?;
                if let Some(statement) = self.merge.close(self.target, edit).filter(|_| !self.is_open(edit)) {
                    let closed = self.database.execute(&statement);
                    closed.map_err(|error| error.while_trying(format_args!("end the version of key {}", edit.key)))?;
                }
                Ok(())
            }
            (Some(_), _) => edits.chunks(edits.len().div_ceil(2)).try_for_each(|half| self.isolate_refusals(half)),
        }
    }

    /// Makes all the edits or none. Gives the cause if the database refused any.
    fn attempt(&mut self, edits: &[Edit<'_>]) -> Result<Option<String>, DatabaseError> {
        let [set, back, release] = savepoint(self.database.dialect());
        self.clear_stage()?;
        self.execute_any(set)?;
        let cause = match self.apply(edits) {
            Ok(()) => None,
            Err(DatabaseError::Refused(cause)) => self.execute_any(back).map(|()| Some(cause))?,
            Err(other) => return Err(other.while_trying(format_args!("write to table {}", self.target.table))),
        };
        self.execute_any(release)?;
        if let (None, Some(written), [_, ..]) = (&cause, &mut self.transaction, edits) {
            let removals = edits.iter().filter(|edit| edit.row.is_none()).count();
            written.removals += removals as u64;
            written.rows += (edits.len() - removals) as u64;
            self.rejects_in_a_row = 0;
        }
        Ok(cause)
    }

    fn apply(&mut self, edits: &[Edit<'_>]) -> Result<(), DatabaseError> {
        let (mut removed, mut merged, mut new) = (Vec::new(), Vec::new(), Vec::new());
        for edit in edits {
            match edit.row {
                None => removed.push(edit.key),
                Some(row) if edit.is_new && self.copies_directly => new.push(row),
                Some(row) => merged.push(row),
            }
        }
        let Self { database, merge, target, .. } = self;
        merge.deletes(&removed).try_for_each(|statement| database.execute(&statement).map(drop))?;
        if !merged.is_empty() {
            self.staged_rows += merged.len();
            database.load(&merge.into_stage, &target.types, &merged)?;
            let all_updated = database.execute(&merge.update)? == merged.len() as u64 && self.copies_directly;
            merge.insert.iter().filter(|_| !all_updated).try_for_each(|insert| database.execute(insert).map(drop))?;
        }
        if new.is_empty() { Ok(()) } else { database.load(&merge.into_table, &target.types, &new) }
    }

    fn clear_stage(&mut self) -> Result<(), DatabaseError> {
        let dialect = self.database.dialect();
        let verb = match self.staged_rows {
            0 => return Ok(()),
            ..MOST_DEAD_ROWS if dialect == Dialect::Postgres => "DELETE FROM",
            _ => {
                self.staged_rows = 0;
                // Elsewhere TRUNCATE can commit.
                if dialect == Dialect::Postgres { "TRUNCATE" } else { "DELETE FROM" }
            }
        };
        self.database.execute(&format!("{verb} {}", dialect.table(&self.merge.stage))).map(drop)
    }

    fn execute_any(&mut self, statement: Option<&str>) -> Result<(), DatabaseError> {
        statement.map_or(Ok(()), |statement| self.database.execute(statement).map(drop))
    }

    fn is_open(&self, edit: &Edit<'_>) -> bool {
        let is_marked = |row: crate::warehouse::PackedRow<'_>| {
            self.open_mark.as_ref().is_none_or(|(column, mark)| row.cells().nth(*column) == Some(mark.cell()))
        };
        edit.row.is_some_and(is_marked)
    }

    fn refuse(&mut self, refusal: Refusal) -> Result<(), SinkError> {
        self.rejects_in_a_row += 1;
        let reason = match self.on_error() {
            OnError::Fail => "`on_error` is `fail`".into(),
            _ if self.rejects_in_a_row >= self.target.dimension.max_rejects => {
                format!("that makes {} in a row, so the table does not fit the dimension", self.rejects_in_a_row)
            }
            _ => {
                self.transaction.get_or_insert_default().refusals.push(refusal);
                return Ok(());
            }
        };
        let place = refusal.place.map(|(partition, offset)| format!(", partition {partition}, offset {offset}"));
        let (table, place) = (&self.target.table, place.unwrap_or_default());
        Err(SinkError::Lasting(format!("table {table}{place}: {}; {reason}", refusal.fault)))
    }
}
