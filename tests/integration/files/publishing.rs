//! What is particular to `publish`.

use serde_json::json;

use super::*;

const PARTITIONS: i32 = 3;

fn deployment(source: &str) -> Project {
    let config = config(&format!("[{{name: crm, {source}}}]"), &[&format!("partitions: {PARTITIONS}")]);
    Project::on(kafka(), &format!("{SHORT_SESSION}{config}"))
}

fn served(project: &Project) -> Vec<String> {
    project.catch_up();
    history(fold(&project.events()))
}

fn inbox(project: &Project) -> String {
    project.topic("customer.inbox.1")
}

fn members(ids: std::ops::Range<i32>, tier: &str) -> Vec<String> {
    ids.map(|id| format!("{id},{tier}")).collect()
}

/// What a publisher sends for a snapshot: its rows, and its end, which is the last record of each partition.
/// A test delivers them itself, to cut a publisher off or to interleave two at an exact point.
fn letters_of(day: u32, rows: &[String]) -> (Vec<Record>, Vec<Record>) {
    let elsewhere = deployment("");
    on_day(&elsewhere, "publish --snapshot", day, rows).exits(0);
    let letters = kafka().read(&inbox(&elsewhere));
    let goes_on =
        |letter: &Record| letters.iter().any(|next| next.partition == letter.partition && next.offset > letter.offset);
    letters.iter().cloned().partition(goes_on)
}

#[test]
fn it_works_before_the_service_has_run_and_with_no_source_topic() {
    let project = deployment("topic: $ID.in");
    assert_eq!(on_day(&project, "publish", 1, &["1,tin", "2,tin", "1,gold"]).exits(0).stdout, "");
    assert_eq!(served(&project), ["1 tin 01-01", "1 gold 01-", "2 tin 01-"]);
}

#[test]
fn a_running_service_takes_snapshots_beside_its_topic_and_the_guard_sees_its_members() {
    let project = deployment("topic: $ID.in");
    kafka().create_topic(&project.topic("in"), 2);
    let record =
        |id: i32, day: &str| Record::unkeyed(json!({"id": id, "tier": "tin"})).at(&format!("2024-01-{day}T00:00:00Z"));
    project.send([record(1, "01"), record(2, "01"), record(3, "01"), record(4, "09")]);
    let mut service = project.start(&["run"]);
    service.wait_until_ready();
    kafka().read_at_least(&project.topic("out"), 4);
    on_day(&project, "publish --snapshot", 5, &["7,tin"]).exits(1).says("expire 3 of 4");
    on_day(&project, "publish --snapshot", 5, &["1,tin", "2,tin"]).exits(0);
    kafka().read_at_least(&project.topic("out"), 5);
    on_day(&project, "publish", 4, &["1,gold"]).exits(1).says("before the last file");
    service.stop(Signal::Term).exits(0);
    assert_eq!(history(fold(&project.events())), ["1 tin 01-", "2 tin 01-", "3 tin 01-05", "4 tin 09-"]);
}

#[test]
fn an_incomplete_snapshot_expires_nothing_and_what_it_has_seen_survives_a_restart() {
    let project = deployment("");
    on_day(&project, "publish --snapshot", 1, &members(0..12, "tin")).exits(0);
    let ((abandoned, _), (rows, end)) = (letters_of(2, &members(8..12, "tin")), letters_of(3, &members(0..10, "tin")));
    kafka().produce(&inbox(&project), [abandoned, rows].concat());
    let mut expected: Vec<_> = (0..12).map(|id| format!("{id} tin 01-")).collect();
    assert_eq!(served(&project), expected);

    std::fs::remove_dir_all(project.path("state")).unwrap();
    kafka().produce(&inbox(&project), end);
    expected[10..].iter_mut().for_each(|version| *version += "03");
    assert_eq!(served(&project), expected);
}

#[test]
fn an_older_snapshot_that_is_interleaved_with_a_newer_does_not_undo_it() {
    let (old, old_end) = letters_of(2, &members(0..8, "iron"));
    let (new, new_end) = letters_of(3, &members(1..9, "gold"));
    for order in [[&new, &old, &old_end, &new_end], [&new, &new_end, &old, &old_end], [&old, &new, &old_end, &new_end]]
    {
        let project = deployment("");
        on_day(&project, "publish --snapshot", 1, &members(0..9, "tin")).exits(0);
        kafka().produce(&inbox(&project), order.into_iter().flatten().cloned());
        let history = served(&project);
        let with = |text: &str| history.iter().filter(|version| version.ends_with(text)).cloned().collect::<Vec<_>>();
        assert_eq!(with("-"), (1..9).map(|id| format!("{id} gold 03-")).collect::<Vec<_>>());
        assert!(history.contains(&"8 tin 01-03".into()), "{history:?}");
    }
}

#[test]
fn dead_letters_of_published_rows_name_the_file_and_the_line() {
    let project = deployment("");
    on_day(&project, "publish --snapshot", 1, &["1,tin", "x,tin", "1,gold"]).exits(3);
    assert_eq!(served(&project), ["1 tin 01-"]);
    let mut letters = project.dead_letters();
    letters.sort_by_key(|letter| letter.header("dimstream.line").to_owned());
    let said = |letter: &Record| {
        let headers = ["dimstream.file", "dimstream.line", "dimstream.error.code"].map(|name| letter.header(name));
        format!("{} {}", headers.join(" "), String::from_utf8_lossy(letter.value.as_ref().unwrap()))
    };
    let expected = ["2024-01-01.csv 3 wrong_type x,tin,", "2024-01-01.csv 4 duplicate_key 1,gold,"];
    assert_eq!(letters.iter().map(said).collect::<Vec<_>>(), expected);
    assert!(letters[1].header("__connect.errors.exception.message").starts_with("2024-01-01.csv line 4: line 2 has"));
}

#[test]
fn a_direct_dimension_is_refused_with_the_way_out() {
    let project = deployment("topic: $ID.in, keyed: true");
    kafka().create_topic(&project.topic("in"), 2);
    let refused = on_day(&project, "publish", 1, &["1,tin"]).exits(2).says("keyed: false");
    assert!(!refused.log.contains("reshard"));
    project.catch_up();
    on_day(&project, "publish", 1, &["1,tin"]).exits(2).says("keyed: false").says("dimstream reshard");
}
