//! Runs a dimension in memory, through the pipeline that the service uses, to see what records come to.

mod case;
mod compare;

use std::sync::Arc;

use bumpalo::Bump;

pub use self::case::run_case;
use crate::codec::Record;
use crate::codec::json::JsonWriter;
use crate::config::Dimension;
use crate::pipeline::{Binding, Destination, Halt, Intake, Origin, Outbox, Shard};
use crate::state::{Disk, Manifest, Placement, Progress, StateError};
use crate::stream::Replica;

/// A row or an event, as its JSON has it.
pub type JsonRow = serde_json::Map<String, serde_json::Value>;

#[derive(Debug)]
pub struct Trial {
    pub intake: Intake,
    /// All that has been published since it was last taken.
    pub out: Outbox,
    disk: Arc<dyn Disk>,
    records: i64,
}

impl Trial {
    pub fn new(dimension: &Arc<Dimension>, disk: Arc<dyn Disk>) -> Result<Self, Halt> {
        let mut out = Outbox::default();
        let intake = start(dimension, Manifest::new(dimension, 1, 1, Placement::ByKey), &disk, &mut out)?;
        Ok(Self { intake, out, disk, records: 0 })
    }

    pub fn dimension(&self) -> &Arc<Dimension> {
        &self.intake.shard.binding.dimension
    }

    /// Starts again from the disk, under settings that may have changed.
    pub fn restart(&mut self, dimension: &Arc<Dimension>) -> Result<(), Halt> {
        let evolved = self.intake.shard.binding.manifest.evolve(dimension);
        let manifest = evolved.map_err(|refusal| Halt::Stop(refusal.to_string()))?;
        self.save()?;
        self.intake = start(dimension, manifest, &self.disk, &mut self.out)?;
        Ok(())
    }

    /// Takes a JSON record, whatever the source's format is, at the next offset. The clock shows its timestamp.
    pub fn give(&mut self, source: usize, record: Record<'_>) -> Result<(), Halt> {
        let topic = self.dimension().sources[source].name.clone();
        let (origin, record) =
            (Origin { source, topic: &topic, partition: 0 }, Record { offset: self.records, ..record });
        self.records += 1;
        let taken = self.intake.take(origin, &[record], record.timestamp, &mut Bump::new(), &mut self.out);
        taken.map_err(|stopped| stopped.halt)
    }

    /// Commits, and writes back.
    pub fn save(&mut self) -> Result<(), StateError> {
        let state = &mut self.intake.shard.state;
        state.seal();
        state.mark_committed();
        state.write_back(Progress::default())
    }

    /// The rows that `export` would write.
    pub fn table(&mut self) -> Result<Vec<JsonRow>, StateError> {
        self.save()?;
        let replica = Replica::of_shard(Shard::open(self.intake.shard.binding.clone(), 0, self.disk.clone())?);
        let table = &self.dimension().rules.table;
        let (writer, mut rows) = (JsonWriter::new(table), Vec::new());
        replica.for_each_version(|version| {
            let mut json = Vec::new();
            writer.write_row(table, version, &mut json);
            rows.push(parse(&json));
            Ok::<_, StateError>(())
        })?;
        Ok(rows)
    }

    /// The events in the outbox, each with its key's field and its `$topic`. A tombstone is a `remove` event.
    pub fn events(&self) -> Vec<JsonRow> {
        let Dimension { output, rules, .. } = &**self.dimension();
        let events = self.out.messages.iter().filter_map(|message| {
            let Destination::Output(topic) = message.destination else { return None };
            let mut event = match self.out.value(message) {
                [] => JsonRow::from_iter([(rules.table.event_label().into(), "remove".into())]),
                value => parse(value),
            };
            event.extend(parse(self.out.key(message)));
            event.insert("$topic".into(), output.topics[topic].as_str().into());
            Some(event)
        });
        events.collect()
    }
}

fn start(
    dimension: &Arc<Dimension>,
    manifest: Manifest,
    disk: &Arc<dyn Disk>,
    out: &mut Outbox,
) -> Result<Intake, Halt> {
    let mut shard = Shard::open(Arc::new(Binding::local(dimension.clone(), manifest)), 0, disk.clone())?;
    shard.publish_unknown_members(out).map_err(|fault| Halt::Stop(fault.message))?;
    Ok(Intake::of_json(shard))
}

/// A `json` column can hold a number that no double can, which leaves nothing to compare.
fn parse(json: &[u8]) -> JsonRow {
    serde_json::from_slice(json).unwrap_or_default()
}
