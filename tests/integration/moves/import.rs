//! `dimstream import`: another tool's table becomes the state.

use std::fs::File;

use super::*;

const CUSTOMER: &str = "dimensions:
  customer:
    key: [id]
    columns: {id: long, tier: string}";

#[test]
fn an_export_in_any_format_imports_unchanged() {
    let config = "dimensions:
  thing:
    key: [id, part]
    columns:
      {id: long, part: string, text: string, old: {previous_of: text}, now: {current_of: text}, flag: boolean, f: float,
       d: double, money: 'decimal(30,2)', day: date, clock: time, uid: uuid, blob: bytes, doc: json}
    on_delete: mark
    unknown_members: {-1: Unknown}
    versions: {open_end: 9999-12-31, current_flag: [Y, N], first_start: 1900-01-01}
    system_columns: {durable_key: true, previous_surrogate_key: true, updated_at: true, business_date: true, source: true}
    sources: [{time_column: at, delete_when: {gone: true}}]";
    let row = |id: i64, text: Value, day: u8| {
        json!({"id": id, "part": "", "text": text, "flag": true, "f": 0.1, "d": "NaN", "money": "-12.50", "day": "2024-02-29",
               "clock": "09:30:00.5", "uid": "b68a35a7-17ad-35b3-af2a-ae46edb4545b", "blob": "+/8=", "doc": {"a": [1]},
               "gone": text == "gone", "at": format!("2024-01-{day:02}T01:02:03.000004Z")})
    };
    let texts = [json!(""), json!(null), json!("=1+1"), json!("'=1"), json!("gone"), json!("a,\"b\"\nc")];
    let rows = (1..).zip(texts).flat_map(|(day, text)| [row(1, text.clone(), day), row(day.into(), text, 9)]);
    let rows: String = rows.map(|row| format!("{row}\n")).collect();
    let first = Project::new(config);
    first.run_with_stdin(&["apply", "-"], &rows).exits(0);
    for format in ["jsonl", "csv", "parquet"] {
        let (second, file) = (Project::new(config), format!("table.{format}"));
        let mut command = first.command(&["export", "--format", format]);
        assert!(command.stdout(File::create(second.path(&file)).unwrap()).output().unwrap().status.success());
        second.run(&["import", &file]).exits(0);
        assert_eq!(second.export(), first.export(), "{format}");
        assert_eq!(second.run_with_stdin(&["apply", "-"], &rows).exits(0).stdout, "");
        second.run(&["import", &file]).exits(1).says("exists already");
    }
}

