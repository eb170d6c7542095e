//! PostgreSQL, Debezium, the service and the sink, with the last two and the warehouse killed along the way.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use postgres::{Client, NoTls};

use super::verify_clean;
use crate::support::{Connect, Postgres, Project, SetOnDrop, Signal, kafka, wait_until};

const MEMBERS: i64 = 300;

/// Nothing is deleted, so each member has one current row, and each expired row a successor.
const BROKEN_MEMBERS: &str = "
    SELECT count(*) FROM (
        SELECT FROM (SELECT *, lead(valid_from) OVER (PARTITION BY id ORDER BY version) AS next FROM dim_account) v
        GROUP BY id HAVING count(*) FILTER (WHERE is_current) <> 1 OR bool_or(valid_to IS DISTINCT FROM next)
    ) broken";

#[test]
fn the_table_is_right_at_every_moment_and_in_the_end() {
    let (source, mut warehouse) = (Postgres::shared(), Postgres::start(&[]));
    let (database, url) = (source.create_database(), warehouse.url("postgres"));
    let project = Project::on(
        kafka(),
        &format!(
            "dimensions:
  account:
    key: [id]
    columns: {{id: long, round: int}}
    sources: [{{topic: $ID.public.account, envelope: debezium}}]
    output: {{topic: $ID.out}}
    sink: {{url: '{url}', batch_rows: 101}}"
        ),
    );
    let mut shop = source.connect(&database);
    shop.batch_execute(&format!(
        "CREATE TABLE account (id bigint PRIMARY KEY, round int); \
         INSERT INTO account SELECT generate_series(1, {MEMBERS}), 0"
    ))
    .unwrap();
    Connect::shared().add(&project.id, &source.connector(&database, &project.id));
    let (mut service, mut sink) = (project.start(&["run"]), project.start(&["sink"]));

    let ask = |query: &str| Some(Client::connect(&url, NoTls).ok()?.query_one(query, &[]).ok()?.get::<_, i64>(0));
    let await_rows =
        |rows: i64| wait_until("the table to grow", || ask("SELECT count(*) FROM dim_account") >= Some(rows));
    await_rows(MEMBERS);
    let (done, looks, broken) = (AtomicBool::new(false), AtomicU32::new(0), AtomicU32::new(0));
    let mut rounds = 1;
    std::thread::scope(|scope| {
        let _done = SetOnDrop(&done);
        scope.spawn(|| {
            while !done.load(Relaxed) {
                if let Some(members) = ask(BROKEN_MEMBERS) {
                    looks.fetch_add(1, Relaxed);
                    broken.fetch_add(members as u32, Relaxed);
                }
                std::thread::sleep(Duration::from_millis(10));
            }
        });
        for victim in ["sink", "service", "warehouse", "sink"] {
            (0..4).for_each(|_| shop.batch_execute("UPDATE account SET round = round + 1").unwrap());
            // The first of these changes has arrived, and the others are on their way.
            await_rows(rounds * MEMBERS + 1);
            (0..4).for_each(|_| shop.batch_execute("UPDATE account SET round = round + 1").unwrap());
            rounds += 8;
            match victim {
                "sink" => sink = (sink.stop(Signal::Kill), project.start(&["sink"])).1,
                "service" => service = (service.stop(Signal::Kill), project.start(&["run"])).1,
                _ => {
                    warehouse.crash();
                    wait_until("the sink to notice", || sink.get("/readyz").status == 503);
                    warehouse.restart();
                    sink.wait_until_ready();
                }
            }
        }
        await_rows(rounds * MEMBERS);
    });
    Connect::shared().remove(&project.id);
    assert!(looks.into_inner() > 10);
    assert_eq!((broken.into_inner(), ask(BROKEN_MEMBERS)), (0, Some(0)));
    assert_eq!(ask("SELECT count(*) FROM dim_account WHERE round = version - 1"), Some(rounds * MEMBERS));
    sink.stop(Signal::Term).exits(0);
    service.stop(Signal::Term).exits(0);
    verify_clean(&project, (rounds * MEMBERS) as usize);
}
