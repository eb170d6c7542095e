//! The Kafka clients, with the settings and the detours that librdkafka needs. Nothing here knows what a dimension is.

mod cluster;
mod context;
mod describe;
mod membership;
mod native;
mod producer;
mod reader;
mod secrets;
mod settings;

use std::fmt;
use std::sync::Arc;

pub use cluster::{Cluster, Committed, TopicSettings};
pub use context::warn;
pub use describe::{Group, TopicFacts, Topics};
pub use membership::{GroupChange, Membership};
pub use producer::Producer;
pub use reader::{Batch, Delivery, Reader, Tail};
pub use settings::Settings;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Partition {
    pub topic: Arc<str>,
    pub index: i32,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum KafkaError {
    /// Trying again may work.
    #[error("{0}")]
    Passing(String),
    /// Only the operator can mend it. The message has the remedy.
    #[error("{0}")]
    Lasting(String),
}

impl Partition {
    pub fn new(topic: &str, index: i32) -> Self {
        Self { topic: topic.into(), index }
    }

    pub fn all(topic: &str, count: i32) -> Vec<Self> {
        (0..count).map(|index| Self::new(topic, index)).collect()
    }
}

impl fmt::Display for Partition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} partition {}", self.topic, self.index)
    }
}

impl KafkaError {
    /// `doing` completes "cannot …".
    fn of(doing: impl fmt::Display, error: &rdkafka::error::KafkaError) -> Self {
        use rdkafka::types::RDKafkaErrorCode as Code;
        let code = if let rdkafka::error::KafkaError::AdminOp(code) = error {
            Some(*code)
        } else {
            error.rdkafka_error_code()
        };
        let cause = match error {
            rdkafka::error::KafkaError::Transaction(error) => error.string(),
            other => code.map_or_else(|| other.to_string(), |code| code.to_string()),
        };
        let cause = secrets::redact(&cause);
        let remedy = match code {
            Some(Code::TopicAuthorizationFailed) => {
                "the login lacks an ACL on the topic. It needs Read on sources; Create, Write and DescribeConfigs on \
                 outputs; and those, Read and Delete on the group's own topics"
            }
            Some(Code::GroupAuthorizationFailed) => "the login needs the Read ACL on the group in `kafka.group`",
            Some(Code::TransactionalIdAuthorizationFailed) => {
                "the login needs the Write ACL on the transactional ids that start with `kafka.group` and a dot"
            }
            Some(Code::ClusterAuthorizationFailed) => {
                "the login needs the Write ACL on a topic or, before Kafka 2.8, IdempotentWrite on the cluster"
            }
            Some(Code::Authentication | Code::SaslAuthenticationFailed) => context::CHECK_LOGIN,
            Some(
                Code::InvalidSessionTimeout
                | Code::InvalidTransactionTimeout
                | Code::InvalidReplicationFactor
                | Code::InvalidConfig
                | Code::PolicyViolation
                | Code::MessageSizeTooLarge,
            ) => "the broker's limits do not allow it; check them against the `kafka` section",
            _ => return Self::Passing(format!("cannot {doing}: {cause}")),
        };
        Self::Lasting(format!("cannot {doing}: {cause}; {remedy}"))
    }
}
