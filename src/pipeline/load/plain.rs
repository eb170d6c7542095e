//! A file of changes, applied in the order of its rows.

use bumpalo::Bump;

use super::{LoadError, Loading};
use crate::codec::file::FileReader;
use crate::codec::{Decoded, Mapper};
use crate::config::spec::OnTruncate;
use crate::pipeline::Workspace;
use crate::pipeline::file_rows::SentRow;

/// How much of a file shares an arena, and goes by between two looks at the memory in use.
const CHUNK_BYTES: usize = 32 << 10;
/// What even the shortest row takes of that.
const ROW_BYTES: usize = 128;

impl Loading<'_> {
    pub(super) fn take_changes(&mut self, reader: &mut FileReader) -> Result<(), LoadError> {
        let (binding, mut arena, mut handles) = (self.binding, Bump::new(), Vec::new());
        loop {
            arena.reset();
            let mapper = Mapper { rules: &binding.dimension.rules, source: self.source, arena: &arena };
            let mut work = Workspace::new(&arena, self.load.now);
            let mut room = CHUNK_BYTES;
            while room > 0 {
                let Some(row) = reader.next_row()? else { return Ok(()) };
                let row = SentRow { line: row.line, repeats: None, text: arena.alloc_slice_copy(row.text) };
                (self.rows, room) = (self.rows + 1, room.saturating_sub(row.text.len() + ROW_BYTES));
                let keyed = match self.decoder.decode(row.text, &mapper, self.label.time, work.now) {
                    Ok(Decoded::Change(change)) => binding.head_key(&change, &arena).map(|key| (change, key)),
                    Ok(other) => {
                        self.pass_over(&other, row.line)?;
                        continue;
                    }
                    Err(fault) => Err(fault),
                };
                let partition = keyed.as_ref().map_or(0, |(_, key)| binding.manifest.partition_of(&key[1..]));
                let shard = &mut self.shards[partition as usize];
                let taken = keyed.map_err(Into::into).and_then(|(change, key)| {
                    shard.state.fetch_heads(&[key], &mut handles)?;
                    shard.apply(binding, &change, key, handles[0], &mut work, &mut self.out)
                });
                self.settle(partition, row, taken.map(|taken| taken.report))?;
            }
            self.tidy()?;
        }
    }

    /// Counts a row that is no change of a member.
    pub(super) fn pass_over(&mut self, decoded: &Decoded<'_>, line: u64) -> Result<(), LoadError> {
        match decoded {
            Decoded::Truncate(_) if self.source.spec.on_truncate != OnTruncate::Ignore => {
                return Err(LoadError::Refused(format!(
                    "line {line} is a truncate: its members would stay current though they are gone. Cut the file \
                     there and apply an empty snapshot in between, or set `on_truncate: ignore` on the source"
                )));
            }
            Decoded::Filtered => self.out.tally.filtered += 1,
            _ => self.out.tally.ignored += 1,
        }
        Ok(())
    }
}
