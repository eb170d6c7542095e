//! The dashboard and the alert rules, against what running instances serve.

use std::fs::{self, File};
use std::process::Command;

use super::*;

#[test]
fn each_alert_fires_when_it_should() {
    Process::run(Command::new("promtool").args(["check", "rules", "helm/files/alerts.yaml"])).exits(0);
    Process::run(Command::new("promtool").args(["test", "rules", "tests/alerts.yaml"])).exits(0);
}

#[test]
fn a_real_prometheus_has_data_for_every_panel_and_alert() {
    let project = Project::on(kafka(), &DIMENSION.replace("${WAREHOUSE_URL}", &warehouse().1));
    fill_input(&project);
    let mut instances = [project.start(&["run"]), project.start(&["sink"])];
    let port = free_port();
    let targets = instances.each_ref().map(|instance| instance.url("").replace("http://", ""));
    let job = json!({"job_name": "dimstream", "scrape_interval": "250ms", "static_configs": [{"targets": targets}]});
    project.write("prometheus.yaml", json!({"scrape_configs": [job]}).to_string());
    let mut prometheus = Command::new("prometheus");
    prometheus.args(["--config.file=prometheus.yaml", "--storage.tsdb.path=data"]).current_dir(project.path(""));
    let mut prometheus = Process::start(prometheus.arg(format!("--web.listen-address=127.0.0.1:{port}")));
    let mut await_data = |query: &str| {
        let url = url::Url::parse_with_params(&format!("http://127.0.0.1:{port}/api/v1/query"), [("query", query)]);
        prometheus.wait_for(&format!("data for {query}"), |_| {
            let answer = http_get(url.as_ref().unwrap().as_str()).filter(|answer| answer.status != 503)?;
            assert_eq!(answer.status, 200, "{query}: {}", answer.body);
            items(&answer.json()["data"]["result"]).next().map(|series| series["metric"].clone())
        })
    };

    let dashboard: Value = serde_json::from_reader(File::open("helm/files/dashboard.json").unwrap()).unwrap();
    let targets: Vec<_> = items(&dashboard["panels"]).flat_map(|panel| items(&panel["targets"])).collect();
    assert!(!targets.is_empty());
    let variables = [
        ("$job", "dimstream"),
        ("$namespace", ".*"),
        ("$dimension", ".*"),
        ("$__rate_interval", "1m"),
        ("$__range", "1h"),
    ];
    for target in targets {
        let query =
            variables.iter().fold(text(&target["expr"]).to_owned(), |query, (name, value)| query.replace(name, value));
        let labels = await_data(&query);
        for shown in text(&target["legendFormat"]).split("{{").skip(1).filter_map(|rest| rest.split_once("}}")) {
            assert!(labels[shown.0].is_string(), "{query} has no label {}", shown.0);
        }
    }
    let alerts = fs::read_to_string("helm/files/alerts.yaml").unwrap();
    for (start, _) in alerts.match_indices("dimstream_") {
        await_data(alerts[start..].split_inclusive('}').next().unwrap());
    }
    for instance in &mut instances {
        project.write("metrics", instance.get("/metrics").body);
        let metrics = File::open(project.path("metrics")).unwrap();
        Process::run(Command::new("promtool").args(["check", "metrics"]).stdin(metrics)).exits(0);
    }
}
