//! Compiles where a dimension's events go, and checks that their format can hold them.

use super::names::check_topic_name;
use super::spec::{DimensionSpec, Format};
use super::{ConfigError, Dimension, is_avro_name, require};
use crate::dimension::{EventKind, Table};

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

impl Output {
    /// The index of the topic that takes this kind of event.
    pub fn route(&self, kind: EventKind) -> Option<usize> {
        self.routes[kind as usize]
    }

    /// The topic that has every change to the table, in order, if the dimension has a sink.
    pub fn whole_topic(&self) -> &str {
        &self.topics[self.copy.unwrap_or(0)]
    }

    pub(super) fn compile(name: &str, spec: &DimensionSpec) -> Result<Self, ConfigError> {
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

impl Dimension {
    /// The main output topic, and what its records are. The words are stored, so they must not change.
    pub fn output_encoding(&self) -> (String, String) {
        let encoding = match self.spec.output.format {
            Format::Avro => "Avro",
            Format::Json if self.spec.output.connect_schema => "JSON with a Connect schema",
            Format::Json => "JSON",
        };
        (self.output.topics[0].clone(), encoding.into())
    }
}

pub(super) fn check_format(spec: &DimensionSpec, table: &Table, has_registry: bool) -> Result<(), ConfigError> {
    if spec.output.format != Format::Avro {
        return Ok(());
    }
    require!(has_registry, "`output.format: avro` needs the config's `schema_registry`, with a `url` or a `dir`");
    require!(!spec.output.connect_schema, "`output.connect_schema` is for JSON: Avro has its schema in the registry");
    for name in table.fields.iter().map(|field| &field.name).chain(&table.event_name) {
        require!(
            is_avro_name(name),
            "`{name}` cannot name a field in Avro, which takes A-Z, a-z, `_` and, after the first, 0-9. Rename the \
             column, and name its field with `from`"
        );
    }
    Ok(())
}
