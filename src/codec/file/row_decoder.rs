//! From the rows of one file to changes.

use bumpalo::Bump;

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
        Self::Csv { dialect: *dialect, wanted: names.iter().enumerate().map(find).collect() }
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
            Self::Csv { dialect, wanted } => {
                let (fields, fault) = csv_fields(dialect, wanted, text, mapper.source, mapper.arena);
                fault.map_or(Ok(()), Err)?;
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
            Self::Csv { dialect, wanted } => mapper.key_row(csv_fields(dialect, wanted, text, source, arena).0),
        }
    }
}

/// The wanted fields, as far as the row has them, and what is wrong with it.
#[inline]
fn csv_fields<'a>(
    dialect: &Dialect,
    wanted: &[Option<usize>],
    text: &'a [u8],
    source: &Source,
    arena: &'a Bump,
) -> (&'a [Raw<'a>], Option<Fault>) {
    let fields = arena.alloc_slice_fill_copy(source.wanted.fields.len(), Raw::Absent);
    let Ok(text) = simdutf8::basic::from_utf8(text) else {
        return (fields, Some(Code::Malformed.because("the row is not UTF-8")));
    };
    let row = dialect.split(text, arena);
    for (cell, field) in row.cells.iter().zip(wanted) {
        field.inspect(|field| fields[*field] = if cell.is_empty() { Raw::Null } else { Raw::Text(cell) });
    }
    let fault = match (row.cells.len(), wanted.len()) {
        _ if row.has_stray_quote => {
            Some(Code::Malformed.because("a cell goes on after its closing quote; double the quotes inside a cell"))
        }
        (has, needs) if has != needs => {
            Some(Code::Malformed.because(format_args!("the row has {has} fields, but the header has {needs}")))
        }
        _ => None,
    };
    (fields, fault)
}
