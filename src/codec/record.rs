//! A record before and after its format is read.

use super::debezium::{Added, Envelope};
use crate::dimension::Raw;

#[derive(Clone, Copy, Debug, Default)]
pub struct Record<'a> {
    pub offset: i64,
    /// Microseconds.
    pub timestamp: i64,
    pub key: Option<&'a [u8]>,
    pub value: Option<&'a [u8]>,
    pub headers: Headers<'a>,
}

/// Few records have their headers read, and asking librdkafka for them is dear even where there are none.
#[derive(Clone, Copy, Debug)]
pub enum Headers<'a> {
    Listed(&'a [Header<'a>]),
    OnDemand(&'a dyn HeaderSource),
}

pub trait HeaderSource: std::fmt::Debug {
    fn list(&self) -> &[Header<'_>];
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

impl<'a> Record<'a> {
    /// The key and the value, each empty if it is null.
    #[inline]
    pub fn pair(&self) -> (&'a [u8], &'a [u8]) {
        (self.key.unwrap_or_default(), self.value.unwrap_or_default())
    }

    #[inline]
    pub fn headers(&self) -> &'a [Header<'a>] {
        match self.headers {
            Headers::Listed(headers) => headers,
            Headers::OnDemand(source) => source.list(),
        }
    }
}

impl<'a> From<&'a [Header<'a>]> for Headers<'a> {
    fn from(headers: &'a [Header<'a>]) -> Self {
        Self::Listed(headers)
    }
}

impl Default for Headers<'_> {
    fn default() -> Self {
        Self::Listed(&[])
    }
}
