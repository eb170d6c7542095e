//! Stopping and starting again loses and repeats nothing.

use std::fs;

use super::*;

const MEMBERS: i64 = 200;

fn send_round(project: &Project, round: usize) {
    project.send((0..MEMBERS).map(|id| tier(id, &round.to_string())));
}

/// Every member has one version a round, each under a surrogate key of its own, and no event came twice.
#[track_caller]
fn assert_rounds(project: &Project, rounds: usize) {
    let of_member = |id| {
        let pairs =
            (0..rounds).flat_map(move |n| ["insert", "expire"].map(|event| json!([id, event, n.to_string(), n + 1])));
        pairs.take(2 * rounds - 1)
    };
    let expected = Value::from_iter((0..MEMBERS).flat_map(of_member));
    assert_eq!(event_fields(project, &["id", "event", "tier", "version"]), expected);
    assert_eq!(fold(&project.events()).len(), MEMBERS as usize * rounds);
}

#[test]
fn sigterm_commits_and_exits() {
    let project = customers("keyed: true", 2);
    send_round(&project, 0);
    let mut service = project.start(&["run"]);
    kafka().read_at_least(&project.topic("out"), MEMBERS as usize);
    send_round(&project, 1);
    service.stop(Signal::Term).exits(0);

    // Whatever it had reached, it left no transaction open, and its offsets match its events.
    let inserts = project.events().iter().filter(|event| event.json()["event"] == "insert").count();
    assert_eq!(kafka().committed_offsets(&project.id, &project.topic("in")), inserts as i64);
    project.catch_up();
    assert_rounds(&project, 2);
}

#[test]
fn a_lost_state_folder_is_rebuilt_and_surrogate_keys_continue() {
    for source in ["keyed: true", "keyed: false"] {
        let project = customers(source, 2);
        send_round(&project, 0);
        project.catch_up();
        fs::remove_dir_all(project.path("state")).unwrap();
        send_round(&project, 1);
        project.catch_up();
        assert_rounds(&project, 2);
    }
}

#[test]
fn partitions_and_dimensions_that_came_during_a_restart_are_read() {
    let config = SHORT_SESSION.to_owned() + &customer_config("keyed: false", &[]);
    let project = Project::with_input(&config, 1);
    project.catch_up();

    kafka().grow_topic(&project.topic("in"), 2);
    project.send([tier(1, "a").in_partition(1)]);
    project.catch_up();
    assert_eq!(event_fields(&project, &["id"]), json!([[1]]));

    let added = "{key: [id], columns: {id: long}, sources: [{topic: $ID.in}], output: {topic: $ID.added}}";
    project.configure(&format!("{config}\n  added: {added}"));
    project.catch_up();
    assert_eq!(version_fields(&project.topic("added"), &["id"]), json!([[1]]));
}

#[test]
fn a_restart_replays_only_the_changelog_that_the_state_folder_lacks() {
    let project = customers("keyed: true", 1);
    let (state, earlier_state) = (project.path("state"), project.path("earlier"));
    send_round(&project, 0);
    project.catch_up();
    fs::rename(&state, &earlier_state).unwrap();
    project.send([tier(0, "1")]);
    let whole = replayed_while_catching_up(&project);

    // This folder lags by one member.
    fs::remove_dir_all(&state).unwrap();
    fs::rename(&earlier_state, &state).unwrap();
    project.send((1..MEMBERS).map(|id| tier(id, "1")));
    let tail = replayed_while_catching_up(&project);

    assert!(whole >= MEMBERS && (1..10).contains(&tail), "replayed {whole} records, and then {tail}");
    assert_rounds(&project, 2);
}

/// How many changelog records a run says that it replayed.
fn replayed_while_catching_up(project: &Project) -> i64 {
    let log = project.run(&["run", "--until-caught-up", "--log-format", "json"]).exits(0).log;
    log.lines().filter_map(|line| serde_json::from_str::<Value>(line).unwrap()["replayed"].as_i64()).sum()
}
