//! One table following one topic: where to start, and the loop that writes and commits.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use super::dead_letters;
use super::events::EventReader;
use super::feeder::{Feeder, Load};
use super::lane::Lane;
use super::ledger::{Feed, Owner, Standing};
use super::repair::{foreign_table, repair};
use super::service::{Context, Options};
use super::writer::Writer;
use crate::config::spec::OnError;
use crate::kafka::{Partition, Reader, TopicSettings};
use crate::state::Manifest;
use crate::stream::Replica;
use crate::stream::catalog::Catalog;
use crate::warehouse::{SinkError, Target};

const CHECK_EVERY: Duration = Duration::from_secs(2);

/// What lasts from one connection to the next.
pub struct Follower<'f> {
    context: &'f Context<'f>,
    target: &'f Target,
    topic: &'f str,
    options: Options,
    owner: Owner,
    /// The topic's ends when the sink started.
    goal: Vec<i64>,
    /// The offsets that the table was last known to have.
    committed: Vec<i64>,
}

/// The topic as it is now.
struct Survey {
    extents: Vec<Range<i64>>,
    settings: TopicSettings,
    /// `None` if the catalog does not have the dimension.
    manifest: Option<Manifest>,
}

impl<'f> Follower<'f> {
    pub fn new(context: &'f Context<'f>, target: &'f Target, options: Options) -> Self {
        let topic = target.dimension.output.whole_topic();
        Self { context, target, topic, options, owner: Owner::new(), goal: Vec::new(), committed: Vec::new() }
    }

