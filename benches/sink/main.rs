//! Loads one topic into one PostgreSQL table, with `dimstream sink` and with Debezium's JDBC sink in turn.
//!
//! Usage: `cargo bench --profile dev --bench sink -- PROGRAM [MEMBERS]`. README.md beside this file has the method.

#[allow(dead_code, unused_imports, reason = "it needs a part of the harness")]
#[path = "../../tests/integration/support/mod.rs"]
mod support;

use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::support::{Connect, Outcome, PATIENCE, Postgres, Process, Project, Record, kafka, unique};

const DATABASE: &str = "postgres";
const PARTITIONS: i32 = 4;
const ROUNDS: usize = 3;
/// New members that end every partition, so that a load is done once the table has them.
const LAST_MEMBERS: i64 = 200;

struct Bench {
    program: PathBuf,
    project: Project,
    postgres: Postgres,
    members: i64,
}

fn main() {
    // The harness starts its JVMs without the optimizing compiler, which would be unfair to the JDBC sink.
    // SAFETY: there is no other thread yet.
    unsafe { std::env::set_var("_JAVA_OPTIONS", "-XX:TieredStopAtLevel=4 -Xms1g") };
    let mut arguments = std::env::args().skip(1).filter(|argument| argument != "--bench");
    let program = std::fs::canonicalize(arguments.next().expect("name the dimstream binary")).unwrap();
    let bench = Bench::new(program, arguments.next().map_or(300_000, |members| members.parse().unwrap()));
    let events = bench.fill_topic();
    let connect = Connect::start(kafka(), "");
    println!("{events} events, in {PARTITIONS} partitions; rows per second:\nround   JDBC sink   dimstream   ratio");
    for round in 1..=ROUNDS {
        let [theirs, ours] =
            [bench.time_jdbc_sink(&connect), bench.time_dimstream()].map(|time| events as f64 / time.as_secs_f64());
        println!("{round:5} {theirs:11.0} {ours:11.0} {:7.2}", ours / theirs);
    }
}

impl Bench {
    fn new(program: PathBuf, members: i64) -> Self {
        let postgres = Postgres::start(&["fsync=on", "wal_level=replica", "shared_buffers=512MB", "max_wal_size=4GB"]);
        let config = format!(
            "dimensions:
  customer:
    key: [id]
    columns: {{id: long, name: string, email: string, tier: string, city: string, credit: 'decimal(12,2)'}}
    sources: [{{topic: $ID.in, keyed: true}}]
    output: {{topic: $ID.out, connect_schema: true}}
    sink: {{url: '{}'}}",
            postgres.url(DATABASE)
        );
        Self { program, project: Project::on(kafka(), &config), postgres, members }
    }

    /// Every member is inserted, and then every second one changes. Returns how many events that makes.
    fn fill_topic(&self) -> i64 {
        let record = |(id, tier): (i64, &str)| {
            let (city, credit) = (id % 977, id % 99_991);
            let names = format!(r#""id":{id},"name":"Customer {id}","email":"customer{id}@example.com""#);
            Record::new(id, format!(r#"{{{names},"tier":"{tier}","city":"City {city}","credit":"{credit}.25"}}"#))
        };
        let mut ids: Vec<_> = (0..self.members).collect();
        let mut changed: Vec<_> = ids.iter().copied().step_by(2).collect();
        fastrand::Rng::with_seed(1).shuffle(&mut changed);
        let events = self.members + 2 * changed.len() as i64 + LAST_MEMBERS;
        let last = (self.members..self.members + LAST_MEMBERS).map(|id| (id, "silver"));
        let changes = ids.drain(..).map(|id| (id, "silver")).chain(changed.into_iter().map(|id| (id, "gold")));
        kafka().create_topic(&self.project.topic("in"), PARTITIONS);
        kafka().produce(&self.project.topic("in"), changes.chain(last).map(record));
        self.run(&["run", "--until-caught-up"]);
        events
    }

    /// From the start of the process to its end.
    fn time_dimstream(&self) -> Duration {
        self.recreate_table();
        let mut command = self.command(&["sink", "--until-caught-up", "--log-level", "warn"]);
        let started = Instant::now();
        assert!(command.status().unwrap().success());
        let time = started.elapsed();
        self.run(&["verify"]);
        time
    }

    /// From its first row to its last, which leaves out its start and its first batch.
    fn time_jdbc_sink(&self, connect: &Connect) -> Duration {
        self.recreate_table();
        let name = unique("jdbc");
        let settings = json!({
            "connector.class": "io.debezium.connector.jdbc.JdbcSinkConnector",
            "topics": self.project.topic("out"),
            "connection.url": format!("jdbc:postgresql://127.0.0.1:{}/{DATABASE}", self.postgres.port),
            "connection.username": "postgres",
            "connection.password": "unused",
            "collection.name.format": "dim_customer",
            "field.exclude.list": "event",
            "tasks.max": 2,
            "insert.mode": "upsert",
            "primary.key.mode": "record_key",
            "delete.enabled": true,
            "schema.evolution": "basic",
            "batch.size": 5000,
            "use.reduction.buffer": true,
            "dialect.postgres.unnest.insert.enabled": true,
            "consumer.override.max.poll.records": 5000,
            "consumer.override.isolation.level": "read_committed",
        });
        connect.request("PUT", &format!("/connectors/{name}/config"), Some(&settings));
        let (mut client, asked_at) = (self.postgres.connect(DATABASE), Instant::now());
        let mut await_rows = |from_id: i64, rows: i64| {
            let query = format!("SELECT id FROM dim_customer WHERE id >= {from_id} ORDER BY id LIMIT {rows}");
            while client.execute(&query, &[]).unwrap() < rows as u64 {
                assert!(asked_at.elapsed() < PATIENCE, "the JDBC sink does not finish:\n{}", connect.log());
                std::thread::sleep(Duration::from_millis(20));
            }
            Instant::now()
        };
        let started = await_rows(0, 1);
        let time = await_rows(self.members, LAST_MEMBERS) - started;
        connect.remove(&name);
        self.run(&["verify"]);
        time
    }

    fn recreate_table(&self) {
        let mut client = self.postgres.connect(DATABASE);
        client.batch_execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public").unwrap();
        client.batch_execute(&self.run(&["sink", "--print-ddl"]).stdout).unwrap();
        client.batch_execute("CHECKPOINT").unwrap();
    }

    fn run(&self, arguments: &[&str]) -> Outcome {
        Process::run(&mut self.command(arguments)).exits(0)
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let (model, mut command) = (self.project.command(arguments), Command::new(&self.program));
        let variables = model.get_envs().filter_map(|(name, value)| Some((name, value?)));
        command.args(model.get_args()).envs(variables).current_dir(self.project.path(""));
        command
    }
}
