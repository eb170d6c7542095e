//! The rules of snapshots. Each holds alike for `apply`, and for `publish` followed by `run`.

use std::collections::BTreeMap;

use super::*;

const EMPTY: [&str; 0] = [];

/// Gives files to one of the two commands.
struct Loader {
    project: Project,
    command: &'static str,
}

impl Loader {
    #[track_caller]
    fn load(&self, flags: &str, day: u32, rows: &[impl AsRef<str>]) -> Outcome {
        on_day(&self.project, format!("{} {flags}", self.command).trim_end(), day, rows)
    }

    #[track_caller]
    fn snapshot(&self, day: u32, rows: &[impl AsRef<str>]) -> Outcome {
        self.load("--snapshot", day, rows)
    }

    fn history(&self) -> Vec<String> {
        if self.command == "apply" {
            return exported(&self.project);
        }
        self.project.catch_up();
        history(fold(&self.project.events()))
    }
}

fn both_ways(sources: &str, settings: &[&str], scenario: impl Fn(&Loader)) {
    let config = config(sources, &[settings, &["partitions: 2"]].concat());
    scenario(&Loader { project: Project::new(&config), command: "apply" });
    scenario(&Loader { project: Project::on(kafka(), &config), command: "publish" });
}

#[test]
fn the_latest_again_changes_nothing_a_correction_follows_it_and_an_older_one_is_refused() {
    both_ways("[]", &[], |loader| {
        loader.snapshot(1, &["1,tin", "2,tin", "3,tin"]).exits(0);
        loader.snapshot(3, &["1,gold", "2,tin"]).exits(0).says("1 member missing");
        loader.snapshot(3, &["1,gold", "2,tin"]).exits(0).says("events: none");
        loader.snapshot(3, &["1,iron", "2,tin"]).exits(0);
        loader.snapshot(3, &["2,tin"]).exits(0);
        loader.snapshot(2, &["2,gold"]).exits(1).says("before the last file");
        assert_eq!(loader.history(), ["1 tin 01-03", "1 gold 03-03", "1 iron 03-03", "2 tin 01-", "3 tin 01-03"]);
    });
}

#[test]
fn one_that_is_empty_or_would_expire_more_than_half_is_refused_whole() {
    both_ways("[]", &[], |loader| {
        loader.snapshot(1, &["1,tin", "2,tin", "3,tin", "4,tin"]).exits(0);
        assert_eq!(loader.snapshot(9, &EMPTY).exits(1).says("empty").says("--allow-mass-expiry").stdout, "");
        assert_eq!(loader.snapshot(9, &["1,gold", "5,a", "6,a", "7,a"]).exits(1).says("expire 3 of 4").stdout, "");
        loader.snapshot(2, &["1,tin", "2,tin"]).exits(0);
        loader.load("--snapshot --allow-mass-expiry", 3, &EMPTY).exits(0);
        assert_eq!(loader.history(), ["1 tin 01-03", "2 tin 01-03", "3 tin 01-02", "4 tin 01-02"]);
    });
}

#[test]
fn a_key_twice_is_rejected_naming_both_lines_and_a_rejected_row_counts_as_present() {
    both_ways("[]", &[], |loader| {
        loader.snapshot(1, &["1,tin", "2,tin", "3,tin", "4,tin"]).exits(0);
        let rows = ["1,gold", "2,a,b,c", "3,tin", "1,iron", "03,tin", "4,a,b,c", "4,gold"];
        loader.snapshot(2, &rows).exits(3).says("line 5: line 2 has the same key");
        assert_eq!(pick(&kept_rows(&loader.project), &["line"]), serde_json::json!([[3], [5], [7]]));
        assert_eq!(
            loader.history(),
            ["1 tin 01-02", "1 gold 02-", "2 tin 01-", "3 tin 01-", "4 tin 01-02", "4 gold 02-"]
        );
    });
}

#[test]
fn with_several_sources_it_expires_only_its_own_members_and_none_that_changed_after_it() {
    both_ways("[{name: crm}, {name: shop}]", &[], |loader| {
        loader.load("--snapshot --source crm", 1, &["1,tin", "2,tin", "3,tin", "4,tin"]).exits(0);
        loader.load("--source shop", 5, &["2,gold", "3,tin,555", "9,tin"]).exits(0);
        loader.load("--snapshot --source crm", 3, &["1,tin"]).exits(0).says("1 member missing");
        loader.load("--source shop", 6, &["4,gold"]).exits(0);
        loader.load("--snapshot --source crm", 7, &["1,tin", "2,gold", "3,tin,555"]).exits(0).says("events: none");
        let expected =
            ["1 tin 01-", "2 tin 01-05", "2 gold 05-", "3 tin 01-", "4 tin 01-03", "4 gold 06-", "9 tin 05-"];
        assert_eq!(loader.history(), expected);
    });
}

