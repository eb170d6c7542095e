//! Command lines for the Java servers.

use std::path::PathBuf;
use std::process::{Command, Stdio};

/// The folder with a server's jars, fetched on first need.
pub fn jars(server: &str) -> PathBuf {
    super::fetched("fetch-jars", server)
}

/// A JVM set to start fast on few cores.
pub fn java() -> Command {
    let mut command = Command::new("java");
    command.args(["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xshare:auto", "-XX:-UsePerfData"]);
    command.args(["-Xms256m", "-Xmx1g"]).stdin(Stdio::null());
    command
}

/// Runs one of the main classes of Kafka, its tools or Kafka Connect.
pub fn kafka_class(main: &str) -> Command {
    let mut command = java();
    command.arg("-Dorg.slf4j.simpleLogger.defaultLogLevel=warn").arg("-cp").arg(jars("kafka").join("*")).arg(main);
    command
}
