//! How the table says that a version is current: by its end, by a flag, or both.

use std::collections::BTreeMap;

use bumpalo::Bump;

use super::Import;
use super::mapping::{Mapping, Part};
use super::staging::Draft;
use crate::config::{ConfigError, require};
use crate::dimension::calendar::{DAY, LATEST};
use crate::dimension::{Cell, Content, Raw, Spelling, Type, Value};

const MOST_FLAG_VALUES: usize = 8;
/// Any end in the year 9999 is an open one, whatever time zone has moved it.
const NEVER: i64 = LATEST - 365 * DAY;
/// In a table with no null ends, the latest is the open one if it is this far ahead.
const FAR_AHEAD: i64 = 365 * DAY;

#[derive(Debug, Default)]
pub struct Evidence {
    has_null_end: bool,
    latest_end: Option<i64>,
    /// For each of the flag's values, how many more of its rows are open than have ended.
    flags: BTreeMap<Vec<u8>, i64>,
}

#[derive(Debug)]
pub struct Conventions {
    /// The ends that mean that there is none, besides null and `NEVER`.
    open_ends: Vec<i64>,
    flags: BTreeMap<Vec<u8>, bool>,
}

impl Evidence {
    pub fn add(&mut self, draft: &Draft<'_>, now: i64) -> Result<(), ConfigError> {
        self.has_null_end |= draft.to.is_none();
        self.latest_end = self.latest_end.max(draft.to);
        if let Some(flag) = draft.flag {
            *self.flags.entry(flag.into()).or_default() += if draft.to.is_none_or(|to| to > now) { 1 } else { -1 };
            require!(
                self.flags.len() <= MOST_FLAG_VALUES,
                "the current flag has too many values to be one; name the right column with `--column is_current=NAME`"
            );
        }
        Ok(())
    }
}

impl Conventions {
    /// Also says what it has found, and how to make the dimension's events follow the same.
    pub fn detect(import: &Import<'_>, mapping: &Mapping, evidence: &Evidence) -> Result<Self, ConfigError> {
        let (mut configured_end, mut configured_flags) = (None, None);
        for field in &import.dimension.rules.table.fields {
            match &field.content {
                Content::ValidTo { open } => configured_end = Some(*open),
                Content::IsCurrent { yes, no } => {
                    configured_flags = Some([yes, no].map(|flag| flag.cell().value(field.of_type).to_string()));
                }
                _ => {}
            }
        }
        let is_open = |end: &i64| *end >= NEVER || (!evidence.has_null_end && *end > import.now + FAR_AHEAD);
        let open_end = evidence.latest_end.filter(|end| is_open(end) || configured_end == Some(Some(*end)));
        if mapping.part(Part::To).is_some() {
            let shown = open_end.map_or("null".into(), |end| Value::Timestamp(end).to_string());
            let differs = configured_end.is_some_and(|configured| configured != open_end);
            let advice = if differs {
                format!("; for events to do so too, set `versions.open_end: {shown}`")
            } else {
                String::new()
            };
            tracing::info!("the table's open versions end at {shown}{advice}");
        }

        let mut flags = BTreeMap::new();
        for (value, balance) in &evidence.flags {
            let text = String::from_utf8_lossy(value);
            let configured = configured_flags.as_ref().and_then(|both| both.iter().position(|flag| *flag == text));
            let spelled = Raw::Text(&text)
                .to_cell(Type::Boolean, &Spelling::default(), &Bump::new())
                .ok()
                .map(|cell| cell == Cell::TRUE);
            let is_current =
                configured.map(|index| index == 0).or(spelled).or(mapping.part(Part::To).map(|_| *balance > 0));
            let unclear = || "the current flag's values are not plain; name them in `versions.current_flag`".to_owned();
            flags.insert(value.clone(), is_current.ok_or_else(unclear)?);
        }
        if let [Some(yes), Some(no)] = [true, false].map(|meaning| flags.iter().find(|(_, is)| **is == meaning)) {
            let both = [yes, no].map(|(value, _)| String::from_utf8_lossy(value).into_owned());
            let differs = configured_flags.is_some_and(|configured| configured != both);
            let advice = if differs { "; for events to do so too, set `versions.current_flag` to that" } else { "" };
            tracing::info!("the table flags current and other versions as {both:?}{advice}");
        }
        Ok(Self { open_ends: open_end.into_iter().chain(configured_end.flatten()).collect(), flags })
    }

    /// `None` if the version is open.
    pub fn end(&self, draft: &Draft<'_>) -> Option<i64> {
        draft.to.filter(|to| *to < NEVER && !self.open_ends.contains(to))
    }

    pub fn is_flagged(&self, draft: &Draft<'_>) -> Option<bool> {
        self.flags.get(draft.flag?).copied()
    }
}
