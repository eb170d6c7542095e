//! Applies changes to one shard: each wholly, or not at all.

use std::sync::Arc;

use bumpalo::Bump;

use super::{Destination, Message, Outbox};
use crate::codec::Encoder;
use crate::config::Dimension;
use crate::dimension::{Action, Change, Code, Event, EventKind, Fault, KeyIssuer, Outcome, Surroundings};
use crate::state::{
    Disk, Edit, Handle, Key, MAX_KEY_BYTES, Manifest, ShardState, StateError, StoredMember, StoredPast,
};

/// What Kafka adds to a record, and what an open version's event grows by when it expires.
const HEADROOM_BYTES: usize = 256;

/// A dimension, tied to its state's manifest and to the topics that it writes.
#[derive(Debug)]
pub struct Binding {
    pub dimension: Arc<Dimension>,
    pub manifest: Manifest,
    pub encoder: Encoder,
    /// One for each of the dimension's output topics.
    pub outputs: Vec<OutputTopic>,
    pub dead_letters: OutputTopic,
    /// The most that the changelog or the inbox takes in one record.
    pub internal_bytes: usize,
}

#[derive(Clone, Copy, Debug)]
pub struct OutputTopic {
    pub partitions: i32,
    pub max_bytes: usize,
}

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

impl Binding {
    /// For a dimension whose events go to no broker.
    pub fn local(dimension: Arc<Dimension>, manifest: Manifest) -> Self {
        let unlimited = OutputTopic { partitions: 1, max_bytes: usize::MAX };
        let uncopied = dimension.output.copy.unwrap_or(dimension.output.topics.len());
        let (encoder, outputs) = (Encoder::new(&dimension), vec![unlimited; uncopied]);
        Self { dimension, manifest, encoder, outputs, dead_letters: unlimited, internal_bytes: usize::MAX }
    }

    /// The key of the head of the member that a row belongs to.
    #[inline]
    pub fn head_key<'a>(&self, change: &Change<'_>, arena: &'a Bump) -> Result<&'a [u8], Fault> {
        let member_key = self.dimension.rules.member_key(change.row, arena);
        if member_key.len() > MAX_KEY_BYTES {
            return Err(Code::TooLarge.because(format_args!("the business key has more than {MAX_KEY_BYTES} bytes")));
        }
        Ok(Key::Head(member_key).encode(arena))
    }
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
        let (partition, partitions) = (self.partition, binding.manifest.partitions);
        let mut keys = KeyIssuer { partition, partitions, issued: self.state.checkpoint.issued };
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
        *match applied.outcome {
            Outcome::Changed => &mut out.tally.changed,
            Outcome::Unchanged => &mut out.tally.unchanged,
            Outcome::Replayed => &mut out.tally.replayed,
        } += u64::from(is_change);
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
        let (rules, partitions) = (&binding.dimension.rules, binding.manifest.partitions);
        if binding.dimension.output.route(EventKind::Unchanged).is_some() {
            return false;
        }
        if member.is_restated_by(change, rules) {
            return true;
        }
        let mut keys = KeyIssuer { partition: self.partition, partitions, issued: self.state.checkpoint.issued };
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
}

/// Adds all the events to the outbox or, if one is too large, none.
#[inline]
pub fn publish(binding: &Binding, events: &[Event<'_>], partition: i32, out: &mut Outbox) -> Result<(), Fault> {
    let output = &binding.dimension.output;
    let copy = output.copy.filter(|copy| *copy < binding.outputs.len());
    publish_to(binding, events, partition, |kind| output.route(kind), copy, out)
}

/// Like `publish`, where `route` gives the index of each kind's topic, and `copy` that of one more for every change.
#[inline]
pub fn publish_to(
    binding: &Binding,
    events: &[Event<'_>],
    partition: i32,
    route: impl Fn(EventKind) -> Option<usize>,
    copy: Option<usize>,
    out: &mut Outbox,
) -> Result<(), Fault> {
    let dimension = &binding.dimension;
    let before = (out.bytes.len(), out.messages.len());
    for event in events {
        let Some(index) = route(event.kind) else { continue };
        let copy = copy.filter(|_| event.kind != EventKind::Unchanged);
        let start = out.bytes.len();
        binding.encoder.write_key(event, &mut out.bytes);
        let key = start..out.bytes.len();
        if event.kind != EventKind::Remove {
            binding.encoder.write_value(&dimension.rules.table, event, &mut out.bytes);
        }
        let size = out.bytes.len() - start;
        let headroom = if event.version.to.is_none() { HEADROOM_BYTES } else { HEADROOM_BYTES / 2 };
        for index in std::iter::once(index).chain(copy) {
            let topic = binding.outputs[index];
            if size + headroom > topic.max_bytes {
                out.bytes.truncate(before.0);
                out.messages.truncate(before.1);
                return Err(too_large("its event", size, &format!("topic {}", dimension.output.topics[index])));
            }
            let (destination, value) = (Destination::Output(index), key.end..out.bytes.len());
            out.messages.push(Message {
                destination,
                partition: partition % topic.partitions,
                key: key.clone(),
                value,
            });
        }
    }
    events.iter().for_each(|event| out.tally.events[event.kind as usize] += 1);
    Ok(())
}

fn too_large(what: &str, size: usize, topic: &str) -> Fault {
    Code::TooLarge.because(format_args!("{what} has {size} bytes, too many for the max.message.bytes of {topic}"))
}
