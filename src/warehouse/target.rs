//! A dimension's `sink` section, checked: which table, and which field fills each of its columns.

use std::sync::Arc;

use bumpalo::Bump;
use secrecy::ExposeSecret;

use super::database::{Address, Column};
use super::dialect::find_name;
use super::{Dialect, PackedRow, SinkError, TableName};
use crate::config::spec::{Flag, SinkSpec};
use crate::config::{ConfigError, Dimension, Plan, nearest, require};
use crate::dimension::{Cell, Constant, Content, Event, Field, Type, Version};

#[derive(Debug)]
pub struct Target {
    pub dimension: Arc<Dimension>,
    pub spec: SinkSpec,
    pub address: Address,
    pub table: TableName,
    /// The first is the surrogate key, which a table has even if events leave it out.
    pub columns: Vec<TargetColumn>,
    pub types: Vec<Type>,
    /// The columns of the business key, in its order.
    pub business_key: Vec<usize>,
}

#[derive(Debug)]
pub struct TargetColumn {
    /// What the table calls it.
    pub name: String,
    pub field: Field,
}

impl Target {
    /// `None` if the dimension has no sink.
    pub fn of(dimension: &Arc<Dimension>) -> Result<Option<Self>, ConfigError> {
        let target = dimension.spec.sink.as_ref().map(|spec| Self::compile(dimension, spec)).transpose();
        target.map_err(|error| ConfigError(format!("dimension `{}`: sink: {error}", dimension.name)))
    }

    /// Those of the dimensions that have a sink.
    pub fn all(plan: &Plan) -> Result<Vec<Self>, ConfigError> {
        plan.dimensions.iter().filter_map(|dimension| Self::of(dimension).transpose()).collect()
    }

    /// For a command that needs a sink.
    pub fn required(dimension: &Arc<Dimension>) -> Result<Self, ConfigError> {
        let remedy = "add `sink: {url: \"postgresql://USER@HOST/DATABASE\"}` to it";
        Self::of(dimension)?.ok_or_else(|| format!("dimension `{}` has no sink; {remedy}", dimension.name).into())
    }

    /// The first column with such content.
    pub fn column_with(&self, is_wanted: impl Fn(&Content) -> bool) -> Option<usize> {
        self.columns.iter().position(|column| is_wanted(&column.field.content))
    }

    /// The column that tells an open version from a closed one, and what it holds in an open one.
    pub fn open_mark(&self) -> Option<(usize, Constant)> {
        let flag = self.column_with(|content| matches!(content, Content::IsCurrent { .. }));
        let column = flag.or(self.column_with(|content| matches!(content, Content::ValidTo { .. })))?;
        Some((column, Constant::of(self.columns[column].field.value(&Event::removal_of(0).version))))
    }

    /// Appends a version's row.
    pub fn pack(&self, version: &Version<'_>, arena: &Bump, out: &mut Vec<u8>) {
        for TargetColumn { field, .. } in &self.columns {
            PackedRow::push(Cell::of(field.value(version), arena), field.of_type, out);
        }
    }

