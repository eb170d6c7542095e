//! Each file applies wholly or not at all, also one that is larger than the memory.

use std::io::Write;
use std::process::Stdio;

use super::*;

/// With the least memory, this many wide rows are sorted and stored in several parts.
const MANY: usize = 6000;

fn cramped(settings: &[&str]) -> Project {
    Project::new(&format!("state: {{memory: 16MiB}}\n{}", config("[]", settings)))
}

fn wide_rows(tier: &str) -> Vec<String> {
    (0..MANY).map(|row| format!("{},{tier},{}", row * 7 % MANY, "5".repeat(2000))).collect()
}

#[test]
fn a_dry_run_prints_what_a_real_one_does_and_keeps_nothing() {
    let project = customers(&[]);
    project.write("2024-01-01.csv", csv(&["1,tin", "2,tin", "x,tin"]));
    project.write("2024-01-02.csv", csv(&["1,gold"]));
    project.write("2024-01-03.csv", csv(&["1,iron"]));
    let both = ["apply", "--snapshot", "2024-01-01.csv", "2024-01-02.csv", "--dry-run"];
    let dry = project.run(&both).exits(3).says("line 4");
    assert!(!project.path("state").exists());
    assert_eq!(dry.stdout, project.run(&both[..4]).exits(3).stdout);

    let dry = project.run(&["apply", "2024-01-03.csv", "--dry-run"]).exits(0);
    assert_eq!(exported(&project), ["1 tin 01-02", "1 gold 02-", "2 tin 01-02"]);
    assert_eq!(dry.stdout, project.run(&["apply", "2024-01-03.csv"]).exits(0).stdout);
}

#[test]
fn the_files_before_one_that_fails_stay() {
    let project = customers(&["on_error: fail"]);
    for (name, rows) in [("a.csv", ["1,a", "2,a"]), ("b.csv", ["3,a", "x,a"]), ("c.csv", ["4,a", "5,a"])] {
        project.write(name, csv(&rows));
    }
    let outcome = project.run(&["apply", "--as-of", "2024-01-01", "a.csv", "b.csv", "c.csv"]).exits(1);
    assert_eq!(outcome.says("b.csv: not applied").json_lines().len(), 2);
    assert_eq!(exported(&project), ["1 a 01-", "2 a 01-"]);
}

#[test]
fn a_large_file_that_fails_at_its_end_leaves_nothing() {
    let project = cramped(&["on_error: fail"]);
    on_day(&project, "apply --snapshot", 1, &wide_rows("tin")).exits(0);
    let before = exported(&project);
    assert_eq!(before, (0..MANY).map(|id| format!("{id} tin 01-")).collect::<Vec<_>>());
    let failing = [wide_rows("gold"), vec![format!("{MANY},a,b,c")]].concat();
    for command in ["apply", "apply --snapshot"] {
        assert_eq!(on_day(&project, command, 3, &failing).exits(1).stdout, "");
        assert_eq!(exported(&project), before);
    }
    let events = on_day(&project, "apply --snapshot", 2, &wide_rows("gold")[1..]).exits(0).json_lines();
    assert_eq!((events.len(), exported(&project).len()), (2 * MANY - 1, 2 * MANY - 1));
}

#[test]
fn a_large_file_that_is_killed_midway_leaves_nothing() {
    let project = cramped(&[]);
    on_day(&project, "apply", 1, &["1,tin"]).exits(0);
    let (input, mut feed) = std::io::pipe().unwrap();
    let mut applying = Process::start(project.command(&["apply", "-"]).stdin(input));
    feed.write_all(csv(&wide_rows("gold")).as_bytes()).unwrap();
    let stored = || std::fs::read_dir(project.path("state/local")).unwrap().flat_map(|file| file?.metadata());
    applying.wait_for("a write", |_| (stored().map(|file| file.len()).sum::<u64>() > 4 << 20).then_some(()));
    on_day(&project, "apply", 2, &["2,tin"]).exits(1).says("another dimstream");
    assert_eq!(applying.stop(Signal::Kill).stdout, "");
    assert_eq!(exported(&project), ["1 tin 01-"]);
    assert_eq!(on_day(&project, "apply", 2, &["2,tin"]).exits(0).json_lines()[0]["surrogate_key"], 2);
}

#[test]
fn a_file_whose_events_nobody_reads_is_not_kept() {
    let project = customers(&[]);
    // More than a pipe holds.
    project.write("in.csv", csv(&wide_rows("tin")[..1000]));
    let mut applying =
        project.command(&["apply", "in.csv"]).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    drop(applying.stdout.take());
    assert_eq!(applying.wait().unwrap().code(), Some(1));
    assert!(exported(&project).is_empty());
}
