//! `dimstream test`, and through it every file under tests/scenarios: each is a config with the cases of one behaviour.

use std::fs;

use crate::support::{Process, Project, dimstream};

const CONFIG: &str = "dimensions: {customer: {key: [id], columns: {id: long, tier: string}}}";

#[test]
fn every_scenario_passes() {
    let list = |folder| fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let files: Vec<_> = list("tests/scenarios".into()).flat_map(list).collect();
    assert!(!files.is_empty());
    let outcomes = files.iter().map(|file| Process::run(dimstream().args(["test", "--config"]).arg(file)));
    let failures: String = outcomes.filter(|run| run.code != Some(0)).map(|run| run.stdout + &run.log).collect();
    assert!(failures.is_empty(), "{failures}");
}

#[test]
fn a_case_that_fails_shows_what_differs() {
    let project = Project::new(CONFIG);
    let cases = "
tests:
  - {name: right, given: [{id: 1, tier: A}], expect: [{tier: A}]}
  - name: wrong
    given: [{id: 1, tier: A}, {id: 1, tier: B}, {tier: C}]
    events: [{event: insert}, {event: insert}]
    expect: [{version: 1, tier: A}, {version: 2, tier: C}]";
    project.write("cases.yaml", cases);
    let report = r#"ok    right
FAIL  wrong (cases.yaml)
      dead_letters:
        + null_key: column `id`: it is part of the business key, but the record has no value for it
      events:
          {event: "insert"}
        + {event: "expire"}
          {event: "insert"}
      expect:
          {version: 1, tier: "A"}
        - {version: 2, tier: "C"}
        + {version: 2, tier: "B"}
"#;
    assert_eq!(project.run(&["test", "cases.yaml"]).exits(1).says("1 of 2 cases failed").stdout, report);
}

#[test]
fn a_case_that_could_not_fail_or_pass_is_refused() {
    for (tests, cause) in [
        ("[]", "there are no cases"),
        ("[{given: [{id: 1}]}]", "it checks nothing"),
        ("[{expect: [{teir: A}]}]", "no column `teir`; did you mean `tier`?"),
        ("[{expects: []}]", "dimstream.yaml:2: unknown key `expects`; did you mean `expect`?"),
    ] {
        Project::new(&format!("{CONFIG}\ntests: {tests}")).run(&["test"]).exits(2).says(cause);
    }
}

#[test]
fn the_versioned_strategy_rejects_a_members_1001st_key() {
    let given: Vec<_> = (0..1001).map(|tier| format!("{{id: 7, tier: t{tier}}}")).collect();
    let step = "{given: [{id: 8}], events: [{surrogate_key: 2000}]}";
    let tests = format!("[{{given: [{}], dead_letters: [keys_exhausted], then: [{step}]}}]", given.join(", "));
    let config = CONFIG.replace("key:", "surrogate_keys: {strategy: versioned}, key:");
    Project::new(&format!("{config}\ntests: {tests}")).run(&["test"]).exits(0);
}
