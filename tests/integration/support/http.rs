//! Plain HTTP requests to the servers of a test.

use serde_json::Value;

use super::PATIENCE;

#[derive(Debug)]
pub struct Response {
    pub status: u16,
    pub body: String,
}

impl Response {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_else(|_| panic!("not JSON: {self:?}"))
    }
}

/// `None` if nothing answers.
pub fn http_get(url: &str) -> Option<Response> {
    http("GET", url, None)
}

/// `None` if nothing answers.
pub fn http(method: &str, url: &str, body: Option<&Value>) -> Option<Response> {
    send(method, url, &[("content-type", "application/json")], body)
}

#[track_caller]
pub fn http_get_with(url: &str, headers: &[(&str, &str)]) -> Response {
    send("GET", url, headers, None).expect("nothing answers")
}

fn send(method: &str, url: &str, headers: &[(&str, &str)], body: Option<&Value>) -> Option<Response> {
    let config = ureq::Agent::config_builder().http_status_as_error(false).proxy(None).timeout_global(Some(PATIENCE));
    let request = ureq::http::Request::builder().method(method).uri(url);
    let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
    let request = request.body(body.map(Value::to_string).unwrap_or_default()).unwrap();
    let mut response = config.build().new_agent().run(request).ok()?;
    Some(Response { status: response.status().as_u16(), body: response.body_mut().read_to_string().ok()? })
}
