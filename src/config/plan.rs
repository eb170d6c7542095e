//! The checked config.

use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::Arc;

use bumpalo::Bump;
use bytesize::ByteSize;

use super::spec::{ColumnSpec, ConfigSpec, DimensionSpec, HttpSpec, KafkaSpec, SourceSpec, StateSpec, TestSpec};
use super::{ConfigError, Source, TimeFrom, avro, columns, from_yaml, nearest, require, table};
use crate::dimension::calendar::{DAY, SECOND};
use crate::dimension::{Cell, EventKind, Order, Raw, Rules, Spelling};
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

#[derive(Debug)]
pub struct Dimension {
    pub name: String,
    pub rules: Rules,
    /// Never empty.
    pub sources: Vec<Arc<Source>>,
    pub output: Output,
    pub max_rejects: u32,
    pub registry: Option<Arc<Registry>>,
    /// As written, for the settings that need no compiling.
    pub spec: DimensionSpec,
}

#[derive(Debug)]
pub struct Output {
    /// The main topic, then those that kinds of event are routed to.
    pub topics: Vec<String>,
    /// The last of `topics`, if it has a copy of every event. Topics have no order among them, so a sink cannot follow
    /// events that routes have split.
    pub copy: Option<usize>,
    pub dead_letters: String,
    routes: [Option<usize>; EventKind::ALL.len()],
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
                let reads_it = dimension.sources.iter().any(|source| source.spec.topic.as_ref() == Some(topic));
                require!(!reads_it, "`{}` both reads and writes topic `{topic}`", dimension.name);
            }
        }
        drop(writers);
        Ok(Self { kafka, schema_registry, state, http, workers, dimensions, tests })
    }
}

impl Dimension {
    /// The index of the source that `--source` names, or of the only one.
    pub fn source(&self, name: Option<&str>) -> Result<usize, ConfigError> {
        choose("source", name, self.sources.iter().map(|source| &*source.name))
    }

    pub fn source_of_topic(&self, topic: &str) -> Option<usize> {
        self.sources.iter().position(|source| source.spec.topic.as_deref() == Some(topic))
    }

    /// The business key that a command was given, one word for each key column.
    pub fn member_key(&self, words: &[String]) -> Result<Vec<u8>, ConfigError> {
        let (rules, arena) = (&self.rules, Bump::new());
        require!(words.len() == rules.key.len(), "give one value for each key column: {}", self.spec.key.join(", "));
        let mut row = vec![Cell::Absent; rules.columns.len()];
        for (word, &index) in words.iter().zip(&rules.key) {
            let column = &rules.columns[index];
            let cell = Raw::Text(word).to_cell(column.of_type, &Spelling::default(), &arena);
            row[index] = cell.map_err(|cause| format!("key column `{}`: {cause}", column.name))?;
        }
        Ok(rules.member_key(&row, &arena).into())
    }

    /// The same dimension under other settings.
    pub fn reconfigured(&self, spec: &DimensionSpec) -> Result<Self, ConfigError> {
        Self::compile(&self.name, spec.clone(), self.registry.clone())
    }

    /// A quarter of `purge_within`, in microseconds: how long a segment stays open.
    pub fn purge_step(&self) -> i64 {
        self.spec.purge_within.map_or(28 * DAY, |within| within.micros) / 4
    }

    /// Warns, once for each source, of what none of its records has supplied.
    pub fn warn_of_unsupplied(&self) {
        self.sources.iter().for_each(|source| source.warn_of_unsupplied(&self.rules.columns));
    }

    /// What the config says that a column used to be called.
    pub fn renamed_from(&self, column: &str) -> Option<String> {
        self.former_names(column, |spec| spec.renamed_from.as_slice()).pop()
    }

    /// The fields that feed a column and name no column now. The state may know the column by one of them.
    pub fn fed_from(&self, column: &str) -> Vec<String> {
        let mut names = self.former_names(column, |spec| spec.from.as_deref().unwrap_or_default());
        names.retain(|name| self.rules.columns.iter().all(|column| column.name != *name));
        names
    }

    /// The column that remembers another's owner is renamed with it.
    fn former_names(&self, column: &str, names: fn(&ColumnSpec) -> &[String]) -> Vec<String> {
        match column.strip_prefix(&columns::owner_name("")) {
            Some(owned) => self.former_names(owned, names).iter().map(|name| columns::owner_name(name)).collect(),
            None => self.spec.columns.get(column).map_or_else(Vec::new, |spec| names(&spec.0).to_vec()),
        }
    }

