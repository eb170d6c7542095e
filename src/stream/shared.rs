//! What a process's workers have in common.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use super::{Budget, Status, Topology};
use crate::state::{Area, Disk};

#[derive(Debug)]
pub struct Shared {
    pub topology: Topology,
    pub status: Arc<Status>,
    pub disk: Arc<dyn Disk>,
    pub budget: Budget,
    leased: Arc<Mutex<BTreeSet<Area>>>,
    /// Direct dimensions whose first member came with another Kafka key, and the reason to stop if that cannot be healed.
    misplaced: Mutex<Vec<(usize, String)>>,
    ending: OnceLock<Ending>,
}

/// Why a round of the service ends. Unless it is shut down, its workers leave the group.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ending {
    ShutDown,
    /// It has caught up, or every dimension has stopped.
    Finished,
    /// It needs a new set-up and a rebalance.
    Again,
    /// This dimension should be placed by key.
    Misplaced(String),
}

/// The sole right to a shard's area of the disk. After a rebalance, the old owner may still be writing it back.
pub struct Lease {
    area: Area,
    leased: Arc<Mutex<BTreeSet<Area>>>,
}

impl Shared {
    pub fn new(topology: Topology, status: Arc<Status>, disk: Arc<dyn Disk>, budget: Budget) -> Self {
        Self {
            topology,
            status,
            disk,
            budget,
            leased: Arc::default(),
            misplaced: Mutex::default(),
            ending: OnceLock::new(),
        }
    }

    /// Tells the workers to commit and end. Returns the first reason that was given.
    pub fn end(&self, ending: Ending) -> &Ending {
        self.ending.get_or_init(|| ending)
    }

    pub fn ending(&self) -> Option<&Ending> {
        self.ending.get()
    }

    pub fn is_ending(&self) -> bool {
        self.ending().is_some() || self.status.is_shutting_down()
    }

    /// `dimension` is an index into the topology.
    pub fn stop(&self, dimension: usize, reason: String) {
        self.status.stop(self.topology.dimensions[dimension].name(), reason);
    }

    pub fn is_stopped(&self, dimension: usize) -> bool {
        self.status.is_stopped(self.topology.dimensions[dimension].name())
    }

    pub(super) fn report_misplaced(&self, dimension: usize, reason: String) {
        self.misplaced.lock().unwrap_or_else(PoisonError::into_inner).push((dimension, reason));
    }

    pub(super) fn take_misplaced(&self) -> Vec<(usize, String)> {
        std::mem::take(&mut self.misplaced.lock().unwrap_or_else(PoisonError::into_inner))
    }

    pub fn lease(&self, area: Area) -> Option<Lease> {
        let free = self.leased.lock().unwrap_or_else(PoisonError::into_inner).insert(area);
        free.then(|| Lease { area, leased: self.leased.clone() })
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.leased.lock().unwrap_or_else(PoisonError::into_inner).remove(&self.area);
    }
}
