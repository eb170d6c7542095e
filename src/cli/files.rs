//! What `apply` and `publish` share: their arguments, loading each file, and saying how it went.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Context;
use clap::Args;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::Ended;
use super::flags::{ChosenDimension, FileFlags};
use crate::codec::file::{FileOptions, FileReader};
use crate::config::{Dimension, Plan, require};
use crate::dimension::{EventKind, Value};
use crate::pipeline::load::{FileDate, Load, Loaded, Observer, Rejects};
use crate::pipeline::{FileLabel, Shard};
use crate::stream::now;

/// How many rejected rows are named on standard error.
pub const NAMED_ROWS: usize = 10;

#[derive(Debug, Args)]
pub struct Files {
    #[command(flatten)]
    chosen: ChosenDimension,
    /// The source that the files come from, where the dimension has several
    #[arg(long, value_name = "NAME")]
    source: Option<String>,
    /// Each file is the source's whole table: members that it lacks are expired
    #[arg(long)]
    snapshot: bool,
    /// The files' time [default: the date in each file's name, or else now]
    #[arg(long, value_name = "TIME")]
    as_of: Option<String>,
    /// Take a snapshot that is empty, or would expire more than half of the members
    #[arg(long, requires = "snapshot")]
    allow_mass_expiry: bool,
    #[command(flatten)]
    flags: FileFlags,
    /// CSV starts with a row, and its cells are matched by position
    #[arg(long)]
    no_header: bool,
    /// Where rejected rows are kept [default: `rejected` in the state folder]
    #[arg(long, value_name = "FOLDER")]
    rejects: Option<PathBuf>,
    /// CSV or JSON Lines files, oldest first; - is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
}

/// The arguments, checked against the config.
pub struct Job {
    pub plan: Plan,
    pub dimension: Arc<Dimension>,
    /// Where rejected rows are kept, if they are.
    pub rejects: Option<PathBuf>,
    source: usize,
    dates: Vec<FileDate>,
    arguments: Files,
}

pub struct Input<'j> {
    job: &'j Job,
    path: &'j Path,
    date: FileDate,
}

/// A file that has been loaded.
pub struct Summary {
    pub label: FileLabel,
    pub rows: u64,
    pub has_rejects: bool,
    counts: String,
    /// Names the rejected rows.
    pub notes: Vec<String>,
}

impl Files {
    /// Finds what it can that would stop a later file, before the first is touched.
    pub fn check(self) -> anyhow::Result<Job> {
        let (plan, dimension) = self.chosen.load()?;
        let index = dimension.source(self.source.as_deref())?;
        let source = &dimension.sources[index];
        require!(
            !self.no_header || source.wanted.by_position(),
            "--no-header needs `matching: {{by_position: true}}` on the source"
        );
        let mut dates = Vec::new();
        for path in &self.files {
            if path != Path::new("-") {
                fs::metadata(path).with_context(|| format!("cannot read {}", path.display()))?;
            }
            dates.push(FileDate::of(path, self.as_of.as_deref(), self.snapshot, &dimension, source)?);
        }
        let rejects = Some(self.rejects.clone().unwrap_or_else(|| plan.state.dir.join("rejected")));
        Ok(Job { plan, dimension, rejects, source: index, dates, arguments: self })
    }
}

impl Job {
    pub fn memory(&self) -> usize {
        self.plan.state.memory.as_u64() as usize
    }

