//! JSON in and out.

mod connect_schema;
mod object;
mod reader;
mod scanner;
mod writer;

pub use reader::{JsonReader, KeyPayload};
pub use writer::{JsonWriter, write_value};
