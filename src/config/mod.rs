//! From YAML to a checked plan, in which every name has become an index.

mod avro;
mod columns;
mod dimension;
mod erasure;
mod expression;
mod matching;
mod names;
mod output;
mod overrides;
mod plan;
mod source;
pub mod spec;
mod table;
mod variables;
mod yaml;

pub use avro::Schemas;
pub use columns::constant;
pub use dimension::Dimension;
pub use expression::{Expression, Operand};
pub use matching::{Match, Wanted, WantedFields};
pub use names::{is_avro_name, nearest};
pub use output::Output;
pub use plan::Plan;
pub use source::{Condition, Feed, Origin, Source, TimeFrom, respell};
pub use yaml::from_yaml;

/// A fault of the config or of how a command was called. The program exits with 2.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ConfigError(pub String);

impl ConfigError {
    /// Says where in the config the fault is, from the inside out.
    fn at(self, place: impl std::fmt::Display) -> Self {
        Self(format!("{place}: {}", self.0))
    }
}

impl From<String> for ConfigError {
    fn from(message: String) -> Self {
        Self(message)
    }
}

/// Returns a `ConfigError` unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err($crate::config::ConfigError(format!($($message)+)).into());
        }
    };
}
pub(crate) use require;
