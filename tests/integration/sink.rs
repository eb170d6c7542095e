//! `sink` and `verify`, against real databases.

mod applying;
mod following;
mod surviving;
mod tls;

use mysql::prelude::Queryable;
use serde_json::Value;

use crate::support::{MariaDb, Outcome, Postgres, Project};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Driver {
    Postgres,
    MariaDb,
    /// PostgreSQL, through its ODBC driver.
    #[cfg(feature = "odbc")]
    Odbc,
}

const DRIVERS: &[Driver] = &[
    Driver::Postgres,
    Driver::MariaDb,
    #[cfg(feature = "odbc")]
    Driver::Odbc,
];

/// An empty database on a shared server.
struct Warehouse {
    driver: Driver,
    database: String,
}

impl Warehouse {
    fn new(driver: Driver) -> Self {
        let database = match driver {
            Driver::MariaDb => MariaDb::shared().create_database(),
            _ => Postgres::shared().create_database(),
        };
        Self { driver, database }
    }

    fn url(&self) -> String {
        match self.driver {
            Driver::Postgres => Postgres::shared().url(&self.database),
            Driver::MariaDb => MariaDb::shared().url(&self.database),
            #[cfg(feature = "odbc")]
            Driver::Odbc => format!(
                "odbc:Driver={{PostgreSQL Unicode}};Server=127.0.0.1;Port={};Database={};Uid=postgres",
                Postgres::shared().port,
                self.database
            ),
        }
    }

    #[track_caller]
    fn execute(&self, statements: &str) {
        match self.driver {
            Driver::MariaDb => MariaDb::shared().connect(&self.database).query_drop(statements).unwrap(),
            _ => Postgres::shared().connect(&self.database).batch_execute(statements).unwrap(),
        }
    }

    /// Each row as its values with spaces between, and `-` for null.
    #[track_caller]
    fn lines(&self, query: &str) -> Vec<String> {
        let line = |values: Vec<Option<String>>| {
            values.iter().map(|value| value.as_deref().unwrap_or("-")).collect::<Vec<_>>().join(" ")
        };
        if self.driver == Driver::MariaDb {
            let rows: Vec<mysql::Row> = MariaDb::shared().connect(&self.database).query(query).unwrap();
            return rows
                .into_iter()
                .map(|row| line(row.unwrap().into_iter().map(mysql::from_value).collect()))
                .collect();
        }
        let messages = Postgres::shared().connect(&self.database).simple_query(query).unwrap();
        let values = |message: &_| match message {
            postgres::SimpleQueryMessage::Row(row) => {
                Some((0..row.len()).map(|at| row.get(at).map(Into::into)).collect())
            }
            _ => None,
        };
        messages.iter().filter_map(values).map(line).collect()
    }
}

/// Applies rows as a file of this date, and expects this exit code.
#[track_caller]
fn apply(project: &Project, date: &str, rows: &[Value], code: i32) -> Outcome {
    project.write("rows.jsonl", rows.iter().map(|row| format!("{row}\n")).collect::<String>());
    project.run(&["apply", "--as-of", date, "rows.jsonl"]).exits(code)
}

#[track_caller]
fn verify_clean(project: &Project, rows: usize) {
    let outcome = project.run(&["verify"]);
    assert_eq!(outcome.stdout, "");
    outcome.exits(0).says(&format!(": {rows} rows"));
}

/// A column of every type.
const ALL_TYPES: &str = "{id: long, text: string, flag: boolean, small: int, single: float, wide: double, \
    money: 'decimal(38,9)', whole: 'decimal(5,0)', day: date, clock: time, moment: timestamp, token: uuid, \
    blob: bytes, document: json}";

/// Ordinary values, extreme ones, and nulls.
fn rows_of_all_types() -> Vec<Value> {
    let text = "it's \"q\" \\N \\' `b` ]; DROP TABLE x; -- ? {x} \t\r\n é🙂 ";
    serde_json::json!([
        {"id": 1, "text": text, "flag": true, "small": -7, "single": 0.1, "wide": 0.1, "money": "-12345.000012",
         "whole": 10000, "day": "2024-02-29", "clock": "23:59:59.999999", "moment": "2024-03-05T09:30:00.250001Z",
         "token": "b68a35a7-17ad-35b3-af2a-ae46edb4545b", "blob": "AAEC/1wn", "document": {"b": [1, 2.5], "a": "\\'"}},
        {"id": i64::MAX, "text": "", "flag": false, "small": i32::MAX, "single": 16777216.0, "wide": 1.7976931348623157e308,
         "money": "99999999999999999999999999999.999999999", "whole": 0, "day": "9999-12-31", "clock": "00:00:00",
         "moment": "1969-12-31T23:59:59.999999Z", "blob": "", "document": "\"123\""},
        {"id": -3, "text": "__debezium_unavailable_value", "money": "0.000000001", "day": "1000-01-01", "document": 7},
        {"id": 4, "text": "long ".repeat(30_000), "blob": "AAAA".repeat(5000)},
        {"id": 5},
    ])
    .as_array()
    .unwrap()
    .clone()
}
