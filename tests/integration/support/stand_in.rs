//! As much of an HTTP server as a stand-in for somebody else's needs.

use std::io::{BufRead, BufReader, Read};
use std::net::{SocketAddr, TcpListener, TcpStream};

use serde_json::Value;

/// The lines of a request's head.
pub struct Request(Vec<String>);

impl Request {
    /// As in `GET /schemas/ids/1`.
    pub fn method_and_path(&self) -> &str {
        self.0.first().map_or("", |line| line.trim_end_matches(" HTTP/1.1"))
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        let mut headers = self.0.iter().filter_map(|line| line.split_once(": "));
        headers.find(|(own, _)| own.eq_ignore_ascii_case(name)).map(|(_, value)| value)
    }

    fn read(stream: &TcpStream) -> std::io::Result<Self> {
        let mut reader = BufReader::new(stream);
        let request = Self((&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect());
        reader
            .read_exact(&mut vec![0; request.header("content-length").map_or(0, |length| length.parse().unwrap())])?;
        Ok(request)
    }
}

/// Serves on loopback until the run ends. Errors are dropped, since a client that is shutting down hangs up.
pub fn serve(answer: impl Fn(&Request, TcpStream) -> std::io::Result<()> + Send + 'static) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            _ = Request::read(&stream).and_then(|request| answer(&request, stream));
        }
    });
    address
}

pub fn response(status: u16, body: &Value) -> String {
    let body = body.to_string();
    let headers = format!("Content-Type: application/json\r\nContent-Length: {}\r\nConnection: close", body.len());
    format!("HTTP/1.1 {status} Answer\r\n{headers}\r\n\r\n{body}")
}
