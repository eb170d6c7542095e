//! A table row as one run of bytes. Equal rows have equal bytes.

use crate::dimension::{Cell, Type, Value};

const NULL: u32 = u32::MAX;

/// Each cell's length, then the cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PackedRow<'a>(pub &'a [u8]);

impl<'a> PackedRow<'a> {
    /// Appends a cell to a row in the making. An event cannot tell JSON's null from no value, so neither does a table.
    #[inline]
    pub fn push(cell: Cell<'_>, of_type: Type, out: &mut Vec<u8>) {
        match cell {
            Cell::Value(bytes) if of_type != Type::Json || bytes != b"null" => {
                out.extend_from_slice(&(bytes.len() as u32).to_le_bytes());
                out.extend_from_slice(bytes);
            }
            _ => out.extend_from_slice(&NULL.to_le_bytes()),
        }
    }

    #[inline]
    pub fn cells(self) -> impl Iterator<Item = Cell<'a>> {
        let mut unread = self.0;
        std::iter::from_fn(move || {
            let (length, rest) = unread.split_first_chunk()?;
            unread = rest;
            match u32::from_le_bytes(*length) {
                NULL => Some(Cell::Null),
                length => unread.split_off(..length as usize).map(Cell::Value),
            }
        })
    }

    #[inline]
    pub fn values(self, types: &[Type]) -> impl Iterator<Item = Value<'a>> {
        self.cells().zip(types).map(|(cell, of_type)| cell.value(*of_type))
    }
}
