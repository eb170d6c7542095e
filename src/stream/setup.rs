//! The step before any worker starts: agrees each dimension's manifest, and creates and checks its topics.

use std::ops::ControlFlow;
use std::sync::Arc;

use bumpalo::Bump;

use super::accident::{incomplete, note_topics};
use super::catalog::Catalog;
use super::{Deployed, ServiceError};
use crate::codec::{Decoded, Decoder, Encoder, Mapper, Undecoded};
use crate::config::spec::Envelope;
use crate::config::{Dimension, require};
use crate::kafka::{Cluster, KafkaError, Reader, TopicSettings};
use crate::pipeline::{Binding, OutputTopic};
use crate::state::{Manifest, Placement};

/// For a dimension with no source topic to go by.
const DEFAULT_PARTITIONS: i32 = 4;
/// How many records of a Debezium topic are searched for one that shows how it is keyed.
const SAMPLE_RECORDS: usize = 1000;

/// Room for the largest record that is read, with headers. Managed services allow this much.
const ROOMY: (&str, &str) = ("max.message.bytes", "8388608");
const COMPACT: (&str, &str) = ("cleanup.policy", "compact");
/// Keeps the newest records in order for readers that are a little behind.
const COMPACTION_LAG: (&str, &str) = ("min.compaction.lag.ms", "3600000");
const CHANGELOG: [(&str, &str); 4] = [COMPACT, COMPACTION_LAG, ROOMY, ("segment.bytes", "268435456")];
const INBOX: [(&str, &str); 5] = [
    ("cleanup.policy", "delete"),
    ("retention.ms", "-1"),
    ("retention.bytes", "-1"),
    ROOMY,
    ("segment.bytes", "67108864"),
];
const OUTPUT: [(&str, &str); 2] = [COMPACT, ("min.compaction.lag.ms", "86400000")];
const DEAD_LETTERS: [(&str, &str); 3] = [("cleanup.policy", "delete"), ("retention.ms", "1209600000"), ROOMY];

/// Readies dimensions for use, creating those that are new and following what has changed in the config.
pub fn deploy(cluster: &Cluster, dimensions: &[Arc<Dimension>]) -> Result<Vec<Deployed>, ServiceError> {
    let mut catalog = Catalog::read(cluster)?;
    loop {
        let mut manifests = Vec::new();
        for dimension in dimensions {
            let stored = catalog.get(&dimension.name);
            stored.map(|stored| check_encoding(cluster, stored, dimension)).transpose()?;
            let mut manifest = match stored {
                Some(stored) => stored.evolve(dimension)?,
                None => create(cluster, &catalog.reader, dimension)?,
            };
            manifest.amendment += u32::from(note_topics(cluster, dimension, &mut manifest)? && stored.is_some());
            manifests.push(manifest);
        }
        let unstored = manifests.iter().filter(|manifest| catalog.get(&manifest.dimension) != Some(manifest));
        let unstored: Vec<_> = unstored.cloned().collect();
        if unstored.is_empty() {
            return dimensions
                .iter()
                .zip(manifests)
                .map(|(dimension, manifest)| bind(cluster, dimension, manifest))
                .collect();
        }
        // A widened column cannot be narrowed again, so the registry must have its say before the change is stored.
        dimensions.iter().try_for_each(|dimension| Encoder::for_topics(dimension).map(drop))?;
        catalog.propose(&unstored)?;
    }
}

/// Creates a generation's changelog and inbox, which must be empty if they exist.
pub fn create_internal_topics(cluster: &Cluster, manifest: &Manifest) -> Result<(), ServiceError> {
    let [changelog, inbox] = Deployed::internal_topics(&cluster.settings.spec().group, manifest);
    for (topic, settings) in [(changelog, &CHANGELOG[..]), (inbox, &INBOX[..])] {
        let partitions = cluster.ensure_topic(&topic, manifest.partitions, settings)?;
        if partitions != manifest.partitions {
            let wanted = manifest.partitions;
            return refuse(format!("topic {topic} has {partitions} partitions, but needs {wanted}; delete it"));
        }
    }
    Ok(())
}

/// Checks a dimension's topics, and creates those of its output that are missing.
pub fn bind(cluster: &Cluster, dimension: &Arc<Dimension>, manifest: Manifest) -> Result<Deployed, ServiceError> {
    let (group, name) = (&cluster.settings.spec().group, &dimension.name);
    if let Placement::Direct { topic } = &manifest.placement {
        require!(
            direct_topic(dimension) == Some(topic),
            "dimension `{name}` follows the partitions of topic {topic}, so that must stay its only source and stay \
             keyed. Run `dimstream reshard` to place its members by key"
        );
    }
    let [changelog, inbox] = Deployed::internal_topics(group, &manifest);
    let mut internal_bytes = usize::MAX;
    for (topic, needs) in [(&changelog, &[COMPACT][..]), (&inbox, &INBOX[..3])] {
        if cluster.partition_count(topic)?.is_none_or(|count| count < manifest.partitions) {
            return refuse(incomplete(*topic == changelog, &format!("topic {topic} has been deleted")));
        }
        let settings = cluster.topic_settings(topic)?;
        if let Some((setting, needed)) =
            needs.iter().find(|(setting, needed)| settings.get(*setting).is_none_or(|is| is != needed))
        {
            return refuse(format!(
                "topic {topic} would lose records that dimension `{name}` needs; set its {setting} to {needed}"
            ));
        }
        internal_bytes = internal_bytes.min(max_bytes(&settings));
    }
    let output = |topic: &String, partitions, settings: &[_]| -> Result<_, KafkaError> {
        let partitions = cluster.ensure_topic(topic, partitions, settings)?;
        Ok(OutputTopic { partitions, max_bytes: max_bytes(&cluster.topic_settings(topic)?) })
    };
    let outputs = dimension.output.topics.iter().map(|topic| output(topic, manifest.partitions, &OUTPUT));
    let binding = Binding {
        outputs: outputs.collect::<Result<_, _>>()?,
        dead_letters: output(&dimension.output.dead_letters, 1, &DEAD_LETTERS)?,
        encoder: Encoder::for_topics(dimension)?,
        dimension: dimension.clone(),
        manifest,
        internal_bytes,
    };
    Ok(Deployed::new(group, binding))
}

