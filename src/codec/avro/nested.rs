//! Values whose layout depends on the data: these follow the schema's graph. Records, arrays and maps become JSON.

use super::cursor::{Cursor, Flaw, MOST_JSON_BYTES, Read};
use crate::codec::json::write_value;
use crate::dimension::calendar::{DAY, EARLIEST, LATEST};
use crate::dimension::{MAX_DEPTH, Raw, Value};
use crate::registry::Node;

/// `json` is room to work in.
pub fn read<'a>(nodes: &[Node], node: usize, cursor: &mut Cursor<'a>, json: &mut Vec<u8>) -> Read<Raw<'a>> {
    match &nodes[node] {
        Node::Leaf(leaf) => cursor.read(*leaf),
        Node::Enum(symbols) => Ok(Raw::Text(cursor.arena.alloc_str(cursor.choose(symbols)?))),
        Node::Union(branches) => read(nodes, *cursor.choose(branches)?, cursor, json),
        Node::Record(_) | Node::Array(_) | Node::Map(_) => {
            json.clear();
            write_json(nodes, node, cursor, 1, json)?;
            Ok(Raw::Nested(cursor.arena.alloc_str(str::from_utf8(json).map_err(|_| Flaw::NotUtf8)?)))
        }
    }
}

/// `depth` counts the records, arrays and maps around the value.
pub fn skip(nodes: &[Node], node: usize, cursor: &mut Cursor<'_>, depth: usize) -> Read<()> {
    match &nodes[node] {
        Node::Leaf(leaf) => cursor.skip(*leaf),
        Node::Enum(symbols) => cursor.choose(symbols).map(drop),
        Node::Union(branches) => skip(nodes, *cursor.choose(branches)?, cursor, depth),
        _ if depth >= MAX_DEPTH => Err(Flaw::TooDeep),
        Node::Record(members) => {
            cursor.spend(members.len() as u64)?;
            members.iter().try_for_each(|member| skip(nodes, member.node, cursor, depth + 1))
        }
        Node::Array(item) => cursor.each_item(|cursor| skip(nodes, *item, cursor, depth + 1)),
        Node::Map(value) => {
            cursor.each_item(|cursor| cursor.text().and_then(|_| skip(nodes, *value, cursor, depth + 1)))
        }
    }
}

fn write_json(nodes: &[Node], node: usize, cursor: &mut Cursor<'_>, depth: usize, out: &mut Vec<u8>) -> Read<()> {
    let start = out.len();
    let mut item = |name: Option<&str>, node: usize, cursor: &mut Cursor<'_>| {
        out.push(b',');
        if let Some(name) = name {
            write_value(Value::Text(name.as_bytes()), out);
            out.push(b':');
        }
        write_json(nodes, node, cursor, depth + 1, out)?;
        if out.len() > MOST_JSON_BYTES { Err(Flaw::TooMuchJson) } else { Ok(()) }
    };
    let [open, close] = match &nodes[node] {
        Node::Leaf(leaf) => return scalar(cursor.read(*leaf)?).map(|value| write_value(value, out)),
        Node::Enum(symbols) => {
            return cursor.choose(symbols).map(|symbol| write_value(Value::Text(symbol.as_bytes()), out));
        }
        Node::Union(branches) => return write_json(nodes, *cursor.choose(branches)?, cursor, depth, out),
        _ if depth >= MAX_DEPTH => return Err(Flaw::TooDeep),
        Node::Record(members) => {
            cursor.spend(members.len() as u64)?;
            members.iter().try_for_each(|member| item(Some(&member.name), member.node, cursor)).map(|()| *b"{}")?
        }
        Node::Array(node) => cursor.each_item(|cursor| item(None, *node, cursor)).map(|()| *b"[]")?,
        Node::Map(node) => cursor.each_item(|cursor| item(Some(cursor.text()?), *node, cursor)).map(|()| *b"{}")?,
    };
    // The first item's comma makes room for the bracket.
    match out.get_mut(start) {
        Some(comma) => *comma = open,
        None => out.push(open),
    }
    out.push(close);
    Ok(())
}

/// Times keep their count where our spelling cannot hold them.
fn scalar(raw: Raw<'_>) -> Read<Value<'_>> {
    Ok(match raw {
        Raw::Boolean(flag) => Value::Boolean(flag),
        Raw::Text(text) => Value::Text(text.as_bytes()),
        Raw::Clock { nanos, .. } => match i64::try_from(nanos / 1000) {
            Ok(micros @ EARLIEST..=LATEST) if nanos % 1000 == 0 => Value::Timestamp(micros),
            _ => Value::Decimal { unscaled: nanos, scale: 9 },
        },
        Raw::Typed(Value::Date(days)) if !(EARLIEST / DAY..=LATEST / DAY).contains(&days.into()) => Value::Int(days),
        Raw::Typed(Value::Time(micros)) if !(0..DAY).contains(&micros) => return Err(Flaw::BadNumber),
        Raw::Typed(value) => value,
        _ => Value::Null,
    })
}
