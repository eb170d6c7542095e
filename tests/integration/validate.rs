//! `dimstream validate`, and through it how a config is read and what a wrong one is told.

use crate::support::{Process, Project};

const CONFIG: &str = "
dimensions:
  customer:
    key: [id]
    columns:
      id: long
      name: {type: string, from: [Name, Security]}
      tier: {type: string, change: overwrite}
      region: {type: string, value: EU}
      loud: {type: string, expression: name.upperAscii()}
      last_tier: {previous_of: tier}
    sources:
      - topic: customers";

fn mapping(shown: &str) -> Vec<String> {
    let cells = |line: &str| {
        line.split(['│', '┆']).map(str::trim).filter(|cell| !cell.is_empty()).collect::<Vec<_>>().join(" | ")
    };
    shown.lines().filter(|line| line.starts_with('│')).skip(1).map(cells).collect()
}

#[test]
fn it_shows_which_field_feeds_which_column() {
    let expected = [
        "id | long | key | id",
        "name | string | history | Name or Security",
        "tier | string | overwrite | tier",
        "region | string | history | always EU",
        "loud | string | history | = name.upperAscii()",
        "last_tier | string | previous_of tier | (derived)",
    ];
    assert_eq!(mapping(&Project::new(CONFIG).run(&["validate"]).exits(0).stdout), expected);
}

#[test]
fn samples_show_what_is_unmapped_and_what_does_not_fit() {
    let project = Project::new(CONFIG);
    project.write("sample.jsonl", r#"{"ID": 1, "security": "Ann", "teir": "A", "\u001b[2J": 1}"#);
    let shown = project.run(&["validate", "sample.jsonl"]).exits(0).stdout;
    assert_eq!(mapping(&shown)[1], "name | string | history | security");
    assert!(mapping(&shown)[2].ends_with("(unmapped) no sample has tier; did you mean `teir`?"), "{shown}");
    assert!(shown.contains(r"which no column takes: \u{1b}[2J, teir"), "{shown}");

    project.write("sample.csv", "id,name,tier\n1,Ann,A\nx,Bo,B\n");
    project.run(&["validate", "sample.csv"]).exits(3).says("line 3: column `id`").says("1 of 2 rows fit");
    project.write("sample.csv", "id,name,teir\n1,Ann,A\n");
    project.run(&["validate", "sample.csv"]).says("no field `tier` for column `tier`; did you mean `teir`?");
}

#[test]
fn a_wrong_config_is_refused_with_its_place_and_the_nearest_name() {
    for (right, wrong, message) in [
        ("sources:", "suorces:", "dimstream.yaml:12: unknown key `suorces`; did you mean `sources`?"),
        ("change:", "chnage:", "dimstream.yaml:8: unknown key `chnage`; did you mean `change`?"),
        ("overwrite", "overwite", "dimstream.yaml:8: unknown value `overwite`; did you mean `overwrite`?"),
        ("topic:", "topics:", "dimstream.yaml:13: unknown key `topics`; did you mean `topic`?"),
        ("id: long", "id: bigint", "dimstream.yaml:6: `bigint` is not a type"),
        ("id: long", "id: decimal(39,0)", "p from 1 to 38"),
        ("region:", "tier:", "dimstream.yaml:9: duplicate"),
        ("customers", "${NO_SUCH_VARIABLE}", "dimstream.yaml:13: the variable NO_SUCH_VARIABLE is not set"),
        ("[id]", "[idd]", "dimension `customer`: key: there is no column `idd`; did you mean `id`?"),
        ("previous_of: tier", "previous_of: teir", "there is no column `teir`; did you mean `tier`?"),
        ("region:", "version:", "two columns are called `version`"),
        ("upperAscii()", "upper ()", "column `loud`: CEL has no function `upper`"),
        ("upperAscii()", "", "column `loud`: not valid CEL"),
        ("topic: customers", "{time_zone: Europe/Nowhere}", "is not a time zone"),
        ("topic: customers", "{time_format: whenever}", "is not a time format"),
        ("topic: customers", "{name: a, time_column: at}\n      - name: b", "every source has a `time_column`"),
        ("topic: customers", "matching: {ignore_characters: idter}", "columns `id` and `tier` match the same field"),
        ("dimensions:", "kafka: {brokers: b, properties: {acks: 0}}\ndimensions:", "`acks` cannot be set"),
        ("dimensions:", "kafka: {brokers: b, properties: {lingr.ms: 5}}\ndimensions:", "is no librdkafka setting"),
    ] {
        Project::new(&CONFIG.replace(right, wrong)).run(&["validate"]).exits(2).says(message);
    }
}

#[test]
fn variables_expand_inside_values_of_any_type() {
    let settings = "    max_rejects: ${LIMIT:-5}\n    system_columns: {version: '${VERSIONED}'}\n    sources:";
    let project = Project::new(&CONFIG.replace("EU", "'<${REGION}>'").replace("    sources:", settings));
    let shown =
        Process::run(project.command(&["validate"]).env("REGION", "a: b}").env("VERSIONED", "false")).exits(0).stdout;
    assert!(shown.contains("always <a: b}>") && shown.contains("system columns: surrogate_key, valid_from"), "{shown}");
}

#[test]
fn a_variable_replaces_a_setting_and_is_checked_like_it() {
    let project = Project::new("state: {dir: unused}\ndimensions: {item: {key: [id], columns: {id: long}}}");
    project.write("items.csv", "id\n1\n");
    let apply = |variable, value| Process::run(project.command(&["apply", "items.csv"]).env(variable, value));
    apply("DIMSTREAM_STATE_DIR", "elsewhere").exits(0);
    assert!(project.path("elsewhere").exists() && !project.path("unused").exists());
    apply("DIMSTREAM_STATE_MEMORY", "1MiB").exits(2).says("the least that works");
    apply("DIMSTREAM_WORKERS", "many").exits(2).says("DIMSTREAM_WORKERS");
}
