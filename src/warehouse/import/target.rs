//! Where an imported dimension goes. Either way it is there wholly or not at all, and only if it is new.

use std::ops::ControlFlow;
use std::sync::Arc;

use super::building::build;
use super::{Checked, ImportError};
use crate::config::Dimension;
use crate::config::spec::StateSpec;
use crate::dimension::{Event, EventKind};
use crate::kafka::Cluster;
use crate::pipeline::load::unload_if_over_budget;
use crate::pipeline::{LocalStore, Outbox, publish};
use crate::state::{Checkpoint, Manifest, Placement};
use crate::stream::catalog::Catalog;
use crate::stream::moving::{Reconciler, Seeder};
use crate::stream::{ServiceError, setup};

pub fn into_local_state(
    checked: Checked<'_>,
    dimension: &Arc<Dimension>,
    state: &StateSpec,
) -> Result<(), ImportError> {
    let (database, memory) = (LocalStore::database(state)?, state.memory.as_u64());
    let store = LocalStore::on(database.rocks.clone());
    if store.manifest(&dimension.name)?.is_some() {
        return Err(exists(dimension, &state.dir.display()));
    }
    let mut shard = store.shard(dimension).map_err(ServiceError::from)?;
    database.prepare()?;
    let checkpoint = build(checked, &shard.binding.clone(), &mut Outbox::default(), |member| {
        member.records.iter().for_each(|record| shard.state.put(record.key, record.value));
        Ok(unload_if_over_budget([&mut shard], memory as usize)?)
    })?;
    shard.state.checkpoint = checkpoint;
    store.commit(&mut shard)?;
    Ok(database.keep()?)
}

/// Also publishes every version, so that the output topic is the whole table.
pub fn into_kafka(checked: Checked<'_>, dimension: &Arc<Dimension>, cluster: &Cluster) -> Result<(), ImportError> {
    let catalog = Catalog::read(cluster)?;
    if catalog.get(&dimension.name).is_some() {
        return Err(exists(dimension, &format_args!("group {}", cluster.settings.spec().group)));
    }
    // An import that was cut short has left its transaction open, and nothing could be read past that.
    Seeder::take_over(cluster, &dimension.name, usize::MAX)?;
    for topic in &dimension.output.topics {
        catalog.reader.read_ranges(&cluster.settled_extents(topic)?, |_, records| match records {
            [] => Ok(ControlFlow::Continue(())),
            _ => Err(ImportError::Refused(format!(
                "topic {topic} has records already, whose keys may be the table's. Delete it, or name another in `output`"
            ))),
        })?;
    }
    let mut manifest = Manifest::new(dimension, 0, setup::partitions_by_key(cluster, dimension)?, Placement::ByKey);
    manifest.awaits_snapshot = Reconciler::source(dimension).map(|_| checked.cutover);
    let (mut seeder, mut out) = (Seeder::start(cluster, dimension, manifest)?, Outbox::default());
    let binding = seeder.binding().clone();
    let mut unknown = Outbox::default();
    let first = build(checked, &binding, &mut unknown, |member| {
        member.records.iter().try_for_each(|record| seeder.put(member.key, record.key, record.value))?;
        let events: Vec<_> =
            member.versions.iter().map(|&version| Event { kind: EventKind::Insert, version }).collect();
        let published = publish(&binding, &events, member.output_partition, &mut out);
        published.map_err(|fault| {
            ImportError::Refused(format!("nothing was imported, since a row is too large: {fault}"))
        })?;
        Ok(seeder.send(&mut out)?)
    })?;
    seeder.send(&mut unknown)?;
    let other = Checkpoint { unknown_members: Default::default(), ..first.clone() };
    Ok(seeder.seal(|partition| if partition == 0 { &first } else { &other }.clone())?.switch(None)?)
}

fn exists(dimension: &Dimension, place: &dyn std::fmt::Display) -> ImportError {
    let name = &dimension.name;
    ImportError::Refused(format!("dimension `{name}` exists already in {place}; import into one with a new name"))
}
