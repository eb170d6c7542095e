//! Takes a shard's Kafka records: decodes them, applies them, and deals with those that cannot be applied.

use std::ops::RangeInclusive;

use bumpalo::Bump;

use super::halt::{place, reason_to_stop};
use super::inbox::{Letter, Parcel};
use super::{
    Binding, DeadLetter, Decide, Halt, Outbox, Refusal, Shard, Stopped, Sweep, Workspace, lost_input, truncate,
};
use crate::codec::{Decoded, Decoder, Mapper, Record, Undecoded};
use crate::dimension::Fault;
use crate::registry::Patience;
use crate::state::{Handle, Manifest, prefetch};

/// Enough records to overlap their cache misses, and few enough that they stay in the processor's cache.
const CHUNK_RECORDS: RangeInclusive<usize> = 8..=128;
const CHUNK_BYTES: usize = 96 << 10;
/// The heads of so many records are on their way to the processor while the next are decoded.
const GROUP_RECORDS: usize = 8;
/// How far the input is fetched ahead of the decoder.
const RECORDS_AHEAD: usize = 2;
const SCRATCH_BYTES: usize = 8 << 10;
/// Reads from RocksDB cost far more than that cache saves, and less the more of them are sorted together.
const DISK_CHUNKS: usize = 8;

#[derive(Debug)]
pub struct Intake {
    pub shard: Shard,
    /// Whether a member has appeared since this was last reset.
    pub has_new_members: bool,
    pub(super) decoders: Vec<Decoder>,
    handles: Vec<Handle>,
    pub(super) rejects_in_a_row: u32,
    sweep: Option<Sweep>,
}

/// Where records come from.
#[derive(Clone, Copy, Debug)]
pub struct Origin<'o> {
    /// An index into the dimension's sources.
    pub source: usize,
    pub topic: &'o str,
    pub partition: i32,
}

impl Intake {
    pub fn new(shard: Shard) -> Self {
        let sources = shard.binding.dimension.sources.iter();
        let decoders = sources.map(|source| Decoder::with_patience(source, Patience::Brief)).collect();
        Self { shard, has_new_members: false, decoders, handles: Vec::new(), rejects_in_a_row: 0, sweep: None }
    }

    /// For records in JSON, whatever format the sources' topics have.
    pub fn of_json(shard: Shard) -> Self {
        let decoders = shard.binding.dimension.sources.iter().map(|source| Decoder::json(source)).collect();
        Self { decoders, ..Self::new(shard) }
    }

