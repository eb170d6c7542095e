//! What every database must do. `apply` drives the same writer as `sink`, and needs no broker.

use std::process::Command;

use serde_json::json;

use super::{ALL_TYPES, DRIVERS, Driver, Warehouse, apply, rows_of_all_types, verify_clean};
use crate::support::{Process, Project, pick};

fn config(warehouse: &Warehouse, columns: &str, sink: &str, rest: &str) -> String {
    let url = warehouse.url();
    format!("dimensions:\n  customer: {{key: [id], columns: {columns}, sink: {{url: '{url}', {sink}}}, {rest}}}")
}

fn customers(warehouse: &Warehouse, sink: &str) -> Project {
    Project::new(&config(warehouse, "{id: long, tier: string}", sink, ""))
}

#[test]
fn values_of_every_type_arrive_unchanged() {
    for warehouse in DRIVERS.iter().copied().map(Warehouse::new) {
        let project = Project::new(&config(&warehouse, ALL_TYPES, "", "versions: {open_end: '9999-12-31'}"));
        let mut rows = rows_of_all_types();
        apply(&project, "2024-01-01", &rows, 0);
        rows.iter_mut().for_each(|row| row["small"] = json!(1));
        apply(&project, "2024-01-02", &rows, 0);
        verify_clean(&project, 10);
        let found = warehouse.lines("SELECT text, money, whole, day, clock FROM dim_customer_current WHERE id = 1");
        let text = rows[0]["text"].as_str().unwrap();
        assert_eq!(found, [format!("{text} -12345.000012000 10000 2024-02-29 23:59:59.999999")]);
    }
}

#[test]
fn names_stay_names() {
    for warehouse in DRIVERS.iter().copied().map(Warehouse::new) {
        warehouse.execute("CREATE TABLE victim (a int)");
        let name = "a\"`]'\\?; DROP TABLE victim; --";
        let sink = format!("table: {0}, columns: {{id: {0}, tier: select}}", json!(name));
        let rest = format!("versions: {{current_flag: [{}, N]}}", json!(name));
        let project = Project::new(&config(&warehouse, "{id: string, tier: string}", &sink, &rest));
        apply(&project, "2024-01-01", &[json!({"id": name, "tier": "a"})], 0);
        apply(&project, "2024-01-02", &[json!({"id": name, "tier": "b"})], 0);
        verify_clean(&project, 2);
        assert_eq!(warehouse.lines("SELECT table_name FROM dimstream_sinks"), [name]);
        assert_eq!(warehouse.lines("SELECT count(*) FROM victim"), ["0"]);
    }
}

#[test]
fn an_existing_table_keeps_its_names_and_gains_new_columns() {
    for warehouse in DRIVERS.iter().copied().map(Warehouse::new) {
        warehouse.execute(
            "CREATE TABLE legacy (sk int PRIMARY KEY, note varchar(9) DEFAULT 'kept', cust_no int, TIER varchar(9), \
             eff_from date, eff_to date, cur char(1)); CREATE TABLE log (step varchar(9), seen int)",
        );
        let sink = "table: legacy, hint: NO_ICP(t), \
            columns: {surrogate_key: SK, id: cust_no, valid_from: eff_from, valid_to: eff_to, is_current: cur, version: false}, \
            before: \"INSERT INTO log SELECT 'before', count(*) FROM legacy\", \
            after: [\"INSERT INTO log SELECT 'after', count(*) FROM legacy\"]";
        let project = customers(&warehouse, sink);
        let rows = [json!({"id": 1, "tier": "gold"})];
        apply(&project, "2024-01-01", &rows, 1).says("`eff_from` of table legacy is a date, which would round");

        let rest = "versions: {type: date, current_flag: ['Y', 'N']}";
        project.configure(&config(&warehouse, "{id: long, tier: string}", sink, rest));
        apply(&project, "2024-01-01", &rows, 0);
        let rest = format!("{rest}, system_columns: {{durable_key: true}}");
        project.configure(&config(&warehouse, "{id: long, tier: string, city: string}", sink, &rest));
        apply(&project, "2024-01-02", &[json!({"id": 1, "tier": "tin", "city": "Oslo"})], 0);
        verify_clean(&project, 2);
        assert_eq!(
            warehouse.lines("SELECT * FROM legacy ORDER BY sk"),
            ["1 kept 1 gold 2024-01-01 2024-01-02 N - 1", "2 kept 1 tin 2024-01-02 - Y Oslo 1"]
        );
        assert_eq!(warehouse.lines("SELECT sk, city FROM legacy_current"), ["2 Oslo"]);
        assert_eq!(warehouse.lines("SELECT * FROM log"), ["before 0", "after 1", "before 1", "after 2"]);
    }
}

