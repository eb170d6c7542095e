//! The step before any worker starts: agrees each dimension's manifest, and creates and checks its topics.

use std::sync::Arc;

use super::accident::{incomplete, note_topics};
use super::catalog::Catalog;
use super::purging::TopicKind;
use super::{Deployed, ServiceError, placement};
use crate::codec::Encoder;
use crate::config::spec::Envelope;
use crate::config::{Dimension, require};
use crate::kafka::{Cluster, KafkaError, Reader, TopicSettings};
use crate::pipeline::{Binding, OutputTopic};
use crate::state::{Manifest, Placement};

/// For a dimension with no source topic to go by.
const DEFAULT_PARTITIONS: i32 = 4;

/// Room for the largest record that is read, with headers. Managed services allow this much.
const ROOMY: (&str, &str) = ("max.message.bytes", "8388608");
const COMPACT: (&str, &str) = ("cleanup.policy", "compact");
const CHANGELOG: [(&str, &str); 3] = [COMPACT, ROOMY, ("segment.bytes", "268435456")];
const INBOX: [(&str, &str); 5] = [
    ("cleanup.policy", "delete"),
    ("retention.ms", "-1"),
    ("retention.bytes", "-1"),
    ROOMY,
    ("segment.bytes", "67108864"),
];
const DEAD_LETTERS: [(&str, &str); 2] = [("cleanup.policy", "delete"), ROOMY];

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
                .map(|(dimension, manifest)| {
                    check_placement(dimension, &manifest).and_then(|()| bind(cluster, dimension, manifest))
                })
                .collect();
        }
        // A widened column cannot be narrowed again, so the registry must have its say before the change is stored.
        dimensions.iter().try_for_each(|dimension| Encoder::for_topics(dimension).map(drop))?;
        catalog.propose(&unstored)?;
    }
}

fn check_placement(dimension: &Dimension, manifest: &Manifest) -> Result<(), ServiceError> {
    let name = &dimension.name;
    if let Placement::Direct { topic } = &manifest.placement {
        require!(
            direct_topic(dimension) == Some(topic),
            "dimension `{name}` follows the partitions of topic {topic}, so that must stay its only source and stay \
             keyed. Run `dimstream reshard` to place its members by key"
        );
    }
    Ok(())
}

/// Creates a generation's changelog and inbox, which must be empty if they exist.
pub fn create_internal_topics(
    cluster: &Cluster,
    dimension: &Dimension,
    manifest: &Manifest,
) -> Result<(), ServiceError> {
    let [changelog, inbox] = Deployed::internal_topics(&cluster.settings.spec().group, manifest);
    for (topic, kind, settings) in
        [(changelog, TopicKind::Changelog, &CHANGELOG[..]), (inbox, TopicKind::Inbox, &INBOX[..])]
    {
        let partitions = kind.create(cluster, dimension, &topic, manifest.partitions, settings)?;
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
    let output = |topic: &String, kind: TopicKind, partitions, settings: &[_]| -> Result<_, KafkaError> {
        let partitions = kind.create(cluster, dimension, topic, partitions, settings)?;
        Ok(OutputTopic { partitions, max_bytes: max_bytes(&cluster.topic_settings(topic)?) })
    };
    let outputs = dimension
        .output
        .topics
        .iter()
        .map(|topic| output(topic, TopicKind::Output, manifest.partitions, &[COMPACT][..]));
    let binding = Binding {
        outputs: outputs.collect::<Result<_, _>>()?,
        encoder: Encoder::for_topics(dimension)?,
        dead_letters: output(&dimension.output.dead_letters, TopicKind::DeadLetters, 1, &DEAD_LETTERS)?,
        dimension: dimension.clone(),
        manifest,
        internal_bytes,
    };
    Ok(Deployed::new(group, binding))
}

/// The source topics that do not exist.
pub fn missing_sources<'d>(cluster: &Cluster, dimension: &'d Dimension) -> Result<Vec<&'d str>, KafkaError> {
    dimension
        .source_topics()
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

/// How many partitions a dimension gets when its members are placed by key.
pub fn partitions_by_key(cluster: &Cluster, dimension: &Dimension) -> Result<i32, KafkaError> {
    let mut most = None;
    for topic in dimension.source_topics() {
        most = most.max(cluster.partition_count(topic)?);
    }
    Ok(dimension.spec.partitions.map(|count| count.get().into()).or(most).unwrap_or(DEFAULT_PARTITIONS))
}

/// The first manifest of a dimension that the catalog does not know, with its internal topics made.
fn create(cluster: &Cluster, reader: &Reader, dimension: &Dimension) -> Result<Manifest, ServiceError> {
    let (lineage, topic) = (fastrand::u64(1..), direct_topic(dimension));
    let direct = topic.map(|topic| placement::judge(cluster, reader, dimension, topic)).transpose()?.flatten();
    let mut manifest = match topic.zip(direct) {
        Some((topic, direct)) => {
            Manifest::new(dimension, lineage, direct.partitions, Placement::Direct { topic: topic.clone() })
        }
        None => Manifest::new(dimension, lineage, partitions_by_key(cluster, dimension)?, Placement::ByKey),
    };
    manifest.key_framing = direct.and_then(|direct| direct.key_framing);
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
    create_internal_topics(cluster, dimension, &manifest)?;
    Ok(manifest)
}

/// A key in another format is another Kafka key, so neither compaction nor an erasure would reach the old records.
pub(super) fn check_encoding(cluster: &Cluster, stored: &Manifest, dimension: &Dimension) -> Result<(), ServiceError> {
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
