//! `dimstream apply` and `dimstream publish`, seen from outside.

mod changes;
mod publishing;
mod reading;
mod snapshots;
mod whole_files;

use serde_json::Value;

use crate::support::*;

/// The dimension `customer`. `sources` is a YAML list, and `settings` is further lines of the dimension.
fn config(sources: &str, settings: &[&str]) -> String {
    config_with_sources("{id: long, tier: string, phone: {type: string, change: overwrite}}", sources, settings)
}

fn customers(settings: &[&str]) -> Project {
    Project::new(&config("[]", settings))
}

/// Each row is an id and a tier, and may go on.
fn csv(rows: &[impl AsRef<str>]) -> String {
    let padded = |row: &str| format!("{row}{}\n", if row.matches(',').count() == 1 { "," } else { "" });
    "id,tier,phone\n".to_owned() + &rows.iter().map(|row| padded(row.as_ref())).collect::<String>()
}

/// Writes the rows to a file named after a day of January 2024, and gives it to a command.
#[track_caller]
fn on_day(project: &Project, command: &str, day: u32, rows: &[impl AsRef<str>]) -> Outcome {
    let name = format!("2024-01-{day:02}.csv");
    project.write(&name, csv(rows));
    project.run(&command.split(' ').chain([&*name]).collect::<Vec<_>>())
}

/// Every version as id, tier and validity in days of January 2024, such as "1 gold 01-03".
fn history(versions: Vec<Value>) -> Vec<String> {
    let day = |time: &Value| time.as_str().map_or("", |time| &time[8..10]).to_owned();
    let line = |version: &Value| {
        let tier = version["tier"].as_str().unwrap_or("null");
        format!("{} {tier} {}-{}", version["id"], day(&version["valid_from"]), day(&version["valid_to"]))
    };
    by_member(versions).iter().map(line).collect()
}

#[track_caller]
fn exported(project: &Project) -> Vec<String> {
    history(project.export())
}

/// The lines of every file of rejected rows.
fn kept_rows(project: &Project) -> Vec<Value> {
    let files = std::fs::read_dir(project.path("state/rejected")).into_iter().flatten();
    let text: String = files.map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap()).collect();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}
