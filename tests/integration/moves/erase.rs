//! `dimstream erase`: the values go from every copy, and the keys stay.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use super::*;

const COLUMNS: &str = "
    key: [id]
    columns:
      id: long
      name: {type: string, not_null: true}
      former_name: {previous_of: name}
      greeting: {type: string, expression: \"'Dear ' + name\"}
      tier: string";

/// Random, so that lz4 must spell it out once in each batch that has it.
fn secret(seed: u64) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    std::iter::repeat_with(|| random.alphanumeric()).take(40).collect()
}

/// The folders below `folder` with a file that has a part of the secret. A compressor may have cut it anywhere.
fn holders(folder: &Path, secret: &str) -> BTreeSet<String> {
    let mut found = BTreeSet::new();
    for path in fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()) {
        if path.is_dir() {
            found.extend(holders(&path, secret));
        } else if path.extension().is_none_or(|extension| !extension.to_string_lossy().ends_with("index")) {
            let bytes = fs::read(&path).unwrap_or_default();
            let holds = secret.as_bytes().chunks(10).any(|part| memchr::memmem::find(&bytes, part).is_some());
            found.extend(holds.then(|| folder.file_name().unwrap().to_string_lossy().into_owned()));
        }
    }
    found
}

#[test]
fn local_state_forgets_the_values_keeps_the_keys_and_takes_no_replay() {
    let config = |more: &str| format!("dimensions:\n  customer:{COLUMNS}{more}\n    sources: [{{time_column: at}}]");
    let project = Project::new(&config("\n      note: string"));
    let (name, note, bystander) = (secret(1), secret(2), secret(3));
    // Enough versions to fill pages.
    let rows = (10..28).map(|day| format!("1,{name}{},t{},{note}{day},2024-01-{day}\n", day / 2, day / 6));
    project
        .write("rows.csv", format!("id,name,tier,note,at\n2,{bystander},t,n,2024-01-01\n{}", rows.collect::<String>()));
    project.run(&["apply", "rows.csv"]).exits(0);
    project.configure(&config(""));
    let (state, kept) = (project.path("state"), ["surrogate_key", "id", "tier", "valid_from", "valid_to"]);
    let before = project.export();
    assert!(!holders(&state, &name).is_empty() && !holders(&state, &note).is_empty());

    project.run(&["erase", "1", "--columns", "id"]).exits(2).says("business key");
    project.run(&["erase", "1", "--columns", "nmae"]).exits(2).says("name");
    project.run(&["erase", "3"]).exits(1).says("no member");
    let events = project.run(&["erase", "1", "--columns", "name"]).exits(0).json_lines();
    assert_eq!(
        pick(&events, &["event", "name", "former_name", "greeting"]),
        json!(vec![json!(["overwrite", null, null, null]); 18])
    );
    assert_eq!(pick(&project.export(), &kept), pick(&before, &kept));
    assert_eq!(project.run(&["apply", "rows.csv"]).exits(0).stdout, "");
    assert_eq!([&name, &note, &bystander].map(|secret| holders(&state, secret).is_empty()), [true, true, false]);

    project.write("later.csv", format!("id,name,tier,at\n1,{name},gold,2024-02-01\n"));
    let events = project.run(&["apply", "later.csv"]).exits(0).json_lines();
    assert_eq!(pick(&events, &["event", "name", "tier"]), json!([["expire", null, "t4"], ["insert", null, "gold"]]));
    project.run(&["erase", "1"]).exits(0);
    assert!(project.export().iter().all(|row| row["tier"].is_null() == (row["id"] == 1)));
}

#[test]
fn the_sinks_table_follows_with_a_broker_and_without() {
    let postgres = Postgres::shared();
    for has_broker in [false, true] {
        let database = postgres.create_database();
        let config = format!(
            "dimensions:\n  customer:{COLUMNS}
    output: {{topic: $ID.out, routes: {{overwrite: $ID.overwritten}}}}
    sink: {{url: '{}'}}",
            postgres.url(&database)
        );
        let project = if has_broker { Project::on(kafka(), &config) } else { Project::new(&config) };
        let settle = || {
            has_broker.then(|| [project.catch_up(), project.run(&["sink", "--until-caught-up"]).exits(0)]);
            pick(&postgres.rows(&database, "SELECT * FROM dim_customer ORDER BY id, version"), &["id", "name"])
        };
        project.write("rows.csv", "id,name,tier\n1,Ann,a\n1,Ann,b\n2,Bo,a\n");
        project.run(&[if has_broker { "publish" } else { "apply" }, "rows.csv"]).exits(0);
        assert_eq!(settle(), json!([[1, "Ann"], [1, "Ann"], [2, "Bo"]]));
        project.run(&["erase", "1"]).exits(0).says(if has_broker { "queued" } else { "members erased" });
        assert_eq!(settle(), json!([[1, null], [1, null], [2, "Bo"]]));
    }
}

