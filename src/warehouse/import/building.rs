//! Makes each member's timeline of its rows, as if the dimension had been ours all along.

use std::sync::Arc;

use bumpalo::Bump;

use super::mapping::Mapping;
use super::staging::{Draft, for_each_member};
use super::{Checked, ImportError};
use crate::config::Dimension;
use crate::dimension::{Cell, Entry, Kind, Order, Presence, Row, Sequence, Span, Value, Version};
use crate::pipeline::{Binding, Outbox, Shard};
use crate::state::{Checkpoint, Edit, Files, Key, MemoryDisk, StoredPast};

/// One member, as it is to be stored and published.
#[derive(Debug)]
pub struct Built<'a> {
    pub key: &'a [u8],
    pub records: Vec<Edit<'a>>,
    pub versions: Vec<Version<'a>>,
    pub output_partition: i32,
}

/// Returns the checkpoint that the first shard starts from. `out` gets the unknown members' events.
pub fn build(
    checked: Checked<'_>,
    binding: &Arc<Binding>,
    out: &mut Outbox,
    mut write: impl FnMut(Built<'_>) -> Result<(), ImportError>,
) -> Result<Checkpoint, ImportError> {
    let Checked { import, cutover, mapping, mut numbering, drafts, .. } = checked;
    let (dimension, manifest, mut scratch) = (import.dimension, &binding.manifest, Vec::new());
    let rules = &dimension.rules;
    let mut empty = Shard::open(binding.clone(), 0, Arc::new(MemoryDisk::default()))?;
    empty.publish_unknown_members(out).map_err(|fault| ImportError::Refused(fault.message))?;
    for_each_member(drafts, |key, drafts, arena| {
        let mut member = StoredPast::member(&empty.state, key, &[], arena)?;
        member.facts = numbering.number(drafts).map_err(|fault| ImportError::Refused(fault.message))?;
        member.facts.output_partition = manifest.partition_of(key) % binding.outputs[0].partitions;
        member.timeline.entries.extend(entries(dimension, &mapping, drafts, arena));
        // The changes behind these versions are not known, so none can be spliced in among them.
        let known_until = member.newest().map(|newest| newest.time).max(import.cutover);
        member.facts.forgotten_before = known_until.filter(|_| rules.order == Order::Time).map(|time| time + 1);
        let (versions, mut records) = (member.versions().collect(), Vec::new());
        let head = StoredPast::encode(&mut member, rules, &mut scratch, &mut records)?;
        records.push(Edit { key: Key::Head(key).encode(arena), value: head });
        write(Built { key, records, versions, output_partition: member.facts.output_partition })
    })?;
    // A file from before the cutover is then refused, as one that comes out of order.
    let files = dimension
        .sources
        .iter()
        .map(|source| (source.name.clone(), Files { time: cutover - source.offset, ..Files::default() }));
    Ok(Checkpoint {
        issued: numbering.issued(),
        cutover: Some(cutover),
        files: files.collect(),
        ..empty.state.checkpoint
    })
}

/// One entry for each version, and one for each gap.
fn entries<'a>(dimension: &Dimension, mapping: &Mapping, drafts: &[Draft<'a>], arena: &'a Bump) -> Vec<Entry<'a>> {
    let (mut entries, mut span) = (Vec::new(), Span::default());
    let (newest, source) = (&drafts[drafts.len() - 1], dimension.sources[0].rule.id);
    for (index, draft) in drafts.iter().enumerate() {
        span = Span {
            presence: if draft.is_deleted { Presence::Marker } else { Presence::Live },
            from: draft.from.unwrap_or_default(),
            key: draft.key.unwrap_or_default(),
            previous_key: span.key,
            number: span.number + 1,
            updated: draft.updated.filter(|_| dimension.rules.table.shows_updated_at()).unwrap_or(0),
        };
        let row = complete(dimension, mapping, draft, newest, arena);
        let entry = |span: Span| {
            let deletes = span.presence != Presence::Live;
            Entry { time: span.from, sequence: Sequence::None, source, deletes, given: None, row, span }
        };
        entries.push(entry(span));
        let gap = draft.to.filter(|to| drafts.get(index + 1).is_none_or(|next| next.from != Some(*to)));
        entries.extend(gap.map(|from| entry(Span { presence: Presence::Gap, from, updated: 0, ..span })));
    }
    entries
}

/// Fills in what the table lacks, so that a source that has not changed changes nothing.
fn complete<'a>(
    dimension: &Dimension,
    mapping: &Mapping,
    draft: &Draft<'a>,
    newest: &Draft<'a>,
    arena: &'a Bump,
) -> Row<'a> {
    let row = arena.alloc_slice_copy(draft.row);
    for (index, column) in
        dimension.rules.columns.iter().enumerate().filter(|(index, _)| draft.row[*index] == Cell::Null)
    {
        let is_lacking = mapping.columns[index].is_none();
        let cannot_be_null = column.not_null || column.default.cell() != Cell::Null;
        row[index] = match column.kind {
            Kind::Inferred => Cell::FALSE,
            Kind::CurrentOf(of) if is_lacking => newest.row[of],
            _ if is_lacking && dimension.sources[0].business_date == Some(index) => {
                Cell::of(Value::Timestamp(draft.from.unwrap_or_default()), arena)
            }
            // As for a column that is newer than the row, the first value fills the version that it finds.
            kind if kind.is_supplied() && index < dimension.spec.columns.len() && (is_lacking || cannot_be_null) => {
                Cell::Absent
            }
            _ => Cell::Null,
        };
    }
    row
}
