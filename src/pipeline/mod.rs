//! Records in; events, dead letters and state edits out. Every command that changes a dimension comes through here.

mod binding;
mod dead_letter;
mod erasure;
mod expiry;
mod file_rows;
mod halt;
pub mod inbox;
mod intake;
pub mod load;
mod local;
mod missing;
mod notice;
mod outbox;
mod placement;
mod publishing;
mod replay;
mod router;
mod screening;
mod shard;
mod sweep;
mod truncate;

pub use binding::{Binding, OutputTopic};
pub use dead_letter::{
    CODE_HEADER, DeadLetter, MESSAGE_HEADER, OFFSET_HEADER, PARTITION_HEADER, Rejection, TOPIC_HEADER,
};
pub use file_rows::{FileLabel, SentRow};
pub use halt::{CARRY_ON, Halt, Stopped, lost_input};
pub use intake::{Intake, Origin};
pub use local::{LocalError, LocalStore};
pub use notice::Notice;
pub use outbox::{Destination, Message, Outbox, Tally};
pub use publishing::{publish, publish_to};
pub use replay::{Replay, Verdict};
pub use router::Router;
pub use shard::{Refusal, Shard, Taken, Workspace};
pub use sweep::{Decide, Sweep};
