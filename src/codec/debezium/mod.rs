//! What Debezium means by its envelopes and values, whatever format carries them.

mod envelope;
mod wire;

pub use envelope::{Envelope, Operation, SOURCE_FIELDS};
pub use wire::{Interpreter, Wire, decimal};