    /// Takes records of one source partition, in order, and advances the checkpoint past them.
    pub fn take(
        &mut self,
        origin: Origin<'_>,
        records: &[Record<'_>],
        now: i64,
        arena: &mut Bump,
        out: &mut Outbox,
    ) -> Result<(), Stopped> {
        self.take_from(&self.shard.binding.manifest.log_name(origin.topic), origin, records, now, arena, out)
    }

    /// `log` is what the checkpoint calls the topic.
    fn take_from(
        &mut self,
        log: &str,
        origin: Origin<'_>,
        records: &[Record<'_>],
        now: i64,
        arena: &mut Bump,
        out: &mut Outbox,
    ) -> Result<(), Stopped> {
        let binding = self.shard.binding.clone();
        let seen = self.shard.state.checkpoint.offset(log, origin.partition).unwrap_or(0);
        let records = &records[records.partition_point(|record| record.offset < seen)..];
        let (Some(first), Some(last)) = (records.first(), records.last()) else { return Ok(()) };
        out.tally.oldest = Some(out.tally.oldest.map_or(first.timestamp, |oldest| oldest.min(first.timestamp)));
        let known = self.shard.state.checkpoint.tombstones_delete.get(origin.topic).copied();
        self.decoders[origin.source].tombstones_delete = known;
        let chunk_records = chunk_records(records) * if self.shard.state.mostly_reads_disk() { DISK_CHUNKS } else { 1 };
        let taken = records.chunks(chunk_records).try_for_each(|chunk| {
            arena.reset();
            self.take_chunk(&binding, origin, chunk, now, arena, out)
        });
        if let Some(learnt) = self.decoders[origin.source].tombstones_delete.filter(|learnt| Some(*learnt) != known) {
            self.shard.state.checkpoint.tombstones_delete.insert(origin.topic.into(), learnt);
        }
        let next = taken.as_ref().err().map_or(last.offset + 1, |stopped| stopped.offset);
        self.shard.state.checkpoint.advance(log, origin.partition, next);
        taken
    }

    /// Takes one record of the shard's inbox. Taking it again does nothing more.
    pub fn take_letter(&mut self, bytes: &[u8], now: i64, arena: &mut Bump, out: &mut Outbox) -> Result<(), Halt> {
        let headers = Bump::new();
        match Letter::decode(bytes, &headers)? {
            Letter::Parcel(parcel, records) => self.take_parcel(&parcel, &records, now, arena, out),
            Letter::Replay(replay) => self.take_sent_replay(&replay, now, out),
            Letter::Rows(label, rows) => self.take_rows(&label, &rows, now, arena, out),
            Letter::SnapshotEnd(label) => self.end_snapshot(&label, now, out),
            Letter::Truncate(truncate) => self.take_truncate(&truncate, now, out),
            Letter::Notice(notice) => self.take_notice(notice, now, out),
        }
    }

    /// Starts or carries on the sweep that a letter calls for.
    pub fn sweep(&mut self, decide: Decide<'_>, now: i64, out: &mut Outbox) -> Result<(), Halt> {
        let mut sweep = self.sweep.take().map_or_else(|| Sweep::start(&self.shard, decide), Ok)?;
        if sweep.step(&mut self.shard, decide, now, out)? {
            return Ok(());
        }
        self.sweep = Some(sweep);
        Err(Halt::Unfinished)
    }

    fn take_parcel(
        &mut self,
        parcel: &Parcel<'_>,
        records: &[Record<'_>],
        now: i64,
        arena: &mut Bump,
        out: &mut Outbox,
    ) -> Result<(), Halt> {
        let Parcel { topic: log, partition, .. } = *parcel;
        let topic = Manifest::topic_of(log);
        let binding = &self.shard.binding;
        let source = binding.dimension.source_of_topic(topic).ok_or_else(|| {
            Halt::Stop(format!(
                "the inbox holds records of topic {topic}, which is not a source here; add it to the config"
            ))
        })?;
        let is_home = Parcel::home(partition, &binding.manifest) == self.shard.partition;
        let reached = self.shard.state.checkpoint.offset(log, partition);
        let is_owed = is_home && parcel.from > binding.manifest.given_up(topic, partition);
        if let Some(reached) = reached.filter(|reached| is_owed && parcel.from > *reached) {
            return Err(Halt::Stop(lost_input(topic, partition, reached, parcel.from)));
        }
        self.take_from(log, Origin { source, topic, partition }, records, now, arena, out)
            .map_err(|stopped| stopped.halt)?;
        self.shard.state.checkpoint.advance(log, partition, parcel.to);
        Ok(())
    }

    pub(super) fn take_chunk<'a>(
        &mut self,
        binding: &'a Binding,
        origin: Origin<'_>,
        records: &[Record<'a>],
        now: i64,
        arena: &'a Bump,
        out: &mut Outbox,
    ) -> Result<(), Stopped> {
        let dimension = &binding.dimension;
        let mapper = Mapper { rules: &dimension.rules, source: &dimension.sources[origin.source], arena };
        let mut keys = Vec::with_capacity(records.len());
        let mut decoded: Vec<Result<_, Undecoded>> = Vec::with_capacity(records.len());
        for group in records.chunks(GROUP_RECORDS) {
            let known_keys = keys.len();
            for record in group {
                prefetch(records.get(decoded.len() + RECORDS_AHEAD).and_then(|later| later.value).into_iter());
                let outcome = decoded.push_mut(self.decoders[origin.source].decode(record, &mapper, now));
                if let Ok(Decoded::Change(change)) = outcome {
                    match binding.head_key(change, arena) {
                        Ok(key) => keys.push(key),
                        Err(fault) => *outcome = Err(fault.into()),
                    }
                }
            }
            self.shard.state.expect_heads(&keys[known_keys..]);
        }
        let fetched = self.shard.state.fetch_heads(&keys, &mut self.handles);
        fetched.map_err(|error| Stopped { offset: records[0].offset, halt: error.into() })?;

        // Every change works in the same few lines of the processor's cache.
        let (mut changes, mut scratch) = (0, Bump::with_capacity(SCRATCH_BYTES));
        for (record, decoded) in records.iter().zip(&decoded) {
            scratch.reset();
            let work = &mut Workspace::new(&scratch, now);
            let stopped = |halt| Stopped { offset: record.offset, halt };
            let taken = match decoded {
                Ok(Decoded::Change(change)) => {
                    let (key, handle) = (keys[changes], self.handles[changes]);
                    changes += 1;
                    work.place = Some((origin.partition, record.offset));
                    if !self.shard.state.is_known(handle)
                        && let Some(fault) = self.check_placement(record, key, origin, &mapper, out).map_err(stopped)?
                    {
                        Err(fault.into())
                    } else if self.shard.state.checkpoint.floors.is_empty() {
                        self.shard.apply(binding, change, key, handle, work, out).map(|taken| taken.report)
                    } else {
                        truncate::apply(&mut self.shard, binding, change, (key, handle), work, out)
                            .map(|taken| taken.report)
                    }
                }
                Ok(Decoded::Truncate(envelope)) => {
                    let stop = |why| stopped(Halt::Stop(format!("{} is a truncate, {why}", place(origin, record))));
                    let found = truncate::of_record(envelope, record, dimension, mapper.source).map_err(stop)?;
                    found.inspect(|truncate| self.announce(truncate, mapper.source, work.now, out));
                    out.tally.ignored += 1;
                    continue;
                }
                Ok(Decoded::Filtered) => Ok(None).inspect(|_| out.tally.filtered += 1),
                Ok(Decoded::Nothing) => {
                    out.tally.ignored += 1;
                    continue;
                }
                Err(Undecoded::Fault(fault)) => Err(fault.clone().into()),
                Err(Undecoded::Registry(error)) => return Err(stopped(error.clone().into())),
            };
            match taken {
                Ok(report) => {
                    self.rejects_in_a_row = 0;
                    report.inspect(|fault| self.report(record, origin, fault, true, out));
                }
                Err(Refusal::Fault(fault)) => {
                    self.reject(record, origin, &fault, out).map_err(stopped)?;
                    self.shard.count_as_present(
                        binding,
                        (mapper.source, &mut self.decoders[origin.source]),
                        record,
                        work,
                    );
                }
                Err(Refusal::State(error)) => return Err(stopped(error.into())),
            }
        }
        Ok(())
    }

    fn reject(&mut self, record: &Record<'_>, origin: Origin<'_>, fault: &Fault, out: &mut Outbox) -> Result<(), Halt> {
        let dimension = &self.shard.binding.dimension;
        if let Some(why) = reason_to_stop(fault, dimension.spec.on_error, self.rejects_in_a_row, dimension.max_rejects)
        {
            return Err(Halt::Stop(format!("{} cannot be applied: {fault}{why}", place(origin, record))));
        }
        self.rejects_in_a_row += 1;
        self.report(record, origin, fault, false, out);
        Ok(())
    }

    fn report(&self, record: &Record<'_>, origin: Origin<'_>, fault: &Fault, applied: bool, out: &mut Outbox) {
        let Binding { dimension, dead_letters, .. } = &*self.shard.binding;
        let letter = || DeadLetter::new(record, origin, dimension, fault, applied, dead_letters.max_bytes);
        out.report(fault.code, applied, dimension.spec.on_error, letter);
    }
}

fn chunk_records(records: &[Record<'_>]) -> usize {
    let bytes: usize = records.iter().filter_map(|record| record.value).map(<[u8]>::len).sum();
    (CHUNK_BYTES * records.len() / bytes.max(1)).clamp(*CHUNK_RECORDS.start(), *CHUNK_RECORDS.end())
}
