//! Which of the table's columns holds what.

use super::Import;
use crate::config::{ConfigError, Dimension, Origin, nearest, require};
use crate::dimension::{Content, Kind};
use crate::warehouse::dialect::find_name;

/// What a table may say of a version, besides its values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Key,
    Number,
    From,
    To,
    Flag,
    Deleted,
    Durable,
    Updated,
}

#[derive(Debug)]
pub struct Mapping {
    pub names: Vec<String>,
    /// Indexes into `names`: one for each of the rules' columns, and one for each `Part`.
    pub columns: Vec<Option<usize>>,
    parts: [Option<usize>; Part::ALL.len()],
}

impl Part {
    pub const ALL: [Self; 8] =
        [Self::Key, Self::Number, Self::From, Self::To, Self::Flag, Self::Deleted, Self::Durable, Self::Updated];

    /// Our usual name, then those that other tools give it.
    fn names(self) -> &'static [&'static str] {
        match self {
            Self::Key => &["surrogate_key", "dbt_scd_id", "pm_primarykey", "sk"],
            Self::Number => &["version", "pm_version_number", "version_number"],
            Self::From => &[
                "valid_from",
                "dbt_valid_from",
                "pm_begin_date",
                "__start_at",
                "_dlt_valid_from",
                "effective_from",
                "effective_date",
                "start_date",
                "date_from",
            ],
            Self::To => &[
                "valid_to",
                "dbt_valid_to",
                "pm_end_date",
                "__end_at",
                "_dlt_valid_to",
                "effective_to",
                "expiry_date",
                "end_date",
                "date_to",
            ],
            Self::Flag => &["is_current", "pm_current_flag", "current_flag", "current_ind"],
            Self::Deleted => &["is_deleted", "dbt_is_deleted"],
            Self::Durable => &["durable_key"],
            Self::Updated => &["updated_at"],
        }
    }

    fn of(content: &Content) -> Option<Self> {
        Some(match content {
            Content::SurrogateKey => Self::Key,
            Content::Version { .. } => Self::Number,
            Content::ValidFrom { .. } => Self::From,
            Content::ValidTo { .. } => Self::To,
            Content::IsCurrent { .. } => Self::Flag,
            Content::IsDeleted => Self::Deleted,
            Content::DurableKey => Self::Durable,
            Content::UpdatedAt => Self::Updated,
            _ => return None,
        })
    }
}

impl Mapping {
    pub fn new(import: &Import<'_>, names: Vec<String>) -> Result<Self, ConfigError> {
        let (dimension, fields) = (import.dimension, &import.dimension.rules.table.fields);
        let usual = Part::ALL.map(|part| part.names()[0]);
        for (ours, _) in import.names {
            let known = || fields.iter().map(|field| field.name.as_str()).chain(usual);
            require!(
                known().any(|name| name == ours),
                "--column: there is no column `{ours}`{}",
                nearest(ours, known())
            );
        }
        let mut mapping = Self { names, columns: vec![None; dimension.rules.columns.len()], parts: Default::default() };
        for field in fields {
            let Content::Column(index) = field.content else { continue };
            let kind = dimension.rules.columns[index].kind;
            let is_needed = index < dimension.spec.columns.len() && kind.is_supplied();
            mapping.columns[index] = mapping.find(import, &[&field.name], &feeding(dimension, index), is_needed)?;
            require!(kind != Kind::Key || mapping.columns[index].is_some(), "the table must have `{}`", field.name);
        }
        let own_keys = ["key", "sk"].map(|ending| format!("{}_{ending}", dimension.name));
        for part in Part::ALL {
            let shown = fields.iter().find(|field| Part::of(&field.content) == Some(part)).map(|field| &*field.name);
            let ours: Vec<_> = shown.into_iter().chain([usual[part as usize]]).collect();
            let own = own_keys.iter().map(String::as_str).filter(|_| part == Part::Key);
            // A column of the dimension's is none of these, unless it is the one that keeps the old keys.
            let is_free = |name: &&str| !dimension.spec.columns.keys().any(|column| column.eq_ignore_ascii_case(name));
            let others: Vec<_> = part.names().iter().copied().chain(own).filter(is_free).collect();
            let is_needed = part == Part::Key || (shown.is_some() && matches!(part, Part::From | Part::To));
            let ours: Vec<_> = ours.into_iter().filter(is_free).collect();
            mapping.parts[part as usize] = mapping.find(import, &ours, &others, is_needed)?;
        }
        require!(
            mapping.part(Part::From).is_some() || mapping.part(Part::To).is_none(),
            "the table has an end for each version but no start; name it with --column valid_from=NAME"
        );
        require!(
            mapping.part(Part::From).is_some() || import.cutover.is_some(),
            "the table does not say when its versions start, so say with --cutover when the old tool last ran"
        );
        let is_ours = |name: &str| fields.iter().any(|field| field.name.eq_ignore_ascii_case(name));
        let left: Vec<_> = mapping.spare().filter(|name| !is_ours(name)).collect();
        if !left.is_empty() {
            tracing::warn!("the dimension has no column for {}; leaving that out", left.join(", "));
        }
        Ok(mapping)
    }

