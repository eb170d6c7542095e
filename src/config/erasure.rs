//! Which columns go with those that `erase --columns` names.

use super::{Dimension, Feed, Operand, Origin};
use crate::dimension::Kind;

impl Dimension {
    /// Adds the columns that are worked out from these, or from a field that feeds one of these.
    pub fn with_derived(&self, mut erased: Vec<usize>) -> Vec<usize> {
        let mut next = 0;
        while let Some(&column) = erased.get(next) {
            next += 1;
            let columns = self.configured_columns().iter().enumerate();
            for (other, _) in columns.filter(|(_, other)| other.kind != Kind::Key) {
                if !erased.contains(&other) && self.reveals(other, column) {
                    erased.push(other);
                }
            }
        }
        erased
    }

    fn reveals(&self, other: usize, column: usize) -> bool {
        let is_derived = self.rules.columns[other].kind.derived_from() == Some(column);
        is_derived
            || self.sources.iter().any(|source| {
                let feed = |column| source.feeds.iter().find(|feed| feed.column == column);
                // An expression need not give away the fields that it reads.
                let copied = feed(column).filter(|feed| matches!(feed.origin, Origin::Fields(_))).map(inputs);
                let secret = [copied.unwrap_or_default(), vec![Operand::Column(column)]].concat();
                feed(other).is_some_and(|feed| inputs(feed).iter().any(|input| secret.contains(input)))
            })
    }
}

fn inputs(feed: &Feed) -> Vec<Operand> {
    match &feed.origin {
        Origin::Fields(fields) => fields.iter().map(|field| Operand::Field(*field)).collect(),
        Origin::Expression(expression) => expression.variables.iter().map(|(_, operand)| *operand).collect(),
        Origin::Constant(_) => Vec::new(),
    }
}
