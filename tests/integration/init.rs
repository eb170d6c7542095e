//! `dimstream init`: every draft is put to work as it is.

use serde_json::{Value, json};

use crate::support::*;

/// Saves the draft as the project's config, with a group and a port that no other test has.
fn draft(project: &Project, arguments: &[&str]) -> String {
    let draft = Process::run(dimstream().arg("init").args(arguments).current_dir(project.path(""))).exits(0).stdout;
    let own = "http: {listen: '127.0.0.1:${HTTP_PORT}'}\nkafka:\n  group: $ID\n";
    project.configure(&draft.replacen("kafka:\n", own, 1));
    draft
}

fn draft_from_topic(project: &Project, topic: &str, more: &[&str]) -> String {
    draft(project, &[&["--brokers", kafka().brokers(), "--topic", topic, "--dimension", &project.id], more].concat())
}

fn table(project: &Project) -> Vec<Value> {
    project.catch_up();
    assert_eq!(kafka().read(&format!("dim.{}.dead-letters", project.id)), []);
    fold(&kafka().read(&format!("dim.{}", project.id)))
}

#[track_caller]
fn assert_has_lines(draft: &str, lines: &[&str]) {
    for line in lines {
        assert!(
            draft.lines().any(|drafted| drafted.trim().split("  #").next() == Some(line)),
            "no {line} in:\n{draft}"
        );
    }
}

#[test]
fn from_a_debezium_topic_to_a_dimension_is_two_commands() {
    let (project, postgres) = (Project::new(""), Postgres::shared());
    let database = postgres.create_database();
    let sql =
        "CREATE TABLE customers (region text, number int, credit numeric(12,2), rate numeric, born date, opens time,
                   seen timestamp, updated_at timestamptz, token uuid, tags jsonb, photo bytea, version bigint,
                   \"Größe: #1\" real, PRIMARY KEY (region, number));
               INSERT INTO customers VALUES ('eu', 1, 12.5, 0.125, '1990-02-03', '09:30', '2024-03-05 09:30', now(),
                   gen_random_uuid(), '{\"a\": 1}', '\\x00ff', 7, 1.5)";
    postgres.connect(&database).batch_execute(sql).unwrap();
    Connect::shared().add(&project.id, &postgres.connector(&database, &project.id));
    let topic = project.topic("public.customers");
    kafka().read_at_least(&topic, 1);
    Connect::shared().remove(&project.id);

    let draft = draft_from_topic(&project, &topic, &[]);
    assert_has_lines(&draft, &["key: [region, number]", "envelope: debezium", "token: uuid", "number: int"]);
    assert_has_lines(&draft, &["updated_at: {type: timestamp, change: untracked}"]);
    let columns = ["credit", "rate", "born", "opens", "seen", "tags", "photo", "source_version", "größe_1"];
    assert_eq!(
        pick(&table(&project), &columns),
        json!([["12.50", "0.1250000000", "1990-02-03", "09:30:00", "2024-03-05T09:30:00Z", {"a": 1}, "AP8=", 7, 1.5]])
    );
}

