//! The JSON API, and those of its answers that describe the instance.

use std::sync::Arc;

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::http::header::WWW_AUTHENTICATE;
use axum::middleware::map_request_with_state;
use axum::response::{AppendHeaders, IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use serde_json::{Value, json};

use super::{Site, access, mapping, member};
use crate::config::{Dimension, nearest};
use crate::stream::board::{Post, Stage};

/// Why a request has no answer. Clients go by the code.
pub struct Refusal {
    status: StatusCode,
    code: &'static str,
    message: String,
}

pub fn routes(site: Arc<Site>) -> Router {
    let with_row_data = Router::new()
        .route("/api/dimensions/{name}/versions", get(member::versions))
        .route("/api/dimensions/{name}/timeline", get(member::timeline))
        .route("/api/dimensions/{name}/dead-letters", get(dead_letters))
        .route_layer(map_request_with_state(site.clone(), access::guard));
    with_row_data.route("/api/status", get(status)).route("/api/dimensions/{name}", get(dimension)).with_state(site)
}

async fn status(State(site): State<Arc<Site>>) -> Json<Value> {
    let dimensions: Vec<_> = site.dimensions.iter().map(|dimension| site.summary(&dimension.name)).collect();
    Json(json!({"version": env!("CARGO_PKG_VERSION"), "ready": site.status.is_ready(), "dimensions": dimensions}))
}

async fn dimension(State(site): State<Arc<Site>>, Path(name): Path<String>) -> Result<Json<Value>, Refusal> {
    let (dimension, posts) = (site.dimension(&name)?, site.status.board.posts(&name));
    let figures = site.status.metrics.figures().remove(&name).unwrap_or_default();
    Ok(Json(json!({
        "name": name,
        "key": dimension.spec.key.iter().collect::<Vec<_>>(),
        "output": dimension.output.topics[0],
        "records": figures.records,
        "events": figures.events,
        "lag": figures.lag,
        "trend": site.trends.of(&name),
        "shards": posts.first().map(|post| post.binding.manifest.partitions),
        "partitions": posts.iter().map(partition).collect::<Vec<_>>(),
        "mapping": mapping::describe(dimension),
    })))
}

async fn dead_letters(State(site): State<Arc<Site>>, Path(name): Path<String>) -> Result<Json<Value>, Refusal> {
    let topic = &site.dimension(&name)?.output.dead_letters;
    Ok(Json(json!({"topic": topic, "recent": site.status.board.dead_letters(&name)})))
}

fn partition(post: &Post) -> Value {
    json!({
        "topic": *post.claim.topic,
        "partition": post.claim.index,
        "role": if post.keeps_shard { "shard" } else { "router" },
        "worker": post.worker,
        "stage": post.stage,
        "changelog_offset": post.changelog.0,
        "left_to_restore": post.changelog.1,
        "cache_bytes": post.cache_bytes,
    })
}

impl Site {
    pub(super) fn dimension(&self, name: &str) -> Result<&Arc<Dimension>, Refusal> {
        self.dimensions.iter().find(|dimension| dimension.name == name).ok_or_else(|| {
            let hint = nearest(name, self.dimensions.iter().map(|dimension| &*dimension.name));
            Refusal::new(StatusCode::NOT_FOUND, "no_dimension", format_args!("there is no such dimension{hint}"))
        })
    }

    pub(super) fn why_stopped(&self, name: &str) -> Option<&str> {
        self.status.stopped().find(|(stopped, _)| *stopped == name).map(|(_, reason)| reason)
    }

    fn summary(&self, name: &str) -> Value {
        let (posts, stopped) = (self.status.board.posts(name), self.why_stopped(name));
        let any = |stage| posts.iter().any(|post| post.stage == stage);
        let state = match stopped {
            Some(_) => "stopped",
            None if any(Stage::Restoring) => "restoring",
            None if any(Stage::Starting) => "starting",
            None if any(Stage::Running) => "running",
            None => "waiting",
        };
        json!({"name": name, "state": state, "reason": stopped})
    }
}

impl Refusal {
    pub fn new(status: StatusCode, code: &'static str, message: impl std::fmt::Display) -> Self {
        Self { status, code, message: message.to_string() }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let challenge = (self.status == StatusCode::UNAUTHORIZED).then_some((WWW_AUTHENTICATE, "Bearer"));
        (self.status, AppendHeaders(challenge), Json(json!({"error": self.code, "message": self.message})))
            .into_response()
    }
}
