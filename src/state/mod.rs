//! Where timelines are kept: the stored format, a cache, and RocksDB behind it.
//!
//! A *shard* is one partition of one dimension. Its state is a set of records (see `Key`) with the same bytes in the
//! cache, on disk and in the changelog topic. Kafka is the store of record, so the disk may lag, but never leads.

pub mod bytes;
mod cache;
mod checkpoint;
mod disk;
mod erased;
mod json;
mod key;
mod known_topic;
mod manifest;
mod member;
mod overflow;
mod rocks;
mod run;
mod shard;
mod undo;

pub use cache::{Handle, prefetch};
pub use checkpoint::{Checkpoint, Files, Reminder};
pub use disk::{Area, Disk, MemoryDisk};
pub use erased::Erased;
pub use key::{Key, MAX_KEY_BYTES};
pub use known_topic::KnownTopic;
pub use manifest::{Layout, Manifest, Placement};
pub use member::{Edit, StoredMember, StoredPast};
pub use rocks::Rocks;
pub use shard::{Progress, ShardState};
pub use undo::Undoable;

/// Every stored record starts from this. A release that changes the format raises it, and still reads the old one.
pub const FORMAT: u8 = 1;

#[derive(Debug, thiserror::Error)]
pub enum StateError {
    #[error("the state folder cannot be used: {0}")]
    Disk(String),
    #[error("the state folder is corrupt: {0}")]
    Corrupt(String),
    #[error("a stored record is damaged")]
    Damaged,
    #[error("the state has format {0}, which a newer dimstream wrote; run that version")]
    NewerFormat(u8),
}

pub fn check_format(format: u8) -> Result<(), StateError> {
    match format {
        FORMAT => Ok(()),
        0 => Err(StateError::Damaged),
        newer => Err(StateError::NewerFormat(newer)),
    }
}
