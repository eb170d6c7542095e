//! A real MariaDB server with a row-based binary log.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::process::Command;
use std::sync::LazyLock;

use mysql::prelude::Queryable;
use mysql::{Conn, Opts};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Kafka, Process, free_port, temp_folder, unique};

/// The user `root` logs in with no password.
pub struct MariaDb {
    _process: Process,
    port: u16,
    _folder: TempDir,
}

impl MariaDb {
    /// The server that all tests share, each in a database of its own.
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<MariaDb> = LazyLock::new(|| MariaDb::start(&[]));
        &SHARED
    }

    /// A private server. Each option is `--name=value`, and overrides ours.
    pub fn start(options: &[&str]) -> Self {
        let (port, folder) = (free_port(), temp_folder());
        let mut install = program("mariadb-install-db", &folder);
        Process::run(install.args(["--auth-root-authentication-method=normal", "--skip-test-db"])).exits(0);
        let mut command = program("mariadbd", &folder);
        command.args(["--bind-address=127.0.0.1", &format!("--port={port}"), "--socket=socket"]);
        command.args(["--log-bin=binlog", "--binlog-format=ROW", "--server-id=1", "--character-set-server=utf8mb4"]);
        let mut process = Process::start(command.args(options));
        process.wait_for("MariaDB to serve", |_| try_connect(port, "mysql").ok());
        Self { _process: process, port, _folder: folder }
    }

    /// Creates an empty database and gives its name.
    pub fn create_database(&self) -> String {
        let name = unique("db");
        self.connect("mysql").query_drop(format!("CREATE DATABASE {name}")).unwrap();
        name
    }

    pub fn url(&self, database: &str) -> String {
        url(self.port, database)
    }

    pub fn connect(&self, database: &str) -> Conn {
        try_connect(self.port, database).unwrap()
    }

    /// Debezium's settings for this database. A table's topic is `<topic_prefix>.<database>.<table>`.
    pub fn connector(&self, database: &str, topic_prefix: &str, kafka: &Kafka) -> Value {
        json!({
            "connector.class": "io.debezium.connector.mariadb.MariaDbConnector",
            "database.hostname": "127.0.0.1",
            "database.port": self.port,
            "database.user": "root",
            "database.server.id": fastrand::u32(2..1 << 30),
            "database.include.list": database,
            "schema.history.internal.kafka.bootstrap.servers": kafka.brokers(),
            "schema.history.internal.kafka.topic": format!("{topic_prefix}.schema-history"),
            "topic.prefix": topic_prefix,
            "topic.creation.default.partitions": 3,
            "topic.creation.default.replication.factor": -1,
            "poll.interval.ms": 20,
        })
    }
}

fn url(port: u16, database: &str) -> String {
    format!("mysql://root@127.0.0.1:{port}/{database}")
}

fn try_connect(port: u16, database: &str) -> mysql::Result<Conn> {
    Conn::new(Opts::from_url(&format!("{}?prefer_socket=false", url(port, database)))?)
}

fn program(name: &str, folder: &TempDir) -> Command {
    let path = folder.path().display();
    let mut command = Command::new(name);
    // Debian keeps the server in /usr/sbin, which only root has on the PATH.
    command.env("PATH", format!("{}:/usr/sbin", std::env::var("PATH").unwrap()));
    command.args(["--no-defaults", &format!("--datadir={path}"), &format!("--tmpdir={path}")]);
    command.args(["--innodb-log-file-size=16M", "--innodb-flush-log-at-trx-commit=2"]);
    if fs::metadata(folder).unwrap().uid() == 0 {
        command.arg("--user=root");
    }
    command
}
