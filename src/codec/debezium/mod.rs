//! What Debezium means by its envelopes and values, whatever format carries them.

mod envelope;
mod flattened;
mod forms;
mod placeholder;
mod position;
#[cfg(test)]
mod tests;
mod wire;

pub use envelope::{Envelope, Image, Operation, SOURCE_FIELDS};
pub use flattened::{Added, Flattened, is_notice};
pub use forms::{Form, INFINITY, MINUS_INFINITY, decimal};
pub use wire::{Interpreter, Wire};