    /// Stops at the first file that fails. `done` is what the summary says became of a file.
    pub fn for_each_file(
        &self,
        done: &str,
        mut take: impl FnMut(&Input<'_>) -> anyhow::Result<Summary>,
    ) -> anyhow::Result<Ended> {
        let mut ended = Ended::Done;
        for (path, date) in self.arguments.files.iter().zip(&self.dates) {
            let input = Input { job: self, path, date: *date };
            let Summary { label, has_rejects, counts, notes, .. } = take(&input).with_context(|| input.name())?;
            let time = if label.is_dated { format!(" as of {}", Value::Timestamp(label.time)) } else { String::new() };
            for line in notes.into_iter().chain([format!("{}: {done}{time}: {counts}", label.name)]) {
                // The file is in, whether or not anybody hears of it.
                writeln!(io::stderr(), "{line}").ok();
            }
            ended = if has_rejects { Ended::WithRejects } else { ended };
        }
        Ok(ended)
    }
}

impl Input<'_> {
    /// `scratch` is a folder for what does not fit in memory.
    pub fn load(&self, shards: &mut [Shard], scratch: &Path, observer: &mut dyn Observer) -> anyhow::Result<Summary> {
        let Job { dimension, source, arguments, .. } = self.job;
        let Files { snapshot, allow_mass_expiry, no_header, .. } = *arguments;
        let size = fs::metadata(self.path).ok().filter(|found| found.is_file()).map(|file| file.len());
        let bar = self.progress("reading", size);
        let wanted = &dimension.sources[*source].wanted;
        let options = FileOptions { no_header, ..arguments.flags.options() };
        let input = bar.wrap_read(FileReader::input(self.path)?);
        let mut reader = FileReader::new(self.path, input, &options, &|name| wanted.wants(name))?;
        let (name, date, memory) = (&self.name(), self.date, self.job.memory());
        let load = Load { name, source: *source, date, snapshot, allow_mass_expiry, now: now(), memory, scratch };
        let loaded = load.run(&mut reader, shards, observer, &|done, rows| {
            if bar.length() != Some(rows) {
                bar.set_message("comparing");
                bar.set_length(rows);
                bar.reset();
            }
            bar.set_position(done);
        })?;
        let counts = counts(&loaded);
        let Loaded { label, rows, rejects, .. } = loaded;
        let has_rejects = rejects.rejected > 0;
        Ok(Summary { label, rows, has_rejects, counts, notes: self.keep(rejects)? })
    }

    /// It shows only on a terminal, and goes when it is dropped.
    pub fn progress(&self, doing: &'static str, length: Option<u64>) -> ProgressBar {
        let (bar, template) = match length {
            Some(length) => (ProgressBar::new(length), "{prefix} {msg} {wide_bar} {percent}% {eta}"),
            None => (ProgressBar::no_length(), "{prefix} {msg} {spinner} {elapsed}"),
        };
        let style = ProgressStyle::with_template(template).expect("the templates are valid");
        bar.with_style(style).with_prefix(self.name()).with_message(doing).with_finish(ProgressFinish::AndClear)
    }

    fn name(&self) -> String {
        if self.path == Path::new("-") { "stdin".into() } else { self.path.display().to_string() }
    }

    /// Writes the rejected rows to a file of their own, and returns the lines that name them.
    fn keep(&self, rejects: Rejects) -> anyhow::Result<Vec<String>> {
        let (name, count) = (self.name(), rejects.kept);
        let kept = self.job.rejects.as_ref().filter(|_| count > 0).map(|folder| {
            let file: String =
                Path::new(&name).file_name().unwrap_or_default().to_string_lossy().chars().take(50).collect();
            folder.join(format!("{file}.{}.jsonl", jiff::Timestamp::now().strftime("%Y%m%dT%H%M%S%.6fZ")))
        });
        let causes = match &kept {
            None => rejects.write(&mut io::sink(), NAMED_ROWS)?,
            Some(path) => {
                let file = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| File::create_new(path));
                let written = file.and_then(|file| {
                    rejects
                        .write(&mut BufWriter::new(&file), NAMED_ROWS)
                        .and_then(|causes| file.sync_all().map(|()| causes))
                });
                written.with_context(|| {
                    format!("cannot keep its rejected rows in {}; choose a folder with --rejects", path.display())
                })?
            }
        };
        let mut notes: Vec<_> = causes.iter().map(|(line, cause)| format!("{name}: line {line}: {cause}")).collect();
        notes.extend((count > NAMED_ROWS as u64).then(|| format!("{name}: and {} more", count - NAMED_ROWS as u64)));
        notes.extend(kept.map(|path| format!("{name}: these rows are kept in {}", path.display())));
        Ok(notes)
    }
}

/// As in "3 rows (1 changed, 2 unchanged); events: 1 insert, 1 expire".
fn counts(Loaded { rows, tally, missing, .. }: &Loaded) -> String {
    let list = |counts: &[(&str, u64)]| {
        let counted = counts.iter().filter(|(_, count)| *count > 0).map(|(name, count)| format!("{count} {name}"));
        Some(counted.collect::<Vec<_>>().join(", ")).filter(|list| !list.is_empty())
    };
    let plural = |count: u64| if count == 1 { "" } else { "s" };
    let outcomes = list(&tally.outcomes()).map(|list| format!(" ({list})")).unwrap_or_default();
    let missing = if *missing > 0 { format!(", {missing} member{} missing", plural(*missing)) } else { String::new() };
    let events = list(&EventKind::ALL.map(|kind| (kind.name(), tally.events[kind as usize])));
    format!("{rows} row{}{outcomes}{missing}; events: {}", plural(*rows), events.as_deref().unwrap_or("none"))
}
