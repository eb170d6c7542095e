//! The statements that create a target's table, index and view, and that add its new columns.

use super::ledger::Ledger;
use crate::dimension::{Content, Value};
use crate::warehouse::database::{Column, Database, DatabaseError, write_sql_text};
use crate::warehouse::{Dialect, SinkError, TableName, Target};

/// What `prepare` found.
#[derive(Debug)]
pub struct Prepared {
    /// The table's column for each of the target's.
    pub columns: Vec<Column>,
    /// Whether the table or any of its columns was made just now.
    pub is_altered: bool,
}

/// All that a sink would create in an empty database.
pub fn script(target: &Target, dialect: Dialect) -> String {
    let names: Vec<_> = target.columns.iter().map(|column| dialect.name(&column.name)).collect();
    let view =
        view(target, dialect, &names).map(|(name, query)| format!("CREATE VIEW {} AS\n{query}", dialect.table(&name)));
    let ledger = Ledger::tables(dialect, &target.table).map(|(_, statement)| statement);
    let statements = table_statements(target, dialect).into_iter().chain(view).chain(ledger);
    statements.map(|statement| statement + ";\n").collect::<Vec<_>>().join("\n")
}

pub fn create_ledger(database: &mut dyn Database, target: &Target) -> Result<(), SinkError> {
    for (name, statement) in Ledger::tables(database.dialect(), &target.table) {
        if database.columns(&name)?.is_none() {
            // The sink of another table may be creating it too.
            match database.execute(may_create(target, &name).map(|()| &statement)?) {
                Err(error) if database.columns(&name)?.is_none() => Err(creating(&name, error))?,
                _ => {}
            }
        }
    }
    Ok(())
}

/// Creates what is missing. The offsets are forgotten first, so that the new parts are filled even after a crash.
pub fn prepare(database: &mut dyn Database, target: &Target, ledger: &mut Ledger) -> Result<Prepared, SinkError> {
    let (dialect, table) = (database.dialect(), &target.table);
    let before = database.columns(table)?;
    let statements = match &before {
        None => may_create(target, table).map(|()| table_statements(target, dialect))?,
        Some(existing) => new_columns(target, dialect, existing),
    };
    let is_altered = !statements.is_empty();
    if is_altered {
        ledger.forget(database)?;
        database.begin()?;
        statements
            .iter()
            .try_for_each(|statement| database.execute(statement).map(drop))
            .map_err(|e| creating(table, e))?;
        database.commit()?;
        tracing::info!("{} table {table}", if before.is_none() { "created" } else { "added new columns to" });
    }
    let columns = target.bind_columns(&database.columns(table)?.unwrap_or_default())?;

    let names: Vec<_> = columns.iter().map(|column| dialect.quote(&column.name)).collect();
    if let Some((name, query)) = view(target, dialect, &names).filter(|_| target.spec.create != Some(false)) {
        let verb = match (database.columns(&name)?, before) {
            (None, _) => Some("CREATE"),
            // Only a view that shows the whole table is taken to be ours.
            (Some(shown), Some(before)) if is_altered && shown.iter().map(name_of).eq(before.iter().map(name_of)) => {
                Some(if dialect == Dialect::SqlServer { "ALTER" } else { "CREATE OR REPLACE" })
            }
            _ => None,
        };
        if let Some(verb) = verb {
            let created = database.execute(&format!("{verb} VIEW {} AS\n{query}", dialect.table(&name)));
            created.map_err(|error| error.while_trying(format_args!("create view {name}, which `sink.view` names")))?;
        }
    }
    Ok(Prepared { columns, is_altered })
}

pub fn create_table(dialect: Dialect, name: &TableName, lines: impl Iterator<Item = String>) -> String {
    let options =
        if dialect == Dialect::MySql { " ENGINE=InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_bin" } else { "" };
    format!("CREATE TABLE {} (\n  {}\n){options}", dialect.table(name), lines.collect::<Vec<_>>().join(",\n  "))
}

/// A flag's value or a time, as a constant that means the same in every session.
pub fn constant(dialect: Dialect, value: Value<'_>) -> String {
    let mut spelled = Vec::new();
    write_sql_text(value, &mut spelled);
    let text = String::from_utf8_lossy(&spelled);
    match (dialect, value) {
        (Dialect::Postgres, Value::Timestamp(_)) => format!("'{text}+00'"),
        (Dialect::Oracle, Value::Timestamp(_)) => format!("TIMESTAMP '{text}'"),
        (Dialect::Oracle, Value::Date(_)) => format!("DATE '{text}'"),
        (Dialect::SqlServer, Value::Timestamp(_) | Value::Date(_)) => format!("CAST('{text}' AS datetime2)"),
        (Dialect::Postgres | Dialect::MySql | Dialect::Snowflake, Value::Boolean(flag)) => flag.to_string(),
        _ => dialect.text(&text),
    }
}

