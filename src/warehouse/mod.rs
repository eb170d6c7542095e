//! The warehouse end: database tables that follow a dimension, or that one is taken from.

pub mod database;
mod dialect;
mod row;

pub use dialect::{Dialect, TableName};
pub use row::PackedRow;
