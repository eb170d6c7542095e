//! SQL Server, Oracle, Snowflake and PostgreSQL through an ODBC driver. Rows go in as arrays of parameters.
//!
//! Every value but bytes travels as UTF-16 text, which all drivers convert and no locale alters.

use std::num::NonZeroUsize;
use std::ops::{Deref, DerefMut};
use std::panic::{AssertUnwindSafe, catch_unwind};

use bumpalo::Bump;
use odbc_api::buffers::BufferDesc;
use odbc_api::handles::StatementImpl;
use odbc_api::{BindParamDesc, Connection, ConnectionOptions, Cursor, CursorImpl, DataType, Error, ResultSetMetadata};

use super::{CONNECT_TIMEOUT, Column, Database, DatabaseError, Rows, decimal_type, raw_of, write_sql_text};
use crate::dimension::{Cell, Raw, Type, Value};
use crate::warehouse::{Dialect, PackedRow};

/// Each cell of an array is as wide as its column's widest, so this bounds rows times width.
const ARRAY_BYTES: usize = 16 << 20;
const ARRAY_ROWS: usize = 5000;
/// The most that a value other than text or bytes spells out to.
const SPELLED_LENGTH: usize = 48;

struct Odbc {
    connection: Contained<Connection<'static>>,
    dialect: Dialect,
}

struct FetchedRows<'c> {
    cursor: Contained<CursorImpl<StatementImpl<'c>>>,
    columns: Vec<Column>,
}

/// odbc-api panics if it cannot close a connection or a cursor, as may happen in an outage. This contains the panic.
struct Contained<T>(Option<T>);

pub(super) fn connect(attributes: &str) -> Result<Box<dyn Database>, DatabaseError> {
    let options = ConnectionOptions { login_timeout_sec: Some(CONNECT_TIMEOUT.as_secs() as u32), ..Default::default() };
    let connection = odbc_api::environment()?.connect_with_connection_string(attributes, options)?;
    let dialect = match &*connection.database_management_system_name()? {
        "PostgreSQL" => Dialect::Postgres,
        "Microsoft SQL Server" => Dialect::SqlServer,
        "Oracle" => Dialect::Oracle,
        "Snowflake" => Dialect::Snowflake,
        other => Err(DatabaseError::Lasting(format!(
            "it is {other}, and ODBC serves SQL Server, Oracle, Snowflake and PostgreSQL"
        )))?,
    };
    Ok(Box::new(Odbc { connection: Contained(Some(connection)), dialect }))
}

impl Database for Odbc {
    fn dialect(&self) -> Dialect {
        self.dialect
    }

    fn execute(&mut self, statement: &str) -> Result<u64, DatabaseError> {
        let mut handle = self.connection.preallocate()?;
        let has_rows = handle.execute(statement, ())?.is_some();
        Ok(if has_rows { 0 } else { handle.row_count()?.unwrap_or(0) as u64 })
    }

    fn query(&mut self, query: &str) -> Result<Box<dyn Rows + '_>, DatabaseError> {
        let cursor = self.connection.execute(query, (), None)?;
        let mut cursor = cursor.ok_or_else(|| DatabaseError::Lasting("the statement is not a query".into()))?;
        let mut columns = Vec::new();
        for number in 1..=cursor.num_result_cols()? as u16 {
            let of_type = type_of(cursor.col_data_type(number)?);
            columns.push(Column { name: cursor.col_name(number)?, of_type, cast: None });
        }
        Ok(Box::new(FetchedRows { cursor: Contained(Some(cursor)), columns }))
    }

    fn load(&mut self, into: &str, types: &[Type], mut rows: &[PackedRow<'_>]) -> Result<(), DatabaseError> {
        let marker = |of_type: &Type| match self.dialect {
            Dialect::Postgres => format!("CAST(? AS {})", self.dialect.column_type(*of_type, false)),
            _ => "?".into(),
        };
        let markers: Vec<_> = types.iter().map(marker).collect();
        let statement = format!("INSERT INTO {into} VALUES ({})", markers.join(", "));
        let (mut text, mut wide) = (Vec::new(), Vec::new());
        while !rows.is_empty() {
            let (count, widths) = next_array(rows, types.len());
            let parameters = types.iter().zip(widths).map(|(of_type, width)| parameter(*of_type, width));
            let mut array = self.connection.prepare(&statement)?.into_column_inserter(count, parameters)?;
            array.set_num_rows(count);
            for (index, row) in rows.split_off(..count).unwrap_or_default().iter().enumerate() {
                for (column, value) in row.values(types).enumerate() {
                    if let Some(mut cells) = array.column_mut(column).as_binary() {
                        cells.set_cell(index, if let Value::Bytes(bytes) = value { Some(bytes) } else { None });
                    } else if let Some(mut cells) = array.column_mut(column).as_wide_text() {
                        text.clear();
                        wide.clear();
                        write_sql_text(value, &mut text);
                        // Its driver would cut the text short there.
                        if self.dialect == Dialect::Postgres && text.contains(&0) {
                            return Err(DatabaseError::refused("22021", None));
                        }
                        wide.extend(String::from_utf8_lossy(&text).encode_utf16());
                        cells.set_cell(index, (value != Value::Null).then_some(&wide[..]));
                    }
                }
            }
            array.execute()?;
        }
        Ok(())
    }

    fn begin(&mut self) -> Result<(), DatabaseError> {
        Ok(self.connection.set_autocommit(false)?)
    }

    fn commit(&mut self) -> Result<(), DatabaseError> {
        self.connection.commit()?;
        Ok(self.connection.set_autocommit(true)?)
    }
}

