//! The latest dead letters, for the status page.

use std::collections::{BTreeMap, VecDeque};

use serde::Serialize;

use crate::dimension::Value;
use crate::pipeline::{CODE_HEADER, MESSAGE_HEADER, OFFSET_HEADER, PARTITION_HEADER, TOPIC_HEADER};
use crate::stream::task::Task;

const RECENT_DEAD_LETTERS: usize = 20;

/// The latest of each dimension, newest first.
#[derive(Debug, Default)]
pub struct RecentDeadLetters(BTreeMap<String, VecDeque<DeadLetterNote>>);

/// Says where a dead letter came from and what is wrong. It holds nothing of the record, so erasure need not reach it.
#[derive(Clone, Debug, Serialize)]
pub struct DeadLetterNote {
    pub time: String,
    pub code: String,
    pub message: String,
    pub topic: String,
    pub partition: Option<i64>,
    pub offset: Option<i64>,
}

impl RecentDeadLetters {
    /// Notes the last of those in a task's outbox.
    pub(in crate::stream) fn note(&mut self, task: &Task, now: impl Fn() -> i64) {
        let letters = &task.outbox.dead_letters;
        for letter in &letters[letters.len().saturating_sub(RECENT_DEAD_LETTERS)..] {
            let note = DeadLetterNote {
                time: Value::Timestamp(now()).to_string(),
                code: letter.header(CODE_HEADER),
                message: letter.header(MESSAGE_HEADER),
                topic: letter.header(TOPIC_HEADER),
                partition: letter.header(PARTITION_HEADER).parse().ok(),
                offset: letter.header(OFFSET_HEADER).parse().ok(),
            };
            self.add(task.deployed.name(), [note]);
        }
    }

    pub(super) fn of(&self, dimension: &str) -> Vec<DeadLetterNote> {
        self.0.get(dimension).into_iter().flatten().cloned().collect()
    }

    pub(super) fn append(&mut self, newer: Self) {
        newer.0.into_iter().for_each(|(dimension, notes)| self.add(&dimension, notes.into_iter().rev()));
    }

    fn add(&mut self, dimension: &str, oldest_first: impl IntoIterator<Item = DeadLetterNote>) {
        let notes = self.0.entry(dimension.into()).or_default();
        oldest_first.into_iter().for_each(|note| notes.push_front(note));
        notes.truncate(RECENT_DEAD_LETTERS);
    }
}
