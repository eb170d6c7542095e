//! Applies changes to one shard: each wholly, or not at all.

use std::sync::Arc;

use bumpalo::Bump;

use super::publishing::{HEADROOM_BYTES, too_large};
use super::{Binding, Outbox, publish};
use crate::dimension::{Action, Change, Event, EventKind, Fault, KeyIssuer, Outcome, Surroundings};
use crate::state::{Disk, Edit, Handle, ShardState, StateError, StoredMember, StoredPast};

#[derive(Debug)]
pub struct Shard {
    pub binding: Arc<Binding>,
    pub partition: i32,
    pub state: ShardState,
    scratch: Vec<u8>,
}

/// A change that was applied.
#[derive(Debug)]
pub struct Taken {
    pub outcome: Outcome,
    /// A part that was not applied, which someone should hear about.
    pub report: Option<Fault>,
}

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    /// The change is at fault, and nothing of it was applied.
    #[error(transparent)]
    Fault(#[from] Fault),
    #[error(transparent)]
    State(#[from] StateError),
}

/// Room for one change's events and pages, to be used again for the next.
#[derive(Debug)]
pub struct Workspace<'a> {
    pub arena: &'a Bump,
    pub now: i64,
    /// The partition and offset of the record that the change comes from.
    pub(super) place: Option<(i32, i64)>,
    /// The time of a truncate that has overtaken the change.
    pub(super) truncated_at: Option<i64>,
    events: Vec<Event<'a>>,
    pages: Vec<Edit<'a>>,
}

impl<'a> Workspace<'a> {
    pub fn new(arena: &'a Bump, now: i64) -> Self {
        Self { arena, now, place: None, truncated_at: None, events: Vec::new(), pages: Vec::new() }
    }

    /// The events of the last change.
    pub fn events(&self) -> &[Event<'a>] {
        &self.events
    }
}

impl Shard {
    pub fn open(binding: Arc<Binding>, partition: i32, disk: Arc<dyn Disk>) -> Result<Self, StateError> {
        let layout = binding.manifest.layout(&binding.dimension.rules);
        let state = ShardState::open(disk, binding.manifest.area(partition), layout)?;
        Ok(Self { binding, partition, state, scratch: Vec::new() })
    }

