//! Applies one file to a dimension's shards.
//!
//! `apply` loads a file into local state. `publish` loads it into a copy of the service's state, to learn whether it
//! may be sent. After an error the shards hold part of the file, and must be thrown away.

mod date;
mod heads;
mod pairs;
mod plain;
mod rejects;
mod sieve;
mod snapshot;
mod sorter;

use std::path::Path;

pub use date::FileDate;
pub use rejects::Rejects;
pub use sorter::{Sorted, Sorter};

use super::file_rows::{FileLabel, SentRow};
use super::{Binding, Outbox, Refusal, Shard, Tally};
use crate::codec::file::{FileError, FileReader, FileRow, RowDecoder};
use crate::config::Source;
use crate::dimension::Fault;
use crate::state::{Progress, StateError};

/// How a file is to be taken.
#[derive(Clone, Copy, Debug)]
pub struct Load<'l> {
    /// What messages call the file.
    pub name: &'l str,
    /// An index into the dimension's sources.
    pub source: usize,
    pub date: FileDate,
    pub snapshot: bool,
    pub allow_mass_expiry: bool,
    pub now: i64,
    pub memory: usize,
    /// A folder for what does not fit in memory.
    pub scratch: &'l Path,
}

/// Hears of a load as it goes. None of it is final until the load has succeeded.
pub trait Observer {
    fn events(&mut self, _out: &Outbox) -> Result<(), StateError> {
        Ok(())
    }

    /// A row that was applied or rejected, and the partition that it belongs to.
    fn row(&mut self, _partition: i32, _row: &SentRow<'_>) -> Result<(), StateError> {
        Ok(())
    }

    /// Part of the file is about to reach the shards' disk.
    fn before_write_back(&mut self) -> Result<(), StateError> {
        Ok(())
    }
}

#[derive(Debug)]
pub struct Loaded {
    pub label: FileLabel,
    pub rows: u64,
    /// Counts rows, and not the members that a snapshot lacks. Its events are all of them.
    pub tally: Tally,
    /// How many members were expired because a snapshot lacks them.
    pub missing: u64,
    pub rejects: Rejects,
}

#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error(transparent)]
    File(#[from] FileError),
    /// The message has the remedy.
    #[error("{0}")]
    Refused(String),
    #[error(transparent)]
    State(#[from] StateError),
}

/// A load under way.
struct Loading<'l> {
    load: Load<'l>,
    binding: &'l Binding,
    source: &'l Source,
    label: &'l FileLabel,
    shards: &'l mut [Shard],
    decoder: RowDecoder,
    observer: &'l mut dyn Observer,
    out: Outbox,
    rejects: Rejects,
    rows: u64,
}

impl Load<'_> {
    /// The shards, one for each partition, must have all that they hold on their disk. `merged` hears how many of how
    /// many rows of a snapshot are done, once all have been read.
    pub fn run(
        self,
        reader: &mut FileReader,
        shards: &mut [Shard],
        observer: &mut dyn Observer,
        merged: &dyn Fn(u64, u64),
    ) -> Result<Loaded, LoadError> {
        let binding = shards[0].binding.clone();
        let (dimension, source) = (&binding.dimension, &binding.dimension.sources[self.source]);
        let decoder = RowDecoder::checked(reader.shape(), source, &dimension.rules.columns)?;
        let label = date::label(&self, reader.shape(), shards)?;
        let (out, rejects) = (Outbox::default(), Rejects::new(&self, dimension, &label));
        let mut loading = Loading {
            load: self,
            binding: &binding,
            source,
            label: &label,
            shards,
            decoder,
            observer,
            out,
            rejects,
            rows: 0,
        };
        for shard in &mut *loading.shards {
            label.note_in(shard);
            let published = shard.publish_unknown_members(&mut loading.out);
            published.map_err(|fault| LoadError::Refused(format!("an unknown member cannot be published: {fault}")))?;
        }
        let missing = match self.snapshot {
            true => loading.take_snapshot(reader, merged)?,
            false => loading.take_changes(reader).map(|()| 0)?,
        };
        loading.tidy()?;
        source.warn_of_unsupplied(&dimension.rules.columns);
        let Loading { out, rejects, rows, .. } = loading;
        Ok(Loaded { label, rows, tally: Tally { rejected: rejects.rejected, ..out.tally }, missing, rejects })
    }
}

impl Loading<'_> {
    /// Records what became of a row: applied, perhaps with a report, or rejected.
    #[inline]
    fn settle(
        &mut self,
        partition: i32,
        row: SentRow<'_>,
        taken: Result<Option<Fault>, Refusal>,
    ) -> Result<(), LoadError> {
        let file_row = FileRow { line: row.line, text: row.text };
        match taken {
            Ok(report) => self.rejects.accept(file_row, report)?,
            Err(Refusal::Fault(fault)) => self.rejects.reject(file_row, &fault)?,
            Err(Refusal::State(error)) => return Err(error.into()),
        }
        Ok(self.observer.row(partition, &row)?)
    }

    /// Hands the events over, and keeps the caches within their half of the memory.
    fn tidy(&mut self) -> Result<(), StateError> {
        self.observer.events(&self.out)?;
        self.out.clear();
        if is_over_budget(&*self.shards, self.load.memory) {
            self.observer.before_write_back()?;
            self.shards.iter_mut().try_for_each(unload)?;
        }
        Ok(())
    }
}

/// Keeps the shards' caches within their half of the memory.
pub fn unload_if_over_budget<'s>(
    shards: impl IntoIterator<Item = &'s mut Shard>,
    memory: usize,
) -> Result<(), StateError> {
    let shards: Vec<_> = shards.into_iter().collect();
    if is_over_budget(shards.iter().map(|shard| &**shard), memory) {
        shards.into_iter().try_for_each(unload)
    } else {
        Ok(())
    }
}

fn is_over_budget<'s>(shards: impl IntoIterator<Item = &'s Shard>, memory: usize) -> bool {
    shards.into_iter().map(|shard| shard.state.cached_bytes()).sum::<usize>() > memory / 2
}

/// Moves all that a shard has in its cache to its disk, with no changelog in between.
pub fn unload(shard: &mut Shard) -> Result<(), StateError> {
    shard.state.mark_committed();
    if shard.state.dirty_count() > 0 {
        shard.state.write_back(Progress::default())?;
    }
    shard.state.evict(0)
}
