//! What every client does with librdkafka's log lines and errors.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use rdkafka::ClientContext;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, ConsumerContext};
use rdkafka::error::KafkaError;
use rdkafka::producer::{DeliveryResult, ProducerContext};
use rdkafka::types::RDKafkaErrorCode;

use super::secrets::redact;

pub const CHECK_LOGIN: &str = "check the login in `kafka.properties`";

/// An outage makes every client complain many times a second.
const WARN_EVERY: Duration = Duration::from_secs(30);

static LAST_WARNING: Mutex<Option<Instant>> = Mutex::new(None);

#[derive(Debug, Default)]
pub struct Context {
    last_error: Mutex<Option<(RDKafkaErrorCode, String)>>,
    log_lines: AtomicUsize,
}

impl Context {
    /// The latest cause that librdkafka gave for not reaching a broker.
    pub fn last_error(&self) -> Option<(RDKafkaErrorCode, String)> {
        self.last_error.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Empties a consumer's queue without waiting, and yields the errors in it. A poll that serves a log line looks like
    /// one that found nothing, and an outage leaves thousands of those for a rebalance to wait behind.
    pub fn drain<'c, C: ConsumerContext>(&'c self, consumer: &'c BaseConsumer<C>) -> impl Iterator<Item = KafkaError> {
        std::iter::from_fn(move || {
            loop {
                let log_lines = self.log_lines.load(Relaxed);
                match consumer.poll(Duration::ZERO) {
                    Some(Err(error)) => return Some(error),
                    None if self.log_lines.load(Relaxed) == log_lines => return None,
                    _ => {}
                }
            }
        })
    }

    /// An error that a working client has reported by itself. `doing` completes "cannot …".
    pub fn explain(&self, doing: &str, error: &KafkaError) -> super::KafkaError {
        let is_login = error.rdkafka_error_code() == Some(RDKafkaErrorCode::Authentication);
        let Some((_, reason)) = self.last_error().filter(|_| is_login) else {
            return super::KafkaError::of(doing, error);
        };
        // librdkafka has one code for a refusal, a broker that went away during the login, and a token that is overdue.
        match ["Local: ", "Disconnected", "OAUTHBEARER", "invalid_token"].iter().any(|outage| reason.contains(outage)) {
            true => super::KafkaError::Passing(format!("cannot log in: {reason}")),
            false => super::KafkaError::Lasting(format!("Kafka refuses the login: {reason}; {CHECK_LOGIN}")),
        }
    }
}

/// Logs trouble that is being retried, at most every so often.
pub fn warn(trouble: &dyn std::fmt::Display) {
    let mut last = LAST_WARNING.lock().unwrap_or_else(PoisonError::into_inner);
    if last.is_none_or(|last| last.elapsed() >= WARN_EVERY) {
        *last = Some(Instant::now());
        tracing::warn!("Kafka: {trouble}; trying again");
    } else {
        tracing::debug!("Kafka: {trouble}");
    }
}

/// Call this before a consumer is dropped, which would wait for the same in steps of 100 ms.
pub fn close<C: ConsumerContext>(consumer: &BaseConsumer<C>) {
    if consumer.close_queue().is_ok() {
        while !consumer.closed() {
            consumer.poll(Duration::from_millis(1));
        }
    }
}

impl ClientContext for Context {
    fn log(&self, _: RDKafkaLogLevel, facility: &str, line: &str) {
        self.log_lines.fetch_add(1, Relaxed);
        tracing::debug!("librdkafka: {facility} {}", redact(line));
    }

    fn error(&self, error: KafkaError, reason: &str) {
        let reason = redact(reason);
        tracing::debug!("librdkafka: {reason}");
        if let Some(code) = error.rdkafka_error_code().filter(|code| *code != RDKafkaErrorCode::AllBrokersDown) {
            *self.last_error.lock().unwrap_or_else(PoisonError::into_inner) = Some((code, reason));
        }
    }
}

impl ConsumerContext for Context {}

impl ProducerContext for Context {
    type DeliveryOpaque = ();

    fn delivery(&self, _: &DeliveryResult<'_>, (): ()) {}
}
