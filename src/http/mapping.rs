//! Which field feeds which column, for the page to draw. Constants and expressions are named but not quoted, since a
//! variable may have put a secret in one.

use serde_json::{Value, json};

use crate::config::{Dimension, Feed, Operand, Origin, Source};
use crate::dimension::{Column, Kind};

pub fn describe(dimension: &Dimension) -> Value {
    // The internal columns come after the configured ones.
    let columns = &dimension.rules.columns[..dimension.spec.columns.len()];
    let column = |column: &Column| {
        let (kind, of) = match column.kind {
            Kind::Key => ("key", None),
            Kind::History => ("history", None),
            Kind::Overwrite => ("overwrite", None),
            Kind::OverwriteAll => ("overwrite_all", None),
            Kind::Fixed(_) => ("fixed", None),
            Kind::PreviousOf(of) => ("previous_of", Some(&columns[of].name)),
            Kind::CurrentOf(of) => ("current_of", Some(&columns[of].name)),
            Kind::Untracked | Kind::Owner | Kind::Inferred => ("untracked", None),
        };
        json!({"name": column.name, "type": column.of_type, "kind": kind, "of": of})
    };
    let source = |source: &Source| {
        let feeds = source.feeds.iter().filter(|feed| feed.column < columns.len());
        json!({
            "name": source.name,
            "feeds": feeds.map(|one| feed(one, source, columns)).collect::<Vec<_>>(),
            "unmapped": source.wanted.unmapped(),
        })
    };
    json!({
        "columns": columns.iter().map(column).collect::<Vec<_>>(),
        "sources": dimension.sources.iter().map(|one| source(one)).collect::<Vec<_>>(),
    })
}

fn feed(feed: &Feed, source: &Source, columns: &[Column]) -> Value {
    let (by, fields) = match &feed.origin {
        Origin::Fields(fields) => ("field", fields.clone()),
        Origin::Constant(_) => ("constant", Vec::new()),
        Origin::Expression(expression) => {
            let fields = expression.variables.iter().filter_map(|(_, operand)| match operand {
                Operand::Field(field) => Some(*field),
                Operand::Column(_) => None,
            });
            ("expression", fields.collect())
        }
    };
    let fields: Vec<_> = fields.iter().map(|field| &source.wanted.fields[*field].name).collect();
    json!({"column": columns[feed.column].name, "by": by, "fields": fields})
}
