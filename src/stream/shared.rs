//! What a process's workers have in common.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, PoisonError};

use super::{Budget, Status, Topology};
use crate::state::{Area, Disk};

#[derive(Debug)]
pub struct Shared {
    pub topology: Topology,
    pub status: Arc<Status>,
    pub disk: Arc<dyn Disk>,
    pub budget: Budget,
    leased: Arc<Mutex<BTreeSet<Area>>>,
}

/// The sole right to a shard's area of the disk. After a rebalance, the old owner may still be writing it back.
pub struct Lease {
    area: Area,
    leased: Arc<Mutex<BTreeSet<Area>>>,
}

impl Shared {
    pub fn new(topology: Topology, status: Arc<Status>, disk: Arc<dyn Disk>, budget: Budget) -> Self {
        Self { topology, status, disk, budget, leased: Arc::default() }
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
