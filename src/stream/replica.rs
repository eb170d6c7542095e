//! A dimension's state for commands that only read it, whether it is local or belongs to a service that is running.

use std::ops::ControlFlow;
use std::sync::Arc;

use bumpalo::Bump;
use tempfile::TempDir;

use super::catalog::Catalog;
use super::{Deployed, ServiceError};
use crate::codec::Record;
use crate::config::{Dimension, Plan};
use crate::dimension::Version;
use crate::kafka::{Cluster, Reader, Settings};
use crate::pipeline::load::{unload, unload_if_over_budget};
use crate::pipeline::{Binding, LocalStore, Shard};
use crate::state::{Disk, Key, Manifest, Rocks, StateError, StoredMember, StoredPast};

#[derive(Debug)]
pub struct Replica {
    pub binding: Arc<Binding>,
    /// By partition. All that they hold is on their disk.
    pub shards: Vec<Shard>,
    /// Holds a copy of a changelog, and goes with the replica.
    _folder: Option<TempDir>,
}

impl Replica {
    /// Reads local state if that has the dimension, and otherwise the changelog. `None` if neither has it.
    /// With `only`, a business key, the replica need hold no other member.
    pub fn open(plan: &Plan, dimension: &Arc<Dimension>, only: Option<&[u8]>) -> Result<Option<Self>, ServiceError> {
        if let Some(store) = LocalStore::holding(&plan.state, &dimension.name)? {
            return Ok(Some(Self::of_shard(store.shard(dimension)?)));
        }
        let Some(kafka) = &plan.kafka else { return Ok(None) };
        let cluster = Cluster::connect(Settings::new(kafka)?)?;
        let catalog = Catalog::read(&cluster)?;
        let Some(stored) = catalog.get(&dimension.name) else { return Ok(None) };
        Self::of_changelog(plan, &cluster, &catalog.reader, dimension, stored.evolve(dimension)?, only).map(Some)
    }

    /// For a dimension of one partition.
    pub fn of_shard(shard: Shard) -> Self {
        Self { binding: shard.binding.clone(), shards: vec![shard], _folder: None }
    }

    /// Each shard is as of the end of one of its transactions, and has all that was committed before this call.
    pub fn of_changelog(
        plan: &Plan,
        cluster: &Cluster,
        reader: &Reader,
        dimension: &Arc<Dimension>,
        manifest: Manifest,
        only: Option<&[u8]>,
    ) -> Result<Self, ServiceError> {
        let memory = plan.state.memory.as_u64();
        let folder = TempDir::with_prefix("dimstream-").map_err(StateError::from)?;
        let disk: Arc<dyn Disk> = Arc::new(Rocks::open(folder.path(), memory)?);
        let [changelog, _] = Deployed::internal_topics(&cluster.settings.spec().group, &manifest);
        let binding = Arc::new(Binding::local(dimension.clone(), manifest));
        let extents = cluster.settled_extents(&changelog)?;
        let count = binding.manifest.partitions as usize;
        let extents =
            extents.get(..count).ok_or_else(|| ServiceError::Refused(format!("topic {changelog} is missing")))?;
        let shards = extents.iter().map(|(partition, _)| Shard::open(binding.clone(), partition.index, disk.clone()));
        let mut shards = shards.collect::<Result<Vec<_>, _>>()?;
        reader.read_ranges(extents, |partition, records| {
            let state = &mut shards[partition.index as usize].state;
            let is_wanted = |key: &[u8]| match (Key::decode(key), only) {
                (Some(Key::Head(member) | Key::Page(member, _)), Some(only)) => member == only,
                _ => true,
            };
            state.replay(records.iter().map(Record::pair).filter(|(key, _)| is_wanted(key)))?;
            unload_if_over_budget(&mut shards, memory as usize)?;
            Ok::<_, ServiceError>(ControlFlow::Continue(()))
        })?;
        for shard in &mut shards {
            shard.state.load_checkpoint()?;
            unload(shard)?;
        }
        Ok(Self { binding, shards, _folder: Some(folder) })
    }

    /// Visits each member with its business key and its whole timeline, shard by shard and in key order.
    pub fn for_each_member<E: From<StateError>>(
        &self,
        mut visit: impl FnMut(&[u8], &mut StoredMember<'_, '_>) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut arena = Bump::new();
        for shard in &self.shards {
            let mut outcome = Ok(());
            shard.state.scan_heads(&[], |key, head| {
                arena.reset();
                let member = StoredPast::member(&shard.state, key, head, &arena).and_then(StoredPast::whole);
                outcome = member.map_err(E::from).and_then(|mut member| visit(key, &mut member));
                outcome.is_ok()
            })?;
            outcome?;
        }
        Ok(())
    }

    /// Visits every row of the dimension table: the unknown members, then each member's versions in time order.
    pub fn for_each_version<E: From<StateError>>(
        &self,
        mut visit: impl FnMut(&Version<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        self.binding.dimension.rules.table.unknown_versions(&Bump::new()).try_for_each(|version| visit(&version))?;
        self.for_each_member(|_, member| member.versions().try_for_each(|version| visit(&version)))
    }

    /// The member with this business key, and its whole timeline.
    pub fn member<'a>(&self, key: &'a [u8], arena: &'a Bump) -> Result<Option<StoredMember<'a, '_>>, StateError> {
        for shard in &self.shards {
            let member = StoredPast::whole(shard.state.member(key, arena)?)?;
            if member.newest().is_some() {
                return Ok(Some(member));
            }
        }
        Ok(None)
    }
}
