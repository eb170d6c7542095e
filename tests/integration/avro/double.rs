//! A stand-in for Confluent's registry, after its API reference, that can be made to fail.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::{Value, json};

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
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let double = Self { url: format!("http://{}{BASE}", listener.local_addr().unwrap()), state: Arc::default() };
        let state = double.state.clone();
        std::thread::spawn(move || listener.incoming().flatten().for_each(|stream| _ = serve(stream, &state)));
        double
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

fn serve(mut stream: TcpStream, state: &Mutex<State>) -> std::io::Result<()> {
    let mut reader = BufReader::new(&stream);
    let head: Vec<_> = (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let header = |name: &str| head.iter().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "));
    reader.read_exact(&mut vec![0; header("content-length").map_or(0, |length| length.parse().unwrap())])?;
    let line = head.first().map_or("", |line| line.trim_end_matches(" HTTP/1.1"));
    let request = line.replacen(BASE, "", 1);
    let mut state = state.lock().unwrap();
    state.requests.push(request.clone());
    let error = |status: u16, code: u32| (status, json!({"error_code": code, "message": "no"}));
    let (status, body) = match state.mood {
        Mood::Silent => {
            state.unanswered.push(stream);
            return Ok(());
        }
        Mood::Failing(status) => error(status, 50001),
        _ if !line.contains(BASE) => error(404, 404),
        _ if state.login.as_deref() != header("authorization") => error(401, 401),
        _ if let Some(answer) = state.answers.get(&request) => answer.clone(),
        _ if request.starts_with("GET /schemas/ids/") => error(404, 40403),
        _ => error(404, 404),
    };
    stream.write_all(response(status, &body).as_bytes())
}

pub fn response(status: u16, body: &Value) -> String {
    let body = body.to_string();
    format!("HTTP/1.1 {status} Whatever\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}", body.len())
}
