//! Why a sink or a comparison cannot go on.

use super::database::DatabaseError;
use crate::config::ConfigError;
use crate::kafka::KafkaError;
use crate::registry::RegistryError;
use crate::state::StateError;
use crate::stream::ServiceError;

#[derive(Debug, thiserror::Error)]
pub enum SinkError {
    /// Starting again from the stored offsets may work.
    #[error("{0}")]
    Passing(String),
    /// Only the operator can mend it. The message has the remedy.
    #[error("{0}")]
    Lasting(String),
}

impl From<DatabaseError> for SinkError {
    fn from(error: DatabaseError) -> Self {
        match error {
            DatabaseError::Outage(message) => Self::Passing(message),
            other => Self::Lasting(other.to_string()),
        }
    }
}

impl From<KafkaError> for SinkError {
    fn from(error: KafkaError) -> Self {
        match error {
            KafkaError::Passing(message) => Self::Passing(message),
            KafkaError::Lasting(message) => Self::Lasting(message),
        }
    }
}

impl From<RegistryError> for SinkError {
    fn from(error: RegistryError) -> Self {
        match error {
            RegistryError::Outage(message) => Self::Passing(message),
            RegistryError::Refused(message) => Self::Lasting(message),
        }
    }
}

impl From<ServiceError> for SinkError {
    fn from(error: ServiceError) -> Self {
        match error {
            ServiceError::Kafka(error) => error.into(),
            other => Self::Lasting(other.to_string()),
        }
    }
}

impl From<ConfigError> for SinkError {
    fn from(error: ConfigError) -> Self {
        Self::Lasting(error.0)
    }
}

impl From<StateError> for SinkError {
    fn from(error: StateError) -> Self {
        Self::Lasting(error.to_string())
    }
}

impl From<std::io::Error> for SinkError {
    fn from(error: std::io::Error) -> Self {
        Self::Lasting(format!("cannot use a temporary file: {error}; set TMPDIR to a folder with room"))
    }
}
