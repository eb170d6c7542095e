//! Keeps the reader on the partitions that tasks need. Tasks that share a partition share one pass over it, from the
//! earliest offset that any of them needs.

use std::collections::BTreeMap;

use super::Link;
use super::task::{Input, Task};
use crate::kafka::{Delivery, KafkaError, Partition, Tail};

/// Transaction markers, and records that have only just arrived, leave a reader a little short of the end.
const NEARLY_THERE: i64 = 500;

#[derive(Debug, Default)]
pub struct Reading(BTreeMap<Partition, Pass>);

#[derive(Debug)]
struct Pass {
    next: i64,
    /// Indexes into the worker's tasks.
    readers: Vec<(usize, Input)>,
}

impl Reading {
    /// Call this after any change to the tasks or to their phases, before the next fetch.
    pub fn follow(&mut self, tasks: &[Task], link: &mut impl Link) -> Result<(), KafkaError> {
        let mut wanted = BTreeMap::<_, Pass>::new();
        for (index, task) in tasks.iter().enumerate() {
            for (input, partition, next) in task.inputs() {
                let pass = wanted.entry(partition).or_insert(Pass { next, readers: Vec::new() });
                pass.next = pass.next.min(next);
                pass.readers.push((index, input));
            }
        }
        let mut starts = Vec::new();
        for (partition, pass) in &mut wanted {
            match self.0.get(partition).map(|current| current.next).filter(|current| *current <= pass.next) {
                Some(current) => {
                    pass.next = current;
                    self.0.remove(partition);
                }
                None => starts.push((partition.clone(), pass.next)),
            }
        }
        let stops: Vec<_> = std::mem::replace(&mut self.0, wanted).into_keys().collect();
        if !stops.is_empty() {
            link.stop_reading(&stops)?;
        }
        if starts.is_empty() { Ok(()) } else { link.start_reading(&starts) }
    }

    /// Makes the next `follow` start every pass again, from where its tasks stand.
    pub fn rewind(&mut self) {
        self.0.values_mut().for_each(|pass| pass.next = i64::MAX);
    }

    /// Notes a delivery. Returns the offset up to which its partition has now been read, and who reads it.
    pub fn advance(&mut self, delivery: &Delivery<'_>) -> Option<(i64, Vec<(usize, Input)>)> {
        let pass = self.0.get_mut(&Partition::new(delivery.topic, delivery.partition))?;
        let after_records = delivery.records.last().map_or(pass.next, |last| last.offset + 1);
        pass.next = if let Tail::End(end) = delivery.tail { after_records.max(end) } else { after_records };
        let reached = pass.next;
        if let Tail::OutOfRange = delivery.tail {
            // The reader has given the partition up, so no task may join this pass.
            pass.next = i64::MAX;
        }
        Some((reached, pass.readers.clone()))
    }

    /// About how many records of input the brokers hold that we have yet to take, each once for every task that reads it.
    pub fn behind(&self, link: &impl Link) -> i64 {
        let work = |(partition, pass): (&Partition, &Pass)| {
            let left = link.known_end(partition)?.checked_sub(pass.next)?;
            (left > NEARLY_THERE).then(|| left * pass.readers.len() as i64)
        };
        self.0.iter().filter(|(_, pass)| pass.readers[0].1 != Input::Changelog).filter_map(work).sum()
    }
}
