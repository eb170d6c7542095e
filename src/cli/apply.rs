//! `dimstream apply`

use std::io::{self, BufReader, BufWriter, Seek, Write};
use std::path::Path;

use anyhow::Context;
use clap::Args;
use tempfile::{SpooledTempFile, TempDir};

use super::Ended;
use super::files::{Files, Input, Job, Summary};
use crate::dimension::EventKind;
use crate::pipeline::load::Observer;
use crate::pipeline::{LocalStore, Outbox};
use crate::state::{StateError, Undoable};
use crate::stream::Replica;
use crate::warehouse::Target;
use crate::warehouse::sink::LocalSink;

const BUFFER_BYTES: usize = 128 << 10;

#[derive(Debug, Args)]
pub struct Apply {
    #[command(flatten)]
    files: Files,
    /// Print the events, and keep nothing
    #[arg(long)]
    dry_run: bool,
}

/// Holds a file's events back until all of it has applied.
struct Pending<'p> {
    lines: BufWriter<SpooledTempFile>,
    /// A removed version is a tombstone in Kafka. Here it is this, then the rest of the tombstone's key.
    removal: String,
    database: &'p Undoable,
    sink: Option<LocalSink<'p>>,
}

impl Apply {
    pub fn run(self) -> anyhow::Result<Ended> {
        let mut job = self.files.check()?;
        job.rejects = job.rejects.filter(|_| !self.dry_run);
        let target = Target::of(&job.dimension)?.filter(|_| !self.dry_run);
        let is_new = !LocalStore::folder(&job.plan.state).exists();
        let stand_in = (self.dry_run && is_new).then(|| TempDir::with_prefix("dimstream-")).transpose()?;
        stand_in.iter().for_each(|folder| job.plan.state.dir = folder.path().into());

        let database = LocalStore::database(&job.plan.state)?;
        if self.dry_run {
            database.prepare()?;
        }
        let ended = job.for_each_file(if self.dry_run { "dry run" } else { "applied" }, |input| {
            let summary = apply(&job, input, &database, target.as_ref())?;
            if !self.dry_run {
                database.keep()?;
            }
            Ok(summary)
        });
        if database.is_provisional() {
            drop(database);
            // Opening it undoes the rest. If that fails, whoever opens it next will.
            LocalStore::database(&job.plan.state).ok();
        }
        ended
    }
}

fn apply(job: &Job, input: &Input<'_>, database: &Undoable, target: Option<&Target>) -> anyhow::Result<Summary> {
    let (store, scratch) = (LocalStore::on(database.rocks.clone()), &job.plan.state.dir);
    let mut shards = [store.shard(&job.dimension)?];
    let mut pending = Pending::new(job, scratch, database);
    pending.sink = target.map(|target| LocalSink::new(target, &shards[0])).transpose()?;
    let mut summary = input.load(&mut shards, scratch, &mut pending).context("not applied")?;
    // Before the commit, so that no event is lost: a file whose events went nowhere can be applied again.
    let sink = pending.sink.take();
    pending.print().context("not applied, since its events cannot be written")?;
    let [mut shard] = shards;
    // The state is provisional until the table has the file too.
    sink.as_ref().map(|_| database.prepare()).transpose()?;
    store.commit(&mut shard)?;
    if let Some(sink) = sink
        && let refused @ 1.. = sink.commit(&Replica::of_shard(shard)).context("not applied")?
    {
        summary.has_rejects = true;
        summary.notes.push(format!("the sink's database refused {refused} rows"));
    }
    Ok(summary)
}

impl<'p> Pending<'p> {
    fn new(job: &Job, scratch: &Path, database: &'p Undoable) -> Self {
        let name = serde_json::Value::from(job.dimension.rules.table.event_label());
        let lines = BufWriter::with_capacity(BUFFER_BYTES, tempfile::spooled_tempfile_in(job.memory() / 64, scratch));
        Self { lines, removal: format!("{{{name}:\"{}\",", EventKind::Remove.name()), database, sink: None }
    }

    fn print(self) -> io::Result<()> {
        let (mut lines, mut stdout) = (self.lines.into_inner()?, io::stdout().lock());
        lines.rewind()?;
        io::copy(&mut BufReader::with_capacity(BUFFER_BYTES, lines), &mut stdout)?;
        stdout.flush()
    }
}

impl Observer for Pending<'_> {
    fn events(&mut self, out: &Outbox) -> Result<(), StateError> {
        for message in &out.messages {
            let line: [&[u8]; 3] = match out.value(message) {
                [] => [self.removal.as_bytes(), &out.key(message)[1..], b"\n"],
                event => [b"", event, b"\n"],
            };
            line.iter().try_for_each(|part| self.lines.write_all(part))?;
        }
        Ok(self.sink.as_mut().map_or(Ok(()), |sink| sink.take(out))?)
    }

    fn before_write_back(&mut self) -> Result<(), StateError> {
        self.database.prepare()
    }
}
