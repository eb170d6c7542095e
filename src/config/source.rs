//! Compiles a source: which field feeds which column, and where a change's time comes from.

use std::sync::{Arc, Once};

use jiff::tz::TimeZone;

use super::columns::{constant, index_of, natural_type};
use super::names::check_topic_name;
use super::spec::{DimensionSpec, FeedSpec, SourceSpec};
use super::table::InternalColumns;
use super::{ConfigError, Expression, Operand, Schemas, WantedFields, nearest, require};
use crate::dimension::calendar::{EARLIEST, LATEST};
use crate::dimension::{Column, Constant, Kind, Role, SourceId, SourceRule, Spelling, Type, Value};
use crate::registry::Registry;

#[derive(Debug)]
pub struct Source {
    pub name: String,
    pub rule: SourceRule,
    pub wanted: WantedFields,
    /// In the order in which they are worked out: expressions last.
    pub feeds: Vec<Feed>,
    pub time: TimeFrom,
    pub sequence: Option<usize>,
    /// Microseconds added to each change's time.
    pub offset: i64,
    pub delete_when: Vec<Condition>,
    pub filter: Option<Expression>,
    pub spelling: Spelling,
    /// The column that takes a change's time before the offset.
    pub business_date: Option<usize>,
    pub schemas: Schemas,
    /// As written, for the settings that need no compiling.
    pub spec: SourceSpec,
    warned: Once,
}

#[derive(Debug)]
pub struct Feed {
    pub column: usize,
    pub origin: Origin,
    pub spelling: Spelling,
    pub ignore_nulls: bool,
}

#[derive(Debug)]
pub enum Origin {
    /// The first of these wanted fields that the record has.
    Fields(Vec<usize>),
    Constant(Constant),
    Expression(Expression),
}

#[derive(Debug)]
pub enum TimeFrom {
    /// The database's commit time, or else the record's own.
    Log,
    WallClock,
    Field(usize, Spelling),
}

#[derive(Debug)]
pub struct Condition {
    pub field: usize,
    pub any_of: Vec<(Type, Constant)>,
}

impl Source {
    pub(super) fn compile(
        dimension_name: &str,
        index: usize,
        spec: &SourceSpec,
        dimension: &DimensionSpec,
        columns: &[Column],
        internal: &InternalColumns,
        registry: Option<&Arc<Registry>>,
    ) -> Result<Self, ConfigError> {
        spec.topic.as_deref().map(check_topic_name).transpose()?;
        spec.columns.keys().try_for_each(|name| index_of(dimension, name).map(drop))?;
        require!(spec.decimal_separator.is_none_or(|point| ".,".contains(point)), "`decimal_separator` is `.` or `,`");
        require!(
            spec.sequence_column.is_none() || spec.time_column.is_some(),
            "`sequence_column` needs a `time_column`"
        );
        require!(!spec.wall_clock || spec.time_column.is_none(), "give `wall_clock` or `time_column`, not both");
        let name = spec.name.as_ref().or(spec.topic.as_ref()).map_or("files", String::as_str).to_owned();
        let mut wanted = WantedFields::new(format!("dimension {dimension_name}, source {name}"), spec.matching.clone());
        let base = Spelling {
            truncate_times: spec.truncate_times,
            decimal_separator: spec.decimal_separator,
            ..Spelling::default()
        };
        let spelling = respell(&base, &spec.time_format, &spec.time_zone)?;
        let mut feeds = compile_feeds(spec, dimension, columns, &spelling, &mut wanted)?;

        let time = match &spec.time_column {
            Some(field) => {
                let index = wanted.want_field(field);
                wanted.fields[index].of_type.get_or_insert(Type::Timestamp);
                let fed =
                    feeds.iter().find(|feed| matches!(&feed.origin, Origin::Fields(fields) if fields.contains(&index)));
                let own = fed.map_or(&spelling, |feed| &feed.spelling);
                TimeFrom::Field(index, Spelling { truncate_times: true, ..own.clone() })
            }
            None if spec.wall_clock => TimeFrom::WallClock,
            None => TimeFrom::Log,
        };
        let bind = |name: &str| operand(name, &feeds, columns, &mut wanted);
        let filter = spec.filter.as_deref().map(|text| Expression::compile(text, bind)).transpose();
        let filter = filter.map_err(|error| error.at("filter"))?;
        if let Some(column) = internal.source {
            let origin = match &spec.name_from {
                Some(field) => Origin::Fields(vec![wanted.want_field(field)]),
                None => Origin::Constant(Constant::of(Value::Text(name.as_bytes()))),
            };
            feeds.push(Feed { column, origin, spelling: base, ignore_nulls: false });
        }
        if let Some(column) = internal.imported_key {
            let origin = Origin::Constant(Constant::default());
            feeds.push(Feed { column, origin, spelling: Spelling::default(), ignore_nulls: false });
        }
        let mut delete_when = Vec::new();
        for (field, values) in &spec.delete_when {
            let typed = |value| constant(value, natural_type(value)).map(|cell| (natural_type(value), cell));
            let any_of = values.iter().map(typed).collect::<Result<_, _>>()?;
            delete_when.push(Condition { field: wanted.want_field(field), any_of });
        }
        let rule = SourceRule {
            id: SourceId::named(&name),
            priority: spec.priority.map_or(1, u32::from),
            role: spec.role,
            place: spec.order.unwrap_or(index as u32 + 1),
        };
        Ok(Self {
            sequence: spec.sequence_column.as_ref().map(|field| wanted.want_field(field)),
            offset: spec.offset.map_or(0, |offset| offset.micros),
            business_date: internal.business_date,
            schemas: Schemas::compile(spec, registry)?,
            spec: spec.clone(),
            warned: Once::new(),
            name,
            rule,
            wanted,
            feeds,
            time,
            delete_when,
            filter,
            spelling,
        })
    }

