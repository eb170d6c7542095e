//! MySQL and MariaDB. Rows go in by INSERTs of many rows each.

use bumpalo::Bump;
use mysql::consts::{ColumnFlags, ColumnType};
use mysql::prelude::Queryable;
use mysql::{Conn, DriverError, Error, Opts, OptsBuilder, QueryResult, Text};

use super::address::{Tls, TlsMode};
use super::{CONNECT_TIMEOUT, Column, Database, DatabaseError, KEEPALIVE, Rows, decimal_type, raw_of, write_sql_text};
use crate::dimension::{Raw, Type, Value};
use crate::warehouse::dialect::hex;
use crate::warehouse::{Dialect, PackedRow};

/// Well under any server's max_allowed_packet.
const STATEMENT_BYTES: usize = 1 << 20;
const BINARY_CHARACTER_SET: u16 = 63;

struct MySql(Conn);

struct StreamedRows<'c> {
    result: QueryResult<'c, 'c, 'c, Text>,
    columns: Vec<Column>,
}

pub(super) fn connect(url: &str, tls: &Tls) -> Result<Box<dyn Database>, DatabaseError> {
    if tls.certificate.is_some() {
        let remedy = "give a client certificate as `pkcs12_path` and `pkcs12_pass`, not as `sslcert`";
        return Err(DatabaseError::Lasting(remedy.into()));
    }
    let given = Opts::from_url(url).map_err(|error| DatabaseError::Lasting(error.to_string()))?;
    let secured = given.get_ssl_opts().cloned().unwrap_or_default();
    let secured = secured
        .with_root_cert_path(tls.root_certificate.clone())
        .with_danger_accept_invalid_certs(tls.mode < TlsMode::VerifyCa)
        .with_danger_skip_domain_validation(tls.mode < TlsMode::VerifyFull);
    let timeout = given.get_tcp_connect_timeout().unwrap_or(CONNECT_TIMEOUT);
    let options = OptsBuilder::from_opts(given)
        .prefer_socket(false)
        .tcp_connect_timeout(Some(timeout))
        .tcp_keepalive_time_ms(Some(KEEPALIVE.as_millis() as u32));
    let connection = match Conn::new(options.clone().ssl_opts((tls.mode > TlsMode::Disable).then_some(secured))) {
        Err(Error::DriverError(DriverError::TlsNotSupported)) if tls.mode == TlsMode::Prefer => {
            Conn::new(options.ssl_opts(None))
        }
        connected => connected,
    };
    Ok(Box::new(MySql(connection?)))
}

impl Database for MySql {
    fn dialect(&self) -> Dialect {
        Dialect::MySql
    }

    fn execute(&mut self, statement: &str) -> Result<u64, DatabaseError> {
        self.0.query_drop(statement)?;
        Ok(self.0.affected_rows())
    }

    fn query(&mut self, query: &str) -> Result<Box<dyn Rows + '_>, DatabaseError> {
        let result = self.0.query_iter(query)?;
        let columns = result.columns().as_ref().iter().map(column_of).collect();
        Ok(Box::new(StreamedRows { result, columns }))
    }

    fn load(&mut self, into: &str, types: &[Type], rows: &[PackedRow<'_>]) -> Result<(), DatabaseError> {
        let mut values = Vec::new();
        for (index, row) in rows.iter().enumerate() {
            for (column, value) in row.values(types).enumerate() {
                values.extend_from_slice(if column == 0 { b",(" } else { b"," });
                write_constant(value, &mut values)?;
            }
            values.push(b')');
            if values.len() >= STATEMENT_BYTES || index + 1 == rows.len() {
                self.execute(&format!("INSERT INTO {into} VALUES {}", String::from_utf8_lossy(&values[1..])))?;
                values.clear();
            }
        }
        Ok(())
    }
}

impl Rows for StreamedRows<'_> {
    fn columns(&self) -> &[Column] {
        &self.columns
    }

    fn next<'a>(&mut self, arena: &'a Bump) -> Result<Option<&'a [Raw<'a>]>, DatabaseError> {
        let Some(row) = self.result.next().transpose()? else { return Ok(None) };
        let raws = self.columns.iter().enumerate().map(|(index, column)| match row.as_ref(index) {
            Some(mysql::Value::Bytes(bytes)) => raw_of(arena.alloc_slice_copy(bytes), column.of_type),
            _ => Raw::Null,
        });
        Ok(Some(arena.alloc_slice_fill_iter(raws)))
    }
}

