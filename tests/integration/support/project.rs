//! The `dimstream` binary, run as a user runs it: in a folder with a config.

use std::fs::{self, File};
use std::ops::{Deref, DerefMut};
use std::path::PathBuf;
use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

use super::{Kafka, Outcome, Process, Response, free_port, http_get, temp_folder, unique};

/// Continues the `kafka` section, for a test that must wait for the last run's place in the group to lapse.
pub const SHORT_SESSION: &str = "  properties: {session.timeout.ms: 2000}\n";
const CONFIG_FILE: &str = "dimstream.yaml";
/// Each process gets a port of its own through this variable, so that several can share one config.
const PORT_VARIABLE: &str = "HTTP_PORT";

/// The binary, with no arguments yet.
pub fn dimstream() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_dimstream"));
    command.env_remove("RUST_LOG").env_remove("RUST_BACKTRACE").stdin(Stdio::null());
    command
}

/// A working folder with a `dimstream.yaml`; the state goes under `state`. In the config, `$ID` stands for a name that
/// no other test has, for use in topic names.
pub struct Project {
    pub id: String,
    /// What goes before the config that the test gave.
    preamble: String,
    folder: TempDir,
}

impl Project {
    /// With exactly this config.
    pub fn new(config: &str) -> Self {
        Self::create(unique("t"), String::new(), config)
    }

    /// Adds the `http` and `kafka` sections to the config, with `$ID` as the group. `kafka` comes last, so a config
    /// that starts with indented lines continues it.
    pub fn on(kafka: &Kafka, config: &str) -> Self {
        let http = format!("http: {{listen: \"127.0.0.1:${{{PORT_VARIABLE}}}\"}}");
        Self::create(unique("t"), format!("{http}\nkafka:\n  brokers: {}\n  group: $ID\n", kafka.brokers()), config)
    }

    /// Another instance of the same deployment: the same config in a folder of its own.
    pub fn sibling(&self) -> Self {
        let config = self.read(CONFIG_FILE);
        let sibling = Self::create(self.id.clone(), self.preamble.clone(), "");
        sibling.write(CONFIG_FILE, config);
        sibling
    }

    fn create(id: String, preamble: String, config: &str) -> Self {
        let project = Self { id, preamble, folder: temp_folder() };
        project.configure(config);
        project
    }

    /// Replaces the config that the test gave.
    pub fn configure(&self, config: &str) {
        self.write(CONFIG_FILE, format!("{}{config}\n", self.preamble).replace("$ID", &self.id));
    }

    /// The topic that the config calls `$ID.<name>`.
    pub fn topic(&self, name: &str) -> String {
        format!("{}.{name}", self.id)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// `dimstream ARGUMENTS --config dimstream.yaml` in this folder, to be adjusted and given to [`Process::run`] or
    /// [`Service::start`].
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = dimstream();
        command.args(arguments).args(["--config", CONFIG_FILE]).current_dir(&self.folder);
        command.env(PORT_VARIABLE, free_port().to_string());
        command
    }

    #[track_caller]
    pub fn run(&self, arguments: &[&str]) -> Outcome {
        Process::run(&mut self.command(arguments))
    }

    #[track_caller]
    pub fn run_with_stdin(&self, arguments: &[&str], stdin: impl AsRef<[u8]>) -> Outcome {
        self.write("stdin", stdin);
        Process::run(self.command(arguments).stdin(File::open(self.path("stdin")).unwrap()))
    }

    /// `run --until-caught-up`, which must succeed.
    #[track_caller]
    pub fn catch_up(&self) -> Outcome {
        self.run(&["run", "--until-caught-up"]).exits(0)
    }

    /// The table by surrogate key, as [`fold`](super::fold) gives it.
    #[track_caller]
    pub fn export(&self) -> Vec<Value> {
        let mut rows = self.run(&["export"]).exits(0).json_lines();
        rows.sort_by_key(|row| row["surrogate_key"].as_i64());
        rows
    }

    /// Starts a command in the background.
    pub fn start(&self, arguments: &[&str]) -> Service {
        Service::start(&mut self.command(arguments))
    }
}

/// `dimstream` in the background. It dereferences to its process, for signals and the log.
pub struct Service {
    process: Process,
    port: u16,
}

impl Service {
    pub fn start(command: &mut Command) -> Self {
        let port = free_port();
        Self { process: Process::start(command.env(PORT_VARIABLE, port.to_string())), port }
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}{path}", self.port)
    }

    /// Waits for the server to listen, if it does not yet.
    #[track_caller]
    pub fn get(&mut self, path: &str) -> Response {
        let url = self.url(path);
        self.wait_for(&format!("an answer from {path}"), |_| http_get(&url))
    }

    /// The sum of a metric over its labels; 0 if it is not served.
    #[track_caller]
    pub fn metric(&mut self, name: &str) -> f64 {
        let metrics = self.get("/metrics").body;
        let samples = metrics.lines().filter(|line| line.split(['{', ' ']).next() == Some(name));
        samples.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
    }

    #[track_caller]
    pub fn wait_until_ready(&mut self) {
        let url = self.url("/readyz");
        self.wait_for("/readyz", |_| http_get(&url).filter(|response| response.status == 200));
    }
}

impl Deref for Service {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}

impl DerefMut for Service {
    fn deref_mut(&mut self) -> &mut Process {
        &mut self.process
    }
}
