//! Moves a dimension's members to a generation that places them by key.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bumpalo::Bump;
use secrecy::ExposeSecret;
use tempfile::TempDir;

use super::backlog::{self, Leg};
use super::{Seeder, order};
use crate::config::{Dimension, Plan};
use crate::dimension::Issued;
use crate::kafka::{Cluster, KafkaError, Partition, Reader, Settings};
use crate::state::{Checkpoint, Disk, Key, Manifest, Placement, StateError};
use crate::stream::ServiceError::Refused;
use crate::stream::bookmark::{Bookmark, next_offsets};
use crate::stream::catalog::Catalog;
use crate::stream::{Deployed, Replica, Service, ServiceError, Status, Topology, Until, setup};

#[derive(Clone, Copy, Debug)]
pub struct Resharded {
    pub members: u64,
    pub partitions_before: i32,
    pub partitions: i32,
}

/// With no count given, it is the one that a new dimension would get.
pub fn reshard(
    plan: &mut Plan,
    dimension: &Arc<Dimension>,
    partitions: Option<i32>,
) -> Result<Resharded, ServiceError> {
    let cluster = Arc::new(Cluster::connect(Settings::new(plan.kafka()?)?)?);
    let name = &dimension.name;

    // 1. Nothing else may write to the old generation.
    let disk = Service::open_disk(plan).map_err(|error| Refused(format!("stop the service first; {error}")))?;
    await_empty_group(&cluster)?;
    let mut catalog = Catalog::read(&cluster)?;
    let stored = catalog.get(name).ok_or_else(|| Refused(format!("dimension `{name}` has never run")))?;
    setup::check_encoding(&cluster, stored, dimension)?;
    let manifest = stored.evolve(dimension)?;
    if manifest != *stored {
        catalog.propose(std::slice::from_ref(&manifest))?;
    }
    let old = setup::bind(&cluster, dimension, manifest.clone())?;
    old.replaced_topic(&cluster.describe_topics(old.read_topics())?).map_or(Ok(()), |reason| Err(Refused(reason)))?;

    // 2. Letters are addressed to the old shards, so those apply them.
    while has_letters(&cluster, &old)? {
        empty_inbox(plan, &cluster, &old)?;
    }
    let written = extents(&cluster, &old)?;
    let replica = Replica::of_changelog(plan, &cluster, &catalog.reader, dimension, manifest.clone(), None)?;
    require_whole(&replica, &written)?;

    // 3. The members' records are copied as they are.
    let mut next = manifest.clone();
    next.partitions = partitions.map_or_else(|| setup::partitions_by_key(&cluster, dimension), Ok)?;
    let mut seeder = Seeder::start(&cluster, dimension, next)?;
    let members = copy_members(&replica, &mut seeder)?;

    // 4. Routers read partitions in no order, so what a direct source holds now is routed here.
    let merged = merge(&replica);
    let mut resumed = Vec::new();
    for (source, topic) in old.source_topics() {
        let unread = unread(&cluster, &manifest, &merged, topic)?;
        let is_direct = manifest.placement == Placement::Direct { topic: topic.into() };
        if is_direct {
            route_in_order(&catalog.reader, &replica, source, &unread, &mut seeder)?;
        }
        let start = |(partition, range): (_, Range<i64>)| (partition, if is_direct { range.end } else { range.start });
        resumed.extend(unread.into_iter().map(start));
    }
    let new = seeder.binding().manifest.clone();
    let seeded = seeder.seal(|partition| checkpoint_of(partition, &merged, &replica, &new))?;

    // 5. The switch.
    await_empty_group(&cluster)?;
    bookmark(&cluster, &new, &resumed)?;
    if extents(&cluster, &old)? != written {
        return Err(Refused(format!("dimension `{name}` was written to meanwhile; nothing has moved, so try again")));
    }
    seeded.switch(Some(&manifest))?;
    (0..manifest.partitions).try_for_each(|partition| disk.clear(manifest.area(partition)))?;
    Ok(Resharded { members, partitions_before: manifest.partitions, partitions: new.partitions })
}

/// A worker that has stopped stays in the group until its session times out.
fn await_empty_group(cluster: &Cluster) -> Result<(), ServiceError> {
    let (spec, started) = (cluster.settings.spec(), Instant::now());
    let session = spec.properties.get("session.timeout.ms").and_then(|millis| millis.expose_secret().parse().ok());
    let patience = Duration::from_millis(session.unwrap_or(10_000)) * 2 + Duration::from_secs(1);
    if cluster.describe_group()?.members > 0 {
        tracing::info!("waiting for the workers of group {} to time out", spec.group);
    }
    while cluster.describe_group()?.members > 0 {
        if started.elapsed() > patience {
            return Err(Refused(format!("stop the service first; group {} still has workers", spec.group)));
        }
        std::thread::sleep(Duration::from_millis(100));
    }
    Ok(())
}

fn has_letters(cluster: &Cluster, old: &Deployed) -> Result<bool, KafkaError> {
    let (partitions, held): (Vec<_>, Vec<_>) = cluster.settled_extents(&old.inbox)?.into_iter().unzip();
    let read = next_offsets(cluster, &old.binding.manifest, &partitions)?;
    Ok(read.into_iter().zip(held).any(|(next, held)| next.unwrap_or(held.start) < held.end))
}

