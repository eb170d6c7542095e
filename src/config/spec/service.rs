//! The settings that all dimensions share.

use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use bytesize::ByteSize;
use indexmap::IndexMap;
use schemars::JsonSchema;
use secrecy::SecretString;
use serde::Deserialize;

use super::{DimensionSpec, Interval, TestSpec};

/// A dimstream config. `${VAR}`, `${VAR:-default}` and `${file:PATH}` expand inside values.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "dimstream config")]
pub struct ConfigSpec {
    /// The Kafka cluster. Commands that work on files and local state do not need it.
    pub kafka: Option<KafkaSpec>,
    /// A Confluent-compatible schema registry, for Avro.
    pub schema_registry: Option<RegistrySpec>,
    /// The local copy of the state.
    #[serde(default)]
    pub state: StateSpec,
    /// Probes, metrics and the status page.
    #[serde(default)]
    pub http: HttpSpec,
    /// Worker threads. Default: one for each core, but no more than there are partitions.
    pub workers: Option<NonZeroUsize>,
    /// The dimensions, by name.
    pub dimensions: IndexMap<String, DimensionSpec>,
    /// Cases for `dimstream test`.
    #[serde(default)]
    pub tests: Vec<TestSpec>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct KafkaSpec {
    /// Bootstrap servers, as `host:port` with commas between.
    pub brokers: String,
    /// The consumer group. It also prefixes the internal topics.
    #[serde(default = "default_group")]
    pub group: String,
    /// This instance's name in the group: the same after a restart, and never shared by two live instances.
    /// Default: made from the host name and the state folder.
    pub instance: Option<String>,
    /// The replication factor of the topics that dimstream creates. Default: the broker's.
    pub replication_factor: Option<u16>,
    /// librdkafka settings. Those that the guarantee rests on are refused.
    #[serde(default)]
    #[schemars(with = "IndexMap<String, serde_json::Value>")]
    pub properties: IndexMap<String, SecretString>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RegistrySpec {
    /// The registry's address. It can have a path.
    #[schemars(with = "Option<String>")]
    pub url: Option<SecretString>,
    /// In place of `url`: a folder of schema files, each named after its id, as in `7.avsc`.
    pub dir: Option<PathBuf>,
    /// For basic authentication.
    pub username: Option<String>,
    /// For basic authentication.
    #[schemars(with = "Option<String>")]
    pub password: Option<SecretString>,
    /// A bearer token.
    #[schemars(with = "Option<String>")]
    pub token: Option<SecretString>,
    /// A file with a bearer token. It is read for each request, so the token can be renewed.
    pub token_file: Option<PathBuf>,
    /// The certificates to trust, in PEM. Default: those of the system.
    pub ca_file: Option<PathBuf>,
    /// For mutual TLS: our certificate and its chain, in PEM.
    pub cert_file: Option<PathBuf>,
    /// For mutual TLS: our private key, in PEM as PKCS #8.
    pub key_file: Option<PathBuf>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct StateSpec {
    /// The folder that holds it.
    pub dir: PathBuf,
    /// One budget for every cache and write buffer. Default: `512MiB`.
    #[schemars(with = "String")]
    #[serde(skip_serializing)]
    pub memory: ByteSize,
    /// How long the state of a partition that has gone to another instance is kept, in case it comes back.
    /// Default: `10m`.
    #[serde(skip_serializing)]
    pub keep_abandoned: Option<Interval>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct HttpSpec {
    /// The address to serve on. Default: `127.0.0.1:9464`, or port 9465 for a sink, if that is free.
    pub listen: Option<SocketAddr>,
    /// What a request for members or dead letters must give as `Authorization: Bearer TOKEN`. Without a token, those
    /// are served only while `listen` is a loopback address.
    #[schemars(with = "Option<String>")]
    pub token: Option<SecretString>,
}

impl Default for StateSpec {
    fn default() -> Self {
        Self { dir: "./state".into(), memory: ByteSize::mib(512), keep_abandoned: None }
    }
}

fn default_group() -> String {
    "dimstream".into()
}