fn table_statements(target: &Target, dialect: Dialect) -> Vec<String> {
    let name = |column: &usize| dialect.name(&target.columns[*column].name);
    let start = target.column_with(|content| matches!(content, Content::ValidFrom { .. }));
    let order = start.or(target.column_with(|content| matches!(content, Content::Version { .. })));
    let indexed = target.business_key.iter().chain(&order).map(name).collect::<Vec<_>>().join(", ");
    let index = dialect.name(&derived_name(target, dialect, "as_of"));

    let columns = (0..target.columns.len()).map(|column| definition(target, dialect, column));
    // MySQL commits each statement that creates something, so its index is part of the table's.
    let inner_index = (dialect == Dialect::MySql).then(|| format!("INDEX {index} ({indexed})"));
    let lines = columns.chain([format!("PRIMARY KEY ({})", name(&0))]).chain(inner_index);
    let outer_index = (!matches!(dialect, Dialect::MySql | Dialect::Snowflake))
        .then(|| format!("CREATE INDEX {index} ON {} ({indexed})", dialect.table(&target.table)));
    [create_table(dialect, &target.table, lines)].into_iter().chain(outer_index).collect()
}

/// A table that lacks a key is not one to extend: its columns have other names.
fn new_columns(target: &Target, dialect: Dialect, existing: &[Column]) -> Vec<String> {
    let found = target.find_columns(existing);
    if target.spec.create == Some(false) || target.business_key.iter().chain([&0]).any(|key| found[*key].is_none()) {
        return Vec::new();
    }
    let add =
        |column| format!("ALTER TABLE {} ADD {}", dialect.table(&target.table), definition(target, dialect, column));
    (0..found.len()).filter(|column| found[*column].is_none()).map(add).collect()
}

fn definition(target: &Target, dialect: Dialect, column: usize) -> String {
    let of_type = dialect.column_type(target.types[column], target.business_key.contains(&column));
    format!("{} {of_type}{}", dialect.name(&target.columns[column].name), if column == 0 { " NOT NULL" } else { "" })
}

/// The view's name and query. `names` are quoted.
fn view(target: &Target, dialect: Dialect, names: &[String]) -> Option<(TableName, String)> {
    let usual = derived_name(target, dialect, "current");
    let name = target.spec.view.as_ref().map_or(Some(usual.clone()), |view| view.name(&usual))?;
    let table = dialect.table(&target.table);
    let condition = match target.open_mark() {
        Some((column, mark)) => match mark.cell().value(target.types[column]) {
            Value::Null => format!("t.{} IS NULL", names[column]),
            value => format!("t.{} = {}", names[column], constant(dialect, value)),
        },
        None => {
            let order =
                target.column_with(|content| matches!(content, Content::Version { .. } | Content::ValidFrom { .. }))?;
            let same = target.business_key.iter().map(|column| format!("n.{0} = t.{0} AND ", names[*column]));
            format!(
                "NOT EXISTS (SELECT 1 FROM {table} n WHERE {}n.{1} > t.{1})",
                same.collect::<String>(),
                names[order]
            )
        }
    };
    Some((target.table.beside(name), format!("SELECT t.* FROM {table} t WHERE {condition}")))
}

/// The table's name and a suffix. One that is too long is shortened, and kept apart from others by a checksum.
fn derived_name(target: &Target, dialect: Dialect, suffix: &str) -> String {
    let table = &target.table.name;
    let room = dialect.longest_name() - suffix.len() - 1;
    if table.len() <= room {
        return format!("{table}_{suffix}");
    }
    format!("{}_{:08x}_{suffix}", &table[..table.floor_char_boundary(room - 9)], crc32fast::hash(table.as_bytes()))
}

fn may_create(target: &Target, table: &TableName) -> Result<(), SinkError> {
    let absent =
        || format!("there is no table {table}, and `sink.create` is false; `dimstream sink --print-ddl` shows it");
    if target.spec.create == Some(false) { Err(SinkError::Lasting(absent())) } else { Ok(()) }
}

fn creating(table: &TableName, error: DatabaseError) -> DatabaseError {
    error.while_trying(format_args!("create or extend table {table}"))
}

fn name_of(column: &Column) -> &str {
    &column.name
}