#[test]
fn an_avro_topic_gives_its_types_and_its_key() {
    let (project, registry) = (Project::new(""), &Registry::shared().url);
    let topic = project.topic("in");
    let framed = |part: &str, fields: Value, data: &[u8]| {
        let schema = json!({"schema": json!({"type": "record", "name": part, "fields": fields}).to_string()});
        let registered = http("POST", &format!("{registry}/subjects/{topic}-{part}/versions"), Some(&schema)).unwrap();
        Some([&[0], &(registered.json()["id"].as_u64().unwrap() as u32).to_be_bytes()[..], data].concat())
    };
    let code = json!({"name": "code", "type": "string"});
    let price = json!({"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2});
    let since = json!({"type": "int", "connect.name": "io.debezium.time.Date"});
    let fields = json!([{"name": "id", "type": "long"}, code, {"name": "price", "type": ["null", price]}, {"name": "since", "type": since}]);
    kafka().create_topic(&topic, 2);
    let (key, value) = (framed("key", json!([code]), &[2, b'a']), framed("value", fields, &[2, 2, b'a', 2, 2, 125, 2]));
    kafka().produce(&topic, [Record::bytes(key, value)]);

    let bare = ["init", "--brokers", kafka().brokers(), "--topic", &topic];
    Process::run(dimstream().args(bare)).exits(1).says("--registry");
    let draft = draft_from_topic(&project, &topic, &["--registry", registry]);
    assert_has_lines(&draft, &["key: [code]", "format: avro", "price: decimal(9,2)"]);
    assert_eq!(pick(&table(&project), &["code", "price", "since"]), json!([["a", "1.25", "1970-01-02"]]));
}

#[test]
fn a_config_lends_its_cluster_without_giving_away_its_secrets() {
    let project =
        Project::new("kafka:\n  brokers: ${BROKERS}\n  properties:\n    client.id: ${SECRET}\n\ndimensions: {}");
    let topic = project.topic("stores");
    kafka().create_topic(&topic, 1);
    let store = |code: &str, area: Value| Record::new(code, json!({"id": 1, "code": code, "area": area, "note": null}));
    kafka().produce(&topic, [store("a", json!(1)), Record::unkeyed("not JSON"), store("b", json!(1.5))]);
    let run = |topic: &str| {
        let mut command = project.command(&["init", "--topic", topic]);
        Process::run(command.env("BROKERS", kafka().brokers()).env("SECRET", "hunter2"))
    };
    let draft = run(&topic).exits(0).stdout;
    assert_has_lines(&draft, &["client.id: ${SECRET}", "stores:", "key: [code]", "area: double", "note: string"]);
    assert!(!draft.contains("hunter2"));

    run(&project.topic("absent")).exits(1).says("no such topic");
    kafka().create_topic(&project.topic("empty"), 1);
    run(&project.topic("empty")).exits(1).says("nothing to go by");
}

#[test]
fn a_csv_file_gives_types_that_lose_nothing() {
    let project = Project::new("");
    project.write(
        "stores-2024-01-31.csv",
        "Region;Store No;zip;staff;rent;open;since;Last Updated;note;note\n\
         north;S1;01067;3;1200;true;2020-01-31;2024-01-01 09:30:00;a;b\n\
         north;S2;80331;;99.95;FALSE;2021-12-01;2024-01-02;c;d\n",
    );
    let draft = draft(&project, &["stores-2024-01-31.csv"]);
    assert_has_lines(&draft, &["stores:", "key: [store_no]", "zip: string", "staff: long", "rent: decimal(38,2)"]);
    assert_has_lines(&draft, &["open: boolean", "since: date", "# note is left out: it has no name of its own."]);
    let events = project.run(&["apply", "stores-2024-01-31.csv"]).exits(0).json_lines();
    assert_eq!(
        pick(&events, &["store_no", "zip", "rent", "last_updated"]),
        json!([["S1", "01067", "1200.00", "2024-01-01T09:30:00Z"], ["S2", "80331", "99.95", "2024-01-02T00:00:00Z"]])
    );

    let with_key = |key| project.run(&["init", "stores-2024-01-31.csv", "--key", key]);
    assert_has_lines(&with_key("Region,Store No").exits(0).stdout, &["key: [Region, store_no]"]);
    with_key("regoin").exits(2).says("did you mean `Region`?");
}

#[test]
fn the_names_of_fields_stay_text() {
    #[rustfmt::skip]
    let names = [
        "a: b # c", "x\"}\n    on_error: skip", "${HOME}", "$${X", "null", "No", "1e3", "~", "*star", "- dash", "it's",
        "a.b", "a b", "a_b", "Name", "name", "EVENT", "$own", "tab\there\\", "\u{2028}\u{85}\u{e000}0\u{e000}x", "名前", "🙂",
    ];
    let mut row: Value = names.iter().enumerate().map(|(index, name)| (*name, json!(index))).collect();
    (row["id"], row[""]) = (json!("k"), json!(-1));
    let project = Project::new("");
    project.write("odd\n: name.jsonl", row.to_string());
    draft(&project, &["odd\n: name.jsonl"]);
    let event = project.run(&["apply", "odd\n: name.jsonl"]).exits(0).json_lines().remove(0);
    let values = event.as_object().unwrap().values().skip(2).take(names.len());
    assert_eq!(values.cloned().collect::<Value>(), (0..names.len()).collect::<Value>(), "{event}");
}
