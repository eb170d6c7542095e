//! CSV and JSON Lines files.
//!
//! A `FileReader` finds a file's `Shape` and cuts it into rows, each as it was written. A `RowDecoder` turns a row into
//! a change. They are apart so that rows can be sorted, or sent through Kafka, in between.

mod dialect;
mod header;
mod reader;
mod row_decoder;

pub use dialect::{Cells, Dialect};
pub use header::CsvHeader;
pub use reader::{FileError, FileOptions, FileReader, FileRow, Shape};
pub use row_decoder::RowDecoder;
