//! JSON in and out.

mod connect_schema;
mod connect_writer;
mod object;
mod reader;
mod scanner;
mod tree;
mod writer;

pub use connect_writer::{ConnectWriter, connect_schema};
pub use reader::{JsonReader, KeyPayload};
pub use tree::{json_of, text_of};
pub use writer::{JsonWriter, write_value};
