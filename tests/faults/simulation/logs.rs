//! The model's partitions and transactions. A decided transaction's markers land one by one, as they do in Kafka.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::time::Duration;

use dimstream::kafka::{Committed, Partition};

use crate::support::Record;

#[derive(Default)]
pub struct Logs {
    pub partitions: BTreeMap<Partition, Log>,
    /// The group's offsets.
    pub committed: BTreeMap<Partition, Committed>,
    transactions: Vec<Transaction>,
    /// Those that are open, or have markers to write.
    unfinished: BTreeSet<usize>,
    epochs: BTreeMap<String, u32>,
}

#[derive(Default)]
pub struct Log {
    pub start: i64,
    /// By offset, with the transaction that wrote each. Markers and compacted records are `None`.
    entries: Vec<Option<(Record, Option<usize>)>>,
    /// The first offset of each transaction that has no marker here yet.
    unmarked: BTreeMap<usize, i64>,
}

struct Transaction {
    producer: String,
    opened: Duration,
    /// Whether it committed, once that is decided.
    outcome: Option<bool>,
    unmarked: BTreeSet<Partition>,
    pending_offsets: Vec<(Partition, Committed)>,
}

/// A transactional id and its epoch.
#[derive(Clone)]
pub struct Producer(String, u32);

impl Log {
    pub fn extent(&self) -> Range<i64> {
        self.start..self.entries.len() as i64
    }

    /// The last stable offset.
    pub fn stable_end(&self) -> i64 {
        self.unmarked.values().copied().min().unwrap_or(self.extent().end)
    }
}

impl Logs {
    /// Fences the id's earlier producer, and finishes its transaction.
    pub fn init_producer(&mut self, id: &str) -> Producer {
        self.finish_those_of(id);
        Producer(id.into(), *self.epochs.entry(id.into()).and_modify(|epoch| *epoch += 1).or_default())
    }

    pub fn is_fenced(&self, producer: &Producer) -> bool {
        self.epochs[&producer.0] != producer.1
    }

    pub fn begin(&mut self, producer: &Producer, opened: Duration) -> usize {
        self.finish_those_of(&producer.0);
        let (unmarked, pending_offsets) = Default::default();
        self.unfinished.insert(self.transactions.len());
        self.transactions.push(Transaction {
            producer: producer.0.clone(),
            opened,
            outcome: None,
            unmarked,
            pending_offsets,
        });
        self.transactions.len() - 1
    }

    /// Returns the offset after the record.
    pub fn append(&mut self, partition: &Partition, mut record: Record, transaction: Option<usize>) -> i64 {
        let log = self.partitions.get_mut(partition).unwrap_or_else(|| panic!("there is no {partition}"));
        let offset = log.extent().end;
        (record.partition, record.offset) = (Some(partition.index), Some(offset));
        if let Some(transaction) = transaction {
            log.unmarked.entry(transaction).or_insert(offset);
            self.transactions[transaction].unmarked.insert(partition.clone());
        }
        log.entries.push(Some((record, transaction)));
        offset + 1
    }

    pub fn add_offsets(&mut self, transaction: usize, offsets: &[(Partition, Committed)]) {
        self.transactions[transaction].pending_offsets = offsets.into();
    }

    /// Does nothing if the transaction has been aborted.
    pub fn commit(&mut self, transaction: usize) {
        self.transactions[transaction].outcome.get_or_insert(true);
    }

    pub fn has_pending_offsets(&self, partitions: &[Partition]) -> bool {
        let mut pending = self.unfinished.iter().flat_map(|index| &self.transactions[*index].pending_offsets);
        pending.any(|(partition, _)| partitions.contains(partition))
    }

    pub fn is_settled(&self) -> bool {
        self.unfinished.is_empty()
    }

    /// Aborts the transactions that were opened before a time, which fences their producers, and writes some markers.
    pub fn advance(&mut self, timed_out_before: Duration, random: &mut fastrand::Rng) {
        for index in self.unfinished.clone() {
            let transaction = &mut self.transactions[index];
            if transaction.outcome.is_none() && transaction.opened < timed_out_before {
                transaction.outcome = Some(false);
                *self.epochs.get_mut(&transaction.producer).unwrap() += 1;
            }
            if transaction.outcome.is_some() {
                self.mark(index, || random.bool());
            }
        }
    }

    /// The committed records among these offsets, which must be stable.
    pub fn read(&self, partition: &Partition, offsets: Range<i64>) -> Vec<Record> {
        let entries = self.partitions[partition].entries[offsets.start as usize..offsets.end as usize].iter().flatten();
        let is_committed = |index: usize| self.transactions[index].outcome == Some(true);
        entries
            .filter(|(_, transaction)| transaction.is_none_or(is_committed))
            .map(|(record, _)| record.clone())
            .collect()
    }

    /// Keeps only the last stable record of each key.
    pub fn compact(&mut self, partition: &Partition) {
        let mut keys = BTreeSet::new();
        for record in self.read(partition, 0..self.partitions[partition].stable_end()).into_iter().rev() {
            if !keys.insert(record.key) {
                self.partitions.get_mut(partition).unwrap().entries[record.offset.unwrap() as usize] = None;
            }
        }
    }

    fn finish_those_of(&mut self, producer: &str) {
        for index in self.unfinished.clone() {
            if self.transactions[index].producer == producer {
                self.transactions[index].outcome.get_or_insert(false);
                self.mark(index, || true);
            }
        }
    }

    fn mark(&mut self, index: usize, mut lands: impl FnMut() -> bool) {
        let transaction = &mut self.transactions[index];
        for partition in transaction.unmarked.extract_if(.., |_| lands()) {
            let log = self.partitions.get_mut(&partition).unwrap();
            log.unmarked.remove(&index);
            log.entries.push(None);
        }
        if lands() {
            self.committed.extend(transaction.pending_offsets.drain(..).filter(|_| transaction.outcome == Some(true)));
        }
        if transaction.unmarked.is_empty() && transaction.pending_offsets.is_empty() {
            self.unfinished.remove(&index);
        }
    }
}
