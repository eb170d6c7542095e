//! The status page's JSON API, and who may see row data.

use super::*;

const MEMBER: &str = "/api/dimensions/customer/versions?key=1";
const ROW_DATA: [&str; 3] =
    [MEMBER, "/api/dimensions/customer/timeline?key=1", "/api/dimensions/customer/dead-letters"];

/// A service that has applied these records, with `http` starting its `http` section up to the port.
pub(super) fn serving(project: &Project, http: &str, records: Vec<Record>) -> Service {
    project.write("dimstream.yaml", project.read("dimstream.yaml").replace("listen: \"127.0.0.1", http));
    let count = records.len() as f64;
    project.send(records);
    let mut service = project.start(&["run"]);
    wait_until("the records to be applied", || service.metric("dimstream_records_total") == count);
    service.wait_until_ready();
    service
}

pub(super) const ON_LOOPBACK: &str = "listen: \"127.0.0.1";

#[test]
fn a_member_is_looked_up_whole_or_as_of_a_time() {
    let project = customers("keyed: true", 2);
    let bad = keyed(json!({"id": "private-id"})).in_partition(1);
    let records = vec![tier(1, "a").at("2024-01-01T00:00:00Z"), tier(1, "b").at("2024-03-01T00:00:00Z"), bad];
    let mut service = serving(&project, ON_LOOPBACK, records);
    let shards = |service: &mut Service| service.get("/metrics").body.contains(r#"stage="running"} 2"#);
    wait_until("the workers to share the partitions", || shards(&mut service));

    let exported = project.run(&["export"]).exits(0).json_lines();
    assert_eq!(service.get(MEMBER).json(), json!({"total": 2, "versions": exported}));
    for (time, versions) in [("2023-12-31", &[][..]), ("2024-02-29", &exported[..1]), ("2024-03-01", &exported[1..])] {
        assert_eq!(service.get(&format!("{MEMBER}&as_of={time}")).json()["versions"], json!(versions), "{time}");
    }
    for (path, status, error) in [
        ("customer/versions?key=2", 404, "no_member"),
        ("costumer/versions?key=1", 404, "no_dimension"),
        ("customer/versions", 400, "bad_request"),
        ("customer/versions?key=one", 400, "bad_request"),
        ("customer/versions?key=1&as_of=noon", 400, "bad_request"),
        ("customer/versions?key=1&asof=2024-01-01", 400, "bad_request"),
    ] {
        let response = service.get(&format!("/api/dimensions/{path}"));
        assert_eq!((response.status, &response.json()["error"]), (status, &json!(error)), "{path}");
    }
    assert_eq!(http("POST", &service.url(MEMBER), None).unwrap().status, 405);

    let letters = service.get("/api/dimensions/customer/dead-letters");
    let recent = letters.json()["recent"].as_array().cloned().unwrap();
    assert_eq!(pick(&recent, &["code", "topic", "partition"]), json!([["wrong_type", project.topic("in"), 1]]));
    assert!(!letters.body.contains("private-id"));
    let partitions = service.get("/api/dimensions/customer").json()["partitions"].as_array().cloned().unwrap();
    assert_eq!(pick(&partitions, &["partition", "stage"]), json!([[0, "running"], [1, "running"]]));
}

#[test]
fn without_a_token_row_data_is_served_only_to_this_host() {
    let project = customers("keyed: true", 1);
    let local = serving(&project, ON_LOOPBACK, vec![tier(1, "a")]);
    for path in ROW_DATA {
        let status = |header| http_get_with(&local.url(path), &[header]).status;
        for host in ["localhost:9464", "127.0.0.1", "[::1]:9464"] {
            assert_eq!(status(("host", host)), 200, "{host}");
        }
        for host in ["shop.example", "localhost.example", "127.0.0.1.example:9464"] {
            assert_eq!(status(("host", host)), 403, "{host}");
        }
        assert_eq!(status(("x-forwarded-for", "192.0.2.1")), 403);
    }
}

#[test]
fn an_empty_token_opens_nothing_on_a_public_address() {
    let project = customers("keyed: true", 1);
    let mut public = serving(&project, "token: \"\", listen: \"0.0.0.0", vec![tier(1, "private-tier")]);
    for path in ROW_DATA {
        assert_eq!(http_get_with(&public.url(path), &[("authorization", "Bearer ")]).status, 403);
    }
    for path in ["/", "/metrics", "/api/status", "/api/dimensions/customer"] {
        let response = public.get(path);
        assert!(response.status == 200 && !response.body.contains("private-tier"), "{path}");
    }
}

#[test]
fn a_token_is_needed_once_it_is_set() {
    let project = customers("keyed: true", 1);
    let mut service = serving(&project, &format!("token: sesame, {ON_LOOPBACK}"), vec![tier(1, "a")]);
    for path in ROW_DATA {
        assert_eq!(service.get(path).status, 401);
        for (given, status) in [("Bearer sesame", 200), ("Bearer sesam", 401), ("Bearer sesame2", 401), ("sesame", 401)]
        {
            let headers = [("authorization", given), ("host", "dimstream.example")];
            assert_eq!(http_get_with(&service.url(path), &headers).status, status, "{given}");
        }
    }
}

#[test]
fn an_instance_says_when_a_member_lives_in_another() {
    let config =
        format!("  properties: {{heartbeat.interval.ms: 200}}\nworkers: 1\n{}", customer_config("keyed: true", &[]));
    let project = Project::with_input(&config, 2);
    let records = vec![tier(1, "a").in_partition(0), tier(2, "a").in_partition(1)];
    let sibling = project.sibling();
    let mut instances = [serving(&project, ON_LOOPBACK, records), sibling.start(&["run"])];
    wait_until("each instance to hold one partition", || {
        let running = r#"dimstream_partitions{dimension="customer",stage="running"} 1"#;
        instances.iter_mut().all(|instance| instance.get("/metrics").body.contains(running))
    });

    let mut answers = instances.each_mut().map(|instance| instance.get(MEMBER));
    answers.sort_by_key(|answer| answer.status);
    assert_eq!(answers.each_ref().map(|answer| answer.status), [200, 421]);
    assert!(answers[1].body.contains("holds 1 of the 2 partitions; it may be in another instance"), "{answers:?}");
}
