//! The fields that a source wants from its records, and how a record's fields are matched to them.
//!
//! Readers match each name once and remember the answer, so nothing here runs per record.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::spec::MatchingSpec;
use crate::dimension::{Code, Fault, Type};

/// Bounds the memory and the log lines that records with ever new field names can cost.
const MOST_UNMAPPED_FIELDS: usize = 200;

#[derive(Debug)]
pub struct WantedFields {
    pub fields: Vec<Wanted>,
    /// No value is a connector's placeholder, however it reads.
    pub is_verbatim: bool,
    /// What the log calls the source.
    label: String,
    matching: MatchingSpec,
    seen: Mutex<Seen>,
}

#[derive(Debug)]
pub struct Wanted {
    /// As the config spells it.
    pub name: String,
    /// The type of the first column that it feeds, for formats that leave types open.
    pub of_type: Option<Type>,
    /// Whether the config says how its times are spelled, in which case no unit is assumed.
    pub has_time_format: bool,
    normal: String,
    position: Option<usize>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Match {
    /// An index into the wanted fields.
    pub wanted: Option<usize>,
    /// The wanted fields that lie inside this one.
    pub inside: Vec<usize>,
}

#[derive(Debug, Default)]
struct Seen {
    /// The wanted fields, as a record last spelled them.
    supplied: BTreeMap<usize, String>,
    unmapped: BTreeSet<String>,
}

impl Wanted {
    pub fn describe(&self) -> String {
        self.position.map_or_else(|| self.name.clone(), |position| format!("field {}", position + 1))
    }
}

impl Match {
    /// Matches a name against a fixed list, exactly.
    pub fn among(names: &[&str], name: &str) -> Self {
        Self { wanted: names.iter().position(|known| *known == name), inside: Vec::new() }
    }
}

impl WantedFields {
    pub fn new(label: String, matching: MatchingSpec) -> Self {
        Self { fields: Vec::new(), is_verbatim: false, label, matching, seen: Mutex::default() }
    }

    /// Wants the field that the config names, and returns its index.
    pub fn want_field(&mut self, name: &str) -> usize {
        self.want(name, self.normal_field(name), None)
    }

    /// Wants the field that matches a column with no `from`.
    pub fn want_for_column(&mut self, column: &str) -> usize {
        let normal = self.normal(column, &self.matching.target_prefixes, &self.matching.target_suffixes);
        let positioned = self.fields.iter().filter(|field| field.position.is_some()).count();
        self.want(column, normal, self.matching.by_position.then_some(positioned))
    }

    /// Matches a record's field. `path` has dots between the names of nested fields; `position` is the place of a
    /// top-level one.
    pub fn find(&self, path: &str, position: Option<usize>) -> Match {
        let normal = self.normal_field(path);
        let by_position = self.fields.iter().position(|field| field.position.is_some() && field.position == position);
        let by_name = || self.fields.iter().position(|field| field.position.is_none() && field.normal == normal);
        let inside = (0..self.fields.len()).filter(|index| {
            let name = &self.fields[*index].name;
            name.match_indices('.').any(|(dot, _)| self.normal_field(&name[..dot]) == normal)
        });
        let found = Match { wanted: by_position.or_else(by_name), inside: inside.collect() };
        let mut seen = self.seen();
        seen.supplied.extend(found.wanted.map(|wanted| (wanted, path.into())));
        let unmapped = found == Match::default() && position.is_some() && seen.unmapped.len() < MOST_UNMAPPED_FIELDS;
        if unmapped && seen.unmapped.insert(path.into()) {
            tracing::info!("{}: no column takes the field {path:?}", self.label);
        }
        found
    }

    /// Whether a name in a file's header is that of a wanted field.
    pub fn wants(&self, name: &str) -> bool {
        self.find(name, None).wanted.is_some()
    }

    /// The fault of a record in which two fields match this wanted one.
    pub fn ambiguous(&self, wanted: usize) -> Fault {
        let name = &self.fields[wanted].name;
        Code::AmbiguousField.because(format_args!("two fields match `{name}`; make the source's `matching` stricter"))
    }

    pub fn by_position(&self) -> bool {
        self.matching.by_position
    }

    /// Whether any record so far has had this wanted field.
    pub fn was_supplied(&self, wanted: usize) -> bool {
        self.seen().supplied.contains_key(&wanted)
    }

    pub fn supplied_as(&self, wanted: usize) -> Option<String> {
        self.seen().supplied.get(&wanted).cloned()
    }

    /// The fields seen so far that nothing wants.
    pub fn unmapped(&self) -> Vec<String> {
        self.seen().unmapped.iter().cloned().collect()
    }

    pub fn label(&self) -> &str {
        &self.label
    }

    fn seen(&self) -> MutexGuard<'_, Seen> {
        self.seen.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn want(&mut self, name: &str, normal: String, position: Option<usize>) -> usize {
        // Under matching by position, a name in an expression or a `time_column` means the column of that name.
        let known = self.fields.iter().position(|field| position.is_none() && field.normal == normal);
        known.unwrap_or_else(|| {
            self.fields.push(Wanted { name: name.into(), of_type: None, has_time_format: false, normal, position });
            self.fields.len() - 1
        })
    }

    fn normal_field(&self, name: &str) -> String {
        self.normal(name, &self.matching.source_prefixes, &self.matching.source_suffixes)
    }

    fn normal(&self, name: &str, prefixes: &[String], suffixes: &[String]) -> String {
        let cased = |text: &str| if self.matching.case_sensitive { text.to_owned() } else { text.to_lowercase() };
        let name = cased(name.trim());
        let name = prefixes.iter().find_map(|prefix| name.strip_prefix(&cased(prefix))).unwrap_or(&name);
        let name = suffixes.iter().find_map(|suffix| name.strip_suffix(&cased(suffix))).unwrap_or(name);
        name.chars().filter(|character| !self.matching.ignore_characters.contains(*character)).collect()
    }
}
