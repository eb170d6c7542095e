//! What a batch of one dimension's records gives rise to.

use std::ops::Range;

use super::DeadLetter;
use crate::config::spec::OnError;
use crate::dimension::{Code, EventKind, Outcome};

#[derive(Debug, Default)]
pub struct Outbox {
    /// The keys and values of `messages`, end to end.
    pub bytes: Vec<u8>,
    pub messages: Vec<Message>,
    pub dead_letters: Vec<DeadLetter>,
    pub tally: Tally,
}

#[derive(Clone, Debug)]
pub struct Message {
    pub destination: Destination,
    pub partition: i32,
    pub key: Range<usize>,
    /// Empty in a tombstone.
    pub value: Range<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Destination {
    /// An index into the dimension's output topics.
    Output(usize),
    Inbox,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub changed: u64,
    pub unchanged: u64,
    pub replayed: u64,
    pub filtered: u64,
    /// Records that are no change, such as the tombstone after a delete.
    pub ignored: u64,
    pub rejected: u64,
    /// By `EventKind`.
    pub events: [u64; EventKind::ALL.len()],
    /// The code of each record that was rejected, or applied with a report.
    pub faults: Vec<Code>,
    /// The Kafka timestamp of the oldest record.
    pub oldest: Option<i64>,
}

impl Outbox {
    pub fn key(&self, message: &Message) -> &[u8] {
        &self.bytes[message.key.clone()]
    }

    pub fn value(&self, message: &Message) -> &[u8] {
        &self.bytes[message.value.clone()]
    }

    /// Notes the fault of a record that was rejected or, less a part, `applied`.
    pub fn report(&mut self, code: Code, applied: bool, on_error: OnError, letter: impl FnOnce() -> DeadLetter) {
        self.tally.rejected += u64::from(!applied);
        self.tally.faults.push(code);
        if applied || on_error != OnError::Skip {
            self.dead_letters.push(letter());
        }
    }

    /// Does work whose events count, but whose changes are no records.
    pub fn uncounted<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let Tally { changed, unchanged, replayed, .. } = self.tally;
        let outcome = work(self);
        (self.tally.changed, self.tally.unchanged, self.tally.replayed) = (changed, unchanged, replayed);
        outcome
    }

    /// If both are empty, leaves this one with the larger of their buffers and the other with none.
    pub fn take_room_from(&mut self, other: &mut Self) {
        if self.messages.is_empty() && other.messages.is_empty() {
            let (bytes, messages) = (std::mem::take(&mut other.bytes), std::mem::take(&mut other.messages));
            if bytes.capacity() > self.bytes.capacity() {
                (self.bytes, self.messages) = (bytes, messages);
            }
        }
    }

    /// Keeps the tally, which is taken once its transaction commits.
    pub fn clear(&mut self) {
        self.bytes.clear();
        self.messages.clear();
        self.dead_letters.clear();
    }
}

impl Tally {
    #[inline]
    pub fn count_of(&mut self, outcome: Outcome) -> &mut u64 {
        match outcome {
            Outcome::Changed => &mut self.changed,
            Outcome::Unchanged => &mut self.unchanged,
            Outcome::Replayed => &mut self.replayed,
        }
    }

    pub fn outcomes(&self) -> [(&'static str, u64); 6] {
        [
            ("changed", self.changed),
            ("unchanged", self.unchanged),
            ("replayed", self.replayed),
            ("filtered", self.filtered),
            ("ignored", self.ignored),
            ("rejected", self.rejected),
        ]
    }
}
