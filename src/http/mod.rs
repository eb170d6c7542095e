//! Probes and metrics, served from a thread of their own.

use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use axum::routing::get;

use crate::config::spec::HttpSpec;
use crate::stream::Status;

const DEFAULT_PORT: u16 = 9464;

/// Serves until the process ends, and returns the address. Where none is configured and the usual port is taken, as by
/// a second instance on one host, it takes a free one.
pub fn serve(spec: &HttpSpec, status: Arc<Status>) -> std::io::Result<SocketAddr> {
    let listener = match spec.listen {
        Some(address) => TcpListener::bind(address)?,
        None => TcpListener::bind(&[DEFAULT_PORT, 0].map(|port| SocketAddr::from((Ipv4Addr::LOCALHOST, port)))[..])?,
    };
    let address = listener.local_addr()?;
    listener.set_nonblocking(true)?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let routes =
        Router::new().route("/metrics", get(metrics)).route("/livez", get(livez)).route("/readyz", get(readyz));
    std::thread::Builder::new().name("http".into()).spawn(move || {
        runtime.block_on(async {
            axum::serve(tokio::net::TcpListener::from_std(listener)?, routes.with_state(status)).await
        })
    })?;
    Ok(address)
}

async fn metrics(State(status): State<Arc<Status>>) -> impl IntoResponse {
    ([(CONTENT_TYPE, prometheus::TEXT_FORMAT)], status.metrics.render())
}

async fn livez(State(status): State<Arc<Status>>) -> impl IntoResponse {
    probe(status.is_alive(), "a worker is stuck\n")
}

async fn readyz(State(status): State<Arc<Status>>) -> impl IntoResponse {
    probe(status.is_ready(), "joining the group, or restoring\n")
}

fn probe(passes: bool, otherwise: &'static str) -> (StatusCode, &'static str) {
    if passes { (StatusCode::OK, "ok\n") } else { (StatusCode::SERVICE_UNAVAILABLE, otherwise) }
}
