//! A record before and after its format is read.

use super::debezium::{Added, Envelope};
use crate::dimension::Raw;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Record<'a> {
    pub offset: i64,
    /// Microseconds.
    pub timestamp: i64,
    pub key: Option<&'a [u8]>,
    pub value: Option<&'a [u8]>,
    pub headers: &'a [Header<'a>],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header<'a> {
    pub name: &'a [u8],
    pub value: Option<&'a [u8]>,
}

/// A record's value, with its format taken off.
#[derive(Debug)]
pub struct Payload<'a> {
    /// One for each wanted field: of the row after the change, or of the row before a delete.
    pub fields: &'a mut [Raw<'a>],
    pub envelope: Option<Envelope>,
    /// Whether the envelope has the row as it was before.
    pub has_before: bool,
    /// What a Debezium record with no envelope has in its place.
    pub added: Option<&'a Added<'a>>,
}
