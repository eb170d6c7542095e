//! The service: workers that own partitions, restore their state, and commit in Kafka transactions.
//!
//! ```text
//!               direct source ─────────────────────▶ shard ─▶ events, dead letters, changelog ┐ one transaction,
//! any other source ─▶ router ─▶ inbox partition ─▶ shard ─▶ …                                 ┘ with the offsets
//! ```
//!
//! The group hands out source partitions, and the inbox partitions of dimensions that are placed by key. Each gives its
//! owner *tasks*: a shard or a router for every dimension that reads it. A task that meets any trouble is dropped and
//! started again from the changelog, which is also all that a restart or a rebalance does.

mod accident;
pub mod board;
mod bookmark;
mod carry_on;
pub mod catalog;
mod dead_letters;
mod eraser;
mod interruption;
mod link;
mod metrics;
mod monitor;
pub mod moving;
mod placement;
mod publisher;
mod purging;
mod reading;
mod replica;
mod service;
pub mod setup;
mod shared;
mod status;
mod supervisor;
mod task;
mod topology;
mod transaction;
mod upkeep;
mod watch;
mod worker;

pub use carry_on::carry_on;
pub use dead_letters::DeadLetters;
pub use eraser::{Delivery, Eraser};
pub use link::{KafkaLink, Link, Survey};
pub use metrics::{Figures, Metrics};
pub use publisher::{Publisher, Unsent};
pub use replica::Replica;
pub use service::{Service, Until};
pub use shared::{Ending, Shared};
pub use status::Status;
pub use supervisor::serve;
pub use topology::{Deployed, Topology};
pub use upkeep::Budget;
pub use worker::Worker;

use crate::config::ConfigError;
use crate::kafka::KafkaError;
use crate::pipeline::{Halt, LocalError};
use crate::registry::RegistryError;
use crate::state::StateError;

/// Why the service cannot start or go on.
#[derive(Debug, thiserror::Error)]
pub enum ServiceError {
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error(transparent)]
    Kafka(#[from] KafkaError),
    #[error(transparent)]
    State(#[from] StateError),
    #[error(transparent)]
    Registry(#[from] RegistryError),
    /// The message has the remedy.
    #[error("{0}")]
    Refused(String),
}

impl From<LocalError> for ServiceError {
    fn from(error: LocalError) -> Self {
        match error {
            LocalError::Config(error) => error.into(),
            LocalError::State(error) => error.into(),
        }
    }
}

/// Outside the workers, nothing offers a record again.
impl From<Halt> for ServiceError {
    fn from(halt: Halt) -> Self {
        Self::Refused(halt.to_string())
    }
}

/// The wall clock, in microseconds since 1970.
pub fn now() -> i64 {
    jiff::Timestamp::now().as_microsecond()
}
