//! Compares what a case expects with what happened. Each comparison gives no lines if the two agree, and otherwise a
//! diff: `-` is expected but missing, and `+` is there but not expected.

use std::cmp::Reverse;

use indexmap::{IndexMap, IndexSet};
use serde_json::Value as Json;

use super::JsonRow;
use crate::config::{ConfigError, constant, nearest, require};
use crate::dimension::Table;

type Expected = IndexMap<String, Json>;

#[derive(Clone, Copy)]
pub struct Columns<'t>(pub &'t Table);

/// Each message must hold the text that is expected in its place.
pub fn messages(expected: &[String], actual: &[String]) -> Vec<String> {
    let partners = in_order(expected, actual, |expected, actual| actual.contains(expected));
    diff(expected, actual, &partners)
}

impl Columns<'_> {
    pub fn events(self, expected: &[Expected], actual: &[JsonRow]) -> Result<Vec<String>, ConfigError> {
        let more = [self.0.event_label(), &self.0.key_name, "$topic"];
        let partners = in_order(expected, actual, |expected, actual| self.agree(expected, actual));
        self.show(expected, actual, &partners, &more)
    }

    pub fn rows(self, expected: &[Expected], actual: &[JsonRow]) -> Result<Vec<String>, ConfigError> {
        // A row that names few columns could take the only partner of one that names more.
        let mut turns: Vec<_> = (0..expected.len()).collect();
        turns.sort_by_key(|index| Reverse(expected[*index].len()));
        let (mut partners, mut free) = (vec![None; expected.len()], Vec::from_iter(0..actual.len()));
        for index in turns {
            let place = free.iter().position(|row| self.agree(&expected[index], &actual[*row]));
            partners[index] = place.map(|place| free.remove(place));
        }
        self.show(expected, actual, &partners, &[])
    }

    /// Values are compared in their column's type, so that `2024-03-05` is that day's midnight.
    fn agree(self, expected: &Expected, actual: &JsonRow) -> bool {
        expected.iter().all(|(name, wanted)| {
            let of_type = self.0.fields.iter().find(|field| field.name == *name).map(|field| field.of_type);
            let typed = |json| constant(json, of_type?).ok();
            actual.get(name).is_some_and(|is| is == wanted || typed(is).is_some_and(|is| Some(is) == typed(wanted)))
        })
    }

    /// Shows of each actual row the columns that any expected one names. `more` can be named beside the table's.
    fn show(
        self,
        expected: &[Expected],
        actual: &[JsonRow],
        partners: &[Option<usize>],
        more: &[&str],
    ) -> Result<Vec<String>, ConfigError> {
        let known = || self.0.fields.iter().map(|field| &*field.name).chain(more.iter().copied());
        let mut named: IndexSet<&str> = expected.iter().flat_map(|row| row.keys().map(String::as_str)).collect();
        for name in &named {
            require!(known().any(|known| known == *name), "there is no column `{name}`{}", nearest(name, known()));
        }
        if named.is_empty() {
            named.extend(known());
        }
        let expected: Vec<_> = expected.iter().map(|row| line(row.iter())).collect();
        let actual: Vec<_> =
            actual.iter().map(|row| line(named.iter().filter_map(|name| row.get_key_value(*name)))).collect();
        Ok(diff(&expected, &actual, partners))
    }
}

/// For each expected item, the first actual one that agrees with it and follows the partner of the one before.
fn in_order<E, A>(expected: &[E], actual: &[A], agree: impl Fn(&E, &A) -> bool) -> Vec<Option<usize>> {
    let mut next = 0;
    let partner = |expected| {
        (next..actual.len()).find(|index| agree(expected, &actual[*index])).inspect(|index| next = index + 1)
    };
    expected.iter().map(partner).collect()
}

fn diff(expected: &[String], actual: &[String], partners: &[Option<usize>]) -> Vec<String> {
    let mut spare = (0..actual.len()).filter(|index| !partners.contains(&Some(*index))).peekable();
    if spare.peek().is_none() && !partners.contains(&None) {
        return Vec::new();
    }
    let (mut lines, added) = (Vec::new(), |index: usize| format!("+ {}", actual[index]));
    for (line, partner) in expected.iter().zip(partners) {
        lines.extend(std::iter::from_fn(|| spare.next_if(|index| Some(*index) < *partner)).map(added));
        lines.push(format!("{} {line}", if partner.is_some() { ' ' } else { '-' }));
    }
    lines.extend(spare.map(added));
    lines
}

/// A row in a form that can be pasted into the case.
fn line<'r>(cells: impl Iterator<Item = (&'r String, &'r Json)>) -> String {
    format!("{{{}}}", cells.map(|(name, value)| format!("{name}: {value}")).collect::<Vec<_>>().join(", "))
}
