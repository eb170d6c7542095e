//! Writes a generation, and then makes it the dimension's own.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bumpalo::Bump;

use crate::config::Dimension;
use crate::kafka::{Cluster, KafkaError, Producer, Settings};
use crate::pipeline::{Binding, Outbox};
use crate::state::{Checkpoint, Key, Manifest, Placement};
use crate::stream::accident::note_topics;
use crate::stream::catalog::Catalog;
use crate::stream::{Deployed, ServiceError, setup};

/// The most that brokers allow by default. All but the largest seedings are one transaction, so that readers of the
/// output see nothing of one that is cut short.
const TRANSACTION_TIMEOUT: Duration = Duration::from_secs(900);

pub struct Seeder<'c> {
    pub deployed: Deployed,
    cluster: &'c Cluster,
    producer: Producer,
    opened: Instant,
}

impl<'c> Seeder<'c> {
    /// Aborts and fences any other seeding of the dimension.
    pub fn take_over(cluster: &Cluster, dimension: &str, least_topic_bytes: usize) -> Result<Producer, ServiceError> {
        let mut spec = cluster.settings.spec().clone();
        spec.properties.insert("transaction.timeout.ms".into(), TRANSACTION_TIMEOUT.as_millis().to_string().into());
        let id = format!("{}.{dimension}.seeder", spec.group);
        Ok(Producer::new(&Settings::new(&spec)?, Some(&id), least_topic_bytes)?)
    }

    /// Makes the topics of the first generation from the manifest's on that no earlier try has used.
    pub fn start(
        cluster: &'c Cluster,
        dimension: &Arc<Dimension>,
        mut manifest: Manifest,
    ) -> Result<Self, ServiceError> {
        let group = &cluster.settings.spec().group;
        (manifest.lineage, manifest.placement, manifest.key_framing) = (fastrand::u64(1..), Placement::ByKey, None);
        loop {
            let topics = Deployed::internal_topics(group, &manifest);
            if cluster.describe_topics(topics.iter().map(String::as_str))?.is_empty() {
                break;
            }
            manifest.topics.retain(|known, _| !topics.contains(known));
            manifest.generation += 1;
        }
        setup::create_internal_topics(cluster, dimension, &manifest)?;
        note_topics(cluster, dimension, &mut manifest)?;
        let deployed = setup::bind(cluster, dimension, manifest)?;
        let producer = Self::take_over(cluster, &dimension.name, deployed.least_topic_bytes())?;
        producer.begin()?;
        Ok(Self { deployed, cluster, producer, opened: Instant::now() })
    }

    pub fn binding(&self) -> &Arc<Binding> {
        &self.deployed.binding
    }

    /// Stores one of a member's records, in the partition that its business key gives.
    pub fn put(&mut self, member_key: &[u8], key: &[u8], value: &[u8]) -> Result<(), KafkaError> {
        self.renew()?;
        let partition = self.deployed.binding.manifest.partition_of(member_key);
        self.producer.send(&self.deployed.changelog, partition, &[(key, value)])
    }

    pub fn send(&mut self, out: &mut Outbox) -> Result<(), KafkaError> {
        self.renew()?;
        self.deployed.send(out, &mut self.producer)
    }

    /// Ends each changelog partition with its checkpoint, and commits.
    pub fn seal(mut self, checkpoint_of: impl Fn(i32) -> Checkpoint) -> Result<Seeded<'c>, KafkaError> {
        let (manifest, arena) = (&self.deployed.binding.manifest, Bump::new());
        for partition in 0..manifest.partitions {
            let checkpoint = Checkpoint { revision: manifest.revision, ..checkpoint_of(partition) }.encode();
            self.producer.send(
                &self.deployed.changelog,
                partition,
                &[(Key::Checkpoint.encode(&arena), &checkpoint)],
            )?;
        }
        self.producer.commit()?;
        Ok(Seeded { deployed: self.deployed, cluster: self.cluster })
    }

    fn renew(&mut self) -> Result<(), KafkaError> {
        if self.opened.elapsed() > TRANSACTION_TIMEOUT / 3 * 2 {
            self.producer.commit()?;
            self.producer.begin()?;
            self.opened = Instant::now();
        }
        Ok(())
    }
}

/// A generation that is whole, but not yet in use.
pub struct Seeded<'c> {
    pub deployed: Deployed,
    cluster: &'c Cluster,
}

impl Seeded<'_> {
    /// One record in the catalog is the switch. `replaces` is the manifest that the seeding started from.
    pub fn switch(self, replaces: Option<&Manifest>) -> Result<(), ServiceError> {
        let (manifest, mut catalog) = (&self.deployed.binding.manifest, Catalog::read(self.cluster)?);
        let name = &manifest.dimension;
        if catalog.get(name) == replaces {
            catalog.propose(std::slice::from_ref(manifest))?;
        }
        if catalog.get(name).is_none_or(|stored| stored.lineage != manifest.lineage) {
            return Err(ServiceError::Refused(format!(
                "another process has changed dimension `{name}` meanwhile, so nothing was switched"
            )));
        }
        let earlier = (1..manifest.generation).map(|generation| {
            let mut earlier = manifest.clone();
            earlier.generation = generation;
            Deployed::internal_topics(&self.cluster.settings.spec().group, &earlier)
        });
        self.cluster.delete_topics(&earlier.flatten().collect::<Vec<_>>()).map_err(|error| {
            let generation = manifest.generation;
            ServiceError::Refused(format!(
                "dimension `{name}` is ready, but {error}. Delete its changelogs and inboxes numbered below {generation}"
            ))
        })
    }
}
