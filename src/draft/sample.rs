//! What some records show of their fields and their key.

use std::hash::BuildHasher;

use foldhash::fast::FixedState;
use hashbrown::HashSet;
use indexmap::IndexMap;
use serde_json::Value as Json;

use super::types::{self, Declared};
use crate::codec::json::text_of;
use crate::config::spec::{Envelope, Format};
use crate::dimension::Type;
use crate::registry::{Member, Node, WriterSchema};

/// Bounds what records with ever new names can cost.
const MOST_FIELDS: usize = 1000;

#[derive(Debug, Default)]
pub struct Sample {
    pub format: Format,
    pub envelope: Envelope,
    pub records: usize,
    pub(super) fields: IndexMap<String, Field>,
    /// The fields of the newest Kafka key that had any.
    pub(super) key_fields: Vec<String>,
}

#[derive(Debug, Default)]
pub(super) struct Field {
    /// By the newest schema that has it.
    pub declared: Option<Declared>,
    pub suggested: Option<Type>,
    /// In how many records it is not null.
    pub values: usize,
    /// In how many records it is the whole Kafka key.
    pub as_key: usize,
    /// Whether a header has its name twice.
    pub is_repeated: bool,
    distinct: HashSet<u64>,
}

/// A record's key, as far as it says which fields it is made of.
#[derive(Debug, Default)]
pub(super) enum Key {
    #[default]
    Unknown,
    Fields(Vec<String>),
    Text(String),
}

/// A JSON value with Connect's wrapper and Debezium's envelope taken off.
pub(super) struct JsonRow<'j> {
    pub envelope: Envelope,
    row: &'j serde_json::Map<String, Json>,
    schema: &'j Json,
}

impl Sample {
    pub(super) fn add_json(&mut self, json: &JsonRow<'_>, key: Key) {
        for field in json.schema["fields"].as_array().into_iter().flatten() {
            self.declare(field["field"].as_str().unwrap_or_default(), types::declared_by_connect(field));
        }
        for (name, value) in json.row {
            let text = text_of(value);
            let Some(field) = self.field(name) else { continue };
            field.as_key += usize::from(matches!(&key, Key::Text(key) if *key == text));
            if let Some(suggested) = types::suggested_by_json(value) {
                field.see(suggested, &text);
            }
        }
        self.finish_record(key);
    }

    pub(super) fn add_avro(&mut self, schema: &WriterSchema, row: &[&Member], key: Key) {
        row.iter().for_each(|member| self.declare(&member.name, types::declared_by_avro(schema, member)));
        self.finish_record(key);
    }

    pub(super) fn add_header(&mut self, names: &[String]) {
        for name in names {
            let is_repeated = self.fields.contains_key(name);
            self.field(name).into_iter().for_each(|field| field.is_repeated = is_repeated);
        }
    }

    pub(super) fn add_cells(&mut self, names: &[String], cells: &[&str]) {
        for (name, cell) in names.iter().zip(cells).filter(|(_, cell)| !cell.is_empty()) {
            self.field(name).into_iter().for_each(|field| field.see(types::suggested_by_cell(cell), cell));
        }
        self.records += 1;
    }

    fn finish_record(&mut self, key: Key) {
        self.records += 1;
        if let Key::Fields(names) = key {
            self.key_fields = names;
        }
    }

    fn declare(&mut self, name: &str, declared: Declared) {
        self.field(name).into_iter().for_each(|field| field.declared = Some(declared));
    }

    fn field(&mut self, name: &str) -> Option<&mut Field> {
        if !self.fields.contains_key(name) && self.fields.len() < MOST_FIELDS {
            self.fields.insert(name.into(), Field::default());
        }
        self.fields.get_mut(name)
    }
}

impl Field {
    pub fn of_type(&self) -> Type {
        self.declared.map(|declared| declared.of_type).or(self.suggested).unwrap_or(Type::String)
    }

    pub fn is_unique(&self) -> bool {
        self.distinct.len() == self.values
    }

    fn see(&mut self, suggested: Type, text: &str) {
        self.suggested = Some(self.suggested.map_or(suggested, |so_far| types::holding_both(so_far, suggested)));
        // A field that has repeated a value needs no more watching.
        if self.is_unique() {
            self.distinct.insert(FixedState::default().hash_one(text));
        }
        self.values += 1;
    }
}

impl Key {
    pub fn of_json(bytes: &[u8]) -> Self {
        let Ok(json) = serde_json::from_slice(bytes) else { return Self::Text(String::from_utf8_lossy(bytes).into()) };
        match unwrap(&json).0 {
            Json::Object(members) => Self::Fields(members.keys().cloned().collect()),
            other => Self::Text(text_of(other)),
        }
    }

    pub fn of_avro(schema: &WriterSchema) -> Self {
        Self::Fields(members(schema, schema.root).iter().map(|member| member.name.clone()).collect())
    }
}

impl<'j> JsonRow<'j> {
    /// `None` if it holds no row.
    pub fn of(json: &'j Json) -> Option<Self> {
        let (payload, schema) = unwrap(json);
        if !(payload["op"].is_string() && payload["source"].is_object()) {
            return Some(Self { envelope: Envelope::None, row: payload.as_object()?, schema });
        }
        let after = schema["fields"].as_array().into_iter().flatten().find(|field| field["field"] == "after");
        Some(Self {
            envelope: Envelope::Debezium,
            row: payload["after"].as_object()?,
            schema: after.unwrap_or(&Json::Null),
        })
    }
}

/// The envelope of an Avro value, and the fields of the row in it.
pub(super) fn avro_row(schema: &WriterSchema) -> (Envelope, Vec<&Member>) {
    let outer = members(schema, schema.root);
    match ["op", "source", "after"].map(|name| outer.iter().find(|member| member.name == name)) {
        [Some(_), Some(_), Some(after)] => (Envelope::Debezium, members(schema, after.node)),
        _ => (Envelope::None, outer),
    }
}

/// Of a record, or of every record in a union.
fn members(schema: &WriterSchema, node: usize) -> Vec<&Member> {
    match &schema.nodes[node] {
        Node::Record(members) => members.iter().collect(),
        Node::Union(branches) => branches.iter().flat_map(|branch| members(schema, *branch)).collect(),
        _ => Vec::new(),
    }
}

/// The payload, and its schema or null.
fn unwrap(json: &Json) -> (&Json, &Json) {
    match (json.get("payload"), json.get("schema"), json.as_object().map(serde_json::Map::len)) {
        (Some(payload), Some(schema @ (Json::Object(_) | Json::Null)), Some(2)) => (payload, schema),
        _ => (json, &Json::Null),
    }
}
