//! The checked config.

use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::Arc;

use bytesize::ByteSize;

use super::names::{check_topic_name, choose};
use super::spec::{ConfigSpec, HttpSpec, KafkaSpec, StateSpec, TestSpec};
use super::{ConfigError, Dimension, from_yaml, require};
use crate::registry::Registry;

const LEAST_MEMORY: ByteSize = ByteSize::mib(16);

#[derive(Debug)]
pub struct Plan {
    pub kafka: Option<KafkaSpec>,
    pub schema_registry: Option<Arc<Registry>>,
    pub state: StateSpec,
    pub http: HttpSpec,
    pub workers: Option<NonZeroUsize>,
    pub dimensions: Vec<Arc<Dimension>>,
    pub tests: Vec<TestSpec>,
}

impl Plan {
    pub fn load(path: &Path) -> Result<Self, ConfigError> {
        let yaml = std::fs::read_to_string(path)
            .map_err(|error| format!("cannot read the config {}: {error}; name it with --config", path.display()))?;
        Self::parse(&path.display().to_string(), &yaml)
    }

    /// `file` is what errors call the text.
    pub fn parse(file: &str, yaml: &str) -> Result<Self, ConfigError> {
        let mut spec = from_yaml(file, yaml)?;
        super::overrides::apply(&mut spec)?;
        Self::compile(spec).map_err(|error| error.at(file))
    }

    pub fn kafka(&self) -> Result<&KafkaSpec, ConfigError> {
        let missing = || ConfigError("the config has no `kafka` section; add `kafka: {brokers: HOST:PORT}`".into());
        self.kafka.as_ref().ok_or_else(missing)
    }

    /// The dimension that `--dimension` names, or the only one.
    pub fn dimension(&self, name: Option<&str>) -> Result<&Arc<Dimension>, ConfigError> {
        choose("dimension", name, self.dimensions.iter().map(|dimension| &*dimension.name))
            .map(|index| &self.dimensions[index])
    }

    fn compile(spec: ConfigSpec) -> Result<Self, ConfigError> {
        let ConfigSpec { kafka, schema_registry, state, http, workers, dimensions, tests } = spec;
        require!(!dimensions.is_empty(), "`dimensions` is empty");
        require!(state.memory >= LEAST_MEMORY, "state.memory: {LEAST_MEMORY} is the least that works");
        if let Some(kafka) = &kafka {
            check_topic_name(&kafka.group).map_err(|error| error.at("kafka.group"))?;
        }
        let schema_registry = schema_registry.map(|registry| registry.compile()).transpose()?;
        let compile = |(name, spec): (String, _)| {
            Dimension::compile(&name, spec, schema_registry.clone())
                .map(Arc::new)
                .map_err(|error| error.at(format_args!("dimension `{name}`")))
        };
        let dimensions = dimensions.into_iter().map(compile).collect::<Result<Vec<_>, _>>()?;
        let mut writers = hashbrown::HashMap::new();
        for dimension in &dimensions {
            for topic in dimension.output.topics.iter().chain([&dimension.output.dead_letters]) {
                if let Some(other) = writers.insert(topic, &dimension.name) {
                    return Err(format!("`{other}` and `{}` both write to topic `{topic}`", dimension.name).into());
                }
                let reads_it = dimension.source_of_topic(topic).is_some();
                require!(!reads_it, "`{}` both reads and writes topic `{topic}`", dimension.name);
            }
        }
        drop(writers);
        Ok(Self { kafka, schema_registry, state, http, workers, dimensions, tests })
    }
}