#[test]
fn keys_and_conventions_are_detected_and_carried_on() {
    let project = Project::new(CUSTOMER);
    project.write(
        "old.csv",
        "CUSTOMER_KEY,id,tier,start_date,end_date,current_flag
120,1,b,2024-02-01,2199-12-31,Current
100,1,a,2024-01-01,2024-01-31,Expired
110,2,a,2024-01-01,2199-12-31,Current
150,3,a,2024-01-01,2024-01-14,Expired",
    );
    project.run(&["import", "old.csv", "--dry-run"]).exits(0).says("--inclusive-end 1d");
    let said = project.run(&["import", "old.csv", "--inclusive-end", "1d"]).exits(0);
    said.says("start at 160, with an increment of 10").says("2199-12-31").says(r#"["Current", "Expired"]"#);

    project.write("now.csv", "id,tier\n1,b\n2,a\n");
    project.run(&["apply", "--snapshot", "--as-of", "2024-01-20", "now.csv"]).exits(1).says("before the last file");
    assert_eq!(project.run(&["apply", "--snapshot", "--as-of", "2024-03-01", "now.csv"]).exits(0).stdout, "");
    project.write("now.csv", "id,tier\n1,b\n3,c\n");
    project.run(&["apply", "--snapshot", "--as-of", "2024-04-01", "now.csv"]).exits(0);
    assert_eq!(
        timelines(&project.export(), &["surrogate_key", "id", "tier", "valid_to"]),
        json!([
            [100, 1, "a", "2024-02-01T00:00:00Z"],
            [120, 1, "b", null],
            [110, 2, "a", "2024-04-01T00:00:00Z"],
            [150, 3, "a", "2024-01-15T00:00:00Z"],
            [160, 3, "c", null],
        ])
    );
}

#[test]
fn a_table_with_versioned_keys_and_no_times_carries_on_each_members_count() {
    let project = Project::new(&format!("{CUSTOMER}\n    preset: informatica_flag"));
    project.write("old.csv", "PM_PRIMARYKEY,id,tier,PM_CURRENT_FLAG\n7001,1,b,1\n7000,1,a,0\n9000,2,a,1\n");
    project.run(&["import", "old.csv"]).exits(2).says("--cutover");
    project.run(&["import", "old.csv", "--cutover", "2024-01-01"]).exits(0);
    let events = project.run_with_stdin(&["apply", "-"], "id,tier\n1,c\n2,a\n3,a\n").exits(0).json_lines();
    assert_eq!(pick(&events, &["PM_PRIMARYKEY", "PM_CURRENT_FLAG"]), json!([[7001, 0], [7002, 1], [10000, 1]]));
}

#[test]
fn hashes_stay_beside_new_keys_and_no_later_version_has_one() {
    let project = Project::new(CUSTOMER);
    project.write("old.csv", "id,tier,dbt_scd_id,dbt_valid_from,dbt_valid_to\n1,a,9f3c,2024-01-01 00:00:00,\n");
    project.run(&["import", "old.csv"]).exits(2).says("system_columns: {imported_key: dbt_scd_id}");
    project.configure(&format!("{CUSTOMER}\n    system_columns: {{imported_key: dbt_scd_id}}"));
    project.run(&["import", "old.csv"]).exits(0);
    project.run_with_stdin(&["apply", "-"], "id,tier\n1,b\n").exits(0);
    project.run(&["erase", "1"]).exits(0);
    assert_eq!(pick(&project.export(), &["surrogate_key", "dbt_scd_id"]), json!([[1, "9f3c"], [2, null]]));
}

#[test]
fn every_problem_is_reported_and_nothing_is_written() {
    let project = Project::new(CUSTOMER);
    project.write(
        "old.csv",
        "surrogate_key,id,tier,valid_from,valid_to,is_current
1,1,a,2024-01-01,2024-03-01,N
2,1,b,2024-02-01,,Y
3,2,a,2024-01-01,,Y
4,2,b,2024-02-01,,Y
5,3,a,2024-01-01,2024-01-01,N
6,4,a,2024-01-01,,N
6,5,a,2024-01-01,,Y
8,6,a,soon,,Y",
    );
    let problems = project.run(&["import", "old.csv"]).exits(1).says("nothing was imported").json_lines();
    assert_eq!(
        pick(&problems, &["problem", "rows"]),
        json!([
            ["bad_value", [8]],
            ["overlap", [1, 2]],
            ["double_current", [3, 4]],
            ["empty_version", [5]],
            ["wrong_flag", [6]],
            ["repeated_key", [6, 7]],
        ])
    );
    assert_eq!(problems[1]["key"], json!({"id": 1}));
    assert!(!project.path("state").exists());
    project.run(&["import", "old.csv", "--column", "tier=grade"]).exits(2).says("no column `grade`");
}

#[test]
fn a_topics_changes_from_before_the_cutover_are_no_history() {
    let project = Project::with_input(&config_with_columns("{id: long, tier: string}", "", &[]), 2);
    let change = |id: i64, tier: &str, day: &str| {
        Record::new(id, json!({"id": id, "tier": tier})).at(&format!("2024-{day}T00:00:00Z"))
    };
    let changes = [change(1, "x", "01-05"), change(9, "x", "01-06"), change(1, "a", "01-20"), change(1, "b", "02-02")];
    project.send(changes);
    project.write("old.csv", "sk,id,tier,valid_from,valid_to\n41,1,a,2024-01-01,\n42,2,a,2024-01-01,\n");
    project.run(&["import", "old.csv", "--cutover", "2024-02-01"]).exits(0);
    assert_eq!(fold(&project.events()), project.export());
    project.catch_up();
    let table = fold(&project.events());
    assert_eq!(
        timelines(&table, &["id", "tier", "is_current"]),
        json!([[1, "a", false], [1, "b", true], [2, "a", true]])
    );
    assert_eq!(pick(&table[..2], &["surrogate_key", "id"]), json!([[41, 1], [42, 2]]));
}

#[test]
fn a_live_postgres_source_takes_over_through_debezium() {
    let postgres = Postgres::shared();
    let database = postgres.create_database();
    let mut sql = postgres.connect(&database);
    // Since the old tool's last run member 2 has changed, 3 has gone, 4 no longer fits its column, and 41 has come.
    sql.batch_execute(
        "CREATE TABLE customers (id bigint PRIMARY KEY, tier text);
         INSERT INTO customers SELECT n, 'a' FROM generate_series(1, 40) n;
         CREATE TABLE old (customer_key int, id bigint, tier text, valid_from timestamp, valid_to timestamp, is_current char);
         INSERT INTO old SELECT 1000 + 5 * id, id, tier, '2024-02-01', '9999-12-31', 'Y' FROM customers;
         INSERT INTO old VALUES (1000, 1, 'z', '2024-01-01', '2024-02-01', 'N');
         CREATE TABLE facts AS SELECT customer_key, id, tier FROM old;
         UPDATE customers SET tier = 'b' WHERE id = 2;
         DELETE FROM customers WHERE id = 3;
         UPDATE customers SET tier = NULL WHERE id = 4;
         INSERT INTO customers VALUES (41, 'a');",
    )
    .unwrap();
    let config = CUSTOMER.replace("tier: string", "tier: {type: string, not_null: true}");
    let topics = "sources: [{topic: $ID.public.customers, envelope: debezium}]\n    output: {topic: $ID.out}";
    let project = Project::on(kafka(), &format!("{SHORT_SESSION}{config}\n    {topics}"));
    let output = project.topic("out");
    project.run(&["import", "--url", &postgres.url(&database), "--table", "public.old"]).exits(0).says("41 versions");

    let mut service = project.start(&["run"]);
    let mut connector = postgres.connector(&database, &project.id);
    connector["table.include.list"] = json!("public.customers");
    Connect::shared().add(&project.id, &connector);
    kafka().read_at_least(&output, 41 + 4);
    sql.batch_execute("UPDATE customers SET tier = 'c' WHERE id = 1").unwrap();
    kafka().read_at_least(&output, 41 + 6);
    Connect::shared().remove(&project.id);
    service.stop(Signal::Term).exits(0);
    project.catch_up();

    let events = kafka().read(&output);
    let table = fold(&events);
    assert_eq!((events.len(), &table), (41 + 6, &project.export()));
    let facts = postgres.rows(&database, "SELECT * FROM facts ORDER BY customer_key");
    assert_eq!(pick(&table[..41], &["surrogate_key", "id", "tier"]), pick(&facts, &["customer_key", "id", "tier"]));
    assert!(table[41..].iter().all(|row| row["surrogate_key"].as_i64().unwrap() % 5 == 0));
    let touched: Vec<_> = table.into_iter().filter(|row| !(5..=40).contains(&row["id"].as_i64().unwrap())).collect();
    assert_eq!(
        timelines(&touched, &["id", "tier", "is_current"]),
        json!([
            [1, "z", false],
            [1, "a", false],
            [1, "c", true],
            [2, "a", false],
            [2, "b", true],
            [3, "a", false],
            [4, "a", true],
            [41, "a", true],
        ])
    );
}
