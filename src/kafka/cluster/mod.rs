//! The clients that put questions to the brokers.

mod client;
mod offsets;
mod topics;

use std::time::{Duration, Instant};

pub use offsets::Committed;
use rdkafka::admin::AdminClient;
use rdkafka::consumer::Consumer;
use rdkafka::error::KafkaError as ClientError;
use rdkafka::types::RDKafkaErrorCode;
pub use topics::TopicSettings;

use self::client::Client;
use super::context::{CHECK_LOGIN, Context};
use super::{Group, KafkaError, Settings, describe};

const PATIENCE: Duration = Duration::from_secs(10);

pub struct Cluster {
    pub settings: Settings,
    /// Waits out pending commits when it reads the group's offsets.
    stable: Client,
    /// Sees a partition's true end, even behind an open transaction.
    uncommitted: Client,
    admin: AdminClient<Context>,
    runtime: tokio::runtime::Runtime,
}

impl Cluster {
    /// Fails, with the cause and a remedy, unless a broker answers.
    pub fn connect(settings: Settings) -> Result<Self, KafkaError> {
        let (stable, uncommitted) =
            (Client::new(&settings, "read_committed")?, Client::new(&settings, "read_uncommitted")?);
        let admin = settings.create(&[], &[], Context::default())?;
        let runtime = tokio::runtime::Builder::new_current_thread().build();
        let runtime = runtime.map_err(|error| KafkaError::Lasting(error.to_string()))?;
        let cluster = Self { settings, stable, uncommitted, admin, runtime };
        cluster.await_broker()?;
        Ok(cluster)
    }

    /// Drops the clients' notices, which would otherwise pile up.
    pub fn poll(&self) {
        for consumer in [self.stable.get(), self.uncommitted.get()] {
            consumer.context().drain(&consumer).for_each(drop);
        }
    }

    pub fn describe_group(&self) -> Result<Group, KafkaError> {
        let group = &self.settings.spec().group;
        let failed = |code| KafkaError::of(format_args!("describe group {group}"), &ClientError::AdminOp(code));
        self.uncommitted
            .ask_coordinator(|client| retrying(|| describe::group(client, group, PATIENCE / 4).map_err(failed)))
    }

    fn await_broker(&self) -> Result<(), KafkaError> {
        let (started, spec) = (Instant::now(), self.settings.spec());
        let probe = self.settings.catalog();
        while self.uncommitted.get().fetch_metadata(Some(&probe), Duration::from_secs(1)).is_err() {
            self.poll();
            let (code, reason) = self.uncommitted.get().context().last_error().unzip();
            // In TLS 1.3 a client hears that its certificate was refused only after the handshake.
            let is_alert = reason.as_ref().is_some_and(|reason| reason.contains("SSL alert"));
            let remedy = match if is_alert { Some(RDKafkaErrorCode::SSL) } else { code } {
                Some(RDKafkaErrorCode::Authentication) => CHECK_LOGIN,
                Some(RDKafkaErrorCode::SSL) => "check the TLS settings in `kafka.properties`",
                // A broker that is busy takes long over TLS and a login, but gives no error.
                None if started.elapsed() < PATIENCE * 3 => continue,
                _ if started.elapsed() < PATIENCE => continue,
                _ => "check `kafka.brokers`, and `security.protocol` in `kafka.properties`",
            };
            let reason = reason.unwrap_or_else(|| "no answer".into());
            return Err(KafkaError::Lasting(format!("cannot reach Kafka at {}: {reason}; {remedy}", spec.brokers)));
        }
        Ok(())
    }
}

/// A topic that was just made takes a moment to reach every broker.
fn retrying<T>(ask: impl FnMut() -> Result<T, KafkaError>) -> Result<T, KafkaError> {
    retrying_for(PATIENCE, ask)
}

fn retrying_for<T>(patience: Duration, mut ask: impl FnMut() -> Result<T, KafkaError>) -> Result<T, KafkaError> {
    let started = Instant::now();
    loop {
        match ask() {
            Err(KafkaError::Passing(_)) if started.elapsed() < patience => {
                std::thread::sleep(Duration::from_millis(20))
            }
            answer => return answer,
        }
    }
}
