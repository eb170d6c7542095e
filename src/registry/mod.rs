//! Where Avro schemas are kept.

/// Why the registry gave no answer. It is never the fault of a record, and its text holds no secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RegistryError {
    /// Asking again later may help.
    #[error("{0}")]
    Outage(String),
    /// Someone must act. The message has the remedy.
    #[error("{0}")]
    Refused(String),
}
