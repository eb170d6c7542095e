//! librdkafka's settings for each kind of client: ours, then the user's, then those that the guarantee rests on.

use rdkafka::ClientConfig;
use rdkafka::config::{FromClientConfigAndContext, RDKafkaLogLevel};
use secrecy::ExposeSecret;

use super::{KafkaError, secrets};
use crate::config::spec::KafkaSpec;
use crate::config::{ConfigError, require};

type Pairs<'p> = &'p [(&'p str, &'p str)];

const REFUSED: [&str; 17] = [
    "acks",
    "allow.auto.create.topics",
    "auto.offset.reset",
    "bootstrap.servers",
    "delivery.report.only.error",
    "enable.auto.commit",
    "enable.auto.offset.store",
    "enable.idempotence",
    "enable.partition.eof",
    "group.id",
    "group.instance.id",
    "group.protocol",
    "isolation.level",
    "metadata.broker.list",
    "partition.assignment.strategy",
    "request.required.acks",
    "transactional.id",
];

const SHARED: Pairs<'static> = &[
    ("client.id", "dimstream"),
    ("socket.keepalive.enable", "true"),
    ("reconnect.backoff.max.ms", "1000"),
    ("enable.metrics.push", "false"),
    ("allow.auto.create.topics", "false"),
];

#[derive(Clone, Debug)]
pub struct Settings(KafkaSpec);

impl Settings {
    /// For a client whose queue is served by the batch, where librdkafka would print its log lines by itself.
    pub(super) const SILENT: (&str, &str) = ("log_level", "0");

    pub fn new(spec: &KafkaSpec) -> Result<Self, ConfigError> {
        for (name, value) in &spec.properties {
            secrets::remember(name, value.expose_secret());
            let refused = REFUSED.contains(&name.strip_prefix("topic.").unwrap_or(name));
            require!(!refused, "kafka.properties: `{name}` cannot be set, because exactly-once delivery rests on it");
            // librdkafka's message may quote the value, which may be a secret.
            if let Err(rdkafka::error::KafkaError::ClientConfig(code, ..)) =
                ClientConfig::new().set(name, value.expose_secret()).create_native_config()
            {
                let unknown = code == rdkafka::types::RDKafkaConfRes::RD_KAFKA_CONF_UNKNOWN;
                let cause =
                    if unknown { "is no librdkafka setting" } else { "has a value that librdkafka does not take" };
                return Err(format!("kafka.properties: `{name}` {cause}").into());
            }
        }
        check_login(spec)?;
        Ok(Self(spec.clone()))
    }

    pub fn spec(&self) -> &KafkaSpec {
        &self.0
    }

    /// The topic of the group's manifests.
    pub fn catalog(&self) -> String {
        format!("{}.catalog", self.0.group)
    }

    /// `defaults` give way to the user's properties; `fixed` do not.
    pub(super) fn create<C, T>(&self, defaults: Pairs<'_>, fixed: Pairs<'_>, context: C) -> Result<T, KafkaError>
    where
        C: rdkafka::ClientContext,
        T: FromClientConfigAndContext<C>,
    {
        let mut config = ClientConfig::new();
        let level = if fixed.contains(&Self::SILENT) { RDKafkaLogLevel::Emerg } else { RDKafkaLogLevel::Warning };
        config.set_log_level(level).set("bootstrap.servers", &self.0.brokers);
        let theirs = self.0.properties.iter().map(|(name, value)| (name.as_str(), value.expose_secret()));
        for (name, value) in SHARED.iter().chain(defaults).copied().chain(theirs).chain(fixed.iter().copied()) {
            config.set(name, value);
        }
        config.create_with_context(context).map_err(|error| {
            let cause = match error {
                rdkafka::error::KafkaError::ClientConfig(_, _, name, _) => format!("`{name}` is not valid"),
                other => secrets::redact(&other.to_string()),
            };
            KafkaError::Lasting(format!("kafka.properties do not make a working client: {cause}"))
        })
    }
}

/// Refuses settings with which librdkafka would quietly not log in, not encrypt, or wait for ever.
fn check_login(spec: &KafkaSpec) -> Result<(), ConfigError> {
    let get = |name: &str| spec.properties.get(name).map(|value| value.expose_secret().to_lowercase());
    let has_any = |prefix: &str| spec.properties.keys().any(|name| name.starts_with(prefix));
    let protocol = get("security.protocol");
    require!(
        protocol.is_some() || !(has_any("sasl.") || has_any("ssl.")),
        "kafka.properties: `sasl.` and `ssl.` settings do nothing without `security.protocol`; set it to SASL_SSL, SSL \
         or SASL_PLAINTEXT"
    );
    if protocol.is_none_or(|protocol| !protocol.starts_with("sasl")) {
        return Ok(());
    }
    match get("sasl.mechanism").or_else(|| get("sasl.mechanisms")).as_deref() {
        Some("plain" | "scram-sha-256" | "scram-sha-512") => {}
        Some("oauthbearer") => require!(
            get("sasl.oauthbearer.method").is_some_and(|method| method == "oidc"),
            "kafka.properties: OAUTHBEARER needs `sasl.oauthbearer.method: oidc`"
        ),
        _ => {
            let known = "PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 or OAUTHBEARER";
            return Err(format!("kafka.properties: set `sasl.mechanism` to {known}").into());
        }
    }
    Ok(())
}
