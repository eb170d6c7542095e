//! Edits to a table, waiting to be written.

use std::ops::Range;

use crate::dimension::Fault;
use crate::warehouse::PackedRow;

const MOST_BYTES: usize = 32 << 20;

/// A partition and an offset.
pub type Place = (i32, i64);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Edit<'a> {
    pub key: i64,
    /// `None` removes the row.
    pub row: Option<PackedRow<'a>>,
    /// The table is known not to have the key.
    pub is_new: bool,
    /// That of its event.
    pub place: Option<Place>,
}

/// An edit that was not made, or an event that could not be read.
#[derive(Clone, Debug)]
pub struct Refusal {
    pub place: Option<Place>,
    pub fault: Fault,
}

#[derive(Debug, Default)]
pub struct Batch {
    bytes: Vec<u8>,
    /// Each with its row in `bytes`, which is empty for a removal.
    edits: Vec<(Edit<'static>, Range<usize>)>,
    pub unreadable: Vec<Refusal>,
}

impl<'a> Edit<'a> {
    /// An empty row is a removal.
    pub fn of(key: i64, row: &'a [u8]) -> Self {
        Self { key, row: (!row.is_empty()).then_some(PackedRow(row)), is_new: false, place: None }
    }
}

impl Batch {
    #[inline]
    pub fn push(&mut self, edit: Edit<'_>) {
        let (Edit { key, row, is_new, place }, start) = (edit, self.bytes.len());
        self.bytes.extend_from_slice(row.map_or(&[], |row| row.0));
        self.edits.push((Edit { key, row: None, is_new, place }, start..self.bytes.len()));
    }

    /// Moves the other's edits to the end of this one.
    #[inline]
    pub fn append(&mut self, other: &mut Self) {
        let shift = self.bytes.len();
        self.bytes.append(&mut other.bytes);
        self.edits.extend(other.edits.drain(..).map(|(edit, row)| (edit, row.start + shift..row.end + shift)));
    }

    pub fn is_empty(&self) -> bool {
        self.edits.is_empty() && self.unreadable.is_empty()
    }

    pub fn is_full(&self, most_rows: usize) -> bool {
        self.edits.len() + self.unreadable.len() >= most_rows || self.bytes.len() >= MOST_BYTES
    }

    pub fn size(&self) -> usize {
        self.bytes.len() + size_of_val(&self.edits[..])
    }

    /// The last edit of each key, in order of key.
    pub fn reduced(&self) -> Vec<Edit<'_>> {
        let mut order: Vec<_> = self.edits.iter().enumerate().map(|(index, (edit, _))| (edit.key, index)).collect();
        order.sort_unstable();
        let last_of = |run: &[(i64, usize)]| {
            let ((first, _), (last, row)) = (&self.edits[run[0].1], &self.edits[run[run.len() - 1].1]);
            Edit { is_new: first.is_new, place: last.place, ..Edit::of(last.key, &self.bytes[row.clone()]) }
        };
        order.chunk_by(|a, b| a.0 == b.0).map(last_of).collect()
    }
}
