//! Finds a CSV file's separator and its header, which may stand below a title.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use bumpalo::Bump;
use serde::{Deserialize, Serialize};

use super::dialect::RowEnd;
use super::{Dialect, FileOptions};

/// The likeliest comes first.
const SEPARATORS: [u8; 4] = *b",;\t|";
/// How many rows are searched.
const SAMPLE_ROWS: usize = 50;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CsvHeader {
    pub dialect: Dialect,
    /// One for each cell of a row. They are empty in a file that has no header.
    pub names: Vec<String>,
    /// The header as it was written.
    pub text: String,
}

/// A row of the sample, as one separator splits it.
struct Candidate<'a> {
    separator: u8,
    text: &'a str,
    cells: &'a [&'a str],
    /// Where in the sample it starts.
    start: usize,
}

impl CsvHeader {
    /// The header of the file that starts with `sample`, and where its table starts. It is the row with the most
    /// known names or, where none has any, the first that is as wide as most rows are.
    pub(super) fn find(sample: &str, options: &FileOptions, is_known: &dyn Fn(&str) -> bool) -> Option<(Self, usize)> {
        let arena = Bump::new();
        // Excel's way to name the separator.
        let declared = sample.lines().next()?.strip_prefix("sep=").filter(|rest| rest.len() == 1);
        let chosen = options.separator.or(declared.map(|rest| rest.as_bytes()[0]));
        let separators = if chosen.is_some() { chosen.as_slice() } else { &SEPARATORS };
        let first = declared.map_or(0, |_| "sep=;".len());
        let readings: Vec<_> = separators.iter().map(|separator| rows(sample, first, *separator, &arena)).collect();

        let known = |row: &Candidate<'_>| row.cells.iter().filter(|cell| is_known(cell)).count();
        let named = readings.iter().flatten().filter(|row| !options.no_header && known(row) > 0);
        let named = named.min_by_key(|row| (Reverse(known(row)), row.start, Reverse(row.cells.len())));
        let Candidate { separator, text, cells, start } = *named.or_else(|| by_width(&readings))?;

        let is_spaced = |gap: &str| gap.starts_with(' ');
        let padded = !options.no_header && cells.len() > 1 && text.split(char::from(separator)).skip(1).all(is_spaced);
        let kept = |text: &str| if options.no_header { String::new() } else { text.to_owned() };
        let names = cells.iter().map(|cell| kept(cell.trim())).collect();
        let header = Self { dialect: Dialect { separator, padded }, names, text: kept(text) };
        Some((header, if options.no_header { first } else { start }))
    }
}

fn rows<'a>(sample: &'a str, mut start: usize, separator: u8, arena: &'a Bump) -> Vec<Candidate<'a>> {
    let (dialect, mut rows) = (Dialect { separator, padded: true }, Vec::new());
    while start < sample.len()
        && rows.len() < SAMPLE_ROWS
        && let RowEnd::At(length) = dialect.row_end(&sample.as_bytes()[start..])
    {
        let text = &sample[start..start + length];
        if !dialect.is_blank(text.as_bytes()) {
            rows.push(Candidate { separator, text, cells: dialect.split(text, arena).cells, start });
        }
        start += length + 1;
    }
    rows
}

fn by_width<'r, 'a>(readings: &'r [Vec<Candidate<'a>>]) -> Option<&'r Candidate<'a>> {
    let usual_width = |rows: &'r Vec<Candidate<'a>>| {
        let mut counts = BTreeMap::new();
        rows.iter().for_each(|row| *counts.entry(row.cells.len()).or_insert(0) += 1);
        let (count, width) = counts.into_iter().map(|(width, count)| (count, width)).max()?;
        Some((rows, count, width))
    };
    let usual = readings.iter().filter_map(usual_width);
    let (rows, _, width) = usual.min_by_key(|(_, count, width)| Reverse((*width > 1, *count, *width)))?;
    // A spreadsheet pads a title with empty cells.
    let filled = |row: &Candidate<'_>| row.cells.iter().filter(|cell| !cell.is_empty()).count();
    let heads_table = |row: &&Candidate<'_>| row.cells.len() == width && filled(row) >= width.min(2);
    rows.iter().find(heads_table).or(rows.first())
}