    /// Applies one change whose head has not been fetched. `binding` is the shard's own.
    pub fn apply_one<'a>(
        &mut self,
        binding: &'a Binding,
        change: &Change<'a>,
        work: &mut Workspace<'a>,
        out: &mut Outbox,
    ) -> Result<Taken, Refusal> {
        let (key, mut handles) = (binding.head_key(change, work.arena)?, Vec::new());
        self.state.fetch_heads(&[key], &mut handles)?;
        self.apply(binding, change, key, handles[0], work, out)
    }

    /// Applies a change to the member whose head was fetched under `head_key`. `binding` is the shard's own.
    #[inline]
    pub fn apply<'a>(
        &mut self,
        binding: &'a Binding,
        change: &Change<'a>,
        head_key: &'a [u8],
        handle: Handle,
        work: &mut Workspace<'a>,
        out: &mut Outbox,
    ) -> Result<Taken, Refusal> {
        let Workspace { arena, now, place, truncated_at, events, pages } = work;
        let rules = &binding.dimension.rules;
        events.clear();
        pages.clear();
        let mut member = self.state.fetched(handle, &head_key[1..], arena)?;
        let screened;
        let mut change = change;
        if member.timeline.past.erased.is_some() || self.state.checkpoint.cutover.is_some() {
            let Some(left) = self.screen(binding, change, &member, arena) else {
                out.tally.replayed += 1;
                return Ok(Taken { outcome: Outcome::Replayed, report: None });
            };
            screened = left;
            change = &screened;
        }
        if member.newest().is_none() {
            member.facts.output_partition = self.partition % binding.outputs[0].partitions;
        }
        let mut keys = self.key_issuer();
        let applied = member.apply_before(
            change,
            *truncated_at,
            &mut Surroundings { rules, arena, now: *now, keys: &mut keys, events },
        );
        member.timeline.past.check()?;
        let applied = applied?;
        if applied.dirty {
            member.note_arrival(change, *place, rules);
        }
        let is_change = change.action != Action::Seen;
        if applied.outcome == Outcome::Unchanged
            && is_change
            && binding.dimension.output.route(EventKind::Unchanged).is_some()
        {
            let current = member.versions().last().filter(|_| member.is_live());
            events.extend(current.map(|version| Event { kind: EventKind::Unchanged, version }));
        }
        let head =
            applied.dirty.then(|| StoredPast::encode(&mut member, rules, &mut self.scratch, pages)).transpose()?;
        let largest = pages.iter().map(|page| page.value).chain(head).map(<[u8]>::len).max().unwrap_or(0);
        if largest + head_key.len() + HEADROOM_BYTES > binding.internal_bytes {
            return Err(too_large("its stored form", largest, "the changelog").into());
        }
        let output_partition = member.facts.output_partition;
        drop(member);
        publish(binding, events, output_partition, out)?;

        self.state.checkpoint.issued = keys.issued;
        pages.iter().for_each(|page| self.state.put(page.key, page.value));
        head.inspect(|head| self.state.put_head(handle, head));
        *out.tally.count_of(applied.outcome) += u64::from(is_change);
        Ok(Taken { outcome: applied.outcome, report: applied.report })
    }

    /// Whether the member is current, and applying the change would neither store nor publish anything.
    /// The member must be thrown away afterwards.
    #[inline]
    pub fn leaves_alone<'a>(
        &self,
        binding: &'a Binding,
        change: &Change<'a>,
        member: &mut StoredMember<'a, '_>,
        work: &mut Workspace<'a>,
    ) -> bool {
        let Workspace { arena, now, events, .. } = work;
        let rules = &binding.dimension.rules;
        if binding.dimension.output.route(EventKind::Unchanged).is_some() {
            return false;
        }
        if member.is_restated_by(change, rules) {
            return true;
        }
        let mut keys = self.key_issuer();
        events.clear();
        let applied = member.apply(change, &mut Surroundings { rules, arena, now: *now, keys: &mut keys, events });
        applied.is_ok_and(|applied| !applied.dirty && applied.report.is_none() && events.is_empty())
            && member.is_live()
            && member.timeline.past.check().is_ok()
    }

    /// In partition 0, publishes the unknown members that are new or have changed, and removes those that have left the
    /// config. Returns whether there were any.
    pub fn publish_unknown_members(&mut self, out: &mut Outbox) -> Result<bool, Fault> {
        let (binding, arena) = (&self.binding, Bump::new());
        let table = &binding.dimension.rules.table;
        let published = &mut self.state.checkpoint.unknown_members;
        let mut stale = std::mem::take(published);
        let mut events = Vec::new();
        for version in table.unknown_versions(&arena).filter(|_| self.partition == 0) {
            let mut bytes = Vec::new();
            binding.encoder.write_value(table, &Event { kind: EventKind::Insert, version }, &mut bytes);
            let checksum = crc32fast::hash(&bytes);
            published.insert(version.span.key, checksum);
            match stale.remove(&version.span.key) {
                None => events.push(Event { kind: EventKind::Insert, version }),
                Some(before) if before != checksum => events.push(Event { kind: EventKind::Overwrite, version }),
                Some(_) => {}
            }
        }
        events.extend(stale.into_keys().map(Event::removal_of));
        publish(binding, &events, 0, out)?;
        Ok(!events.is_empty())
    }

    fn key_issuer(&self) -> KeyIssuer {
        let (partition, partitions) = (self.partition, self.binding.manifest.partitions);
        KeyIssuer { partition, partitions, issued: self.state.checkpoint.issued }
    }
}
