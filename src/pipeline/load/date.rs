//! A file's time: where it comes from, and whether the files before it allow it.

use std::path::Path;

use bumpalo::Bump;
use jiff::civil::{Date, Time};

use super::{Load, LoadError};
use crate::codec::file::Shape;
use crate::config::spec::Envelope;
use crate::config::{ConfigError, Dimension, Source};
use crate::dimension::calendar::EARLIEST;
use crate::dimension::{Grain, Order, Raw, Spelling, Type, Value};
use crate::pipeline::Shard;
use crate::pipeline::file_rows::FileLabel;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileDate {
    At(i64),
    /// The time of the load.
    Undated,
}

impl FileDate {
    /// From `--as-of`, or else from the file's name. A time that names no zone is in the source's.
    pub fn of(
        path: &Path,
        as_of: Option<&str>,
        snapshot: bool,
        dimension: &Dimension,
        source: &Source,
    ) -> Result<Self, ConfigError> {
        let text = match (as_of, in_name(&path.file_name().unwrap_or_default().to_string_lossy())) {
            (Some(text), _) => text.to_owned(),
            (None, InName::Time(text)) => text,
            (None, InName::Unclear) if snapshot => {
                let cause = "its name does not give one date as year, month and day, as in 2024-03-05; use --as-of";
                return Err(format!("{}: {cause}", path.display()).into());
            }
            (None, _) => return Ok(Self::Undated),
        };
        // Validity in days is in days of UTC, so a zone would move the file to another day.
        let zone = source.spelling.zone.clone().filter(|_| dimension.rules.grain == Grain::Timestamp);
        let spelling = Spelling { zone, truncate_times: true, ..Spelling::default() };
        match Raw::Text(&text).to_value(Type::Timestamp, &spelling, &Bump::new()) {
            Ok(Value::Timestamp(time)) => Ok(Self::At(time)),
            _ => Err(format!("--as-of: `{text}` is not a time such as 2024-03-05 or 2024-03-05T09:30:00Z").into()),
        }
    }
}

/// Refuses a file that is older than the last of its source, unless its rows carry their own times.
pub(super) fn label(load: &Load<'_>, shape: &Shape, shards: &[Shard]) -> Result<FileLabel, LoadError> {
    let dimension = &shards[0].binding.dimension;
    let source = &dimension.sources[load.source];
    let in_log_order = dimension.rules.order == Order::Log;
    let has_envelopes = source.spec.envelope == Envelope::Debezium && *shape == Shape::JsonLines;
    let is_dated = load.snapshot || (in_log_order && !has_envelopes);
    let files = || shards.iter().flat_map(|shard| &shard.state.checkpoint.files);
    let own = || files().filter(|(name, _)| **name == source.name).map(|(_, files)| files);
    let last = own().map(|files| files.time).max().filter(|_| is_dated);
    let time = match (load.date, last) {
        (FileDate::Undated, _) => last.map_or(load.now, |last| last.max(load.now)),
        (FileDate::At(time), Some(last)) if time < last => {
            let remedy = match load.snapshot {
                true => "Snapshots apply from the oldest to the newest",
                false => "Apply files from the oldest to the newest; a backfill needs a `time_column` on the source",
            };
            let (time, last) = (Value::Timestamp(time), Value::Timestamp(last));
            return Err(LoadError::Refused(format!("it is dated {time}, before the last file, of {last}. {remedy}")));
        }
        (FileDate::At(time), _) => time,
    };
    if let Some((other, _)) = files().find(|(_, files)| is_dated && in_log_order && files.time > time) {
        tracing::warn!(
            "{}: source `{other}` has had a later file, and changes to its members take effect after that",
            load.name
        );
    }
    // Numbers follow the dates, so that two publishers who know nothing of each other still agree on the order.
    let after_last = own().map(|files| files.begun).max().unwrap_or(0) + 1;
    let snapshot = if load.snapshot { after_last.max(time.abs_diff(EARLIEST)) } else { 0 };
    Ok(FileLabel {
        source: source.name.clone(),
        name: load.name.into(),
        shape: shape.clone(),
        time,
        is_dated,
        snapshot,
    })
}

