//! Tables of every common type in PostgreSQL and MariaDB, behind a connector that is killed, and later snapshots again.

use mysql::prelude::Queryable;

use super::*;

const UUID: &str = "a103ea49-ee47-144b-9209-d947db208979";

/// Each is a transaction, with the records that it causes. A key change is a delete, a tombstone and an insert.
const STATEMENTS: [(&str, usize); 9] = [
    ("UPDATE t SET tier = 'b' WHERE id = 1", 1),
    ("UPDATE t SET tier = 'c' WHERE id = 1", 1),
    ("BEGIN; UPDATE t SET tier = 'b' WHERE id = 1; UPDATE t SET tier = 'd' WHERE id = 1; COMMIT", 2),
    ("DELETE FROM t WHERE id = 2", 2),
    ("INSERT INTO t VALUES (2, 'a', $ROW)", 1),
    ("INSERT INTO t (id, tier) VALUES (4, 'a'), (5, 'a')", 2),
    ("UPDATE t SET id = 6 WHERE id = 4", 3),
    ("UPDATE t SET tier = 'b' WHERE id > 4", 2),
    ("DELETE FROM t WHERE id = 5", 2),
];

fn history() -> Value {
    json!([
        [1, "a", false],
        [1, "b", false],
        [1, "c", false],
        [1, "b", false],
        [1, "d", false],
        [1, "e", true],
        [2, "a", false],
        [2, "a", true],
        [3, "a", false],
        [3, "b", true],
        [4, "a", false],
        [5, "a", false],
        [5, "b", false],
        [6, "a", false],
        [6, "b", true],
    ])
}

