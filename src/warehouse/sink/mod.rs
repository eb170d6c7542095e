//! Keeps a table equal to a dimension.
//!
//! ```text
//!            feeder thread                                       writer thread: one database transaction
//! topic ─▶ events ─▶ lane (one for each partition) ─▶ batch ─▶ stage ─▶ merge ─▶ fence, offsets ─▶ commit
//!                    holds back a change's events
//!                    until all of them are in
//! ```
//!
//! The offsets in the database are the only record of progress. After any trouble the sink drops everything and starts
//! from them again. Where they cannot be trusted, it compares the table with the dimension's state and writes the
//! difference. `apply` has no topic, and drives the same writer with a file's events.

mod batch;
mod ddl;
mod dead_letters;
mod events;
mod feeder;
mod follower;
mod lane;
mod ledger;
mod local;
mod merge;
mod metrics;
mod repair;
mod service;
mod spool;
mod writer;

pub use ddl::script;
pub use local::{LocalSink, sync_local};
pub use service::{Options, follow};