#[test]
fn in_time_order_a_member_that_returns_with_its_old_time_is_back_from_the_snapshot() {
    both_ways("[{time_column: phone}]", &[], |loader| {
        let rows = ["1,tin,2024-01-01", "2,tin,2024-01-02"];
        loader.snapshot(3, &rows).exits(0);
        loader.snapshot(4, &rows[..1]).exits(0);
        loader.snapshot(5, &rows).exits(0);
        loader.snapshot(6, &rows).exits(0).says("events: none");
        assert_eq!(loader.history(), ["1 tin 01-", "2 tin 02-04", "2 tin 05-"]);
    });
}

#[test]
fn a_series_gives_what_comparing_each_with_the_last_gives() {
    both_ways("[]", &[], |loader| {
        let (mut random, mut timelines) = (fastrand::Rng::with_seed(4), BTreeMap::<i64, Vec<String>>::new());
        let mut names = Vec::new();
        for day in 1..=12 {
            let mut rows = Vec::new();
            for id in -100..200 {
                let tier = (random.u8(..5) > 0).then(|| ["tin", "tin", "tin", "gold"][random.usize(..4)]);
                let timeline = timelines.entry(id).or_default();
                let open = timeline.last_mut().filter(|version| version.ends_with('-'));
                if open.as_ref().and_then(|version| version.split(' ').nth(1)) != tier {
                    open.into_iter().for_each(|version| *version += &format!("{day:02}"));
                    timeline.extend(tier.map(|tier| format!("{id} {tier} {day:02}-")));
                }
                rows.extend(tier.map(|tier| format!("{id},{tier},{}", random.u8(..2))));
            }
            random.shuffle(&mut rows);
            names.push(format!("customers_202401{day:02}.csv"));
            loader.project.write(&names[names.len() - 1], csv(&rows));
        }
        let arguments = [loader.command, "--snapshot"].into_iter().chain(names.iter().map(String::as_str));
        loader.project.run(&arguments.collect::<Vec<_>>()).exits(0);
        assert_eq!(loader.history(), timelines.into_values().flatten().collect::<Vec<_>>());
    });
}

#[test]
fn missing_members_follow_on_delete_and_a_filtered_row_is_missing() {
    let expire_second = |project: Project| {
        on_day(&project, "apply --snapshot", 1, &["1,tin", "2,tin"]).exits(0);
        (2..=3).for_each(|day| drop(on_day(&project, "apply --snapshot", day, &["1,tin", "2,test"]).exits(0)));
        exported(&project).split_off(1)
    };
    let project = |setting| Project::new(&config("[{filter: \"tier != 'test'\"}]", &[setting]));
    assert_eq!(expire_second(project("on_delete: expire")), ["2 tin 01-02"]);
    assert_eq!(expire_second(project("on_delete: mark")), ["2 tin 01-02", "2 tin 02-"]);
    assert_eq!(expire_second(project("on_delete: ignore")), ["2 tin 01-"]);
}

#[test]
fn a_name_whose_date_can_be_read_in_two_ways_needs_as_of() {
    let project = customers(&[]);
    project.write("01-02-2024.csv", csv(&["1,tin"]));
    project.run(&["apply", "--snapshot", "01-02-2024.csv"]).exits(2).says("--as-of");
    project.run(&["apply", "--snapshot", "--as-of", "2024-01-02", "01-02-2024.csv"]).exits(0);
    assert_eq!(exported(&project), ["1 tin 02-"]);
}

#[test]
fn many_rows_are_compared_in_batches_and_on_threads_to_the_same_end() {
    let project = customers(&[]);
    let first: Vec<_> = (0..12_000).map(|id| format!("{id},tin")).collect();
    on_day(&project, "apply --snapshot", 1, &first).exits(0);
    // Of each hundred members one goes, one changes, and half have their row twice.
    let rows = (0..12_000).rev().flat_map(|id| match id % 100 {
        0 => vec![],
        1 => vec![format!("{id},gold")],
        place => vec![format!("{id},tin"); 1 + place / 50],
    });
    let outcome = on_day(&project, "apply --snapshot", 2, &rows.collect::<Vec<_>>()).exits(0);
    let events = outcome.says("(120 changed, 11760 unchanged, 6000 replayed), 120 members missing").json_lines();
    let expected = (0..12_000)
        .step_by(100)
        .flat_map(|id| [format!("{id} tin 01-02"), format!("{} tin 01-02", id + 1), format!("{} gold 02-", id + 1)]);
    assert_eq!(history(events), expected.collect::<Vec<_>>());
}
