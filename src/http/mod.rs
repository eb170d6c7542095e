//! Probes, metrics, and the status page with its JSON API, served from a thread of their own. Nothing here writes.

mod access;
mod api;
mod mapping;
mod member;
mod page;
mod trend;

use std::io;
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
use crate::config::spec::HttpSpec;
use crate::config::{Dimension, Plan};
use crate::stream::Status;

const PAGE_PORT: u16 = 9464;
/// Another, so that a sink on the same host cannot take the status page's.
const PROBES_PORT: u16 = 9465;

/// What requests are answered from.
struct Site {
    status: Arc<Status>,
    dimensions: Vec<Arc<Dimension>>,
    access: Access,
    trends: Trends,
}

/// Serves probes and metrics until the process ends, and returns the address.
pub fn serve(spec: &HttpSpec, status: Arc<Status>) -> io::Result<SocketAddr> {
    start(bind(spec, PROBES_PORT)?, probes(status), async {})
}

/// Like `serve`, with the status page.
pub fn serve_with_page(plan: &Plan, status: Arc<Status>) -> io::Result<SocketAddr> {
    let listener = bind(&plan.http, PAGE_PORT)?;
    let (dimensions, access) = (plan.dimensions.clone(), Access::new(plan.http.token.as_ref(), listener.local_addr()?));
    let site = Arc::new(Site { status: status.clone(), dimensions, access, trends: Trends::default() });
    let routes = probes(status).merge(api::routes(site.clone())).merge(page::routes());
    start(listener, routes.layer(map_response(page::confine)), async move {
        site.trends.follow(&site.status.metrics).await;
    })
}

/// Where no address is configured and the usual port is taken, as by a second instance on one host, it takes a free one.
fn bind(spec: &HttpSpec, usual_port: u16) -> io::Result<TcpListener> {
    match spec.listen {
        Some(address) => TcpListener::bind(address),
        None => TcpListener::bind(&[usual_port, 0].map(|port| SocketAddr::from((Ipv4Addr::LOCALHOST, port)))[..]),
    }
}

fn start(
    listener: TcpListener,
    routes: Router,
    alongside: impl Future<Output = ()> + Send + 'static,
) -> io::Result<SocketAddr> {
    let address = listener.local_addr()?;
    listener.set_nonblocking(true)?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.spawn(alongside);
    std::thread::Builder::new().name("http".into()).spawn(move || {
        runtime.block_on(async { axum::serve(tokio::net::TcpListener::from_std(listener)?, routes).await })
    })?;
    Ok(address)
}

fn probes(status: Arc<Status>) -> Router {
    let routes = Router::new().route("/livez", get(livez)).route("/readyz", get(readyz));
    routes.route("/metrics", get(metrics)).with_state(status)
}

async fn metrics(State(status): State<Arc<Status>>) -> impl IntoResponse {
    ([(CONTENT_TYPE, prometheus::TEXT_FORMAT)], status.render_metrics())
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