impl Drop for Odbc {
    /// Some drivers commit as they disconnect.
    fn drop(&mut self) {
        let _ = self.connection.rollback();
    }
}

impl<T> Deref for Contained<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.as_ref().expect("it is taken only when dropped")
    }
}

impl<T> DerefMut for Contained<T> {
    fn deref_mut(&mut self) -> &mut T {
        self.0.as_mut().expect("it is taken only when dropped")
    }
}

impl<T> Drop for Contained<T> {
    fn drop(&mut self) {
        catch_unwind(AssertUnwindSafe(|| drop(self.0.take()))).ok();
    }
}

impl Rows for FetchedRows<'_> {
    fn columns(&self) -> &[Column] {
        &self.columns
    }

    fn next<'a>(&mut self, arena: &'a Bump) -> Result<Option<&'a [Raw<'a>]>, DatabaseError> {
        let Some(mut row) = self.cursor.next_row()? else { return Ok(None) };
        let raws = arena.alloc_slice_fill_copy(self.columns.len(), Raw::Null);
        let (mut bytes, mut wide) = (Vec::new(), Vec::new());
        for (number, (raw, column)) in (1..).zip(raws.iter_mut().zip(&self.columns)) {
            if column.of_type == Type::Bytes {
                if row.get_binary(number, &mut bytes)? {
                    *raw = raw_of(arena.alloc_slice_copy(&bytes), Type::Bytes);
                }
            } else if row.get_wide_text(number, &mut wide)? {
                *raw = raw_of(arena.alloc_str(&String::from_utf16_lossy(&wide)).as_bytes(), column.of_type);
            }
        }
        Ok(Some(raws))
    }
}

/// How many of the rows go into the next array, and how wide each of its columns is.
fn next_array(rows: &[PackedRow<'_>], columns: usize) -> (usize, Vec<usize>) {
    let (mut count, mut widths) = (0, vec![SPELLED_LENGTH; columns]);
    for row in rows.iter().take(ARRAY_ROWS) {
        if count > 0 && 2 * (count + 1) * (widths.iter().sum::<usize>() + row.0.len()) > ARRAY_BYTES {
            break;
        }
        for (width, cell) in widths.iter_mut().zip(row.cells()) {
            if let Cell::Value(bytes) = cell {
                *width = bytes.len().max(*width);
            }
        }
        count += 1;
    }
    (count, widths)
}

fn parameter(of_type: Type, width: usize) -> BindParamDesc {
    let (buffer_desc, length) = (BufferDesc::Binary { max_bytes: width }, NonZeroUsize::new(width));
    match of_type {
        Type::Bytes if width <= 2000 => BindParamDesc { buffer_desc, data_type: DataType::Varbinary { length } },
        Type::Bytes => BindParamDesc { buffer_desc, data_type: DataType::LongVarbinary { length } },
        _ => BindParamDesc::wide_text(width),
    }
}

fn type_of(reported: DataType) -> Type {
    match reported {
        DataType::Bit => Type::Boolean,
        DataType::TinyInt | DataType::SmallInt | DataType::Integer => Type::Int,
        DataType::BigInt => Type::Long,
        DataType::Real => Type::Float,
        DataType::Float { .. } | DataType::Double => Type::Double,
        DataType::Numeric { precision, scale } | DataType::Decimal { precision, scale } => {
            decimal_type(precision as i64, scale.into())
        }
        DataType::Date => Type::Date,
        DataType::Time { .. } => Type::Time,
        DataType::Timestamp { .. } => Type::Timestamp,
        DataType::Binary { .. } | DataType::Varbinary { .. } | DataType::LongVarbinary { .. } => Type::Bytes,
        _ => Type::String,
    }
}

impl From<Error> for DatabaseError {
    fn from(error: Error) -> Self {
        let Error::Diagnostics { record, .. } = &error else { return Self::Lasting(error.to_string()) };
        let (state, message) = (record.state.as_str(), odbc_api::handles::slice_to_utf8(&record.message));
        match (state, record.native_error) {
            // Oracle's driver reports a null, an overflow, a failed check and a text too long as general errors.
            ("HY000", 1400 | 1438 | 2290 | 12899) => Self::refused(state, None),
            // And so a lost connection.
            ("HY000", 1033 | 1034 | 1089 | 3113 | 3114 | 3135 | 12170 | 12514 | 12528 | 12541) => {
                Self::Outage(message.unwrap_or_default())
            }
            _ => Self::of(state, &message.unwrap_or_default(), None),
        }
    }
}
