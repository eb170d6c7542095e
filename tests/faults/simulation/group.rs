//! The model's consumer group: static members, generations, and cooperative rebalances in two rounds.

use std::collections::{BTreeMap, BTreeSet};

use dimstream::kafka::{GroupChange, Partition};

#[derive(Default)]
pub struct Group {
    pub partitions: Vec<Partition>,
    pub generation: u32,
    pub needs_rebalance: bool,
    pub members: BTreeMap<String, Member>,
    last_id: u32,
}

#[derive(Default)]
pub struct Member {
    pub id: u32,
    /// What the latest generation gave it.
    pub assigned: BTreeSet<Partition>,
    /// What it has acknowledged.
    owned: BTreeSet<Partition>,
}

impl Group {
    /// A name that is in the group keeps its assignment, and its former holder is fenced.
    pub fn join(&mut self, name: &str) -> u32 {
        (self.last_id, self.needs_rebalance) = (self.last_id + 1, true);
        let member = self.members.entry(name.into()).or_default();
        member.id = self.last_id;
        member.owned.clear();
        member.id
    }

    pub fn evict(&mut self, name: &str) {
        self.needs_rebalance |= self.members.remove(name).is_some();
    }

    /// Brings a member up to date with the latest generation.
    pub fn acknowledge(&mut self, name: &str) -> Vec<GroupChange> {
        let Member { assigned, owned, .. } = self.members.get_mut(name).unwrap();
        let before = std::mem::replace(owned, assigned.clone());
        let revoked: Vec<_> = before.difference(assigned).cloned().collect();
        self.needs_rebalance |= !revoked.is_empty();
        vec![GroupChange::Revoked(revoked), GroupChange::Assigned(assigned.difference(&before).cloned().collect())]
    }

    /// Does nothing until every member has acknowledged the last round. A partition that moves has no owner for one
    /// round. Each does so with a chance of `moves_in_8`.
    pub fn rebalance(&mut self, moves_in_8: u8, random: &mut fastrand::Rng) {
        if self.members.is_empty() || self.members.values().any(|member| member.owned != member.assigned) {
            return;
        }
        (self.generation, self.needs_rebalance) = (self.generation + 1, false);
        for partition in &self.partitions {
            match self.members.values_mut().find(|member| member.owned.contains(partition)) {
                Some(owner) if random.u8(0..8) < moves_in_8 => _ = owner.assigned.remove(partition),
                Some(_) => {}
                None => _ = random.choice(self.members.values_mut()).unwrap().assigned.insert(partition.clone()),
            }
        }
    }
}
