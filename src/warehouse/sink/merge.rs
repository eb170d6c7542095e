//! The statements that move a batch into the table: by way of a temporary table, the *stage*, and set by set.

use super::batch::Edit;
use super::ddl::constant;
use crate::dimension::{Content, Value};
use crate::warehouse::database::Column;
use crate::warehouse::{Dialect, TableName, Target};

/// Oracle's limit for a list after IN.
const MOST_LISTED: usize = 1000;

#[derive(Debug)]
pub struct Merge {
    pub stage: TableName,
    pub create_stage: String,
    /// What `Database::load` takes.
    pub into_stage: String,
    pub into_table: String,
    /// Updates the rows that the table has, and may insert the others too.
    pub update: String,
    /// Inserts the others, unless `update` does.
    pub insert: Option<String>,
    dialect: Dialect,
    table: String,
    names: Vec<String>,
}

/// The statements that set a savepoint, go back to it, and release it.
pub fn savepoint(dialect: Dialect) -> [Option<&'static str>; 3] {
    let (set, back) = (Some("SAVEPOINT batch_start"), Some("ROLLBACK TO SAVEPOINT batch_start"));
    match dialect {
        Dialect::Postgres | Dialect::MySql => [set, back, Some("RELEASE SAVEPOINT batch_start")],
        Dialect::Oracle => [set, back, None],
        Dialect::SqlServer => [Some("SAVE TRANSACTION batch_start"), Some("ROLLBACK TRANSACTION batch_start"), None],
        // It has none, but undoes only the statement that failed, and ours can be repeated.
        Dialect::Snowflake => [None; 3],
    }
}

impl Merge {
    /// `columns` are the table's, one for each of the target's.
    pub fn new(target: &Target, dialect: Dialect, columns: &[Column]) -> Self {
        let table = dialect.table(&target.table);
        let names: Vec<_> = columns.iter().map(|column| dialect.quote(&column.name)).collect();
        let (stage, create_stage) = stage(target, dialect);
        let (staged, key, listed) = (dialect.table(&stage), &names[0], names.join(", "));
        let source = |(index, column): (usize, &Column)| match &column.cast {
            Some(cast) => format!("CAST(s.c{index} AS {cast})"),
            None => format!("s.c{index}"),
        };
        let sources: Vec<_> = columns.iter().enumerate().map(source).collect();
        let alias = if dialect == Dialect::Postgres { "" } else { "t." };
        let assignments = names.iter().zip(&sources).skip(1).map(|(name, source)| format!("{alias}{name} = {source}"));
        let (assignments, sources) = (assignments.collect::<Vec<_>>().join(", "), sources.join(", "));
        let (same_key, hint) = (format!("t.{key} = s.c0"), target.spec.hint.as_ref());
        let comment = hint.map(|hint| format!("/*+ {hint} */ ")).unwrap_or_default();

        let absent = format!("{sources} FROM {staged} s WHERE NOT EXISTS (SELECT 1 FROM {table} t WHERE {same_key})");
        let merge = format!(
            "INTO {table} t USING {staged} s ON ({same_key}) WHEN MATCHED THEN UPDATE SET {assignments} \
             WHEN NOT MATCHED THEN INSERT ({listed}) VALUES ({sources})"
        );
        let (update, insert) = match dialect {
            // Unlike MERGE this closes a version before it inserts the next, as a unique index on current rows needs.
            Dialect::Postgres => (
                format!("{comment}UPDATE {table} t SET {assignments} FROM {staged} s WHERE {same_key}"),
                Some(format!("{comment}INSERT INTO {table} ({listed}) OVERRIDING SYSTEM VALUE SELECT {absent}")),
            ),
            Dialect::MySql => (
                format!("UPDATE {comment}{staged} s JOIN {table} t ON {same_key} SET {assignments}"),
                Some(format!("INSERT INTO {table} ({listed}) SELECT {comment}{absent}")),
            ),
            Dialect::SqlServer => {
                (format!("MERGE {merge}{};", hint.map(|hint| format!(" OPTION ({hint})")).unwrap_or_default()), None)
            }
            Dialect::Oracle | Dialect::Snowflake => (format!("MERGE {comment}{merge}"), None),
        };
        let stage_columns: Vec<_> = (0..names.len()).map(|index| format!("c{index}")).collect();
        let (into_stage, into_table) =
            (format!("{staged} ({})", stage_columns.join(", ")), format!("{table} ({listed})"));
        Self { stage, create_stage, into_stage, into_table, update, insert, dialect, table, names }
    }

    /// Lets a session give keys to a table that used to make its own.
    pub fn allow_keys(&self) -> Option<String> {
        let has_identity = format!("OBJECTPROPERTY(OBJECT_ID({}), 'TableHasIdentity')", self.dialect.text(&self.table));
        (self.dialect == Dialect::SqlServer)
            .then(|| format!("IF {has_identity} = 1 SET IDENTITY_INSERT {} ON", self.table))
    }

    /// In PostgreSQL, a query that has a row if the surrogate key is unique and COPY does all that INSERT would.
    pub fn copy_probe(&self, key: &Column) -> String {
        format!(
            "SELECT 1 FROM pg_index i JOIN pg_class c ON c.oid = i.indrelid \
             JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum = i.indkey[0] \
             WHERE c.oid = CAST({} AS regclass) AND a.attname = {} AND i.indnkeyatts = 1 AND i.indpred IS NULL \
             AND i.indisunique AND i.indimmediate AND i.indisvalid AND NOT c.relhasrules AND NOT c.relrowsecurity",
            self.dialect.text(&self.table),
            self.dialect.text(&key.name)
        )
    }

