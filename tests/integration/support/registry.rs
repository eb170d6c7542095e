//! A real schema registry: Apicurio, through its Confluent-compatible API.

use std::sync::LazyLock;

use tempfile::TempDir;

use super::java::{jars, java};
use super::{Process, free_port, http_get, temp_folder};

pub struct Registry {
    _process: Process,
    /// What a client takes as the registry's URL. It has a path.
    pub url: String,
    _folder: TempDir,
}

impl Registry {
    /// The registry that all tests share. Subjects are named after topics, and so are unique with them.
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<Registry> = LazyLock::new(Registry::start);
        &SHARED
    }

    fn start() -> Self {
        let (port, folder) = (free_port(), temp_folder());
        let mut command = java();
        command.args(["-Dquarkus.http.host=127.0.0.1", &format!("-Dquarkus.http.port={port}")]);
        command.arg(format!("-Djava.io.tmpdir={}", folder.path().display())).current_dir(&folder);
        let mut process = Process::start(command.arg("-jar").arg(jars("registry").join("registry.jar")));
        let url = format!("http://127.0.0.1:{port}/apis/ccompat/v6");
        let subjects = format!("{url}/subjects");
        process.wait_for("the registry to serve", |_| http_get(&subjects).filter(|response| response.status == 200));
        Self { _process: process, url, _folder: folder }
    }
}
