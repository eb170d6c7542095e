//! Every test that runs the `dimstream` binary, most of them against real servers. One binary, so that they link once
//! and share one broker.

mod avro;
mod connect_sink;
mod dead_letters;
mod debezium;
mod deployment;
mod examples;
mod export;
mod files;
mod formats;
mod generated;
mod init;
mod layers;
mod manual;
mod moves;
mod scenarios;
mod security;
mod service;
mod sink;
mod support;
mod validate;
