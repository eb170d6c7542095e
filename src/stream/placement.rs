//! Judges by a topic's oldest records whether a new dimension's members can stay in the partitions that they arrive in.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use bumpalo::Bump;

use super::ServiceError;
use crate::codec::{Decoded, Decoder, Mapper, Undecoded};
use crate::config::Dimension;
use crate::kafka::{Cluster, Reader};

/// Of each partition.
const SAMPLE_OFFSETS: i64 = 200;
/// So many keys do not fit a hash by chance.
const CONVINCING_KEYS: usize = 10;
/// How Java clients and librdkafka spread keys by default.
const HASHES: [fn(&[u8]) -> u32; 2] = [murmur2, crc32fast::hash];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Direct {
    /// Fewer than the topic's if it has grown since its oldest records. The dimension then stops at once, for `reshard`
    /// to put them in order.
    pub partitions: i32,
    /// How the oldest key is written.
    pub key_framing: Option<u32>,
}

/// `None` if members must be placed by key. Where no record shows otherwise they need not, and each new member is checked
/// as it comes.
pub fn judge(
    cluster: &Cluster,
    reader: &Reader,
    dimension: &Dimension,
    topic: &str,
) -> Result<Option<Direct>, ServiceError> {
    let (rules, source) = (&dimension.rules, &*dimension.sources[0]);
    let mut oldest = cluster.topic_extents(topic)?;
    oldest.iter_mut().for_each(|(_, held)| held.end = held.end.min(held.start + SAMPLE_OFFSETS));
    let (mut decoder, mut keys, mut framings, mut is_keyed) = (Decoder::new(source), Vec::new(), BTreeMap::new(), None);
    reader.read_ranges(&oldest, |partition, records| {
        for record in records {
            let mapper = Mapper { rules, source, arena: &Bump::new() };
            match decoder.decode(record, &mapper, 0).and_then(|decoded| Ok((decoded, decoder.key(record, &mapper)?))) {
                Ok((Decoded::Change(change), key)) => {
                    let member = rules.member_key(change.row, mapper.arena);
                    let key = key.filter(|key| rules.member_key(key.row, mapper.arena) == member);
                    is_keyed.get_or_insert(key.is_some());
                    if let Some((key, bytes)) = key.zip(record.key) {
                        framings.entry(partition.index).or_insert((record.timestamp, key.framing));
                        keys.push((bytes.to_vec(), partition.index));
                    }
                }
                Err(Undecoded::Registry(error)) => return Err(ServiceError::from(error)),
                _ => {}
            }
        }
        Ok(ControlFlow::Continue(()))
    })?;
    if oldest.is_empty() || (is_keyed == Some(false) && source.spec.keyed.is_none()) {
        return Ok(None);
    }
    let key_framing = framings.into_values().min().map(|(_, framing)| framing);
    Ok(partitions_of(keys, oldest.len() as i32).map(|partitions| Direct { partitions, key_framing }))
}

/// How many partitions the topic had when these keys were put in theirs. `None` if it may have had fewer than now.
fn partitions_of(mut keys: Vec<(Vec<u8>, i32)>, now: i32) -> Option<i32> {
    keys.sort();
    keys.dedup();
    let fits = |hash: fn(&[u8]) -> u32, count: i32, (key, partition): &(Vec<u8>, i32)| {
        hash(key) % count.cast_unsigned() == partition.cast_unsigned()
    };
    let has_moved = keys.windows(2).any(|pair| pair[0].0 == pair[1].0);
    // The last partition was written only under today's count, so it shows the producer's hash.
    let newest = keys.iter().filter(|(_, partition)| *partition == now - 1);
    let Some(hash) = HASHES.into_iter().find(|hash| newest.clone().all(|key| fits(*hash, now, key))) else {
        return (!has_moved).then_some(now);
    };
    if HASHES.into_iter().any(|hash| keys.iter().all(|key| fits(hash, now, key))) {
        return Some(now);
    }
    let explains = |count: &i32| keys.iter().all(|key| fits(hash, now, key) || fits(hash, *count, key));
    (has_moved || newest.count() >= CONVINCING_KEYS).then(|| (1..now).rev().find(explains).unwrap_or(now - 1))
}

fn murmur2(key: &[u8]) -> u32 {
    const MIX: u32 = 0x5bd1_e995;
    let (words, rest) = key.as_chunks();
    let mut hash = words.iter().fold(0x9747_b28c ^ key.len() as u32, |hash: u32, word| {
        let word = u32::from_le_bytes(*word).wrapping_mul(MIX);
        hash.wrapping_mul(MIX) ^ (word ^ word >> 24).wrapping_mul(MIX)
    });
    if !rest.is_empty() {
        hash = (hash ^ rest.iter().rev().fold(0, |word, byte| word << 8 | u32::from(*byte))).wrapping_mul(MIX);
    }
    hash = (hash ^ hash >> 13).wrapping_mul(MIX);
    (hash ^ hash >> 15) & 0x7fff_ffff
}
