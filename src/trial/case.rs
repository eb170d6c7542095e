//! Takes one `given` / `expect` case through its steps.

use std::sync::Arc;

use serde_json::Value as Json;

use super::Trial;
use super::compare::{self, Columns};
use crate::codec::Record;
use crate::codec::json::text_of;
use crate::config::spec::TestSpec;
use crate::config::{ConfigError, Plan, require};
use crate::dimension::calendar::DAY;
use crate::dimension::parse_instant;
use crate::pipeline::{CODE_HEADER, DeadLetter, Halt, MESSAGE_HEADER};
use crate::state::MemoryDisk;

/// 2000-01-01, the time of a first record that has none. Each further one comes a day after the one before.
const FIRST_TIME: i64 = 10_957 * DAY;

struct Run<'c> {
    trial: Trial,
    source: Option<&'c str>,
    next_time: i64,
}

/// Returns the lines that say how the first step that fails differs from what it expects; none if the case passes.
/// An error is a fault of the case itself.
pub fn run_case(plan: &Plan, case: &TestSpec) -> Result<Vec<String>, ConfigError> {
    let steps = || std::iter::once(case).chain(&case.then);
    require!(
        steps().any(|step| step.expect.is_some()
            || step.events.is_some()
            || step.stops.is_some()
            || !step.dead_letters.is_empty()),
        "it checks nothing; add `expect`, `events`, `dead_letters` or `stops`"
    );
    require!(
        case.then.iter().all(|step| step.then.is_empty() && step.dimension.is_none()),
        "a step under `then` takes no `then` or `dimension` of its own"
    );
    let mut dimension = plan.dimension(case.dimension.as_deref())?.clone();
    if let Some(spec) = &case.config {
        dimension = Arc::new(dimension.reconfigured(spec)?);
    }
    let trial = Trial::new(&dimension, Arc::new(MemoryDisk::default())).map_err(|halt| halt.to_string())?;
    let mut run = Run { trial, source: None, next_time: FIRST_TIME };
    for (step, number) in steps().zip(1..) {
        let mut differences = run.step(step)?;
        if !differences.is_empty() {
            if !case.then.is_empty() {
                let name = step.name.as_ref().filter(|_| number > 1).map(|name| format!(" ({name})"));
                differences.insert(0, format!("in step {number}{}", name.unwrap_or_default()));
            }
            return Ok(differences);
        }
    }
    Ok(Vec::new())
}

impl<'c> Run<'c> {
    fn step(&mut self, step: &'c TestSpec) -> Result<Vec<String>, ConfigError> {
        self.source = step.source.as_deref().or(self.source);
        let mut outcome = Ok(());
        if let Some(spec) = &step.config {
            outcome = self.trial.restart(&Arc::new(self.trial.dimension().reconfigured(spec)?));
        }
        for record in &step.given {
            if outcome.is_ok() {
                outcome = self.give(record)?;
            }
        }
        let dimension = self.trial.dimension().clone();
        let (columns, mut lines) = (Columns(&dimension.rules.table), Vec::new());
        let mut section = |title: &str, diff: Vec<String>| {
            lines.extend((!diff.is_empty()).then(|| format!("{title}:")));
            lines.extend(diff.into_iter().map(|line| format!("  {line}")));
        };
        let stopped = outcome.err().map(|halt| halt.to_string());
        section("stops", compare::messages(step.stops.as_slice(), stopped.as_slice()));
        let dead_letters: Vec<_> = self.trial.out.dead_letters.iter().map(describe).collect();
        section("dead_letters", compare::messages(&step.dead_letters, &dead_letters));
        if let Some(expected) = &step.events {
            section("events", columns.events(expected, &self.trial.events())?);
        }
        if let Some(expected) = &step.expect {
            section("expect", columns.rows(expected, &self.trial.table().map_err(|error| error.to_string())?)?);
        }
        self.trial.out.clear();
        Ok(lines)
    }

    fn give(&mut self, record: &Json) -> Result<Result<(), Halt>, ConfigError> {
        let mut value = record.clone();
        let mut take = |name: &str| value.as_object_mut()?.shift_remove(name).as_ref().map(text_of);
        let (time, source, key) = (take("$time"), take("$source"), take("$key"));
        let source = self.trial.dimension().source(source.as_deref().or(self.source));
        let source = source.map_err(|error| error.0.replace("--source", "`source` or `$source`"))?;
        let timestamp = time.as_deref().map_or(Ok(self.next_time), parse_instant)?;
        self.next_time = timestamp + DAY;
        let is_tombstone = key.is_some() && value.as_object().is_some_and(|fields| fields.is_empty());
        let value = (!is_tombstone).then(|| text_of(&value));
        let [key, value] = [&key, &value].map(|part| part.as_deref().map(str::as_bytes));
        Ok(self.trial.give(source, Record { timestamp, key, value, ..Record::default() }))
    }
}

fn describe(letter: &DeadLetter) -> String {
    format!("{}: {}", letter.header(CODE_HEADER), letter.header(MESSAGE_HEADER))
}
