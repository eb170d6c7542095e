//! Compiles a dimension's configured columns.

use bumpalo::Bump;
use serde_json::Value as Json;

use super::spec::{ChangeKind, ColumnSpec, CompareSpec, DimensionSpec};
use super::{ConfigError, nearest, require};
use crate::dimension::{Column, Comparison, Constant, Kind, Raw, Spelling, Type};

const MOST_COLUMNS: usize = 2000;

/// The columns, and the indexes of those in the key.
pub fn compile(spec: &DimensionSpec) -> Result<(Vec<Column>, Vec<usize>), ConfigError> {
    require!(spec.columns.len() <= MOST_COLUMNS, "a dimension has at most {MOST_COLUMNS} columns");
    let key = spec.key.iter().map(|name| index_of(spec, name)).collect::<Result<Vec<_>, _>>();
    let key = key.map_err(|error| error.at("key"))?;
    require!(!key.is_empty(), "`key` needs at least one column");
    require!((1..key.len()).all(|index| !key[..index].contains(&key[index])), "`key` names a column twice");
    let mut columns = Vec::new();
    for (index, (name, column)) in spec.columns.iter().enumerate() {
        let compiled = compile_one(spec, name, &column.0, key.contains(&index));
        columns.push(compiled.map_err(|error| error.at(format_args!("column `{name}`")))?);
    }
    for (index, (name, _)) in spec.columns.iter().enumerate().filter(|(_, (_, column))| column.0.priority) {
        columns[index].owner = Some(columns.len());
        columns.push(Column::new(owner_name(name), Type::Bytes, Kind::Owner));
    }
    Ok((columns, key))
}

/// A name that no configured column can have.
pub fn internal_name(name: &str) -> String {
    format!("${name}")
}

pub fn owner_name(column: &str) -> String {
    internal_name(&format!("owner of {column}"))
}

pub fn index_of(spec: &DimensionSpec, name: &str) -> Result<usize, ConfigError> {
    let unknown = || format!("there is no column `{name}`{}", nearest(name, spec.columns.keys().map(String::as_str)));
    spec.columns.get_index_of(name).ok_or_else(|| unknown().into())
}

/// A value written in the config, as a cell of the given type.
pub fn constant(json: &Json, of_type: Type) -> Result<Constant, ConfigError> {
    let text = json.to_string();
    let raw = match json {
        Json::Null => Raw::Null,
        Json::Bool(flag) => Raw::Boolean(*flag),
        Json::Number(_) => Raw::Number(&text),
        Json::String(text) => Raw::Text(text),
        Json::Array(_) | Json::Object(_) => Raw::Nested(&text),
    };
    Ok(raw.to_cell(of_type, &Spelling::default(), &Bump::new())?.into())
}

/// The type that a value written in the config has of itself.
pub fn natural_type(json: &Json) -> Type {
    match json {
        Json::Bool(_) => Type::Boolean,
        Json::Number(number) if number.is_i64() => Type::Long,
        Json::Number(_) => Type::Double,
        Json::Null | Json::String(_) => Type::String,
        Json::Array(_) | Json::Object(_) => Type::Json,
    }
}

fn compile_one(dimension: &DimensionSpec, name: &str, spec: &ColumnSpec, is_key: bool) -> Result<Column, ConfigError> {
    require!(!name.is_empty() && !name.starts_with('$'), "a column's name is not empty and does not start with `$`");
    let derived_from = spec.previous_of.as_ref().or(spec.current_of.as_ref());
    let feeds = [spec.from.is_some(), spec.value.is_some(), spec.expression.is_some()];
    let ways = feeds.into_iter().chain([spec.previous_of.is_some(), spec.current_of.is_some()]);
    require!(
        ways.filter(|way| *way).count() <= 1,
        "give only one of `from`, `value`, `expression`, `previous_of` and `current_of`"
    );
    require!(spec.on_change.is_none() || spec.change == Some(ChangeKind::Fixed), "`on_change` needs `change: fixed`");
    let takes_this_name =
        |former: &String| dimension.columns.get(former)?.0.renamed_from.as_deref().filter(|its| *its == name);
    require!(
        spec.renamed_from.as_ref().and_then(takes_this_name).is_none(),
        "the state could not tell whether names have been swapped yet; rename one column at a time"
    );
    if let Some(other) = derived_from {
        let index = index_of(dimension, other)?;
        let of = &dimension.columns[index].0;
        require!(of.previous_of.is_none() && of.current_of.is_none(), "`{other}` is itself derived");
        require!(
            !is_key && spec.change.is_none() && !spec.priority && !spec.not_null,
            "a derived column is in no key, and takes no `change`, `priority` or `not_null`"
        );
        let of_type = of.of_type.ok_or_else(|| format!("`{other}` needs a `type`"))?;
        require!(spec.of_type.is_none_or(|own| own == of_type), "it has the type of `{other}`, which is {of_type}");
        let kind = if spec.previous_of.is_some() { Kind::PreviousOf(index) } else { Kind::CurrentOf(index) };
        return with_default(Column::new(name, of_type, kind), spec);
    }
    let of_type = spec.of_type.ok_or_else(|| "it needs a `type`".to_owned())?;
    let plain_change = spec.change.is_none_or(|change| change == ChangeKind::Fixed);
    require!(!is_key || (plain_change && !spec.priority), "a key column takes no `change` or `priority`");
    let kind = match spec.change {
        _ if is_key => Kind::Key,
        None | Some(ChangeKind::History) => Kind::History,
        Some(ChangeKind::Overwrite) => Kind::Overwrite,
        Some(ChangeKind::OverwriteAll) => Kind::OverwriteAll,
        Some(ChangeKind::Untracked) => Kind::Untracked,
        Some(ChangeKind::Fixed) => Kind::Fixed(spec.on_change.unwrap_or_default()),
    };
    let comparison = comparison(&spec.compare, &dimension.compare, of_type, is_key)?;
    with_default(Column { comparison, not_null: spec.not_null, ..Column::new(name, of_type, kind) }, spec)
}

fn with_default(column: Column, spec: &ColumnSpec) -> Result<Column, ConfigError> {
    let default = constant(spec.default.as_ref().unwrap_or(&Json::Null), column.of_type);
    Ok(Column { default: default.map_err(|error| error.at("default"))?, ..column })
}

fn comparison(own: &CompareSpec, shared: &CompareSpec, of_type: Type, is_key: bool) -> Result<Comparison, ConfigError> {
    let collates = own.ignore_accents == Some(true) || own.locale.is_some();
    require!(!(is_key && collates), "a key column is compared without `locale` or `ignore_accents`");
    if of_type != Type::String {
        let loose = collates || own.ignore_case == Some(true) || own.ignore_whitespace == Some(true);
        require!(!loose, "`compare` is for `string` columns");
        return Ok(Comparison::default());
    }
    Ok(Comparison::new(
        own.ignore_case.or(shared.ignore_case).unwrap_or(false),
        own.ignore_whitespace.or(shared.ignore_whitespace).unwrap_or(false),
        !is_key && own.ignore_accents.or(shared.ignore_accents).unwrap_or(false),
        own.locale.as_deref().or(shared.locale.as_deref()).filter(|_| !is_key),
    )?)
}
