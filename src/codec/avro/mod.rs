//! Avro in and out.
//!
//! ```text
//! record ─▶ framing ─▶ schema id ─▶ registry ─▶ writer's schema ─▶ program ─▶ one `Raw` for each wanted field
//!                                   └──── once for each id ─────────────┘
//! ```

mod compiler;
mod cursor;
mod framing;
mod nested;
mod output_schema;
mod program;
mod reader;
mod writer;

pub use framing::{Part, unframe};
pub use output_schema::output_schema;
pub use reader::AvroReader;
pub use writer::AvroWriter;
