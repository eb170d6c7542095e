//! Walks a shard's stored heads in key order, a batch at a time, so that the shard can be written in between.

use crate::state::bytes::{Reader, put_bytes};
use crate::state::{ShardState, StateError};

const BATCH_BYTES: usize = 256 << 10;

#[derive(Debug, Default)]
pub struct Heads {
    /// Business keys and heads, in turn.
    batch: Vec<u8>,
    at: usize,
    /// The key that the next batch starts with, if there is one.
    resume: Option<Vec<u8>>,
}

impl Heads {
    pub fn of(state: &ShardState) -> Result<Self, StateError> {
        let mut heads = Self::default();
        heads.read_from(state, &[])?;
        Ok(heads)
    }

    /// A member's business key and head.
    #[inline]
    pub fn current(&self) -> Option<(&[u8], &[u8])> {
        read_pair(&mut Reader(&self.batch[self.at..]))
    }

    #[inline]
    pub fn advance(&mut self, state: &ShardState) -> Result<(), StateError> {
        let mut rest = Reader(&self.batch[self.at..]);
        read_pair(&mut rest);
        self.at = self.batch.len() - rest.0.len();
        let is_used_up = self.at == self.batch.len();
        self.resume.take_if(|_| is_used_up).map_or(Ok(()), |start| self.read_from(state, &start))
    }

    fn read_from(&mut self, state: &ShardState, start: &[u8]) -> Result<(), StateError> {
        self.batch.clear();
        self.at = 0;
        state.scan_heads(start, |key, head| {
            if self.batch.len() >= BATCH_BYTES {
                self.resume = Some(key.into());
                return false;
            }
            put_bytes(Some(key), &mut self.batch);
            put_bytes(Some(head), &mut self.batch);
            true
        })
    }
}

#[inline]
fn read_pair<'b>(bytes: &mut Reader<'b>) -> Option<(&'b [u8], &'b [u8])> {
    bytes.bytes()?.zip(bytes.bytes()?)
}
