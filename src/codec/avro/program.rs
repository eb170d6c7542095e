//! One writer's schema, compiled against what a source wants: a flat list of steps that fill slots.

use super::cursor::{Cursor, Flaw, Read};
use super::nested;
use crate::codec::debezium::Wire;
use crate::dimension::{Raw, Value};
use crate::registry::{Leaf, Node};

#[derive(Debug, Default)]
pub struct Program {
    pub steps: Vec<Step>,
    /// One for each wanted field.
    pub wires: Vec<Wire>,
}

/// A `slot` is an index into what the program fills. A value that has none is skipped. Jumps only go forward.
#[derive(Debug)]
pub enum Step {
    /// Nearly every field. `null` is the place of null, where it is in a union with it.
    Leaf {
        leaf: Leaf,
        null: Option<u8>,
        slot: Option<usize>,
    },
    Nested {
        node: usize,
        slot: Option<usize>,
    },
    /// Reads a value and stays before it, for the steps that take it apart.
    Peek {
        node: usize,
        slot: usize,
    },
    /// Picks the wanted keys out of a map.
    Entries {
        values: usize,
        keys: Vec<(String, usize)>,
        case_sensitive: bool,
    },
    /// Goes to the step for the branch that a union has.
    Branch(Vec<usize>),
    Jump(usize),
    SetNull {
        slot: usize,
    },
    /// Says that a row was found, and how many fields it has.
    SetCount {
        slot: usize,
        count: i64,
    },
    /// Keeps the bytes from here on, for another program to read if need be.
    SetRest {
        slot: usize,
    },
}

impl Program {
    /// `json` is room to work in.
    #[inline]
    pub fn run<'a>(
        &self,
        nodes: &[Node],
        cursor: &mut Cursor<'a>,
        slots: &mut [Raw<'a>],
        json: &mut Vec<u8>,
    ) -> Read<()> {
        let mut next = 0;
        while let Some(step) = self.steps.get(next) {
            next += 1;
            match *step {
                Step::Leaf { mut leaf, null, slot } => {
                    if let Some(null) = null {
                        match cursor.long()? {
                            branch if branch == i64::from(null) => leaf = Leaf::Null,
                            0 | 1 => {}
                            _ => return Err(Flaw::BadNumber),
                        }
                    }
                    match slot {
                        Some(slot) => slots[slot] = cursor.read(leaf)?,
                        None => cursor.skip(leaf)?,
                    }
                }
                Step::Nested { node, slot: Some(slot) } => slots[slot] = nested::read(nodes, node, cursor, json)?,
                Step::Nested { node, slot: None } => nested::skip(nodes, node, cursor, 1)?,
                Step::Peek { node, slot } => slots[slot] = nested::read(nodes, node, &mut { *cursor }, json)?,
                Step::Entries { values, ref keys, case_sensitive } => cursor.each_item(|cursor| {
                    let key = cursor.text()?;
                    let same = |name: &str| if case_sensitive { name == key } else { name.eq_ignore_ascii_case(key) };
                    match keys.iter().find(|(name, _)| same(name)) {
                        Some((_, slot)) => nested::read(nodes, values, cursor, json).map(|value| slots[*slot] = value),
                        None => nested::skip(nodes, values, cursor, 2),
                    }
                })?,
                Step::Branch(ref targets) => next = *cursor.choose(targets)?,
                Step::Jump(target) => next = target,
                Step::SetNull { slot } => slots[slot] = Raw::Null,
                Step::SetCount { slot, count } => slots[slot] = Raw::Typed(Value::Long(count)),
                Step::SetRest { slot } => slots[slot] = Raw::Typed(Value::Bytes(cursor.rest())),
            }
        }
        Ok(())
    }
}
