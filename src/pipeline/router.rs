//! Sends one source partition's records to the inboxes of the shards that their members live in.
//!
//! It keeps no state and judges nothing: a record that it cannot place goes to the home shard, which rejects it.

use std::sync::Arc;

use bumpalo::Bump;

use super::inbox::{self, Parcel};
use super::{Binding, Halt, Origin, Outbox, Stopped, truncate};
use crate::codec::{Decoded, Decoder, Mapper, Record, Undecoded};
use crate::registry::Patience;

/// Parcels are cut at about this size.
const PARCEL_BYTES: usize = 256 << 10;

#[derive(Debug)]
pub struct Router {
    binding: Arc<Binding>,
    decoder: Decoder,
    /// The records waiting for each shard.
    waiting: Vec<Vec<u8>>,
}

impl Router {
    pub fn new(binding: Arc<Binding>, source: usize) -> Self {
        let decoder = Decoder::with_patience(&binding.dimension.sources[source], Patience::Brief);
        Self { waiting: vec![Vec::new(); binding.manifest.partitions as usize], binding, decoder }
    }

    /// Routes the records between two offsets.
    pub fn route(
        &mut self,
        origin: Origin<'_>,
        records: &[Record<'_>],
        offsets: std::ops::Range<i64>,
        arena: &mut Bump,
        out: &mut Outbox,
    ) -> Result<(), Stopped> {
        let binding = self.binding.clone();
        let (rules, source) = (&binding.dimension.rules, &binding.dimension.sources[origin.source]);
        let home = Parcel::home(origin.partition, &binding.manifest);
        let log = binding.manifest.log_name(origin.topic);
        let mut parcel = Parcel { topic: &log, partition: origin.partition, from: offsets.start, to: offsets.end };
        let mut encoded = Vec::new();
        for record in records {
            arena.reset();
            let (mapper, mut former) = (Mapper { rules, source, arena }, None);
            let shard = match self.decoder.decode(record, &mapper, 0) {
                Ok(Decoded::Change(change)) => {
                    let member = rules.member_key(change.row, arena);
                    former = self.former(record, member, &mapper);
                    binding.manifest.partition_of(member)
                }
                Ok(Decoded::Filtered) => {
                    out.tally.filtered += 1;
                    continue;
                }
                Ok(Decoded::Nothing) => {
                    out.tally.ignored += 1;
                    continue;
                }
                Ok(Decoded::Truncate(envelope))
                    if let Ok(Some(found)) = truncate::of_record(&envelope, record, &binding.dimension, source) =>
                {
                    self.send(&Parcel { to: record.offset, ..parcel }, home, out);
                    parcel.from = record.offset;
                    truncate::broadcast(&found, &binding, out);
                    out.tally.ignored += 1;
                    continue;
                }
                // Its shard must count the member as present in the snapshot.
                Err(Undecoded::Fault(_))
                    if binding.manifest.awaits_snapshot.is_some()
                        && let Ok(Some(key)) = self.decoder.key(record, &mapper) =>
                {
                    binding.manifest.partition_of(rules.member_key(key.row, arena))
                }
                Ok(Decoded::Truncate(_)) | Err(Undecoded::Fault(_)) => home,
                Err(Undecoded::Registry(error)) => {
                    self.send(&Parcel { to: record.offset, ..parcel }, home, out);
                    return Err(Stopped { offset: record.offset, halt: error.into() });
                }
            };
            encoded.clear();
            inbox::write_record(record, &mut encoded);
            let own_bytes = encoded.len();
            former.inspect(|(delete, _)| inbox::write_record(delete, &mut encoded));
            let shards = [shard, former.map_or(shard, |(_, shard)| shard)];
            let waiting = self.waiting[shards[0] as usize].len().max(self.waiting[shards[1] as usize].len());
            let too_large = encoded.len() + 1024 > binding.internal_bytes;
            if too_large || (waiting > 0 && waiting + encoded.len() > PARCEL_BYTES.min(binding.internal_bytes / 2)) {
                self.send(&Parcel { to: record.offset, ..parcel }, home, out);
                parcel.from = record.offset;
            }
            if too_large {
                let (topic, partition) = (origin.topic, origin.partition);
                let cause = format!(
                    "the record at offset {} of {topic} partition {partition} is too large for the dimension's inbox \
                     topic; raise that topic's max.message.bytes",
                    record.offset
                );
                return Err(Stopped { offset: record.offset, halt: Halt::Stop(cause) });
            }
            self.waiting[shards[0] as usize].extend_from_slice(&encoded[..own_bytes]);
            self.waiting[shards[1] as usize].extend_from_slice(&encoded[own_bytes..]);
        }
        self.send(&parcel, home, out);
        Ok(())
    }

    /// If the record is an update that has changed its row's business key: the old member's delete, and its shard.
    fn former<'a>(&mut self, record: &Record<'a>, member: &[u8], mapper: &Mapper<'a>) -> Option<(Record<'a>, i32)> {
        let delete = self.decoder.former(record, mapper.arena)?;
        let Ok(Decoded::Change(change)) = self.decoder.decode(&delete, mapper, 0) else { return None };
        let former = mapper.rules.member_key(change.row, mapper.arena);
        (former != member).then(|| (delete, self.binding.manifest.partition_of(former)))
    }

    fn send(&mut self, parcel: &Parcel<'_>, home: i32, out: &mut Outbox) {
        for (records, partition) in self.waiting.iter_mut().zip(0..) {
            if !records.is_empty() || partition == home {
                inbox::post([partition], out, |letter| {
                    parcel.write(letter);
                    letter.extend_from_slice(&std::mem::take(records));
                });
            }
        }
    }
}
