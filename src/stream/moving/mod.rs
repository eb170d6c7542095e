//! Gives a dimension a new *generation*: a changelog and an inbox that nothing reads until the catalog names them.
//!
//! `reshard` fills one from the generation before, and `import` from a table.

mod backlog;
mod order;
mod reconcile;
mod reshard;
mod seeder;

pub use reconcile::Reconciler;
pub use reshard::{Resharded, reshard};
pub use seeder::{Seeded, Seeder};
