//! The command line: one file for each command. Nothing else in the crate prints.

mod apply;
mod carry_on;
mod dead_letters;
mod demo;
mod erase;
mod export;
mod files;
mod flags;
mod history;
mod import;
mod init;
mod logging;
mod publish;
mod reshard;
mod run;
mod schema;
mod screen;
mod signals;
mod sink;
mod test;
mod validate;
mod verify;

use std::io::Write;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::config::ConfigError;
use crate::pipeline::LocalError;
use crate::stream::ServiceError;

/// A streaming engine for slowly changing dimensions.
#[derive(Debug, Parser)]
#[command(name = "dimstream", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    logging: logging::Logging,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Run the service: changes in from Kafka, dimension events out
    Run(run::Run),
    /// Show the service at work, with nothing else installed
    Demo(demo::Demo),
    /// Write the dimension table as JSON Lines, CSV or Parquet
    Export(export::Export),
    /// Show one member's timeline
    History(history::History),
    /// Apply CSV or JSON Lines files to local state, and print the events
    Apply(apply::Apply),
    /// Send CSV or JSON Lines files to the service, through Kafka
    Publish(publish::Publish),
    /// See what was rejected, or feed it in again
    DeadLetters(dead_letters::DeadLetters),
    /// Check the config, and show which field feeds which column
    Validate(validate::Validate),
    /// Run the config's given / expect cases
    Test(test::Test),
    /// Let a dimension go on after its input was deleted unread, or its source topic was made again
    CarryOn(carry_on::CarryOn),
    /// Take over a dimension table that another tool built, history and keys included
    Import(import::Import),
    /// Blank a member's values in every version, everywhere, and keep its surrogate keys
    Erase(erase::Erase),
    /// With the service stopped, move a dimension to another partition count or placement
    Reshard(reshard::Reshard),
    /// Draft a config from a topic or a file, and print it
    Init(init::Init),
    /// Print the config's JSON Schema, or the schema of a dimension's output
    Schema(schema::Schema),
    /// Print completions for a shell
    Completions { shell: clap_complete::Shell },
    /// Keep a warehouse table equal to a dimension
    Sink(sink::Sink),
    /// Compare a warehouse table with its dimension, and name the rows that differ
    Verify(verify::Verify),
}

/// How a command that did not fail has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Ended {
    Done,
    /// Done, but for some rows of a file.
    WithRejects,
}

pub fn main() -> ExitCode {
    let cli = Cli::parse();
    cli.logging.start(matches!(cli.command, Command::Demo(_) | Command::Validate(_) | Command::Test(_)));
    let outcome = match cli.command {
        Command::Run(command) => command.run(),
        Command::Demo(command) => command.run(),
        Command::Export(command) => command.run(),
        Command::History(command) => command.run(),
        Command::Apply(command) => command.run(),
        Command::Publish(command) => command.run(),
        Command::DeadLetters(command) => command.run(),
        Command::Validate(command) => command.run(),
        Command::Test(command) => command.run(),
        Command::CarryOn(command) => command.run(),
        Command::Init(command) => command.run(),
        Command::Schema(command) => command.run(),
        Command::Completions { shell } => print(&completions(shell)),
        Command::Sink(command) => command.run(),
        Command::Verify(command) => command.run(),
        Command::Import(command) => command.run(),
        Command::Erase(command) => command.run(),
        Command::Reshard(command) => command.run(),
    };
    match outcome {
        Ok(Ended::Done) => ExitCode::SUCCESS,
        Ok(Ended::WithRejects) => ExitCode::from(3),
        Err(error) => {
            cli.logging.report(&error);
            let in_config = error.is::<ConfigError>()
                || matches!(error.downcast_ref(), Some(ServiceError::Config(_)))
                || matches!(error.downcast_ref(), Some(LocalError::Config(_)));
            ExitCode::from(if in_config { 2 } else { 1 })
        }
    }
}

fn completions(shell: clap_complete::Shell) -> String {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "dimstream", &mut script);
    String::from_utf8_lossy(&script).into_owned()
}

/// Unlike `print!`, it does not panic when the reader has gone.
fn print(text: &str) -> anyhow::Result<Ended> {
    std::io::stdout().write_all(text.as_bytes())?;
    Ok(Ended::Done)
}
