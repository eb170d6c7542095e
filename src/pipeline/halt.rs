//! What stops an intake, and what the operator is told.

use super::Origin;
use crate::codec::Record;
use crate::config::spec::OnError;
use crate::dimension::Fault;
use crate::registry::RegistryError;
use crate::state::StateError;

/// Why the intake cannot go past a record. All before it is applied, and can be committed.
#[derive(Debug, thiserror::Error)]
pub enum Halt {
    /// The dimension must stop. The message has the remedy.
    #[error("{0}")]
    Stop(String),
    /// Something that the record needs is out of reach. It should be offered again after a while.
    #[error("{0}")]
    Later(String),
    /// A letter has been worked on as far as one transaction should go. It should be offered again after the commit.
    #[error("a letter is unfinished")]
    Unfinished,
    #[error(transparent)]
    State(#[from] StateError),
}

#[derive(Debug)]
pub struct Stopped {
    /// The offset of the first record that was not taken.
    pub offset: i64,
    pub halt: Halt,
}

impl From<RegistryError> for Halt {
    fn from(error: RegistryError) -> Self {
        match error {
            RegistryError::Outage(trouble) => Self::Later(trouble),
            RegistryError::Refused(reason) => Self::Stop(reason),
        }
    }
}

/// Why work cannot go on past a record that is rejected, if it cannot. The text follows that of the fault.
pub(super) fn reason_to_stop(fault: &Fault, on_error: OnError, in_a_row: u32, max_rejects: u32) -> Option<String> {
    if fault.stops {
        Some(String::new())
    } else if on_error == OnError::Fail {
        Some(". `on_error` is `fail`: mend the config, or set it to `dead_letter` to go on".into())
    } else {
        let remedy = "mend the config, or raise `max_rejects`";
        (in_a_row >= max_rejects).then(|| format!(". Nor could the {in_a_row} records before it: {remedy}"))
    }
}

/// The remedy for input that is gone.
pub const CARRY_ON: &str = "To go on with what is there, stop the service, run `dimstream carry-on` and start it \
                            again; a new snapshot then fills the gap";

/// Says that input was deleted before it was read.
pub fn lost_input(topic: &str, partition: i32, reached: i64, earliest: i64) -> String {
    format!(
        "offsets {reached} to {} of {topic} partition {partition} were deleted before they were read, so changes may be \
         missing. {CARRY_ON}",
        earliest - 1
    )
}

pub(super) fn place(origin: Origin<'_>, record: &Record<'_>) -> String {
    format!("the record at offset {} of {} partition {}", record.offset, origin.topic, origin.partition)
}
