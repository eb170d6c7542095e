//! A client for questions, which is replaced when the group's coordinator does not answer it. After an outage of every
//! broker, librdkafka can wait for ever on the coordinator that it knew before.

use std::ops::Deref;
use std::sync::{Arc, Mutex, PoisonError};

use rdkafka::consumer::BaseConsumer;

use crate::kafka::context::{Context, close};
use crate::kafka::{KafkaError, Settings};

pub struct Client {
    settings: Settings,
    isolation: &'static str,
    current: Mutex<Arc<Connection>>,
}

/// Closes when the last question that was put to it has ended.
pub struct Connection(BaseConsumer<Context>);

impl Client {
    pub fn new(settings: &Settings, isolation: &'static str) -> Result<Self, KafkaError> {
        Ok(Self { current: Mutex::new(Connection::open(settings, isolation)?), settings: settings.clone(), isolation })
    }

    pub fn get(&self) -> Arc<Connection> {
        self.current.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub fn ask_coordinator<T>(
        &self,
        ask: impl FnOnce(&BaseConsumer<Context>) -> Result<T, KafkaError>,
    ) -> Result<T, KafkaError> {
        let asked = self.get();
        let answer = ask(&asked);
        if let Err(KafkaError::Passing(_)) = answer {
            let mut current = self.current.lock().unwrap_or_else(PoisonError::into_inner);
            if Arc::ptr_eq(&current, &asked) {
                *current = Connection::open(&self.settings, self.isolation)?;
            }
        }
        answer
    }
}

impl Connection {
    fn open(settings: &Settings, isolation: &str) -> Result<Arc<Self>, KafkaError> {
        let fixed =
            [("group.id", &*settings.spec().group), ("isolation.level", isolation), ("enable.auto.commit", "false")];
        Ok(Arc::new(Self(settings.create(&[("retry.backoff.ms", "10")], &fixed, Context::default())?)))
    }
}

impl Deref for Connection {
    type Target = BaseConsumer<Context>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        close(&self.0);
    }
}
