//! Reads YAML, with errors that give the file, the line and the nearest valid name, but never the text around them,
//! which may hold a secret.

use serde::de::DeserializeOwned;
use serde_saphyr::{Error, Options};

use super::{ConfigError, nearest, variables};

pub fn from_yaml<T: DeserializeOwned>(file: &str, yaml: &str) -> Result<T, ConfigError> {
    let at_line = |line: u64, cause: String| ConfigError(format!("{file}:{line}: {cause}"));
    let yaml = variables::expand(yaml.trim_start_matches('\u{feff}'), &|name| std::env::var(name).ok())
        .map_err(|(line, cause)| at_line(line as u64, cause))?;
    let mut options = Options::default();
    options.with_snippet = false;
    options.strict_booleans = true;
    options.leading_zero_numbers_as_strings = true;
    options.coerce_quoted_scalars = true;
    serde_saphyr::from_str_with_options(&yaml, options).map_err(|error| {
        let unknown = |what: &str, name: &str, expected: &[&str]| {
            let hint = nearest(name, expected.iter().copied());
            format!("unknown {what} `{name}`{hint} (valid here: {})", expected.join(", "))
        };
        let cause = match error.original_error() {
            Error::SerdeUnknownField { field, expected, .. } => unknown("key", field, expected),
            Error::SerdeUnknownVariant { variant, expected, .. } => unknown("value", variant, expected),
            other => other.to_string(),
        };
        at_line(error.location().map_or(1, |location| location.line()), cause)
    })
}
