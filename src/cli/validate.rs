//! `dimstream validate`

use std::path::{Path, PathBuf};

use anyhow::Context;
use bumpalo::Bump;
use clap::Args;

use super::files::NAMED_ROWS;
use super::flags::{ConfigFile, FileFlags};
use super::{Ended, print, screen};
use crate::codec::Mapper;
use crate::codec::file::{FileReader, RowDecoder};
use crate::config::{Dimension, Feed, Origin, Source, TimeFrom, nearest};
use crate::dimension::{Column, Content, Kind, Order, Type, Value};
use crate::kafka::Settings;
use crate::warehouse::Target;

#[derive(Debug, Args)]
pub struct Validate {
    #[command(flatten)]
    config: ConfigFile,
    /// Only this dimension
    #[arg(long, value_name = "NAME")]
    dimension: Option<String>,
    /// Only this source
    #[arg(long, value_name = "NAME")]
    source: Option<String>,
    #[command(flatten)]
    flags: FileFlags,
    /// CSV or JSON Lines samples of one source, to check the mapping against
    #[arg(value_name = "FILE")]
    samples: Vec<PathBuf>,
}

impl Validate {
    pub fn run(self) -> anyhow::Result<Ended> {
        let plan = self.config.load()?;
        plan.kafka.as_ref().map(Settings::new).transpose()?;
        Target::all(&plan)?;
        let of_one_source = self.source.is_some() || !self.samples.is_empty();
        let dimensions = match self.dimension.is_some() || of_one_source {
            true => std::slice::from_ref(plan.dimension(self.dimension.as_deref())?),
            false => &plan.dimensions,
        };
        let mut rejected = 0;
        for dimension in dimensions {
            let sources = match of_one_source {
                true => std::slice::from_ref(&dimension.sources[dimension.source(self.source.as_deref())?]),
                false => &dimension.sources,
            };
            print(&describe(dimension))?;
            for source in sources {
                // The mapping is shown even for a sample that does not fit, since it says why.
                let counts = self
                    .samples
                    .iter()
                    .map(|path| self.read(path, dimension, source).with_context(|| path.display().to_string()));
                let counted = counts.sum::<anyhow::Result<usize>>();
                print(&mapping(dimension, source, !self.samples.is_empty()))?;
                rejected += counted?;
            }
        }
        eprintln!("{} is valid", self.config.config.display());
        Ok(if rejected > 0 { Ended::WithRejects } else { Ended::Done })
    }

    /// Returns how many rows do not fit the columns.
    fn read(&self, path: &Path, dimension: &Dimension, source: &Source) -> anyhow::Result<usize> {
        let mut reader = FileReader::open(path, &self.flags.options(), &|name| source.wanted.wants(name))?;
        let mut decoder = RowDecoder::checked(reader.shape(), source, &dimension.rules.columns)?;
        let (mut arena, mut rows, mut rejected) = (Bump::new(), 0, 0);
        while let Some(row) = reader.next_row()? {
            arena.reset();
            rows += 1;
            if let Err(fault) =
                decoder.decode(row.text, &Mapper { rules: &dimension.rules, source, arena: &arena }, 0, 0)
            {
                rejected += 1;
                if rejected <= NAMED_ROWS {
                    eprintln!("{}: line {}: {fault}", path.display(), row.line);
                }
            }
        }
        eprintln!("{}: {} of {rows} rows fit the columns", path.display(), rows - rejected);
        Ok(rejected)
    }
}

fn describe(dimension: &Dimension) -> String {
    let Dimension { name, rules, output, spec, .. } = dimension;
    let order = if rules.order == Order::Time { "time" } else { "log" };
    let names = rules
        .table
        .fields
        .iter()
        .filter(|field| !matches!(field.content, Content::Column(index) if index < spec.columns.len()));
    let system = names.map(|field| &*field.name).collect::<Vec<_>>().join(", ");
    format!("Dimension {name}, in {order} order\n  topics: {}\n  system columns: {system}\n", output.topics.join(", "))
}

/// With `sampled`, fields are named as the samples spell them, and those that the samples lack are marked.
fn mapping(dimension: &Dimension, source: &Source, sampled: bool) -> String {
    let (columns, unmapped) = (&dimension.rules.columns, source.wanted.unmapped());
    let fields = |choices: &[usize]| {
        let found: Vec<_> = choices.iter().filter_map(|field| source.wanted.supplied_as(*field)).collect();
        let wanted: Vec<_> = choices.iter().map(|field| source.wanted.fields[*field].describe()).collect();
        match choices {
            [] => "(unmapped)".to_owned(),
            _ if !found.is_empty() => found.join(" or "),
            [first, ..] if sampled => {
                let hint = nearest(&source.wanted.fields[*first].name, unmapped.iter().map(String::as_str));
                format!("(unmapped) no sample has {}{hint}", wanted.join(" or "))
            }
            _ => wanted.join(" or "),
        }
    };
    let rows = dimension.configured_columns().iter().enumerate().map(|(index, column)| {
        let fed_by = match source.feeds.iter().find(|feed| feed.column == index).map(|feed| &feed.origin) {
            Some(Origin::Fields(choices)) => fields(choices),
            Some(Origin::Constant(constant)) => match constant.cell().value(column.of_type) {
                Value::Null => "always null".to_owned(),
                value => format!("always {value}"),
            },
            Some(Origin::Expression(expression)) => format!("= {}", expression.text.trim()),
            None => "(derived)".to_owned(),
        };
        vec![column.name.clone(), column.of_type.to_string(), kind(column, columns), fed_by]
    });
    let mut notes = vec![match source.time {
        TimeFrom::Field(field, _) => format!("time: {}", fields(&[field])),
        TimeFrom::WallClock => "time: the wall clock".into(),
        TimeFrom::Log => "time: the commit time, Kafka's timestamp or the file's date".into(),
    }];
    notes.extend(source.sequence.map(|field| format!("sequence: {}", fields(&[field]))));
    notes.extend(source.delete_when.iter().map(|when| format!("delete_when reads: {}", fields(&[when.field]))));
    notes.extend(source.filter.iter().map(|filter| format!("filter: {}", filter.text.trim())));
    notes.extend(sampled.then(|| match &unmapped[..] {
        [] => "every field of the samples is mapped".to_owned(),
        names => format!("unmapped fields, which no column takes: {}", names.join(", ")),
    }));
    let versions_by_time = |feed: &&Feed| {
        let Column { kind, of_type, .. } = columns[feed.column];
        (kind, of_type) == (Kind::History, Type::Timestamp)
            && matches!((&feed.origin, &source.time), (Origin::Fields(own), TimeFrom::Field(time, _)) if own.contains(time))
    };
    notes.extend(source.feeds.iter().filter(versions_by_time).map(|feed| {
        let name = &columns[feed.column].name;
        format!("note: {name} is the time of each change, so each makes a version; `change: untracked` avoids that")
    }));
    let notes: String = notes.iter().map(|note| format!("  {}\n", screen::inert(note))).collect();
    format!("\nSource {}\n{}{notes}\n", source.name, screen::table(["column", "type", "change", "fed by"], rows))
}

fn kind(column: &Column, columns: &[Column]) -> String {
    let name = column.kind.name();
    match column.kind.derived_from() {
        Some(of) => format!("{name} {}", columns[of].name),
        None if column.owner.is_some() => format!("{name}, by priority"),
        None => name.into(),
    }
}