    fn compile(name: &str, mut spec: DimensionSpec, registry: Option<Arc<Registry>>) -> Result<Self, ConfigError> {
        check_topic_name(name)?;
        if spec.sources.is_empty() {
            spec.sources.push(SourceSpec::default());
        }
        let (mut columns, key) = columns::compile(&spec)?;
        let (table, surrogate_keys, internal) = table::compile(&spec, &mut columns)?;
        avro::check_output(&spec, &table, registry.is_some())?;
        let mut sources: Vec<Arc<Source>> = Vec::new();
        for (index, source) in spec.sources.iter().enumerate() {
            let source = Source::compile(name, index, source, &spec, &columns, &internal, registry.as_ref())
                .map_err(|error| error.at(format_args!("source {}", index + 1)))?;
            for other in &sources {
                let (a, b) = (&other.name, &source.name);
                require!(other.rule.id != source.rule.id, "sources `{a}` and `{b}` need names that differ more");
                let shared = source.spec.topic.is_some() && other.spec.topic == source.spec.topic;
                require!(!shared, "sources `{a}` and `{b}` read the same topic");
            }
            sources.push(Arc::new(source));
        }
        let timed = sources.iter().filter(|source| matches!(source.time, TimeFrom::Field(..))).count();
        require!(timed == 0 || timed == sources.len(), "either every source has a `time_column`, or none has");
        let retain = spec.retain.map(|retain| retain.micros);
        require!(retain.is_none_or(|micros| micros > 0), "`retain` must be positive");
        require!(retain.is_none() || timed > 0, "`retain` limits late changes, so it needs a `time_column`");
        require!(spec.purge_within.is_none_or(|within| within.micros >= 4 * SECOND), "`purge_within` is 4s at least");
        let rules = Rules {
            columns,
            key,
            sources: sources.iter().map(|source| source.rule).collect(),
            order: if timed > 0 { Order::Time } else { Order::Log },
            grain: spec.versions.grain,
            on_delete: spec.on_delete,
            retain,
            surrogate_keys,
            inferred: internal.inferred,
            table,
        };
        let output = Output::compile(name, &spec)?;
        let max_rejects = spec.max_rejects.map_or(1000, u32::from);
        Ok(Self { name: name.into(), rules, sources, output, max_rejects, registry, spec })
    }
}

impl Output {
    /// The index of the topic that takes this kind of event.
    pub fn route(&self, kind: EventKind) -> Option<usize> {
        self.routes[kind as usize]
    }

    /// The topic that has every change to the table, in order, if the dimension has a sink.
    pub fn whole_topic(&self) -> &str {
        &self.topics[self.copy.unwrap_or(0)]
    }

    fn compile(name: &str, spec: &DimensionSpec) -> Result<Self, ConfigError> {
        let main = spec.output.topic.clone().unwrap_or_else(|| format!("dim.{name}"));
        let routes = &spec.output.routes;
        require!(routes.unchanged.as_ref() != Some(&main), "`output.routes.unchanged` needs a topic of its own");
        let mut topics = indexmap::IndexSet::from([main.clone()]);
        let routes = EventKind::ALL.map(|kind| {
            let topic = match kind {
                EventKind::Insert | EventKind::Remove => &routes.insert,
                EventKind::Expire => &routes.expire,
                EventKind::Overwrite => &routes.overwrite,
                EventKind::Unchanged => &routes.unchanged,
            };
            let routed = topic.clone().map(|topic| topics.insert_full(topic).0);
            routed.or((kind != EventKind::Unchanged).then_some(0))
        });
        let is_split = routes[..EventKind::Unchanged as usize].iter().any(|route| *route != Some(0));
        let copy = (is_split && spec.sink.is_some()).then_some(topics.len());
        require!(copy.is_none() || topics.insert(format!("{main}.sink")), "topic `{main}.sink` is kept for the sink");
        topics.iter().try_for_each(|topic| check_topic_name(topic))?;
        Ok(Self { topics: topics.into_iter().collect(), copy, dead_letters: format!("{main}.dead-letters"), routes })
    }
}

pub(super) fn check_topic_name(name: &str) -> Result<(), ConfigError> {
    let legal = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte));
    let fits = (1..=200).contains(&name.len());
    require!(
        legal && fits,
        "`{name}` goes into a topic's name, so it takes 1 to 200 of a-z, A-Z, 0-9, `.`, `_` and `-`"
    );
    Ok(())
}

fn choose<'n>(what: &str, name: Option<&str>, names: impl Iterator<Item = &'n str>) -> Result<usize, ConfigError> {
    let names: Vec<_> = names.collect();
    match name {
        None if names.len() == 1 => Ok(0),
        None => Err(format!("say which {what} with --{what}: {}", names.join(", ")).into()),
        Some(name) => {
            let index = names.iter().position(|known| *known == name);
            index.ok_or_else(|| format!("there is no {what} `{name}`{}", nearest(name, names)).into())
        }
    }
}