    /// For reading a dimension's own events back. It wants no field yet, and feeds no column.
    pub fn of_events(dimension: &super::Dimension, format: super::spec::Format) -> Result<Self, ConfigError> {
        let super::Dimension { name, spec, rules, registry, .. } = dimension;
        let (events, internal) = (SourceSpec { format, ..SourceSpec::default() }, InternalColumns::default());
        let source = Self::compile(name, 0, &events, spec, &rules.columns, &internal, registry.as_ref())?;
        let mut wanted = WantedFields::new(format!("the sink of dimension {name}"), events.matching);
        wanted.is_verbatim = true;
        Ok(Self { wanted, feeds: Vec::new(), ..source })
    }

    /// When a change of this time takes effect.
    #[inline]
    pub fn effective(&self, time: i64) -> i64 {
        time.saturating_add(self.offset).clamp(EARLIEST, LATEST)
    }

    /// What the source needs but finds none of its fields for, given which wanted fields there are. Each is a phrase
    /// such as "column `tier`", with the name of the first field that would do.
    pub fn lacks(&self, columns: &[Column], has: impl Fn(usize) -> bool) -> Vec<(String, &str)> {
        let mut needs: Vec<(String, Vec<usize>)> = Vec::new();
        let fields_of = |expression: &Expression, user: &str| {
            expression.fields().map(|field| (user.to_owned(), vec![field])).collect::<Vec<_>>()
        };
        for feed in &self.feeds {
            let column = &columns[feed.column];
            let user = format!("column `{}`", column.name);
            match &feed.origin {
                // A transaction source is expected to know little more than the key.
                Origin::Fields(_) if self.rule.role == Role::Transaction && column.kind != Kind::Key => {}
                Origin::Fields(fields) if !fields.is_empty() => needs.push((user, fields.clone())),
                Origin::Expression(expression) => needs.extend(fields_of(expression, &user)),
                _ => {}
            }
        }
        needs.extend(self.filter.iter().flat_map(|filter| fields_of(filter, "`filter`")));
        if let TimeFrom::Field(field, _) = self.time {
            needs.push(("`time_column`".into(), vec![field]));
        }
        needs.extend(self.sequence.map(|field| ("`sequence_column`".into(), vec![field])));
        needs.retain(|(_, fields)| !fields.iter().any(|field| has(*field)));
        needs.into_iter().map(|(user, fields)| (user, self.wanted.fields[fields[0]].name.as_str())).collect()
    }

