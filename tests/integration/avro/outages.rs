//! The service, while its registry is in trouble.

use super::double::{Double, Mood};
use super::*;

/// `avro` reads `$ID.avro` through the registry, and `json` needs no registry.
fn project(double: &Double, source: &str, output: &str) -> Project {
    let table = "key: id, columns: {id: long, tier: string}";
    let config = format!(
        "{SHORT_SESSION}schema_registry: {}
workers: 1
dimensions:
  avro: {{{table}, sources: [{{topic: $ID.avro, format: avro, {source}}}], output: {{topic: $ID.from-avro, {output}}}}}
  json: {{{table}, sources: [{{topic: $ID.json}}], output: {{topic: $ID.from-json}}}}",
        double.config("")
    );
    let project = Project::on(kafka(), &config);
    kafka().create_topic(&project.topic("avro"), 2);
    kafka().create_topic(&project.topic("json"), 1);
    project
}

/// A string key, which often goes with an Avro value.
fn send(project: &Project, schema_id: u32, id: i64, tier: &str) {
    let record = Record::bytes(Some(id.to_string().into()), Some(customer(schema_id, id, tier)));
    kafka().produce(&project.topic("avro"), [record]);
}

fn an_outage_holds_up_only_its_own_dimension(source: &str) {
    let double = Double::start();
    (1..=2).for_each(|id| double.hold(id, CUSTOMER));
    let project = project(&double, source, "");
    let mut service = project.start(&["run"]);
    send(&project, 1, 1, "bronze");
    kafka().read_at_least(&project.topic("from-avro"), 1);

    double.turn(Mood::Silent);
    [(1, "silver"), (2, "gold"), (1, "platinum")]
        .into_iter()
        .for_each(|(schema, tier)| send(&project, schema, 1, tier));
    service.wait_for_log("has not answered yet");
    kafka().produce(&project.topic("json"), [Record::unkeyed(json!({"id": 1, "tier": "gold"}))]);
    kafka().read_at_least(&project.topic("from-json"), 1);
    double.turn(Mood::Failing(503));
    let asked = double.state().requests.len();
    wait_until("another request", || double.state().requests.len() > asked);
    assert_eq!(kafka().read_at_least(&project.topic("from-avro"), 3).len(), 3, "up to the record that needs it");

    double.turn(Mood::Working);
    send(&project, 9, 1, "unheard of");
    let table = fold(&kafka().read_at_least(&project.topic("from-avro"), 7));
    assert_eq!(pick(&table, &["tier"]), json!([["bronze"], ["silver"], ["gold"], ["platinum"]]));
    let dead = kafka().read_at_least(&project.topic("from-avro.dead-letters"), 1);
    assert_eq!(dead.iter().map(|letter| letter.header("dimstream.error.code")).collect::<Vec<_>>(), ["unknown_schema"]);
    assert_eq!(dead[0].value, Some(customer(9, 1, "unheard of")));
}

#[test]
fn a_direct_source_waits_out_an_outage() {
    an_outage_holds_up_only_its_own_dimension("keyed: true");
}

#[test]
fn a_routed_source_waits_out_an_outage() {
    an_outage_holds_up_only_its_own_dimension("");
}

#[test]
fn a_refused_login_stops_the_dimension_and_loses_nothing() {
    let double = Double::start();
    double.hold(1, CUSTOMER);
    double.state().login = Some("Bearer other".into());
    let project = project(&double, "", "");
    send(&project, 1, 1, "gold");
    project.run(&["run", "--until-caught-up"]).exits(1).says("refused the login");

    double.state().login = None;
    project.catch_up();
    assert_eq!(pick(&fold(&kafka().read(&project.topic("from-avro"))), &["tier"]), json!([["gold"]]));
    assert_eq!(kafka().read(&project.topic("from-avro.dead-letters")), []);
}

#[test]
fn the_start_waits_for_the_registry_and_each_topic_gets_its_own_ids() {
    let double = Double::start();
    double.hold(1, CUSTOMER);
    double.turn(Mood::Failing(500));
    let project = project(&double, "", "format: avro, routes: {expire: $ID.expired}");
    for (id, subject) in (2..).zip(["from-avro-key", "from-avro-value", "expired-key", "expired-value"]) {
        double.answer(&format!("POST /subjects/{}/versions", project.topic(subject)), 200, json!({"id": id}));
    }
    ["silver", "gold"].into_iter().for_each(|tier| send(&project, 1, 1, tier));
    let mut service = project.start(&["run", "--until-caught-up"]);
    service.wait_for_log("trying again");
    double.turn(Mood::Working);
    service.wait().exits(0);
    for (topic, ids) in [("from-avro", [2, 3]), ("expired", [4, 5])] {
        let event = kafka().read(&project.topic(topic)).remove(0);
        assert_eq!([event.key.unwrap()[4], event.value.unwrap()[4]], ids);
    }
}
