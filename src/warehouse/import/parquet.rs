//! The rows of a Parquet file with plain columns.

use std::fs::File;
use std::path::Path;

use bumpalo::Bump;
use parquet::basic::{ConvertedType, Repetition, Type as Physical};
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::Field;
use parquet::record::reader::RowIter;

use super::{ImportError, Input};
use crate::codec::file::FileError;
use crate::dimension::{Raw, Value, signed_from_bytes};

pub struct ParquetInput {
    names: Vec<String>,
    rows: RowIter<'static>,
}

impl ParquetInput {
    pub fn open(path: &Path) -> Result<Self, FileError> {
        let file = SerializedFileReader::new(File::open(path).map_err(FileError::Unreadable)?);
        let file = file.map_err(|error| FileError::Unfit(error.to_string()))?;
        let mut names = Vec::new();
        for field in file.metadata().file_metadata().schema().get_fields() {
            let (info, name) = (field.get_basic_info(), field.name());
            // The library reads INT96 only to the millisecond.
            let is_plain = field.is_primitive()
                && field.get_physical_type() != Physical::INT96
                && info.converted_type() != ConvertedType::INTERVAL
                && info.repetition() != Repetition::REPEATED;
            if !is_plain {
                let cause = format!("column `{name}` is nested, an interval or INT96; write it as text or a timestamp");
                return Err(FileError::Unfit(cause));
            }
            names.push(name.to_owned());
        }
        Ok(Self { names, rows: RowIter::from_file_into(Box::new(file)) })
    }
}

impl Input for ParquetInput {
    fn names(&self) -> Vec<String> {
        self.names.clone()
    }

    fn next<'a>(&mut self, arena: &'a Bump) -> Result<Option<&'a [Raw<'a>]>, ImportError> {
        // The library's message may quote a value.
        let row = self.rows.next().transpose().map_err(|_| {
            FileError::Unfit("a row is damaged, or is compressed with something other than Snappy".into())
        })?;
        Ok(row.map(|row| &*arena.alloc_slice_fill_iter(row.into_columns().iter().map(|(_, field)| raw(field, arena)))))
    }
}

fn raw<'a>(field: &Field, arena: &'a Bump) -> Raw<'a> {
    let clock = |nanos| Raw::Clock { nanos, zoned: true };
    Raw::Typed(match *field {
        Field::Null => Value::Null,
        Field::Bool(flag) => return Raw::Boolean(flag),
        Field::Str(ref text) => return Raw::Text(arena.alloc_str(text)),
        Field::Bytes(ref bytes) => Value::Bytes(arena.alloc_slice_copy(bytes.data())),
        Field::Int(number) => Value::Int(number),
        Field::Long(number) => Value::Long(number),
        Field::Float(number) => Value::Float(number),
        Field::Double(number) => Value::Double(number),
        Field::Decimal(ref number) if number.precision() <= 38 => {
            Value::Decimal { unscaled: signed_from_bytes(number.data()), scale: number.scale() as u8 }
        }
        Field::Date(days) => Value::Date(days),
        Field::TimeMillis(millis) => Value::Time(i64::from(millis) * 1000),
        Field::TimeMicros(micros) => Value::Time(micros),
        Field::TimestampMillis(millis) => return clock(i128::from(millis) * 1_000_000),
        Field::TimestampMicros(micros) => return clock(i128::from(micros) * 1000),
        ref number => return Raw::Number(arena.alloc_str(&number.to_string())),
    })
}