/// Runs the service on the inbox alone, in a folder of its own, since it knows nothing of the other dimensions.
fn empty_inbox(plan: &mut Plan, cluster: &Arc<Cluster>, old: &Deployed) -> Result<(), ServiceError> {
    tracing::info!("applying what is waiting in {}", old.inbox);
    let folder = TempDir::with_prefix("dimstream-").map_err(StateError::from)?;
    (plan.state.dir, plan.dimensions) = (folder.path().into(), vec![old.binding.dimension.clone()]);
    let (disk, status) = (Arc::new(Service::open_disk(plan)?), Arc::new(Status::new(plan)));
    Service::new(plan, cluster.clone(), disk, Topology::of_inbox(old.clone()), status.clone()).run(Until::CaughtUp)?;
    let stopped = status.stopped().next();
    stopped.map_or(Ok(()), |(_, reason)| Err(Refused(format!("the inbox cannot be applied: {reason}"))))
}

/// Those of the changelog, then those of the inbox.
fn extents(cluster: &Cluster, old: &Deployed) -> Result<[Leg; 2], KafkaError> {
    Ok([cluster.settled_extents(&old.changelog)?, cluster.settled_extents(&old.inbox)?])
}

fn require_whole(replica: &Replica, [changelog, inbox]: &[Leg; 2]) -> Result<(), ServiceError> {
    if let Some((partition, _)) = changelog.iter().find(|(_, held)| held.start > 0) {
        return Err(Refused(format!("{partition} has lost its oldest records, so the state is not whole")));
    }
    let mut shards = replica.shards.iter().zip(inbox);
    let behind = shards.find(|(shard, (_, held))| !held.is_empty() && shard.state.checkpoint.inbox < held.end);
    behind.map_or(Ok(()), |(_, (partition, _))| Err(Refused(format!("{partition} has new letters; try again"))))
}

fn copy_members(replica: &Replica, seeder: &mut Seeder<'_>) -> Result<u64, ServiceError> {
    let mut members = 0;
    for (index, shard) in replica.shards.iter().enumerate() {
        // Only shards that saw a source's keys written in different ways can have taken the same member.
        let framing = shard.state.checkpoint.key_framing;
        let rivals = replica.shards[..index].iter().filter(|other| other.state.checkpoint.key_framing != framing);
        let mut copy = |member_key: &[u8], key: &[u8], value: &[u8]| {
            if matches!(Key::decode(key), Some(Key::Head(_))) {
                members += 1;
                for rival in rivals.clone() {
                    if !rival.state.get(key, &Bump::new())?.is_empty() {
                        return Err(Refused(format!(
                            "partitions {} and {index} hold the same member. Mend the rows of `dimstream export`, and \
                             `dimstream import` them into a dimension with a new name",
                            rival.partition
                        )));
                    }
                }
            }
            Ok(seeder.put(member_key, key, value)?)
        };
        let mut outcome = Ok(());
        shard.state.scan_records(|member_key, key, value| {
            outcome = copy(member_key, key, value);
            outcome.is_ok()
        })?;
        outcome?;
    }
    Ok(members)
}

/// What every new shard starts from. With the inbox empty, each source partition has been applied everywhere as far as
/// any shard has come in it.
fn merge(replica: &Replica) -> Checkpoint {
    let old: Vec<_> = replica.shards.iter().map(|shard| &shard.state.checkpoint).collect();
    let issued = Issued::above(&old.iter().map(|checkpoint| checkpoint.issued).collect::<Vec<_>>());
    let mut merged = Checkpoint { issued, ..Checkpoint::default() };
    old.into_iter().for_each(|checkpoint| merged.absorb(checkpoint));
    merged
}

fn checkpoint_of(partition: i32, merged: &Checkpoint, replica: &Replica, new: &Manifest) -> Checkpoint {
    let mut checkpoint = merged.clone();
    checkpoint.reminders.retain(|_, reminder| new.partition_of(&reminder.member) == partition);
    if partition == 0 {
        checkpoint.unknown_members.clone_from(&replica.shards[0].state.checkpoint.unknown_members);
    }
    checkpoint
}

fn unread(cluster: &Cluster, manifest: &Manifest, merged: &Checkpoint, topic: &str) -> Result<Leg, ServiceError> {
    let mut unread = cluster.settled_extents(topic)?;
    for (partition, range) in &mut unread {
        let applied = merged.offset(&manifest.log_name(topic), partition.index).unwrap_or(0);
        if applied > range.end {
            return Err(Refused(format!(
                "{partition} ends before what was read of it; run `dimstream carry-on` first"
            )));
        }
        // If retention has taken unread records, the first parcel shows it and the service says so.
        range.start = range.start.max(applied);
    }
    Ok(unread)
}

fn route_in_order(
    reader: &Reader,
    replica: &Replica,
    source: usize,
    unread: &Leg,
    seeder: &mut Seeder<'_>,
) -> Result<(), ServiceError> {
    let deployed = seeder.deployed.clone();
    let legs = order::legs(reader, replica, unread)?;
    legs.iter().try_for_each(|leg| backlog::route(reader, &deployed, source, leg, |out| seeder.send(out)))
}

/// Spares the new routers from reading the sources from the beginning.
fn bookmark(cluster: &Cluster, manifest: &Manifest, resumed: &[(Partition, i64)]) -> Result<(), KafkaError> {
    let partitions: Vec<_> = resumed.iter().map(|(partition, _)| partition.clone()).collect();
    let marked = resumed.iter().zip(cluster.committed(&partitions)?).map(|((partition, next), committed)| {
        let mut bookmark = Bookmark::read(committed.as_ref());
        bookmark.set(manifest, *next);
        (partition.clone(), bookmark.committed())
    });
    cluster.commit(&marked.collect::<Vec<_>>())
}
