//! `sink` reading a topic.

use serde_json::{Value, json};

use super::{ALL_TYPES, DRIVERS, Driver, Warehouse, rows_of_all_types, verify_clean};
use crate::support::{Postgres, Project, Record, Registry, Service, Signal, kafka, wait_until};

const CATCH_UP: &[&str] = &["sink", "--until-caught-up"];

/// In time order, by the field `at`. `output` and `sink` continue those sections.
fn config(warehouse: &Warehouse, columns: &str, output: &str, sink: &str) -> String {
    format!(
        "dimensions:
  customer:
    key: [id]
    columns: {columns}
    sources: [{{topic: $ID.in, time_column: at}}]
    output: {{topic: $ID.out, {output}}}
    sink: {{url: '{}', {sink}}}\n",
        warehouse.url()
    )
}

fn customers(warehouse: &Warehouse, output: &str, sink: &str) -> Project {
    Project::with_input(&config(warehouse, "{id: long, tier: string}", output, sink), 2)
}

/// Puts rows of one day of January through the service.
fn change(project: &Project, day: u8, rows: impl IntoIterator<Item = Value>) {
    let record = |mut row: Value| {
        row["at"] = json!(format!("2024-01-{day:02}"));
        Record::new(&row["id"], &row)
    };
    project.send(rows.into_iter().map(record));
    project.catch_up();
}

fn tiers(ids: std::ops::Range<i32>, tier: &str) -> impl Iterator<Item = Value> {
    ids.map(move |id| json!({"id": id, "tier": tier}))
}

#[test]
fn every_output_format_is_read_back() {
    let registry = format!("schema_registry: {{url: '{}'}}", Registry::shared().url);
    for output in ["format: json", "connect_schema: true", "format: avro"] {
        let warehouse = Warehouse::new(Driver::Postgres);
        let project = Project::with_input(&(config(&warehouse, ALL_TYPES, output, "") + &registry), 2);
        // The late change makes the version of day 3 the same as the one before, which a tombstone removes.
        let changes = [(1, 1), (3, 2), (5, 3), (4, 3), (3, 1)];
        let records = changes
            .map(|(day, small)| Record::new(6, json!({"id": 6, "small": small, "at": format!("2024-01-0{day}")})));
        project.send(records);
        let infinite = json!({"id": 7, "single": "Infinity", "wide": "-Infinity"});
        change(&project, 1, rows_of_all_types().into_iter().chain([infinite]));
        assert!(project.events().iter().any(|event| event.value.is_none()));
        let log = project.run(CATCH_UP).exits(0).log;
        assert!(!log.contains("comparing"), "the rows must come from the topic: {log}");
        verify_clean(&project, 8);
    }
}

