//! Keeps secrets out of what librdkafka says, which can quote a setting or a token server's whole answer.

use std::sync::{PoisonError, RwLock};

use secrecy::{ExposeSecret, SecretString};

/// A setting whose name has one of these is a secret.
const SECRET_NAMES: [&str; 6] = ["password", "secret", "passphrase", "key.pem", "oauthbearer.config", "extensions"];

/// Those of the whole process, since a client's callbacks and errors do not lead back to its settings.
static SECRETS: RwLock<Vec<SecretString>> = RwLock::new(Vec::new());

pub fn remember(name: &str, value: &str) {
    let in_url = || url::Url::parse(value).ok()?.password().map(str::to_owned);
    let secret = if SECRET_NAMES.iter().any(|part| name.contains(part)) { Some(value.to_owned()) } else { in_url() };
    let mut secrets = SECRETS.write().unwrap_or_else(PoisonError::into_inner);
    secrets.extend(secret.filter(|secret| !secret.is_empty()).map(SecretString::from));
    // One secret may be part of another.
    secrets.sort_by_key(|secret| std::cmp::Reverse(secret.expose_secret().len()));
}

/// The text on one line, with every secret hidden.
pub fn redact(text: &str) -> String {
    let secrets = SECRETS.read().unwrap_or_else(PoisonError::into_inner);
    let hidden = secrets.iter().fold(text.to_owned(), |text, secret| text.replace(secret.expose_secret(), "[hidden]"));
    hidden.split_whitespace().collect::<Vec<_>>().join(" ")
}
