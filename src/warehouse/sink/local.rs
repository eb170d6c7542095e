//! The sink of a dimension that is kept without a broker.
//!
//! The database and the local state cannot commit together. So each commit of the state has a random *mark*, and the
//! table's one offset is the mark of the state that it equals. Where that is not the mark that a file was applied to,
//! as after a crash between the two commits, the table is repaired from the state.

use std::io;
use std::time::{Duration, Instant};

use bumpalo::Bump;

use super::events::EventReader;
use super::ledger::{Feed, Owner};
use super::repair::{repair, write_spooled};
use super::service::Backoff;
use super::spool::Spool;
use super::writer::Writer;
use crate::codec::Record;
use crate::config::spec::Format;
use crate::pipeline::{Outbox, Shard};
use crate::stream::Replica;
use crate::warehouse::{SinkError, Target};

const FEED: &str = "(local state)";
/// A scheduler waits for the command, so an outage is not retried for ever.
const PATIENCE: Duration = Duration::from_secs(30);

/// Takes one file's events.
pub struct LocalSink<'t> {
    target: &'t Target,
    events: EventReader<'t>,
    edits: Spool,
    mark_before: i64,
}

impl<'t> LocalSink<'t> {
    /// `shard` is as it was last committed.
    pub fn new(target: &'t Target, shard: &Shard) -> Result<Self, SinkError> {
        let events = EventReader::new(target, Format::Json)?;
        Ok(Self { target, events, edits: Spool::new()?, mark_before: mark_of(shard) })
    }

    pub fn take(&mut self, out: &Outbox) -> io::Result<()> {
        let arena = Bump::new();
        for message in &out.messages {
            let record = Record { key: Some(out.key(message)), value: Some(out.value(message)), ..Record::default() };
            let edit = self.events.read(&record, &arena).map_err(io::Error::other)?.edit;
            self.edits.push(edit.key, edit.row.map_or(&[], |row| row.0))?;
        }
        Ok(())
    }

    /// `state` has the file applied and committed. Returns how many rows the database refused.
    pub fn commit(mut self, state: &Replica) -> Result<usize, SinkError> {
        write(self.target, state, false, Some((self.mark_before, &mut self.edits)))
    }
}

/// Brings the table up to the local state. Returns how many rows the database refused.
pub fn sync_local(target: &Target, state: &Replica, resync: bool) -> Result<usize, SinkError> {
    write(target, state, resync, None)
}

fn mark_of(shard: &Shard) -> i64 {
    shard.state.checkpoint.mark.unwrap_or_default()
}

fn write(
    target: &Target,
    state: &Replica,
    resync: bool,
    mut edits: Option<(i64, &mut Spool)>,
) -> Result<usize, SinkError> {
    let feed = Feed { topic: FEED.into(), lineage: state.binding.manifest.lineage };
    let (mark, mut owner) = (mark_of(&state.shards[0]), Owner::new());
    let mut attempt = || {
        let (mut writer, standing) = Writer::open(target, &feed, &mut owner)?;
        let is_intact = !resync && !writer.table_is_empty()?;
        match &mut edits {
            _ if is_intact && standing.offsets == [mark] => {}
            Some((before, edits)) if is_intact && standing.offsets == [*before] => write_spooled(&mut writer, edits)?,
            _ => repair(&mut writer, state, standing.is_ours || resync)?,
        }
        Ok(writer.commit(&[mark], |_| Ok(()))?.refusals.len())
    };
    let (mut backoff, mut failed_at) = (Backoff::default(), None);
    loop {
        match attempt() {
            Err(SinkError::Passing(trouble)) if failed_at.get_or_insert_with(Instant::now).elapsed() < PATIENCE => {
                std::thread::sleep(backoff.after(target, &trouble));
            }
            outcome => return outcome,
        }
    }
}
