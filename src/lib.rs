//! A streaming engine for slowly changing dimensions.
//!
//! Imports point down this list, never up: `cli`, `http`, `draft`, `trial`, `warehouse`, `stream`, `pipeline`,
//! `kafka`, `codec`, `state`, `config`, `registry`, `dimension`.

#![deny(unsafe_code)]

pub mod cli;
pub mod codec;
pub mod config;
pub mod dimension;
pub mod draft;
pub mod http;
pub mod kafka;
pub mod pipeline;
pub mod registry;
pub mod state;
pub mod stream;
pub mod trial;
pub mod warehouse;
