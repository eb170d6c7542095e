//! What ships with the project to be looked at first: the demo, the example configs and the config's schema.

use std::fs;

use dimstream::config::Plan;

use crate::support::*;

#[test]
fn the_demo_shows_a_history_with_nothing_else_installed() {
    let folder = temp_folder();
    let shown = Process::run(dimstream().arg("demo").current_dir(&folder).env("PATH", "")).exits(0).stdout;
    for word in ["insert", "expire", "overwrite", "valid_from"] {
        assert!(shown.contains(word), "no {word} in:\n{shown}");
    }
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0, "the demo left files behind");
}

#[test]
fn the_config_schema_is_current() {
    let generated = Process::run(dimstream().arg("schema")).exits(0).stdout;
    assert!(generated == fs::read_to_string("schemas/config.schema.json").unwrap(), "run `make schemas`");
}

#[test]
fn every_example_config_loads() {
    let files: Vec<_> = fs::read_dir("config").unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!files.is_empty());
    for file in files {
        Plan::load(&file).unwrap();
    }
}

#[test]
fn completions_work_in_bash() {
    let script = Process::run(dimstream().args(["completions", "bash"])).exits(0).stdout;
    let ask =
        r#"COMP_WORDS=(dimstream run --until); COMP_CWORD=2; _dimstream dimstream --until run; echo "$COMPREPLY""#;
    let project = Project::new("");
    project.write("script", format!("{script}\n{ask}"));
    let completed = Process::run(std::process::Command::new("bash").arg(project.path("script"))).exits(0).stdout;
    assert_eq!(completed, "--until-caught-up\n");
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
