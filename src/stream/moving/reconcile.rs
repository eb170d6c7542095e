//! After an import, finds the members that were deleted before the connector's snapshot, of which no record tells.
//!
//! It watches the source's topic for the end of a snapshot taken after the cutover, and then posts a letter to every
//! shard, behind all of the snapshot's rows. Doing that twice does no harm, so each instance may.

use std::ops::ControlFlow;
use std::time::Duration;

use bumpalo::Bump;

use super::backlog::{self, Leg};
use crate::codec::debezium::Operation;
use crate::codec::{Decoder, Mapper, Undecoded};
use crate::config::Dimension;
use crate::config::spec::Envelope;
use crate::dimension::calendar::SECOND;
use crate::dimension::{Action, Role};
use crate::kafka::{Cluster, Producer, Reader};
use crate::pipeline::{Notice, Outbox};
use crate::stream::bookmark::next_offsets;
use crate::stream::catalog::Catalog;
use crate::stream::{Deployed, ServiceError, Topology, now};

/// A snapshot's earlier rows may reach other partitions after its last row has reached its own.
const STRAGGLERS_MICROS: i64 = 3 * SECOND;
const LOOK_EVERY: Duration = Duration::from_millis(500);

#[derive(Debug)]
pub struct Reconciler {
    deployed: Deployed,
    source: usize,
    topic: String,
    cutover: i64,
    /// By partition, the next offset to look at.
    reached: hashbrown::HashMap<i32, i64>,
    found: Found,
}

/// Of the records after the cutover.
#[derive(Debug, Default)]
struct Found {
    snapshot_rows: bool,
    logged_changes: bool,
    /// When the connector read the last row, and that record's timestamp.
    end: Option<(i64, i64)>,
    /// Whether a partition starts in the middle of the snapshot, as far as anyone can tell.
    is_cut: bool,
}

impl Reconciler {
    /// The source whose snapshot is the whole table. Among several masters there is no telling whose a member is.
    pub fn source(dimension: &Dimension) -> Option<usize> {
        let mut masters = dimension.sources.iter().enumerate().filter(|(_, source)| source.rule.role == Role::Master);
        let (index, source) = masters.next().filter(|_| masters.next().is_none())?;
        (source.spec.envelope == Envelope::Debezium && source.spec.topic.is_some()).then_some(index)
    }

    /// One for each dimension that awaits a snapshot.
    pub fn all(topology: &Topology) -> Vec<Self> {
        let new = |deployed: &Deployed| {
            let (cutover, dimension) = (deployed.binding.manifest.awaits_snapshot?, &deployed.binding.dimension);
            let source = Self::source(dimension).filter(|_| topology.read_sources(deployed).next().is_some())?;
            let (topic, (reached, found)) = (dimension.sources[source].spec.topic.clone()?, Default::default());
            Some(Self { deployed: deployed.clone(), source, topic, cutover, reached, found })
        };
        topology.dimensions.iter().filter_map(new).collect()
    }

    pub fn look_once(mut self, cluster: &Cluster, goes_on: &dyn Fn() -> bool) -> Result<(), ServiceError> {
        self.step(cluster, &Reader::new(&cluster.settings)?, goes_on).map(drop)
    }

    /// Returns when the matter is settled, or `goes_on` says no.
    pub fn watch(mut self, cluster: &Cluster, goes_on: &dyn Fn() -> bool) {
        while goes_on() {
            // After an error the reader may be left on its partitions.
            let watched = Reader::new(&cluster.settings).map_err(ServiceError::from).and_then(|reader| {
                while goes_on() && !self.step(cluster, &reader, goes_on)? {
                    std::thread::sleep(LOOK_EVERY);
                }
                Ok(())
            });
            let Err(error) = watched else { return };
            crate::kafka::warn(&error.to_string());
            std::thread::sleep(LOOK_EVERY);
        }
    }

