//! The state of dimensions that are kept without a broker. Here the disk is the store of record.

use std::path::PathBuf;
use std::sync::Arc;

use super::{Binding, Shard};
use crate::config::spec::StateSpec;
use crate::config::{ConfigError, Dimension};
use crate::state::{Area, Disk, Manifest, Placement, StateError, Undoable};

/// Holds each dimension's manifest under its name. No lineage is 0.
const MANIFESTS: Area = Area { lineage: 0, partition: 0 };

#[derive(Clone, Debug)]
pub struct LocalStore {
    disk: Arc<dyn Disk>,
}

#[derive(Debug, thiserror::Error)]
pub enum LocalError {
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error(transparent)]
    State(#[from] StateError),
}

impl LocalStore {
    pub fn folder(state: &StateSpec) -> PathBuf {
        state.dir.join("local")
    }

    pub fn database(state: &StateSpec) -> Result<Undoable, StateError> {
        Undoable::open(&Self::folder(state), state.memory.as_u64())
    }

    pub fn open(state: &StateSpec) -> Result<Self, StateError> {
        Ok(Self::on(Self::database(state)?.rocks))
    }

    /// `None` unless there is local state with this dimension. It makes no folder.
    pub fn holding(state: &StateSpec, dimension: &str) -> Result<Option<Self>, StateError> {
        if !Self::folder(state).exists() {
            return Ok(None);
        }
        let store = Self::open(state)?;
        Ok(store.manifest(dimension)?.map(|_| store))
    }

    pub fn on(disk: Arc<dyn Disk>) -> Self {
        Self { disk }
    }

    pub fn manifest(&self, dimension: &str) -> Result<Option<Manifest>, StateError> {
        let mut stored = None;
        self.disk.get(MANIFESTS, &[dimension.as_bytes()], &mut |_, bytes| stored = Some(Manifest::decode(bytes)))?;
        stored.transpose()
    }

    /// The dimension's one shard, under today's config. It is empty if the dimension is new. Nothing is written.
    pub fn shard(&self, dimension: &Arc<Dimension>) -> Result<Shard, LocalError> {
        let manifest = match self.manifest(&dimension.name)? {
            Some(stored) => stored.evolve(dimension)?,
            None => Manifest::new(dimension, fastrand::u64(1..), 1, Placement::ByKey),
        };
        Ok(Shard::open(Arc::new(Binding::local(dimension.clone(), manifest)), 0, self.disk.clone())?)
    }

    /// Stores all that has been applied to the shard.
    pub fn commit(&self, shard: &mut Shard) -> Result<(), StateError> {
        // The manifest goes first: a newer one still reads the older members.
        let manifest = &shard.binding.manifest;
        if self.manifest(&manifest.dimension)?.as_ref() != Some(manifest) {
            self.disk.write(MANIFESTS, &mut [(manifest.dimension.as_bytes(), &*manifest.encode())].into_iter())?;
        }
        shard.state.checkpoint.mark = Some(fastrand::i64(1..));
        shard.state.seal();
        shard.state.mark_committed();
        shard.state.write_back(Default::default())?;
        shard.state.purge()
    }
}