    pub fn part(&self, part: Part) -> Option<usize> {
        self.parts[part as usize]
    }

    /// For a table whose keys are no integers: they go to a column of their own, and the versions get new ones.
    pub fn keep_keys_aside(&mut self, dimension: &Dimension) -> Result<(), ConfigError> {
        let Some(key) = self.parts[Part::Key as usize].take() else { return Ok(()) };
        let name = &self.names[key];
        let aside = dimension.rules.columns.iter().position(|column| column.name == "$imported_key").ok_or_else(|| {
            let renamed = if dimension.rules.table.key_name == *name { "surrogate_key: surrogate_key, " } else { "" };
            format!(
                "`{name}` holds no integers, so the versions get new surrogate keys. To keep it beside them for the facts \
                 that hold it, add `system_columns: {{{renamed}imported_key: {name}}}` to the dimension; to drop it, \
                 give `--column surrogate_key=`"
            )
        })?;
        self.columns[aside] = Some(key);
        Ok(())
    }

    /// The column that `--column` gives for one of `ours`, or else the first that has any of these names.
    fn find(
        &self,
        import: &Import<'_>,
        ours: &[&str],
        others: &[&str],
        is_needed: bool,
    ) -> Result<Option<usize>, ConfigError> {
        let named = |wanted: &str| find_name(wanted, self.names.iter());
        let (found, wanted) = match import.names.iter().find(|(name, _)| ours.contains(&name.as_str())) {
            Some((_, theirs)) if theirs.is_empty() => return Ok(None),
            Some((_, theirs)) => (named(theirs), theirs.as_str()),
            None if is_needed => (ours.iter().chain(others).find_map(|name| named(name)), ours[0]),
            None => return Ok(ours.iter().chain(others).find_map(|name| named(name))),
        };
        require!(
            found.is_some(),
            "the table has no column `{wanted}`{}. Name it with `--column {1}=NAME`, or do without it with `--column {1}=`",
            nearest(wanted, self.spare()).trim_end_matches('?'),
            ours[0]
        );
        Ok(found)
    }

    fn spare(&self) -> impl Iterator<Item = &str> {
        let is_spare = |index: &usize| !self.columns.contains(&Some(*index)) && !self.parts.contains(&Some(*index));
        (0..self.names.len()).filter(is_spare).map(|index| &*self.names[index])
    }
}

/// The fields that feed a column, under whose names a snapshot of the source has it.
fn feeding(dimension: &Dimension, column: usize) -> Vec<&str> {
    let mut names = Vec::new();
    for source in &dimension.sources {
        if let Some(Origin::Fields(fields)) =
            source.feeds.iter().find(|feed| feed.column == column).map(|feed| &feed.origin)
        {
            names.extend(fields.iter().map(|field| source.wanted.fields[*field].name.as_str()));
        }
    }
    names
}
