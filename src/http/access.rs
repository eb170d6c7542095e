//! Who may see row data: whoever has the token or, with none configured, whoever is on this host.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::header::{AUTHORIZATION, FORWARDED, HOST};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode};
use secrecy::{ExposeSecret, SecretString};

use super::Site;
use super::api::Refusal;

pub enum Access {
    Token(SecretString),
    ThisHost,
    Nobody,
}

impl Access {
    /// It goes by the address that is listened on. A peer's address proves nothing, as a sidecar's is a loopback one.
    pub fn new(token: Option<&SecretString>, listening: SocketAddr) -> Self {
        match token.map(|token| token.expose_secret().trim()).filter(|token| !token.is_empty()) {
            Some(token) => Self::Token(token.into()),
            None if listening.ip().is_loopback() => Self::ThisHost,
            None => Self::Nobody,
        }
    }

    fn check(&self, headers: &HeaderMap) -> Result<(), Refusal> {
        let forbidden = |why| Refusal::new(StatusCode::FORBIDDEN, "forbidden", why);
        match self {
            Self::Token(token) if bearer(headers).is_some_and(|given| is_same(given, token.expose_secret())) => Ok(()),
            Self::Token(_) => Err(Refusal::new(
                StatusCode::UNAUTHORIZED,
                "token_needed",
                "row data needs the token of `http.token`, as `Authorization: Bearer TOKEN`",
            )),
            Self::ThisHost if is_addressed_to_loopback(headers) => Ok(()),
            Self::ThisHost => Err(forbidden(
                "row data is served only to `localhost`, and through no proxy, unless `http.token` is set",
            )),
            Self::Nobody => {
                Err(forbidden("`http.listen` is no loopback address, so row data needs `http.token` to be set"))
            }
        }
    }
}

pub async fn guard(State(site): State<Arc<Site>>, request: Request) -> Result<Request, Refusal> {
    site.access.check(request.headers()).map(|()| request)
}

fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = str::from_utf8(headers.get(AUTHORIZATION)?.as_bytes()).ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then_some(token.trim())
}

/// Takes the same time wherever the two differ.
fn is_same(given: &str, token: &str) -> bool {
    let differences = given.bytes().zip(token.bytes()).fold(0, |all, (a, b)| std::hint::black_box(all | (a ^ b)));
    differences == 0 && given.len() == token.len()
}

/// A web page can have its own name resolve to 127.0.0.1, but it cannot change the `Host` that the browser sends.
fn is_addressed_to_loopback(headers: &HeaderMap) -> bool {
    let is_loopback = |authority: Authority| {
        let host = authority.host().trim_matches(['[', ']']);
        host.eq_ignore_ascii_case("localhost") || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
    };
    let is_proxied = headers.contains_key(FORWARDED) || headers.contains_key("x-forwarded-for");
    !is_proxied && headers.get(HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok()).is_some_and(is_loopback)
}
