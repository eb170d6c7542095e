//! The config as users write it. The doc comments here become the JSON Schema and the reference.

mod dimension;
mod reference;
mod service;
mod shorthand;
mod sink;
mod source;
mod test;

pub use dimension::*;
pub use reference::reference;
pub use service::*;
pub use shorthand::{Flag, Interval, OneOrMany, Short};
pub use sink::SinkSpec;
pub use source::*;
pub use test::*;

/// The config's JSON Schema, as it stands in `schemas/`.
pub fn json_schema() -> String {
    format!("{:#}\n", schemars::schema_for!(ConfigSpec).as_value())
}
