//! `/livez` stays green while the service waits for Kafka, since a restart would not help.
//!
//! The probe fails only after two minutes of silence. `TROUBLE_SECONDS=130`, as in `make chaos`, outlasts that.

use std::time::{Duration, Instant};

use rdkafka::producer::Producer;

use super::*;

const MEMBERS: i64 = 30_000;

#[track_caller]
fn assert_stays_live(service: &mut Service) {
    let seconds = std::env::var("TROUBLE_SECONDS").map_or(3, |seconds| seconds.parse().unwrap());
    let end = Instant::now() + Duration::from_secs(seconds);
    while Instant::now() < end {
        assert_eq!(service.get("/livez").status, 200);
        std::thread::sleep(Duration::from_millis(100));
    }
    assert_eq!(service.get("/livez").status, 200);
}

#[test]
fn through_a_broker_outage() {
    let mut cluster = Cluster::start(1, "");
    let project = Project::on(&cluster, &customer_config("keyed: true", &[]));
    let (input, output) = (project.topic("in"), project.topic("out"));
    cluster.create_topic(&input, 1);
    cluster.produce(&input, (0..MEMBERS).map(|id| tier(id, "a")));
    let mut service = project.start(&["run"]);
    // The broker goes at the first commit, with more input waiting.
    wait_until("a commit", || service.metric("dimstream_records_total") > 0.0);
    cluster.stop(0, Signal::Kill);
    assert_stays_live(&mut service);

    cluster.restart(0);
    cluster.produce(&input, [tier(MEMBERS, "a")]);
    assert_eq!(cluster.read_at_least(&output, MEMBERS as usize + 1).len() as i64, MEMBERS + 1);
    assert_eq!(service.get("/livez").status, 200);
}

#[test]
fn through_a_restore() {
    let project = customers("keyed: true", 1);
    project.send([tier(1, "a")]);
    project.catch_up();
    std::fs::remove_dir_all(project.path("state")).unwrap();
    let dead = kafka().leave_transaction_open(&project.topic("customer.changelog.1"), 0);
    let mut service = project.start(&["run"]);
    // Only a worker whose loop turns can say so.
    let member = "/api/dimensions/customer/versions?key=1";
    wait_until("the restore", || service.get(member).json()["error"] == "restoring");
    assert_stays_live(&mut service);
    assert_eq!(service.get("/readyz").status, 503);

    dead.abort_transaction(PATIENCE).unwrap();
    service.wait_until_ready();
    assert_eq!(service.get(member).json()["total"], 1);
}
