//! Each way in which the connector can spell decimals and times gives the same dimension.

use super::*;

fn columns() -> Vec<Column> {
    vec![
        Column("price", "numeric(12,2)", "decimal(12,2)", "-12.34", json!("-12.34")),
        Column("free", "numeric", "decimal(20,6)", "1234.5678", json!("1234.567800")),
        Column("born", "date", "date", "'1961-03-05'", json!("1961-03-05")),
        Column("never", "date", "date", "'infinity'", json!("9999-12-31")),
        Column("opens", "time(3)", "time", "'09:30:00.125'", json!("09:30:00.125")),
        Column("calls", "timetz", "time", "'09:30:00+02'", json!("07:30:00")),
        Column("closes", "timetz", "time", "'24:00:00+00'", json!("23:59:59.999999")),
        Column("seen", "timestamp", "timestamp", "'2024-03-05 09:30:00.125'", json!("2024-03-05T09:30:00.125Z")),
        Column("sent", "timestamptz", "timestamp", "'2024-03-05 09:30+02'", json!("2024-03-05T07:30:00Z")),
        Column("ends", "timestamp", "timestamp", "'infinity'", json!("9999-12-31T23:59:59.999999Z")),
        Column("began", "timestamp", "timestamp", "'-infinity'", json!("0001-01-01T00:00:00Z")),
        Column("photo", "bytea", "bytes", r"'\x00ff'", json!("AP8=")),
    ]
}

#[test]
fn every_decimal_and_time_mode_gives_the_same_values() {
    let modes = [
        ("adaptive_time_microseconds", "precise", true, ""),
        ("connect", "double", true, ""),
        ("microseconds", "string", true, ""),
        ("nanoseconds", "precise", true, ""),
        ("isostring", "string", true, ""),
        ("structured", "double", true, ""),
        ("microseconds", "precise", false, "time_format: epoch_micros"),
        ("isostring", "double", false, ""),
        ("structured", "string", false, ""),
    ];
    let (postgres, columns) = (Postgres::start(&["max_replication_slots=20", "max_wal_senders=20"]), columns());
    let (table, row) = (definitions(&columns), literals(&columns));
    let script = format!("CREATE TABLE t (id int PRIMARY KEY, {table}); INSERT INTO t VALUES (1, {row})");
    postgres.connect("postgres").batch_execute(&script).unwrap();
    postgres.connect("postgres").batch_execute("CREATE PUBLICATION dbz_publication FOR ALL TABLES").unwrap();

    let (project, mut config) = (Project::on(kafka(), ""), "dimensions:".to_owned());
    let names = || (0..modes.len()).map(|index| format!("mode{index}"));
    for (name, (times, decimals, wrapped, spelling)) in names().zip(modes) {
        let settings = json!({"time.precision.mode": times, "decimal.handling.mode": decimals});
        let connector = with(postgres.connector("postgres", &project.topic(&name)), settings);
        let connector =
            with(connector, json!({"snapshot.mode": "initial_only", "topic.creation.default.partitions": 1}));
        Connect::shared().add(&project.topic(&name), &if wrapped { connector } else { with(connector, bare()) });
        let source = format!("topic: $ID.{name}.public.t, {spelling}");
        config += &dimension(&name, "id", &format!("id: int, {}", declarations(&columns)), &source);
    }
    for name in names() {
        kafka().read_at_least(&project.topic(&format!("{name}.public.t")), 1);
        Connect::shared().remove(&project.topic(&name));
    }
    project.configure(&config);
    project.catch_up();
    for (name, mode) in names().zip(modes) {
        assert_eq!(complaints(&project, &name), [""; 0], "{mode:?}");
        assert_values(&versions(&project, &name, "id")[0], &columns, &format!("{mode:?}"));
    }
}
