//! Reads a dimension's dead letters, and sends their records to its inbox again.
//!
//! Each replay is first tried on a copy of the state, so that its outcome can be told whether or not the service is
//! running, and so that a record that would be rejected again is not sent.

use std::collections::BTreeMap;
use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use bumpalo::Bump;
use hashbrown::{HashMap, HashSet};

use super::catalog::Catalog;
use super::{Deployed, Replica, ServiceError, now};
use crate::codec::{Decoded, Decoder, Mapper, Record, Undecoded};
use crate::config::{Dimension, Plan};
use crate::dimension::Order;
use crate::kafka::{Cluster, KafkaError, Partition, Producer, Reader, Settings};
use crate::pipeline::load::unload_if_over_budget;
use crate::pipeline::{Halt, Intake, Outbox, Rejection, Replay, Verdict, inbox};
use crate::state::Placement;

/// The dead letters that exist when it is opened.
pub struct DeadLetters {
    cluster: Cluster,
    reader: Reader,
    dimension: Arc<Dimension>,
    extents: Vec<(Partition, Range<i64>)>,
}

/// Tells the members of records.
struct Keys<'d> {
    dimension: &'d Dimension,
    decoders: Vec<Decoder>,
    arena: Bump,
}

/// What one source partition has had rejected.
#[derive(Default)]
struct Rejected {
    offsets: HashSet<i64>,
    /// For the member of each, the offset of its last record that was not rejected, or -1.
    last_taken: HashMap<Box<[u8]>, i64>,
}

impl DeadLetters {
    pub fn open(plan: &Plan, dimension: &Arc<Dimension>) -> Result<Self, ServiceError> {
        let cluster = Cluster::connect(Settings::new(plan.kafka()?)?)?;
        let (reader, extents) =
            (Reader::new(&cluster.settings)?, cluster.topic_extents(&dimension.output.dead_letters)?);
        Ok(Self { cluster, reader, dimension: dimension.clone(), extents })
    }

