//! Puts a direct source's unread records in an order that is right for each member, also for one whose older records
//! lie in one partition and its newer in another.
//!
//! Such a newer record *waits* for the older one. Each leg takes every partition up to its first record that waits.

use std::collections::VecDeque;
use std::hash::BuildHasher;
use std::ops::ControlFlow;

use bumpalo::Bump;
use hashbrown::HashMap;

use super::backlog::Leg;
use crate::codec::{Decoded, Decoder, Mapper, Record, Undecoded};
use crate::dimension::Position;
use crate::kafka::Reader;
use crate::stream::{Replica, ServiceError};

/// Stands for the partition of a member that has records in several.
const MOVED: i32 = -1;

/// One unread record of a member.
#[derive(Clone, Copy, Debug, Default)]
struct Sighting {
    partition: usize,
    offset: i64,
    timestamp: i64,
    position: Position,
    /// Whether the partition was added later, whether the key is written the new way, and whether the member's state is
    /// in another partition. Each is a sign of a newer record.
    newness: [bool; 3],
}

/// The record at `offset` comes after the one at `after`, a partition and an offset.
#[derive(Clone, Copy, Debug)]
struct Wait {
    offset: i64,
    timestamp: i64,
    after: (usize, i64),
}

/// `unread` has every partition of the topic, in order.
pub fn legs(reader: &Reader, replica: &Replica, unread: &Leg) -> Result<Vec<Leg>, ServiceError> {
    let hasher = foldhash::quality::RandomState::default();
    let (mut places, mut clocks, mut trusts_clock) = (HashMap::new(), vec![i64::MIN; unread.len()], true);
    sight(reader, replica, unread, |member, sighting| {
        let partition = sighting.partition as i32;
        let place = places.entry(hasher.hash_one(member)).or_insert(partition);
        *place = if *place == partition { partition } else { MOVED };
        trusts_clock &= std::mem::replace(&mut clocks[sighting.partition], sighting.timestamp) <= sighting.timestamp;
        Ok(())
    })?;
    places.retain(|_, place| *place == MOVED);

    let mut movers = HashMap::<Box<[u8]>, Vec<Sighting>>::new();
    if !places.is_empty() {
        sight(reader, replica, unread, |member, mut sighting| {
            if places.contains_key(&hasher.hash_one(member)) {
                let (home, arena) = (replica.shards.get(sighting.partition), Bump::new());
                let stored = home.map(|shard| shard.state.member(member, &arena)).transpose()?;
                sighting.newness[2] = stored.is_none_or(|stored| stored.newest().is_none());
                movers.entry(member.into()).or_default().push(sighting);
            }
            Ok(())
        })?;
    }
    let mut waits = vec![Vec::new(); unread.len()];
    movers.into_values().for_each(|sightings| add_waits(sightings, trusts_clock, &mut waits));
    Ok(schedule(unread, waits))
}

/// Visits the changes whose Kafka key is their business key. Kafka promises no order among any others.
fn sight(
    reader: &Reader,
    replica: &Replica,
    unread: &Leg,
    mut visit: impl FnMut(&[u8], Sighting) -> Result<(), ServiceError>,
) -> Result<(), ServiceError> {
    let dimension = &replica.binding.dimension;
    let source = unread.first().and_then(|(partition, _)| dimension.source_of_topic(&partition.topic));
    let Some(source) = source.map(|index| &*dimension.sources[index]) else { return Ok(()) };
    let (rules, mut decoder, mut arena) = (&dimension.rules, Decoder::new(source), Bump::new());
    let framing = replica
        .shards
        .iter()
        .find_map(|shard| shard.state.checkpoint.key_framing)
        .or(replica.binding.manifest.key_framing);
    reader.read_ranges(unread, |partition, records| {
        for record in records {
            arena.reset();
            let (mapper, Record { offset, timestamp, .. }) = (Mapper { rules, source, arena: &arena }, *record);
            let decoded = decoder.decode(record, &mapper, 0);
            match decoded.and_then(|decoded| Ok((decoded, decoder.key(record, &mapper)?))) {
                Ok((Decoded::Change(change), Some(key))) => {
                    let partition = partition.index as usize;
                    let newness = [partition >= replica.shards.len(), framing != Some(key.framing), true];
                    let sighting = Sighting { partition, offset, timestamp, position: change.position, newness };
                    visit(rules.member_key(change.row, &arena), sighting)?;
                }
                Err(Undecoded::Registry(error)) => return Err(ServiceError::from(error)),
                _ => {}
            }
        }
        Ok(ControlFlow::Continue(()))
    })
}

