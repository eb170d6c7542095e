//! TLS and logins.

use std::fs;
use std::os::unix::fs::{MetadataExt, chown};
use std::path::Path;

use mysql::prelude::Queryable;
use serde_json::json;

use super::apply;
use crate::support::{MariaDb, Postgres, Project, certify, temp_folder};

/// One that signs itself, with a key that belongs to the folder's owner.
fn make_certificate(folder: &Path, name: &str) {
    certify(folder, name, "-noenc");
    chown(folder.join(format!("{name}.key")), Some(fs::metadata(folder).unwrap().uid()), None).unwrap();
}

/// The server at `url` takes `etl` with the password `hunter2`, over TLS only, and shows `server.pem`.
fn check_server(url: &str, folder: &Path) {
    let project = Project::new("");
    let try_with = |password: &str, parameters: &str, code| {
        let url = url.replacen("postgres@", "root@", 1).replace("root@", &format!("etl:{password}@"));
        let parameters = parameters.replace("FOLDER", folder.to_str().unwrap());
        project.configure(&format!(
            "dimensions:\n  d: {{key: id, columns: {{id: int}}, sink: {{url: '{url}?{parameters}'}}}}"
        ));
        let outcome = apply(&project, "2024-01-01", &[json!({"id": 1})], code);
        assert!(!outcome.log.contains("hunter"), "{}", outcome.log);
        outcome
    };
    make_certificate(folder, "other");
    try_with("hunter2", "", 0);
    try_with("hunter2", "sslmode=verify-full&sslrootcert=FOLDER/server.pem", 0);
    try_with("hunter2", "sslrootcert=FOLDER/other.pem", 1).says("certificate");
    try_with("hunter2", "sslmode=verify-full", 1).says("certificate");
    try_with("hunter2", "sslmode=disable", 1).says("cannot connect to");
    try_with("hunter3", "sslmode=require", 1).says("cannot connect to");
}

#[test]
fn postgres_over_tls() {
    let mut server = Postgres::start(&[]);
    let setup = "CREATE USER etl SUPERUSER PASSWORD 'hunter2'";
    make_certificate(server.folder(), "server");
    for statement in [setup, "ALTER SYSTEM SET ssl = on", "ALTER SYSTEM SET ssl_cert_file = 'server.pem'"] {
        server.connect("postgres").batch_execute(statement).unwrap();
    }
    let access = "host all postgres 127.0.0.1/32 trust\nhostssl all etl 127.0.0.1/32 scram-sha-256\n";
    fs::write(server.folder().join("pg_hba.conf"), access).unwrap();
    server.crash();
    server.restart();
    check_server(&server.url("postgres"), server.folder());
}

#[test]
fn mariadb_over_tls() {
    let folder = temp_folder();
    make_certificate(folder.path(), "server");
    let [certificate, key] = [("cert", "pem"), ("key", "key")]
        .map(|(option, ending)| format!("--ssl-{option}={}/server.{ending}", folder.path().display()));
    let server = MariaDb::start(&[&certificate, &key]);
    server
        .connect("mysql")
        .query_drop("GRANT ALL ON *.* TO etl@'127.0.0.1' IDENTIFIED BY 'hunter2' REQUIRE SSL")
        .unwrap();
    check_server(&server.url(&server.create_database()), folder.path());
}
