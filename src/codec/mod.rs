//! From records to changes, and from events to bytes.
//!
//! A format's reader fills one `Raw` for each field that the source wants, and builds no tree. The mapper, which all
//! formats share, turns those into a change.

pub mod avro;
pub mod debezium;
mod decoder;
mod encoder;
mod evaluate;
pub mod export;
pub mod file;
pub mod json;
mod mapper;
mod record;

pub use decoder::{Decoded, Decoder, MAX_RECORD_BYTES, RecordKey, Undecoded};
pub use encoder::Encoder;
pub use mapper::{Circumstances, Mapper};
pub use record::{Header, HeaderSource, Headers, Payload, Record};
