//! Chooses the columns for a sample's fields, their names, and the key among them.

use hashbrown::{HashMap, HashSet};

use super::sample::Field;
use super::{Sample, quoted};
use crate::config::{ConfigError, is_avro_name, nearest, require};
use crate::dimension::Type;

/// The system columns that are on by default.
const TAKEN: [&str; 6] = ["event", "surrogate_key", "version", "valid_from", "valid_to", "is_current"];
/// What Debezium's flattening adds to a deleted row, beside other fields with two underscores.
pub const DELETED_FIELD: &str = "__deleted";

pub struct Column<'s> {
    pub name: String,
    /// The field's own name.
    pub from: &'s str,
    pub field: &'s Field,
}

pub struct Columns<'s> {
    pub columns: Vec<Column<'s>>,
    /// Fields that no `from` could tell apart, or that have no name.
    pub left_out: Vec<&'s str>,
    /// Whether two fields differ only by case.
    pub case_sensitive: bool,
}

impl<'s> Columns<'s> {
    pub fn of(sample: &'s Sample) -> Self {
        let is_flattened = sample.fields.contains_key(DELETED_FIELD);
        let fields = sample.fields.iter().filter(|(name, _)| !(is_flattened && name.starts_with("__")));
        let mut spellings = HashMap::<_, usize>::new();
        fields.clone().for_each(|(name, _)| *spellings.entry(name.trim()).or_default() += 1);
        let (usable, left_out): (Vec<_>, Vec<_>) = fields
            .partition(|(name, field)| !field.is_repeated && !name.trim().is_empty() && spellings[name.trim()] == 1);
        let mut taken: HashSet<_> = TAKEN.map(String::from).into();
        let columns = usable.iter().map(|(from, field)| {
            let base = if is_avro_name(from) { from.to_string() } else { plain_name(from) };
            let prefix = if TAKEN.contains(&base.to_lowercase().as_str()) { "source_" } else { "" };
            let mut names =
                (1..).map(|count| if count == 1 { format!("{prefix}{base}") } else { format!("{base}_{count}") });
            let name = names.find(|name| taken.insert(name.to_lowercase())).expect("the numbers outlast the fields");
            Column { name, from, field }
        });
        let folded: HashSet<_> = spellings.keys().map(|name| name.to_lowercase()).collect();
        Self {
            columns: columns.collect(),
            left_out: left_out.iter().map(|(name, _)| name.as_str()).collect(),
            case_sensitive: folded.len() < spellings.len(),
        }
    }

    /// The names of the key's columns, and where that choice comes from. `given` names fields or columns.
    pub fn key(&self, sample: &Sample, given: &[String]) -> Result<(Vec<&str>, &'static str), ConfigError> {
        let find = |name: &String| {
            let columns = self.columns.iter();
            let named = columns.clone().find(|column| column.from == name);
            let named = named.or_else(|| columns.clone().find(|column| column.name.eq_ignore_ascii_case(name)));
            let hint = || nearest(name, columns.clone().map(|column| column.name.as_str()));
            named
                .map(|column| column.name.as_str())
                .ok_or_else(|| format!("--key: no field is {}{}", quoted(name), hint()))
        };
        if !given.is_empty() {
            return Ok((given.iter().map(find).collect::<Result<_, _>>()?, "as given"));
        }
        if let Ok(key @ [_, ..]) = sample.key_fields.iter().map(find).collect::<Result<Vec<_>, _>>().as_deref() {
            return Ok((key.to_vec(), "the fields of the Kafka key"));
        }
        require!(!self.columns.is_empty(), "no field has a name of its own, so there is nothing to make a column of");
        let is_kafka_key = |column: &Column<'_>| column.field.as_key * 2 > sample.records;
        let likeliness = |column: &&Column<'_>| {
            let (name, field) = (column.name.to_lowercase(), column.field);
            let is_always_there = field.values == sample.records || field.declared.is_some();
            let is_exact = matches!(field.of_type(), Type::String | Type::Int | Type::Long | Type::Uuid);
            let ends_like_key =
                ["_id", "_key", "_code"].iter().any(|end| name.ends_with(end)) || column.name.ends_with("Id");
            let is_unique = is_always_there && field.is_unique();
            (
                is_kafka_key(column),
                is_always_there && is_exact,
                name == "id",
                ends_like_key && is_unique,
                is_unique,
                ends_like_key,
            )
        };
        let best = self.columns.iter().rev().max_by_key(likeliness).expect("there is a column");
        let why = if is_kafka_key(best) { "the Kafka key" } else { "A GUESS: check that it identifies a member" };
        Ok((vec![&best.name], why))
    }
}

impl Column<'_> {
    /// Whether it only says when its row was last touched.
    pub fn is_stamp(&self) -> bool {
        let name = self.name.to_lowercase();
        let is_time = matches!(self.field.of_type(), Type::Timestamp);
        is_time && ["updated", "modified", "last_update"].iter().any(|word| name.contains(word))
    }
}

/// The words of a text, in lower case and joined by underscores.
fn plain_name(text: &str) -> String {
    let words = text.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty());
    let name: String = words.collect::<Vec<_>>().join("_").to_lowercase().chars().take(60).collect();
    if name.starts_with(char::is_alphabetic) { name } else { format!("field_{name}").trim_end_matches('_').into() }
}
