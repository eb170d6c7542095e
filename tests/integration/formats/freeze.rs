//! Writes the sample of today's format.

use serde_json::json;

use super::*;

/// Enough changes of one member to seal pages.
const LONG_HISTORY: i64 = 40;

pub fn write_sample(folder: &Path) {
    let scratch = temp_folder();
    let sample = scratch.path();
    let save = |name: &str, text: &str| fs::write(sample.join(name), text).unwrap();
    let save_tables = |deployment: &Deployment, stage| {
        DIMENSIONS.iter().for_each(|name| save(&format!("{name}.{stage}.jsonl"), &deployment.export(name).stdout));
    };
    save("dimstream.yaml", &fs::read_to_string("tests/integration/formats/dimstream.yaml").unwrap());
    save("next.tsv", &next_records());
    save("next.csv", "id,manager\n1,last\n2,returned\n3,must stay erased\n4,new\n");

    let mut deployment = Deployment::new(sample, Cluster::start(1, BROKER_SETTINGS));
    fill(&deployment);
    leave_letters_waiting(&deployment);
    save_tables(&deployment, "frozen");
    deployment.kafka.stop(0, Signal::Term);
    let folders =
        [("kafka", deployment.kafka.node(0).folder().into(), "data"), ("state", deployment.project.path(""), "state")];
    for (archive, parent, name) in folders {
        // RocksDB's own log names this machine's folders.
        let mut tar = Command::new("tar");
        tar.args(["--exclude=LOG*", "--owner=0", "--group=0", "--numeric-owner", "--sparse", "-czf"]);
        Process::run(tar.arg(sample.join(format!("{archive}.tar.gz"))).arg(name).current_dir(parent)).exits(0);
    }

    let thawed = Deployment::thaw(sample);
    thawed.carry_on(sample);
    save_tables(&thawed, "next");
    Process::run(Command::new("cp").arg("-r").arg(sample).arg(folder)).exits(0);
}

fn fill(deployment: &Deployment) {
    let Deployment { kafka, project } = deployment;
    for (topic, partitions) in [("customers", 2), ("erp", 1), ("web", 1), ("sales", 1)] {
        kafka.create_topic(topic, partitions);
    }
    let mut lines = vec![
        customer("c", 1, every_type()),
        customer("u", 2, json!({"id": 1, "phone": null, "credit": "0.01"})),
        customer("c", 3, json!({"id": 3, "tier": "bronze"})),
        customer("d", 4, json!({"id": 3})),
        customer("c", 5, json!({"id": 4, "tier": "secret", "name": "secret"})),
        customer("u", 6, json!({"id": 4, "tier": "more secret"})),
        product("erp", 10, json!({"id": "deleted", "price": 1, "step": 1})),
        product("erp", 20, json!({"id": "deleted", "op": "D", "step": 1})),
        product("erp", 10, json!({"id": "tied", "price": 2, "step": 2})),
        product("erp", 10, json!({"id": "shared", "price": 3, "step": 1})),
        product("web", 20, json!({"id": "shared", "price": 4, "label": "from the web"})),
        product("sales", 10, json!({"id": "inferred"})),
        product("erp", 10, json!({"id": "erased", "price": 5, "label": "secret", "step": 1})),
    ];
    for step in 1..=LONG_HISTORY {
        lines.push(customer("u", 10 + step, json!({"id": 2, "tier": format!("tier {step}"), "name": "Globex"})));
        lines.push(product(
            "erp",
            2 * step,
            json!({"id": "long", "price": step / 2, "label": format!("label {step}"), "step": 1}),
        ));
    }
    deployment.produce(&lines.concat());
    project.catch_up();
    project.run(&["erase", "--dimension=customer", "4", "--wait=0"]).exits(0);
    project.catch_up();

    deployment.apply_snapshot("2024-01-01", "id,manager\n1,first\n2,leaves\n3,secret\n");
    for day in 10..30 {
        let rows = format!("id,manager\n1,{}\n3,secret\n", format!("{day}").repeat(20));
        deployment.apply_snapshot(&format!("2024-01-{day}"), &rows);
    }
    project.run(&["erase", "--dimension=store", "3"]).exits(0);
}

/// A parcel stays in the inbox behind a record at which the dimension stops. The other letters are sent after that.
fn leave_letters_waiting(deployment: &Deployment) {
    let project = &deployment.project;
    let [bad, good] =
        [json!("no number"), json!(7)].map(|price| product("web", 30, json!({"id": "waiting", "price": price})));
    deployment.produce(&(bad + &good));
    Process::run(project.command(&["run", "--until-caught-up"]).env("ON_ERROR", "fail"))
        .exits(1)
        .says("`on_error` is `fail`");
    let publish = ["publish", "--dimension=product", "--source=catalogue", "--snapshot", "--allow-mass-expiry"];
    let rows = "id,price,label,at\npublished,8,listed,2024-06-01\nlong,99,listed,2024-06-01\n";
    project.run_with_stdin(&[&publish[..], &["--as-of=2024-06-01", "-"]].concat(), rows).exits(0);
    project.run(&["erase", "--dimension=product", "erased", "--columns=label", "--wait=0"]).exits(0);
}

/// Each needs something that was stored: a position, a page, a sequence, an owner, an erasure or a counter.
fn next_records() -> String {
    [
        customer("u", 11, json!({"id": 2, "tier": "a replay, which must do nothing"})),
        customer("u", 100, json!({"id": 2, "name": "Globex, in every version"})),
        customer("u", 101, json!({"id": 1, "tier": "platinum"})),
        customer("c", 102, json!({"id": 3, "tier": "returned"})),
        customer("u", 103, json!({"id": 4, "tier": "must stay erased"})),
        customer("c", 104, json!({"id": 5, "tier": "new"})),
        product("erp", 5, json!({"id": "long", "price": 50, "label": "late", "step": 1})),
        product("erp", 10, json!({"id": "tied", "price": 60, "label": "sorts before the stored change", "step": 1})),
        product("web", 30, json!({"id": "shared", "price": 70, "label": "keeps the stronger price"})),
        product("erp", 30, json!({"id": "inferred", "price": 80, "label": "filled in", "step": 1})),
        product("erp", 30, json!({"id": "deleted", "price": 90, "label": "returned", "step": 1})),
        product("erp", 30, json!({"id": "erased", "price": 6, "label": "must stay erased", "step": 1})),
    ]
    .concat()
}

fn every_type() -> Value {
    json!({
        "id": 1, "tier": "gold", "name": "Nørdwind", "phone": "", "born": "1970-02-03", "active": true, "visits": -7,
        "weight": 1.5, "score": 2.5e-300, "credit": "123456789012345678901234567890123456.78", "opens": "09:30:00.25",
        "seen": "2024-01-01T00:00:00.000001Z", "account": "00112233-4455-6677-8899-aabbccddeeff", "photo": "AP8=",
        "settings": r#"{"b": [1, null], "a": "x"}"#,
    })
}

fn millis(day: i64) -> i64 {
    1_704_067_200_000 + day * 86_400_000
}

/// The day is the log position too.
fn customer(op: &str, day: i64, row: Value) -> String {
    format!("customers\t{}\t{}\n", json!({"id": row["id"]}), envelope(op, day, millis(day), row))
}

fn product(topic: &str, day: i64, mut row: Value) -> String {
    row["at"] = jiff::Timestamp::from_millisecond(millis(day)).unwrap().to_string().into();
    format!("{topic}\t{}\t{row}\n", json!({"id": row["id"]}))
}