fn postgres_columns() -> Vec<Column> {
    let stake = "-1234567890123456789012345678.0123456789";
    vec![
        Column("small", "smallint", "int", "-7", json!(-7)),
        Column("big", "bigint", "long", "9007199254740993", json!(9_007_199_254_740_993u64)),
        Column("active", "boolean", "boolean", "true", json!(true)),
        Column("ratio", "real", "float", "0.1", json!(0.1)),
        Column("score", "float8", "double", "'NaN'", json!("NaN")),
        Column("stake", "numeric(38,10)", "decimal(38,10)", stake, json!(stake)),
        Column("free", "numeric", "decimal(9,3)", "1.5", json!("1.500")),
        Column("cash", "money", "decimal(12,2)", "12.34", json!("12.34")),
        Column("code", "char(3)", "string", "'é'", json!("é  ")),
        Column("mood", "mood", "string", "'glad'", json!("glad")),
        Column("host", "inet", "string", "'192.0.2.1'", json!("192.0.2.1")),
        Column("ref", "uuid", "uuid", "'a103ea49-ee47-144b-9209-d947db208979'", json!(UUID)),
        Column("born", "date", "date", "'1961-03-05'", json!("1961-03-05")),
        Column("ever", "date", "date", "'-infinity'", json!("0001-01-01")),
        Column("opens", "time", "time", "'09:30:00.123456'", json!("09:30:00.123456")),
        Column("closes", "time", "time", "'24:00:00'", json!("23:59:59.999999")),
        Column("seen", "timestamp", "timestamp", "'2024-03-05 09:30:00.1'", json!("2024-03-05T09:30:00.100Z")),
        Column("sent", "timestamptz", "timestamp", "'2024-03-05 09:30+02'", json!("2024-03-05T07:30:00Z")),
        Column("lasts", "interval", "long", "'1 minute'", json!(60_000_000)),
        Column("flags", "bit(9)", "int", "B'100000011'", json!(259)),
        Column("doc", "jsonb", "json", r#"'{"b": [1.50], "a": null}'"#, json!({"a": null, "b": [1.5]})),
        Column("prices", "numeric(5,2)[]", "json", "'{1.25,NULL}'", json!([1.25, null])),
        Column("days", "date[]", "json", "'{2024-03-05}'", json!(["2024-03-05"])),
        Column("visits", "timestamp[]", "json", "'{2024-03-05 09:30}'", json!(["2024-03-05T09:30:00Z"])),
        // These are large enough to be TOASTed, so an update of another column leaves them out.
        Column("notes", "text", "string", "repeat('n', 9000)", json!("n".repeat(9000))),
        Column("photo", "bytea", "bytes", "repeat('abc', 3000)::bytea", json!("YWJj".repeat(3000))),
        Column("blob", "jsonb", "json", "to_jsonb(repeat('j', 9000))", json!("j".repeat(9000))),
        Column("tags", "text[]", "json", "array_fill('t'::text, '{900}')", json!(vec!["t"; 900])),
        Column("counts", "int[]", "json", "array_fill(7, '{900}')", json!(vec![7; 900])),
        Column(
            "refs",
            "uuid[]",
            "json",
            "array_fill('a103ea49ee47144b9209d947db208979'::uuid, '{200}')",
            json!(vec![UUID; 200]),
        ),
        Column("pairs", "hstore", "json", "hstore('k', repeat('v', 9000))", json!({"k": "v".repeat(9000)})),
    ]
}

fn mariadb_columns() -> Vec<Column> {
    vec![
        Column("active", "boolean", "boolean", "true", json!(true)),
        Column("big", "bigint unsigned", "decimal(20,0)", "18446744073709551615", json!("18446744073709551615")),
        Column("score", "double", "double", "0.1", json!(0.1)),
        Column("price", "decimal(12,2)", "decimal(12,2)", "-12.34", json!("-12.34")),
        Column("name", "varchar(9)", "string", "'é🙂'", json!("é🙂")),
        Column("photo", "blob", "bytes", "x'00ff'", json!("AP8=")),
        Column("doc", "json", "json", r#"'{"b": 1, "a": 2}'"#, json!({"a": 2, "b": 1})),
        Column("flag", "bit(1)", "boolean", "1", json!(true)),
        Column("flags", "bit(9)", "int", "b'100000011'", json!(259)),
        Column("since", "year", "int", "2024", json!(2024)),
        Column("mood", "enum('sad', 'glad')", "string", "'glad'", json!("glad")),
        Column("moods", "set('sad', 'glad')", "string", "'sad,glad'", json!("sad,glad")),
        Column("born", "date", "date", "'1961-03-05'", json!("1961-03-05")),
        Column("zero", "date", "date", "'0000-00-00'", Value::Null),
        Column("nought", "datetime", "timestamp", "'0000-00-00 00:00:00'", Value::Null),
        Column("closes", "time", "time", "'24:00:00'", json!("23:59:59.999999")),
        Column("lasts", "time(6)", "string", "'838:59:58.5'", json!("838:59:58.5")),
        Column("seen", "datetime(6)", "timestamp", "'2024-03-05 09:30:00.1'", json!("2024-03-05T09:30:00.100Z")),
        Column(
            "sent",
            "timestamp(6) NULL",
            "timestamp",
            "FROM_UNIXTIME(9.80941)",
            json!("1970-01-01T00:00:09.809410Z"),
        ),
    ]
}

/// A table `t` with three rows, and its connector.
struct Table {
    name: &'static str,
    columns: Vec<Column>,
    connector: Value,
    topic: String,
    execute: Box<dyn FnMut(&str)>,
    /// How many records the topic has once the connector has sent all that it should.
    records: usize,
}

impl Table {
    fn run(&mut self, statement: &str, records: usize) {
        (self.execute)(&statement.replace("$ROW", &literals(&self.columns)));
        self.records += records;
    }
}

fn postgres_table(project: &Project) -> Table {
    let (database, columns) = (Postgres::shared().create_database(), postgres_columns());
    let mut sql = Postgres::shared().connect(&database);
    let large = listed(&columns[columns.len() - 7..], |column| format!("ALTER {} SET STORAGE EXTERNAL", column.0));
    let script = format!(
        "CREATE EXTENSION hstore; CREATE TYPE mood AS ENUM ('sad', 'glad');
         CREATE TABLE t (id int PRIMARY KEY, tier text, {}); ALTER TABLE t {large}",
        definitions(&columns)
    );
    sql.batch_execute(&script).unwrap();
    let connector = Postgres::shared().connector(&database, &project.topic("postgres"));
    let execute = Box::new(move |statement: &str| sql.batch_execute(statement).unwrap());
    Table { name: "postgres", columns, connector, topic: project.topic("postgres.public.t"), execute, records: 0 }
}

fn mariadb_table(project: &Project) -> Table {
    let (database, columns) = (MariaDb::shared().create_database(), mariadb_columns());
    let mut sql = MariaDb::shared().connect(&database);
    sql.query_drop(format!("CREATE TABLE t (id int PRIMARY KEY, tier text, {})", definitions(&columns))).unwrap();
    let connector = MariaDb::shared().connector(&database, &project.topic("mariadb"), kafka());
    let connector =
        with(connector, json!({"bigint.unsigned.handling.mode": "precise", "include.schema.changes": false}));
    let execute = Box::new(move |all: &str| all.split("; ").for_each(|statement| sql.query_drop(statement).unwrap()));
    Table {
        name: "mariadb",
        columns,
        connector,
        topic: project.topic(&format!("mariadb.{database}.t")),
        execute,
        records: 0,
    }
}

#[test]
fn a_connector_that_resends_makes_no_false_version_and_loses_no_change() {
    let project = Project::on(kafka(), "");
    let mut connect = Connect::start(kafka(), "offset.flush.interval.ms=3600000");
    let mut tables = [postgres_table(&project), mariadb_table(&project)];
    let declare = |table: &Table| {
        let columns = format!("id: int, tier: string, {}", declarations(&table.columns));
        dimension(table.name, "id", &columns, &format!("topic: {}", table.topic))
    };
    project.configure(&format!("dimensions:{}", tables.iter().map(declare).collect::<String>()));
    let await_records = |tables: &[Table]| {
        for table in tables {
            kafka().read_at_least(&table.topic, table.records);
        }
    };
    let restart = |connect: &Connect, table: &Table, forgets: bool| {
        let path = format!("/connectors/{}", table.name);
        connect.request("PUT", &format!("{path}/stop"), None);
        let status = || connect.request("GET", &format!("{path}/status"), None).json();
        wait_until("the connector to stop", || status()["connector"]["state"] == "STOPPED");
        if forgets {
            connect.request("DELETE", &format!("{path}/offsets"), None);
        }
        connect.request("PUT", &format!("{path}/resume"), None);
    };

    for table in &mut tables {
        table.run("INSERT INTO t VALUES (1, 'a', $ROW), (2, 'a', $ROW), (3, 'a', $ROW)", 3);
        connect.add(table.name, &with(table.connector.clone(), json!({"skipped.operations": "none"})));
    }
    await_records(&tables);
    tables.iter_mut().for_each(|table| table.run("UPDATE t SET tier = 'b' WHERE id = 3", 1));
    await_records(&tables);
    // Stopping stores the offsets, for the last time before the kill.
    for table in &mut tables {
        restart(&connect, table, false);
        STATEMENTS.iter().for_each(|(statement, records)| table.run(statement, *records));
    }
    await_records(&tables);
    project.catch_up();

    connect.stop(Signal::Kill);
    connect.restart();
    for table in &mut tables {
        table.records += STATEMENTS.iter().map(|(_, records)| records).sum::<usize>();
        table.run("UPDATE t SET tier = 'e' WHERE id = 1", 1);
        connect.add(table.name, &with(table.connector.clone(), json!({"skipped.operations": "none"})));
    }
    await_records(&tables);
    for table in &mut tables {
        restart(&connect, table, true);
        table.records += 4;
    }
    await_records(&tables);
    project.catch_up();
    for Table { name, columns, .. } in &tables {
        let versions = versions(&project, name, "id");
        assert_eq!(complaints(&project, name), [""; 0]);
        assert_eq!(pick(&versions, &["id", "tier", "is_current"]), history(), "{name}");
        versions.iter().filter(|row| row["id"].as_i64() <= Some(3)).for_each(|row| assert_values(row, columns, name));
    }

    for table in &mut tables {
        table.run("TRUNCATE t", 1);
        table.run("INSERT INTO t VALUES (2, 'f', $ROW)", 1);
    }
    await_records(&tables);
    project.catch_up();
    for table in &tables {
        let mut current = versions(&project, table.name, "id");
        current.retain(|row| row["is_current"] == true);
        assert_eq!(pick(&current, &["id", "tier"]), json!([[2, "f"]]), "{}", table.name);
    }
}