    /// Looks at the records that have come since. Returns whether the matter is settled.
    fn step(&mut self, cluster: &Cluster, reader: &Reader, goes_on: &dyn Fn() -> bool) -> Result<bool, ServiceError> {
        let name = self.deployed.name().to_owned();
        if !self.look(cluster, reader, goes_on)? {
            return Ok(false);
        }
        let unfound = "so imported members that the source had deleted by then stay current";
        match self.found {
            Found { end: Some(_), is_cut: true, .. } => {
                tracing::warn!("dimension {name}: {} may have lost the start of its snapshot, {unfound}", self.topic);
            }
            Found { end: Some((time, sent)), .. } => {
                let wait = (sent + STRAGGLERS_MICROS - now()).clamp(0, STRAGGLERS_MICROS);
                std::thread::sleep(Duration::from_micros(wait.cast_unsigned()));
                self.post(cluster, reader, time)?;
                tracing::info!("dimension {name}: the snapshot has ended; expiring the imported members that it lacks");
            }
            Found { snapshot_rows: false, logged_changes: true, .. } => {
                tracing::info!(
                    "dimension {name}: the connector streams with no new snapshot, so deletes come from its log"
                );
            }
            _ => return Ok(false),
        }
        let mut catalog = Catalog::read(cluster)?;
        while let Some(mut manifest) = catalog.get(&name).filter(|stored| stored.awaits_snapshot.is_some()).cloned() {
            (manifest.awaits_snapshot, manifest.amendment) = (None, manifest.amendment + 1);
            catalog.propose(&[manifest])?;
        }
        Ok(true)
    }

    /// Returns whether it came to the topic's end.
    fn look(&mut self, cluster: &Cluster, reader: &Reader, goes_on: &dyn Fn() -> bool) -> Result<bool, ServiceError> {
        let dimension = &self.deployed.binding.dimension;
        let (rules, source) = (&dimension.rules, &*dimension.sources[self.source]);
        let (mut decoder, mut arena, found) = (Decoder::new(source), Bump::new(), &mut self.found);
        let held = cluster.settled_extents(&self.topic)?;
        let mut unread = held.clone();
        for (partition, range) in &mut unread {
            range.start = self.reached.get(&partition.index).map_or(range.start, |next| range.start.max(*next));
        }
        reader.read_ranges(&unread, |partition, records| {
            for record in records {
                arena.reset();
                let is_first = self.reached.insert(partition.index, record.offset + 1).is_none();
                let envelope = match decoder.envelope(record, &Mapper { rules, source, arena: &arena }) {
                    Ok(Some(envelope)) => envelope,
                    Err(Undecoded::Registry(error)) => {
                        self.reached.insert(partition.index, record.offset);
                        return Err(ServiceError::from(error));
                    }
                    _ => continue,
                };
                let time = envelope.committed.unwrap_or(record.timestamp);
                match envelope.operation {
                    _ if time <= self.cutover => {}
                    Operation::Message => {}
                    Operation::Row(Action::Read) => {
                        found.snapshot_rows = true;
                        found.is_cut |= is_first && held[partition.index as usize].1.start > 0;
                        found.end = found.end.or(envelope.ends_snapshot.then_some((time, record.timestamp)));
                    }
                    _ => found.logged_changes = true,
                }
            }
            Ok(if goes_on() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
        })?;
        Ok(goes_on())
    }

    /// What the routers have not sent yet is routed here too, since shards skip what they get twice.
    fn post(&self, cluster: &Cluster, reader: &Reader, time: i64) -> Result<(), ServiceError> {
        let (deployed, binding) = (&self.deployed, &self.deployed.binding);
        let mut unrouted: Leg = cluster.settled_extents(&self.topic)?;
        let partitions: Vec<_> = unrouted.iter().map(|(partition, _)| partition.clone()).collect();
        for ((_, range), routed) in unrouted.iter_mut().zip(next_offsets(cluster, &binding.manifest, &partitions)?) {
            range.start = routed.map_or(range.start, |routed| routed.max(range.start));
        }
        unrouted.retain(|(_, range)| !range.is_empty());
        let mut producer = Producer::new(&cluster.settings, None, binding.internal_bytes)?;
        backlog::route(reader, deployed, self.source, &unrouted, |out| deployed.send(out, &mut producer))?;
        producer.flush()?;
        let (source, mut out) = (&binding.dimension.sources[self.source], Outbox::default());
        Notice::Missing(source.rule.id, source.effective(time)).post(0..binding.manifest.partitions, &mut out);
        deployed.send(&mut out, &mut producer)?;
        Ok(producer.flush()?)
    }
}