    /// Connects and follows, until it is done or meets trouble.
    pub fn run(&mut self, ready: &AtomicBool) -> Result<(), SinkError> {
        let (Context { cluster, .. }, dimension) = (self.context, &self.target.dimension);
        let survey = self.survey()?;
        let lineage = survey.manifest.as_ref().map_or(0, |manifest| manifest.lineage);
        let feed = Feed { topic: self.topic.into(), lineage };
        let (mut writer, standing) = Writer::open(self.target, &feed, &mut self.owner)?;
        let lanes = self.start(&mut writer, &standing, &survey)?;
        // A member's partition is taken modulo the main topic's, then modulo that of the topic at hand.
        let fewest = cluster.partition_count(&dimension.output.topics[0])?.unwrap_or(0).min(lanes.len() as i32);
        let feeder = Feeder {
            cluster,
            topic: self.topic,
            events: EventReader::new(self.target, dimension.spec.output.format)?,
            lanes,
            batch_rows: writer.batch_rows(),
            compaction_lag: survey.compaction("min.compaction.lag.ms"),
            is_shared: survey.manifest.is_some_and(|manifest| manifest.generation > 1 || manifest.partitions > fewest),
        };
        tracing::info!("following topic {} into table {} of {}", self.topic, self.target.table, self.target.address);
        ready.store(true, Relaxed);
        let done = &AtomicBool::new(false);
        std::thread::scope(|scope| {
            let (sender, loads) = mpsc::sync_channel(0);
            let feeding = scope.spawn(move || feeder.run(sender, done));
            let written = self.write_all(writer, loads, survey.extents.len());
            done.store(true, Relaxed);
            written.and(feeding.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        })
    }

    fn survey(&mut self) -> Result<Survey, SinkError> {
        let (cluster, extents) = (self.context.cluster, self.extents()?);
        if extents.is_empty() {
            let missing = format!("topic {} does not exist yet; `dimstream run` creates it", self.topic);
            return Err(if self.options.until_caught_up { SinkError::Lasting } else { SinkError::Passing }(missing));
        }
        if self.goal.is_empty() {
            self.goal = extents.iter().map(|extent| extent.end).collect();
        }
        let manifest = Catalog::read(cluster)?.get(&self.target.dimension.name).cloned();
        Ok(Survey { extents, settings: cluster.topic_settings(self.topic)?, manifest })
    }

    /// Also sets the lag.
    fn extents(&self) -> Result<Vec<Range<i64>>, SinkError> {
        let extents = self.context.cluster.topic_extents(self.topic)?;
        let extents: Vec<_> = extents.into_iter().map(|(_, extent)| extent).collect();
        let behind =
            |(index, extent): (usize, &Range<i64>)| extent.end - self.committed.get(index).unwrap_or(&extent.start);
        self.context.metrics.lag(&self.target.dimension.name, extents.iter().enumerate().map(behind).sum());
        Ok(extents)
    }

    /// Goes on from the stored offsets, or else from the topic's start, or else from the dimension's state.
    fn start(&mut self, writer: &mut Writer<'_>, standing: &Standing, survey: &Survey) -> Result<Vec<Lane>, SinkError> {
        let (Context { plan, cluster, .. }, dimension) = (self.context, &self.target.dimension);
        let (extents, is_empty, resync) = (&survey.extents, writer.table_is_empty()?, self.options.resync);
        let lanes = |from: &[i64], floors: &[i64]| {
            (0..).zip(from.iter().zip(floors)).map(|(index, (from, floor))| Lane::new(index, *from, *floor)).collect()
        };
        let mut next = standing.offsets.clone();
        next.resize(extents.len(), 0);
        let is_held = next.iter().zip(extents).all(|(next, extent)| (extent.start..=extent.end).contains(next));
        let is_trusted = if standing.offsets.is_empty() {
            is_empty && !standing.had_other_feed && self.topic == dimension.output.topics[0]
        } else {
            let was_emptied = is_empty && next.iter().any(|next| *next > 0);
            let lost_tombstones = survey.compaction("delete.retention.ms").is_some_and(|kept| standing.idle > kept)
                && next.iter().zip(extents).any(|(next, extent)| *next < extent.end);
            !was_emptied && !lost_tombstones
        };
        if is_held && is_trusted && !resync {
            self.committed.clone_from(&next);
            return Ok(lanes(&next, &next));
        }

        let may_overwrite = standing.is_ours || resync;
        let from = match &survey.manifest {
            Some(manifest) => {
                // The state has all that was committed before these offsets, and some of what follows them.
                let from = cluster.stable_ends(&Partition::all(self.topic, extents.len() as i32))?;
                let (reader, manifest) = (Reader::new(&cluster.settings)?, manifest.evolve(dimension)?);
                let replica = Replica::of_changelog(plan, cluster, &reader, dimension, manifest, None)?;
                repair(writer, &replica, may_overwrite)?;
                from
            }
            None if is_empty || may_overwrite => extents.iter().map(|extent| extent.start).collect(),
            None => return Err(foreign_table(self.target, None)),
        };
        Ok(lanes(&from, &self.extents()?.iter().map(|extent| extent.end).collect::<Vec<_>>()))
    }

    /// Returns with no error if the feeder has failed, too.
    fn write_all(&mut self, mut writer: Writer<'_>, loads: Receiver<Load>, partitions: usize) -> Result<(), SinkError> {
        let (Context { cluster, status, metrics, .. }, dimension) = (self.context, &self.target.dimension);
        let (keeps_letters, mut checked_at) = (writer.on_error() == OnError::DeadLetter, Instant::now());
        while !status.is_shutting_down() {
            if checked_at.elapsed() >= CHECK_EVERY {
                checked_at = Instant::now();
                writer.check()?;
                if self.extents()?.len() != partitions {
                    return Err(SinkError::Passing(format!("the partitions of topic {} have changed", self.topic)));
                }
            }
            let Load { batch, offsets } = match loads.recv_timeout(Duration::from_millis(100)) {
                Ok(load) => load,
                Err(RecvTimeoutError::Timeout) => continue,
                Err(RecvTimeoutError::Disconnected) => break,
            };
            let started = Instant::now();
            writer.write(&batch)?;
            if let Some(offsets) = offsets {
                let written = writer.commit(&offsets, |refusals| match keeps_letters {
                    true => Ok(dead_letters::send(cluster, dimension, self.topic, refusals)?),
                    false => Ok(()),
                })?;
                metrics.committed(&dimension.name, &written);
                (self.committed, self.options.resync) = (offsets, false);
                if self.options.until_caught_up && self.committed.iter().zip(&self.goal).all(|(at, goal)| at >= goal) {
                    tracing::info!("table {} has caught up", self.target.table);
                    break;
                }
            }
            metrics.worked(&dimension.name, started.elapsed());
        }
        Ok(())
    }
}

impl Survey {
    /// A length of time in microseconds, if the topic is compacted.
    fn compaction(&self, setting: &str) -> Option<i64> {
        self.settings.get("cleanup.policy").filter(|policy| policy.contains("compact"))?;
        Some(self.settings.get(setting)?.parse::<i64>().ok()?.saturating_mul(1000))
    }
}
