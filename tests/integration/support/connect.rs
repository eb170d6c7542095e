//! A real Kafka Connect worker with Debezium's PostgreSQL, MariaDB and JDBC sink connectors.

use std::fs;
use std::sync::LazyLock;

use serde_json::Value;
use tempfile::TempDir;

use super::java::{jars, kafka_class};
use super::{Kafka, Process, Response, Signal, free_port, http, http_get, kafka, temp_folder, wait_until};

/// A standalone worker. It writes JSON with the schema wrapper, unless a connector says otherwise.
pub struct Connect {
    process: Option<Process>,
    url: String,
    folder: TempDir,
}

impl Connect {
    /// The worker that all tests share, on the shared broker. Give connectors unique names.
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<Connect> = LazyLock::new(|| Connect::start(kafka(), ""));
        &SHARED
    }

    /// A private worker. `settings` are lines of `worker.properties`, which override ours.
    pub fn start(kafka: &Kafka, settings: &str) -> Self {
        let mut worker =
            Self { process: None, url: format!("http://127.0.0.1:{}", free_port()), folder: temp_folder() };
        let properties = format!(
            "bootstrap.servers={brokers}
             listeners={url}
             plugin.path={plugins}
             plugin.discovery=service_load
             offset.storage.file.filename=offsets
             key.converter=org.apache.kafka.connect.json.JsonConverter
             value.converter=org.apache.kafka.connect.json.JsonConverter
             {settings}",
            brokers = kafka.brokers(),
            url = worker.url,
            plugins = jars("connectors").display(),
        );
        fs::write(worker.folder.path().join("worker.properties"), properties).unwrap();
        worker.restart();
        worker
    }

    /// SIGTERM stores the connectors' offsets first; after SIGKILL they resend from the last ones stored.
    pub fn stop(&mut self, signal: Signal) {
        self.process.take().expect("the worker is not running").stop(signal);
    }

    /// Starts a stopped worker again. It has kept its connectors' offsets, but they must be added anew.
    pub fn restart(&mut self) {
        let mut command = kafka_class("org.apache.kafka.connect.cli.ConnectStandalone");
        let mut process = Process::start(command.arg("worker.properties").current_dir(&self.folder));
        let health = format!("{}/health", self.url);
        process.wait_for("Kafka Connect to serve", |_| http_get(&health).filter(|response| response.status == 200));
        self.process = Some(process);
    }

    /// Creates or reconfigures a connector, and waits until it has a running task.
    pub fn add(&self, name: &str, config: &Value) {
        self.request("PUT", &format!("/connectors/{name}/config"), Some(config));
        wait_until("the connector's task to run", || {
            let status = http_get(&format!("{}/connectors/{name}/status", self.url)).unwrap();
            assert!(!status.body.contains("FAILED"), "the connector failed: {}", status.body);
            status.json()["tasks"][0]["state"] == "RUNNING"
        });
    }

    pub fn remove(&self, name: &str) {
        self.request("DELETE", &format!("/connectors/{name}"), None);
    }

    /// A call to the REST API that must succeed.
    pub fn request(&self, method: &str, path: &str, body: Option<&Value>) -> Response {
        let response = http(method, &format!("{}{path}", self.url), body).expect("Kafka Connect does not answer");
        assert!(response.status < 300, "{method} {path}: {response:?}\n{}", self.log());
        response
    }

    pub fn log(&self) -> String {
        self.process.as_ref().map(Process::log).unwrap_or_default()
    }
}
