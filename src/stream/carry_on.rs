//! The operator's word that a dimension may go on without input that is gone.
//!
//! It is kept in the manifest and covers only what is gone now, so a later loss stops the dimension again.

use std::sync::Arc;

use super::accident::{is_replaced, note_topics};
use super::bookmark::next_offsets;
use super::catalog::Catalog;
use super::{Deployed, ServiceError, setup};
use crate::config::Dimension;
use crate::kafka::Cluster;
use crate::state::Manifest;

/// Returns a sentence for each loss that was accepted.
pub fn carry_on(cluster: &Cluster, dimension: &Arc<Dimension>) -> Result<Vec<String>, ServiceError> {
    let mut catalog = Catalog::read(cluster)?;
    loop {
        let unknown = || ServiceError::Refused(format!("dimension `{}` has never run", dimension.name));
        let stored = catalog.get(&dimension.name).ok_or_else(unknown)?.clone();
        let [changelog, inbox] = Deployed::internal_topics(&cluster.settings.spec().group, &stored);
        let found = cluster.describe_topics([&*changelog])?;
        if found.is_empty() || is_replaced(&stored, &changelog, &found) {
            let cause = format!("topic {changelog} has been deleted");
            return Err(ServiceError::Refused(super::accident::incomplete(true, &cause)));
        }
        setup::create_internal_topics(cluster, dimension, &stored)?;
        let (mut amended, mut accepted) = (stored.clone(), Vec::new());
        note_topics(cluster, dimension, &mut amended)?;
        for topic in dimension.source_topics().chain([&*inbox]) {
            accepted.extend(accept(cluster, &stored, &mut amended, topic, topic == inbox)?);
        }
        if amended == stored {
            return Ok(accepted);
        }
        amended.amendment += 1;
        catalog.propose(std::slice::from_ref(&amended))?;
        if catalog.get(&dimension.name) == Some(&amended) {
            return Ok(accepted);
        }
    }
}

fn accept(
    cluster: &Cluster,
    stored: &Manifest,
    amended: &mut Manifest,
    topic: &str,
    is_inbox: bool,
) -> Result<Vec<String>, ServiceError> {
    let found = cluster.describe_topics([topic])?;
    let (Some(facts), Some(known)) = (found.get(topic), amended.topics.get_mut(topic)) else { return Ok(Vec::new()) };
    let (partitions, extents): (Vec<_>, Vec<_>) = cluster.topic_extents(topic)?.into_iter().unzip();
    let read = next_offsets(cluster, stored, &partitions)?;
    let lines: Vec<_> = partitions.iter().zip(&extents).zip(read).collect();
    let is_broken = lines
        .iter()
        .any(|((_, held), next)| next.is_some_and(|next| next > held.end || (is_inbox && next < held.start)));
    let mut accepted = Vec::new();
    if is_broken || is_replaced(stored, topic, &found) {
        (known.id, known.life) = (facts.id, known.life + 1);
        known.given_up.clear();
        accepted.push(if is_inbox {
            // What was routed after the gap would make the shards skip what is now routed again to fill it.
            cluster.trim(
                &lines.iter().map(|((partition, held), _)| ((*partition).clone(), held.end)).collect::<Vec<_>>(),
            )?;
            format!("the sources will be routed to {topic} again; repeat any command whose letters were waiting in it")
        } else {
            format!("topic {topic} will be read from its beginning")
        });
    }
    for ((partition, held), next) in lines.into_iter().filter(|((_, held), _)| !is_inbox && held.start > 0) {
        let is_new = known.given_up.insert(partition.index, held.start) != Some(held.start);
        match next {
            Some(next) if is_new && next < held.start => {
                accepted.push(format!("offsets {next} to {} of {partition} will be skipped", held.start - 1));
            }
            None if is_new => accepted.push(format!("nothing before offset {} of {partition} is needed", held.start)),
            _ => {}
        }
    }
    Ok(accepted)
}
