//! Probes, metrics, and the status page with its JSON API, served from a thread of their own. Nothing here writes.

mod access;
mod api;
mod mapping;
mod member;
mod page;
mod trend;

use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::middleware::map_response;
use axum::response::IntoResponse;
use axum::routing::get;

use self::access::Access;
use self::trend::Trends;
use crate::config::{Dimension, Plan};
use crate::stream::Status;

const DEFAULT_PORT: u16 = 9464;

/// What requests are answered from.
struct Site {
    status: Arc<Status>,
    dimensions: Vec<Arc<Dimension>>,
    access: Access,
    trends: Trends,
}

/// Serves until the process ends, and returns the address. Where none is configured and the usual port is taken, as by
/// a second instance on one host, it takes a free one.
pub fn serve(plan: &Plan, status: Arc<Status>) -> std::io::Result<SocketAddr> {
    let listener = match plan.http.listen {
        Some(address) => TcpListener::bind(address)?,
        None => TcpListener::bind(&[DEFAULT_PORT, 0].map(|port| SocketAddr::from((Ipv4Addr::LOCALHOST, port)))[..])?,
    };
    let address = listener.local_addr()?;
    listener.set_nonblocking(true)?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let access = Access::new(plan.http.token.as_ref(), address);
    let site = Arc::new(Site { status, dimensions: plan.dimensions.clone(), access, trends: Trends::default() });
    let routes = Router::new()
        .route("/metrics", get(metrics))
        .route("/livez", get(livez))
        .route("/readyz", get(readyz))
        .merge(api::routes(&site))
        .merge(page::routes())
        .layer(map_response(page::confine))
        .with_state(site.clone());
    runtime.spawn(async move { site.trends.follow(&site.status.metrics).await });
    std::thread::Builder::new().name("http".into()).spawn(move || {
        runtime.block_on(async { axum::serve(tokio::net::TcpListener::from_std(listener)?, routes).await })
    })?;
    Ok(address)
}

async fn metrics(State(site): State<Arc<Site>>) -> impl IntoResponse {
    ([(CONTENT_TYPE, prometheus::TEXT_FORMAT)], site.status.render_metrics())
}

async fn livez(State(site): State<Arc<Site>>) -> impl IntoResponse {
    probe(site.status.is_alive(), "a worker is stuck\n")
}

async fn readyz(State(site): State<Arc<Site>>) -> impl IntoResponse {
    probe(site.status.is_ready(), "joining the group, or restoring\n")
}

fn probe(passes: bool, otherwise: &'static str) -> (StatusCode, &'static str) {
    if passes { (StatusCode::OK, "ok\n") } else { (StatusCode::SERVICE_UNAVAILABLE, otherwise) }
}
