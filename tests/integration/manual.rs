//! Keeps the README and the pages under docs/ true.

use std::fs;
use std::path::PathBuf;

use dimstream::config::Plan;
use serde_json::{Value, json};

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

/// Gives each variable that has no default a value.
fn with_variables(block: &str) -> String {
    let variables = block.split("${").skip(1).filter_map(|rest| rest.split('}').next());
    variables.filter(|name| !name.contains(":-")).fold(block.to_owned(), |block, name| {
        let value = if name == "WAREHOUSE_URL" { "postgresql://localhost/db" } else { "example" };
        block.replace(&format!("${{{name}}}"), value)
    })
}

/// Puts an excerpt of a config, a dimension or a source in its place, and adds the least that it lacks.
fn completed(excerpt: Value) -> Value {
    let has = |names: &[&str]| names.iter().any(|name| excerpt.get(name).is_some());
    let mut config = match excerpt {
        _ if has(&["dimensions", "kafka", "schema_registry", "tests"]) => excerpt,
        _ if has(&["delete_when"]) => json!({"dimensions": {"customer": {"sources": [excerpt]}}}),
        _ => json!({"dimensions": {"customer": excerpt}}),
    };
    let dimensions = config.as_object_mut().unwrap().entry("dimensions").or_insert(json!({"customer": {}}));
    for dimension in dimensions.as_object_mut().unwrap().values_mut().filter(|one| one.get("key").is_none()) {
        (dimension["key"], dimension["columns"]["id"]) = ("id".into(), "long".into());
    }
    config
}

#[test]
fn every_config_loads_whole_or_as_an_excerpt() {
    let (mut loaded, mut failures) = (0, Vec::new());
    for (page, text) in pages() {
        for block in yaml_blocks(&text).filter(|block| !block.starts_with("# values.yaml")) {
            let config = completed(serde_saphyr::from_str(&with_variables(block)).unwrap());
            match Plan::parse(&page.display().to_string(), &config.to_string()) {
                Ok(_) => loaded += 1,
                Err(error) => failures.push(format!("{error}, in:\n{block}")),
            }
        }
    }
    assert!(loaded > 0 && failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn the_chart_takes_the_values_shown() {
    let (page, project) = (fs::read_to_string("docs/operating.md").unwrap(), Project::new(""));
    project.write("values.yaml", yaml_blocks(&page).find(|block| block.starts_with("# values.yaml")).unwrap());
    let mut helm = kubernetes_program("helm");
    helm.args(["template", "helm", "--set-file=config=config/debezium.yaml", "-f"]).arg(project.path("values.yaml"));
    Process::run(&mut helm).exits(0);
}

#[test]
fn every_command_shown_has_its_flags() {
    let help = |words: &[&str]| Process::run(dimstream().args(words).arg("--help"));
    let (mut checked, mut commands) = (0, help(&[]).exits(0).stdout);
    commands += &help(&["dead-letters"]).exits(0).stdout;
    for (page, text) in pages() {
        for line in text.split("dimstream ").skip(1).filter_map(|rest| rest.split(['\n', '`', '#', ';', '&']).next()) {
            let words: Vec<_> = line.split([' ', '[', ']', '=']).filter(|word| !word.is_empty()).collect();
            let depth = words.iter().take_while(|word| commands.contains(&format!("\n  {word} "))).count();
            for flag in words.iter().filter(|word| depth > 0 && word.starts_with("--")) {
                let known = help(&words[..depth]).exits(0).stdout;
                assert!(known.split_whitespace().any(|word| word == *flag), "{}: dimstream {line}", page.display());
                checked += 1;
            }
        }
    }
    assert!(checked > 0);
}

#[test]
fn the_tutorial_shows_the_config_that_it_runs() {
    let config = fs::read_to_string("docs/tutorial/dimstream.yaml").unwrap();
    assert!(yaml_blocks(&fs::read_to_string("docs/tutorial.md").unwrap()).any(|block| block == config));
}
