//! Reads a dimension's events back into rows of its table.

use bumpalo::Bump;

use super::batch::Edit;
use crate::codec::{Decoder, Record, Undecoded};
use crate::config::spec::Format;
use crate::config::{ConfigError, Source};
use crate::dimension::{Cell, Code, EventKind, Raw, Spelling, Type, Value};
use crate::warehouse::{PackedRow, Target, TargetColumn};

pub struct EventReader<'t> {
    target: &'t Target,
    source: Source,
    values: Decoder,
    keys: Decoder,
    /// For each column, the wanted field of its name, then those of the names that older events have for it.
    fields: Vec<Vec<usize>>,
    kind: Option<usize>,
    spelling: Spelling,
    row: Vec<u8>,
}

#[derive(Clone, Copy, Debug)]
pub struct ReadEvent<'a> {
    pub edit: Edit<'a>,
    /// The business key. A tombstone has none.
    pub member: &'a [u8],
}

impl<'t> EventReader<'t> {
    pub fn new(target: &'t Target, format: Format) -> Result<Self, ConfigError> {
        let dimension = &target.dimension;
        let mut source = Source::of_events(dimension, format)?;
        let mut want = |name: &String| source.wanted.want_field(name);
        let kind = dimension.rules.table.event_name.as_ref().map(&mut want);
        let want_all = |TargetColumn { field, .. }: &TargetColumn| {
            let former =
                [Vec::from_iter(dimension.renamed_from(&field.name)), dimension.fed_from(&field.name)].concat();
            [&field.name].into_iter().chain(&former).map(&mut want).collect()
        };
        let fields = target.columns.iter().map(want_all).collect();
        let (values, keys) = (Decoder::new(&source), Decoder::new(&source));
        Ok(Self { target, source, values, keys, fields, kind, spelling: Spelling::default(), row: Vec::new() })
    }

    #[inline]
    pub fn read<'a>(&'a mut self, record: &Record<'a>, arena: &'a Bump) -> Result<ReadEvent<'a>, Undecoded> {
        let Self { target, source, values, keys, fields, kind, spelling, row } = self;
        let value = record.value.filter(|value| !value.is_empty());
        let raws = value.map(|value| values.fields(value, source, arena)).transpose()?.flatten();
        let key_of = |raws: &[Raw<'_>]| raws[fields[0][0]].as_i64();
        let key = match (raws.and_then(key_of), record.key) {
            (None, Some(key)) => keys.fields(key, source, arena)?.and_then(key_of),
            (key, _) => key,
        };
        let key = key.ok_or_else(|| Code::NullKey.because("it has no surrogate key, so it is not an event"))?;
        let Some(raws) = raws else { return Ok(ReadEvent { edit: Edit::of(key, &[]), member: &[] }) };

        let rules = &target.dimension.rules;
        let has_schema =
            source.spec.format == Format::Avro || value.is_some_and(|all| all.starts_with(b"{\"schema\":{"));
        let key_cells = arena.alloc_slice_fill_copy(rules.columns.len(), Cell::Null);
        row.clear();
        for (index, (TargetColumn { field, .. }, names)) in target.columns.iter().zip(&*fields).enumerate() {
            let raw = match names.iter().map(|name| raws[*name]).find(|raw| !raw.is_missing()) {
                _ if index == 0 => Raw::Typed(Value::Long(key)),
                raw => raw.unwrap_or(Raw::Null),
            };
            let cell = match raw {
                // A schema has JSON as text. Without one, JSON stands as it is, so text is a JSON string.
                Raw::Text(text) if field.of_type == Type::Json && !has_schema => {
                    Cell::Value(arena.alloc_str(&serde_json::Value::from(text).to_string()).as_bytes())
                }
                _ => raw
                    .to_cell(field.of_type, spelling, arena)
                    .map_err(|cause| Code::WrongType.in_column(&field.name, cause))?,
            };
            PackedRow::push(cell, field.of_type, row);
            if let Some(part) = target.business_key.iter().position(|column| *column == index) {
                key_cells[rules.key[part]] = cell;
            }
        }
        // An unknown member can be inserted again.
        let is_new = key > 0 && kind.is_some_and(|kind| raws[kind] == Raw::Text(EventKind::Insert.name()));
        Ok(ReadEvent { edit: Edit { is_new, ..Edit::of(key, row) }, member: rules.member_key(key_cells, arena) })
    }
}
