//! How each database spells names, types and constants.

use std::fmt;

use crate::dimension::Type;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Postgres,
    MySql,
    SqlServer,
    Oracle,
    Snowflake,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TableName {
    pub schema: Option<String>,
    pub name: String,
}

impl TableName {
    /// `table` or `schema.table`.
    pub fn parse(text: &str) -> Self {
        match text.split_once('.') {
            Some((schema, name)) => Self { schema: Some(schema.into()), name: name.into() },
            None => Self { schema: None, name: text.into() },
        }
    }

    /// Another object in the same schema.
    pub fn beside(&self, name: impl Into<String>) -> Self {
        Self { schema: self.schema.clone(), name: name.into() }
    }
}

impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.schema.iter().try_for_each(|schema| write!(f, "{schema}."))?;
        f.write_str(&self.name)
    }
}

impl Dialect {
    /// Quotes a name exactly as the database has it, such as one that `Database::columns` gave.
    pub fn quote(self, name: &str) -> String {
        match self {
            Self::MySql => format!("`{}`", name.replace('`', "``")),
            Self::SqlServer => format!("[{}]", name.replace(']', "]]")),
            _ => format!("\"{}\"", name.replace('"', "\"\"")),
        }
    }

    /// Quotes a name from the config. Oracle and Snowflake read an unquoted name as upper case, so a plain lower-case
    /// one is stored that way, or every query would have to quote it.
    pub fn name(self, name: &str) -> String {
        let is_plain = name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'));
        match self {
            Self::Oracle | Self::Snowflake if is_plain => self.quote(&name.to_ascii_uppercase()),
            _ => self.quote(name),
        }
    }

    pub fn table(self, table: &TableName) -> String {
        table.schema.iter().chain([&table.name]).map(|part| self.name(part)).collect::<Vec<_>>().join(".")
    }

    /// The longest name, in bytes. PostgreSQL cuts a longer one short without an error.
    pub fn longest_name(self) -> usize {
        match self {
            Self::Postgres => 63,
            Self::MySql => 64,
            Self::SqlServer | Self::Oracle => 128,
            Self::Snowflake => 255,
        }
    }

    /// A text constant that means the same whatever the session says of backslashes.
    pub fn text(self, text: &str) -> String {
        let quoted = text.replace('\'', "''");
        match self {
            Self::Postgres if text.contains('\\') => format!("E'{}'", quoted.replace('\\', "\\\\")),
            Self::MySql if text.contains(['\\', '\0']) => format!("_utf8mb4 X'{}'", hex(text.as_bytes())),
            Self::Snowflake => format!("'{}'", quoted.replace('\\', "\\\\")),
            Self::SqlServer => format!("N'{quoted}'"),
            _ => format!("'{quoted}'"),
        }
    }

    /// The column type that holds every value of `of_type`. Text that is `indexed` gets a type that an index takes.
    pub fn column_type(self, of_type: Type, indexed: bool) -> String {
        // In the order of the dialects.
        let names = match of_type {
            Type::String if indexed => ["text", "varchar(255)", "nvarchar(255)", "varchar2(1000)", "varchar"],
            Type::String => ["text", "longtext", "nvarchar(max)", "varchar2(4000)", "varchar"],
            Type::Boolean => ["boolean", "boolean", "bit", "number(1)", "boolean"],
            Type::Int => ["integer", "int", "int", "number(10)", "integer"],
            Type::Long => ["bigint", "bigint", "bigint", "number(19)", "bigint"],
            // MySQL prints a float with six digits, which do not tell every two apart.
            Type::Float => ["real", "double", "real", "binary_float", "double"],
            Type::Double => ["double precision", "double", "float", "binary_double", "double"],
            Type::Decimal { precision, scale } => return format!("decimal({precision},{scale})"),
            Type::Date => ["date"; 5],
            Type::Time => ["time", "time(6)", "time(6)", "varchar2(15)", "time(6)"],
            Type::Timestamp => ["timestamptz", "datetime(6)", "datetime2(6)", "timestamp(6)", "timestamp_ntz(6)"],
            Type::Uuid => ["uuid", "char(36)", "uniqueidentifier", "char(36)", "char(36)"],
            Type::Bytes if indexed => ["bytea", "varbinary(255)", "varbinary(255)", "raw(2000)", "binary"],
            Type::Bytes => ["bytea", "longblob", "varbinary(max)", "blob", "binary"],
            Type::Json if indexed => ["jsonb", "varchar(255)", "nvarchar(255)", "varchar2(1000)", "varchar"],
            Type::Json => ["jsonb", "longtext", "nvarchar(max)", "clob", "varchar"],
        };
        names[self as usize].into()
    }

    /// What a new session runs first, so that times are in UTC and in ISO 8601, and no value is changed to make it fit.
    pub fn session_settings(self) -> &'static [&'static str] {
        match self {
            Self::Postgres => &[
                "SET TimeZone = 'UTC'",
                "SET DateStyle = 'ISO'",
                "SET bytea_output = 'hex'",
                "SET extra_float_digits = 3",
            ],
            Self::MySql => &[
                "SET NAMES utf8mb4",
                "SET time_zone = '+00:00', net_write_timeout = 3600",
                "SET sql_mode = CONCAT_WS(',', NULLIF(@@sql_mode, ''), 'STRICT_ALL_TABLES', 'NO_AUTO_VALUE_ON_ZERO')",
            ],
            Self::SqlServer => &["SET DATEFORMAT ymd", "SET ANSI_WARNINGS ON", "SET XACT_ABORT OFF", "SET NOCOUNT OFF"],
            Self::Oracle => &["ALTER SESSION SET TIME_ZONE = 'UTC' NLS_NUMERIC_CHARACTERS = '.,' \
                 NLS_DATE_FORMAT = 'YYYY-MM-DD HH24:MI:SS' NLS_TIMESTAMP_FORMAT = 'YYYY-MM-DD HH24:MI:SS.FF'"],
            Self::Snowflake => &["ALTER SESSION SET TIMEZONE = 'UTC'"],
        }
    }
}

pub(super) fn hex(bytes: &[u8]) -> String {
    let digits = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]);
    digits.map(|digit| char::from(b"0123456789abcdef"[usize::from(digit)])).collect()
}

/// The place of a name among a table's. Case does not count, unless one matches exactly.
pub(super) fn find_name<'n>(wanted: &str, mut names: impl Iterator<Item = &'n String> + Clone) -> Option<usize> {
    let exact = names.clone().position(|name| name == wanted);
    exact.or_else(|| names.position(|name| name.to_lowercase() == wanted.to_lowercase()))
}
