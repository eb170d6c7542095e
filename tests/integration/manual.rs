//! Keeps the README and the pages under docs/ true.

use std::fs;
use std::path::PathBuf;

use crate::support::*;

fn pages() -> Vec<(PathBuf, String)> {
    let files =
        ["docs", "."].into_iter().flat_map(|folder| fs::read_dir(folder).unwrap()).map(|entry| entry.unwrap().path());
    let pages = files.filter(|file| file.extension().is_some_and(|extension| extension == "md"));
    pages.map(|page| (page.clone(), fs::read_to_string(page).unwrap())).collect()
}

fn yaml_blocks(text: &str) -> impl Iterator<Item = &str> {
    text.split("```yaml\n").skip(1).filter_map(|rest| rest.split("```").next())
}

/// An excerpt leaves out the top level or the columns.
fn is_whole(block: &&str) -> bool {
    block.lines().any(|line| line.starts_with("dimensions:")) && block.contains("key:") && block.contains("columns:")
}

#[test]
fn every_whole_config_loads() {
    let (mut loaded, mut failures) = (0, Vec::new());
    for (page, text) in pages() {
        for config in yaml_blocks(&text).filter(is_whole) {
            let variables = config.split("${").skip(1).filter_map(|rest| rest.split('}').next());
            let config = variables.filter(|name| !name.contains(":-")).fold(config.to_owned(), |config, name| {
                let is_database =
                    ["WAREHOUSE", "DATABASE"].iter().any(|word| name.contains(word)) && name.ends_with("URL");
                config
                    .replace(&format!("${{{name}}}"), if is_database { "postgresql://localhost/db" } else { "example" })
            });
            match dimstream::config::Plan::parse(&page.display().to_string(), &config) {
                Ok(_) => loaded += 1,
                Err(error) => failures.push(error.to_string()),
            }
        }
    }
    assert!(loaded > 0 && failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn the_tutorial_shows_the_config_that_it_runs() {
    let config = fs::read_to_string("docs/tutorial/dimstream.yaml").unwrap();
    assert!(yaml_blocks(&fs::read_to_string("docs/tutorial.md").unwrap()).any(|block| block == config));
}

#[test]
fn the_config_reference_is_current() {
    let generated = Process::run(dimstream().args(["schema", "--markdown"])).exits(0).stdout;
    assert!(generated == fs::read_to_string("docs/config.md").unwrap(), "run `make schemas`");
}
