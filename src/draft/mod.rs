//! Drafts a config from what a topic or a file holds.
//!
//! Records are read into a `Sample`, which keeps what is known of each field. `Draft` chooses the key and the names of
//! the columns, and writes them as YAML.

mod columns;
mod sample;
mod sources;
mod types;
mod yaml;

pub use sample::Sample;
pub use sources::{SampleError, sample_file, sample_topic};
pub use yaml::{Draft, quoted, section};