    /// A record that was rejected again is visited again.
    pub fn for_each<E: From<KafkaError>>(
        &self,
        mut visit: impl FnMut(&Rejection<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        self.reader.read_ranges(&self.extents, |_, letters| {
            letters.iter().filter_map(Rejection::read).try_for_each(|rejection| visit(&rejection))?;
            Ok(ControlFlow::Continue(()))
        })
    }

    /// Replays each record that `is_chosen` once, or with `dry_run` only says what would become of it.
    pub fn replay(
        &self,
        plan: &Plan,
        is_chosen: &dyn Fn(&Rejection<'_>) -> bool,
        dry_run: bool,
        hear: &mut dyn FnMut(&Rejection<'_>, Verdict),
    ) -> Result<(), ServiceError> {
        let dimension = &self.dimension;
        let mut keys = Keys::new(dimension);
        let mut rejected = self.survey(&mut keys)?;
        let catalog = Catalog::read(&self.cluster)?;
        let Some(stored) = catalog.get(&dimension.name) else { return Ok(()) };
        let manifest = stored.evolve(dimension)?;
        let [_, inbox] = Deployed::internal_topics(&self.cluster.settings.spec().group, &manifest);
        let mut copy = Replica::of_changelog(plan, &self.cluster, &self.reader, dimension, manifest.clone(), None)?;
        let mut intakes: Vec<_> = std::mem::take(&mut copy.shards).into_iter().map(Intake::new).collect();
        let mut producer = Producer::new(&self.cluster.settings, None, usize::MAX)?;
        let mut try_out = |replay: &Replay<'_>, last_taken: &HashMap<Box<[u8]>, i64>| {
            let key = keys.of(replay.topic, &replay.record)?.unwrap_or_default();
            if last_taken.get(key).is_some_and(|last| *last > replay.record.offset) {
                return Ok(Verdict::Superseded);
            }
            let partition = match manifest.placement {
                Placement::Direct { .. } => replay.partition % manifest.partitions,
                Placement::ByKey => manifest.partition_of(key),
            };
            let verdict = intakes[partition as usize].take_replay(replay, now(), &mut Outbox::default())?;
            if verdict == Verdict::Applied && !dry_run {
                producer.send(&inbox, partition, &[(&[], &inbox::replay(replay))])?;
            }
            unload_if_over_budget(
                intakes.iter_mut().map(|intake| &mut intake.shard),
                plan.state.memory.as_u64() as usize,
            )?;
            Ok::<_, ServiceError>(verdict)
        };
        self.for_each(|rejection| {
            let Replay { topic, partition, record } = &rejection.replay;
            let verdict = match rejected.get_mut(&Partition::new(topic, *partition)) {
                _ if !is_chosen(rejection) => None,
                _ if rejection.applied => Some(Verdict::Needless),
                _ if let Some(obstacle) = rejection.obstacle => Some(Verdict::Rejected(obstacle.into())),
                Some(Rejected { offsets, last_taken }) => {
                    offsets.remove(&record.offset).then(|| try_out(&rejection.replay, last_taken)).transpose()?
                }
                None => None,
            };
            verdict.into_iter().for_each(|verdict| hear(rejection, verdict));
            Ok::<_, ServiceError>(())
        })?;
        Ok(producer.flush()?)
    }

    /// A later record that changed nothing, such as the delete of a member whose insert was rejected, has left no trace
    /// in the state. So in log order the sources are read too, as far as they still go back.
    fn survey(&self, keys: &mut Keys<'_>) -> Result<BTreeMap<Partition, Rejected>, ServiceError> {
        let mut rejected = BTreeMap::<_, Rejected>::new();
        self.for_each(|Rejection { replay, applied, obstacle, .. }| {
            if !applied {
                let of_partition = rejected.entry(Partition::new(replay.topic, replay.partition)).or_default();
                of_partition.offsets.insert(replay.record.offset);
                if obstacle.is_none() && self.dimension.rules.order == Order::Log {
                    of_partition.last_taken.extend(keys.of(replay.topic, &replay.record)?.map(|key| (key.into(), -1)));
                }
            }
            Ok::<_, ServiceError>(())
        })?;
        for (partition, Rejected { offsets, last_taken }) in
            rejected.iter_mut().filter(|(_, of)| !of.last_taken.is_empty())
        {
            let mut extents = self.cluster.topic_extents(&partition.topic)?;
            extents.retain(|(held, _)| held == partition);
            extents
                .iter_mut()
                .for_each(|(_, held)| held.start = held.start.max(offsets.iter().copied().min().unwrap_or(0)));
            self.reader.read_ranges(&extents, |_, records| {
                for record in records.iter().filter(|record| !offsets.contains(&record.offset)) {
                    if let Some(last) = keys.of(&partition.topic, record)?.and_then(|key| last_taken.get_mut(key)) {
                        *last = record.offset;
                    }
                }
                Ok::<_, ServiceError>(ControlFlow::Continue(()))
            })?;
        }
        Ok(rejected)
    }
}

impl<'d> Keys<'d> {
    fn new(dimension: &'d Dimension) -> Self {
        Self {
            dimension,
            decoders: dimension.sources.iter().map(|source| Decoder::new(source)).collect(),
            arena: Bump::new(),
        }
    }

    /// The business key of a record that is a change.
    fn of(&mut self, topic: &str, record: &Record<'_>) -> Result<Option<&[u8]>, ServiceError> {
        let Some(source) = self.dimension.source_of_topic(topic) else { return Ok(None) };
        self.arena.reset();
        let (rules, arena) = (&self.dimension.rules, &self.arena);
        match self.decoders[source].decode(record, &Mapper { rules, source: &self.dimension.sources[source], arena }, 0)
        {
            Ok(Decoded::Change(change)) => Ok(Some(rules.member_key(change.row, arena))),
            Err(Undecoded::Registry(error)) => Err(Halt::from(error).into()),
            _ => Ok(None),
        }
    }
}