    /// Each of our columns as an existing table has it.
    pub fn find_columns<'c>(&self, existing: &'c [Column]) -> Vec<Option<&'c Column>> {
        let names = existing.iter().map(|theirs| &theirs.name);
        self.columns.iter().map(|ours| find_name(&ours.name, names.clone()).map(|index| &existing[index])).collect()
    }

    /// Like `find_columns`, for a table that must have them all, in types that round nothing.
    pub fn bind_columns(&self, existing: &[Column]) -> Result<Vec<Column>, SinkError> {
        let bind = |(index, theirs): (usize, Option<&Column>)| {
            let (table, TargetColumn { name, field }) = (&self.table, &self.columns[index]);
            let problem = match theirs {
                None => {
                    let hint = nearest(name, existing.iter().map(|column| column.name.as_str()));
                    format!(
                        "table {table} has no column `{name}`{hint}; add it, or map `{}` in `sink.columns`",
                        field.name
                    )
                }
                Some(theirs) if index == 0 && !is_exact_number(theirs.of_type) => format!(
                    "column `{name}` of table {table} is a {}, and surrogate keys are integers; sink to a new table",
                    theirs.of_type
                ),
                Some(theirs) if rounds(field.of_type, theirs.of_type) => format!(
                    "column `{name}` of table {table} is a {}, which would round a {}; widen it",
                    theirs.of_type, field.of_type
                ),
                Some(theirs) => return Ok(theirs.clone()),
            };
            Err(SinkError::Lasting(problem))
        };
        self.find_columns(existing).into_iter().enumerate().map(bind).collect()
    }

    pub fn check_names(&self, dialect: Dialect) -> Result<(), ConfigError> {
        let view = self.spec.view.as_ref().and_then(|view| view.name("view"));
        let names = self.columns.iter().map(|column| &column.name).chain([&self.table.name]);
        for name in names.chain(&self.table.schema).chain(&view) {
            let most = dialect.longest_name();
            require!(
                (1..=most).contains(&name.len()) && !name.contains('\0'),
                "the database takes names of 1 to {most} bytes, so not {name:?}; give it another under `sink`"
            );
        }
        Ok(())
    }

    fn compile(dimension: &Arc<Dimension>, spec: &SinkSpec) -> Result<Self, ConfigError> {
        let (rules, address) = (&dimension.rules, Address::parse(spec.url.expose_secret())?);
        require!(spec.hint.as_ref().is_none_or(|hint| !hint.contains("*/")), "give `hint` without its /*+ and */");
        let usual = || format!("dim_{}", dimension.name.replace(['.', '-'], "_"));
        let name = spec.table.clone().unwrap_or_else(usual);
        let table = match &spec.schema {
            Some(schema) => TableName { schema: Some(schema.clone()), name },
            None => TableName::parse(&name),
        };

        let name = rules.table.key_name.clone();
        let key = Field { name, of_type: Type::Long, nullable: false, content: Content::SurrogateKey };
        let others = rules.table.fields.iter().filter(|field| field.content != Content::SurrogateKey);
        let fields: Vec<_> = [&key].into_iter().chain(others).collect();
        for name in spec.columns.keys() {
            let names = fields.iter().map(|field| field.name.as_str());
            require!(names.clone().any(|known| known == name), "there is no column `{name}`{}", nearest(name, names));
        }
        let (mut columns, mut taken) = (Vec::new(), hashbrown::HashSet::new());
        for field in fields {
            let Some(name) = spec.columns.get(&field.name).unwrap_or(&Flag::On(true)).name(&field.name) else {
                let is_key = matches!(field.content, Content::Column(column) if rules.key.contains(&column));
                require!(!is_key && !columns.is_empty(), "`{}` is a key, so it cannot be left out", field.name);
                continue;
            };
            require!(taken.insert(name.to_lowercase()), "two columns of the table would be called `{name}`");
            columns.push(TargetColumn { name, field: field.clone() });
        }
        let place = |key: &usize| columns.iter().position(|column| column.field.content == Content::Column(*key));
        let business_key = rules.key.iter().filter_map(place).collect();
        let types = columns.iter().map(|column| column.field.of_type).collect();
        let target =
            Self { dimension: dimension.clone(), spec: spec.clone(), address, table, columns, types, business_key };
        target.address.dialect().map_or(Ok(()), |dialect| target.check_names(dialect))?;
        Ok(target)
    }
}

fn is_exact_number(of_type: Type) -> bool {
    matches!(of_type, Type::Int | Type::Long | Type::Decimal { .. })
}

/// Whether a database would store a value of one type in a column of the other by rounding it, with no error.
fn rounds(ours: Type, theirs: Type) -> bool {
    match (ours, theirs) {
        (_, Column::UNLIMITED_DECIMAL) => false,
        (Type::Decimal { scale, .. }, Type::Decimal { scale: kept, .. }) => scale > kept,
        (Type::Decimal { scale: 1.., .. } | Type::Float | Type::Double, Type::Int | Type::Long) => true,
        (Type::Timestamp, Type::Date) | (Type::Double, Type::Float) => true,
        _ => false,
    }
}
