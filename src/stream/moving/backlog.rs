//! Does a router's work from outside the service, where the order between source partitions matters.

use std::ops::{ControlFlow, Range};

use bumpalo::Bump;

use crate::codec::Record;
use crate::kafka::{KafkaError, Partition, Reader};
use crate::pipeline::{Origin, Outbox, Router};
use crate::stream::{Deployed, ServiceError};

/// Offsets of a topic's partitions, among which the order is free.
pub type Leg = Vec<(Partition, Range<i64>)>;

/// Routes a source's records to the inboxes, by way of `send`.
pub fn route(
    reader: &Reader,
    deployed: &Deployed,
    source: usize,
    leg: &Leg,
    mut send: impl FnMut(&mut Outbox) -> Result<(), KafkaError>,
) -> Result<(), ServiceError> {
    let (mut router, mut arena, mut out) =
        (Router::new(deployed.binding.clone(), source), Bump::new(), Outbox::default());
    let mut reached: hashbrown::HashMap<_, _> =
        leg.iter().map(|(partition, range)| (partition.index, range.start)).collect();
    let mut route_up_to = |partition: &Partition, records: &[Record<'_>], end: i64| {
        let origin = Origin { source, topic: &partition.topic, partition: partition.index };
        let start = reached.insert(partition.index, end).unwrap_or(end);
        router.route(origin, records, start..end, &mut arena, &mut out).map_err(|stopped| stopped.halt)?;
        Ok::<_, ServiceError>(send(&mut out)?)
    };
    reader.read_ranges(leg, |partition, records| {
        records.last().map(|last| route_up_to(partition, records, last.offset + 1)).transpose()?;
        Ok::<_, ServiceError>(ControlFlow::Continue(()))
    })?;
    // Transaction markers and compaction leave offsets with no record.
    leg.iter().try_for_each(|(partition, range)| route_up_to(partition, &[], range.end))
}
