//! Sorts a database's errors by what can be done about them.

/// No message holds a row's values or a password.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DatabaseError {
    /// Connecting again may work.
    #[error("{0}")]
    Outage(String),
    /// A row is at fault.
    #[error("{0}")]
    Refused(String),
    /// There is no such table.
    #[error("{0}")]
    Missing(String),
    /// Only the operator can mend it.
    #[error("{0}")]
    Lasting(String),
}

impl DatabaseError {
    /// Goes by the SQLSTATE. A message about a row may quote it, so for those only `subject` is kept, which names the
    /// column or constraint.
    pub(super) fn of(state: &str, message: &str, subject: Option<String>) -> Self {
        let described = format!("{message} (SQLSTATE {state})");
        match (state.get(..2).unwrap_or_default(), state) {
            (_, "42P01" | "42S02") => Self::Missing(described),
            // P0001 and 45000 are what triggers raise.
            ("22" | "23" | "44" | "45", _) | (_, "P0001" | "54000") => Self::refused(state, subject),
            ("08" | "40" | "53" | "57" | "58" | "70", _) | (_, "25006" | "25P03" | "55P03" | "HYT00" | "HYT01") => {
                Self::Outage(described)
            }
            _ => Self::Lasting(described),
        }
    }

    pub(super) fn refused(state: &str, subject: Option<String>) -> Self {
        let cause = match state {
            "22001" | "54000" => "a value is too long",
            "22003" | "22008" => "a value is out of range",
            "22021" | "22P05" => "text has a character that the database does not store",
            "23502" => "a value is null",
            "23505" => "a value is not unique",
            "P0001" | "45000" => "a trigger raised an error",
            _ if state.starts_with("23") => "a constraint does not hold",
            _ => "a value does not fit its column",
        };
        let subject = subject.map(|subject| format!("{subject}: ")).unwrap_or_default();
        Self::Refused(format!("{subject}{cause} (SQLSTATE {state})"))
    }

    /// `doing` completes "cannot …".
    pub fn while_trying(mut self, doing: impl std::fmt::Display) -> Self {
        let (Self::Outage(message) | Self::Refused(message) | Self::Missing(message) | Self::Lasting(message)) =
            &mut self;
        *message = format!("cannot {doing}: {message}");
        self
    }
}
