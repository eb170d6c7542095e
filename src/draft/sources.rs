//! Takes a sample of a topic or a file.

use std::ops::ControlFlow;
use std::sync::Arc;

use bumpalo::Bump;

use super::Sample;
use super::sample::{JsonRow, Key, avro_row};
use crate::codec::Record;
use crate::codec::avro::{Part, unframe};
use crate::codec::file::{FileError, FileReader, Shape};
use crate::config::spec::{Envelope, Format};
use crate::kafka::{Cluster, KafkaError, Reader};
use crate::registry::{Answer, Patience, Registry, RegistryError, WriterSchema};

const TOPIC_RECORDS: usize = 2000;
const FILE_ROWS: usize = 100_000;

#[derive(Debug, thiserror::Error)]
pub enum SampleError {
    #[error(transparent)]
    Kafka(#[from] KafkaError),
    #[error(transparent)]
    Registry(#[from] RegistryError),
    #[error(transparent)]
    File(#[from] FileError),
    #[error("there is no such topic; check its name")]
    NoTopic,
    #[error("its records are Avro, so name their schema registry with --registry")]
    NeedsRegistry,
    #[error("it has no rows in JSON, in CSV or in Avro with a known schema id, so there is nothing to go by")]
    NoRows,
}

/// One sample for each kind of record, so that a stray record cannot decide the kind.
#[derive(Default)]
struct Samples(Vec<Sample>);

/// Reads the newest records, which have the newest schema, or failing that the oldest.
pub fn sample_topic(cluster: &Cluster, registry: Option<&Arc<Registry>>, topic: &str) -> Result<Sample, SampleError> {
    let held = Some(cluster.topic_extents(topic)?).filter(|held| !held.is_empty()).ok_or(SampleError::NoTopic)?;
    let each = (TOPIC_RECORDS / held.len()).max(10) as i64;
    let newest = held.iter().map(|(partition, held)| (partition.clone(), held.start.max(held.end - each)..held.end));
    let (reader, mut samples, mut has_avro) = (Reader::new(&cluster.settings)?, Samples::default(), false);
    for ranges in [&newest.collect(), &held] {
        let mut read = 0;
        reader.read_ranges(ranges, |_, records| {
            for record in records {
                has_avro |= record.value.is_some_and(|value| unframe(value, Part::Value, record.headers()).is_some());
                samples.add_record(record, registry)?;
            }
            read += records.len();
            Ok::<_, SampleError>(if read < TOPIC_RECORDS { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
        })?;
        if !samples.0.is_empty() {
            break;
        }
    }
    samples.largest().map_err(|error| if has_avro && registry.is_none() { SampleError::NeedsRegistry } else { error })
}

pub fn sample_file(mut file: FileReader) -> Result<Sample, SampleError> {
    let (shape, mut samples, mut arena) = (file.shape().clone(), Samples::default(), Bump::new());
    if let Shape::Csv(header) = &shape {
        samples.of(Format::Json, Envelope::None).add_header(&header.names);
    }
    for _ in 0..FILE_ROWS {
        let Some(row) = file.next_row()? else { break };
        match &shape {
            Shape::JsonLines => samples.add_json(row.text, Key::Unknown),
            Shape::Csv(header) => {
                arena.reset();
                let cells = header.dialect.split(str::from_utf8(row.text).unwrap_or_default(), &arena).cells;
                if cells.len() == header.names.len() {
                    samples.of(Format::Json, Envelope::None).add_cells(&header.names, cells);
                }
            }
        }
    }
    samples.largest()
}

impl Samples {
    fn add_record(&mut self, record: &Record<'_>, registry: Option<&Arc<Registry>>) -> Result<(), RegistryError> {
        let schema_of = |bytes: &[u8], part| -> Result<Option<Arc<WriterSchema>>, RegistryError> {
            let Some(((id, _), registry)) = unframe(bytes, part, record.headers()).zip(registry) else {
                return Ok(None);
            };
            Ok(if let Answer::Found(schema) = registry.schema(id, Patience::Long)? { Some(schema) } else { None })
        };
        let Some(value) = record.value else { return Ok(()) };
        let key = match record.key {
            Some(key) => schema_of(key, Part::Key)?.map_or_else(|| Key::of_json(key), |schema| Key::of_avro(&schema)),
            None => Key::Unknown,
        };
        match schema_of(value, Part::Value)? {
            Some(schema) => {
                let (envelope, row) = avro_row(&schema);
                self.of(Format::Avro, envelope).add_avro(&schema, &row, key);
            }
            None => self.add_json(value, key),
        }
        Ok(())
    }

    fn add_json(&mut self, text: &[u8], key: Key) {
        if let Some(row) = JsonRow::of(&serde_json::from_slice(text).unwrap_or_default()) {
            self.of(Format::Json, row.envelope).add_json(&row, key);
        }
    }

    fn of(&mut self, format: Format, envelope: Envelope) -> &mut Sample {
        let index = self.0.iter().position(|sample| (sample.format, sample.envelope) == (format, envelope));
        let index = index.unwrap_or_else(|| {
            self.0.push(Sample { format, envelope, ..Sample::default() });
            self.0.len() - 1
        });
        &mut self.0[index]
    }

    fn largest(self) -> Result<Sample, SampleError> {
        let with_fields = self.0.into_iter().filter(|sample| !sample.fields.is_empty());
        with_fields.max_by_key(|sample| sample.records).ok_or(SampleError::NoRows)
    }
}
