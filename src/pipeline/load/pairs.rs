//! Merges a snapshot's sorted rows with a shard's heads, a batch at a time.

use std::ops::Range;

use super::Sorted;
use super::heads::Heads;
use crate::pipeline::file_rows::SentRow;
use crate::state::bytes::Reader;
use crate::state::{ShardState, StateError};

const BATCH_BYTES: usize = 1 << 20;
/// A sort key is the partition, then the business key.
const PARTITION_BYTES: usize = 2;

pub struct Merger<'r> {
    rows: &'r mut Sorted,
    heads: Heads,
    partition: [u8; PARTITION_BYTES],
    /// Whether the next row has the key of the last one.
    within_key: bool,
}

#[derive(Debug, Default)]
pub struct Batch {
    pub bytes: Vec<u8>,
    pub pairs: Vec<Pair>,
}

/// A row and the head of its member, either of which may be missing. The ranges are of the batch's bytes.
#[derive(Debug)]
pub struct Pair {
    key: Range<usize>,
    row: Range<usize>,
    head: Range<usize>,
    pub starts_key: bool,
    pub ends_key: bool,
    pub finding: Finding,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Finding {
    NeedsWork,
    /// The row is the only one of its key, and does nothing to its member, which may be one of the source's.
    Unchanged {
        is_held: bool,
    },
}

#[inline]
pub fn write_sort_key(partition: i32, member_key: &[u8], out: &mut Vec<u8>) {
    out.clear();
    out.extend_from_slice(&(partition as u16).to_be_bytes());
    out.extend_from_slice(member_key);
}

impl<'r> Merger<'r> {
    /// The rows of earlier partitions must have been passed.
    pub fn new(rows: &'r mut Sorted, partition: i32, state: &ShardState) -> Result<Self, StateError> {
        Ok(Self { rows, heads: Heads::of(state)?, partition: (partition as u16).to_be_bytes(), within_key: false })
    }

    /// Leaves the batch empty once the partition is done.
    pub fn fill(&mut self, batch: &mut Batch, state: &ShardState) -> Result<(), StateError> {
        let Batch { bytes, pairs } = batch;
        bytes.clear();
        pairs.clear();
        while bytes.len() + size_of_val(&pairs[..]) < BATCH_BYTES {
            let row = self.next_row();
            let head = self.heads.current();
            let order = row.zip(head).map(|((row_key, _), (head_key, _))| row_key.cmp(head_key));
            let row = row.filter(|_| order.is_none_or(|order| order.is_le()));
            let head = head.filter(|_| order.is_none_or(|order| order.is_ge()));
            let Some((key, _)) = row.or(head) else { break };
            let mut put = |part: &[u8]| {
                bytes.extend_from_slice(part);
                bytes.len() - part.len()..bytes.len()
            };
            let (key, row, head) = (put(key), put(row.unwrap_or_default().1), put(head.unwrap_or_default().1));
            if !row.is_empty() {
                self.rows.advance()?;
            }
            let ends_key = self.next_row().is_none_or(|(next, _)| *next != bytes[key.clone()]);
            if ends_key && !head.is_empty() {
                self.heads.advance(state)?;
            }
            let starts_key = !std::mem::replace(&mut self.within_key, !ends_key);
            pairs.push(Pair { key, row, head, starts_key, ends_key, finding: Finding::NeedsWork });
        }
        Ok(())
    }

    #[inline]
    fn next_row(&self) -> Option<(&[u8], &[u8])> {
        let (key, row) = self.rows.current()?;
        key.split_first_chunk().filter(|(partition, _)| **partition == self.partition).map(|(_, key)| (key, row))
    }
}

impl Pair {
    /// The business key.
    #[inline]
    pub fn key<'b>(&self, bytes: &'b [u8]) -> &'b [u8] {
        &bytes[self.key.clone()]
    }

    #[inline]
    pub fn row<'b>(&self, bytes: &'b [u8]) -> Option<SentRow<'b>> {
        SentRow::read(&mut Reader(&bytes[self.row.clone()]))
    }

    /// Empty for a member that is not known.
    #[inline]
    pub fn head<'b>(&self, bytes: &'b [u8]) -> &'b [u8] {
        &bytes[self.head.clone()]
    }
}
