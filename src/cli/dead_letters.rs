//! `dimstream dead-letters`

use std::collections::BTreeMap;
use std::io::{self, BufWriter, IsTerminal, Write};

use clap::{Args, Subcommand};
use serde_json::{Value as Json, json};

use super::flags::ConfigFile;
use super::{Ended, print, screen};
use crate::config::Plan;
use crate::dimension::Value;
use crate::pipeline::{Rejection, Replay, Verdict};
use crate::stream::DeadLetters as Topic;

#[derive(Debug, Args)]
pub struct DeadLetters {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    config: ConfigFile,
    /// The dimension, if the config has several
    #[arg(long, global = true, value_name = "NAME")]
    dimension: Option<String>,
    /// Only the dead letters of this source
    #[arg(long, global = true, value_name = "NAME")]
    source: Option<String>,
    /// Only the dead letters with this code, such as wrong_type
    #[arg(long, global = true, value_name = "CODE")]
    code: Option<String>,
}

#[derive(Debug, Subcommand)]
enum Action {
    /// Show what was rejected and why: a table on a terminal, and otherwise JSON Lines with each record
    List,
    /// Feed the rejected records in again, and say what becomes of each
    Replay {
        /// Send nothing
        #[arg(long)]
        dry_run: bool,
    },
}

impl DeadLetters {
    pub fn run(self) -> anyhow::Result<Ended> {
        let plan = self.config.load()?;
        let dimension = plan.dimension(self.dimension.as_deref())?;
        self.source.as_deref().map(|name| dimension.source(Some(name))).transpose()?;
        let topic = Topic::open(&plan, dimension)?;
        match self.action {
            Action::List => self.list(&topic),
            Action::Replay { dry_run } => self.replay(&plan, &topic, dry_run),
        }
    }

    fn is_chosen(&self, rejection: &Rejection<'_>) -> bool {
        self.source.as_ref().is_none_or(|source| source == rejection.source)
            && self.code.as_ref().is_none_or(|code| code == rejection.code)
    }

    fn list(&self, topic: &Topic) -> anyhow::Result<Ended> {
        let (mut out, mut rows, mut counts) = (BufWriter::new(io::stdout()), Vec::new(), BTreeMap::new());
        let on_terminal = io::stdout().is_terminal();
        topic.for_each(|rejection| {
            let Rejection { replay: Replay { topic, partition, record }, source, code, message, applied, .. } =
                *rejection;
            if !self.is_chosen(rejection) {
                return anyhow::Ok(());
            }
            *counts.entry(code.to_owned()).or_default() += 1;
            let time = Value::Timestamp(record.timestamp).to_string();
            if on_terminal {
                rows.push(vec![
                    topic.into(),
                    partition.to_string(),
                    record.offset.to_string(),
                    time,
                    code.into(),
                    message.into(),
                ]);
                return Ok(());
            }
            let mut line = place(rejection);
            line.extend(
                [
                    ("time", json!(time)),
                    ("source", json!(source)),
                    ("message", json!(message)),
                    ("applied", json!(applied)),
                ]
                .map(|(name, value)| (name.to_owned(), value)),
            );
            for (name, bytes) in [("key", record.key), ("value", record.value)] {
                match bytes.map(str::from_utf8).transpose() {
                    Ok(text) => line.insert(name.into(), text.into()),
                    Err(_) => line
                        .insert(format!("{name}_base64"), Value::Bytes(bytes.unwrap_or_default()).to_string().into()),
                };
            }
            Ok(writeln!(out, "{}", Json::from(line))?)
        })?;
        out.flush()?;
        if !rows.is_empty() {
            print(&screen::table(["topic", "partition", "offset", "time", "code", "message"], rows))?;
        }
        summarise(&counts);
        Ok(Ended::Done)
    }

    fn replay(&self, plan: &Plan, topic: &Topic, dry_run: bool) -> anyhow::Result<Ended> {
        let (mut counts, mut printed) = (BTreeMap::new(), Ok(Ended::Done));
        topic.replay(plan, &|rejection| self.is_chosen(rejection), dry_run, &mut |rejection, verdict| {
            let (outcome, cause) = match verdict {
                Verdict::Applied => (if dry_run { "replayable" } else { "replayed" }, None),
                Verdict::Needless => ("needless", None),
                Verdict::Superseded => ("superseded", None),
                Verdict::Rejected(cause) => ("rejected", Some(cause)),
            };
            *counts.entry(outcome.to_owned()).or_default() += 1;
            let mut line = place(rejection);
            line.insert("outcome".into(), outcome.into());
            line.extend(cause.map(|cause| ("cause".into(), cause.into())));
            // The replay goes on even if nobody reads of it.
            if printed.is_ok() {
                printed = print(&format!("{}\n", Json::from(line)));
            }
        })?;
        summarise(&counts);
        printed
    }
}

fn place(rejection: &Rejection<'_>) -> serde_json::Map<String, Json> {
    let Replay { topic, partition, record } = rejection.replay;
    let fields = [
        ("topic", json!(topic)),
        ("partition", json!(partition)),
        ("offset", json!(record.offset)),
        ("code", json!(rejection.code)),
    ];
    fields.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
}

fn summarise(counts: &BTreeMap<String, u64>) {
    let parts: Vec<_> = counts.iter().map(|(what, count)| format!("{count} {}", screen::inert(what))).collect();
    eprintln!("dead letters: {}", if parts.is_empty() { "none".into() } else { parts.join(", ") });
}
