//! Every test that runs the `dimstream` binary, most of them against real servers. One binary, so that they link once
//! and share one broker.

mod dead_letters;
mod export;
mod scenarios;
#[allow(dead_code, reason = "each test file uses a different part of the harness")]
pub mod support;
mod validate;

mod avro;
mod connect_sink;
mod debezium;
mod debezium_postgres;
mod deployment;
mod examples;
mod files;
mod formats;
mod init;
mod layers;
mod manual;
mod moves;
mod security;
mod service;
mod sink;
