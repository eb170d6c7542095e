//! Why a worker gives up its open transaction.

use super::ServiceError;
use crate::kafka::KafkaError;
use crate::pipeline::Halt;
use crate::state::StateError;

#[derive(Debug)]
pub enum Interruption {
    Kafka(KafkaError),
    /// This dimension must stop, without what it has in the open transaction.
    Stop(usize, String),
    /// This task halted, and what it holds cannot be trusted.
    Unsound(usize, Halt),
    Fatal(ServiceError),
}

impl From<KafkaError> for Interruption {
    fn from(error: KafkaError) -> Self {
        Self::Kafka(error)
    }
}

impl From<StateError> for Interruption {
    fn from(error: StateError) -> Self {
        Self::Fatal(error.into())
    }
}