    pub fn deletes<'k>(&'k self, keys: &'k [i64]) -> impl Iterator<Item = String> + 'k {
        keys.chunks(MOST_LISTED).map(|keys| {
            let keys: Vec<_> = keys.iter().map(i64::to_string).collect();
            format!("DELETE FROM {} WHERE {} IN ({})", self.table, self.names[0], keys.join(", "))
        })
    }

    pub fn delete_keyless(&self) -> String {
        format!("DELETE FROM {} WHERE {} IS NULL", self.table, self.names[0])
    }

    /// Ends a version whose closed row or removal was refused, so that it is not current beside its successor.
    pub fn close(&self, target: &Target, edit: &Edit<'_>) -> Option<String> {
        let start = target.column_with(|content| matches!(content, Content::ValidFrom { .. }));
        let assignment = |(index, name): (usize, &String)| {
            let field = &target.columns[index].field;
            let value = match (&field.content, edit.row) {
                (Content::IsCurrent { no, .. }, _) => constant(self.dialect, no.cell().value(field.of_type)),
                (Content::ValidTo { .. }, None) => self.names[start?].clone(),
                (Content::ValidTo { .. }, Some(row)) => {
                    constant(self.dialect, row.values(&target.types).nth(index).filter(|end| *end != Value::Null)?)
                }
                _ => return None,
            };
            Some(format!("{name} = {value}"))
        };
        let assignments: Vec<_> = self.names.iter().enumerate().filter_map(assignment).collect();
        (!assignments.is_empty()).then(|| {
            format!("UPDATE {} SET {} WHERE {} = {}", self.table, assignments.join(", "), self.names[0], edit.key)
        })
    }
}

fn stage(target: &Target, dialect: Dialect) -> (TableName, String) {
    let column = |(index, of_type): (usize, &_)| format!("c{index} {}", dialect.column_type(*of_type, false));
    let columns = target.types.iter().enumerate().map(column).collect::<Vec<_>>().join(", ");
    // Oracle's temporary tables outlive the session, so each shape needs a name of its own.
    let shaped = target.table.beside(format!("dimstream_stage_{:08x}", crc32fast::hash(columns.as_bytes())));
    let (name, kind, options) = match dialect {
        Dialect::Postgres => (TableName::parse("pg_temp.dimstream_stage"), "TEMPORARY ", " ON COMMIT DELETE ROWS"),
        Dialect::MySql => (shaped, "TEMPORARY ", " ENGINE=InnoDB CHARACTER SET utf8mb4"),
        Dialect::SqlServer => (TableName::parse("#dimstream_stage"), "", ""),
        Dialect::Oracle => (shaped, "GLOBAL TEMPORARY ", " ON COMMIT DELETE ROWS"),
        Dialect::Snowflake => (shaped, "TEMPORARY ", ""),
    };
    let statement = format!("CREATE {kind}TABLE {} ({columns}){options}", dialect.table(&name));
    (name, statement)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Plan;

    const CONFIG: &str = r#"
dimensions:
  customer:
    key: [id]
    columns: {id: string, "Odd \"] name": "decimal(9,2)", photo: bytes, opens: time, extra: json}
    versions: {open_end: "9999-12-31"}
    system_columns: {is_current: false}
    sink: {url: "postgresql://unused", table: mart.dim_customer, hint: THE_HINT}"#;

    /// These databases cannot be run here, so their SQL is pinned in files for people to read.
    #[test]
    fn the_sql_of_databases_that_are_not_run_is_as_pinned() {
        let target = Target::required(&Plan::parse("config", CONFIG).unwrap().dimensions[0]).unwrap();
        let dialects = [Dialect::SqlServer, Dialect::Oracle, Dialect::Snowflake];
        let differs = |dialect: &Dialect| {
            let column = |column: &crate::warehouse::TargetColumn| {
                let is_folded = dialect.name(&column.name) != dialect.quote(&column.name);
                let name = if is_folded { column.name.to_uppercase() } else { column.name.clone() };
                Column { name, of_type: column.field.of_type, cast: None }
            };
            let merge = Merge::new(&target, *dialect, &target.columns.iter().map(column).collect::<Vec<_>>());
            let [set, back, _] = savepoint(*dialect).map(|statement| statement.map(String::from));
            let writing = [Some(merge.create_stage.clone()), merge.allow_keys(), set, merge.deletes(&[7, 8]).next()];
            let ending = [Some(merge.update.clone()), back, merge.close(&target, &Edit::of(7, &[]))];
            let settings = dialect.session_settings().iter().map(|setting| setting.to_string());
            let statements = settings.chain(writing.into_iter().chain(ending).flatten());
            let statements = statements.map(|statement| format!("\n{};\n", statement.trim_end_matches(';')));
            let sql = crate::warehouse::sink::script(&target, *dialect) + &statements.collect::<String>();
            let name = format!("{dialect:?}.sql").to_lowercase();
            let pinned = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/sql").join(name);
            let differs = std::fs::read_to_string(&pinned).ok().as_ref() != Some(&sql);
            if differs {
                std::fs::write(pinned.with_extension("new"), sql).unwrap();
            }
            differs
        };
        let changed: Vec<_> = dialects.into_iter().filter(differs).collect();
        assert_eq!(changed, [], "compare each tests/sql/*.new with the .sql beside it");
    }
}
