//! What the binary writes about itself: the files of `make schemas`, and shell completions.

use std::fs;
use std::process::Command;

use crate::support::*;

#[test]
fn the_schemas_and_the_config_reference_are_current() {
    for (file, arguments) in [
        ("schemas/config.schema.json", "schema"),
        ("docs/config.md", "schema --markdown"),
        ("schemas/customer-key.avsc", "schema --output key --config config/avro.yaml"),
        ("schemas/customer-value.avsc", "schema --output value --config config/avro.yaml"),
    ] {
        let generated = Process::run(dimstream().args(arguments.split(' '))).exits(0).stdout;
        assert!(generated == fs::read_to_string(file).unwrap(), "{file} is stale; run `make schemas`");
        if file.ends_with(".avsc") {
            apache_avro::Schema::parse_str(&generated).unwrap();
        }
    }
}

#[test]
fn completions_work_in_bash() {
    let script = Process::run(dimstream().args(["completions", "bash"])).exits(0).stdout;
    let ask =
        r#"COMP_WORDS=(dimstream run --until); COMP_CWORD=2; _dimstream dimstream --until run; echo "$COMPREPLY""#;
    let project = Project::new("");
    project.write("script", format!("{script}\n{ask}"));
    let completed = Process::run(Command::new("bash").arg(project.path("script"))).exits(0).stdout;
    assert_eq!(completed, "--until-caught-up\n");
}
