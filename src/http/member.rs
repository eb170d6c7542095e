//! The look-up of one member: its versions as rows, or as the timeline that the page draws.

use std::sync::Arc;

use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use serde_json::json;

use super::Site;
use super::api::Refusal;
use crate::codec::json::JsonWriter;
use crate::dimension::{Content, Field, Presence, Table, Value, Version, parse_instant};
use crate::stream::board::Unfound;

/// The newest are given. Older ones are reached with `as_of`.
const MOST_VERSIONS: usize = 1000;

type Parameters = Query<Vec<(String, String)>>;

/// The rows that `export` would write.
pub async fn versions(site: State<Arc<Site>>, name: Path<String>, query: Parameters) -> Result<Response, Refusal> {
    look_up(site, name, query, |table, versions, as_of| {
        let wanted = versions.iter().filter(|version| as_of.is_none_or(|time| table.is_valid_at(version, time)));
        let (wanted, writer): (Vec<_>, _) = (wanted.collect(), JsonWriter::new(table));
        let mut body = format!(r#"{{"total":{},"versions":["#, wanted.len()).into_bytes();
        for (index, version) in wanted.iter().skip(wanted.len().saturating_sub(MOST_VERSIONS)).enumerate() {
            body.extend((index > 0).then_some(b','));
            writer.write_row(table, version, &mut body);
        }
        body.extend(b"]}");
        body
    })
    .await
}

/// Values are text, which a browser cannot round. `as_of` marks a version instead of choosing it.
pub async fn timeline(site: State<Arc<Site>>, name: Path<String>, query: Parameters) -> Result<Response, Refusal> {
    look_up(site, name, query, |table, versions, as_of| {
        let columns: Vec<_> = table.fields.iter().filter(|field| matches!(field.content, Content::Column(_))).collect();
        let text = |column: &Field, version: &Version<'_>| match column.value(version) {
            Value::Null => None,
            value => Some(value.to_string()),
        };
        let marked = as_of.and_then(|time| versions.iter().position(|version| table.is_valid_at(version, time)));
        let end = marked.map_or(versions.len(), |marked| versions.len().min(marked + MOST_VERSIONS / 2));
        let step = |index: usize| {
            let (version, before) = (&versions[index], &versions[index.saturating_sub(1)]);
            let changed = columns.iter().map(|column| text(column, version) != text(column, before));
            json!({
                "number": version.span.number,
                "surrogate_key": version.span.key.to_string(),
                "from": Value::Timestamp(version.span.from).to_string(),
                "to": version.to.map(|to| Value::Timestamp(to).to_string()),
                "deleted": version.span.presence == Presence::Marker,
                "marked": marked == Some(index),
                "values": columns.iter().map(|column| text(column, version)).collect::<Vec<_>>(),
                "changed": changed.collect::<Vec<_>>(),
            })
        };
        let names: Vec<_> = columns.iter().map(|column| &column.name).collect();
        let steps: Vec<_> = (end.saturating_sub(MOST_VERSIONS)..end).map(step).collect();
        json!({"total": versions.len(), "columns": names, "versions": steps}).to_string().into_bytes()
    })
    .await
}

async fn look_up(
    State(site): State<Arc<Site>>,
    Path(name): Path<String>,
    Query(parameters): Parameters,
    describe: fn(&Table, &[Version<'_>], Option<i64>) -> Vec<u8>,
) -> Result<Response, Refusal> {
    let dimension = site.dimension(&name)?.clone();
    let wrong = |cause: String| Refusal::new(StatusCode::BAD_REQUEST, "bad_request", cause);
    let (mut words, mut as_of) = (Vec::new(), None);
    for (parameter, value) in parameters {
        match &*parameter {
            "key" => words.push(value),
            "as_of" => as_of = Some(parse_instant(&value).map_err(|cause| wrong(format!("as_of: {cause}")))?),
            _ => return Err(wrong("the parameters are `key` and `as_of`".into())),
        }
    }
    let key = dimension.member_key(&words).map_err(|error| wrong(error.0))?;
    if site.why_stopped(&name).is_some() {
        let remedy = "the dimension has stopped in this instance; `dimstream history` reads it from Kafka";
        return Err(Refusal::new(StatusCode::SERVICE_UNAVAILABLE, "stopped", remedy));
    }
    let ask = move || {
        site.status.board.look_up(&name, &key, Box::new(move |all| describe(&dimension.rules.table, all, as_of)))
    };
    let body = tokio::task::spawn_blocking(ask).await.unwrap_or(Err(Unfound::Busy))?;
    Ok(([(CONTENT_TYPE, "application/json")], body).into_response())
}

impl From<Unfound> for Refusal {
    fn from(unfound: Unfound) -> Self {
        let (status, code) = match unfound {
            Unfound::Absent => (StatusCode::NOT_FOUND, "no_member"),
            Unfound::Elsewhere(_) => (StatusCode::MISDIRECTED_REQUEST, "elsewhere"),
            Unfound::Restoring => (StatusCode::SERVICE_UNAVAILABLE, "restoring"),
            Unfound::Busy => (StatusCode::SERVICE_UNAVAILABLE, "busy"),
            Unfound::State(_) => (StatusCode::INTERNAL_SERVER_ERROR, "state"),
        };
        Self::new(status, code, unfound)
    }
}
