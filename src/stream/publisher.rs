//! Sends files to a dimension's inbox.
//!
//! Each file is first loaded into a copy of the dimension as it will be once the service has read its inbox. So a file
//! that `apply` would refuse is refused here too, before any of it is sent.

use std::ops::ControlFlow;
use std::sync::Arc;

use bumpalo::Bump;

use super::catalog::Catalog;
use super::{Deployed, Replica, ServiceError, now, setup};
use crate::config::{Dimension, Plan, require};
use crate::kafka::{Cluster, KafkaError, Producer, Reader, Settings};
use crate::pipeline::load::{Observer, Sorted, Sorter, unload, unload_if_over_budget};
use crate::pipeline::{FileLabel, Halt, Intake, Outbox, SentRow, Shard, inbox};
use crate::state::{Placement, StateError};

/// Letters are cut at about this size.
const LETTER_BYTES: usize = 256 << 10;
/// The service trims its inbox now and then, perhaps just where it is being read.
const READ_ATTEMPTS: usize = 5;

pub struct Publisher {
    deployed: Deployed,
    producer: Producer,
    copy: Replica,
}

/// A file's rows by partition, kept until it is known that the file may be sent.
#[derive(Debug)]
pub struct Unsent(Sorter);

impl Publisher {
    /// Creates the dimension's topics if the service has not.
    pub fn open(plan: &Plan, dimension: &Arc<Dimension>) -> Result<Self, ServiceError> {
        let cluster = Cluster::connect(Settings::new(plan.kafka()?)?)?;
        let catalog = Catalog::read(&cluster)?;
        require_placement_by_key(&cluster, &catalog, dimension)?;
        let deployed = setup::deploy(&cluster, std::slice::from_ref(dimension))?.remove(0);
        let manifest = deployed.binding.manifest.clone();
        require!(manifest.placement == Placement::ByKey, "the service has just created the dimension; try again");
        let memory = plan.state.memory.as_u64() as usize;
        // The inbox comes first: what is trimmed from it by then is in the changelog.
        let mut attempts = 1..READ_ATTEMPTS;
        let letters = loop {
            match read_inbox(&cluster, &deployed, memory) {
                Err(ServiceError::Kafka(KafkaError::Passing(_))) if attempts.next().is_some() => {}
                letters => break letters?,
            }
        };
        let mut copy = Replica::of_changelog(plan, &cluster, &catalog.reader, dimension, manifest, None)?;
        copy.shards = take_pending(std::mem::take(&mut copy.shards), letters, memory)?;
        let producer = Producer::new(&cluster.settings, None, deployed.binding.internal_bytes)?;
        Ok(Self { deployed, producer, copy })
    }

    /// The copy's shards, to load the next file into.
    pub fn shards(&mut self) -> Result<&mut [Shard], StateError> {
        self.copy.shards.iter_mut().try_for_each(unload)?;
        Ok(&mut self.copy.shards)
    }

    /// A snapshot's end is sent only once the brokers have all its rows. `sent` hears how many more rows are queued.
    pub fn send(&mut self, label: &FileLabel, rows: Unsent, sent: &dyn Fn(u64)) -> Result<(), ServiceError> {
        let Self { deployed, producer, .. } = self;
        let (mut rows, opening) = (rows.0.finish().map_err(StateError::from)?, inbox::rows_opening(label));
        let limit = LETTER_BYTES.min(deployed.binding.internal_bytes / 2);
        for partition in 0..deployed.binding.manifest.partitions {
            loop {
                let (mut letter, mut count) = (opening.clone(), 0);
                while let Some((_, row)) = rows.current().filter(|(key, _)| *key == partition.to_be_bytes())
                    && (count == 0 || letter.len() + row.len() <= limit)
                {
                    letter.extend_from_slice(row);
                    count += 1;
                    rows.advance().map_err(StateError::from)?;
                }
                if count == 0 {
                    break;
                }
                producer.send(&deployed.inbox, partition, &[(&[], &letter)])?;
                sent(count);
            }
        }
        producer.flush()?;
        if label.snapshot != 0 {
            let end = inbox::snapshot_end(label);
            for partition in 0..deployed.binding.manifest.partitions {
                producer.send(&deployed.inbox, partition, &[(&[], &end)])?;
            }
        }
        Ok(producer.flush()?)
    }
}

impl Unsent {
    pub fn new(memory: usize) -> Self {
        Self(Sorter::new(&std::env::temp_dir(), memory / 8))
    }
}

impl Observer for Unsent {
    fn row(&mut self, partition: i32, row: &SentRow<'_>) -> Result<(), StateError> {
        Ok(self.0.push(&partition.to_be_bytes(), |out| row.write(out))?)
    }
}

/// In a direct dimension the source's producer chose each member's partition, which cannot be worked out from a row.
fn require_placement_by_key(
    cluster: &Cluster,
    catalog: &Catalog<'_>,
    dimension: &Dimension,
) -> Result<(), ServiceError> {
    let (topic, then) =
        match (catalog.get(&dimension.name).map(|stored| &stored.placement), setup::direct_topic(dimension)) {
            (Some(Placement::Direct { topic }), _) => (topic, ", stop the service and run `dimstream reshard`"),
            (None, Some(topic)) if cluster.partition_count(topic)?.is_some() => (topic, ""),
            _ => return Ok(()),
        };
    Err(ServiceError::Config(
        format!(
            "dimension `{}` keeps each member in the partition of {topic} that it arrives in, so a file's rows cannot \
             find their members. To place them by key, set `keyed: false` on the source{then}",
            dimension.name
        )
        .into(),
    ))
}

/// The inbox's letters, under their partition and offset.
fn read_inbox(cluster: &Cluster, deployed: &Deployed, memory: usize) -> Result<Sorted, ServiceError> {
    let mut letters = Sorter::new(&std::env::temp_dir(), memory / 8);
    Reader::new(&cluster.settings)?.read_ranges(&cluster.settled_extents(&deployed.inbox)?, |partition, records| {
        for record in records {
            let key = [i64::from(partition.index), record.offset].map(i64::to_be_bytes);
            letters
                .push(key.as_flattened(), |out| out.extend(record.value.unwrap_or_default()))
                .map_err(StateError::from)?;
        }
        Ok::<_, ServiceError>(ControlFlow::Continue(()))
    })?;
    Ok(letters.finish().map_err(StateError::from)?)
}

/// Applies the letters that the service has not.
fn take_pending(shards: Vec<Shard>, mut letters: Sorted, memory: usize) -> Result<Vec<Shard>, ServiceError> {
    let (mut intakes, mut arena): (Vec<_>, _) = (shards.into_iter().map(Intake::new).collect(), Bump::new());
    while let Some((key, letter)) = letters.current() {
        let [partition, offset] = [0, 1].map(|part| i64::from_be_bytes(key.as_chunks().0[part]));
        let intake = intakes.get_mut(partition as usize).filter(|intake| offset >= intake.shard.state.checkpoint.inbox);
        match intake.map_or(Ok(()), |intake| intake.take_letter(letter, now(), &mut arena, &mut Outbox::default())) {
            Ok(()) => letters.advance().map_err(StateError::from)?,
            Err(Halt::Unfinished) => {}
            Err(Halt::State(error)) => return Err(error.into()),
            Err(halt) => {
                return Err(ServiceError::Refused(format!("the service cannot get through its inbox: {halt}")));
            }
        }
        unload_if_over_budget(intakes.iter_mut().map(|intake| &mut intake.shard), memory)?;
    }
    Ok(intakes.into_iter().map(|intake| intake.shard).collect())
}