/// The source topics that do not exist.
pub fn missing_sources<'d>(cluster: &Cluster, dimension: &'d Dimension) -> Result<Vec<&'d str>, KafkaError> {
    let topics = dimension.sources.iter().filter_map(|source| source.spec.topic.as_deref());
    topics
        .filter_map(|topic| cluster.partition_count(topic).map(|count| count.is_none().then_some(topic)).transpose())
        .collect()
}

/// The dimension's one topic, if its config allows its members to stay in the partitions that they arrive in.
pub fn direct_topic(dimension: &Dimension) -> Option<&String> {
    let [source] = &dimension.sources[..] else { return None };
    let mut key = dimension.rules.key.iter().map(|column| &dimension.rules.columns[*column].comparison);
    let keyed = source.spec.keyed.unwrap_or(source.spec.envelope != Envelope::None);
    source.spec.topic.as_ref().filter(|_| keyed && key.all(|comparison| !comparison.ignore_case && !comparison.trim))
}

/// The first manifest of a dimension that the catalog does not know, with its internal topics made.
fn create(cluster: &Cluster, reader: &Reader, dimension: &Dimension) -> Result<Manifest, ServiceError> {
    let mut most_partitions = None;
    for topic in dimension.sources.iter().filter_map(|source| source.spec.topic.as_ref()) {
        most_partitions = most_partitions.max(cluster.partition_count(topic)?);
    }
    let lineage = fastrand::u64(1..);
    let manifest = match direct_topic(dimension).zip(most_partitions) {
        Some((topic, partitions)) if is_keyed(cluster, reader, dimension, topic)? => {
            Manifest::new(dimension, lineage, partitions, Placement::Direct { topic: topic.clone() })
        }
        _ => {
            let chosen = dimension.spec.partitions.map(|count| count.get().into());
            Manifest::new(
                dimension,
                lineage,
                chosen.or(most_partitions).unwrap_or(DEFAULT_PARTITIONS),
                Placement::ByKey,
            )
        }
    };
    let (group, name) = (&cluster.settings.spec().group, &dimension.name);
    let [changelog, _] = Deployed::internal_topics(group, &manifest);
    for topic in [&changelog, &dimension.output.topics[0]] {
        // Another instance may have created the dimension, and started on it, since the catalog was read.
        if cluster.topic_extents(topic)?.iter().any(|(_, held)| !held.is_empty()) {
            return Catalog::read(cluster)?.get(name).cloned().map_or_else(|| refuse(format!(
                "topic {topic} has records, but {} does not know dimension `{name}`, so starting afresh would give out \
                 their surrogate keys again. Check `kafka.group`, or delete the topic",
                cluster.settings.catalog()
            )), Ok);
        }
    }
    create_internal_topics(cluster, &manifest)?;
    Ok(manifest)
}

/// Whether a topic's Kafka key is the business key. It is taken to be where no record shows otherwise, and each new
/// member is checked as it comes.
fn is_keyed(cluster: &Cluster, reader: &Reader, dimension: &Dimension, topic: &str) -> Result<bool, ServiceError> {
    let (rules, source) = (&dimension.rules, &*dimension.sources[0]);
    let (mut decoder, mut keyed, mut sampled) = (Decoder::new(source), true, 0);
    if source.spec.keyed.is_some() {
        return Ok(true);
    }
    reader.read_ranges(&cluster.topic_extents(topic)?, |_, records| {
        for record in records {
            let mapper = Mapper { rules, source, arena: &Bump::new() };
            match decoder.decode(record, &mapper, 0).and_then(|decoded| Ok((decoded, decoder.key(record, &mapper)?))) {
                Ok((Decoded::Change(change), key)) => {
                    let member = rules.member_key(change.row, mapper.arena);
                    keyed = key.is_some_and(|key| rules.member_key(key.row, mapper.arena) == member);
                    return Ok(ControlFlow::Break(()));
                }
                Err(Undecoded::Registry(error)) => return Err(ServiceError::from(error)),
                _ => {}
            }
        }
        sampled += records.len();
        Ok(if sampled < SAMPLE_RECORDS { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
    })?;
    Ok(keyed)
}

/// A key in another format is another Kafka key, so neither compaction nor an erasure would reach the old records.
fn check_encoding(cluster: &Cluster, stored: &Manifest, dimension: &Dimension) -> Result<(), ServiceError> {
    let ((topic, was), (new_topic, is)) = (&stored.output, &dimension.output_encoding());
    require!(
        topic != new_topic || was == is || cluster.topic_extents(topic)?.iter().all(|(_, held)| held.is_empty()),
        "topic {topic} holds {was}, and cannot also hold {is}. Put `output` back, or declare a dimension with a new name \
         and topic, and seed it with `dimstream export` and `dimstream import`"
    );
    Ok(())
}

fn max_bytes(settings: &TopicSettings) -> usize {
    settings.get(ROOMY.0).and_then(|bytes| bytes.parse().ok()).unwrap_or(1 << 20)
}

fn refuse<T>(reason: String) -> Result<T, ServiceError> {
    Err(ServiceError::Refused(reason))
}
