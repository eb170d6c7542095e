//! PostgreSQL. Rows go in and come out by COPY.

use std::error::Error;
use std::io::{BufRead, Write};
use std::path::Path;

use bumpalo::Bump;
use native_tls::{Certificate, Identity, TlsConnector};
use postgres::config::SslMode;
use postgres::types::Type as Native;
use postgres::{Client, Config, CopyOutReader};
use postgres_native_tls::MakeTlsConnector;

use super::address::{Tls, TlsMode};
use super::{CONNECT_TIMEOUT, Column, Database, DatabaseError, KEEPALIVE, Rows, decimal_type, postgres_copy};
use crate::dimension::{Raw, Type};
use crate::warehouse::{Dialect, PackedRow};

/// Small enough that the server works on one piece while the next is made.
const PIECE_BYTES: usize = 64 << 10;

struct Postgres(Client);

struct CopiedRows<'c> {
    reader: CopyOutReader<'c>,
    columns: Vec<Column>,
    line: Vec<u8>,
}

pub(super) fn connect(url: &str, tls: &Tls) -> Result<Box<dyn Database>, DatabaseError> {
    let mut config: Config = url.parse().map_err(|error| DatabaseError::Lasting(causes(&error)))?;
    config.ssl_mode(match tls.mode {
        TlsMode::Disable => SslMode::Disable,
        TlsMode::Prefer => SslMode::Prefer,
        _ => SslMode::Require,
    });
    let timeout = config.get_connect_timeout().copied().unwrap_or(CONNECT_TIMEOUT);
    config.connect_timeout(timeout).keepalives_idle(KEEPALIVE).keepalives_interval(KEEPALIVE / 4);
    config.application_name("dimstream");
    let connector = connector(tls).map_err(|error| DatabaseError::Lasting(format!("cannot set up TLS: {error}")))?;
    Ok(Box::new(Postgres(config.connect(MakeTlsConnector::new(connector))?)))
}

fn connector(tls: &Tls) -> Result<TlsConnector, Box<dyn Error>> {
    let read = |path: &Path| std::fs::read(path).map_err(|error| format!("{}: {error}", path.display()));
    let mut builder = TlsConnector::builder();
    builder.danger_accept_invalid_certs(tls.mode < TlsMode::VerifyCa);
    builder.danger_accept_invalid_hostnames(tls.mode < TlsMode::VerifyFull);
    if let Some(path) = &tls.root_certificate {
        builder.disable_built_in_roots(true);
        for certificate in Certificate::stack_from_pem(&read(path)?)? {
            builder.add_root_certificate(certificate);
        }
    }
    if let (Some(certificate), Some(key)) = (&tls.certificate, &tls.key) {
        builder.identity(Identity::from_pkcs8(&read(certificate)?, &read(key)?)?);
    }
    Ok(builder.build()?)
}

impl Database for Postgres {
    fn dialect(&self) -> Dialect {
        Dialect::Postgres
    }

    fn execute(&mut self, statement: &str) -> Result<u64, DatabaseError> {
        Ok(match self.0.simple_query(statement)?.last() {
            Some(postgres::SimpleQueryMessage::CommandComplete(rows)) => *rows,
            _ => 0,
        })
    }

    fn describe(&mut self, query: &str) -> Result<Vec<Column>, DatabaseError> {
        Ok(self.0.prepare(query)?.columns().iter().map(column_of).collect())
    }

    fn query(&mut self, query: &str) -> Result<Box<dyn Rows + '_>, DatabaseError> {
        let columns = self.describe(query)?;
        let reader = self.0.copy_out(&format!("COPY ({query}\n) TO STDOUT"))?;
        Ok(Box::new(CopiedRows { reader, columns, line: Vec::new() }))
    }

    fn load(&mut self, into: &str, types: &[Type], rows: &[PackedRow<'_>]) -> Result<(), DatabaseError> {
        let mut writer = self.0.copy_in(&format!("COPY {into} FROM STDIN (FORMAT binary)"))?;
        let mut piece = postgres_copy::OPENING.to_vec();
        for row in rows {
            postgres_copy::write_row(*row, types, &mut piece);
            if piece.len() >= PIECE_BYTES {
                writer.write_all(&piece).map_err(of_stream)?;
                piece.clear();
            }
        }
        piece.extend(postgres_copy::CLOSING);
        writer.write_all(&piece).map_err(of_stream)?;
        Ok(writer.finish().map(drop)?)
    }

    fn loads_binary(&self) -> bool {
        true
    }
}

impl Rows for CopiedRows<'_> {
    fn columns(&self) -> &[Column] {
        &self.columns
    }

    fn next<'a>(&mut self, arena: &'a Bump) -> Result<Option<&'a [Raw<'a>]>, DatabaseError> {
        self.line.clear();
        self.reader.read_until(b'\n', &mut self.line).map_err(of_stream)?;
        Ok(self.line.strip_suffix(b"\n").map(|line| postgres_copy::read_row(line, &self.columns, arena)))
    }
}

fn column_of(column: &postgres::Column) -> Column {
    let native = column.type_();
    let of_type = match *native {
        Native::BOOL => Type::Boolean,
        Native::INT2 | Native::INT4 => Type::Int,
        Native::INT8 => Type::Long,
        Native::FLOAT4 => Type::Float,
        Native::FLOAT8 => Type::Double,
        Native::NUMERIC => {
            let limits = i64::from(column.type_modifier()) - 4;
            decimal_type(limits >> 16, limits & 0xffff)
        }
        Native::DATE => Type::Date,
        Native::TIME | Native::TIMETZ => Type::Time,
        Native::TIMESTAMP | Native::TIMESTAMPTZ => Type::Timestamp,
        Native::UUID => Type::Uuid,
        Native::BYTEA => Type::Bytes,
        Native::JSON | Native::JSONB => Type::Json,
        _ => Type::String,
    };
    let cast = [native.schema(), native.name()].map(|part| Dialect::Postgres.quote(part)).join(".");
    Column { name: column.name().into(), of_type, cast: Some(cast) }
}

impl From<postgres::Error> for DatabaseError {
    fn from(error: postgres::Error) -> Self {
        let Some(said) = error.as_db_error() else {
            let message = causes(&error);
            let is_io = error.source().is_none_or(|source| source.is::<std::io::Error>());
            let is_cut_off = error.source().is_some_and(|source| source.is::<native_tls::Error>())
                && !message.contains("certificate");
            return if is_io || is_cut_off { Self::Outage(message) } else { Self::Lasting(message) };
        };
        let column = said.column().map(|name| format!("column `{name}`"));
        let subject = column.or(said.constraint().map(|name| format!("constraint `{name}`")));
        Self::of(said.code().code(), said.message(), subject)
    }
}

fn of_stream(error: std::io::Error) -> DatabaseError {
    error.downcast::<postgres::Error>().map_or_else(|error| DatabaseError::Outage(error.to_string()), Into::into)
}

fn causes(error: &postgres::Error) -> String {
    error.source().map_or_else(|| error.to_string(), |source| format!("{error}: {source}"))
}