fn write_constant(value: Value<'_>, out: &mut Vec<u8>) -> Result<(), DatabaseError> {
    let no_number = || Err(DatabaseError::Refused("MySQL stores neither NaN nor infinity".into()));
    match value {
        Value::Null => out.extend_from_slice(b"NULL"),
        Value::Text(text) | Value::Json(text) => {
            out.extend(Dialect::MySql.text(&String::from_utf8_lossy(text)).bytes())
        }
        Value::Bytes(bytes) => out.extend(format!("X'{}'", hex(bytes)).bytes()),
        Value::Float(number) if !number.is_finite() => return no_number(),
        Value::Double(number) if !number.is_finite() => return no_number(),
        _ => {
            out.push(b'\'');
            write_sql_text(value, out);
            out.push(b'\'');
        }
    }
    Ok(())
}

fn column_of(column: &mysql::Column) -> Column {
    use ColumnType::*;
    let is_signed = !column.flags().contains(ColumnFlags::UNSIGNED_FLAG);
    let of_type = match column.column_type() {
        MYSQL_TYPE_BIT if column.column_length() == 1 => Type::Boolean,
        MYSQL_TYPE_TINY | MYSQL_TYPE_SHORT | MYSQL_TYPE_INT24 | MYSQL_TYPE_YEAR => Type::Int,
        MYSQL_TYPE_LONG if is_signed => Type::Int,
        MYSQL_TYPE_LONG | MYSQL_TYPE_LONGLONG => Type::Long,
        MYSQL_TYPE_FLOAT => Type::Float,
        MYSQL_TYPE_DOUBLE => Type::Double,
        MYSQL_TYPE_DECIMAL | MYSQL_TYPE_NEWDECIMAL => {
            // The length counts the sign and the point.
            let scale = i64::from(column.decimals());
            decimal_type(i64::from(column.column_length()) - i64::from(is_signed) - scale.min(1), scale)
        }
        MYSQL_TYPE_DATE | MYSQL_TYPE_NEWDATE => Type::Date,
        MYSQL_TYPE_TIME => Type::Time,
        MYSQL_TYPE_DATETIME | MYSQL_TYPE_TIMESTAMP => Type::Timestamp,
        MYSQL_TYPE_JSON => Type::Json,
        _ if column.character_set() == BINARY_CHARACTER_SET => Type::Bytes,
        _ => Type::String,
    };
    Column { name: column.name_str().into(), of_type, cast: None }
}

impl From<Error> for DatabaseError {
    fn from(error: Error) -> Self {
        use DriverError::{ConnectTimeout, CouldNotConnect, PacketOutOfSync, SetupError, Timeout, UnexpectedPacket};
        match error {
            Error::MySqlError(said) => match said.code {
                // Too many connections, a shutdown, a lock wait, a read-only standby, a full disk, a killed session.
                1040 | 1053 | 1205 | 1290 | 1836 | 1021 | 1114 | 1927 => Self::Outage(said.message),
                // These name a column or a constraint, and quote no value.
                1048 | 1264 | 1265 | 1364 | 1406 | 1451 | 1452 | 3819 | 4025 => Self::Refused(said.message),
                1366 => Self::refused(&said.state, None),
                _ => Self::of(&said.state, &said.message, None),
            },
            Error::IoError(cause) => Self::Outage(cause.to_string()),
            Error::CodecError(cause) => Self::Outage(cause.to_string()),
            Error::DriverError(
                cause @ (ConnectTimeout | CouldNotConnect(_) | PacketOutOfSync | SetupError | Timeout
                | UnexpectedPacket),
            ) => Self::Outage(cause.to_string()),
            Error::DriverError(cause) => Self::Lasting(cause.to_string()),
            Error::TlsError(cause) if !cause.to_string().contains("certificate") => Self::Outage(cause.to_string()),
            Error::FromValueError(_) | Error::FromRowError(_) => Self::Lasting("the answer cannot be read".into()),
            other => Self::Lasting(other.to_string()),
        }
    }
}
