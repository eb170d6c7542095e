//! Writes a dimension as YAML with comments. Names from outside pass through `quoted`, in comments too.

use std::fmt::Write;

use super::Sample;
use super::columns::{Column, Columns, DELETED_FIELD};
use super::types::Caveat;
use crate::config::spec::{Envelope, Format};
use crate::config::{ConfigError, is_avro_name};

/// What YAML, in one version or another, reads as something other than text.
const KEYWORDS: [&str; 12] = ["null", "true", "false", "yes", "no", "on", "off", "y", "n", "nan", "inf", "infinity"];

const KINDS: &str = "\
    # A change to a column starts a new version, unless it has another `change`, as in {type: string, change: overwrite}:
    # overwrite (the current version), overwrite_all (every version), untracked (nothing) or fixed (the first stays).";
const NO_SCHEMA: &str = "\
    # These records have no schema, so a date or a time may show here as long, and a decimal as string. Give each its
    # real type, and a time its unit, as in {type: timestamp, time_format: epoch_micros}.";

#[derive(Debug)]
pub struct Draft<'d> {
    pub name: &'d str,
    pub sample: &'d Sample,
    /// A file has none.
    pub topic: Option<&'d str>,
    /// The fields of the business key. If there are none, they are found out.
    pub key: &'d [String],
}

impl Draft<'_> {
    /// The config's `dimensions` section.
    pub fn yaml(&self) -> Result<String, ConfigError> {
        let table = Columns::of(self.sample);
        let (key, why) = table.key(self.sample, self.key)?;
        let mut lines = vec![
            "dimensions:".to_owned(),
            format!("  {}:", quoted(self.name)),
            format!("    key: [{}]  # {why}", key.iter().map(|name| quoted(name)).collect::<Vec<_>>().join(", ")),
            format!("    {KINDS}"),
        ];
        if self.sample.envelope != Envelope::None && table.columns.iter().all(|column| column.field.declared.is_none())
        {
            lines.push(format!("    {NO_SCHEMA}"));
        }
        lines.push("    columns:".into());
        lines.extend(table.columns.iter().map(|column| column_line(column, key.contains(&column.name.as_str()))));
        let left_out = |name: &&str| format!("      # {} is left out: it has no name of its own.", quoted(name));
        lines.extend(table.left_out.iter().map(left_out));
        let source = self.source_lines(&table);
        if source.first().is_some_and(|first| !first.starts_with('#')) {
            lines.push("    sources:".into());
            let marks = std::iter::once('-').chain(std::iter::repeat(' '));
            lines.extend(marks.zip(source).map(|(mark, line)| format!("      {mark} {line}")));
        }
        if self.topic.is_some() {
            lines.extend(["    output:".into(), format!("      topic: {}", quoted(&format!("dim.{}", self.name)))]);
            lines.push("      # connect_schema: true  # for Kafka Connect's sinks; or `format: avro`".into());
        }
        Ok(lines.join("\n") + "\n")
    }

    fn source_lines(&self, table: &Columns<'_>) -> Vec<String> {
        let sample = self.sample;
        let has_nanos = table.columns.iter().any(|column| caveat(column) == Some(Caveat::Nanoseconds));
        let is_flattened = sample.fields.contains_key(DELETED_FIELD);
        let settings = [
            (sample.format == Format::Avro, "format: avro"),
            (sample.envelope == Envelope::Debezium || is_flattened, "envelope: debezium"),
            (has_nanos, "truncate_times: true  # times are kept to the microsecond"),
            (table.case_sensitive, "matching: {case_sensitive: true}  # some fields differ only by case"),
        ];
        let topic = self.topic.map(|topic| format!("topic: {}", quoted(topic)));
        let stamp = table.columns.iter().find(|column| column.is_stamp()).filter(|_| sample.envelope == Envelope::None);
        let hint = stamp.map(|stamp| format!("# time_column: {}  # to date versions by it", quoted(stamp.from)));
        let settings = settings.iter().filter(|(applies, _)| *applies).map(|(_, line)| line.to_string());
        topic.into_iter().chain(settings).chain(hint).collect()
    }
}

fn column_line(column: &Column<'_>, is_key: bool) -> String {
    let of_type = column.field.of_type().to_string();
    let from = (column.name != column.from).then(|| format!(", from: {}", quoted(column.from)));
    let change = (column.is_stamp() && !is_key).then_some(", change: untracked");
    let settings = match (from, change) {
        (None, None) => of_type,
        (from, change) => format!("{{type: {}{}{}}}", quoted(&of_type), from.unwrap_or_default(), change.unwrap_or("")),
    };
    let comment = match (caveat(column), column.field.declared, column.field.suggested) {
        (Some(Caveat::Digits), ..) => "  # the source allows more digits, and such a value would be rejected",
        (_, None, None) => "  # null in every record that was read",
        _ => "",
    };
    format!("      {}: {settings}{comment}", quoted(&column.name))
}

fn caveat(column: &Column<'_>) -> Option<Caveat> {
    column.field.declared?.caveat
}

/// Any text as one YAML string on one line, in which no variable expands.
pub fn quoted(text: &str) -> String {
    let is_word = is_avro_name(&text.replace(['.', '-'], "_")) && text.starts_with(char::is_alphabetic);
    if is_word && !KEYWORDS.contains(&text.to_lowercase().as_str()) {
        return text.into();
    }
    let mut out = String::from('"');
    for letter in text.chars() {
        match letter {
            '"' | '\\' => out.extend(['\\', letter]),
            ' '..='~' if letter != '$' => out.push(letter),
            _ if letter.is_alphanumeric() => out.push(letter),
            ..='\u{ffff}' => _ = write!(out, "\\u{:04x}", u32::from(letter)),
            _ => _ = write!(out, "\\U{:08x}", u32::from(letter)),
        }
    }
    out + "\""
}

/// A top-level section of a config as it is written, so that its variables and secrets stay unexpanded.
pub fn section(yaml: &str, name: &str) -> Option<String> {
    let opens =
        |line: &str| line.split_once(':').is_some_and(|(key, _)| key.trim_end().trim_matches(['"', '\'']) == name);
    let mut lines = yaml.trim_start_matches('\u{feff}').lines().skip_while(|line| !opens(line));
    let first = lines.next()?;
    let inside = lines.take_while(|line| line.is_empty() || line.starts_with([' ', '\t', '#', '}']));
    let inside = inside.filter(|line| !line.starts_with('#'));
    Some(std::iter::once(first).chain(inside).collect::<Vec<_>>().join("\n").trim_end().into())
}
