//! A real PostgreSQL server, set up for logical decoding.

use std::fs;
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use postgres::{Client, NoTls};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Process, Signal, free_port, temp_folder, unique};

/// The user and group `nobody`. PostgreSQL refuses to run as root.
const UNPRIVILEGED: u32 = 65534;

/// The user `postgres` logs in with no password.
pub struct Postgres {
    process: Option<Process>,
    pub port: u16,
    settings: Vec<String>,
    folder: TempDir,
}

impl Postgres {
    /// The server that all tests share, each in a database of its own.
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<Postgres> = LazyLock::new(|| Postgres::start(&[]));
        &SHARED
    }

    /// A private server. Each setting is `name=value`, and overrides ours.
    pub fn start(settings: &[&str]) -> Self {
        let settings = settings.iter().map(ToString::to_string).collect();
        let mut server = Self { process: None, port: free_port(), settings, folder: temp_folder() };
        if fs::metadata(server.folder()).unwrap().uid() == 0 {
            chown(server.folder(), Some(UNPRIVILEGED), Some(UNPRIVILEGED)).unwrap();
        }
        let options = ["--username=postgres", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync"];
        Process::run(server.program("initdb").args(options)).exits(0);
        server.restart();
        server
    }

    /// The server's data folder. Its owner is the user that the server runs as.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Ends the server at once, with no checkpoint, so that it recovers from its log when restarted.
    pub fn crash(&mut self) {
        self.process.take().expect("PostgreSQL is not running").stop(Signal::Quit);
    }

    /// Starts a crashed server again, on the same port and data.
    pub fn restart(&mut self) {
        let mut command = self.program("postgres");
        let ours = ["listen_addresses=127.0.0.1", "unix_socket_directories=", "wal_level=logical", "fsync=off"];
        for setting in ours.into_iter().chain(self.settings.iter().map(String::as_str)) {
            command.args(["-c", setting]);
        }
        // SIGKILL would leave its shared memory behind.
        let mut process = Process::start_ending_by(Signal::Quit, command.args(["-p", &self.port.to_string()]));
        process.wait_for("PostgreSQL to serve", |_| Client::connect(&self.url("postgres"), NoTls).ok());
        self.process = Some(process);
    }

    /// Creates an empty database and gives its name.
    pub fn create_database(&self) -> String {
        let name = unique("db");
        self.connect("postgres").batch_execute(&format!("CREATE DATABASE {name}")).unwrap();
        name
    }

    pub fn url(&self, database: &str) -> String {
        format!("postgresql://postgres@127.0.0.1:{}/{database}", self.port)
    }

    pub fn connect(&self, database: &str) -> Client {
        Client::connect(&self.url(database), NoTls).unwrap()
    }

    /// The rows of a query, as JSON objects.
    pub fn rows(&self, database: &str, query: &str) -> Vec<Value> {
        let rows = self.connect(database).query(&format!("SELECT row_to_json(q)::text FROM ({query}) q"), &[]).unwrap();
        rows.iter().map(|row| serde_json::from_str(row.get(0)).unwrap()).collect()
    }

    /// Debezium's settings for this database. A table's topic is `<topic_prefix>.public.<table>`.
    pub fn connector(&self, database: &str, topic_prefix: &str) -> Value {
        json!({
            "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
            "database.hostname": "127.0.0.1",
            "database.port": self.port,
            "database.user": "postgres",
            "database.dbname": database,
            "plugin.name": "pgoutput",
            "slot.name": unique("slot"),
            "topic.prefix": topic_prefix,
            "topic.creation.default.partitions": 3,
            "topic.creation.default.replication.factor": -1,
            "poll.interval.ms": 20,
        })
    }

    fn program(&self, name: &str) -> Command {
        let owner = fs::metadata(self.folder()).unwrap();
        let mut command = Command::new(programs_folder().join(name));
        command.uid(owner.uid()).gid(owner.gid()).current_dir("/").env("PGDATA", self.folder());
        command
    }
}

/// Debian keeps the server's programs off the `PATH`, in a folder for each version. Empty elsewhere.
fn programs_folder() -> PathBuf {
    let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    versions
        .map(|version| version.path().join("bin"))
        .filter(|bin| bin.join("initdb").exists())
        .max()
        .unwrap_or_default()
}
