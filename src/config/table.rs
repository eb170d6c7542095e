//! Compiles the table that readers see: the preset, the system columns and the unknown members.

use serde_json::{Value as Json, json};

use super::columns::{constant, internal_name, natural_type};
use super::spec::{DimensionSpec, Flag, Preset};
use super::{ConfigError, require};
use crate::dimension::{
    Column, Constant, Content, Field, Grain, KeyStrategy, Kind, OnDelete, Role, SurrogateKeys, Table, Type, Value,
};

/// The columns that are stored for the sake of a system column.
#[derive(Debug, Default)]
pub struct InternalColumns {
    pub source: Option<usize>,
    pub business_date: Option<usize>,
    pub inferred: Option<usize>,
    pub imported_key: Option<usize>,
}

pub fn compile(
    spec: &DimensionSpec,
    columns: &mut Vec<Column>,
) -> Result<(Table, SurrogateKeys, InternalColumns), ConfigError> {
    let (system, versions) = (&spec.system_columns, &spec.versions);
    let name = |flag: &Option<Flag>, usual: &str, on: bool| {
        let preset = spec.preset.and_then(|preset| preset_name(preset, usual));
        let on = on && (preset.is_some() || spec.preset.is_none() || !TIMELINE_COLUMNS.contains(&usual));
        let on = on || (preset.is_some() && usual == "business_date");
        flag.as_ref().unwrap_or(&Flag::On(on)).name(preset.unwrap_or(usual))
    };
    let infers = spec.sources.iter().any(|source| source.role == Role::Transaction);
    let source = name(&system.source, "source", false);
    let business_date = name(&system.business_date, "business_date", false);
    let is_inferred = name(&system.is_inferred, "is_inferred", infers);
    let imported_key = name(&system.imported_key, "imported_key", false);
    let mut store = |needed: bool, name: &str, of_type, kind| {
        needed.then(|| {
            columns.push(Column::new(internal_name(name), of_type, kind));
            columns.len() - 1
        })
    };
    let internal = InternalColumns {
        source: store(source.is_some(), "source", Type::String, Kind::Untracked),
        business_date: store(business_date.is_some(), "business_date", Type::Timestamp, Kind::Untracked),
        inferred: store(infers || is_inferred.is_some(), "inferred", Type::Boolean, Kind::Inferred),
        imported_key: store(imported_key.is_some(), "imported_key", Type::String, Kind::Untracked),
    };
    let stored = |index: Option<usize>| Content::Column(index.unwrap_or_default());

    let time_type = if versions.grain == Grain::Date { Type::Date } else { Type::Timestamp };
    let first = instant(versions.first_start.as_deref()).map_err(|error| error.at("versions.first_start"))?;
    let open = instant(versions.open_end.as_deref()).map_err(|error| error.at("versions.open_end"))?;
    let base = versions.base.unwrap_or((spec.preset != Some(Preset::InformaticaVersion)).into()).into();
    require!(base <= 1, "`versions.base` is 0 or 1");
    let (flag_type, is_current) = current_flag(spec).map_err(|error| error.at("versions.current_flag"))?;
    let updated_by = Constant::of(Value::Text(versions.updated_by.as_deref().unwrap_or("dimstream").as_bytes()));
    let key_name = name(&system.surrogate_key, "surrogate_key", true);

    let configured = columns.iter().take(spec.columns.len()).enumerate().map(|(index, column)| {
        // An unknown member has labels, but no business key.
        let nullable = column.kind != Kind::Key || !spec.unknown_members.is_empty();
        (Some(column.name.clone()), column.of_type, nullable, Content::Column(index))
    });
    #[rustfmt::skip]
    let trailing = [
        (name(&system.version, "version", true), Type::Long, false, Content::Version { base }),
        (name(&system.valid_from, "valid_from", true), time_type, false, Content::ValidFrom { first }),
        (name(&system.valid_to, "valid_to", true), time_type, true, Content::ValidTo { open }),
        (name(&system.is_current, "is_current", true), flag_type, false, is_current),
        (name(&system.is_deleted, "is_deleted", spec.on_delete == OnDelete::Mark), Type::Boolean, false, Content::IsDeleted),
        (is_inferred, Type::Boolean, true, stored(internal.inferred)),
        (name(&system.durable_key, "durable_key", false), Type::Long, false, Content::DurableKey),
        (name(&system.previous_surrogate_key, "previous_surrogate_key", false), Type::Long, true, Content::PreviousKey),
        (name(&system.current_surrogate_key, "current_surrogate_key", false), Type::Long, false, Content::CurrentKey),
        (imported_key, Type::String, true, stored(internal.imported_key)),
        (source, Type::String, true, stored(internal.source)),
        (business_date, Type::Timestamp, true, stored(internal.business_date)),
        (name(&system.updated_at, "updated_at", false), Type::Timestamp, true, Content::UpdatedAt),
        (name(&system.updated_by, "updated_by", false), Type::String, false, Content::UpdatedBy(updated_by)),
    ];
    let all =
        [(key_name.clone(), Type::Long, false, Content::SurrogateKey)].into_iter().chain(configured).chain(trailing);
    let fields: Vec<_> = all
        .filter_map(|(name, of_type, nullable, content)| Some(Field { name: name?, of_type, nullable, content }))
        .collect();

    let event_name = name(&system.event, "event", true);
    let mut names = hashbrown::HashSet::new();
    for name in fields.iter().map(|field| &field.name).chain(&event_name) {
        let fresh = names.insert(name.to_lowercase());
        require!(fresh, "two columns are called `{name}`; rename one, under `system_columns` if it is a system column");
    }
    let mut table = Table::new(fields, key_name.unwrap_or_else(|| "surrogate_key".into()), event_name);
    table.unknown_members = unknown_members(spec, columns)?;
    Ok((table, surrogate_keys(spec)?, internal))
}

