//! Sends the events that a table refused to the dimension's dead-letter topic.

use std::collections::BTreeMap;
use std::ops::{ControlFlow, Range};

use super::batch::Refusal;
use crate::config::Dimension;
use crate::kafka::{Cluster, KafkaError, Partition, Producer, Reader};
use crate::pipeline::{DeadLetter, Origin};

/// What any broker takes, unless it is told otherwise.
const MOST_BYTES: usize = 1_000_000;

/// Refusals are rare, so their events are read again rather than all events kept.
pub fn send(cluster: &Cluster, dimension: &Dimension, topic: &str, refusals: &[Refusal]) -> Result<(), KafkaError> {
    let faults: BTreeMap<_, _> = refusals.iter().filter_map(|refusal| Some((refusal.place?, &refusal.fault))).collect();
    let mut ranges: BTreeMap<i32, Range<i64>> = BTreeMap::new();
    for (partition, offset) in faults.keys() {
        ranges.entry(*partition).or_insert(*offset..*offset).end = offset + 1;
    }
    if ranges.is_empty() {
        return Ok(());
    }
    let ranges: Vec<_> = ranges.into_iter().map(|(index, range)| (Partition::new(topic, index), range)).collect();
    let producer = Producer::new(&cluster.settings, None, MOST_BYTES)?;
    let destination = Partition::new(&dimension.output.dead_letters, 0);
    Reader::new(&cluster.settings)?.read_ranges(&ranges, |partition, records| {
        for record in records {
            let Some(fault) = faults.get(&(partition.index, record.offset)) else { continue };
            let origin = Origin { source: 0, topic, partition: partition.index };
            // The dimension has the change, so there is nothing for a replay to do.
            let letter = DeadLetter::new(record, origin, dimension, fault, true, MOST_BYTES);
            producer.send_with_headers(
                &destination,
                letter.key.as_deref(),
                letter.value.as_deref(),
                &letter.headers,
            )?;
        }
        Ok::<_, KafkaError>(ControlFlow::Continue(()))
    })?;
    producer.flush()
}
