//! Avro in and out: with Confluent's clients and a real registry, and with a double for what that registry lacks.

mod confluent;
mod double;
mod outages;
mod placement;
mod reading;
mod registry;

use apache_avro::Schema;
use bumpalo::Bump;
use dimstream::codec::{self, Decoded, Decoder, Header, Mapper, Undecoded};
use dimstream::config::Plan;
use dimstream::dimension::{Action, Cell, Code};
use serde_json::{Value, json};

use crate::support::*;

const CUSTOMER: &str =
    r#"{"type":"record","name":"C","fields":[{"name":"id","type":"long"},{"name":"tier","type":"string"}]}"#;

/// Decodes the records of a dimension's one source, as the service does.
struct Probe {
    plan: Plan,
    decoder: Decoder,
}

impl Probe {
    /// `source` continues the source's mapping.
    fn new(registry: &str, columns: &str, source: &str) -> Self {
        let dimension = format!("{{key: id, columns: {columns}, sources: [{{topic: t, format: avro, {source}}}]}}");
        let plan =
            Plan::parse("test", &format!("schema_registry: {registry}\ndimensions: {{d: {dimension}}}")).unwrap();
        Self { decoder: Decoder::new(&plan.dimensions[0].sources[0]), plan }
    }

    fn of_customers(registry: &str) -> Self {
        Self::new(registry, "{id: long, tier: string}", "")
    }

    fn value(&mut self, value: &[u8]) -> Result<Value, Undecoded> {
        self.decode(None, Some(value), &[])
    }

    /// The columns that the record supplies, as they would be in an event, and `deleted` for a delete.
    fn decode(&mut self, key: Option<&[u8]>, value: Option<&[u8]>, headers: &[Header]) -> Result<Value, Undecoded> {
        let dimension = &self.plan.dimensions[0];
        let mapper = Mapper { rules: &dimension.rules, source: &dimension.sources[0], arena: &Bump::new() };
        let record = codec::Record { key, value, headers: headers.into(), ..Default::default() };
        let Decoded::Change(change) = self.decoder.decode(&record, &mapper, 0)? else { return Ok(Value::Null) };
        let supplied = dimension.rules.columns.iter().zip(change.row).filter(|(_, cell)| **cell != Cell::Absent);
        let columns = supplied.map(|(column, cell)| {
            let mut json = Vec::new();
            codec::json::write_value(cell.value(column.of_type), &mut json);
            (column.name.clone(), serde_json::from_slice(&json).unwrap())
        });
        Ok(columns.chain((change.action == Action::Delete).then(|| ("deleted".into(), json!(true)))).collect())
    }
}

#[track_caller]
fn code_of(decoded: Result<Value, Undecoded>) -> Code {
    match decoded {
        Err(Undecoded::Fault(fault)) => fault.code,
        other => panic!("not the record's fault: {other:?}"),
    }
}

/// A value in Avro's binary encoding, by the reference library.
fn datum(schema: &str, value: Value) -> Vec<u8> {
    let schema = Schema::parse_str(schema).unwrap();
    let value = apache_avro::types::Value::try_from(value).unwrap().resolve(&schema).unwrap();
    apache_avro::writer::datum::GenericDatumWriter::builder(&schema).build().unwrap().write_value_to_vec(value).unwrap()
}

fn framed(id: u32, data: &[u8]) -> Vec<u8> {
    [&[0], &id.to_be_bytes()[..], data].concat()
}

fn customer(schema_id: u32, id: i64, tier: &str) -> Vec<u8> {
    framed(schema_id, &datum(CUSTOMER, json!({"id": id, "tier": tier})))
}

#[test]
fn a_config_that_cannot_work_is_refused_with_the_remedy() {
    let url = "schema_registry: {url: 'http://localhost'}";
    for (registry, dimension, remedy) in [
        ("", "sources: [{topic: t, format: avro}]", "needs the config's `schema_registry`, or the source's"),
        ("", "output: {format: avro}", "needs the config's `schema_registry`"),
        ("", "sources: [{topic: t, format: avro, schema_file: Cargo.toml}]", "Cargo.toml: it is not JSON"),
        (url, "sources: [{topic: t, schema_file: Cargo.toml}]", "needs `format: avro`"),
        (url, "output: {format: avro, connect_schema: true}", "is for JSON"),
        (url, "output: {format: avro}, system_columns: {version: 'no.'}", "`no.` cannot name a field in Avro"),
        ("schema_registry: {url: 'me:hunter2@localhost'}", "", "starts with http://"),
        ("schema_registry: {url: 'http://me:hunter2@localhost', token: t}", "", "give one login"),
        ("schema_registry: {url: 'http://localhost', password: hunter2}", "", "go together"),
        ("schema_registry: {url: 'http://localhost', ca_file: ca.pem}", "", "https://"),
        ("schema_registry: {}", "", "either `url` or `dir`"),
    ] {
        let yaml = format!("{registry}\ndimensions: {{d: {{key: id, columns: {{id: long}}, {dimension}}}}}");
        let error = Plan::parse("test", &yaml).unwrap_err().to_string();
        assert!(error.contains(remedy) && !error.contains("hunter2"), "{error}");
    }
}
