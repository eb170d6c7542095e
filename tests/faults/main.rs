//! Attempts to break "exactly once": a seeded simulation, chaos on real brokers, and an operator's accidents.

mod accidents;
mod chaos;
mod checker;
mod layouts;
mod rig;
mod scaling;
mod simulation;
#[allow(dead_code, unused_imports, reason = "these tests need only Kafka; the integration tests find what is dead")]
#[path = "../integration/support/mod.rs"]
mod support;
mod unfenced;
mod workload;
