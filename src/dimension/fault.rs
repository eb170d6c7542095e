//! What is wrong with one record.

use std::fmt;

/// Operators alert and filter on these, so their names never change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Code {
    Malformed,
    TooLarge,
    TooDeep,
    BadEnvelope,
    NullKey,
    NullValue,
    WrongType,
    BadTime,
    AmbiguousField,
    Expression,
    FixedChanged,
    TooLate,
    RefusedByDatabase,
    KeysExhausted,
    UnavailableValue,
    DuplicateKey,
    UnknownSchema,
}

/// Its `Display` holds no row values, so it is safe to log.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct Fault {
    pub code: Code,
    pub message: String,
    /// The config asks for the dimension to stop at this, whatever `on_error` says.
    pub stops: bool,
}

impl Code {
    pub fn name(self) -> &'static str {
        match self {
            Self::Malformed => "malformed",
            Self::TooLarge => "too_large",
            Self::TooDeep => "too_deep",
            Self::BadEnvelope => "bad_envelope",
            Self::NullKey => "null_key",
            Self::NullValue => "null_value",
            Self::WrongType => "wrong_type",
            Self::BadTime => "bad_time",
            Self::AmbiguousField => "ambiguous_field",
            Self::Expression => "expression",
            Self::FixedChanged => "fixed_changed",
            Self::TooLate => "too_late",
            Self::RefusedByDatabase => "refused_by_database",
            Self::KeysExhausted => "keys_exhausted",
            Self::UnavailableValue => "unavailable_value",
            Self::DuplicateKey => "duplicate_key",
            Self::UnknownSchema => "unknown_schema",
        }
    }

    #[cold]
    pub fn because(self, cause: impl fmt::Display) -> Fault {
        Fault { code: self, message: cause.to_string(), stops: false }
    }

    #[cold]
    pub fn in_column(self, column: &str, cause: impl fmt::Display) -> Fault {
        self.because(format_args!("column `{column}`: {cause}"))
    }
}
