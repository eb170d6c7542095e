//! Records in; events, dead letters and state edits out. Every command that changes a dimension comes through here.

mod dead_letter;
mod erasure;
mod expiry;
mod file_rows;
pub mod inbox;
mod intake;
pub mod load;
mod local;
mod missing;
mod notice;
mod outbox;
mod replay;
mod router;
mod screening;
mod shard;
mod sweep;
mod truncate;

pub use dead_letter::{
    CODE_HEADER, DeadLetter, MESSAGE_HEADER, OFFSET_HEADER, PARTITION_HEADER, Rejection, TOPIC_HEADER,
};
pub use file_rows::{FileLabel, SentRow};
pub use intake::{CARRY_ON, Halt, Intake, Origin, Stopped, lost_input};
pub use local::{LocalError, LocalStore};
pub use notice::Notice;
pub use outbox::{Destination, Message, Outbox, Tally};
pub use replay::{Replay, Verdict};
pub use router::Router;
pub use shard::{Binding, OutputTopic, Refusal, Shard, Taken, Workspace, publish, publish_to};
pub use sweep::{Decide, Sweep};
