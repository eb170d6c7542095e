//! Mutation fuzzers for every decoder that is ours, and the limits that they keep to.
//!
//! Each fuzzer runs a fixed number of rounds from a fixed seed. For a longer search from a new seed, give each some
//! seconds: `DIMSTREAM_FUZZ_SECONDS=60 cargo test --test fuzz`. What one finds goes into `findings`.

mod allocator;
mod avro;
mod conversions;
mod debezium;
mod findings;
mod json;
mod limits;
mod mutator;
mod stored;

use std::sync::Arc;

use bumpalo::Bump;
use dimstream::codec::json::write_value;
use dimstream::codec::{Decoded, Decoder, Mapper, Record, Undecoded};
use dimstream::config::{Dimension, Plan};
use dimstream::dimension::Code;

/// `yaml` is the mapping of one dimension whose key is `id`, less its braces.
fn dimension(yaml: &str) -> Arc<Dimension> {
    let config = format!("schema_registry: {{dir: unused}}\ndimensions: {{d: {{key: id, {yaml}}}}}");
    Plan::parse("fuzz", &config).unwrap().dimensions.remove(0)
}

/// The columns of a record's change, as a JSON array. They must be valid JSON, whatever the record was.
fn decode(decoder: &mut Decoder, dimension: &Dimension, record: &Record<'_>) -> Result<String, Code> {
    let mapper = Mapper { rules: &dimension.rules, source: &dimension.sources[0], arena: &Bump::new() };
    let change = match decoder.decode(record, &mapper, 0) {
        Ok(Decoded::Change(change)) => change,
        Ok(_) => return Ok("[]".into()),
        Err(Undecoded::Fault(fault)) => return Err(fault.code),
        Err(Undecoded::Registry(error)) => panic!("{error}"),
    };
    let mut json = b"[".to_vec();
    for (column, cell) in dimension.rules.columns.iter().zip(change.row) {
        write_value(cell.value(column.of_type), &mut json);
        json.push(b',');
    }
    *json.last_mut().unwrap() = b']';
    serde_json::from_slice::<serde::de::IgnoredAny>(&json).expect("the columns are JSON");
    Ok(String::from_utf8(json).unwrap())
}

fn with_value(value: &[u8]) -> Record<'_> {
    Record { value: Some(value), ..Record::default() }
}