/// Merges a member's records. Only their timestamps can show that it has moved twice and come back, so they decide,
/// unless they have been seen to run backwards and so are not the times of sending.
fn add_waits(mut sightings: Vec<Sighting>, trusts_clock: bool, waits: &mut [Vec<Wait>]) {
    let age = |of: &Sighting| (trusts_clock.then_some(of.timestamp), of.newness, of.timestamp, of.position.0);
    sightings.sort_by_key(|sighting| sighting.partition);
    let mut lists: Vec<_> = sightings.chunk_by(|a, b| a.partition == b.partition).collect();
    let mut previous: Option<&Sighting> = None;
    while let Some(list) = lists.iter_mut().filter(|list| !list.is_empty()).min_by_key(|list| age(&list[0])) {
        let next = &list[0];
        *list = &list[1..];
        if let Some(previous) = previous.replace(next).filter(|previous| previous.partition != next.partition) {
            let after = (previous.partition, previous.offset);
            waits[next.partition].push(Wait { offset: next.offset, timestamp: next.timestamp, after });
        }
    }
}

fn schedule(unread: &Leg, waits: Vec<Vec<Wait>>) -> Vec<Leg> {
    let mut waits: Vec<_> = waits.into_iter().map(VecDeque::from).collect();
    waits.iter_mut().for_each(|waits| waits.make_contiguous().sort_by_key(|wait| wait.offset));
    let (mut reached, mut legs): (Vec<_>, _) = (unread.iter().map(|(_, range)| range.start).collect(), Vec::new());
    loop {
        let mut leg = Leg::new();
        for (waits, (partition, range)) in waits.iter_mut().zip(unread) {
            while waits.pop_front_if(|wait| wait.after.1 < reached[wait.after.0]).is_some() {}
            let end = waits.front().map_or(range.end, |wait| wait.offset);
            leg.push((partition.clone(), reached[partition.index as usize]..end));
        }
        reached = leg.iter().map(|(_, range)| range.end).collect();
        leg.retain(|(_, range)| !range.is_empty());
        if !leg.is_empty() {
            legs.push(leg);
            continue;
        }
        // Nothing is left, or the signs contradict each other and the earliest record goes first.
        let blocked = waits.iter_mut().filter(|waits| !waits.is_empty());
        let Some(earliest) = blocked.min_by_key(|waits| waits[0].timestamp) else { return legs };
        earliest.pop_front();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kafka::Partition;

    /// Members are sent to `member % partitions` while the topic grows, and must come out in the order of sending.
    fn check(seed: u64, growth: &[usize], clock: impl Fn(i64, &mut fastrand::Rng) -> i64, trusts_clock: bool) {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut topic = vec![Vec::new(); growth[growth.len() - 1]];
        let mut members = vec![Vec::new(); 12];
        for sent in 0..90 {
            let member = random.usize(..members.len());
            let partition = member % growth[sent as usize * growth.len() / 90];
            let newness = [partition >= growth[0], false, partition != member % growth[0]];
            let (offset, timestamp) = (topic[partition].len() as i64, clock(sent, &mut random));
            members[member].push(Sighting { partition, offset, timestamp, newness, ..Sighting::default() });
            topic[partition].push((member, sent));
        }
        let mut waits = vec![Vec::new(); topic.len()];
        members.into_iter().for_each(|sightings| add_waits(sightings, trusts_clock, &mut waits));
        let unread =
            topic.iter().zip(0..).map(|(records, index)| (Partition::new("t", index), 0..records.len() as i64));
        let (mut last, mut count) = ([-1; 12], 0);
        for mut leg in schedule(&unread.collect(), waits) {
            random.shuffle(&mut leg);
            for (partition, range) in leg {
                for (member, sent) in &topic[partition.index as usize][range.start as usize..range.end as usize] {
                    assert!(std::mem::replace(&mut last[*member], *sent) < *sent, "seed {seed}");
                    count += 1;
                }
            }
        }
        assert_eq!(count, 90, "seed {seed}");
    }

    #[test]
    fn each_member_keeps_its_order_however_the_topic_grew() {
        for seed in 0..200 {
            check(seed, &[3, 4], |_, _| 0, true);
            check(seed, &[3, 5], |_, random| random.i64(0..1000), false);
            check(seed, &[2, 3, 4], |sent, _| sent, true);
        }
    }
}
