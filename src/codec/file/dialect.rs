//! Cuts CSV text into rows and cells.
//!
//! The `csv` crate reads on past a quote that is never closed, which would merge rows unnoticed, and a snapshot would
//! then expire their members. It also cannot give a row back as it was written.

use std::ops::Range;

use bumpalo::Bump;
use bumpalo::collections::Vec as ArenaVec;
use memchr::{memchr, memchr2, memchr3};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Dialect {
    /// An ASCII character.
    pub separator: u8,
    /// Whether spaces after a separator are layout, as in `id, name`.
    pub padded: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Cells<'a> {
    pub cells: &'a [&'a str],
    /// Whether a quoted cell goes on after its closing quote, or has none.
    pub has_stray_quote: bool,
}

/// Where the first row of a text ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum RowEnd {
    /// At a line break, or at the end of the text.
    At(usize),
    /// The text ends inside quotes.
    Open,
    /// A quote ran over a line break and did not end a cell, so there is no telling where rows end.
    Lost,
}

struct Cell {
    content: Range<usize>,
    quotes: Quotes,
    /// At a separator, a line break or the end of the text.
    end: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Quotes {
    None,
    Closed,
    Stray,
    Open,
}

impl Dialect {
    /// The cells of one row.
    pub fn split<'a>(&self, row: &'a str, arena: &'a Bump) -> Cells<'a> {
        let mut cells = ArenaVec::new_in(arena);
        let has_stray_quote = self.visit_cells(row, usize::MAX, arena, |_, cell| cells.push(cell));
        Cells { cells: cells.into_bump_slice(), has_stray_quote }
    }

    /// Visits up to `most` cells of a row, each with its position. Returns whether one has a stray quote.
    #[inline]
    pub(super) fn visit_cells<'a>(
        &self,
        row: &'a str,
        most: usize,
        arena: &'a Bump,
        mut visit: impl FnMut(usize, &'a str),
    ) -> bool {
        let (mut has_stray_quote, mut start, mut position) = (false, 0, 0);
        while start <= row.len() && position < most {
            let rest = &row.as_bytes()[start..];
            let (cell, end) = if matches!(rest.first(), Some(b'"' | b' ')) {
                let Cell { content, quotes, end } = self.cell(row.as_bytes(), start);
                has_stray_quote |= matches!(quotes, Quotes::Stray | Quotes::Open);
                let cell = &row[content];
                (if quotes == Quotes::Closed && cell.contains('"') { unescape(cell, arena) } else { cell }, end)
            } else {
                let end = start + memchr(self.separator, rest).unwrap_or(rest.len());
                (&row[start..end], end)
            };
            visit(position, cell);
            (start, position) = (end + 1, position + 1);
        }
        has_stray_quote
    }

    #[inline]
    pub(super) fn row_end(&self, text: &[u8]) -> RowEnd {
        match memchr3(b'\n', b'\r', b'"', text) {
            Some(first) if text[first] == b'"' => {}
            line_break => return RowEnd::At(line_break.unwrap_or(text.len())),
        }
        let mut start = 0;
        loop {
            let Cell { content, quotes, end } = self.cell(text, start);
            match quotes {
                Quotes::Open => return RowEnd::Open,
                Quotes::Stray if memchr2(b'\n', b'\r', &text[content]).is_some() => return RowEnd::Lost,
                _ if text.get(end) != Some(&self.separator) => return RowEnd::At(end),
                _ => start = end + 1,
            }
        }
    }

    /// Whether a row has nothing in any cell, as spreadsheets write below a table.
    #[inline]
    pub(super) fn is_blank(&self, row: &[u8]) -> bool {
        let cells = row.split(|byte| *byte == self.separator);
        row.iter().all(|byte| [self.separator, b'"', b' ', b'\t'].contains(byte))
            && cells.map(<[u8]>::trim_ascii).all(|cell| matches!(cell, b"" | b"\"\""))
    }

    #[inline]
    fn cell(&self, text: &[u8], start: usize) -> Cell {
        let after_spaces = |from: usize| from + text[from..].iter().take_while(|byte| **byte == b' ').count();
        let end_from = |from: usize| {
            memchr3(self.separator, b'\n', b'\r', &text[from..]).map_or(text.len(), |length| from + length)
        };
        let start = if self.padded { after_spaces(start) } else { start };
        if text.get(start) != Some(&b'"') {
            let end = end_from(start);
            return Cell { content: start..end, quotes: Quotes::None, end };
        }
        let mut from = start + 1;
        while let Some(quote) = memchr(b'"', &text[from..]).map(|length| from + length) {
            if text.get(quote + 1) == Some(&b'"') {
                from = quote + 2;
                continue;
            }
            let end = end_from(quote + 1);
            return match end <= after_spaces(quote + 1) {
                true => Cell { content: start + 1..quote, quotes: Quotes::Closed, end },
                false => Cell { content: start..end, quotes: Quotes::Stray, end },
            };
        }
        Cell { content: start..text.len(), quotes: Quotes::Open, end: text.len() }
    }
}

fn unescape<'a>(quoted: &str, arena: &'a Bump) -> &'a str {
    let mut text = bumpalo::collections::String::with_capacity_in(quoted.len(), arena);
    for piece in quoted.split_inclusive("\"\"") {
        text.push_str(piece.strip_suffix('"').unwrap_or(piece));
    }
    text.into_bump_str()
}
