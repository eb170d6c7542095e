//! The warehouse end: database tables that follow a dimension, or that one is taken from.

mod compare;
pub mod database;
mod dialect;
mod error;
pub mod import;
mod row;
pub mod sink;
mod sort_key;
mod target;

pub use compare::{Difference, Problem, verify};
pub use dialect::{Dialect, TableName};
pub use error::SinkError;
pub use row::PackedRow;
pub use target::{Target, TargetColumn};
