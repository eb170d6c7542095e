//! What ships with the project to be looked at first: the demo and the example configs.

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
fn every_example_config_loads() {
    let files: Vec<_> = fs::read_dir("config").unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!files.is_empty());
    for file in files {
        Plan::load(&file).unwrap();
    }
}
