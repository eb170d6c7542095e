//! The sink's own two tables: which instance may write each table, and how far it has got.

use crate::dimension::Type;
use crate::warehouse::database::{Database, DatabaseError};
use crate::warehouse::{Dialect, SinkError, TableName};

const SINKS: &str = "dimstream_sinks";
const OFFSETS: &str = "dimstream_offsets";

/// One run of the program.
#[derive(Debug)]
pub struct Owner {
    id: i64,
    has_claimed: bool,
}

/// Where events come from.
#[derive(Clone, Debug)]
pub struct Feed {
    pub topic: String,
    /// That of the dimension's state.
    pub lineage: u64,
}

/// What the ledger says of a table.
#[derive(Debug)]
pub struct Standing {
    /// Whether the table's rows came from this lineage.
    pub is_ours: bool,
    /// Whether they came by another topic, so that this one may lack events.
    pub had_other_feed: bool,
    /// By partition. Empty if there are none to go by.
    pub offsets: Vec<i64>,
    /// Microseconds since a sink last ran.
    pub idle: i64,
}

pub struct Ledger {
    owner: i64,
    sinks: String,
    offsets: String,
    /// Constants.
    table: String,
    topic: String,
    lineage: i64,
    stored_partitions: usize,
}

impl Owner {
    pub fn new() -> Self {
        Self { id: fastrand::i64(1..), has_claimed: false }
    }
}

impl Ledger {
    /// Each of its tables, with the statement that creates it.
    pub fn tables(dialect: Dialect, beside: &TableName) -> [(TableName, String); 2] {
        let (text, number) = (dialect.column_type(Type::String, true), dialect.column_type(Type::Long, false));
        let table = |name, numbers: &[&str], texts: &[&str], key| {
            let texts = texts.iter().map(|name| format!("{name} {text} NOT NULL"));
            let lines = texts.chain(numbers.iter().map(|name| format!("{name} {number} NOT NULL")));
            let name = beside.beside(name);
            let statement = super::ddl::create_table(dialect, &name, lines.chain([format!("PRIMARY KEY ({key})")]));
            (name, statement)
        };
        [
            table(SINKS, &["lineage", "owner_id", "commits", "seen_at"], &["table_name", "topic"], "table_name"),
            table(OFFSETS, &["partition_id", "next_offset"], &["table_name"], "table_name, partition_id"),
        ]
    }

    /// Makes `owner` the table's only writer. It can do so once: if another has taken the table since, this fails.
    pub fn claim(
        database: &mut dyn Database,
        table: &TableName,
        feed: &Feed,
        owner: &mut Owner,
    ) -> Result<(Self, Standing), SinkError> {
        let dialect = database.dialect();
        let [sinks, offsets] = [SINKS, OFFSETS].map(|name| dialect.table(&table.beside(name)));
        let [table, topic] = [&table.name, &feed.topic].map(|text| dialect.text(text));
        let (id, lineage) = (owner.id, feed.lineage.cast_signed());
        let raced = || SinkError::Passing("another sink is starting on the same table".into());

        let holder = database.numbers(&format!("SELECT owner_id FROM {sinks} WHERE table_name = {table}"))?.pop();
        let claim = match holder.as_deref() {
            Some([holder]) if owner.has_claimed && *holder != id => return Err(fenced()),
            Some([holder]) => {
                end_session_of(database, *holder)?;
                format!(
                    "UPDATE {sinks} SET owner_id = {id}, commits = commits + 1 \
                     WHERE table_name = {table} AND owner_id = {holder}"
                )
            }
            _ => format!(
                "INSERT INTO {sinks} (table_name, topic, lineage, owner_id, commits, seen_at) \
                 VALUES ({table}, {topic}, -1, {id}, 0, 0)"
            ),
        };
        mark_session(database, id)?;
        match database.execute(&claim) {
            Ok(0) | Err(DatabaseError::Refused(_)) => return Err(raced()),
            claimed => owner.has_claimed = claimed.map(|_| true)?,
        }

        let same_topic = format!("CASE WHEN topic = {topic} THEN 1 ELSE 0 END");
        let stored = format!("SELECT lineage, {same_topic}, seen_at FROM {sinks} WHERE table_name = {table}");
        let Some(&[stored_lineage, same_topic, seen_at]) = database.numbers(&stored)?.pop().as_deref() else {
            return Err(raced());
        };
        let (is_ours, had_other_feed) = (stored_lineage == lineage, same_topic == 0);
        let mut next = Vec::new();
        if is_ours && !had_other_feed {
            let query = format!("SELECT next_offset FROM {offsets} WHERE table_name = {table} ORDER BY partition_id");
            next = database.numbers(&query)?.concat();
        }
        let ledger = Self { owner: id, sinks, offsets, table, topic, lineage, stored_partitions: next.len() };
        Ok((ledger, Standing { is_ours, had_other_feed, offsets: next, idle: crate::stream::now() - seen_at }))
    }

