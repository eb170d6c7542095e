//! `export` and `history`, on a deployment that is running.

use std::fs::File;

use parquet::basic::{LogicalType, TimeUnit};
use parquet::file::reader::{FileReader, SerializedFileReader};
use serde_json::{Value, json};

use crate::support::*;

fn load(columns: &str, settings: &str, records: impl IntoIterator<Item = Value>) -> Project {
    let config = config_with_columns(&format!("{{id: long, {columns}}}"), "time_column: at", &[settings]);
    let project = Project::with_input(&config, 2);
    project.send(records.into_iter().map(Record::unkeyed));
    project
}

#[test]
fn the_export_of_a_running_service_is_the_table_that_its_events_make() {
    let change = |id: i64, tier: &str, at: &str| json!({"id": id, "tier": tier, "at": at});
    let project = load(
        "tier: string",
        "unknown_members: {-1: Unknown}\n    versions: {first_start: 1900-01-01}",
        [change(1, "silver", "2024-01-01"), change(1, "\u{1b}[2Jgold", "2024-03-01"), change(-2, "", "2024-02-01")],
    );
    project.catch_up();
    let mut service = project.start(&["run"]);
    service.wait_until_ready();

    project.run(&["export"]).exits(0).says("exported 4 rows");
    assert_eq!(project.export(), fold(&project.events()));

    let tiers_at = |time| pick(&by_member(project.run(&["export", "--as-of", time]).exits(0).json_lines()), &["tier"]);
    assert_eq!(tiers_at("1950-01-01"), json!([["Unknown"], [""], ["silver"]]));
    assert_eq!(tiers_at("2024-03-01"), json!([["Unknown"], [""], ["\u{1b}[2Jgold"]]));

    let history = project.run(&["history", "1"]).exits(0).stdout;
    assert!(history.contains("silver") && history.contains(r"\u{1b}[2Jgold") && !history.contains('\u{1b}'));
    assert!(project.run(&["history", "-2"]).exits(0).stdout.contains(r#""""#));
    project.run(&["history", "3"]).exits(1).says("no member with that key");
    project.run(&["history", "one"]).exits(2).says("key column `id`");
    project.run(&["history", "1", "2"]).exits(2).says("one value for each key column: id");
}

#[test]
fn csv_keeps_null_and_empty_apart_and_guards_formulas() {
    let row = json!({"id": -1, "a": "=1+1", "b": " @x,\"y\"", "c": "-5", "d": "", "e": null, "at": "2024-01-01"});
    let hidden = "system_columns: {surrogate_key: false, version: false, valid_to: false, is_current: false}";
    let project = load("a: string, b: string, c: string, d: string, e: string", hidden, [row]);
    project.catch_up();
    let table = |cells: &str| format!("id,a,b,c,d,e,valid_from\n-1,{cells},-5,\"\",,2024-01-01T00:00:00Z\n");
    let guarded = project.run(&["export", "--format", "csv"]).exits(0).says("before 2 cells");
    assert_eq!(guarded.stdout, table(r#"'=1+1,"' @x,""y""""#));
    assert_eq!(project.run(&["export", "--format", "csv", "--exact"]).exits(0).stdout, table(r#"=1+1," @x,""y""""#));
}

#[test]
fn parquet_has_a_logical_type_for_each_column() {
    let columns = "name: string, ratio: float, small: 'decimal(5,2)', wide: 'decimal(38,2)', day: date, clock: time, \
                   token: uuid, extra: json";
    let full = json!({
        "id": 1, "name": "Zoë", "ratio": 0.5, "small": "-1.50", "wide": "-123456789012345678901234567890.25",
        "day": "2024-02-29", "clock": "09:30:00", "token": "00000000-0000-0000-0000-000000000001", "extra": {"a": 1},
        "at": "2024-01-01",
    });
    let project = load(columns, "partitions: 1", [full, json!({"id": 2, "at": "2024-01-01"})]);
    project.catch_up();
    let file = File::create(project.path("table.parquet")).unwrap();
    assert!(project.command(&["export", "--format", "parquet"]).stdout(file).output().unwrap().status.success());

    let reader = SerializedFileReader::new(File::open(project.path("table.parquet")).unwrap()).unwrap();
    let rows: Vec<_> = reader.get_row_iter(None).unwrap().map(Result::unwrap).collect();
    let columns = reader.metadata().file_metadata().schema_descr().columns();
    for (name, logical, shown) in [
        ("name", Some(LogicalType::String), "\"Zoë\""),
        ("ratio", None, "0.5"),
        ("small", Some(LogicalType::decimal(2, 5)), "-1.50"),
        ("wide", Some(LogicalType::decimal(2, 38)), "-123456789012345678901234567890.25"),
        ("day", Some(LogicalType::Date), "2024-02-29"),
        ("clock", Some(LogicalType::time(false, TimeUnit::MICROS)), "09:30:00"),
        ("token", Some(LogicalType::Uuid), "0, 0, 1]"),
        ("extra", Some(LogicalType::Json), r#"{"a":1}"#),
        ("valid_to", Some(LogicalType::timestamp(true, TimeUnit::MICROS)), "null"),
    ] {
        let index = columns.iter().position(|column| column.name() == name).unwrap();
        let [full, empty] = [0, 1].map(|row| rows[row].get_column_iter().nth(index).unwrap().1.to_string());
        assert_eq!(columns[index].logical_type_ref(), logical.as_ref());
        assert!(full.contains(shown) && empty == "null", "{name}: {full}, {empty}");
    }
}
