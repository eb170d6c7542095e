//! Parquet with a logical type for each column. Rows are held by column until they fill a row group.

use std::io::Write;
use std::sync::Arc;

use parquet::basic::{Compression, LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::column::writer::ColumnWriter;
use parquet::data_type::ByteArray;
use parquet::errors::Result;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::Type as Schema;

use crate::dimension::{Field, Table, Type, Value, Version};

const ROW_GROUP_BYTES: usize = 32 << 20;
/// The length of a UUID and of a wide decimal.
const FIXED_BYTES: i32 = 16;

pub struct ParquetWriter<W: Write + Send> {
    file: SerializedFileWriter<W>,
    columns: Vec<Held>,
    held_bytes: usize,
}

/// One column of the row group that is being filled.
#[derive(Default)]
struct Held {
    /// For each row, 1 if it has a value and 0 if it is null.
    levels: Vec<i16>,
    /// Each whole number, the bits of each double, or where each string of bytes ends.
    numbers: Vec<i64>,
    bytes: Vec<u8>,
}

impl<W: Write + Send> ParquetWriter<W> {
    pub fn new(table: &Table, out: W) -> Result<Self> {
        let fields = table.fields.iter().map(|field| schema_of(field).map(Arc::new)).collect::<Result<_>>()?;
        let schema = Schema::group_type_builder("dimension").with_fields(fields).build()?;
        let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
        let file = SerializedFileWriter::new(out, schema.into(), properties.into())?;
        Ok(Self { file, columns: table.fields.iter().map(|_| Held::default()).collect(), held_bytes: 0 })
    }

    pub fn write(&mut self, table: &Table, version: &Version<'_>) -> Result<()> {
        for (field, held) in table.fields.iter().zip(&mut self.columns) {
            let before = held.bytes.len();
            held.push(field.value(version), field.of_type);
            self.held_bytes += held.bytes.len() - before + size_of::<i64>() + size_of::<i16>();
        }
        if self.held_bytes >= ROW_GROUP_BYTES { self.write_row_group() } else { Ok(()) }
    }

    pub fn finish(mut self) -> Result<W> {
        if self.held_bytes > 0 {
            self.write_row_group()?;
        }
        self.file.into_inner()
    }

    fn write_row_group(&mut self) -> Result<()> {
        let mut group = self.file.next_row_group()?;
        for held in &mut self.columns {
            let mut column = group.next_column()?.expect("the schema has a column for each field");
            std::mem::take(held).write(column.untyped())?;
            column.close()?;
        }
        self.held_bytes = 0;
        group.close().map(drop)
    }
}

impl Held {
    fn push(&mut self, value: Value<'_>, of_type: Type) {
        let mut end_of = |bytes: &[u8]| {
            self.bytes.extend_from_slice(bytes);
            self.bytes.len() as i64
        };
        let number = match value {
            Value::Null => return self.levels.push(0),
            Value::Boolean(flag) => flag.into(),
            Value::Int(number) | Value::Date(number) => number.into(),
            Value::Long(number) | Value::Time(number) | Value::Timestamp(number) => number,
            Value::Float(number) => f64::from(number).to_bits() as i64,
            Value::Double(number) => number.to_bits() as i64,
            Value::Decimal { unscaled, .. } => match types_of(of_type).0 {
                Physical::FIXED_LEN_BYTE_ARRAY => end_of(&unscaled.to_be_bytes()),
                _ => unscaled as i64,
            },
            Value::Uuid(bytes) => end_of(&bytes),
            Value::Text(bytes) | Value::Json(bytes) | Value::Bytes(bytes) => end_of(bytes),
        };
        self.numbers.push(number);
        self.levels.push(1);
    }

    fn write(self, column: &mut ColumnWriter<'_>) -> Result<usize> {
        let (numbers, levels) = (&self.numbers, Some(&self.levels[..]));
        let (bytes, mut start) = (ByteArray::from(self.bytes), 0);
        let mut piece = |end: i64| {
            let from = std::mem::replace(&mut start, end as usize);
            bytes.slice(from, start - from)
        };
        let double = |bits: i64| f64::from_bits(bits as u64);
        macro_rules! write_each {
            ($writer:expr, $convert:expr) => {
                $writer.write_batch(&numbers.iter().copied().map($convert).collect::<Vec<_>>(), levels, None)
            };
        }
        match column {
            ColumnWriter::BoolColumnWriter(writer) => write_each!(writer, |number| number != 0),
            ColumnWriter::Int32ColumnWriter(writer) => write_each!(writer, |number| number as i32),
            ColumnWriter::Int64ColumnWriter(writer) => writer.write_batch(numbers, levels, None),
            ColumnWriter::FloatColumnWriter(writer) => write_each!(writer, |bits| double(bits) as f32),
            ColumnWriter::DoubleColumnWriter(writer) => write_each!(writer, double),
            ColumnWriter::ByteArrayColumnWriter(writer) => write_each!(writer, piece),
            ColumnWriter::FixedLenByteArrayColumnWriter(writer) => write_each!(writer, |end| piece(end).into()),
            ColumnWriter::Int96ColumnWriter(_) => unreachable!("no type is stored as INT96"),
        }
    }
}

fn schema_of(field: &Field) -> Result<Schema> {
    let (physical, logical) = types_of(field.of_type);
    let mut schema = Schema::primitive_type_builder(&field.name, physical)
        .with_logical_type(logical)
        .with_repetition(if field.nullable { Repetition::OPTIONAL } else { Repetition::REQUIRED });
    if physical == Physical::FIXED_LEN_BYTE_ARRAY {
        schema = schema.with_length(FIXED_BYTES);
    }
    if let Type::Decimal { precision, scale } = field.of_type {
        schema = schema.with_precision(precision.into()).with_scale(scale.into());
    }
    schema.build()
}

fn types_of(of_type: Type) -> (Physical, Option<LogicalType>) {
    match of_type {
        Type::String => (Physical::BYTE_ARRAY, Some(LogicalType::String)),
        Type::Json => (Physical::BYTE_ARRAY, Some(LogicalType::Json)),
        Type::Bytes => (Physical::BYTE_ARRAY, None),
        Type::Uuid => (Physical::FIXED_LEN_BYTE_ARRAY, Some(LogicalType::Uuid)),
        Type::Boolean => (Physical::BOOLEAN, None),
        Type::Int => (Physical::INT32, None),
        Type::Long => (Physical::INT64, None),
        Type::Float => (Physical::FLOAT, None),
        Type::Double => (Physical::DOUBLE, None),
        Type::Date => (Physical::INT32, Some(LogicalType::Date)),
        Type::Time => (Physical::INT64, Some(LogicalType::time(false, TimeUnit::MICROS))),
        Type::Timestamp => (Physical::INT64, Some(LogicalType::timestamp(true, TimeUnit::MICROS))),
        Type::Decimal { precision, scale } => {
            let physical = match precision {
                ..=9 => Physical::INT32,
                10..=18 => Physical::INT64,
                _ => Physical::FIXED_LEN_BYTE_ARRAY,
            };
            (physical, Some(LogicalType::decimal(scale.into(), precision.into())))
        }
    }
}