/// A preset leaves out those of these that it does not name.
const TIMELINE_COLUMNS: [&str; 4] = ["version", "valid_from", "valid_to", "is_current"];

fn preset_name(preset: Preset, usual: &str) -> Option<&'static str> {
    Some(match (preset, usual) {
        (Preset::Dbt, "surrogate_key") => "dbt_scd_id",
        (Preset::Dbt, "business_date") => "dbt_updated_at",
        (Preset::Dbt, "valid_from") => "dbt_valid_from",
        (Preset::Dbt, "valid_to") => "dbt_valid_to",
        (Preset::Dbt, "is_deleted") => "dbt_is_deleted",
        (_, "surrogate_key") => "PM_PRIMARYKEY",
        (Preset::InformaticaVersion, "version") => "PM_VERSION_NUMBER",
        (Preset::InformaticaDateRange, "valid_from") => "PM_BEGIN_DATE",
        (Preset::InformaticaDateRange, "valid_to") => "PM_END_DATE",
        (Preset::InformaticaFlag, "is_current") => "PM_CURRENT_FLAG",
        _ => return None,
    })
}

fn instant(text: Option<&str>) -> Result<Option<i64>, ConfigError> {
    Ok(match constant(&json!(text), Type::Timestamp)?.cell().value(Type::Timestamp) {
        Value::Timestamp(micros) => Some(micros),
        _ => None,
    })
}

fn current_flag(spec: &DimensionSpec) -> Result<(Type, Content), ConfigError> {
    let usual =
        if spec.preset == Some(Preset::InformaticaFlag) { [json!(1), json!(0)] } else { [true, false].map(Json::Bool) };
    let [yes, no] = spec.versions.current_flag.as_ref().unwrap_or(&usual);
    let of_type = Some(natural_type(yes)).filter(|natural| *natural != Type::Long).unwrap_or(Type::Int);
    let (yes, no) = (constant(yes, of_type)?, constant(no, of_type)?);
    require!(yes != no && ![&yes, &no].contains(&&Constant::default()), "it takes two values that differ");
    Ok((of_type, Content::IsCurrent { yes, no }))
}

fn surrogate_keys(spec: &DimensionSpec) -> Result<SurrogateKeys, ConfigError> {
    let versioned = matches!(spec.preset, Some(Preset::InformaticaVersion | Preset::InformaticaFlag));
    let usual = if versioned { KeyStrategy::Versioned } else { KeyStrategy::Sequence };
    let keys = &spec.surrogate_keys;
    let (start, increment) = (keys.start.unwrap_or(1), keys.increment.unwrap_or(1));
    require!(start > 0 && increment > 0, "`surrogate_keys.start` and `increment` must be positive");
    Ok(SurrogateKeys { strategy: keys.strategy.unwrap_or(usual), start, increment })
}

fn unknown_members(spec: &DimensionSpec, columns: &[Column]) -> Result<Vec<(i64, Vec<Constant>)>, ConfigError> {
    require!(spec.unknown_members.keys().all(|key| *key <= 0), "`unknown_members` take the keys 0, -1 and below");
    let row = |label: &str| {
        let cell = |column: &Column| match (column.kind, column.of_type) {
            (Kind::Inferred, _) => Constant::of(Value::Boolean(false)),
            (_, Type::String) => Constant::of(Value::Text(label.as_bytes())),
            _ => column.default.clone(),
        };
        columns.iter().map(cell).collect()
    };
    Ok(spec.unknown_members.iter().map(|(key, label)| (*key, row(label))).collect())
}