    /// Warns, once, of what no record has supplied. Old records may predate a field, so it is no error.
    pub fn warn_of_unsupplied(&self, columns: &[Column]) {
        if self.warned.is_completed() || !(0..self.wanted.fields.len()).any(|field| self.wanted.was_supplied(field)) {
            return;
        }
        self.warned.call_once(|| {
            let unmapped = self.wanted.unmapped();
            for (user, field) in self.lacks(columns, |field| self.wanted.was_supplied(field)) {
                let hint = nearest(field, unmapped.iter().map(String::as_str));
                tracing::warn!("{}: no record so far has the field `{field}` for {user}{hint}", self.wanted.label());
            }
        });
    }
}

fn compile_feeds(
    spec: &SourceSpec,
    dimension: &DimensionSpec,
    columns: &[Column],
    spelling: &Spelling,
    wanted: &mut WantedFields,
) -> Result<Vec<Feed>, ConfigError> {
    let supplied = dimension.columns.iter().enumerate().filter(|(index, _)| columns[*index].kind.is_supplied());
    let mut pending: Vec<_> = supplied
        .map(|(index, (name, column))| {
            let column = &column.0;
            let own = FeedSpec {
                from: column.from.clone(),
                value: column.value.clone(),
                expression: column.expression.clone(),
            };
            (index, column, spec.columns.get(name).map_or(own, |feed| feed.0.clone()))
        })
        .collect();
    // Columns matched by position must take their places before any name refers to them.
    pending.sort_by_key(|(_, _, feed)| (feed.expression.is_some(), feed.from.is_some()));
    let mut feeds: Vec<Feed> = Vec::new();
    let mut matched_by_name = hashbrown::HashMap::new();
    for (index, column, feed) in pending {
        let Column { name, of_type, .. } = &columns[index];
        let in_column = |error: ConfigError| error.at(format_args!("column `{name}`"));
        let origin = match (&feed.from, &feed.value, &feed.expression) {
            (Some(fields), None, None) => Origin::Fields(fields.iter().map(|field| wanted.want_field(field)).collect()),
            (None, Some(value), None) => Origin::Constant(constant(value, *of_type).map_err(in_column)?),
            (None, None, Some(text)) => Origin::Expression(
                Expression::compile(text, |name| operand(name, &feeds, columns, wanted)).map_err(in_column)?,
            ),
            (None, None, None) => {
                let field = wanted.want_for_column(name);
                if let Some(other) = matched_by_name.insert(field, name) {
                    return Err(
                        format!("columns `{other}` and `{name}` match the same field; give one a `from`").into()
                    );
                }
                Origin::Fields(vec![field])
            }
            _ => return Err(in_column("give only one of `from`, `value` and `expression`".to_owned().into())),
        };
        if let Origin::Fields(fields) = &origin {
            for field in fields {
                wanted.fields[*field].of_type.get_or_insert(*of_type);
                wanted.fields[*field].has_time_format |= column.time_format.is_some();
            }
        }
        let spelling = respell(spelling, &column.time_format, &column.time_zone).map_err(in_column)?;
        let ignore_nulls = column.ignore_nulls.unwrap_or(spec.ignore_nulls);
        feeds.push(Feed { column: index, origin, spelling, ignore_nulls });
    }
    Ok(feeds)
}

/// A name in an expression is a column that is already worked out, or else a field of the record.
fn operand(name: &str, feeds: &[Feed], columns: &[Column], wanted: &mut WantedFields) -> Operand {
    let column = feeds.iter().map(|feed| feed.column).find(|column| columns[*column].name == name);
    column.map_or_else(|| Operand::Field(wanted.want_field(name)), Operand::Column)
}

/// `base` with another time format or zone, where one is given.
pub fn respell(base: &Spelling, format: &Option<String>, zone: &Option<String>) -> Result<Spelling, ConfigError> {
    let find_zone = |name: &str| {
        let zone = jiff::fmt::temporal::DateTimeParser::new().parse_time_zone(name);
        zone.map_err(|_| format!("`{name}` is not a time zone such as Europe/Berlin or +01:00"))
    };
    let zone: Option<TimeZone> = zone.as_deref().map(find_zone).transpose()?;
    Ok(Spelling {
        time_format: format.as_deref().map(str::parse).transpose()?.or_else(|| base.time_format.clone()),
        zone: zone.or_else(|| base.zone.clone()),
        ..*base
    })
}
