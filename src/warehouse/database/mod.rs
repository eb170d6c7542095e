//! One connection to PostgreSQL, to MySQL or MariaDB, or through an ODBC driver.

mod address;
mod error;
mod mysql;
#[cfg(feature = "odbc")]
mod odbc;
mod postgres;
mod postgres_copy;

use std::time::Duration;

use bumpalo::Bump;

pub use self::address::Address;
pub use self::error::DatabaseError;
use super::{Dialect, PackedRow, TableName};
use crate::dimension::{Raw, Type, Value, calendar};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// How soon a connection to a host that has vanished is probed, and then given up.
const KEEPALIVE: Duration = Duration::from_secs(20);

/// Each statement commits alone, except between `begin` and `commit`. Dropping the connection rolls back.
pub trait Database {
    fn dialect(&self) -> Dialect;

    /// Returns how many rows the statement affected.
    fn execute(&mut self, statement: &str) -> Result<u64, DatabaseError>;

    /// The columns that a query would give. It reads no rows.
    fn describe(&mut self, query: &str) -> Result<Vec<Column>, DatabaseError> {
        Ok(self.query(&format!("SELECT * FROM ({query}) q WHERE 1 = 0"))?.columns().to_vec())
    }

    /// Streams a query's rows.
    fn query(&mut self, query: &str) -> Result<Box<dyn Rows + '_>, DatabaseError>;

    /// Appends rows to a table in bulk. `into` is quoted already: the table, then its columns in brackets.
    fn load(&mut self, into: &str, types: &[Type], rows: &[PackedRow<'_>]) -> Result<(), DatabaseError>;

    /// Whether `load` sends PostgreSQL's binary forms, which only a column of the very same type takes.
    fn loads_binary(&self) -> bool {
        false
    }

    fn begin(&mut self) -> Result<(), DatabaseError> {
        self.execute("START TRANSACTION").map(drop)
    }

    fn commit(&mut self) -> Result<(), DatabaseError> {
        self.execute("COMMIT").map(drop)
    }

    /// `None` if there is no such table or view. Not for use in a transaction.
    fn columns(&mut self, table: &TableName) -> Result<Option<Vec<Column>>, DatabaseError> {
        match self.describe(&format!("SELECT * FROM {}", self.dialect().table(table))) {
            Err(DatabaseError::Missing(_)) => Ok(None),
            described => described.map(Some),
        }
    }

    /// The rows of a query whose columns are all whole numbers.
    fn numbers(&mut self, query: &str) -> Result<Vec<Vec<i64>>, DatabaseError> {
        let (arena, mut rows, mut all) = (Bump::new(), self.query(query)?, Vec::new());
        while let Some(row) = rows.next(&arena)? {
            all.push(row.iter().map(|raw| raw.as_i64().unwrap_or_default()).collect());
        }
        Ok(all)
    }
}

pub trait Rows {
    fn columns(&self) -> &[Column];

    /// The next row, kept in `arena`. Times are text in UTC, so `Spelling::default()` reads them.
    fn next<'a>(&mut self, arena: &'a Bump) -> Result<Option<&'a [Raw<'a>]>, DatabaseError>;
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Column {
    pub name: String,
    /// The nearest of our types. Any other is `String`.
    pub of_type: Type,
    /// In PostgreSQL, the type's quoted name, for casts.
    pub cast: Option<String>,
}

impl Column {
    /// Stands for a decimal whose limits are unknown, or beyond ours.
    pub const UNLIMITED_DECIMAL: Type = Type::Decimal { precision: Type::MAX_PRECISION, scale: 9 };
}

/// A decimal type from what a database reports, which may be unlimited or beyond ours.
fn decimal_type(precision: i64, scale: i64) -> Type {
    match (precision, scale) {
        (1..=38, 0..) if scale <= precision => Type::Decimal { precision: precision as u8, scale: scale as u8 },
        _ => Column::UNLIMITED_DECIMAL,
    }
}

/// A value that a database gave as text, or as bytes if the column holds bytes.
fn raw_of(bytes: &[u8], of_type: Type) -> Raw<'_> {
    let Some(text) = str::from_utf8(bytes).ok().filter(|_| of_type != Type::Bytes) else {
        return Raw::Typed(Value::Bytes(bytes));
    };
    match of_type {
        Type::Boolean => Raw::Boolean(matches!(text, "t" | "1" | "true" | "\u{1}")),
        Type::Int | Type::Long => Raw::Number(text),
        _ => Raw::Text(text),
    }
}

/// Appends a value as SQL spells it between quotes. Times are in UTC, and say no zone.
pub(super) fn write_sql_text(value: Value<'_>, out: &mut Vec<u8>) {
    match value {
        Value::Boolean(flag) => out.push(b'0' + u8::from(flag)),
        Value::Timestamp(micros) => {
            calendar::write_date(micros.div_euclid(calendar::DAY), out);
            out.push(b' ');
            calendar::write_time(micros.rem_euclid(calendar::DAY), out);
        }
        other => other.write_text(out),
    }
}