    /// Fails unless the table is still ours. In a transaction, it then stays ours until the commit.
    pub fn fence(&self, database: &mut dyn Database) -> Result<(), SinkError> {
        let Self { owner, sinks, table, .. } = self;
        let statement = format!(
            "UPDATE {sinks} SET commits = commits + 1, seen_at = {} WHERE table_name = {table} AND owner_id = {owner}",
            crate::stream::now()
        );
        if database.execute(&statement)? == 0 { Err(fenced()) } else { Ok(()) }
    }

    pub fn store(&mut self, database: &mut dyn Database, next: &[i64]) -> Result<(), DatabaseError> {
        if self.stored_partitions == next.len() {
            let Self { offsets, table, .. } = self;
            let cases: String = (0..).zip(next).map(|(index, next)| format!(" WHEN {index} THEN {next}")).collect();
            let statement =
                format!("UPDATE {offsets} SET next_offset = CASE partition_id{cases} END WHERE table_name = {table}");
            return database.execute(&statement).map(drop);
        }
        self.forget(database)?;
        let Self { sinks, offsets, table, topic, lineage, .. } = self;
        database
            .execute(&format!("UPDATE {sinks} SET topic = {topic}, lineage = {lineage} WHERE table_name = {table}"))?;
        for (index, next) in next.iter().enumerate() {
            let columns = "table_name, partition_id, next_offset";
            database.execute(&format!("INSERT INTO {offsets} ({columns}) VALUES ({table}, {index}, {next})"))?;
        }
        self.stored_partitions = next.len();
        Ok(())
    }

    pub fn forget(&mut self, database: &mut dyn Database) -> Result<(), DatabaseError> {
        self.stored_partitions = 0;
        database.execute(&format!("DELETE FROM {} WHERE table_name = {}", self.offsets, self.table)).map(drop)
    }
}

fn fenced() -> SinkError {
    SinkError::Lasting("this sink is fenced: another has taken the table over. Run one sink for each table".into())
}

fn session_name(owner: i64) -> String {
    format!("'dimstream sink {owner}'")
}

fn mark_session(database: &mut dyn Database, owner: i64) -> Result<(), DatabaseError> {
    let statement = match database.dialect() {
        Dialect::Postgres => format!("SET application_name = {}", session_name(owner)),
        Dialect::MySql => format!("DO GET_LOCK({}, 10)", session_name(owner)),
        _ => return Ok(()),
    };
    database.execute(&statement).map(drop)
}

/// An owner that froze in a transaction can no longer commit it, but would hold its locks for as long as it lives.
fn end_session_of(database: &mut dyn Database, owner: i64) -> Result<(), DatabaseError> {
    let name = session_name(owner);
    let statement = match database.dialect() {
        Dialect::Postgres => format!(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity \
             WHERE application_name = {name} AND usename = session_user AND pid <> pg_backend_pid()"
        ),
        Dialect::MySql => match database.numbers(&format!("SELECT IS_USED_LOCK({name})"))?.concat()[..] {
            [session] if session > 0 => format!("KILL {session}"),
            _ => return Ok(()),
        },
        _ => return Ok(()),
    };
    match database.execute(&statement) {
        // It has ended by itself, or is another user's.
        Ok(_) | Err(DatabaseError::Lasting(_)) => Ok(()),
        Err(error) => Err(error),
    }
}
