//! `dimstream init`

use std::path::PathBuf;

use anyhow::Context;
use clap::Args;
use serde::Deserialize;

use super::flags::FileFlags;
use super::{Ended, print};
use crate::codec::file::FileReader;
use crate::config::spec::{KafkaSpec, RegistrySpec};
use crate::config::{ConfigError, Plan, from_yaml, require};
use crate::draft::{Draft, Sample, quoted, sample_file, sample_topic, section};
use crate::kafka::{Cluster, Settings};

#[derive(Debug, Args)]
pub struct Init {
    /// A CSV or JSON Lines file to go by, or `-` for standard input
    #[arg(required_unless_present = "topic", conflicts_with = "topic")]
    file: Option<PathBuf>,
    /// A topic to go by
    #[arg(long, value_name = "NAME")]
    topic: Option<String>,
    /// The Kafka cluster [default: that of --config, or localhost:9092]
    #[arg(long, value_name = "HOST:PORT")]
    brokers: Option<String>,
    /// The schema registry, for Avro [default: that of --config]
    #[arg(long, value_name = "URL")]
    registry: Option<String>,
    /// A config whose `kafka` and `schema_registry` are used, and copied as they are written. It needs no dimensions
    #[arg(long, short, value_name = "FILE")]
    config: Option<PathBuf>,
    /// What to call the dimension [default: after the topic or the file]
    #[arg(long, value_name = "NAME")]
    dimension: Option<String>,
    /// The fields of the business key [default: those of the Kafka key, or a guess]
    #[arg(long, value_name = "FIELD,...", value_delimiter = ',')]
    key: Vec<String>,
    #[command(flatten)]
    file_flags: FileFlags,
}

#[derive(Deserialize)]
struct Servers {
    kafka: KafkaSpec,
    schema_registry: Option<RegistrySpec>,
}

impl Init {
    pub fn run(self) -> anyhow::Result<Ended> {
        let servers = self.server_sections()?;
        let (sample, origin, next) = match (&self.topic, &self.file) {
            (Some(topic), _) => (self.sample_topic(&servers, topic)?, topic.clone(), "run"),
            (None, file) => {
                let file = file.clone().unwrap_or_default();
                let sample = FileReader::open(&file, &self.file_flags.options(), &|_| false).map_err(Into::into);
                let sample = sample.and_then(sample_file).with_context(|| file.display().to_string())?;
                (sample, file.file_name().unwrap_or_default().to_string_lossy().into_owned(), "apply FILE")
            }
        };
        let name = self.dimension.clone().unwrap_or_else(|| self.usual_name(&origin));
        let dimensions = Draft { name: &name, sample: &sample, topic: self.topic.as_deref(), key: &self.key }.yaml()?;
        let config = format!(
            "# Drafted from {} records of {}. Check it, save it as dimstream.yaml, then: dimstream {next}\n\n\
             {servers}{dimensions}",
            sample.records,
            quoted(&origin)
        );
        Plan::parse("the draft", &config)?;
        print(&config)
    }

    fn server_sections(&self) -> Result<String, ConfigError> {
        let has_login = self.registry.as_ref().is_some_and(|url| url.contains('@'));
        require!(!has_login, "--registry would show its login; put it in the `schema_registry` of a --config instead");
        let given = self.config.as_ref().map(|path| {
            let unreadable = |error| format!("cannot read the config {}: {error}", path.display());
            std::fs::read_to_string(path).map_err(unreadable)
        });
        let given = given.transpose()?.unwrap_or_default();
        let brokers = |brokers: &str| format!("kafka:\n  brokers: {}", quoted(brokers));
        let kafka = self.brokers.as_deref().map(brokers).or_else(|| section(&given, "kafka"));
        let lacks_kafka = self.topic.is_some() && kafka.is_none();
        require!(
            !lacks_kafka || self.config.is_none(),
            "the config has no `kafka` section; add one, or give --brokers"
        );
        let kafka = kafka.or_else(|| lacks_kafka.then(|| brokers("localhost:9092")));
        let registry = self.registry.as_ref().map(|url| format!("schema_registry:\n  url: {}", quoted(url)));
        let registry = registry.or_else(|| section(&given, "schema_registry"));
        Ok(kafka.into_iter().chain(registry).map(|section| section + "\n\n").collect())
    }

    fn sample_topic(&self, servers: &str, topic: &str) -> anyhow::Result<Sample> {
        let Servers { kafka, schema_registry } = from_yaml("the `kafka` and `schema_registry` sections", servers)?;
        let registry = schema_registry.as_ref().map(RegistrySpec::compile).transpose()?;
        let cluster = Cluster::connect(Settings::new(&kafka)?)?;
        sample_topic(&cluster, registry.as_ref(), topic).with_context(|| format!("topic {topic}"))
    }

    /// A topic's last part, as in `shop.public.customers`, or a file's first words.
    fn usual_name(&self, origin: &str) -> String {
        let part = if self.topic.is_some() { origin.rsplit('.').next() } else { origin.split('.').next() };
        let words = part.unwrap_or_default().split(|letter: char| !letter.is_ascii_alphanumeric());
        let words = words.filter(|word| word.starts_with(|first: char| first.is_ascii_alphabetic()));
        match words.collect::<Vec<_>>().join("_").to_lowercase() {
            name if name.is_empty() => "dimension".into(),
            name if origin == format!("dim.{name}") => name + "_history",
            name => name,
        }
    }
}
