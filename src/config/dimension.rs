//! Compiles one dimension from its parts, and answers what commands ask of it.

use std::sync::Arc;

use bumpalo::Bump;

use super::names::{check_topic_name, choose};
use super::spec::{ColumnSpec, DimensionSpec, SourceSpec};
use super::{ConfigError, Output, Source, TimeFrom, columns, output, require, table};
use crate::dimension::calendar::{DAY, SECOND};
use crate::dimension::{Cell, Column, Order, Raw, Rules, Spelling};
use crate::registry::Registry;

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

impl Dimension {
    /// The index of the source that `--source` names, or of the only one.
    pub fn source(&self, name: Option<&str>) -> Result<usize, ConfigError> {
        choose("source", name, self.sources.iter().map(|source| &*source.name))
    }

    pub fn source_topics(&self) -> impl Iterator<Item = &str> {
        self.sources.iter().filter_map(|source| source.spec.topic.as_deref())
    }

    pub fn source_of_topic(&self, topic: &str) -> Option<usize> {
        self.sources.iter().position(|source| source.spec.topic.as_deref() == Some(topic))
    }

    /// The columns that the config declares. The internal ones come after them.
    pub fn configured_columns(&self) -> &[Column] {
        &self.rules.columns[..self.spec.columns.len()]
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

    pub(super) fn compile(
        name: &str,
        mut spec: DimensionSpec,
        registry: Option<Arc<Registry>>,
    ) -> Result<Self, ConfigError> {
        check_topic_name(name)?;
        if spec.sources.is_empty() {
            spec.sources.push(SourceSpec::default());
        }
        let (mut columns, key) = columns::compile(&spec)?;
        let (table, surrogate_keys, internal) = table::compile(&spec, &mut columns)?;
        output::check_format(&spec, &table, registry.is_some())?;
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
            special: (0..columns.len()).filter(|index| columns[*index].is_special()).collect(),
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
