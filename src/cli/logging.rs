//! Logs go to standard error, as text or JSON.

use std::io::IsTerminal;

use clap::{Args, ValueEnum};
use tracing_subscriber::EnvFilter;

#[derive(Debug, Args)]
pub struct Logging {
    /// How log lines are written
    #[arg(long, global = true, value_name = "FORMAT", env = "DIMSTREAM_LOG_FORMAT", default_value = "text")]
    log_format: Format,
    /// The least level that is logged [default: info]
    #[arg(long, global = true, value_name = "LEVEL", env = "DIMSTREAM_LOG_LEVEL")]
    log_level: Option<tracing::Level>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum Format {
    Text,
    Json,
}

impl Logging {
    /// `quiet` leaves out all but warnings, unless a level was asked for.
    pub fn start(&self, quiet: bool) {
        let level = self.log_level.unwrap_or(if quiet { tracing::Level::WARN } else { tracing::Level::INFO });
        // Libraries may log rows and secrets, so only our own lines pass.
        let filter = EnvFilter::new(format!("off,dimstream={level}"));
        let logs = tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr).with_target(false);
        match self.log_format {
            Format::Text => logs.with_ansi(std::io::stderr().is_terminal()).init(),
            Format::Json => logs.json().flatten_event(true).init(),
        }
    }

    /// Says why the command failed.
    pub fn report(&self, error: &anyhow::Error) {
        match self.log_format {
            Format::Text => eprintln!("error: {error:#}"),
            Format::Json => tracing::error!("{error:#}"),
        }
    }
}
