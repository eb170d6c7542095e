//! The stored form of the records that are few and small: the format byte, then JSON.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{FORMAT, StateError, check_format};

pub(super) fn encode(record: &impl Serialize) -> Vec<u8> {
    let mut bytes = vec![FORMAT];
    serde_json::to_writer(&mut bytes, record).expect("stored records have only text and numbers as keys");
    bytes
}

pub(super) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, StateError> {
    let (format, json) = bytes.split_first().ok_or(StateError::Damaged)?;
    check_format(*format)?;
    serde_json::from_slice(json).map_err(|_| StateError::Damaged)
}