#[test]
fn a_refused_row_follows_on_error_and_leaves_no_second_current_row() {
    for warehouse in DRIVERS.iter().copied().map(Warehouse::new) {
        let columns = "{id: long, tier: string, phone: {type: string, change: overwrite}}";
        let project = Project::new(&config(&warehouse, columns, "on_error: fail", ""));
        apply(&project, "2024-01-01", &(1..=9).map(|id| json!({"id": id, "tier": "a"})).collect::<Vec<_>>(), 0);
        warehouse.execute("ALTER TABLE dim_customer ADD CONSTRAINT short CHECK (length(phone) < 5)");
        let phones: Vec<_> =
            (1..=9).map(|id| json!({"id": id, "phone": if id == 4 { "secret" } else { "1" }})).collect();
        let failed = apply(&project, "2024-01-02", &phones, 1).says("surrogate key 4 is refused");
        assert!(!failed.log.contains("secret"));
        verify_clean(&project, 9);

        project.configure(&config(&warehouse, columns, "", ""));
        apply(&project, "2024-01-02", &phones, 3);
        apply(&project, "2024-01-03", &[json!({"id": 4, "tier": "b", "phone": "2"})], 3);
        assert_eq!(warehouse.lines("SELECT tier, phone FROM dim_customer_current WHERE id = 4"), ["b 2"]);
        assert_eq!(warehouse.lines("SELECT count(phone), count(valid_to) FROM dim_customer"), ["9 1"]);
    }
}

#[test]
fn verify_names_each_row_that_differs_and_resync_repairs_them() {
    for warehouse in DRIVERS.iter().copied().map(Warehouse::new) {
        let project = customers(&warehouse, "create: false");
        let rows: Vec<_> = (1..=5).map(|id| json!({"id": id * 10, "tier": "a"})).collect();
        apply(&project, "2024-01-01", &rows, 1).says("--print-ddl");
        let ddl = project.run(&["sink", "--print-ddl"]).exits(0).stdout;
        warehouse.execute(&ddl.replacen("PRIMARY KEY (", "CHECK (0 < ", 1));
        apply(&project, "2024-01-01", &rows, 0);
        warehouse.execute(
            "DELETE FROM dim_customer WHERE id IN (10, 50); UPDATE dim_customer SET tier = 'A' WHERE id = 20; \
             INSERT INTO dim_customer SELECT * FROM dim_customer WHERE id = 30; \
             INSERT INTO dim_customer (surrogate_key, id) VALUES (99, 990)",
        );
        let outcome = project.run(&["verify"]).exits(1).says("2 missing, 1 extra, 1 repeated, 1 with other values");
        let lines = outcome.json_lines();
        let expected = [("missing", 1), ("differs", 2), ("repeated", 3), ("missing", 5), ("extra", 99)];
        let expected = expected.map(|(problem, key)| json!([problem, key, {"id": key * 10}]));
        assert_eq!(pick(&lines, &["problem", "surrogate_key", "key"]), json!(expected));
        assert_eq!(lines[1]["columns"], json!({"tier": {"expected": "a", "found": "A"}}));
        project.run(&["sink", "--resync"]).exits(0);
        verify_clean(&project, 5);
    }
}

#[test]
fn a_crash_between_the_two_commits_is_safe_to_rerun() {
    let warehouse = Warehouse::new(Driver::Postgres);
    let project = customers(&warehouse, "");
    // The database keeps the file and the state does not.
    let apply_and_crash = |date, rows: &[_]| {
        let shell =
            |script| Process::run(Command::new("sh").args(["-c", script]).current_dir(project.path(""))).exits(0);
        shell("mkdir -p state && cp -a state before");
        apply(&project, date, rows, 0);
        shell("rm -r state && mv before state");
    };
    let first = [json!({"id": 1, "tier": "a"})];
    apply_and_crash("2024-01-01", &first);
    apply(&project, "2024-01-01", &first, 0);
    let second = [json!({"id": 1, "tier": "b"}), json!({"id": 2, "tier": "b"})];
    apply_and_crash("2024-01-02", &second);
    apply(&project, "2024-01-02", &second, 0);
    verify_clean(&project, 3);
    apply_and_crash("2024-01-03", &[json!({"id": 1, "tier": "c"}), json!({"id": 3, "tier": "c"})]);
    apply(&project, "2024-01-03", &[json!({"id": 4, "tier": "d"})], 0);
    verify_clean(&project, 4);
}

#[test]
fn a_connection_lost_in_a_transaction_is_retried() {
    for warehouse in DRIVERS.iter().copied().filter(|driver| *driver != Driver::MariaDb).map(Warehouse::new) {
        warehouse.execute("CREATE SEQUENCE attempts");
        let sink = "after: \"SELECT pg_terminate_backend(pg_backend_pid()) WHERE nextval('attempts') = 1\"";
        let project = customers(&warehouse, sink);
        apply(&project, "2024-01-01", &[json!({"id": 1, "tier": "a"})], 0).says("trying again");
        verify_clean(&project, 1);
    }
}

#[test]
fn another_history_is_not_overwritten() {
    let warehouse = Warehouse::new(Driver::Postgres);
    apply(&customers(&warehouse, ""), "2024-01-01", &[json!({"id": 1, "tier": "a"})], 0);
    apply(&customers(&warehouse, ""), "2024-01-01", &[json!({"id": 2, "tier": "b"})], 1).says("dimstream import");
    assert_eq!(warehouse.lines("SELECT id FROM dim_customer"), ["1"]);
}
