//! From a record's wanted fields to a change, whatever format they came in.

use bumpalo::Bump;

use super::evaluate;
use crate::config::{Condition, Feed, Operand, Origin, Source, TimeFrom};

use crate::dimension::{
    Action, Cell, Change, Code, Fault, Kind, Position, Raw, Role, Row, Rules, Sequence, Type, Value,
};

/// What Debezium makes up for a column that cannot be null, apart from zeros.
const BLANKS: [&str; 4] = ["", "false", "1970-01-01", "1970-01-01T00:00:00Z"];

#[derive(Clone, Copy, Debug)]
pub struct Mapper<'a> {
    pub rules: &'a Rules,
    pub source: &'a Source,
    pub arena: &'a Bump,
}

/// What is known of a change apart from its fields.
#[derive(Clone, Copy, Debug)]
pub struct Circumstances {
    pub action: Action,
    /// The record's own time: Kafka's timestamp, or a file's date.
    pub time: i64,
    pub now: i64,
    pub position: Position,
    pub committed: Option<i64>,
}

impl Circumstances {
    pub fn plain(action: Action, time: i64, now: i64) -> Self {
        Self { action, time, now, position: Position::default(), committed: None }
    }
}

impl<'a> Mapper<'a> {
    /// `None` if the filter does not pass the row.
    #[inline]
    pub fn change(&self, fields: &[Raw<'a>], about: &Circumstances) -> Result<Option<Change<'a>>, Fault> {
        let Self { rules, source, arena } = *self;
        let marked = !source.delete_when.is_empty() && source.delete_when.iter().all(|when| self.holds(when, fields));
        let action = if marked { Action::Delete } else { about.action };
        let (row, mut faults) = self.row(fields, |_| true);
        if action == Action::Delete {
            faults.retain(|(column, _)| rules.columns[*column].kind == Kind::Key);
        } else if let Some(filter) = &source.filter {
            // A row that the filter turns away need not fit the columns, but for those that the filter reads.
            let reads = |column: usize| filter.variables.iter().any(|(_, operand)| *operand == Operand::Column(column));
            if !faults.iter().any(|(column, _)| reads(*column)) && !evaluate::passes(filter, self, row, fields)? {
                return Ok(None);
            }
        }
        if let Some((_, fault)) = faults.into_iter().next() {
            return Err(fault);
        }
        self.require_key(row)?;
        let business_time = self.time(fields, about)?;
        if let Some(column) = source.business_date {
            row[column] = Cell::of(Value::Timestamp(business_time), arena);
        }
        let is_unavailable = |feed: &&Feed| matches!(self.field(feed, fields), Raw::Unavailable);
        let any_unavailable = fields.iter().any(|field| matches!(field, Raw::Unavailable));
        Ok(Some(Change {
            action,
            row,
            source: source.rule.id,
            time: source.effective(business_time),
            sequence: self.sequence(fields, action)?,
            position: about.position,
            committed: about.committed,
            snapshot: 0,
            unavailable: any_unavailable
                .then(|| source.feeds.iter().find(is_unavailable))
                .flatten()
                .map(|feed| feed.column),
        }))
    }

    /// Whether any key columns come from fields that are `in_doubt`, and all of those are null, empty or zero.
    pub fn has_blank_key(&self, fields: &[Raw<'a>], in_doubt: impl Fn(usize) -> bool) -> bool {
        let is_doubted = |feed: &&Feed| {
            self.rules.columns[feed.column].kind == Kind::Key
                && matches!(&feed.origin, Origin::Fields(choices) if choices.iter().all(|field| in_doubt(*field)))
        };
        let is_blank = |feed: &Feed| {
            let of_type = self.rules.columns[feed.column].of_type;
            let Ok(cell) = self.field(feed, fields).to_cell(of_type, &feed.spelling, self.arena) else { return true };
            let text = cell.value(of_type).to_string();
            BLANKS.contains(&&*text) || (text.starts_with('0') && text.trim_matches(['0', '.', ':', '-']).is_empty())
        };
        let mut doubted = self.source.feeds.iter().filter(is_doubted).peekable();
        doubted.peek().is_some() && doubted.all(is_blank)
    }

    /// A row in which the key columns, at least, have values, if the fields give them.
    pub fn key_row(&self, fields: &[Raw<'a>]) -> Option<Row<'a>> {
        let is_key = |feed: &Feed| self.rules.columns[feed.column].kind == Kind::Key;
        let is_derived =
            self.source.feeds.iter().any(|feed| is_key(feed) && matches!(feed.origin, Origin::Expression(_)));
        let (row, _) = self.row(fields, |feed| is_derived || is_key(feed));
        self.require_key(row).is_ok().then_some(row)
    }

    /// Whether this wanted field can bear on the business key.
    pub fn key_may_need(&self, field: usize) -> bool {
        let mut key_feeds = self.source.feeds.iter().filter(|feed| self.rules.columns[feed.column].kind == Kind::Key);
        key_feeds.any(|feed| match &feed.origin {
            Origin::Fields(fields) => fields.contains(&field),
            Origin::Constant(_) => false,
            Origin::Expression(_) => true,
        })
    }

    /// Fills every needed column that can be filled, and says what is wrong with the others.
    #[inline]
    fn row(&self, fields: &[Raw<'a>], is_needed: impl Fn(&Feed) -> bool) -> (&'a mut [Cell<'a>], Vec<(usize, Fault)>) {
        let row = self.arena.alloc_slice_fill_copy(self.rules.columns.len(), Cell::Absent);
        let mut faults = Vec::new();
        for feed in self.source.feeds.iter().filter(|feed| is_needed(feed)) {
            if let Err(fault) = self.fill(feed, row, fields) {
                faults.push((feed.column, fault));
            }
        }
        (row, faults)
    }

    /// It stores the cell itself, since reading one back out of a `Result` stalls the processor.
    #[inline(always)]
    fn fill(&self, feed: &'a Feed, row: &mut [Cell<'a>], fields: &[Raw<'a>]) -> Result<(), Fault> {
        let column = &self.rules.columns[feed.column];
        let raw = match &feed.origin {
            Origin::Fields(_) => self.field(feed, fields),
            Origin::Constant(constant) => {
                row[feed.column] = constant.cell();
                return Ok(());
            }
            Origin::Expression(expression) => evaluate::derive(expression, column, self, row, fields)?,
        };
        match raw.to_cell(column.of_type, &feed.spelling, self.arena) {
            Ok(Cell::Value(bytes)) => row[feed.column] = Cell::Value(bytes),
            Ok(Cell::Absent) => row[feed.column] = Cell::Absent,
            Ok(Cell::Null) if feed.ignore_nulls => row[feed.column] = Cell::Absent,
            Ok(Cell::Null) => {
                let needs_value = column.not_null && self.source.rule.role == Role::Master;
                if needs_value && column.default.cell() == Cell::Null {
                    return Err(Code::NullValue.in_column(&column.name, "it is `not_null`, but the value is null"));
                }
                row[feed.column] = column.default.cell();
            }
            Err(cause) => return Err(Code::WrongType.in_column(&column.name, cause)),
        }
        Ok(())
    }

    #[inline]
    fn field(&self, feed: &Feed, fields: &[Raw<'a>]) -> Raw<'a> {
        let Origin::Fields(choices) = &feed.origin else { return Raw::Absent };
        let mut values = choices.iter().map(|choice| fields[*choice]);
        values.find(|value| !matches!(value, Raw::Absent)).unwrap_or(Raw::Absent)
    }

    #[inline]
    fn require_key(&self, row: &[Cell<'_>]) -> Result<(), Fault> {
        self.rules.key.iter().try_for_each(|index| {
            let cause = match row[*index] {
                Cell::Value(_) => return Ok(()),
                Cell::Null => "it is part of the business key, but the value is null",
                Cell::Absent => "it is part of the business key, but the record has no value for it",
            };
            Err(Code::NullKey.in_column(&self.rules.columns[*index].name, cause))
        })
    }

    fn holds(&self, condition: &Condition, fields: &[Raw<'a>]) -> bool {
        condition.any_of.iter().any(|(of_type, wanted)| {
            let cell = fields[condition.field].to_cell(*of_type, &self.source.spelling, self.arena);
            cell.is_ok_and(|cell| cell == wanted.cell())
        })
    }

    #[inline]
    fn time(&self, fields: &[Raw<'a>], about: &Circumstances) -> Result<i64, Fault> {
        let logged = about.committed.unwrap_or(about.time);
        let (field, spelling) = match &self.source.time {
            TimeFrom::Log => return Ok(logged),
            TimeFrom::WallClock => return Ok(about.now),
            TimeFrom::Field(field, spelling) if about.action == Action::Delete => {
                // A deleted row holds the time of its last update, if any. MySQL's commit times are cut to seconds.
                let updated = fields[*field].to_value(Type::Timestamp, spelling, self.arena);
                return Ok(if let Ok(Value::Timestamp(updated)) = updated { logged.max(updated + 1) } else { logged });
            }
            TimeFrom::Field(field, spelling) => (*field, spelling),
        };
        let fault = |cause: &str| Code::BadTime.in_column(&self.source.wanted.fields[field].name, cause);
        let cell = fields[field].to_cell(Type::Timestamp, spelling, self.arena).map_err(|cause| fault(&cause))?;
        match cell.value(Type::Timestamp) {
            Value::Timestamp(time) => Ok(time),
            _ => Err(fault("it is the `time_column`, but the record has no value for it")),
        }
    }

    #[inline]
    fn sequence(&self, fields: &[Raw<'a>], action: Action) -> Result<Sequence<'a>, Fault> {
        let Some(field) = self.source.sequence else { return Ok(Sequence::None) };
        let cause = "it is the `sequence_column`, but the record has no number, time or text for it";
        match fields[field].to_sequence(&self.source.spelling, self.arena) {
            Some(sequence) => Ok(sequence),
            None if action == Action::Delete => Ok(Sequence::None),
            None => Err(Code::BadTime.in_column(&self.source.wanted.fields[field].name, cause)),
        }
    }
}
