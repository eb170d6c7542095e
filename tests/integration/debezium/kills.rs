//! PostgreSQL to Debezium to Kafka to dimstream, which is killed on the way.

use std::collections::BTreeMap;
use std::thread;

use super::*;

const MEMBERS: i64 = 60;
const STATEMENTS_A_ROUND: usize = 400;
const KILLS: usize = 2;

const CONFIG: &str = "dimensions:
  customer:
    key: [id]
    columns:
      id: long
      tier: string
      credit: decimal(12,2)
      phone: {type: string, change: overwrite}
    sources: [{topic: $ID.public.customers, envelope: debezium}]
    output: {topic: $ID.out}";

#[derive(Clone, PartialEq)]
struct Row {
    tier: char,
    credit: u8,
    phone: u8,
}

/// Makes random statements, and keeps its own account of the events that they must cause.
struct Workload {
    random: fastrand::Rng,
    rows: BTreeMap<i64, Row>,
    versions: BTreeMap<i64, usize>,
    events: Vec<Value>,
}

impl Workload {
    fn insert(&mut self, id: i64) -> String {
        let row = Row { tier: self.random.char('a'..='c'), credit: self.random.u8(..2), phone: self.random.u8(..) };
        self.start_version(id, &row);
        format!("INSERT INTO customers VALUES ({id}, '{}', {}.25, '{}')", row.tier, row.credit, row.phone)
    }

    fn statement(&mut self) -> String {
        let id = self.random.i64(0..MEMBERS);
        let Some(old) = self.rows.get(&id).cloned() else { return self.insert(id) };
        let mut new = old.clone();
        match self.random.u8(..8) {
            0 => {
                self.expect("expire", id, &old);
                self.rows.remove(&id);
                return format!("DELETE FROM customers WHERE id = {id}");
            }
            1..=3 => new.tier = self.random.char('a'..='c'),
            4 => (new.credit, new.phone) = (self.random.u8(..2), self.random.u8(..)),
            5..=6 => new.phone = self.random.u8(..),
            _ => {}
        }
        if (new.tier, new.credit) != (old.tier, old.credit) {
            self.expect("expire", id, &old);
            self.start_version(id, &new);
        } else if new != old {
            self.expect("overwrite", id, &new);
            self.rows.insert(id, new.clone());
        }
        let Row { tier, credit, phone } = new;
        format!("UPDATE customers SET tier = '{tier}', credit = {credit}.25, phone = '{phone}' WHERE id = {id}")
    }

    fn start_version(&mut self, id: i64, row: &Row) {
        *self.versions.entry(id).or_default() += 1;
        self.rows.insert(id, row.clone());
        self.expect("insert", id, row);
    }

    fn expect(&mut self, event: &str, id: i64, row: &Row) {
        let (credit, phone) = (format!("{}.25", row.credit), row.phone.to_string());
        self.events.push(json!([id, event, self.versions[&id], row.tier, credit, phone, event != "expire"]));
    }
}

#[test]
fn the_history_is_exact_although_the_service_is_killed() {
    let postgres = Postgres::shared();
    let database = postgres.create_database();
    let mut sql = postgres.connect(&database);
    let project = Project::on(kafka(), CONFIG);
    let (input, output) = (project.topic("public.customers"), project.topic("out"));
    let mut workload = Workload {
        random: fastrand::Rng::with_seed(3),
        rows: BTreeMap::new(),
        versions: BTreeMap::new(),
        events: vec![],
    };

    sql.batch_execute("CREATE TABLE customers (id bigint PRIMARY KEY, tier text, credit numeric(12,2), phone text)")
        .unwrap();
    for id in 0..MEMBERS / 2 {
        sql.batch_execute(&workload.insert(id)).unwrap();
    }
    Connect::shared().add(&project.id, &postgres.connector(&database, &project.id));
    kafka().read_at_least(&input, workload.rows.len());

    for _ in 0..KILLS {
        let mut service = project.start(&["run"]);
        let before = workload.events.len();
        kafka().read_at_least(&output, before);
        // The kill comes at the first commit of this round, while the statements go on.
        thread::scope(|scope| {
            let killer = scope.spawn(|| {
                kafka().read_at_least(&output, before + 1);
                service.stop(Signal::Kill);
            });
            while !killer.is_finished() {
                sql.batch_execute(&format!("{}; SELECT pg_sleep(0.002)", workload.statement())).unwrap();
            }
        });
        // One transaction, whose changes all have the same commit time.
        let statements: Vec<_> = (0..STATEMENTS_A_ROUND).map(|_| workload.statement()).collect();
        sql.batch_execute(&statements.join(";")).unwrap();
    }
    let mut service = project.start(&["run"]);
    kafka().read_at_least(&output, workload.events.len());
    Connect::shared().remove(&project.id);
    service.stop(Signal::Term).exits(0);
    project.catch_up();

    let records = kafka().read(&output);
    let mut events: Vec<_> = records.iter().map(Record::json).collect();
    events.sort_by_key(|event| event["id"].as_i64());
    workload.events.sort_by_key(|event| event[0].as_i64());
    let fields = ["id", "event", "version", "tier", "credit", "phone", "is_current"];
    assert_eq!(pick(&events, &fields), Value::from(workload.events));

    let mut table = by_member(fold(&records));
    assert_eq!(table.len(), workload.versions.values().sum::<usize>(), "each version has its own surrogate key");
    for timeline in table.chunk_by(|a, b| a["id"] == b["id"]) {
        assert_ordered(timeline);
    }
    table.retain(|row| row["is_current"] == true);
    let source = postgres.rows(&database, "SELECT id, tier, credit::text, phone FROM customers ORDER BY id");
    let columns = ["id", "tier", "credit", "phone"];
    assert_eq!(pick(&table, &columns), pick(&source, &columns));
    assert_eq!(project.dead_letters(), []);
}

/// No version is empty, and none overlaps the next.
fn assert_ordered(timeline: &[Value]) {
    let time = |value: &Value| value.as_str().map_or(jiff::Timestamp::MAX, |text| text.parse().unwrap());
    let spans: Vec<_> = timeline.iter().map(|row| (time(&row["valid_from"]), time(&row["valid_to"]))).collect();
    assert!(spans.iter().all(|(from, to)| from < to), "{timeline:?}");
    assert!(spans.windows(2).all(|pair| pair[0].1 <= pair[1].0), "{timeline:?}");
}
