//! Which names are allowed, and which one was meant.

use super::{ConfigError, require};

pub fn is_avro_name(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

pub fn check_topic_name(name: &str) -> Result<(), ConfigError> {
    let legal = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte));
    let fits = (1..=200).contains(&name.len());
    require!(
        legal && fits,
        "`{name}` goes into a topic's name, so it takes 1 to 200 of a-z, A-Z, 0-9, `.`, `_` and `-`"
    );
    Ok(())
}

/// The place of the name that a flag gives, or of the only one.
pub fn choose<'n>(what: &str, name: Option<&str>, names: impl Iterator<Item = &'n str>) -> Result<usize, ConfigError> {
    let names: Vec<_> = names.collect();
    match name {
        None if names.len() == 1 => Ok(0),
        None => Err(format!("say which {what} with --{what}: {}", names.join(", ")).into()),
        Some(name) => {
            let index = names.iter().position(|known| *known == name);
            index.ok_or_else(|| format!("there is no {what} `{name}`{}", nearest(name, names)).into())
        }
    }
}

/// "; did you mean `x`?", or nothing if there are no candidates.
pub fn nearest<'n>(name: &str, candidates: impl IntoIterator<Item = &'n str>) -> String {
    let likeness = |candidate: &str| strsim::jaro_winkler(&name.to_lowercase(), &candidate.to_lowercase());
    let best = candidates.into_iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    best.map(|best| format!("; did you mean `{best}`?")).unwrap_or_default()
}
