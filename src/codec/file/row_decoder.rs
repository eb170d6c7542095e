//! From the rows of one file to changes.

use super::{CsvHeader, Dialect, FileError, Shape};
use crate::codec::json::JsonReader;
use crate::codec::{Circumstances, Decoded, Decoder, Mapper, Record, Undecoded};
use crate::config::{Source, nearest};
use crate::dimension::{Action, Code, Column, Fault, Raw, Row};

#[derive(Debug)]
pub enum RowDecoder {
    /// The reader finds the key of a row that the decoder may reject.
    JsonLines(Box<(Decoder, JsonReader)>),
    Csv {
        dialect: Dialect,
        /// The wanted field that each cell fills.
        wanted: Vec<Option<usize>>,
        /// How many cells must be read to have the key, once that is worked out.
        key_cells: Option<usize>,
    },
}

impl RowDecoder {
    pub fn new(shape: &Shape, source: &Source) -> Self {
        let Shape::Csv(CsvHeader { dialect, names, .. }) = shape else {
            return Self::JsonLines(Box::new((Decoder::json(source), JsonReader::new(source))));
        };
        let find = |(position, name): (usize, &String)| match name.is_empty() && !source.wanted.by_position() {
            true => None,
            false => source.wanted.find(name, Some(position)).wanted,
        };
        Self::Csv { dialect: *dialect, wanted: names.iter().enumerate().map(find).collect(), key_cells: None }
    }

    /// Like `new`, but refuses a header that lacks what the source needs, or has it twice.
    pub fn checked(shape: &Shape, source: &Source, columns: &[Column]) -> Result<Self, FileError> {
        let decoder = Self::new(shape, source);
        let (Self::Csv { wanted, .. }, Shape::Csv(CsvHeader { names, .. })) = (&decoder, shape) else {
            return Ok(decoder);
        };
        for (position, field) in wanted.iter().enumerate().filter(|(_, field)| field.is_some()) {
            if let Some(first) = wanted[..position].iter().position(|earlier| earlier == field) {
                return Err(FileError::Unfit(format!(
                    "fields {} and {} of its header, `{}` and `{}`, count as one name; rename one, or make the \
                     source's `matching` stricter",
                    first + 1,
                    position + 1,
                    names[first],
                    names[position]
                )));
            }
        }
        // Where nothing matches, the "header" may be a row, whose values stay out of the message.
        let is_header = wanted.iter().any(Option::is_some);
        let spare = names.iter().zip(wanted).filter(|(name, field)| field.is_none() && !name.is_empty());
        let lacks = source.lacks(columns, |field| wanted.contains(&Some(field)));
        let lacks = lacks.iter().map(|(user, field)| {
            let is_near = |name: &&str| is_header || strsim::jaro_winkler(&name.to_lowercase(), field) > 0.7;
            let hint = nearest(field, spare.clone().map(|(name, _)| name.as_str()).filter(is_near));
            format!("its header has no field `{field}` for {user}{}", if hint.is_empty() { "." } else { &hint })
        });
        match lacks.collect::<Vec<_>>().join(" And ") {
            lacks if lacks.is_empty() => Ok(decoder),
            lacks => Err(FileError::Unfit(format!("{lacks} Mend the header, or name the field with `from`"))),
        }
    }

    /// `time` is the file's.
    #[inline]
    pub fn decode<'a>(
        &mut self,
        text: &'a [u8],
        mapper: &Mapper<'a>,
        time: i64,
        now: i64,
    ) -> Result<Decoded<'a>, Fault> {
        match self {
            Self::JsonLines(json) => {
                let record = Record { timestamp: time, value: Some(text), ..Record::default() };
                json.0.decode(&record, mapper, now).map_err(|undecoded| match undecoded {
                    Undecoded::Fault(fault) => fault,
                    Undecoded::Registry(_) => unreachable!("JSON needs no registry"),
                })
            }
            Self::Csv { dialect, wanted, .. } => {
                let CsvRow { fields, cells, has_stray_quote } = read_csv(dialect, wanted, text, usize::MAX, mapper)?;
                if has_stray_quote {
                    let cause = "a cell goes on after its closing quote; double the quotes inside a cell";
                    return Err(Code::Malformed.because(cause));
                }
                if cells != wanted.len() {
                    let cause = format_args!("the row has {cells} fields, but the header has {}", wanted.len());
                    return Err(Code::Malformed.because(cause));
                }
                let change = mapper.change(fields, &Circumstances::plain(Action::Upsert, time, now))?;
                Ok(change.map_or(Decoded::Filtered, Decoded::Change))
            }
        }
    }

    /// A row with the key columns filled, if they can be read. The rest of it may be at fault.
    #[inline]
    pub fn key<'a>(&mut self, text: &'a [u8], mapper: &Mapper<'a>) -> Option<Row<'a>> {
        let Mapper { source, arena, .. } = *mapper;
        match self {
            Self::JsonLines(json) => {
                let mended = || &*arena.alloc_str(&String::from_utf8_lossy(text));
                let text = simdutf8::basic::from_utf8(text).unwrap_or_else(|_| mended());
                mapper.key_row(json.1.read(text.as_bytes(), source.spec.envelope, source, arena).ok()??.fields)
            }
            Self::Csv { dialect, wanted, key_cells } => {
                let feeds_key = |field: &Option<usize>| field.is_some_and(|field| mapper.key_may_need(field));
                let most =
                    *key_cells.get_or_insert_with(|| wanted.iter().rposition(feeds_key).map_or(0, |last| last + 1));
                mapper.key_row(read_csv(dialect, wanted, text, most, mapper).ok()?.fields)
            }
        }
    }
}

struct CsvRow<'a> {
    /// The wanted fields, as far as the row has them.
    fields: &'a [Raw<'a>],
    cells: usize,
    has_stray_quote: bool,
}

#[inline]
fn read_csv<'a>(
    dialect: &Dialect,
    wanted: &[Option<usize>],
    text: &'a [u8],
    most_cells: usize,
    mapper: &Mapper<'a>,
) -> Result<CsvRow<'a>, Fault> {
    let text = simdutf8::basic::from_utf8(text).map_err(|_| Code::Malformed.because("the row is not UTF-8"))?;
    let (fields, mut cells) = (mapper.arena.alloc_slice_fill_copy(mapper.source.wanted.fields.len(), Raw::Absent), 0);
    let has_stray_quote = dialect.visit_cells(text, most_cells, mapper.arena, |position, cell| {
        cells += 1;
        if let Some(Some(field)) = wanted.get(position) {
            fields[*field] = if cell.is_empty() { Raw::Null } else { Raw::Text(cell) };
        }
    });
    Ok(CsvRow { fields, cells, has_stray_quote })
}