#[test]
fn the_brokers_files_and_every_state_folder_lose_the_old_bytes_with_no_further_input() {
    let eager = "log.cleaner.backoff.ms=200\nlog.retention.check.interval.ms=200\nlog.initial.task.delay.ms=0
                 log.segment.delete.delay.ms=0";
    let cluster = Cluster::start(1, eager);
    let config = format!(
        "{SHORT_SESSION}dimensions:\n  customer:{COLUMNS}
    purge_within: 32s
    sources: [{{topic: $ID.in}}]
    output: {{topic: $ID.out, routes: {{expire: $ID.expired, unchanged: $ID.same}}}}"
    );
    let project = Project::on(&cluster, &config);
    let (name, bystander, other) = (secret(4), secret(5), project.sibling());
    let row = |id: i64, name: &str, tier: Value| Record::new(id, json!({"id": id, "name": name, "tier": tier}));
    let rows = [
        row(1, &name, json!("a")),
        row(1, &name, json!("b")),
        row(1, &name, json!("b")),
        row(2, &bystander, json!("a")),
    ];
    cluster.create_topic(&project.topic("in"), 2);
    cluster.produce(&project.topic("in"), rows.iter().cloned().chain([row(1, &name, json!({}))]));
    project.catch_up();
    let topics = |secret: &str| -> BTreeSet<_> {
        let partitions = holders(&cluster.node(0).folder().join("data"), secret);
        partitions.iter().map(|folder| folder.rsplit_once('-').unwrap().0[project.id.len() + 1..].to_owned()).collect()
    };
    let everywhere = ["customer.changelog.1", "customer.inbox.1", "expired", "in", "out", "out.dead-letters", "same"];
    assert_eq!(topics(&name), everywhere.map(String::from).into());
    assert!(!holders(&project.path("state"), &name).is_empty());
    let before = project.export();

    let mut service = other.start(&["run"]);
    service.wait_until_ready();
    project.run(&["erase", "1"]).exits(0).says("members erased: 1");
    wait_until("only the source to have the name", || topics(&name).iter().eq(["in"]));
    assert!(topics(&bystander).contains("out") && topics(&bystander).contains("customer.changelog.1"));
    cluster.produce(&project.topic("in"), rows);
    service.stop(Signal::Term).exits(0);

    // The first instance learns of the erasure from the changelog.
    project.catch_up();
    for instance in [&project, &other] {
        assert_eq!(
            [&name, &bystander].map(|secret| holders(&instance.path("state"), secret).is_empty()),
            [true, false]
        );
    }
    let table = fold(&cluster.read(&project.topic("out")));
    assert_eq!(table, project.export());
    assert_eq!(pick(&table, &["surrogate_key", "valid_from"]), pick(&before, &["surrogate_key", "valid_from"]));
    assert!(table.iter().all(|row| row["name"].is_null() == (row["id"] == 1)));
}

#[test]
fn a_member_that_has_left_the_cache_is_purged_from_the_overflow() {
    let dimension = config_with_columns("{id: long, tier: string}", "keyed: true", &[]);
    let project = Project::with_input(&format!("state: {{memory: 16MiB}}\n{dimension}"), 1);
    let (name, filler, scratch) = (secret(6), "x".repeat(8000), project.path("state/service/staging"));
    project.send([tier(0, &name)].into_iter().chain((1..2000).map(|id| tier(id, &filler))));
    let mut service = project.start(&["run"]);
    wait_until("the member to be in the overflow", || !holders(&scratch, &name).is_empty());

    project.run(&["erase", "0"]).exits(0).says("members erased: 1");
    wait_until("the state folder to lose the name", || holders(&project.path("state"), &name).is_empty());
    project.send([tier(1, "new")]);
    wait_until("every record to be counted", || service.metric("dimstream_events_total") == 2003.0);
    let mut versions = fold(&project.events());
    versions.retain(|version| version["id"] == 1);
    assert!(pick(&versions, &["version", "tier"]) == json!([[1, filler], [2, "new"]]));
}