#[derive(Debug, PartialEq, Eq)]
enum InName {
    /// In ISO 8601.
    Time(String),
    /// Something like a date that cannot be read in one way.
    Unclear,
    Nothing,
}

fn in_name(name: &str) -> InName {
    // With every digit a 9 and every mark a dash, dates can be found by their outline.
    let outline = name.bytes().map(|byte| match byte {
        b'0'..=b'9' => '9',
        b'-' | b'_' | b'.' | b':' | b' ' => '-',
        b'T' => 'T',
        _ => 'x',
    });
    let outline: String = outline.collect();
    let digits = |start: usize, form: &str| {
        let found = outline[start..].starts_with(form).then(|| &name[start..start + form.len()])?;
        Some(found.chars().filter(char::is_ascii_digit).collect::<String>())
    };
    let ends_at = |end: usize| !outline[end..].starts_with('9');
    let time_at = |start: usize| {
        let (date, end) =
            ["9999-99-99", "99999999"].iter().find_map(|form| Some((digits(start, form)?, start + form.len())))?;
        let date = Date::strptime("%Y%m%d", date).ok().filter(|date| (1900..2200).contains(&date.year()))?;
        let clocks = ["T99-99-99", "-99-99-99", "T999999", "-999999", "999999", "T99-99", "T9999", "9999"];
        let clock = clocks.iter().find_map(|form| {
            let digits = digits(end, form).filter(|_| ends_at(end + form.len()))?;
            let zone = if name[end + form.len()..].starts_with('Z') { "Z" } else { "" };
            Some(format!("{date}T{}{zone}", Time::strptime("%H%M%S", format!("{digits:0<6}")).ok()?))
        });
        clock.or_else(|| ends_at(end).then(|| date.to_string()))
    };
    let starts = || (0..name.len()).filter(|start| !outline[..*start].ends_with('9'));
    let mut times: Vec<_> = starts().filter_map(time_at).collect();
    times.dedup();
    let looks_dated = |start: usize| {
        let forms = [
            "9999-99",
            "9999-9-9",
            "9999-9-99",
            "99-99-9999",
            "9-99-9999",
            "9-9-9999",
            "99-9-9999",
            "99-99-99",
            "99999999",
        ];
        forms.iter().any(|form| digits(start, form).is_some() && ends_at(start + form.len()))
    };
    match times.pop() {
        Some(time) if times.is_empty() => InName::Time(time),
        None if !starts().any(looks_dated) => InName::Nothing,
        _ => InName::Unclear,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_gives_a_time_only_where_it_can_be_read_in_one_way() {
        for (name, time) in [
            ("2024-03-05.csv", "2024-03-05"),
            ("größe_v2_2024_03_05 (1).csv", "2024-03-05"),
            ("customers20240305.jsonl", "2024-03-05"),
            ("2024-03-05_0001.csv", "2024-03-05"),
            ("20240305093000.csv", "2024-03-05T09:30:00"),
            ("dump-20240305_093015.csv", "2024-03-05T09:30:15"),
            ("2024-03-05T09-30-15Z.csv", "2024-03-05T09:30:15Z"),
            ("2024-03-05T09:30.csv", "2024-03-05T09:30:00"),
        ] {
            assert_eq!(in_name(name), InName::Time(time.into()), "{name}");
        }
        for name in ["01-02-2024.csv", "2024-03.csv", "2024-02-30.csv", "05032024.csv", "2024-03-01_to_2024-03-31.csv"]
        {
            assert_eq!(in_name(name), InName::Unclear, "{name}");
        }
        for name in ["customers.csv", "-", "sp500.csv", "part-00001.csv"] {
            assert_eq!(in_name(name), InName::Nothing, "{name}");
        }
    }
}
