//! What a shard knows of its dimension.

use std::sync::Arc;

use bumpalo::Bump;

use crate::codec::Encoder;
use crate::config::Dimension;
use crate::dimension::{Change, Code, Fault};
use crate::state::{Key, MAX_KEY_BYTES, Manifest};

/// A dimension, tied to its state's manifest and to the topics that it writes.
#[derive(Debug)]
pub struct Binding {
    pub dimension: Arc<Dimension>,
    pub manifest: Manifest,
    pub encoder: Encoder,
    /// One for each of the dimension's output topics.
    pub outputs: Vec<OutputTopic>,
    pub dead_letters: OutputTopic,
    /// The most that the changelog or the inbox takes in one record.
    pub internal_bytes: usize,
}

#[derive(Clone, Copy, Debug)]
pub struct OutputTopic {
    pub partitions: i32,
    pub max_bytes: usize,
}

impl Binding {
    /// For a dimension whose events go to no broker.
    pub fn local(dimension: Arc<Dimension>, manifest: Manifest) -> Self {
        let unlimited = OutputTopic { partitions: 1, max_bytes: usize::MAX };
        let uncopied = dimension.output.copy.unwrap_or(dimension.output.topics.len());
        let (encoder, outputs) = (Encoder::new(&dimension), vec![unlimited; uncopied]);
        Self { dimension, manifest, encoder, outputs, dead_letters: unlimited, internal_bytes: usize::MAX }
    }

    /// The key of the head of the member that a row belongs to.
    #[inline]
    pub fn head_key<'a>(&self, change: &Change<'_>, arena: &'a Bump) -> Result<&'a [u8], Fault> {
        let member_key = self.dimension.rules.member_key(change.row, arena);
        if member_key.len() > MAX_KEY_BYTES {
            return Err(Code::TooLarge.because(format_args!("the business key has more than {MAX_KEY_BYTES} bytes")));
        }
        Ok(Key::Head(member_key).encode(arena))
    }
}
