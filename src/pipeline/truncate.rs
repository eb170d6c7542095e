//! Expires every member of a table that was truncated.
//!
//! Debezium writes a truncate to one partition. Whoever reads it there sends a marker to every shard's inbox. The shard
//! keeps it as a floor, and sweeps out the members that were last seen before it. The marker races the rows:
//!
//! - A shard that is ahead has reloaded rows already. Their positions are later, so the sweep leaves them.
//! - A shard that is behind gets earlier changes after the sweep. Each goes into the timeline before the member's
//!   expiry, or is followed by one.

use std::cell::Cell;

use super::{Binding, Halt, Intake, Outbox, Refusal, Shard, Taken, Workspace, inbox};
use crate::codec::Record;
use crate::codec::debezium::Envelope;
use crate::config::spec::OnTruncate;
use crate::config::{Dimension, Source, TimeFrom};
use crate::dimension::{Change, Code, Fault, Floor, OnDelete, Order, Role, Truncate, Undecided};
use crate::state::{Checkpoint, Handle};

/// A shard that lags by more truncates than this expires the rows of the older ones at the oldest that it keeps.
const MOST_FLOORS: usize = 100;

const REMEDY: &str = "To go on, set `on_truncate: ignore` on the source, and expire the members that are gone with \
                      `dimstream publish --snapshot`";
const UNDECIDED: &str = "the positions and times do not tell whether a row came before or after a truncate";

/// The truncate that a record stands for, if it is to expire members. An error says why the dimension must stop.
pub fn of_record(
    envelope: &Envelope,
    record: &Record<'_>,
    dimension: &Dimension,
    source: &Source,
) -> Result<Option<Truncate>, String> {
    let Envelope { position, committed, .. } = *envelope;
    if source.spec.on_truncate == OnTruncate::Stop {
        return Err("and `on_truncate` is `stop`. Set it to `expire` or `ignore` on the source".into());
    }
    if !expires(dimension, source) {
        return Ok(None);
    }
    if position.is_empty() {
        return Err(format!("but has no log position that tells which rows it removed. {REMEDY}"));
    }
    let time = source.effective(committed.unwrap_or(record.timestamp));
    Ok(Some(Truncate { source: source.rule.id, position, committed, time }))
}

pub fn broadcast(truncate: &Truncate, binding: &Binding, out: &mut Outbox) {
    inbox::post(0..binding.manifest.partitions, out, |letter| inbox::write_truncate(truncate, letter));
}

/// Applies a change to a shard that has floors.
#[cold]
pub fn apply<'a>(
    shard: &mut Shard,
    binding: &'a Binding,
    change: &Change<'a>,
    head: (&'a [u8], Handle),
    work: &mut Workspace<'a>,
    out: &mut Outbox,
) -> Result<Taken, Refusal> {
    let dimension = &binding.dimension;
    let heeds = dimension.sources.iter().any(|source| source.rule.id == change.source && expires(dimension, source));
    let floors = shard.state.checkpoint.floors.iter().filter(|floor| heeds && floor.truncate.source == change.source);
    // The truncates on either side of the change.
    let (mut unswept, mut next) = (None, None);
    for floor in floors.rev() {
        if !floor.truncate.follows_change(change).map_err(undecided)? {
            unswept = (!floor.swept && dimension.rules.order == Order::Log).then_some(floor.truncate);
            break;
        }
        next = Some(floor.truncate);
    }
    expire(shard, binding, unswept, head, work, out)?;
    work.truncated_at = next.map(|truncate| truncate.time);
    let taken = shard.apply(binding, change, head.0, head.1, work, out);
    work.truncated_at = None;
    expire(shard, binding, next, head, work, out)?;
    taken
}

impl Intake {
    /// Takes a truncate from the shard's own partition. Its floor counts from the next record on.
    pub(super) fn announce(&mut self, truncate: &Truncate, source: &Source, now: i64, out: &mut Outbox) {
        let checkpoint = &mut self.shard.state.checkpoint;
        if !checkpoint.floors.iter().any(|floor| floor.truncate.is_same(truncate)) {
            keep(checkpoint, truncate, source, now);
            broadcast(truncate, &self.shard.binding, out);
        }
    }

    /// Takes a truncate's marker.
    pub(super) fn take_truncate(&mut self, truncate: &Truncate, now: i64, out: &mut Outbox) -> Result<(), Halt> {
        let dimension = self.shard.binding.dimension.clone();
        let source = dimension.sources.iter().find(|source| source.rule.id == truncate.source);
        let Some(source) = source.filter(|source| expires(&dimension, source)) else { return Ok(()) };
        let Floor { truncate, swept: false } = *keep(&mut self.shard.state.checkpoint, truncate, source, now) else {
            return Ok(());
        };
        let in_doubt = Cell::new(false);
        let swept = self.sweep(
            &|member| truncate.expiry(member, &dimension.rules).inspect_err(|_| in_doubt.set(true)).ok().flatten(),
            now,
            out,
        );
        if in_doubt.get() {
            return Err(Halt::Stop(format!("source {}: {UNDECIDED}. {REMEDY}", source.name)));
        }
        swept?;
        keep(&mut self.shard.state.checkpoint, &truncate, source, now).swept = true;
        let (dimension, partition) = (&dimension.name, self.shard.partition);
        tracing::info!(dimension, partition, "expired the members that a truncate of {} removed", source.name);
        Ok(())
    }
}

fn expires(dimension: &Dimension, source: &Source) -> bool {
    source.spec.on_truncate != OnTruncate::Ignore
        && source.rule.role == Role::Master
        && dimension.rules.on_delete != OnDelete::Ignore
}

/// The truncate's floor, which is added in the log's order if it is new.
fn keep<'c>(checkpoint: &'c mut Checkpoint, truncate: &Truncate, source: &Source, now: i64) -> &'c mut Floor {
    let floors = &mut checkpoint.floors;
    let index = floors.iter().position(|floor| floor.truncate.is_same(truncate)).unwrap_or_else(|| {
        floors.drain(..floors.len().saturating_sub(MOST_FLOORS - 1));
        let later =
            |floor: &Floor| floor.truncate.source == truncate.source && floor.truncate.follows_truncate(truncate);
        let index = floors.iter().position(later).unwrap_or(floors.len());
        let time = if matches!(source.time, TimeFrom::WallClock) { source.effective(now) } else { truncate.time };
        floors.insert(index, Floor { truncate: Truncate { time, ..*truncate }, swept: false });
        index
    });
    &mut floors[index]
}

/// Expires one member, if the truncate removed it. That is no record, so it is not counted as one.
fn expire<'a>(
    shard: &mut Shard,
    binding: &'a Binding,
    truncate: Option<Truncate>,
    (key, handle): (&'a [u8], Handle),
    work: &mut Workspace<'a>,
    out: &mut Outbox,
) -> Result<(), Refusal> {
    let Some(truncate) = truncate else { return Ok(()) };
    let expiry = truncate.expiry(&shard.state.fetched(handle, &key[1..], work.arena)?, &binding.dimension.rules);
    if let Some(delete) = expiry.map_err(undecided)? {
        out.uncounted(|out| shard.apply(binding, &delete, key, handle, work, out))?;
    }
    Ok(())
}

fn undecided(_: Undecided) -> Fault {
    Fault { stops: true, ..Code::BadEnvelope.because(format_args!("{UNDECIDED}. {REMEDY}")) }
}
