//! Which field feeds which column, for the page to draw. Constants and expressions are named but not quoted, since a
//! variable may have put a secret in one.

use serde_json::{Value, json};

use crate::config::{Dimension, Feed, Origin, Source};
use crate::dimension::Column;

pub fn describe(dimension: &Dimension) -> Value {
    let columns = dimension.configured_columns();
    let column = |column: &Column| {
        let of = column.kind.derived_from().map(|of| &columns[of].name);
        json!({"name": column.name, "type": column.of_type, "kind": column.kind.name(), "of": of})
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
        Origin::Expression(expression) => ("expression", expression.fields().collect()),
    };
    let fields: Vec<_> = fields.iter().map(|field| &source.wanted.fields[*field].name).collect();
    json!({"column": columns[feed.column].name, "by": by, "fields": fields})
}
