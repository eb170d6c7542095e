//! A stand-in for Confluent's registry, after its API reference, that can be made to fail.

use std::collections::HashMap;
use std::io::Write;
use std::net::TcpStream;
use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::{Value, json};

use crate::support::stand_in::{Request, response, serve};

const BASE: &str = "/under/here";

pub struct Double {
    pub url: String,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
pub struct State {
    pub mood: Mood,
    /// The `authorization` header that it requires.
    pub login: Option<String>,
    /// By method and path, as in `GET /schemas/ids/1`.
    pub answers: HashMap<String, (u16, Value)>,
    pub requests: Vec<String>,
    unanswered: Vec<TcpStream>,
}

#[derive(Clone, Copy, Default)]
pub enum Mood {
    #[default]
    Working,
    Failing(u16),
    /// It takes requests, and says nothing until its mood changes.
    Silent,
}

impl Double {
    pub fn start() -> Self {
        let state = Arc::<Mutex<State>>::default();
        let served = state.clone();
        let address = serve(move |request, stream| answer(request, stream, &mut served.lock().unwrap()));
        Self { url: format!("http://{address}{BASE}"), state }
    }

    /// The config's `schema_registry`. `settings` continue its mapping.
    pub fn config(&self, settings: &str) -> String {
        format!("{{url: '{}', {settings}}}", self.url)
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn answer(&self, request: &str, status: u16, body: Value) {
        self.state().answers.insert(request.into(), (status, body));
    }

    pub fn hold(&self, id: u32, schema: &str) {
        self.answer(&format!("GET /schemas/ids/{id}"), 200, json!({"schema": schema}));
    }

    pub fn turn(&self, mood: Mood) {
        let mut state = self.state();
        state.mood = mood;
        state.unanswered.clear();
    }
}

fn answer(head: &Request, mut stream: TcpStream, state: &mut State) -> std::io::Result<()> {
    let line = head.method_and_path();
    let request = line.replacen(BASE, "", 1);
    state.requests.push(request.clone());
    let error = |status: u16, code: u32| (status, json!({"error_code": code, "message": "no"}));
    let (status, body) = match state.mood {
        Mood::Silent => {
            state.unanswered.push(stream);
            return Ok(());
        }
        Mood::Failing(status) => error(status, 50001),
        _ if !line.contains(BASE) => error(404, 404),
        _ if state.login.as_deref() != head.header("authorization") => error(401, 401),
        _ if let Some(answer) = state.answers.get(&request) => answer.clone(),
        _ if request.starts_with("GET /schemas/ids/") => error(404, 40403),
        _ => error(404, 404),
    };
    stream.write_all(response(status, &body).as_bytes())
}
