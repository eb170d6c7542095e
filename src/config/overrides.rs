//! Environment variables that replace the settings which depend on where an instance runs, so that one config serves
//! a laptop, the image and the chart.

use std::fmt::Display;
use std::str::FromStr;

use super::ConfigError;
use super::spec::ConfigSpec;

pub fn apply(spec: &mut ConfigSpec) -> Result<(), ConfigError> {
    read("DIMSTREAM_WORKERS", |workers| spec.workers = Some(workers))?;
    read("DIMSTREAM_STATE_DIR", |dir| spec.state.dir = dir)?;
    read("DIMSTREAM_STATE_MEMORY", |memory| spec.state.memory = memory)?;
    read("DIMSTREAM_HTTP_LISTEN", |address| spec.http.listen = Some(address))?;
    read("DIMSTREAM_HTTP_TOKEN", |token: String| spec.http.token = Some(token.into()))?;
    spec.kafka.as_mut().map_or(Ok(()), |kafka| read("DIMSTREAM_INSTANCE", |name| kafka.instance = Some(name)))
}

/// An empty variable counts as unset.
fn read<T: FromStr<Err: Display>>(variable: &str, set: impl FnOnce(T)) -> Result<(), ConfigError> {
    if let Some(text) = std::env::var(variable).ok().filter(|text| !text.is_empty()) {
        set(text.parse().map_err(|cause| format!("the variable {variable}: {cause}"))?);
    }
    Ok(())
}