#[test]
fn each_database_resumes_from_its_offsets_and_deletes_at_a_tombstone() {
    let warehouses: Vec<_> = DRIVERS.iter().copied().map(Warehouse::new).collect();
    let project = customers(&warehouses[0], "", "");
    let sink_everywhere = |rows| {
        for warehouse in &warehouses {
            project.configure(&config(warehouse, "{id: long, tier: string}", "", "batch_rows: 100"));
            assert!(!project.run(CATCH_UP).exits(0).log.contains("comparing"));
            verify_clean(&project, rows);
        }
    };
    project.send(
        tiers(0..1500, "a").map(|row| Record::new(&row["id"], row.to_string().replace('}', r#","at":"2024-01-01"}"#))),
    );
    change(&project, 2, tiers(0..1200, "b"));
    sink_everywhere(2700);
    change(&project, 2, tiers(0..1100, "a"));
    sink_everywhere(1600);
}

#[test]
fn routed_events_reach_the_table_even_if_the_sink_is_added_later() {
    let warehouse = Warehouse::new(Driver::Postgres);
    let routes = "routes: {expire: $ID.expired, overwrite: $ID.overwritten, unchanged: $ID.same}";
    let with_sink = config(&warehouse, "{id: long, tier: string}", routes, "");
    let project = Project::with_input(with_sink.split("    sink:").next().unwrap(), 2);
    change(&project, 1, tiers(0..20, "a"));
    project.configure(&with_sink);
    change(&project, 3, tiers(0..10, "c"));
    project.run(CATCH_UP).exits(0);
    verify_clean(&project, 30);
    change(&project, 2, tiers(5..15, "b"));
    assert!(!project.run(CATCH_UP).exits(0).log.contains("comparing"));
    verify_clean(&project, 40);
    assert!(project.events().iter().all(|event| event.json()["event"] == "insert"));
}

#[test]
fn a_refused_or_unreadable_event_becomes_a_dead_letter() {
    let warehouse = Warehouse::new(Driver::Postgres);
    let project = customers(&warehouse, "", "");
    change(&project, 1, tiers(0..20, "a").chain(tiers(20..21, "nul\0")));
    let refused = project.events().into_iter().find(|event| event.json()["id"] == 20).unwrap();
    kafka().produce(&project.topic("out"), [Record::new("no", "event")]);
    project.run(CATCH_UP).exits(0);
    project.run(CATCH_UP).exits(0);
    assert_eq!(warehouse.lines("SELECT count(*) FROM dim_customer"), ["20"]);
    let mut letters = project.dead_letters();
    letters.sort_by_key(|letter| letter.header("dimstream.error.code").to_owned());
    let codes: Vec<_> = letters.iter().map(|letter| letter.header("dimstream.error.code")).collect();
    assert_eq!(codes, ["malformed", "refused_by_database"]);
    assert_eq!((&letters[1].key, &letters[1].value), (&refused.key, &refused.value));
}

#[test]
fn a_sink_that_froze_in_a_transaction_is_fenced() {
    for driver in [Driver::Postgres, Driver::MariaDb] {
        let warehouse = Warehouse::new(driver);
        let (sleep, sleepers) = match driver {
            Driver::MariaDb => ("SLEEP", "information_schema.processlist WHERE db = database() AND info"),
            _ => ("pg_sleep", "pg_stat_activity WHERE datname = current_database() AND query"),
        };
        let project = customers(&warehouse, "", &format!("after: 'SELECT {sleep}(${{NAP:-0}})'"));
        change(&project, 1, tiers(0..50, "a"));
        let mut stale = Service::start(project.command(&["sink"]).env("NAP", "100"));
        let asleep = format!("SELECT count(*) FROM {sleepers} LIKE 'SELECT {sleep}%'");
        wait_until("the first sink to have merged", || warehouse.lines(&asleep) == ["1"]);
        stale.signal(Signal::Stop);

        let mut sink = project.start(&["sink"]);
        sink.wait_until_ready();
        change(&project, 2, tiers(0..50, "b"));
        wait_until("the rows", || warehouse.lines("SELECT count(*) FROM dim_customer") == ["100"]);
        stale.stop(Signal::Cont).exits(1).says("fenced");
        wait_until("the metrics", || sink.metric("dimstream_sink_rows_total") >= 100.0);
        assert_eq!(sink.get("/livez").status, 200);
        sink.stop(Signal::Term).exits(0);
        verify_clean(&project, 100);
    }
}

#[test]
fn a_stale_sink_that_is_still_connected_cannot_commit() {
    let warehouse = Warehouse::new(Driver::Postgres);
    let project = customers(&warehouse, "", "before: 'SELECT pg_advisory_xact_lock(1)'");
    change(&project, 1, tiers(0..5, "a"));
    let mut holder = Postgres::shared().connect(&warehouse.database);
    holder.batch_execute("SELECT pg_advisory_lock(1)").unwrap();
    let mut stale = project.start(&["sink"]);
    let waiting =
        "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'";
    wait_until("the transaction", || warehouse.lines(waiting) == ["1"]);
    holder.batch_execute("UPDATE dimstream_sinks SET owner_id = 1").unwrap();
    drop(holder);
    stale.wait().exits(1).says("fenced");
    assert_eq!(warehouse.lines("SELECT count(*) FROM dim_customer"), ["0"]);
}
